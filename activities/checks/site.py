"""One run on one machine. Any worker can open it from the sealed record, so that any step can go anywhere."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

from borneout.acceptance.ledger import Call, Reading, ShellCall
from borneout.acceptance.reasons import Detail
from borneout.acceptance.records import Ref
from borneout.acceptance.request import Snapshot
from borneout.acceptance.runs import Case
from borneout.activities.checks.host import Host
from borneout.activities.checks.stored import Sealed
from borneout.activities.shell.reader import read_command
from borneout.activities.shell.redaction import redact
from borneout.activities.workspace.extras import Extras
from borneout.activities.workspace.repository import Repository
from borneout.activities.workspace.sandbox import Sandbox
from borneout.activities.workspace.threads import in_thread
from borneout.activities.workspace.views import Views

LOG_END = 1500
MAX_TESTS = 10
CHECKS_AT_ONCE = 8

Value = TypeVar("Value")


class Site:
    def __init__(self, host: Host, sealed: Sealed, execution: str, repository: Repository) -> None:
        self.host, self.sealed, self.repository, self.store = host, sealed, repository, host.store
        self.execution = execution
        """Temporal's run id. A recheck has another, and so none of the earlier one's notes."""
        self.policy, self.root = sealed.terms.policy, sealed.origin.root
        self.secrets = {*sealed.secrets, *host.secrets}
        self.stops: dict[str, asyncio.Event] = {}
        """For the checks that are running here."""
        # Checks on the worker's own network would take each other's ports.
        self.slots = asyncio.Semaphore(1 if self.policy.network else CHECKS_AT_ONCE)
        hidden = [*sealed.hidden_outside, *filter(None, [sealed.origin.git_folder])]
        machine = replace(host.machine(self.root, hidden), network="host" if self.policy.network else "none")
        self.views = Views(repository, machine, sealed.base, sealed.hidden_inside, tainted=sealed.given is not None)
        self._locks: dict[Hashable, asyncio.Lock] = {}
        self._made: dict[Hashable, Any] = {}

    @classmethod
    async def open(cls, host: Host, ref: Ref, execution: str) -> "Site":
        sealed = await host.store.load(ref, Sealed)
        repository = await in_thread(Repository, sealed.origin, host.home, host.environ)
        if sealed.base.pack:
            await in_thread(repository.unpack, await host.store.get(sealed.base.pack))
        return await in_thread(cls, host, sealed, execution, repository)

    def lock(self, key: Hashable) -> asyncio.Lock:
        return self._locks.setdefault(key, asyncio.Lock())

    async def once(self, key: Hashable, make: Callable[[], Awaitable[Value]]) -> Value:
        """Steps that run side by side share what `make` gives."""
        async with self.lock(key):
            if key not in self._made:
                self._made[key] = await make()
            value: Value = self._made[key]
            return value

    def note_name(self, name: str) -> str:
        return f"{self.execution}/{name}"

    async def snapshot(self, tree: str) -> Snapshot:
        """`tree` as a commit on the base, which any worker can then bring."""
        message = f"{self.shown(self.sealed.terms.goal.splitlines()[0], 72)}\n\nBorneout-Run: {self.sealed.run_id}\n"
        commit = await in_thread(self.repository.commit, tree, self.sealed.base.commit, message, self.sealed.started)
        pack = await self.store.put(self.sealed.owner, await in_thread(self.repository.pack, commit))
        self._made["objects", commit] = None
        return Snapshot(commit=commit, tree=tree, pack=pack)

    async def bring(self, snapshot: Snapshot) -> str:
        """Have a snapshot's objects here, and return the tree of it that sandboxes may show."""

        async def unpack() -> None:
            if snapshot.pack:
                await in_thread(self.repository.unpack, await self.store.get(snapshot.pack))

        await self.once(("objects", snapshot.commit), unpack)
        return await in_thread(self.views.visible, snapshot.tree)

    def activated(self, sandbox: Sandbox, extras: Extras) -> Sandbox:
        """A virtual environment that the controller made is on PATH, since no user's shell could have put it there."""
        venv = self.root / ".venv"
        if venv in extras.folders and venv not in self.views.extras.folders:
            return sandbox.plus(env={"PATH": f"{venv}/bin:{sandbox.env['PATH']}", "VIRTUAL_ENV": str(venv)})
        return sandbox

    def read(self, command: str, cwd: str | None = None) -> Reading:
        environ = self.views.machine.env
        return read_command(command, root=str(self.root), cwd=cwd, environ=environ, runners=self.policy.runners)

    def calls(self, raw: Iterable[ShellCall]) -> tuple[Call, ...]:
        known = self.secrets
        return tuple(
            Call(
                **dict(call), shown=redact(call.command, known, command=True), reading=self.read(call.command, call.cwd)
            )
            for call in raw
        )

    def shown(self, text: str, limit: int = 300) -> str:
        """Redacted first, so that no cut leaves half a secret."""
        text = redact(text, self.secrets)
        return text if len(text) <= limit else f"{text[: limit - 1]}…"

    async def detail(self, log: str, cases: Iterable[Case] = ()) -> Detail:
        """Keep the whole of a redacted log in the store, and its end in hand."""
        log = await in_thread(redact, log, self.secrets)
        end = log.strip() if len(log) <= LOG_END else log[-LOG_END:].strip().split("\n", 1)[-1]
        tests = tuple(self.shown(case.id) for case in list(cases)[:MAX_TESTS])
        return Detail(tests=tests, log=end, log_ref=await self.store.put(self.sealed.owner, log.encode()))
