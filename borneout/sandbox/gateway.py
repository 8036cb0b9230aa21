"""The way out of a sandbox's network namespace: sockets that listen inside it, served by the worker's event loop."""

import asyncio
import itertools
import os
import socket
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO
from urllib.request import getproxies_environment

from borneout.sandbox.destinations import Endpoint, address_of, endpoints
from borneout.sandbox.proxy import Proxy, Stream, ended, splice
from borneout.system.threads import alongside

Handler = Callable[[Stream], Awaitable[None]]

PROXY_PORT = 61_080
"""The proxy's port lies above those that the kernel hands out, where no project's server is likely to be."""
CONNECTIONS = 128
"""The most that one listener serves at once. The rest wait, so that no sandbox uses up the worker's descriptors."""
LISTENERS = Path(__file__).with_name("listeners.py")


class NoGateway(Exception):
    """The sockets could not be made, perhaps because the sandbox itself did not start."""


class Gateway:
    def __init__(self, reach: Iterable[str], barred: Iterable[str], ports: Iterable[int], *, proxied: bool) -> None:
        """Forward `ports`, and what `reach` names on the worker's loopback. `proxied` opens other machines too."""
        allowed = endpoints(reach)
        self._local = [Endpoint("localhost", port) for port in ports]
        self._local += [endpoint for endpoint in allowed if endpoint.on_loopback and endpoint.port]
        self._handlers: dict[str, Handler] = {
            f"{host}:{local.port}": partial(_forward, local) for local in self._local for host in _inside(local)
        }
        self.env: dict[str, str] = {}
        """The variables that lead a command to the proxy."""
        if proxied:
            taken = {local.port for local in self._local}
            place = f"127.0.0.1:{next(port for port in itertools.count(PROXY_PORT) if port not in taken)}"
            self._handlers[place] = Proxy(allowed, endpoints(barred), getproxies_environment()).serve
            self.env = self._proxy_variables(place)

    def _proxy_variables(self, place: str) -> dict[str, str]:
        """Each is given in both cases, since curl reads only `http_proxy` and others only `HTTP_PROXY`."""
        direct = dict.fromkeys(("localhost", "127.0.0.1", "::1", "0.0.0.0", *(local.host for local in self._local)))
        url, (host, _, port) = f"http://{place}", place.partition(":")
        usual = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": ",".join(direct)}
        properties = [f"-D{scheme}.proxyHost={host} -D{scheme}.proxyPort={port}" for scheme in ("http", "https")]
        for_programs_that_ignore_those = {
            "NODE_USE_ENV_PROXY": "1",
            "YARN_HTTP_PROXY": url,
            "YARN_HTTPS_PROXY": url,
            # Since 3.9, Maven follows the JVM's properties only when it is told to.
            "JDK_JAVA_OPTIONS": " ".join([*properties, "-Daether.connector.http.useSystemProperties=true"]),
        }
        return usual | {name.lower(): value for name, value in usual.items()} | for_programs_that_ignore_those

    @asynccontextmanager
    async def serving(self, info: BinaryIO) -> AsyncIterator[None]:
        """Serve the sandbox that bubblewrap describes in `info`. Leaving cuts every connection."""
        async with AsyncExitStack() as held:
            listeners = {place: held.enter_context(made) for place, made in await _listen(info, self._handlers)}
            for place, listener in listeners.items():
                await held.enter_async_context(alongside(_accept(listener, self._handlers[place])))
            yield


def _inside(local: Endpoint) -> tuple[str, ...]:
    """The addresses at which a command inside will look for `local`."""
    if local.host.endswith("localhost") or address_of(local.host).is_unspecified:
        return ("127.0.0.1", "::1")
    return (str(address_of(local.host)),)


async def _listen(info: BinaryIO, places: Iterable[str]) -> list[tuple[str, socket.socket]]:
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with ours:
        with theirs:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-I", "-S", str(LISTENERS), str(theirs.fileno()), *places),
                stdin=info,
                stdout=asyncio.subprocess.DEVNULL,
                stderr=asyncio.subprocess.PIPE,
                pass_fds=(theirs.fileno(),),
                env={name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
                start_new_session=True,
            )
        ending = asyncio.ensure_future(process.communicate())
        try:
            _, said = await asyncio.shield(ending)
        finally:
            await ending  # a matter of milliseconds, and a cancellation then leaves no process
        if process.returncode != 0:
            raise NoGateway(said.decode(errors="replace").strip().rpartition("\n")[2])
        return list(_received(ours))


def _received(channel: socket.socket) -> Iterator[tuple[str, socket.socket]]:
    while (message := socket.recv_fds(channel, 256, 1))[1]:
        listener = socket.socket(fileno=message[1][0])
        listener.set_inheritable(False)
        listener.setblocking(False)
        yield message[0].decode(), listener


async def _accept(listener: socket.socket, handler: Handler) -> None:
    free = asyncio.Semaphore(CONNECTIONS)
    async with asyncio.TaskGroup() as connections:
        while await free.acquire():
            try:
                connection, _ = await asyncio.get_running_loop().sock_accept(listener)
            except OSError:  # out of descriptors for now
                free.release()
                await asyncio.sleep(0.1)
            else:
                connections.create_task(_handle(connection, handler)).add_done_callback(lambda _: free.release())


async def _handle(connection: socket.socket, handler: Handler) -> None:
    with suppress(OSError):  # either end may hang up at any time
        async with ended(await asyncio.open_connection(sock=connection)) as client:
            await handler(client)


async def _forward(local: Endpoint, client: Stream) -> None:
    async with ended(await asyncio.open_connection(local.host, local.port)) as server:
        await splice(client, server)
