"""Replaying a cited call on the result, and finding out whether it needed the change."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from borneout.acceptance.citations import replay_fault
from borneout.acceptance.envelope import Evidence
from borneout.acceptance.policy import Kind, Provenance
from borneout.acceptance.proof import (
    Knowledge,
    Witness,
    best,
    failed_by_exit_status,
    proof_of,
    witnesses_of_change,
    witnesses_of_refactor,
)
from borneout.acceptance.runs import Case, CheckRun, Selection
from borneout.activities.checks.base_tests import run_suites
from borneout.activities.checks.bench import Bench
from borneout.activities.checks.cited import AT_ONCE, Replay, planned, replayed
from borneout.activities.checks.runs import Job, patience_after, run_once
from borneout.activities.checks.stored import Attestation
from borneout.activities.contracts import Proven, Replayed, Weighed
from borneout.activities.projects.trees import decode
from borneout.activities.shell.programs import asserts
from borneout.activities.shell.redaction import show_check
from borneout.activities.workspace.threads import in_thread

MAX_KEPT_CASES = 200


async def replay(bench: Bench, number: int, kinds: Sequence[Kind]) -> Replayed:
    tests = [job for job in await planned(bench, number) if job.check.verifies and not job.check.fallback]
    early = [await _changed_tests_before(bench, job) for job in tests if "change" in kinds]
    async with asyncio.TaskGroup() as group:
        started = [group.create_task(run_once(bench.site, job)) for job in early[:AT_ONCE] if job]
        replays = await replayed(bench, number)
        runs = [run for _, run in replays]
        fault = replay_fault([job.check for job, _ in replays], runs)
        for task, job in zip(started, filter(None, early), strict=False):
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
                witnesses += await _witnesses(bench, kind, job, run, known)
        if proof := proof_of(witnesses, bench.site.shown):
            evidence = await _attested(bench, f"call {number} as a {kind}", tests, best(witnesses))
            proven[kind] = Proven(proof=proof, evidence=evidence)
    return Weighed(proven=proven, excused=bool(proven) and all(_no_worse(run, known) for _, run in replays))


async def _before(bench: Bench, job: Job) -> Job:
    return replace(job, tree=await in_thread(bench.change.before, job.check))


async def _changed_tests_before(bench: Bench, job: Job) -> Job | None:
    """The part of a check that is likeliest to fail without the change."""
    change = bench.change
    files = tuple(path for path in change.split.tests if path in change.result_files.paths)
    if job.check.kind == "script":
        return await _before(bench, job) if _can_fail(bench, job) else None
    return replace(await _before(bench, job), only=Selection(files=files)) if files else None


async def _witnesses(bench: Bench, kind: Kind, job: Job, after: CheckRun, known: Knowledge) -> list[Witness]:
    if kind == "change" and not bench.change.split.code:
        return []  # whatever differs between two runs of the same code is chance
    if not after.cases:
        return await _by_exit_status(bench, kind, job, after)
    if kind == "refactor":
        return witnesses_of_refactor(after, known)
    site = bench.site
    found = witnesses_of_change(after, None, known, whole=False)
    for before in (await _changed_tests_before(bench, job), await _before(bench, job)):
        if before and not any(witness.provenance in site.policy.provenance for witness in found):
            run = await run_once(site, before, patience_after(after))
            found += await in_thread(witnesses_of_change, after, run, known, whole=before.only is None)
    return found


async def _by_exit_status(bench: Bench, kind: Kind, job: Job, after: CheckRun) -> list[Witness]:
    check, change = job.check, bench.change
    case = Case(id=show_check(check, bench.site.secrets), file=check.script or "", status="passed")
    as_the_base_had_it = change.with_base_tests == change.result and check.script not in change.paths
    provenance: Provenance = "observed" if as_the_base_had_it and check.program is None else "derived"
    if kind == "refactor":
        return [Witness(case, provenance, None)]
    if not _can_fail(bench, job):
        return []
    before = await run_once(bench.site, await _before(bench, job), patience_after(after))
    # A check that has a report on the base's code and none on the result's did not run its tests there.
    return [Witness(case, provenance, "exit_status")] if failed_by_exit_status(before) and not before.cases else []


def _can_fail(bench: Bench, job: Job) -> bool:
    """A program that only prints fails on the base for any new name that it imports, and shows nothing by it."""
    check, change = job.check, bench.change
    if check.program is not None:
        return asserts(check.program)
    if check.script and (check.kind == "script" or check.script in change.paths):
        return asserts(decode(change.result_files.read(check.script)))
    lines, programs = change.new_task(check)
    texts = [*lines, *(decode(change.result_files.read(path)) for path in programs)]
    return not programs or any(map(asserts, texts))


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
