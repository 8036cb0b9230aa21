"""Replaying a cited call on the result, and attesting what it proves."""

import asyncio
from collections.abc import Sequence

from borneout.acceptance.citations import replay_fault
from borneout.acceptance.envelope import Evidence
from borneout.acceptance.policy import Kind
from borneout.acceptance.proof import Knowledge, Witness, best, proof_of
from borneout.acceptance.runs import Case, CheckRun
from borneout.activities.checks.base_tests import run_suites
from borneout.activities.checks.bench import Bench
from borneout.activities.checks.cited import AT_ONCE, Replay, planned, replayed
from borneout.activities.checks.runs import patience_after, run_once
from borneout.activities.checks.stored import Attestation
from borneout.activities.checks.witnesses import first_runs, witnesses_of
from borneout.activities.contracts import Proven, Replayed, Weighed
from borneout.activities.shell.redaction import show_check

MAX_KEPT_CASES = 200


async def replay(bench: Bench, number: int, kinds: Sequence[Kind]) -> Replayed:
    tests = [job for job in await planned(bench, number) if job.check.verifies and not job.check.fallback]
    early = [run for job in tests if "change" in kinds for run in await first_runs(bench, job)][:AT_ONCE]
    async with asyncio.TaskGroup() as group:
        started = [group.create_task(run_once(bench.site, job)) for job in early]
        replays = await replayed(bench, number)
        runs = [run for _, run in replays]
        fault = replay_fault([job.check for job, _ in replays], runs)
        for task, job in zip(started, early, strict=True):
            if fault:
                task.cancel()
            else:
                await run_once(bench.site, job, max(map(patience_after, runs)))
    if fault is None:
        return Replayed(by_exit_status=any(job.check.verifies and run.runner is None for job, run in replays))
    why, run = fault[0], runs[fault[1]]
    unloaded = [Case(id=error.scope, status="failed") for error in run.load_errors]
    return Replayed(fault=why, detail=await bench.site.detail(run.log, [*unloaded, *run.failed()]))


async def weigh(bench: Bench, number: int, kinds: Sequence[Kind], cited: Sequence[int]) -> Weighed:
    """What a replayed call proves for a criterion of each kind."""
    replays, known = await replayed(bench, number), await _knowledge(bench, cited)
    tests = [(job, run) for job, run in replays if job.check.verifies]
    proven = {}
    for kind in kinds:
        witnesses: list[Witness] = []
        for job, run in tests:
            if not any(witness.provenance == "observed" for witness in witnesses):
                witnesses += await witnesses_of(bench, kind, job, run, known)
        if proof := proof_of(witnesses, bench.site.shown):
            evidence = await _attested(bench, f"call {number} as a {kind}", tests, best(witnesses))
            proven[kind] = Proven(proof=proof, evidence=evidence)
    return Weighed(proven=proven, excused=bool(proven) and all(_no_worse(run, known) for _, run in replays))


async def _knowledge(bench: Bench, cited: Sequence[int]) -> Knowledge:
    ran = await run_suites(bench, cited)
    plain = [one.runs for one in ran if one.suite.reach == "passed_on_base"]
    return Knowledge.of(bench.change, [one.runs for one in ran if one.suite.reach != "passed_on_base"], plain)


def _no_worse(run: CheckRun, known: Knowledge) -> bool:
    if run.outcome.kind == "passed" and not run.failed():
        return True
    failed = run.failed()
    return bool(failed) and run.complete and all(known.on_base.get(case.id) == "failed" for case in failed)


async def _attested(bench: Bench, name: str, tests: list[Replay], chosen: list[Witness]) -> Evidence:
    site, tree, provenance = bench.site, bench.turn.work.tree, chosen[0].provenance
    attestation = Attestation(
        tree=tree,
        provenance=provenance,
        command="\n".join(show_check(job.check, site.secrets) for job, _ in tests),
        cases=tuple({witness.case.id: witness.case for witness in chosen[:MAX_KEPT_CASES]}.values()),
        log=(await site.detail("\n".join(run.log for _, run in tests))).log_ref,
    )
    return Evidence(
        id=name, ref=await site.store.save(site.sealed.owner, attestation), tree=tree, provenance=provenance
    )
