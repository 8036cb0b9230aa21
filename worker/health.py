"""The probe that an orchestrator asks. It answers from the worker's event loop, so a stuck loop fails it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

from borneout.acceptance.records import NotReady
from borneout.client.settings import Settings


@asynccontextmanager
async def health_probe(settings: Settings) -> AsyncIterator[None]:
    if settings.health_port is None:
        yield
        return
    try:
        listening = await asyncio.start_server(_answer, settings.health_host, settings.health_port)
    except OSError as error:
        raise NotReady(f"The health probe cannot listen: {error}. Set another BORNEOUT_HEALTH_PORT.") from None
    with closing(listening):
        yield


async def _answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError, TimeoutError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
        request = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 5)
        status = b"200 OK" if request.startswith(b"GET /healthz ") else b"404 Not Found"
        writer.write(b"HTTP/1.1 " + status + b"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
