"""The HTTP proxy through which a sandbox reaches other machines: CONNECT, and requests with an absolute URI.

A name is resolved once, and the connection goes to an address that was judged, so a second answer cannot redirect it.
"""

import asyncio
import base64
import socket
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]  # typeshed lacks it

import psutil

from borneout.sandbox.destinations import Address, Endpoint, address_of, objection

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]

CONNECT_SECONDS = 10
REPLACED_HEADERS = ("host", "connection", "keep-alive", "proxy-connection", "proxy-authorization")


class _Declined(Exception):
    def __init__(self, status: HTTPStatus, why: str) -> None:
        head = f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: text/plain\r\nConnection: close\r\n"
        body = f"borneout's sandbox: {why}\n".encode()
        self.reply = f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


@dataclass(frozen=True)
class _Request:
    method: str
    target: Endpoint
    path: str | None
    """A tunnel has no path."""
    version: str
    headers: tuple[str, ...]

    @classmethod
    def parse(cls, head: bytes) -> "_Request":
        try:
            first, *headers = (line.decode("latin-1") for line in head.splitlines() if line)
            method, uri, version = first.split()
            url = urlsplit(uri)
        except ValueError:
            raise _Declined(HTTPStatus.BAD_REQUEST, "this is no HTTP request.") from None
        target = Endpoint.parse(uri)
        if not (target and target.port and (method == "CONNECT" or url.scheme == "http")):
            raise _Declined(HTTPStatus.BAD_REQUEST, "this proxy takes `CONNECT host:port`, or an http:// URL.")
        path = None if method == "CONNECT" else (url.path or "/") + (f"?{url.query}" if url.query else "")
        kept = (line for line in headers if line.partition(":")[0].strip().lower() not in REPLACED_HEADERS)
        return cls(method, target, path, version, tuple(kept))

    def onward(self, upstream: SplitResult | None) -> bytes:
        """The head for the next hop, naming the target as it was judged, and good for this one request."""
        host = str(self.target) if self.path is None else str(self.target).removesuffix(":80")
        uri = host if self.path is None else f"http://{host}{self.path}" if upstream else self.path
        lines = [f"{self.method} {uri} {self.version}", f"Host: {host}"]
        if self.path is not None:
            lines += ["Connection: close", *self.headers]
        if upstream and upstream.username:
            login = unquote(f"{upstream.username}:{upstream.password or ''}")
            lines.append(f"Proxy-Authorization: Basic {base64.b64encode(login.encode()).decode()}")
        return "\r\n".join([*lines, "", ""]).encode("latin-1")


@dataclass(frozen=True)
class Proxy:
    reach: frozenset[Endpoint]
    barred: frozenset[Endpoint]
    upstreams: Mapping[str, str]
    """The worker's own proxies, under `http`, `https` and `no`."""

    async def serve(self, client: Stream) -> None:
        try:
            request = _Request.parse(await client[0].readuntil(b"\r\n\r\n"))
            addresses = await _resolve(request.target.host)
            await self._judge(request.target, addresses)
            upstream = self._upstream(request, addresses)
            async with ended(await _connect(request.target, addresses, upstream)) as server:
                if upstream or request.path is not None:
                    server[1].write(request.onward(upstream))
                else:
                    client[1].write(b"HTTP/1.1 200 Connection established\r\n\r\n")
                await splice(client, server)
        except _Declined as declined:
            client[1].write(declined.reply)
        except (asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            return

    async def _judge(self, target: Endpoint, addresses: Sequence[Address]) -> None:
        if target in self.reach:
            return
        named = [bar for bar in self.barred if bar.port in (None, target.port)]
        resolved = [Endpoint(str(address), bar.port) for bar in named for address in await _resolve(bar.host)]
        if why := objection(target, addresses, own=own_addresses(), barred=[*named, *resolved]):
            raise _Declined(HTTPStatus.FORBIDDEN, f"{target} {why}, so it is out of reach.")

    def _upstream(self, request: _Request, addresses: Sequence[Address]) -> SplitResult | None:
        url = self.upstreams.get("https" if request.path is None else "http")
        local = any(address.is_loopback for address in addresses)
        if not url or local or proxy_bypass_environment(str(request.target), self.upstreams):
            return None
        return urlsplit(url if "://" in url else f"http://{url}")


def own_addresses() -> set[Address]:
    entries = (entry for device in psutil.net_if_addrs().values() for entry in device)
    return {address_of(entry.address) for entry in entries if entry.family in (socket.AF_INET, socket.AF_INET6)}


async def _resolve(host: str) -> list[Address]:
    """Look up a host's addresses. An unknown name has none, though a proxy further on may still know it."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    return [address_of(str(entry[4][0])) for entry in found]


async def _connect(target: Endpoint, addresses: Sequence[Address], upstream: SplitResult | None) -> Stream:
    hops, tls = [Endpoint(str(address), target.port) for address in addresses], False
    if upstream:
        if upstream.scheme not in ("http", "https") or not (hop := Endpoint.parse(upstream.geturl())):
            raise _Declined(HTTPStatus.BAD_GATEWAY, "the worker's own proxy must be an http:// or https:// URL.")
        hops, tls = [hop], upstream.scheme == "https"
    cause = "no such host"
    for hop in hops:
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                return await asyncio.open_connection(hop.host, hop.port, ssl=tls)
        except OSError as error:
            cause = str(error) or "timed out"
    raise _Declined(HTTPStatus.BAD_GATEWAY, f"cannot connect to {target}: {cause}.")


@asynccontextmanager
async def ended(stream: Stream) -> AsyncIterator[Stream]:
    """Close `stream` on leaving: once all is sent, or at once after an error or a cancellation."""
    try:
        yield stream
        stream[1].close()
        await stream[1].wait_closed()
    except BaseException:
        if not stream[1].is_closing() or stream[1].transport.get_write_buffer_size():
            stream[1].transport.abort()
        raise


async def splice(client: Stream, server: Stream) -> None:
    """Copy both ways until the server has said all. A client may stop sending and still listen."""
    sending = asyncio.create_task(_send(client[0], server[1]))
    try:
        await _copy(server[0], client[1])
    finally:
        sending.cancel()


async def _send(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        await _copy(reader, writer)
    with suppress(OSError):
        if writer.can_write_eof():
            writer.write_eof()
        else:
            writer.close()


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while chunk := await reader.read(2**18):
        writer.write(chunk)
        await writer.drain()
