"""Running a command in bubblewrap.

Every process in a sandbox dies with it, and the sandbox dies with the worker: that takes `--unshare-pid` and
`--die-with-parent` together, and a spawn from the event loop's own thread.
"""

import asyncio
import os
import time
from asyncio.subprocess import PIPE, STDOUT, Process
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from borneout.acceptance.records.outcomes import Errored, Failed, Passed, TimedOut, outcome_of
from borneout.acceptance.records.sandbox_policy import Limits, Service
from borneout.sandbox import mounts
from borneout.sandbox.gateway import Gateway, NoGateway
from borneout.sandbox.kernel import memory_file
from borneout.sandbox.limits import LimitExceeded, held_to, kernel_limits
from borneout.sandbox.mounts import Bind, Blank, Mount, Overlay
from borneout.sandbox.process import KeptOutput, StatusFile, first_process_in, pipe, read_all, supervised
from borneout.sandbox.services import NOBODY, SharedNetwork, network_of, once_ready, supervisor_command, turn_at
from borneout.sandbox.volumes import Stacking, folders_above_mounts
from borneout.sandbox.writes import discarded_writes
from borneout.system.peers import SHARES_NETWORK
from borneout.system.processes import MAKER, own_mark
from borneout.system.threads import alongside

__all__ = ["Bind", "Blank", "Finished", "Mount", "Network", "Overlay", "Sandbox", "SandboxError"]

LINE_LIMIT = 64 * 2**20

NOT_STARTED = "The sandbox did not start. Run `borneout doctor`."

LAUNCH = 'cd -- "$0" || exit 126; exec "$@"'
"""bubblewrap exits 1 for a missing program or folder; a shell tells them from a failure."""
AWAIT_GATEWAY = "read -r _ || exit 126; "
"""Holds the command until a line comes. Unlike bubblewrap's `--block-fd`, it gives up if the worker dies first."""

Network = Literal["none", "internet", "host"]


class SandboxError(Exception):
    """The sandbox itself did not start. This says nothing about the command."""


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
    """URLs that may be reached even on this machine, and on its loopback even with no network: the model's server."""
    barred: tuple[str, ...] = ()
    """URLs or `host:port` that `internet` may not reach on any machine: Temporal and the store."""
    state: Path | None = None
    """The worker's state folder, whose disk takes the writes. Without one, the temporary folder's does."""
    limits: Limits = field(default_factory=Limits)
    services: tuple[Service, ...] = ()
    """Each command gets fresh ones."""
    ports: tuple[int, ...] = ()
    """The ports of the worker's loopback that a command reaches on its own."""
    takes_turns: bool = True
    """Whether a command waits until no other uses its `ports`."""
    joined: SharedNetwork | None = None
    """The network of the services that are running for it."""
    user: tuple[int, int] = field(default_factory=lambda: (os.getuid(), os.getgid()))
    """The user and the group that the worker's own appear as."""

    def plus(self, *mounts: Mount, env: Mapping[str, str] | None = None, reach: Sequence[str] = ()) -> "Sandbox":
        return replace(
            self, mounts=(*self.mounts, *mounts), env={**self.env, **(env or {})}, reach=(*self.reach, *reach)
        )

    def serving(self) -> AbstractAsyncContextManager["Sandbox"]:
        """Start the services once, for all the commands of an agent's turn, and give the sandbox that reaches them.

        A turn is too long for checks to wait for, so it takes no turn at the ports.
        """
        return replace(self, takes_turns=False)._equipped(must_last=False)

    @asynccontextmanager
    async def spawn(
        self, argv: Sequence[str], *, cwd: str = ".", stderr: int = STDOUT, fds: Sequence[int] = ()
    ) -> AsyncIterator[Process]:
        """Start `argv` with piped stdin and stdout, and kill whatever is left of it on leaving.

        Raises SandboxError on leaving if the sandbox ended before the command began.
        Raises CannotJudge if it passed a limit or a service failed.
        """
        async with self._equipped(must_last=True) as sandbox, sandbox._started(argv, cwd, stderr, fds) as (process, _):
            yield process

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
        output = KeptOutput(keep)
        stop = stop or asyncio.Event()
        try:
            async with self.spawn(argv, cwd=cwd) as process:
                began = time.monotonic()
                async with alongside(stop.wait()) as stopped, alongside(_converse(process, stdin, output)) as work:
                    await asyncio.wait([work, stopped], timeout=limit, return_when=asyncio.FIRST_COMPLETED)
                    code = work.result() if work.done() else None
                    seconds = time.monotonic() - began
        except SandboxError as error:
            raise SandboxError(f"{error} {output.text()[-500:]}") from None
        except LimitExceeded as error:
            raise LimitExceeded(str(error), output.text()) from None
        outcome = TimedOut(seconds=round(min(limit, seconds), 1)) if code is None else outcome_of(code)
        return Finished(outcome, output.text(), seconds)

    @asynccontextmanager
    async def _equipped(self, *, must_last: bool) -> AsyncIterator["Sandbox"]:
        """This sandbox, once it is its turn at the ports and its services are ready."""
        async with turn_at(self.ports if self.takes_turns else ()):
            if not self.services:
                yield self
                return
            copies = tuple(map(mounts.discarding_writes, self.mounts))
            user = self.user if os.getuid() else (NOBODY, NOBODY)
            theirs = replace(self, mounts=copies, network="none", reach=(), user=user)
            async with (
                theirs._started(supervisor_command(self.services), ".", PIPE, ()) as (supervisor, status),
                once_ready(self.services, supervisor, must_last=must_last),
            ):
                with network_of(status.first_process() or 0) as joined:
                    # On the worker's own network, a test could take the user's real database for the service.
                    network = "internet" if self.network == "host" else self.network
                    yield replace(self, services=(), ports=(), joined=joined, network=network)

    @asynccontextmanager
    async def _started(
        self, argv: Sequence[str], cwd: str, stderr: int, fds: Sequence[int]
    ) -> AsyncIterator[tuple[Process, StatusFile]]:
        gateway = self._gateway()
        launch = kernel_limits(self.limits) + (AWAIT_GATEWAY if gateway else "") + LAUNCH
        async with AsyncExitStack() as held:
            writes = await held.enter_async_context(discarded_writes(self.state))
            # Through a descriptor, so that no variable shows in a process list or steers bubblewrap itself.
            words = b"".join(os.fsencode(word) + b"\0" for word in self._options(gateway, writes.folder))
            options = held.enter_context(memory_file(words))
            status = StatusFile(held.enter_context(memory_file()))
            info, info_sink = map(held.enter_context, pipe())
            kept = list(filter(None, map(mounts.kept_writes, self.mounts)))
            watch = held_to(self.limits, status.first_process, [writes.folder, *kept], self._in_memory(writes.folder))
            await held.enter_async_context(watch)
            starting = asyncio.create_subprocess_exec(
                *(self.joined.joining if self.joined else ()),
                *(str(self.bwrap), "--args", str(options.fileno()), "--json-status-fd", str(status.descriptor)),
                *("--info-fd", str(info_sink.fileno()), "--"),
                *("/bin/sh", "-c", launch, str(self.root / cwd), *argv),
                stdin=PIPE,
                stdout=PIPE,
                stderr=stderr,
                pass_fds=(options.fileno(), status.descriptor, info_sink.fileno(), *fds),
                env={MAKER: own_mark()} | ({SHARES_NETWORK: "1"} if self.network == "host" else {}),
                limit=LINE_LIMIT,
                start_new_session=True,  # Ctrl-C in the worker's terminal is the worker's to handle
            )
            async with supervised(asyncio.ensure_future(starting), status) as process:
                info_sink.close()
                described = await read_all(info)
                # An overlay that keeps its writes must be unmounted before the next command mounts it.
                if not any(isinstance(mount, Overlay) and mount.kept for mount in self.mounts):
                    writes.hold_mounts_of(first_process_in(described) or 0)
                if gateway:
                    await _connect(process, gateway, self.joined.info if self.joined else described, held)
                yield process, status
            if process.returncode == 1 and not status.command_ended():
                raise SandboxError(NOT_STARTED)

    def _in_memory(self, writes: Path) -> list[Path]:
        """List a path in the sandbox for each of its file systems that lie in memory. The overlays share one."""
        overlays = [mount.target for mount in self.mounts if isinstance(mount, Overlay) and not mount.kept]
        return [Path("/dev"), *([] if mounts.takes_overlay_writes(writes.parent) else overlays[:1])]

    def _gateway(self) -> Gateway | None:
        if self.network == "internet":
            return Gateway(self.reach, self.barred, self.ports, proxied=True)
        has_a_way_out = self.network == "none" and (self.ports or self.reach)
        return Gateway(self.reach, (), self.ports, proxied=False) if has_a_way_out else None

    def _options(self, gateway: Gateway | None, writes: Path) -> Iterator[str]:
        yield from ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL", "--clearenv")
        if self.network == "host" or self.joined:
            yield "--share-net"
        if self.joined or self.user[0] != os.getuid():
            yield from ("--unshare-user", "--uid", str(self.user[0]), "--gid", str(self.user[1]))
        yield from ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
        plan, on_disk = mounts.planned(self.mounts), mounts.takes_overlay_writes(writes.parent)
        stacking = Stacking(folders_above_mounts(), taken=plan)
        for number, mount in enumerate(plan.values()):
            yield from mounts.arguments(mount, writes / str(number), stacking, on_disk=on_disk)
        for name, value in {**self.env, **(gateway.env if gateway else {})}.items():
            yield from ("--setenv", name, value.replace("\0", ""))


async def _connect(process: Process, gateway: Gateway, info: bytes, held: AsyncExitStack) -> None:
    """Give a waiting sandbox its way out, then let its command begin."""
    assert process.stdin
    try:
        await held.enter_async_context(gateway.serving(held.enter_context(memory_file(info))))
    except NoGateway as error:
        process.stdin.close()
        said = b"".join(filter(None, await process.communicate())).decode(errors="replace")
        raise SandboxError(f"{NOT_STARTED} {said[-500:] or f'Its network could not be set up: {error}'}") from None
    process.stdin.write(b"\n")


async def _converse(process: Process, stdin: bytes, output: KeptOutput) -> int:
    assert process.stdin and process.stdout
    process.stdin.write(stdin)
    process.stdin.close()
    await output.read(process.stdout)
    return await process.wait()
