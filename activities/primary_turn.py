"""The agent's turn at the work. A retry goes on from the last checkpoint, and a turn that has ended is not retaken."""

import asyncio
from dataclasses import replace

from borneout.acceptance.ledger import Ledger, ShellCall
from borneout.acceptance.replies import blocked_in
from borneout.activities.agents import protocol
from borneout.activities.agents.prompts import repair_prompt, task_prompt
from borneout.activities.checkpoints import Checkpoint, Ending, OverBudget, Recorder, last_checkpoint
from borneout.activities.checks.bench import transcript_of
from borneout.activities.checks.installs import InstallFailed, base_environment
from borneout.activities.checks.site import Site
from borneout.activities.checks.stored import Transcript
from borneout.activities.contracts import Turn, TurnOrder
from borneout.activities.execution import Execution
from borneout.activities.models import agent_of
from borneout.activities.shell.redaction import secrets_in
from borneout.activities.workspace.desk import desk
from borneout.activities.workspace.scratch import require_room
from borneout.activities.workspace.threads import in_thread


async def primary_turn(execution: Execution, order: TurnOrder) -> Turn:
    site = await execution.site(order.sealed)
    start = await _start(site, order)
    if start.ending:
        return await _turn(site, start, start.ending)
    try:
        extras = await base_environment(site)
    except InstallFailed as failure:
        note = f"`setup` failed on the base: {(await site.detail(failure.log)).log}"
        return await _turn(site, start, Ending(status="failed", note=note))
    async with desk(site.views, await site.bring(start.work), extras) as its_desk:
        sandbox = site.activated(its_desk.sandbox, extras)
        turn = protocol.Turn(
            prompt="" if start.prompted else _prompt(site, order),
            model=site.sealed.model,
            sandbox=replace(sandbox, network="host" if site.policy.network else "internet"),
            scratch=its_desk.scratch,
            session=start.session.encode("latin-1") if start.session else None,
        )
        recorder = Recorder(execution, site, order, start, its_desk)
        try:
            ending, session = await _work(execution, site, order, turn, recorder)
        except asyncio.CancelledError:
            if not execution.superseded:  # else the next try may have got further
                await _in_full(asyncio.create_task(recorder.save()))
            raise
        require_room(site.host.home)
        last = await _in_full(asyncio.create_task(recorder.save(ending, session)))
    return await _turn(site, last, ending)


async def salvage(execution: Execution, order: TurnOrder) -> Turn:
    """The work so far of a turn that was cancelled, or lost on every try."""
    site = await execution.site(order.sealed)
    last = await _start(site, order)
    return await _turn(site, last, last.ending or Ending(status="cancelled"))


def _prompt(site: Site, order: TurnOrder) -> str:
    return repair_prompt(order.reasons) if order.previous else task_prompt(site.sealed.terms, site.views.submodules)


async def _work(
    execution: Execution, site: Site, order: TurnOrder, turn: protocol.Turn, recorder: Recorder
) -> tuple[Ending, bytes | None]:
    tool = None
    if site.policy.depth:
        from borneout.activities.delegate_tool import delegate_tool

        tool = delegate_tool(execution, site, order, recorder.desk, lambda: recorder.tokens)
    seconds = min(site.policy.turn_timeout, order.budget.seconds or site.policy.turn_timeout)
    try:
        async with asyncio.timeout(seconds - recorder.seconds) as clock:
            reply = await agent_of(site).work(turn, recorder, tool)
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


async def _start(site: Site, order: TurnOrder) -> Checkpoint:
    if resumed := await last_checkpoint(site, order):
        return resumed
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


async def _turn(site: Site, last: Checkpoint, ending: Ending) -> Turn:
    secrets = await in_thread(lambda: {secret for call in last.calls for secret in secrets_in(call.command)})
    site.secrets = site.secrets | secrets
    transcript = Transcript(
        ledger=Ledger(calls=await in_thread(site.calls, last.calls)),
        final=ending.final,
        session=await site.store.put(site.sealed.owner, last.session.encode("latin-1")) if last.session else None,
        secrets=tuple(sorted(secrets)),
    )
    return Turn(
        status=ending.status,
        note=site.shown(ending.note, 2000),
        summary=site.shown(ending.final, 600),
        work=last.work,
        transcript=await site.store.save(site.sealed.owner, transcript),
        tokens=last.tokens,
        installed=last.installed,
    )
