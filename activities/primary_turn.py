"""The agent's turn at the work.

Its files, calls and session are noted together as it goes, and once more when it ends. A retry picks up from the last
note, and a turn that has ended is never taken again.
"""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace

from borneout.acceptance.envelope import Status
from borneout.acceptance.ledger import CallResult, Ledger, ShellCall
from borneout.acceptance.records import Record
from borneout.acceptance.replies import blocked_in
from borneout.acceptance.request import Snapshot
from borneout.acceptance.terms import overrun
from borneout.acceptance.usage import Tokens, Usage, total_of
from borneout.activities.agents import protocol
from borneout.activities.agents.prompts import repair_prompt, task_prompt
from borneout.activities.agents.protocol import Reply
from borneout.activities.checks.bench import transcript_of
from borneout.activities.checks.installs import InstallFailed, base_environment
from borneout.activities.checks.site import Site
from borneout.activities.checks.stored import Transcript
from borneout.activities.contracts import Turn, TurnOrder
from borneout.activities.delegate_tool import delegate_tool
from borneout.activities.execution import Execution
from borneout.activities.models import agent_of, priced
from borneout.activities.shell.redaction import redact, secrets_in
from borneout.activities.workspace.desk import Desk, desk
from borneout.activities.workspace.threads import in_thread

CHECKPOINT_SHARE = 10
"""Checkpoints take no more than one part in this many of a turn's time."""
MAX_COMMAND = 2**18


class Checkpoint(Record):
    work: Snapshot
    calls: tuple[ShellCall, ...] = ()
    session: str | None = None
    """As Latin-1, which gives any bytes back."""
    tokens: Tokens = Tokens()
    installed: bool = False


class _OverBudget(Exception):
    pass


class _Recorder:
    """The agent's `Watcher`."""

    def __init__(self, execution: Execution, site: Site, order: TurnOrder, start: Checkpoint) -> None:
        self._execution, self._site, self._order, self._start = execution, site, order, start
        self.last, self.tokens, self.calls = start, start.tokens, list(start.calls)
        self.session: Callable[[], bytes] | None = None
        self.desk: Desk | None = None
        self._places, self._edited, self._next_checkpoint = dict[str, int](), False, 0.0
        self._saving = asyncio.Lock()

    def began(self, call_id: str, command: str, cwd: str | None) -> None:
        self._places[call_id], number, command = len(self.calls), len(self.calls) + 1, command[:MAX_COMMAND]
        self.calls.append(ShellCall(number=number, command=command, cwd=cwd, after_edit=self._edited))
        self._edited = False
        self._site.secrets = self._site.secrets | secrets_in(command)
        self._execution.doing(f"call {number}: {redact(command, self._site.secrets, command=True)}")

    def ended(self, call_id: str, result: CallResult) -> None:
        if (place := self._places.get(call_id)) is not None and self.calls[place].result != "failed":
            self.calls[place] = self.calls[place].model_copy(update={"result": result})

    def edited(self) -> None:
        self._edited = True

    def spent(self, tokens: Tokens) -> None:
        self.count(tokens)
        if used := overrun(self._order.budget, Usage(**dict(self.tokens))):
            raise _OverBudget(f"{used} that were left")

    def count(self, tokens: Tokens) -> None:
        self.tokens = total_of([self._start.tokens, priced(self._site, tokens)])

    async def checkpoint(self, session: Callable[[], bytes]) -> None:
        self.session = session
        if (began := time.monotonic()) >= self._next_checkpoint:
            await self.save(session())
            self._next_checkpoint = began + (time.monotonic() - began) * CHECKPOINT_SHARE

    async def save(self, session: bytes | None) -> Checkpoint:
        """The session comes first, so that the files are never behind it."""
        assert self.desk
        site, calls = self._site, tuple(self.calls)
        async with self._saving:
            tree = await in_thread(site.views.whole, await in_thread(self.desk.capture))
            same = tree == self.last.work.tree and self.last.work != site.sealed.base
            self.last = Checkpoint(
                work=self.last.work if same else await site.snapshot(tree),
                calls=calls,
                session=session.decode("latin-1") if session else self.last.session,
                tokens=self.tokens,
                installed=self.desk.installed or self._start.installed,
            )
            await site.store.note(site.sealed.owner, site.note_name(f"checkpoint-{self._order.attempt}"), self.last)
            return self.last


async def primary_turn(execution: Execution, order: TurnOrder) -> Turn:
    site = await execution.site(order.sealed)
    if finished := await _finished(site, order):
        return finished
    resumed = await _checkpoint(site, order)
    start = resumed or await _first_checkpoint(site, order)
    try:
        extras = await base_environment(site)
    except InstallFailed as failure:
        return await _turn(site, start, "failed", f"`setup` failed on the base: {(await site.detail(failure.log)).log}")
    recorder = _Recorder(execution, site, order, start)
    async with desk(site.views, await site.bring(start.work), extras) as recorder.desk:
        sandbox = site.activated(recorder.desk.sandbox, extras)
        fresh = (
            repair_prompt(order.reasons) if order.previous else task_prompt(site.sealed.terms, site.views.submodules)
        )
        turn = protocol.Turn(
            prompt="" if resumed and resumed.session else fresh,
            model=site.sealed.model,
            sandbox=replace(sandbox, network="host" if site.policy.network else "internet"),
            scratch=recorder.desk.scratch,
            session=start.session.encode("latin-1") if start.session else None,
        )
        try:
            status, reply = await _work(execution, site, order, turn, recorder)
        except asyncio.CancelledError:
            if recorder.session:  # else the model has not yet seen this attempt's prompt
                await asyncio.shield(recorder.save(recorder.session()))
            elif recorder.calls[len(start.calls) :]:
                await asyncio.shield(_files_alone(recorder))
            raise
        ended = await _turn(site, await recorder.save(reply.session), status, reply.failure or "", reply.text)
        await site.store.note(site.sealed.owner, site.note_name(f"turn-{order.attempt}"), ended)
        return ended


async def salvage(execution: Execution, order: TurnOrder) -> Turn:
    """The work so far of a turn that was cancelled, or lost on every try."""
    site = await execution.site(order.sealed)
    last = await _checkpoint(site, order) or await _first_checkpoint(site, order)
    return await _finished(site, order) or await _turn(site, last, "cancelled")


async def _work(
    execution: Execution, site: Site, order: TurnOrder, turn: protocol.Turn, recorder: _Recorder
) -> tuple[Status, Reply]:
    assert recorder.desk
    tool = delegate_tool(execution, site, order, recorder.desk, lambda: recorder.tokens) if site.policy.depth else None
    seconds = min(site.policy.turn_timeout, order.budget.seconds or site.policy.turn_timeout)
    try:
        async with asyncio.timeout(seconds) as clock:
            reply = await agent_of(site).work(turn, recorder, tool)
    except _OverBudget as over:
        return "budget_exceeded", Reply(failure=f"it used {over}.")
    except TimeoutError:
        if not clock.expired():
            raise
        return "budget_exceeded", Reply(failure=f"the turn ran past its {seconds:.0f} seconds.")
    recorder.count(reply.tokens)
    if reply.failure is None and (why := blocked_in(reply.text)):
        return "blocked", replace(reply, failure=why)
    return "completed" if reply.failure is None else "failed", reply


async def _files_alone(recorder: _Recorder) -> None:
    recorder.last = recorder.last.model_copy(update={"session": None})
    await recorder.save(None)


async def _finished(site: Site, order: TurnOrder) -> Turn | None:
    return await site.store.noted(site.sealed.owner, site.note_name(f"turn-{order.attempt}"), Turn)


async def _checkpoint(site: Site, order: TurnOrder) -> Checkpoint | None:
    return await site.store.noted(site.sealed.owner, site.note_name(f"checkpoint-{order.attempt}"), Checkpoint)


async def _first_checkpoint(site: Site, order: TurnOrder) -> Checkpoint:
    if order.previous is None:
        return Checkpoint(work=site.sealed.base)
    earlier = await transcript_of(site, order.previous)
    return Checkpoint(
        work=order.previous.work,
        calls=tuple(
            ShellCall(**{key: getattr(call, key) for key in ShellCall.model_fields}) for call in earlier.ledger.calls
        ),
        session=(await site.store.get(earlier.session)).decode("latin-1") if earlier.session else None,
        installed=order.previous.installed,
    )


async def _turn(site: Site, last: Checkpoint, status: Status, note: str = "", final: str = "") -> Turn:
    secrets = await in_thread(lambda: {secret for call in last.calls for secret in secrets_in(call.command)})
    site.secrets = site.secrets | secrets
    transcript = Transcript(
        ledger=Ledger(calls=await in_thread(site.calls, last.calls)),
        final=final,
        session=await site.store.put(site.sealed.owner, last.session.encode("latin-1")) if last.session else None,
        secrets=tuple(sorted(secrets)),
    )
    return Turn(
        status=status,
        note=site.shown(note, 2000),
        summary=site.shown(final, 600),
        work=last.work,
        transcript=await site.store.save(site.sealed.owner, transcript),
        tokens=last.tokens,
        installed=last.installed,
    )
