"""Running a command in bubblewrap.

Every process in a sandbox dies with it, and the sandbox dies with the worker: that takes `--unshare-pid` and
`--die-with-parent` together, and a spawn from the event loop's own thread.
"""

import asyncio
import os
import re
import signal
import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO, Literal

from borneout.acceptance.outcomes import Errored, Failed, Passed, TimedOut, outcome_of
from borneout.sandbox.gateway import Gateway, NoGateway
from borneout.system.processes import MAKER, own_mark

LINE_LIMIT = 64 * 2**20

NOT_STARTED = "The sandbox did not start. Run `borneout doctor`."

LAUNCH = 'cd -- "$0" || exit 126; exec "$@"'
"""bubblewrap exits 1 for a missing program or folder; a shell tells them from a failure."""
AWAIT_GATEWAY = "read -r _ || exit 126; "
"""Holds the command until a line comes. Unlike bubblewrap's `--block-fd`, it gives up if the worker dies first."""


class SandboxError(Exception):
    """The sandbox itself did not start. This says nothing about the command."""


@dataclass(frozen=True)
class Bind:
    source: Path
    target: Path
    writable: bool = False

    def arguments(self) -> list[str]:
        return ["--bind" if self.writable else "--ro-bind", str(self.source), str(self.target)]


@dataclass(frozen=True)
class Overlay:
    """Folders stacked at `target`, the last on top. Writes are discarded, or kept in `kept`/upper."""

    layers: tuple[Path, ...]
    target: Path
    kept: Path | None = None

    def arguments(self) -> list[str]:
        sources = [word for layer in self.layers for word in ("--overlay-src", str(layer))]
        if self.kept is None:
            return [*sources, "--tmp-overlay", str(self.target)]
        return [*sources, "--overlay", str(self.kept / "upper"), str(self.kept / "work"), str(self.target)]


@dataclass(frozen=True)
class Blank:
    """An empty folder that forgets its writes."""

    target: Path

    def arguments(self) -> list[str]:
        return ["--tmpfs", str(self.target)]


@dataclass(frozen=True)
class Shown:
    """A part of the machine, read-only. The user's programs may remove it while a run goes on."""

    target: Path

    def arguments(self) -> list[str]:
        return ["--ro-bind-try", str(self.target), str(self.target)]


@dataclass(frozen=True)
class Mask:
    """Hides a part of the machine, if that is still there."""

    target: Path

    def arguments(self) -> list[str]:
        if os.path.isdir(self.target):
            return Blank(self.target).arguments()
        return Bind(Path(os.devnull), self.target).arguments() if os.path.exists(self.target) else []


@dataclass(frozen=True)
class Link:
    text: str
    target: Path

    def arguments(self) -> list[str]:
        return ["--symlink", self.text, str(self.target)]


Mount = Bind | Overlay | Blank | Shown | Mask | Link
Network = Literal["none", "internet", "host"]


@dataclass(frozen=True)
class Finished:
    outcome: Passed | Failed | Errored | TimedOut
    output: str
    """stdout and stderr together. Past the limit, the middle is cut."""
    seconds: float


@dataclass(frozen=True)
class Sandbox:
    """A read-only machine with `mounts` laid over it, shallowest first. Of two at one path, the later wins."""

    bwrap: Path
    root: Path
    """Where the repository is, seen from inside. Commands start here."""
    mounts: tuple[Mount, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    network: Network = "none"
    """`internet` reaches other machines but none of this one's services, Temporal among them."""
    reach: tuple[str, ...] = ()
    """URLs that `internet` may reach even on this machine: the model's server."""
    barred: tuple[str, ...] = ()
    """URLs or `host:port` that `internet` may not reach on any machine: Temporal and the store."""

    def plus(self, *mounts: Mount, env: Mapping[str, str] | None = None, reach: Sequence[str] = ()) -> "Sandbox":
        return replace(
            self, mounts=(*self.mounts, *mounts), env={**self.env, **(env or {})}, reach=(*self.reach, *reach)
        )

    @asynccontextmanager
    async def spawn(
        self, argv: Sequence[str], *, cwd: str = ".", stderr: int = asyncio.subprocess.STDOUT, fds: Sequence[int] = ()
    ) -> AsyncIterator[asyncio.subprocess.Process]:
        """Start `argv` with piped stdin and stdout, and kill whatever is left of it on leaving.

        Raises SandboxError on leaving if the sandbox ended before the command began.
        """
        gateway = Gateway(self.reach, self.barred) if self.network == "internet" else None
        async with AsyncExitStack() as held:
            options, status = held.enter_context(_memory_file()), held.enter_context(_memory_file())
            info, info_sink = map(held.enter_context, _pipe())
            # Through a descriptor, so that no variable shows in a process list or steers bubblewrap itself.
            options.write(b"".join(os.fsencode(word) + b"\0" for word in self._options(gateway)))
            options.seek(0)
            starting = asyncio.create_subprocess_exec(
                *(str(self.bwrap), "--args", str(options.fileno()), "--json-status-fd", str(status.fileno())),
                *("--info-fd", str(info_sink.fileno()), "--"),
                *("/bin/sh", "-c", AWAIT_GATEWAY + LAUNCH if gateway else LAUNCH, str(self.root / cwd), *argv),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=stderr,
                pass_fds=(options.fileno(), status.fileno(), info_sink.fileno(), *fds),
                env={MAKER: own_mark()},
                limit=LINE_LIMIT,
                start_new_session=True,  # Ctrl-C in the worker's terminal is the worker's to handle
            )
            async with _supervised(asyncio.ensure_future(starting), status) as process:
                info_sink.close()
                if gateway:
                    await _connect(process, gateway, info, held)
                yield process
            if process.returncode == 1 and b"exit-code" not in os.pread(status.fileno(), 4096, 0):
                raise SandboxError(NOT_STARTED)

    async def run(
        self,
        argv: Sequence[str],
        *,
        limit: float,
        cwd: str = ".",
        stdin: bytes = b"",
        stop: asyncio.Event | None = None,
        keep: int = 256 * 1024,
    ) -> Finished:
        """Run `argv` to its end, for at most `limit` seconds or until `stop` is set, and keep `keep` bytes."""
        began, output = time.monotonic(), _Ends(keep)
        try:
            async with self.spawn(argv, cwd=cwd) as process:
                work = asyncio.ensure_future(_converse(process, stdin, output))
                stopped = asyncio.ensure_future((stop or asyncio.Event()).wait())
                try:
                    await asyncio.wait([work, stopped], timeout=limit, return_when=asyncio.FIRST_COMPLETED)
                    code = work.result() if work.done() else None
                finally:
                    work.cancel()
                    stopped.cancel()
                    await asyncio.wait([work, stopped])
        except SandboxError as error:
            raise SandboxError(f"{error} {output.text()[-500:]}") from None
        seconds = time.monotonic() - began
        outcome = TimedOut(seconds=round(min(limit, seconds), 1)) if code is None else outcome_of(code)
        return Finished(outcome, output.text(), seconds)

    def _options(self, gateway: Gateway | None) -> Iterator[str]:
        yield from ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL", "--clearenv")
        if self.network == "host":
            yield "--share-net"
        yield from ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
        for mount in sorted(self.mounts, key=lambda mount: len(mount.target.parts)):
            yield from mount.arguments()
        for name, value in {**self.env, **(gateway.env if gateway else {})}.items():
            yield from ("--setenv", name, value.replace("\0", ""))


class _Ends:
    """The first quarter and the last three quarters of `size` bytes of a stream."""

    def __init__(self, size: int) -> None:
        self._head, self._size, self._cut, self._data = size // 4, size, 0, bytearray()

    def add(self, chunk: bytes) -> None:
        self._data += chunk
        if (excess := len(self._data) - self._size) > 0:
            del self._data[self._head : self._head + excess]
            self._cut += excess

    def text(self) -> str:
        head, tail = bytes(self._data[: self._head]), bytes(self._data[self._head :])
        if self._cut:  # whole lines only, since half a secret is past recognising
            head, tail = head[: head.rfind(b"\n") + 1], tail[tail.find(b"\n", 0, -1) + 1 :]
            head += f"[{self._cut} bytes or more left out]\n".encode()
        return (head + tail).decode(errors="replace")


def _memory_file() -> BinaryIO:
    return open(os.memfd_create("bwrap"), "r+b", 0)


def _pipe() -> tuple[BinaryIO, BinaryIO]:
    source, sink = os.pipe()
    return open(source, "rb", 0), open(sink, "wb", 0)


@asynccontextmanager
async def _supervised(
    starting: asyncio.Future[asyncio.subprocess.Process], status: BinaryIO
) -> AsyncIterator[asyncio.subprocess.Process]:
    """Shielded, since asyncio answers a cancelled start by killing bubblewrap alone and waiting for its child."""
    try:
        yield await asyncio.shield(starting)
    finally:
        process = await starting
        if process.returncode is None:
            _kill(process.pid, status)
        await _drain(process)


def _kill(bwrap: int, status: BinaryIO) -> None:
    """bubblewrap's child dies with it only once the mounts are made, and leaves its group just before that."""
    with suppress(ProcessLookupError):
        os.killpg(bwrap, signal.SIGKILL)
    said = os.pread(status.fileno(), 4096, 0)
    if b"exit-code" not in said and (child := re.search(rb'"child-pid": (\d+)', said)):
        with suppress(ProcessLookupError):
            os.kill(int(child[1]), signal.SIGKILL)


async def _connect(process: asyncio.subprocess.Process, gateway: Gateway, info: BinaryIO, held: AsyncExitStack) -> None:
    """Give a waiting sandbox its way out, then let its command begin."""
    assert process.stdin
    try:
        await held.enter_async_context(gateway.serving(info))
    except NoGateway as error:
        process.stdin.close()
        said = b"".join(filter(None, await process.communicate())).decode(errors="replace")
        raise SandboxError(f"{NOT_STARTED} {said[-500:] or f'Its network could not be set up: {error}'}") from None
    process.stdin.write(b"\n")


async def _converse(process: asyncio.subprocess.Process, stdin: bytes, output: _Ends) -> int:
    assert process.stdin and process.stdout
    process.stdin.write(stdin)
    process.stdin.close()
    while chunk := await process.stdout.read(2**18):
        output.add(chunk)
    return await process.wait()


async def _drain(process: asyncio.subprocess.Process) -> None:
    """asyncio reports an exit only once the pipes are closed, and a full pipe that nobody reads never is."""
    assert process.stdin
    process.stdin.close()
    for stream in (process.stdout, process.stderr):
        with suppress(RuntimeError):  # the caller's own reader is still at it
            while stream and await stream.read(2**18):
                pass
    await process.wait()
