"""The policy's `services` and `ports`: the servers that a command finds on its loopback.

Services run in a sandbox of their own, whose network the command's sandbox joins. So they can outlast one command,
and can run as another user than root.

A sandbox with services keeps its own loopback even with `network = true`, and reaches other machines by the proxy.
"""

import asyncio
import errno
import fcntl
import json
import os
import shutil
import socket
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass

from borneout.acceptance.records.reasons import CannotJudge
from borneout.acceptance.records.sandbox_policy import Service
from borneout.sandbox.listeners import NS_GET_USERNS
from borneout.sandbox.process import KeptOutput
from borneout.system.threads import alongside

NOBODY = 65_534
"""The user and the group that root's services run as. PostgreSQL refuses root, and needs a user with a name."""
LOG_BYTES = 32_000
TURN_SECONDS = 0.1

# The arguments are each service's name, `run` and `ready`. A `run` that exits 0 may have left a daemon.
# Only the reports go to standard output, and of `ready` only the first failure is logged.
SUPERVISOR = """
while (($#)); do
    { bash -c "$2" >&2 </dev/null || echo "ended $? $1"; } &
    bash -c "$3" >&2 </dev/null || until sleep 0.05; bash -c "$3" &>/dev/null </dev/null; do :; done
    echo "ready 0 $1"
    shift 3
done
read -r _
"""


@dataclass(frozen=True)
class SharedNetwork:
    """The network of a sandbox in which services run."""

    joining: tuple[str, ...]
    """The words before a command that start it in this network."""
    info: bytes
    """What bubblewrap's `--info-fd` would say of it."""


def supervisor_command(services: Iterable[Service]) -> list[str]:
    words = (word for service in services for word in (service.name, service.run, service.ready))
    return ["bash", "-c", SUPERVISOR, "services", *words]


@asynccontextmanager
async def once_ready(
    services: Sequence[Service], supervisor: asyncio.subprocess.Process, *, must_last: bool
) -> AsyncIterator[None]:
    """Wait until each service is ready. With `must_last`, one that fails later is an error too."""
    assert supervisor.stdout and supervisor.stderr
    log = KeptOutput(LOG_BYTES)
    async with alongside(log.read(supervisor.stderr)) as logging:
        failure = await _first_failure(services, supervisor.stdout)
        if failure is None:
            async with alongside(_next_report(supervisor.stdout)) as later:
                yield
                failure = later.result() if must_last and later.done() else None
        if failure:
            await asyncio.wait([logging], timeout=TURN_SECONDS)  # for its last words
            raise CannotJudge("service_failed", failure, log.text())


async def _first_failure(services: Sequence[Service], reports: asyncio.StreamReader) -> str | None:
    for service in services:
        try:
            if failure := await asyncio.wait_for(_next_report(reports), service.timeout):
                return failure
        except TimeoutError:
            return f"The service {service.name!r} was not ready after its `timeout` of {service.timeout:g} seconds."
    return None


async def _next_report(reports: asyncio.StreamReader) -> str | None:
    """What went wrong, or None for a service that got ready."""
    match (await reports.readline()).decode(errors="replace").rstrip("\n").split(" ", 2):
        case ["ready", _, _]:
            return None
        case ["ended", status, name]:
            return f"The service {name!r} ended with exit status {status}."
        case _:
            return "The sandbox of the services ended."


@contextmanager
def network_of(pid: int) -> Iterator[SharedNetwork]:
    """The network of the sandbox whose first process is `pid`."""
    with open(f"/proc/{pid}/ns/net", "rb", 0) as network, open(fcntl.ioctl(network, NS_GET_USERNS), "rb", 0) as owner:
        # By path, so that no sandbox inherits the descriptors.
        held = f"/proc/{os.getpid()}/fd"
        namespaces = (f"--user={held}/{owner.fileno()}", f"--net={held}/{network.fileno()}")
        info = {"child-pid": pid, "net-namespace": os.fstat(network.fileno()).st_ino}
        nsenter = shutil.which("nsenter") or "nsenter"
        yield SharedNetwork((nsenter, "--preserve-credentials", *namespaces), json.dumps(info).encode())


@asynccontextmanager
async def turn_at(ports: Iterable[int]) -> AsyncIterator[None]:
    """Wait until no other check on this machine uses these ports.

    The lock is an abstract socket's name. Every worker that reaches the port shares it, and it ends with its process.
    """
    with ExitStack() as held:
        for port in sorted(set(ports)):
            lock = held.enter_context(socket.socket(socket.AF_UNIX))
            while not _bound(lock, f"\0borneout-port-{port}"):
                await asyncio.sleep(TURN_SECONDS)
        yield


def _bound(lock: socket.socket, name: str) -> bool:
    try:
        lock.bind(name)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        return False
    return True
