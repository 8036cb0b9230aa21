"""The agent's turn at the work. A retry goes on from the last checkpoint, and a turn that has ended is not retaken."""

import asyncio
from dataclasses import replace

from borneout.acceptance.attempts import Turn
from borneout.acceptance.ledger import Ledger, ShellCall
from borneout.acceptance.replies import blocked_in
from borneout.activities.checkpoints import Checkpoint, Ending, OverBudget, Recorder, last_checkpoint
from borneout.activities.contracts import TurnInput
from borneout.activities.execution import Execution
from borneout.activities.models import agent_of
from borneout.agents import protocol
from borneout.checks.installs import InstallFailed, base_environment
from borneout.checks.result_under_test import transcript_of
from borneout.context.run import RunContext
from borneout.context.stored import Transcript
from borneout.prompts import repair_prompt, task_prompt
from borneout.redaction import secrets_in
from borneout.sandbox.agent_workspace import agent_workspace
from borneout.system.scratch import require_room
from borneout.system.threads import in_thread


async def primary_turn(execution: Execution, order: TurnInput) -> Turn:
    context = await execution.context(order.sealed)
    start = await _start(context, order)
    if start.ending:
        return await _turn(context, start, start.ending)
    try:
        extras = await base_environment(context)
    except InstallFailed as failure:
        note = f"`setup` failed on the base: {(await context.detail(failure.log)).log}"
        return await _turn(context, start, Ending(status="failed", note=note))
    async with agent_workspace(context.views, await context.snapshots.bring(start.work), extras) as workspace:
        sandbox = context.activated(workspace.sandbox, extras)
        turn = protocol.Turn(
            prompt="" if start.prompted else _prompt(context, order),
            model=context.sealed.model,
            sandbox=replace(sandbox, network="host" if context.policy.network else "internet"),
            scratch=workspace.scratch,
            session=start.session.encode("latin-1") if start.session else None,
        )
        recorder = Recorder(execution, context, order, start, workspace)
        try:
            ending, session = await _work(execution, context, order, turn, recorder)
        except asyncio.CancelledError:
            if not execution.superseded:  # else the next try may have got further
                await _in_full(asyncio.create_task(recorder.save()))
            raise
        require_room(context.worker.home)
        last = await _in_full(asyncio.create_task(recorder.save(ending, session)))
    return await _turn(context, last, ending)


async def salvage(execution: Execution, order: TurnInput) -> Turn:
    """The work so far of a turn that was cancelled, or lost on every try."""
    context = await execution.context(order.sealed)
    last = await _start(context, order)
    return await _turn(context, last, last.ending or Ending(status="cancelled"))


def _prompt(context: RunContext, order: TurnInput) -> str:
    return (
        repair_prompt(order.reasons) if order.previous else task_prompt(context.sealed.terms, context.views.submodules)
    )


async def _work(
    execution: Execution, context: RunContext, order: TurnInput, turn: protocol.Turn, recorder: Recorder
) -> tuple[Ending, bytes | None]:
    tool = None
    if context.policy.depth:
        from borneout.activities.delegate_tool import delegate_tool

        tool = delegate_tool(execution, context, order, recorder.workspace, lambda: recorder.tokens)
    seconds = min(context.policy.turn_timeout, order.budget.seconds or context.policy.turn_timeout)
    try:
        async with asyncio.timeout(seconds - recorder.seconds) as clock:
            reply = await agent_of(context).work(turn, recorder, tool)
    except OverBudget as over:
        return Ending(status="budget_exceeded", note=f"it used {over}."), None
    except TimeoutError:
        if not clock.expired():
            raise
        return Ending(status="budget_exceeded", note=f"the turn ran past its {seconds:.0f} seconds."), None
    recorder.count(reply.tokens)
    if reply.failure is not None:
        return Ending(status="failed", note=reply.failure, final=reply.text), reply.session
    why = blocked_in(reply.text)
    return Ending(status="blocked" if why else "completed", note=why or "", final=reply.text), reply.session


async def _in_full(saving: "asyncio.Task[Checkpoint]") -> Checkpoint:
    """What has been paid for is noted even if the step is cancelled meanwhile."""
    try:
        return await asyncio.shield(saving)
    finally:
        await asyncio.wait([saving])


async def _start(context: RunContext, order: TurnInput) -> Checkpoint:
    if resumed := await last_checkpoint(context, order):
        return resumed
    if order.previous is None:
        return Checkpoint(work=context.sealed.base)
    earlier = await transcript_of(context, order.previous)
    return Checkpoint(
        work=order.previous.work,
        calls=tuple(
            ShellCall(**{key: getattr(call, key) for key in ShellCall.model_fields}) for call in earlier.ledger.calls
        ),
        session=(await context.store.get(earlier.session)).decode("latin-1") if earlier.session else None,
        installed=order.previous.installed,
    )


async def _turn(context: RunContext, last: Checkpoint, ending: Ending) -> Turn:
    secrets = await in_thread(lambda: {secret for call in last.calls for secret in secrets_in(call.command)})
    context.secrets = context.secrets | secrets
    transcript = Transcript(
        ledger=Ledger(calls=await in_thread(context.calls, last.calls)),
        final=ending.final,
        session=await context.store.put(context.sealed.owner, last.session.encode("latin-1")) if last.session else None,
        secrets=tuple(sorted(secrets)),
    )
    return Turn(
        status=ending.status,
        note=context.shown(ending.note, 2000),
        summary=context.shown(ending.final, 600),
        work=last.work,
        transcript=await context.store.save(context.sealed.owner, transcript),
        tokens=last.tokens,
        installed=last.installed,
    )
