"""JSON lines to and from a CLI in the sandbox."""

import asyncio
import json
import os
import tempfile
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import asynccontextmanager, suppress
from typing import IO, Any

from borneout.agents.fields import Json, parsed
from borneout.agents.protocol import Prompting
from borneout.sandbox.sandbox import Sandbox
from borneout.system.threads import alongside

EXIT_SECONDS = 10


class CliFailure(Exception):
    """The CLI did not complete its turn."""


class Channel:
    def __init__(self, process: asyncio.subprocess.Process, stderr: IO[bytes]) -> None:
        assert process.stdin and process.stdout
        self._process, self._stdin, self._stdout, self._stderr = process, process.stdin, process.stdout, stderr
        self._serving: set[asyncio.Task[None]] = set()

    @property
    def streams(self) -> tuple[asyncio.StreamWriter, asyncio.StreamReader]:
        """The CLI's input and output, for a library that speaks its protocol."""
        return self._stdin, self._stdout

    def send(self, message: Json) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(json.dumps(message).encode() + b"\n")

    def serve(self, request: Coroutine[Any, Any, None]) -> None:
        """Answer a request while the stream is read on. If that raises, so does `receive`."""
        self._serving.add(asyncio.create_task(request))

    async def receive(self) -> Json:
        while line := await self._line():
            if (message := parsed(line)) is not None:
                return message
        raise CliFailure(await self.last_words())

    async def finish(self) -> None:
        """Let the CLI exit by itself, which is when it completes its session file."""
        self._stdin.close()
        with suppress(TimeoutError):
            async with asyncio.timeout(EXIT_SECONDS):
                while await self._stdout.read(2**16):
                    pass

    async def stop_serving(self) -> None:
        for task in self._serving:
            task.cancel()
        await asyncio.gather(*self._serving, return_exceptions=True)

    async def _line(self) -> bytes:
        if not self._serving:
            return await self._read()
        async with alongside(self._read()) as reading:
            while not reading.done():
                await asyncio.wait([reading, *self._serving], return_when=asyncio.FIRST_COMPLETED)
                for task in [task for task in self._serving if task.done()]:
                    self._serving.remove(task)
                    task.result()
            return reading.result()

    async def _read(self) -> bytes:
        try:
            return await self._stdout.readline()
        except ValueError:
            raise CliFailure("The agent's CLI wrote a line too long to read.") from None

    async def last_words(self) -> str:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), EXIT_SECONDS)
        start = max(0, os.fstat(self._stderr.fileno()).st_size - 1000)
        tail = os.pread(self._stderr.fileno(), 1000, start).decode(errors="replace")
        whole_lines = tail.partition("\n")[2] if start else tail  # half a key is past recognising
        return f"The agent's CLI ended before its turn did (exit {self._process.returncode}). {whole_lines}".strip()


@asynccontextmanager
async def open_channel(
    sandbox: Sandbox, argv: Sequence[str], turn: Prompting, fds: Sequence[int] = ()
) -> AsyncIterator[Channel]:
    """On leaving, the CLI, its commands and any request still being served are gone."""
    with tempfile.TemporaryFile(dir=turn.scratch) as stderr:
        async with sandbox.spawn(argv, stderr=stderr.fileno(), fds=fds) as process:
            channel = Channel(process, stderr)
            try:
                yield channel
            finally:
                await channel.stop_serving()
