"""One run on one machine. Any worker can open it from the sealed record, so that any step can go anywhere."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

from borneout.acceptance.ledger import Call, Reading, ShellCall
from borneout.acceptance.reasons import Detail
from borneout.acceptance.records import Ref
from borneout.acceptance.runs import Case
from borneout.context.snapshots import Snapshots, open_repository
from borneout.context.stored import Sealed
from borneout.context.worker import WorkerContext
from borneout.redaction import redact
from borneout.repository.repository import Repository
from borneout.sandbox.extras import Extras
from borneout.sandbox.sandbox import Sandbox
from borneout.sandbox.views import Views
from borneout.shell.reader import read_command
from borneout.system.threads import in_thread

LOG_END = 1500
MAX_TESTS = 10
CHECKS_AT_ONCE = 8

Value = TypeVar("Value")


class RunContext:
    def __init__(self, worker: WorkerContext, sealed: Sealed, execution: str, repository: Repository) -> None:
        self.worker, self.sealed, self.repository, self.store = worker, sealed, repository, worker.store
        self.execution = execution
        """Temporal's run id. A recheck has another, and so none of the earlier one's notes."""
        self.policy, self.root = sealed.terms.policy, sealed.origin.root
        self.secrets = {*sealed.secrets, *worker.secrets}
        self.stops: dict[str, asyncio.Event] = {}
        """For the checks that are running here."""
        # Checks on the worker's own network would take each other's ports.
        self.slots = asyncio.Semaphore(1 if self.policy.network else CHECKS_AT_ONCE)
        hidden = [*sealed.hidden_outside, *filter(None, [sealed.origin.git_folder])]
        machine = replace(worker.machine(self.root, hidden), network="host" if self.policy.network else "none")
        self.views = Views(
            repository, machine, sealed.base, sealed.hidden_inside, tainted=sealed.existing_work is not None
        )
        self.snapshots = Snapshots(sealed, repository, self.views, self.store, self.shown)
        self._locks: dict[Hashable, asyncio.Lock] = {}
        self._made: dict[Hashable, Any] = {}

    @classmethod
    async def open(cls, worker: WorkerContext, ref: Ref, execution: str) -> "RunContext":
        sealed = await worker.store.load(ref, Sealed)
        repository = await open_repository(worker, sealed)
        return await in_thread(cls, worker, sealed, execution, repository)

    def lock(self, key: Hashable) -> asyncio.Lock:
        return self._locks.setdefault(key, asyncio.Lock())

    async def once(self, key: Hashable, make: Callable[[], Awaitable[Value]]) -> Value:
        """Steps that run side by side share what `make` gives."""
        async with self.lock(key):
            if key not in self._made:
                self._made[key] = await make()
            value: Value = self._made[key]
            return value

    def cache_key(self, name: str) -> str:
        return f"{self.execution}/{name}"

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
