"""The agent's turn at the work. A retry goes on from the last checkpoint, and a turn that has ended is not retaken."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from borneout.acceptance.records.attempts import Turn, summary_of
from borneout.acceptance.records.base import Ref
from borneout.acceptance.records.ledger import ShellCall
from borneout.acceptance.records.reasons import CannotJudge, repairable
from borneout.acceptance.records.usage import Usage
from borneout.acceptance.rules.budgets import left_of
from borneout.acceptance.rules.replies import blocked_in
from borneout.activities.checkpoints import Checkpoint, Ending, OverBudget, Recorder, last_checkpoint
from borneout.activities.contracts import TurnInput
from borneout.activities.execution import Execution
from borneout.activities.existing_work import suite_as_calls
from borneout.activities.git_keeper import stored_archive
from borneout.activities.models import ModelUnavailable, agent_of, online, prompting
from borneout.agents.protocol import Prompting, Reply
from borneout.checks.candidates import commands_to_keep_green
from borneout.checks.result_under_test import transcript_of
from borneout.context.model_choice import has_a_model
from borneout.context.run import RunContext
from borneout.context.stored import Transcript
from borneout.installs.environments import base_environment
from borneout.prompts.agent import continuation_prompt, how_to_end, left_work_prompt, repair_prompt, task_prompt
from borneout.redaction import redact
from borneout.sandbox.agent_workspace import AgentWorkspace, agent_workspace
from borneout.sandbox.extras import Extras
from borneout.system.scratch import require_room


async def primary_turn(execution: Execution, order: TurnInput) -> Turn:
    if reasons := repairable(order.reasons):
        execution.sent_back(order.attempt, reasons[0])
    context = await execution.context(order.sealed)
    start = await _start(context, order)
    if start.ending:
        return await _turn(context, start, start.ending)
    tree = await context.snapshots.bring(start.work)
    async with agent_at_work(context, tree, await base_environment(context), start.git) as (workspace, turn):
        turn = replace(
            turn,
            prompt="" if start.prompted else _prompt(context, order, start, await commands_to_keep_green(context)),
            session=start.session.encode("latin-1") if start.session else None,
            effort=context.sealed.task.effort,
            budget=left_of(order.budget, Usage(**dict(start.tokens))) or order.budget,
        )
        recorder = Recorder(execution, context, order, start, workspace)
        try:
            ending, reply = await _work(execution, context, order, turn, recorder)
        except (asyncio.CancelledError, CannotJudge):
            if not execution.superseded:  # else the next try may have got further
                await _in_full(asyncio.create_task(recorder.save()))
            raise
        require_room(context.worker.home)
        saving = recorder.save(None if reply.transient else ending, reply.session)
        last = await _in_full(asyncio.create_task(saving))
    if reply.transient:
        raise ModelUnavailable("agent_failed", reply, progress=len(last.calls))
    return await _turn(context, last, ending, reply)


@asynccontextmanager
async def agent_at_work(
    context: RunContext, tree: str, extras: Extras, git: Ref | None = None
) -> AsyncIterator[tuple[AgentWorkspace, Prompting]]:
    """Give an agent a folder that holds `tree`, and all else that a turn needs but its prompt."""
    async with (
        stored_archive(context, git) as archive,
        agent_workspace(context.views, tree, extras, archive) as workspace,
        online(context, context.activated(workspace.sandbox, extras)).serving() as served,
    ):
        yield workspace, await prompting(context, "", context.sealed.model, served, workspace.scratch)


async def salvage(execution: Execution, order: TurnInput) -> Turn:
    """The work so far of a turn that was cancelled, or lost on every try."""
    context = await execution.context(order.sealed)
    last = await _start(context, order)
    return await _turn(context, last, last.ending or Ending(status="cancelled"))


def _prompt(context: RunContext, order: TurnInput, start: Checkpoint, own_checks: list[str]) -> str:
    """An agent with no session to resume is told the whole task again."""
    sealed, parts = context.sealed, []
    if start.session is None:
        hidden = [context.shown(path) for path in sorted(context.views.secret_files.paths)[:20]]
        parts.append(task_prompt(sealed.terms, context.views.submodules, hidden, own_checks))
    if order.attempt > 1:
        parts.append(repair_prompt(sealed.terms, repairable(order.reasons)))
    elif order.previous:
        parts.append(continuation_prompt(sealed.terms, sealed.task.goal, sealed.earlier_reasons))
    if start.left:
        parts.append(left_work_prompt([one.name for one in start.left]))
    if has_a_model(sealed.agent):
        parts.append(how_to_end(sealed.terms, sent_back=order.attempt > 1))
    return "\n\n".join(parts)


async def _work(
    execution: Execution, context: RunContext, order: TurnInput, turn: Prompting, recorder: Recorder
) -> tuple[Ending, Reply]:
    tool = None
    if context.policy.depth:
        from borneout.activities.delegate_tool import delegate_tool

        tool = delegate_tool(execution, context, order, recorder.workspace, lambda: recorder.tokens)
    seconds = min(context.policy.turn_timeout, order.budget.seconds or context.policy.turn_timeout)
    try:
        async with asyncio.timeout(seconds - recorder.seconds) as clock:
            reply = await agent_of(context).work(turn, recorder, tool)
    except OverBudget as over:
        return Ending(status="budget_exceeded", note=f"it used {over}."), Reply()
    except TimeoutError:
        if not clock.expired():
            raise
        return Ending(status="budget_exceeded", note=f"the turn ran past its {seconds:.0f} seconds."), Reply()
    recorder.count(reply.tokens)
    if reply.failure is not None:
        return Ending(status="failed", note=reply.failure, final=reply.text), reply
    why = blocked_in(reply.text)
    return Ending(status="blocked" if why else "completed", note=why or "", final=reply.text), reply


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
    files = Checkpoint(work=order.previous.work, git=earlier.git, left=earlier.left)
    if earlier.session is None:  # the work was done elsewhere, so its calls are not this agent's to cite
        return files
    calls = (ShellCall(**{key: getattr(call, key) for key in ShellCall.model_fields}) for call in earlier.ledger.calls)
    session = (await context.store.get(earlier.session)).decode("latin-1")
    return files.model_copy(update={"calls": tuple(calls), "session": session})


async def _turn(context: RunContext, last: Checkpoint, ending: Ending, reply: Reply | None = None) -> Turn:
    as_typed = await context.transcript(last.calls, ending.final)
    suites_stand_in = ending.status == "completed" and not has_a_model(context.sealed.agent)
    suites = await suite_as_calls(context, await context.snapshots.bring(last.work)) if suites_stand_in else None
    transcript = Transcript(
        ledger=suites or as_typed.ledger,
        final=ending.final,
        session=await context.store.put(context.sealed.owner, last.session.encode("latin-1")) if last.session else None,
        # A turn that an earlier try ended has no reply. Four bytes of a session come to about one token.
        session_tokens=reply.context_tokens if reply else len(last.session or "") // 4,
        secrets=as_typed.secrets,
        git=last.git,
        left=last.left,
    )
    notes = (*last.notes, *(reply.notes if reply else ()))
    return Turn(
        status=ending.status,
        note=context.shown(ending.note, 2000),
        summary=summary_of(redact(ending.final, context.secrets)),
        work=last.work,
        transcript=await context.store.save(context.sealed.owner, transcript),
        tokens=last.tokens,
        notes=tuple(context.shown(note, 600) for note in notes[:10]),
    )
