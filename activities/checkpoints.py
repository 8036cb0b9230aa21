"""A primary turn's files, calls and session, noted together so that another try can go on from them."""

import asyncio
import time
from collections.abc import Callable
from typing import Literal

from borneout.acceptance.envelope import Status
from borneout.acceptance.ledger import CallResult, ShellCall
from borneout.acceptance.records import Record
from borneout.acceptance.request import Snapshot
from borneout.acceptance.sealed_task import overrun
from borneout.acceptance.usage import Tokens, Usage, total_of
from borneout.activities.contracts import TurnInput
from borneout.activities.execution import Execution
from borneout.activities.models import priced
from borneout.context.run import RunContext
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
    installed: bool = False
    ending: Ending | None = None


class OverBudget(Exception):
    pass


async def last_checkpoint(context: RunContext, order: TurnInput) -> Checkpoint | None:
    """The ending has a note of its own, which a lost worker's late checkpoint cannot replace."""
    ended = await context.store.cache_get(context.sealed.owner, _name(context, order, "turn"), Checkpoint)
    return ended or await context.store.cache_get(context.sealed.owner, _name(context, order, "checkpoint"), Checkpoint)


class Recorder:
    """The agent's `Watcher`."""

    def __init__(
        self, execution: Execution, context: RunContext, order: TurnInput, start: Checkpoint, workspace: AgentWorkspace
    ) -> None:
        self._execution, self._context, self._order, self._start, self.workspace = (
            execution,
            context,
            order,
            start,
            workspace,
        )
        self._last, self.tokens, self._calls = start, start.tokens, list(start.calls)
        self._session: Callable[[], bytes] | None = None
        self._places, self._edited = dict[str, int](), False
        self._began, self._saving_seconds, self._saving = time.monotonic(), 0.0, asyncio.Lock()

    @property
    def seconds(self) -> float:
        """Over all tries, so that a lost worker does not set the turn's clock back."""
        return self._start.seconds + time.monotonic() - self._began

    def began(self, call_id: str, command: str, cwd: str | None) -> None:
        self._places[call_id], number, command = len(self._calls), len(self._calls) + 1, command[:MAX_COMMAND]
        self._calls.append(ShellCall(number=number, command=command, cwd=cwd, after_edit=self._edited))
        self._edited = False
        self._context.secrets = self._context.secrets | secrets_in(command)
        self._execution.doing(f"call {number}: {redact(command, self._context.secrets, command=True)}")

    def ended(self, call_id: str, result: CallResult) -> None:
        if (place := self._places.get(call_id)) is not None and self._calls[place].result != "failed":
            self._calls[place] = self._calls[place].model_copy(update={"result": result})

    def edited(self) -> None:
        self._edited = True

    def spent(self, tokens: Tokens) -> None:
        self.count(tokens)
        if used := overrun(self._order.budget, Usage(**dict(self.tokens))):
            raise OverBudget(f"{used} that were left")

    def count(self, tokens: Tokens) -> None:
        self.tokens = total_of([self._start.tokens, priced(self._context, tokens)])

    async def checkpoint(self, session: Callable[[], bytes]) -> None:
        self._session, began = session, time.monotonic()
        require_room(self._context.worker.home)
        if self._saving_seconds <= FREE_SECONDS + SHARE * (began - self._began):
            await self.save()
            self._saving_seconds += time.monotonic() - began

    async def save(self, ending: Ending | None = None, session: bytes | None = None) -> Checkpoint:
        """The session is read first, so that the files are never behind it."""
        context, calls = self._context, tuple(self._calls)
        session = session or (self._session() if self._session else None)
        async with self._saving:
            tree = await in_thread(context.views.whole, await in_thread(self.workspace.capture))
            same = tree == self._last.work.tree and self._last.work != context.sealed.base
            self._last = Checkpoint(
                work=self._last.work if same else await context.snapshots.take(tree),
                calls=calls,
                session=session.decode("latin-1") if session else self._last.session,
                prompted=bool(session) or self._last.prompted,
                tokens=self.tokens,
                seconds=self.seconds,
                installed=self.workspace.installed or self._start.installed,
                ending=ending,
            )
            name = _name(context, self._order, "turn" if ending else "checkpoint")
            await context.store.cache_put(context.sealed.owner, name, self._last)
            return self._last


def _name(context: RunContext, order: TurnInput, kind: Literal["turn", "checkpoint"]) -> str:
    return context.cache_key(f"{kind}-{order.attempt}")
