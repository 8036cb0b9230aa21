"""Replaying a cited call on the result, and attesting what it proves."""

import asyncio
from collections.abc import Sequence

from borneout.acceptance.citations import replay_fault
from borneout.acceptance.envelope import Evidence
from borneout.acceptance.policy import Kind
from borneout.acceptance.proof import ProvingTest, SuiteResults, best, proof_of
from borneout.acceptance.replays import CallProofs, Proven, Replayed
from borneout.acceptance.runs import Case, CheckRun
from borneout.checks.base_tests import run_suites
from borneout.checks.cited import AT_ONCE, Replay, planned, replayed
from borneout.checks.proving_tests import first_runs, proving_tests_of
from borneout.checks.result_under_test import ResultUnderTest
from borneout.checks.scheduler import patience_after, run_once
from borneout.context.stored import Attestation
from borneout.redaction import show_check

MAX_KEPT_CASES = 200


async def replay(tested: ResultUnderTest, number: int, kinds: Sequence[Kind]) -> Replayed:
    tests = [job for job in await planned(tested, number) if job.check.verifies and not job.check.fallback]
    early = [run for job in tests if "change" in kinds for run in await first_runs(tested, job)][:AT_ONCE]
    async with asyncio.TaskGroup() as group:
        started = [group.create_task(run_once(tested.context, job)) for job in early]
        replays = await replayed(tested, number)
        runs = [run for _, run in replays]
        fault = replay_fault([job.check for job, _ in replays], runs)
        for task, job in zip(started, early, strict=True):
            if fault:
                task.cancel()
            else:
                await run_once(tested.context, job, max(map(patience_after, runs)))
    if fault is None:
        return Replayed(by_exit_status=any(job.check.verifies and run.runner is None for job, run in replays))
    why, run = fault[0], runs[fault[1]]
    unloaded = [Case(id=error.scope, status="failed") for error in run.load_errors]
    return Replayed(fault=why, detail=await tested.context.detail(run.log, [*unloaded, *run.failed()]))


async def fails_before(tested: ResultUnderTest, number: int, kinds: Sequence[Kind], cited: Sequence[int]) -> CallProofs:
    """What a replayed call proves for a criterion of each kind."""
    replays, known = await replayed(tested, number), await _knowledge(tested, cited)
    tests = [(job, run) for job, run in replays if job.check.verifies]
    proven = {}
    for kind in kinds:
        proving: list[ProvingTest] = []
        for job, run in tests:
            if not any(test.provenance == "observed" for test in proving):
                proving += await proving_tests_of(tested, kind, job, run, known)
        if proof := proof_of(proving, tested.context.shown):
            evidence = await _attested(tested, f"call {number} as a {kind}", tests, best(proving))
            proven[kind] = Proven(proof=proof, evidence=evidence)
    return CallProofs(proven=proven, excused=bool(proven) and all(_no_worse(run, known) for _, run in replays))


async def _knowledge(tested: ResultUnderTest, cited: Sequence[int]) -> SuiteResults:
    ran = await run_suites(tested, cited)
    plain = [one.runs for one in ran if one.suite.reach == "passed_on_base"]
    return SuiteResults.of(tested.change, [one.runs for one in ran if one.suite.reach != "passed_on_base"], plain)


def _no_worse(run: CheckRun, known: SuiteResults) -> bool:
    if run.outcome.kind == "passed" and not run.failed():
        return True
    failed = run.failed()
    return bool(failed) and run.complete and all(known.on_base.get(case.id) == "failed" for case in failed)


async def _attested(tested: ResultUnderTest, name: str, tests: list[Replay], chosen: list[ProvingTest]) -> Evidence:
    context, tree, provenance = tested.context, tested.turn.work.tree, chosen[0].provenance
    attestation = Attestation(
        tree=tree,
        provenance=provenance,
        command="\n".join(show_check(job.check, context.secrets) for job, _ in tests),
        cases=tuple({test.case.id: test.case for test in chosen[:MAX_KEPT_CASES]}.values()),
        log=(await context.detail("\n".join(run.log for _, run in tests))).log_ref,
    )
    return Evidence(
        id=name, ref=await context.store.save(context.sealed.owner, attestation), tree=tree, provenance=provenance
    )
