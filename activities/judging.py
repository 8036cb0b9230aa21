"""The steps that run checks."""

import asyncio
from collections.abc import Mapping, Sequence

from borneout.acceptance.judging import judge
from borneout.acceptance.records.policy import Kind
from borneout.acceptance.records.replays import CallProofs, Checked, Replayed
from borneout.acceptance.records.suites import SuiteFindings
from borneout.acceptance.records.table import Table
from borneout.acceptance.rules.builds import build_notes, build_reasons
from borneout.acceptance.rules.wanted_proofs import calls_to_replay, needs_suites
from borneout.activities.contracts import (
    CallInput,
    CallsInput,
    FailsBeforeInput,
    Faults,
    Nothing,
    RunInput,
    TurnResultInput,
    VerdictInput,
)
from borneout.activities.execution import Execution
from borneout.activities.record import verdict_of_a_run
from borneout.checks.filling import filled_table
from borneout.checks.findings import checked
from borneout.checks.result_under_test import ResultUnderTest, change_of, result_under_test
from borneout.checks.whole_rehearsal import run_baseline
from borneout.installs.builds import observe_builds
from borneout.system.threads import in_thread


async def baseline(execution: Execution, of: RunInput) -> Nothing:
    await run_baseline(await execution.context(of.sealed))
    return Nothing()


async def install(execution: Execution, of: TurnResultInput) -> Faults:
    context = await execution.context(of.sealed)
    change = await change_of(context, of.turn)
    builds = await observe_builds(context, change.result, change.with_base_tests)
    return Faults(reasons=tuple(build_reasons(builds)), builds=builds, notes=tuple(build_notes(builds)))


async def head_start(execution: Execution, of: CallInput) -> Nothing:
    """Make the runs that the later steps will most likely want, so that they find them done."""
    tested = await _result_under_test(execution, of)
    async with asyncio.TaskGroup() as group:
        for first_look in (True, False):
            group.create_task(filled_table(tested, {of.call: of.kinds}, first_look=first_look))
    return Nothing()


async def first_look(execution: Execution, order: VerdictInput) -> Checked:
    """Replay the cited checks as quickly as can be, and ask the gate whether they alone send the attempt back."""
    assert order.seen
    found, _ = await _of_an_attempt(execution, order, first_look=True)
    so_far = await verdict_of_a_run(execution, order.model_copy(update={"seen": order.seen.with_checks(found)}))
    return found.model_copy(update={"goes_back": bool(so_far.report.repairable)})


async def all_checks(execution: Execution, order: VerdictInput) -> Checked:
    assert order.sealed
    found, table = await _of_an_attempt(execution, order, first_look=False)
    return found.model_copy(update={"table": await execution.worker.store.save(order.sealed.owner, table)})


async def replay_call(execution: Execution, of: CallInput) -> Replayed:
    """This step and the next two are taken by runs that began before there was a table."""
    found, _ = await _checked(await _result_under_test(execution, of), {of.call: ()}, with_suites=False)
    return found.replays[of.call]


async def run_base_tests(execution: Execution, of: CallsInput) -> SuiteFindings:
    found, _ = await _checked(await _result_under_test(execution, of), dict.fromkeys(of.calls, ()))
    return found.suite


async def fails_before(execution: Execution, order: FailsBeforeInput) -> CallProofs:
    calls = dict[int, Sequence[Kind]].fromkeys(order.cited, ()) | {order.call: order.kinds}
    found, _ = await _checked(await _result_under_test(execution, order), calls)
    return found.proofs.get(order.call, CallProofs())


async def _of_an_attempt(execution: Execution, order: VerdictInput, *, first_look: bool) -> tuple[Checked, Table]:
    assert order.sealed and order.seen
    tested = await result_under_test(await execution.context(order.sealed), order.seen.attempt.turn)
    calls = calls_to_replay(order.seen, order.criteria, tested.context.policy)
    if first_look:
        execution.doing("; ".join(f"call {n}: {tested.transcript.ledger.calls[n - 1].shown}" for n in calls))
    with_suites = needs_suites(order.seen, order.criteria)
    found, table = await _checked(tested, calls, with_suites=with_suites, first_look=first_look)
    bounded = order.seen.with_checks(found).bounded()
    return found.model_copy(update={"replays": bounded.replays, "proofs": bounded.proofs}), table


async def _checked(
    tested: ResultUnderTest, calls: Mapping[int, Sequence[Kind]], *, with_suites: bool = True, first_look: bool = False
) -> tuple[Checked, Table]:
    table = await filled_table(tested, calls, needs_suites=with_suites, first_look=first_look)
    findings = await in_thread(judge, table, tested.context.sealed.terms, first_look=first_look)
    return await checked(tested.context, tested.turn.work.tree, findings), table


async def _result_under_test(execution: Execution, of: TurnResultInput) -> ResultUnderTest:
    return await result_under_test(await execution.context(of.sealed), of.turn)
