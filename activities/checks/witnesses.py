"""Running a check without the change, to find the tests that need it.

A long check is first run on the changed tests alone. A test may fail that way for lack of its neighbours, so it
counts only if it passes the same way on the result.
"""

import os
from dataclasses import replace

from borneout.acceptance.policy import Kind, Provenance
from borneout.acceptance.proof import (
    Knowledge,
    Witness,
    failed_by_exit_status,
    witnesses_of_change,
    witnesses_of_refactor,
)
from borneout.acceptance.runs import Case, CheckRun, Selection
from borneout.activities.checks.bench import Bench
from borneout.activities.checks.runs import Job, finished, patience_after, run_once
from borneout.activities.checks.suites import own_suites
from borneout.activities.projects.sources import edited_functions
from borneout.activities.projects.trees import decode
from borneout.activities.shell.programs import asserts
from borneout.activities.shell.redaction import show_check
from borneout.activities.workspace.threads import in_thread

SHORT_SECONDS = 1
"""A suite that is no longer than this runs whole sooner than a part of it runs twice."""


async def first_runs(bench: Bench, job: Job) -> list[Job]:
    """Those that `witnesses_of` will most likely want, and that need not wait for the check's own run."""
    if job.check.kind == "script":
        return [await _before(bench, job)] if _can_fail(bench, job) else []
    if not _changed_tests(bench):
        return []
    first = (await _ways_before(bench, job))[0]
    return [first, replace(job, only=first.only)] if first.only else [first]


async def witnesses_of(bench: Bench, kind: Kind, job: Job, after: CheckRun, known: Knowledge) -> list[Witness]:
    if kind == "change" and not bench.change.split.code:
        return []  # whatever differs between two runs of the same code is chance
    if not after.cases:
        return await _by_exit_status(bench, kind, job, after)
    if kind == "refactor":
        return witnesses_of_refactor(after, known)
    site, found = bench.site, witnesses_of_change(after, None, known, whole=False)
    for way in await _ways_before(bench, job):
        if any(witness.provenance in site.policy.provenance for witness in found):
            break
        before = await run_once(site, way, patience_after(after))
        more = await in_thread(witnesses_of_change, after, before, known, whole=way.only is None)
        if way.only and more:
            alone = await run_once(site, replace(job, only=way.only), patience_after(after))
            sound = {case.id for case in alone.passed()}
            more = [witness for witness in more if witness.case.id in sound]
        found += more
        if way.only is None and before.complete and not before.load_errors:
            break  # every test had its turn
    return found


async def _ways_before(bench: Bench, job: Job) -> list[Job]:
    """The quickest first."""
    whole, files = await _before(bench, job), _changed_tests(bench)
    if not files or job.check.kind == "script":
        return [whole]
    part = replace(whole, only=await in_thread(_selection, bench, files))
    named = {os.path.normpath(f"{job.check.cwd}/{word.partition('::')[0]}") for word in job.check.argv}
    short = not named.isdisjoint(files) or await bench.site.once(("short", bench.turn), lambda: _is_short(bench))
    return [whole, part] if short else [part, whole]


def _selection(bench: Bench, files: tuple[str, ...]) -> Selection:
    edited = {path: edited_functions(path, bench.change.base_files, bench.change.result_files) for path in files}
    return Selection(
        files=tuple(path for path, cases in edited.items() if not cases),
        cases=tuple(case for cases in edited.values() for case in cases),
    )


async def _is_short(bench: Bench) -> bool:
    """By the suites' runs on the base, if they ended during the agent's turn."""
    suites = await own_suites(bench)
    jobs = [Job(suite, bench.change.base, bench.base_extras, bench.builds(suite, ())) for suite in suites]
    runs = [await finished(bench.site, job) for job in jobs]
    return bool(runs) and all(run and run.seconds <= SHORT_SECONDS for run in runs)


def _changed_tests(bench: Bench) -> tuple[str, ...]:
    return tuple(path for path in bench.change.split.tests if path in bench.change.result_files.paths)


async def _before(bench: Bench, job: Job) -> Job:
    return replace(job, tree=await in_thread(bench.change.before, job.check))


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
