"""The steps that run checks."""

import asyncio
from contextlib import suppress

from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from borneout.acceptance.outcomes import Passed
from borneout.acceptance.reasons import Reason
from borneout.acceptance.suite import SuiteFindings
from borneout.activities.checks import base_tests, replay, verifiers
from borneout.activities.checks.bench import Bench, bench_of
from borneout.activities.checks.installs import InstallFailed
from borneout.activities.contracts import (
    VERIFIER_FAILURES,
    Faults,
    Nothing,
    OfCall,
    OfCalls,
    OfRun,
    OfTurn,
    Replayed,
    Verified,
    VerifierOrder,
    Weighed,
    WeighOrder,
)
from borneout.activities.execution import Execution


async def baseline(execution: Execution, of: OfRun) -> Nothing:
    with suppress(InstallFailed):  # the turn reports it
        await base_tests.run_baseline(await execution.site(of.sealed))
    return Nothing()


async def install(execution: Execution, of: OfTurn) -> Faults:
    site = await execution.site(of.sealed)
    try:
        await bench_of(site, of.turn)
    except InstallFailed as failure:
        return Faults(reasons=(Reason.of("setup_failed", str(failure), await site.detail(failure.log)),))
    return Faults()


async def head_start(execution: Execution, of: OfCall) -> Nothing:
    """Runs that the later steps will most likely want, and will find done."""
    bench = await _bench(execution, of)
    async with asyncio.TaskGroup() as group:
        group.create_task(replay.replay(bench, of.call, of.kinds))
        group.create_task(base_tests.run_suites(bench, (of.call,)))
    return Nothing()


async def replay_call(execution: Execution, of: OfCall) -> Replayed:
    bench = await _bench(execution, of)
    execution.doing(f"call {of.call}: {bench.transcript.ledger.calls[of.call - 1].shown}")
    return await replay.replay(bench, of.call, of.kinds)


async def run_base_tests(execution: Execution, of: OfCalls) -> SuiteFindings:
    return await base_tests.judge_suites(await _bench(execution, of), of.calls)


async def fails_before(execution: Execution, order: WeighOrder) -> Weighed:
    return await replay.weigh(await _bench(execution, order), order.call, order.kinds, order.cited)


async def verify(execution: Execution, order: VerifierOrder) -> Verified:
    execution.doing(order.name)
    return unless_passed(order.name, await verifiers.verify(await _bench(execution, order), order.name))


def unless_passed(name: str, verified: Verified) -> Verified:
    """Any other outcome travels as a failure of its own type, which the UI shows in red and Temporal never retries."""
    if isinstance(outcome := verified.result.outcome, Passed):
        return verified
    kind, words = VERIFIER_FAILURES[outcome.kind]
    # Failing is a verifier's job. Only a crash or a timeout is worth a warning in the worker's log.
    category = ApplicationErrorCategory.BENIGN if outcome.kind == "failed" else ApplicationErrorCategory.UNSPECIFIED
    raise ApplicationError(f"Verifier {name} {words}", verified, type=kind, non_retryable=True, category=category)


async def _bench(execution: Execution, of: OfTurn) -> Bench:
    return await bench_of(await execution.site(of.sealed), of.turn)
