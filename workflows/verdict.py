"""Handing the observations to the step that asks the gate. The workflow knows a verdict only as it was recorded."""

from contextlib import suppress

from temporalio import workflow

from borneout.acceptance.records.report import Report
from borneout.acceptance.records.usage import Usage
from borneout.activities import contracts
from borneout.activities.contracts import Announcement, Nothing, Seal, VerdictInput
from borneout.workflows import page
from borneout.workflows.checks import Checks
from borneout.workflows.earlier_releases import had_evidence, is_of_format_1
from borneout.workflows.offers import Offered
from borneout.workflows.steps import StepFailed, Steps

MAX_NOTES = 30


async def verdict_on(
    checks: Checks, seal: Seal, steps: Steps, usage: Usage, notes: list[str], offered: Offered | None
) -> Report:
    seen = checks.seen
    turn, frozen = seen.attempt.turn, seen.frozen
    outline = Report(
        verdict="error",
        run_id=workflow.info().workflow_id,
        goal=seal.terms.goal[:2000],
        base=(frozen and frozen.base) or seal.base.commit,
        commit=(frozen.commit or turn.work.commit) if frozen else None,
        attempts=offered.attempts if offered else seen.attempt.number,
        changes=frozen.changes if frozen else None,
        calls=frozen.calls if frozen else (),
        subtasks=seen.attempt.subtasks,
        planned=seal.terms.planned,
        notes=tuple(dict.fromkeys([*notes, *turn.notes, *seen.notes]))[:MAX_NOTES],
        summary=turn.summary,
        usage=usage,
        trace_url=seal.trace_url,
        repository=seal.repository,
    )
    if is_of_format_1() and had_evidence(checks, seal.terms.policy):
        with suppress(StepFailed):
            await steps.do(contracts.RESOLVE, Nothing(), "Confirm that the evidence is stored")
    order = VerdictInput(
        sealed=seal.ref,
        seen=seen.bounded(),
        criteria=checks.criteria,
        outline=outline,
        usage_then=offered.usage_then if offered else None,
    )
    return await record(steps, order)


async def record(steps: Steps, order: VerdictInput) -> Report:
    """Return the report as the history has it. A verdict that cannot be recorded is an error."""
    assert order.outline
    try:
        return await steps.do(contracts.RECORD, order, "Ask the gate")
    except StepFailed as failed:
        return order.outline.model_copy(update={"reasons": (failed.reason,)})


async def announce(steps: Steps, report: Report, *, final: bool = True) -> None:
    """Put the verdict on the timeline."""
    if is_of_format_1():
        return
    announcement = Announcement(verdict=report.verdict, codes=report.codes, final=final)
    with suppress(StepFailed):
        await steps.do(contracts.ANNOUNCE, announcement, page.verdict_line(report))
