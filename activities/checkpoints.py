"""A primary turn's files, calls and session, noted together so that another try can go on from them."""

import asyncio
import time
from collections.abc import Callable

from borneout.acceptance.records.base import Record, Ref
from borneout.acceptance.records.envelope import Status
from borneout.acceptance.records.ledger import CallResult, ShellCall
from borneout.acceptance.records.request import Snapshot
from borneout.acceptance.records.usage import Tokens, Usage, total_of
from borneout.acceptance.rules.budgets import overrun
from borneout.activities.contracts import TurnInput
from borneout.activities.execution import Execution
from borneout.activities.git_keeper import GitKeeper
from borneout.activities.models import priced
from borneout.activities.turn_log import TurnLog, append_to_log, read_log, shared_start
from borneout.agents.calls import CallLog
from borneout.context.kept_runs import KeptWork, keep_work
from borneout.context.run import RunContext
from borneout.context.stored import LeftWork
from borneout.redaction import redact, secrets_in
from borneout.sandbox.agent_workspace import AgentWorkspace
from borneout.system.scratch import require_room
from borneout.system.threads import in_thread

FREE_SECONDS, SHARE = 3, 0.1
"""A checkpoint is skipped once they have taken this long in all, and this share of the turn's time besides."""
MAX_COMMAND = 2**18


class Ending(Record):
    status: Status
    note: str = ""
    final: str = ""


class Checkpoint(Record):
    work: Snapshot
    calls: tuple[ShellCall, ...] = ()
    session: str | None = None
    """As Latin-1, which gives any bytes back."""
    prompted: bool = False
    """The session holds this attempt's prompt."""
    tokens: Tokens = Tokens()
    seconds: float = 0
    git: Ref | None = None
    """The archive of the agent's `.git`, once it has used that."""
    left: tuple[LeftWork, ...] = ()
    notes: tuple[str, ...] = ()
    ending: Ending | None = None
    log: Ref | None = None
    """Where the stored form has its calls, and its session unless that is given."""


class OverBudget(Exception):
    pass


async def last_checkpoint(context: RunContext, order: TurnInput) -> Checkpoint | None:
    """Return where the turn has got to. The ending has a note of its own, which no late checkpoint can replace."""
    ended = await context.noted(f"turn-{order.attempt}", Checkpoint)
    last = ended or await context.noted(f"checkpoint-{order.attempt}", Checkpoint)
    if last is None or last.log is None:
        return last
    log = await read_log(context.store, last.log)
    return last.model_copy(update={"calls": log.calls, "session": last.session or log.session or None})


class Recorder:
    """The agent's `Watcher`, which numbers its calls and saves its checkpoints."""

    def __init__(
        self, execution: Execution, context: RunContext, order: TurnInput, start: Checkpoint, workspace: AgentWorkspace
    ) -> None:
        self.workspace = workspace
        self.tokens = start.tokens
        self._execution = execution
        self._context = context
        self._order = order
        self._start = start
        self._last = start
        self._git = GitKeeper(context, workspace, start.git)
        self._calls = CallLog({str(call.number): call for call in start.calls})
        self._numbers: dict[str, str] = {}
        """Of the latest call with each id. Some models use an id again."""
        self._session: Callable[[], bytes] | None = None
        self._log: Ref | None = None
        self._logged = TurnLog()
        self._began = time.monotonic()
        self._saving_seconds = 0.0
        self._saving = asyncio.Lock()

    @property
    def seconds(self) -> float:
        """The turn's time over all tries, so that a lost worker does not set the turn's clock back."""
        return self._start.seconds + time.monotonic() - self._began

    def began(self, call_id: str, command: str, cwd: str | None) -> None:
        command = command[:MAX_COMMAND]
        number = self._numbers[call_id] = str(len(self._calls.calls) + 1)
        self._calls.began(number, command, cwd)
        self._context.secrets |= secrets_in(command)
        self._execution.doing(f"call {number}: {redact(command, self._context.secrets, command=True)}")

    def ended(self, call_id: str, result: CallResult) -> None:
        self._calls.ended(self._numbers.get(call_id, ""), result)

    def edited(self) -> None:
        self._calls.edited()

    def spent(self, tokens: Tokens) -> None:
        self.count(tokens)
        if used := overrun(self._order.budget, Usage(**dict(self.tokens))):
            raise OverBudget(f"{used} that were left")

    def count(self, tokens: Tokens) -> None:
        self.tokens = total_of([self._start.tokens, priced(self._context, tokens)])
        self._execution.used(self.tokens.total)

    async def checkpoint(self, session: Callable[[], bytes]) -> None:
        self._session = session
        began = time.monotonic()
        require_room(self._context.worker.home)
        if self._saving_seconds <= FREE_SECONDS + SHARE * (began - self._began):
            await self.save(agent_is_gone=False)
            self._saving_seconds += time.monotonic() - began

    async def save(
        self, ending: Ending | None = None, session: bytes | None = None, *, agent_is_gone: bool = True
    ) -> Checkpoint:
        """Store what has changed since the last checkpoint. The session is read first, so no file is behind it."""
        context, calls = self._context, self._calls.calls
        session = session or (self._session() if self._session else None)
        async with self._saving:
            work = await self._work(is_last=ending is not None)
            # This makes a branch of each worktree, so it comes before the archive.
            left = await self._git.keep_left_work(work.tree) if agent_is_gone else self._last.left
            checkpoint = Checkpoint(
                work=work,
                git=await self._git.archive(is_last=agent_is_gone),
                left=left,
                notes=self._git.notes(left),
                calls=calls,
                session=session.decode("latin-1") if session else self._last.session,
                prompted=bool(session) or self._last.prompted,
                tokens=self.tokens,
                seconds=self.seconds,
                ending=ending,
            )
            name = f"turn-{self._order.attempt}" if ending else f"checkpoint-{self._order.attempt}"
            await context.note(name, await self._stored_form(checkpoint))
            if work.tree != self._last.work.tree:
                await keep_work(context.store, context.sealed.run_id, KeptWork(sealed=self._order.sealed, work=work))
            self._last = checkpoint
            return checkpoint

    async def _work(self, *, is_last: bool) -> Snapshot:
        """Snapshot the files. The last snapshot needs only the base, so no reader goes through every checkpoint."""
        context, earlier = self._context, self._last.work
        tree = await in_thread(context.views.whole, await in_thread(self.workspace.capture))
        if is_last or earlier == context.sealed.base:
            return await context.snapshots.take(tree)
        return earlier if tree == earlier.tree else await context.snapshots.take(tree, since=earlier)

    async def _stored_form(self, checkpoint: Checkpoint) -> Checkpoint:
        """Move the calls and the session to the log.

        A session that was mostly rewritten stays in the note, which the next one replaces, so that none piles up.
        """
        earlier, session = self._last.session or "", checkpoint.session or ""
        is_rewritten = shared_start(earlier, session) < len(earlier) // 2
        log = TurnLog(checkpoint.calls, self._logged.session if is_rewritten else session)
        self._log = await append_to_log(self._context.store, self._context.sealed.owner, self._log, self._logged, log)
        self._logged = log
        return checkpoint.model_copy(
            update={"calls": (), "session": session if is_rewritten else None, "log": self._log}
        )
