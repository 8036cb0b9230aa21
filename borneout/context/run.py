"""One run on one machine. Any worker can open it from the sealed record, so that any step can go anywhere."""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from pydantic import BaseModel

from borneout.acceptance.records.base import Ref
from borneout.acceptance.records.envelope import Evidence
from borneout.acceptance.records.ledger import Call, Ledger, Reading, ShellCall
from borneout.acceptance.records.reasons import Detail
from borneout.acceptance.records.runs import Case
from borneout.context.image import require_image
from borneout.context.snapshots import Snapshots, open_repository
from borneout.context.stored import Attestation, Sealed, Transcript
from borneout.context.worker import WorkerContext
from borneout.languages.registry import lend_caches
from borneout.redaction import KnownSecrets, random_words, redact, redact_source, secrets_in
from borneout.repository.repository import Repository
from borneout.sandbox.extras import Extras
from borneout.sandbox.local_dependencies import environments_of, local_dependencies
from borneout.sandbox.machine import hidden_paths
from borneout.sandbox.sandbox import Sandbox
from borneout.sandbox.views import Views
from borneout.shell.reader import read_command
from borneout.store import Model
from borneout.system.threads import in_thread

LOG_END = 1500
MAX_TESTS = 10

Value = TypeVar("Value")


class RunContext:
    def __init__(self, worker: WorkerContext, sealed: Sealed, execution: str, repository: Repository) -> None:
        require_image(sealed, worker.image)
        self.worker = worker
        self.sealed = sealed
        self.repository = repository
        self.store = worker.store
        self.execution = execution
        """Temporal's run id. A recheck has another, and so nothing of what the earlier one cached."""
        self.policy = sealed.terms.policy
        self.root = sealed.origin.root
        hidden = [*sealed.hidden_outside, *filter(None, [sealed.origin.git_folder])]
        environments, dependencies = environments_of(sealed.origin), local_dependencies(repository, sealed.base.tree)
        machine = worker.machine(
            self.root, hidden, policy=self.policy, environments=environments, dependencies=dependencies
        )
        self.views = Views(
            repository,
            machine,
            sealed.base,
            sealed.hidden_inside,
            tainted=sealed.existing_work is not None,
            lend=lend_caches,
            callers_machine=partial(worker.as_caller, machine, hidden) if worker.is_callers else None,
        )
        self._hosts_secrets = {*sealed.secrets, *worker.secrets, *self.views.secret_files.to_redact()}
        self.secrets = KnownSecrets(self._hosts_secrets)
        """The values that are masked in commands, logs and messages. It gains those that the agent types."""
        self._environ = self.activated(self.views.machine, self.views.ignored).env
        self.snapshots = Snapshots(sealed, repository, self.views, self.store, self.shown)
        self.has_a_result = False
        """A result is being judged on this worker, so what only saves later time gives way."""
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
        """Call `make` once for each key, so that steps which run side by side share what it gives."""
        async with self.lock(key):
            if key not in self._made:
                self._made[key] = await make()
            value: Value = self._made[key]
            return value

    def cache_key(self, name: str) -> str:
        return f"{self.execution}/{name}"

    async def note(self, name: str, record: BaseModel) -> None:
        """Keep what a step has finished, so that no later try of this execution does it or pays for it again."""
        await self.store.cache_put(self.sealed.owner, self.cache_key(name), record)

    async def noted(self, name: str, model: type[Model]) -> Model | None:
        return await self.store.cache_get(self.sealed.owner, self.cache_key(name), model)

    async def evidence(self, name: str, seen: Attestation) -> Evidence:
        """Store what the controller saw pass, and return the piece of evidence that refers to it."""
        ref = await self.store.save(self.sealed.owner, seen)
        return Evidence(id=name, ref=ref, tree=seen.tree, provenance=seen.provenance)

    def activated(self, sandbox: Sandbox, extras: Extras) -> Sandbox:
        """Equip a sandbox for the agent's commands or for a check, which must find the same things.

        The project's own programs come first on PATH, and the policy's services and ports are on the loopback.
        """
        programs = extras.program_folders(self.root)
        env = {"PATH": os.pathsep.join([*map(str, programs), sandbox.env["PATH"]])}
        if programs and programs[0].name == "bin":
            env["VIRTUAL_ENV"] = str(programs[0].parent)
        return replace(sandbox.plus(env=env), services=self.policy.services, ports=self.policy.ports)

    def read(self, command: str, cwd: str | None = None) -> Reading:
        return read_command(command, root=str(self.root), cwd=cwd, environ=self._environ, runners=self.policy.runners)

    async def transcript(self, calls: Sequence[ShellCall], final: str) -> Transcript:
        """Read an agent's calls into a ledger. The secrets that it typed are masked from now on."""

        def read(call: ShellCall) -> Call:
            shown = redact(call.command, self.secrets, command=True)
            return Call(**dict(call), shown=shown, reading=self.read(call.command, call.cwd))

        typed = await in_thread(lambda: {secret for call in calls for secret in secrets_in(call.command)})
        self.secrets = self.secrets | typed
        ledger = Ledger(calls=await in_thread(lambda: tuple(map(read, calls))))
        return Transcript(ledger=ledger, final=final, secrets=tuple(sorted(typed)))

    def shown(self, text: str, limit: int = 300) -> str:
        """Redact `text` and then shorten it, so that no cut leaves half a secret."""
        return _shortened(redact(text, self.secrets), limit)

    @property
    def certain_secrets(self) -> KnownSecrets:
        """The values that are masked even in a file's text: the host's, and the random ones that the agent typed."""
        return KnownSecrets(self._hosts_secrets | random_words(self.secrets))

    def shown_source(self, text: str, limit: int | None = None) -> str:
        """Like `shown`, for a diff or a file's text, in which nothing is masked for its name alone."""
        text = redact_source(text, self.certain_secrets)
        return _shortened(text, limit) if limit else text

    async def detail(self, log: str, cases: Iterable[Case] = ()) -> Detail:
        """Keep the whole of a redacted log in the store, and its end in hand."""
        if hidden := await in_thread(hidden_paths, self.views.machine, log):
            log += f"\n[A path is hidden from the sandbox. The host can show it: readable = {json.dumps(hidden)}]"
        log = await in_thread(redact, log, self.secrets)
        end = log.strip() if len(log) <= LOG_END else log[-LOG_END:].strip().split("\n", 1)[-1]
        tests = tuple(self.shown(case.id) for case in list(cases)[:MAX_TESTS])
        return Detail(tests=tests, log=end, log_ref=await self.store.put(self.sealed.owner, log.encode()))


def _shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"
