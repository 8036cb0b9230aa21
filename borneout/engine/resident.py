"""Inside: the container's own process. It has a worker's code loaded, and forks for each command outside.

The fork has that command's variables, hosts its runs as the command itself would on Linux, and ends with it. It gets
the baggage as one line of JSON, then requests as `[NUMBER, NAME, ARGUMENTS]`. `link.py` is the other end.
"""

import asyncio
import base64
import json
import os
import socket
from contextlib import AsyncExitStack
from importlib import import_module
from socketserver import BaseRequestHandler, ForkingMixIn, UnixStreamServer
from typing import Any

from borneout.acceptance.records.policy import Policy
from borneout.engine.baggage import lay_out, unpacked
from borneout.engine.places import RESIDENT
from borneout.worker.local.hosting import open_borneout

LINE_BYTES = 2**31


class Requests:
    """What a command may ask for. Each method takes and returns JSON's own types."""

    def __init__(self) -> None:
        self._opened = AsyncExitStack()

    async def open(self) -> None:
        borneout = await self._opened.enter_async_context(open_borneout())
        self._workers, self._objects = borneout.workers, borneout.store.objects

    async def close(self) -> None:
        await self._opened.aclose()

    async def lay_out(self, files: dict[str, str]) -> None:
        lay_out(files)

    async def queue_for(self, policy: str | None) -> str:
        return await self._workers.queue_for(Policy.model_validate_json(policy) if policy else None)

    async def idle_queue_for(self, policy: str | None) -> str:
        return await self._workers.idle_queue_for(Policy.model_validate_json(policy) if policy else None)

    async def policy_of(self, queue: str) -> str | None:
        return policy.model_dump_json() if (policy := self._workers.policy_of(queue)) else None

    async def serve(self, queue: str, agent: str | None) -> None:
        await self._workers.serve(queue, agent)

    async def raise_if_broken(self, queue: str) -> None:
        self._workers.raise_if_broken(queue)

    async def release(self, queue: str) -> None:
        await self._workers.release(queue)

    async def put(self, path: str, content: str) -> None:
        await self._objects.put(path, base64.b64decode(content))

    async def get(self, path: str) -> str:
        return base64.b64encode(b"".join([part async for part in self._objects.parts(path)])).decode()

    async def listed(self, prefix: str) -> dict[str, tuple[int, str]]:
        found = await self._objects.listed(prefix)
        return {path: (size, time.isoformat()) for path, (size, time) in found.items()}

    async def folders(self, prefix: str) -> list[str]:
        return await self._objects.folders(prefix)

    async def delete(self, paths: list[str]) -> None:
        await self._objects.delete(paths)


async def serve(connection: socket.socket) -> None:
    """Serve until the command has gone. If it was killed, its workers end as abruptly as they would have with it."""
    reader, writer = await asyncio.open_connection(sock=connection, limit=LINE_BYTES)
    requests, under_way = Requests(), set[asyncio.Task[None]]()

    async def answer(number: int, name: str, arguments: list[Any]) -> None:
        try:
            reply = [number, await getattr(requests, name)(*arguments), None]
        except Exception as error:
            reply = [number, str(error), [kind.__name__ for kind in type(error).__mro__]]
        writer.write(json.dumps(reply).encode() + b"\n")

    try:
        with unpacked(json.loads(await reader.readline())):
            while (line := await reader.readline()).endswith(b"\n"):
                under_way.add(task := asyncio.create_task(answer(*json.loads(line))))
                task.add_done_callback(under_way.discard)
    except Exception as error:
        writer.write(json.dumps([None, repr(error), None]).encode() + b"\n")
    finally:
        os._exit(0)


class _Command(BaseRequestHandler):
    def handle(self) -> None:
        asyncio.run(serve(self.request))


class _Resident(ForkingMixIn, UnixStreamServer):
    max_children = 10_000
    request_queue_size = socket.SOMAXCONN


def main() -> None:
    with _Resident(RESIDENT, _Command) as resident:
        os.chmod(RESIDENT, 0o600)
        import_module("borneout.worker.local.keyless")  # and with it all that a worker loads when it starts
        resident.serve_forever(poll_interval=5)


if __name__ == "__main__":
    main()
