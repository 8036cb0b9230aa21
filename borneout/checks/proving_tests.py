"""Running a check without the change, to find the tests that need it.

A long check is first run on the changed tests alone. A test may fail that way for lack of its neighbours, so it
counts only if it passes the same way on the result.
"""

import os
from dataclasses import replace

from borneout.acceptance.policy import Kind, Provenance
from borneout.acceptance.proof import (
    ProvingTest,
    SuiteResults,
    failed_by_exit_status,
    proving_tests_of_change,
    proving_tests_of_refactor,
)
from borneout.acceptance.runs import Case, CheckRun, Selection
from borneout.checks.result_under_test import ResultUnderTest
from borneout.checks.scheduler import Job, finished, patience_after, run_once
from borneout.checks.suites import own_suites
from borneout.languages.projects.sources import edited_functions
from borneout.languages.projects.trees import decode
from borneout.redaction import show_check
from borneout.shell.programs import asserts
from borneout.system.threads import in_thread

SHORT_SECONDS = 1
"""A suite that is no longer than this runs whole sooner than a part of it runs twice."""


async def first_runs(tested: ResultUnderTest, job: Job) -> list[Job]:
    """Those that `witnesses_of` will most likely want, and that need not wait for the check's own run."""
    if job.check.kind == "script":
        return [await _before(tested, job)] if _can_fail(tested, job) else []
    if not _changed_tests(tested):
        return []
    first = (await _ways_before(tested, job))[0]
    return [first, replace(job, only=first.only)] if first.only else [first]


async def proving_tests_of(
    tested: ResultUnderTest, kind: Kind, job: Job, after: CheckRun, known: SuiteResults
) -> list[ProvingTest]:
    if kind == "change" and not tested.change.split.code:
        return []  # whatever differs between two runs of the same code is chance
    if not after.cases:
        return await _by_exit_status(tested, kind, job, after)
    if kind == "refactor":
        return proving_tests_of_refactor(after, known)
    context, found = tested.context, proving_tests_of_change(after, None, known, whole=False)
    for way in await _ways_before(tested, job):
        if any(test.provenance in context.policy.provenance for test in found):
            break
        before = await run_once(context, way, patience_after(after))
        more = await in_thread(proving_tests_of_change, after, before, known, whole=way.only is None)
        if way.only and more:
            alone = await run_once(context, replace(job, only=way.only), patience_after(after))
            sound = {case.id for case in alone.passed()}
            more = [test for test in more if test.case.id in sound]
        found += more
        if way.only is None and before.complete and not before.load_errors:
            break  # every test had its turn
    return found


async def _ways_before(tested: ResultUnderTest, job: Job) -> list[Job]:
    """The quickest first."""
    whole, files = await _before(tested, job), _changed_tests(tested)
    if not files or job.check.kind == "script":
        return [whole]
    part = replace(whole, only=await in_thread(_selection, tested, files))
    named = {os.path.normpath(f"{job.check.cwd}/{word.partition('::')[0]}") for word in job.check.argv}
    short = not named.isdisjoint(files) or await tested.context.once(("short", tested.turn), lambda: _is_short(tested))
    return [whole, part] if short else [part, whole]


def _selection(tested: ResultUnderTest, files: tuple[str, ...]) -> Selection:
    edited = {path: edited_functions(path, tested.change.base_files, tested.change.result_files) for path in files}
    return Selection(
        files=tuple(path for path, cases in edited.items() if not cases),
        cases=tuple(case for cases in edited.values() for case in cases),
    )


async def _is_short(tested: ResultUnderTest) -> bool:
    """By the suites' runs on the base, if they ended during the agent's turn."""
    suites = await own_suites(tested)
    jobs = [Job(suite, tested.change.base, tested.base_extras, tested.builds(suite, ())) for suite in suites]
    runs = [await finished(tested.context, job) for job in jobs]
    return bool(runs) and all(run and run.seconds <= SHORT_SECONDS for run in runs)


def _changed_tests(tested: ResultUnderTest) -> tuple[str, ...]:
    return tuple(path for path in tested.change.split.tests if path in tested.change.result_files.paths)


async def _before(tested: ResultUnderTest, job: Job) -> Job:
    return replace(job, tree=await in_thread(tested.change.before, job.check))


async def _by_exit_status(tested: ResultUnderTest, kind: Kind, job: Job, after: CheckRun) -> list[ProvingTest]:
    check, change = job.check, tested.change
    case = Case(id=show_check(check, tested.context.secrets), file=check.script or "", status="passed")
    as_the_base_had_it = change.with_base_tests == change.result and check.script not in change.paths
    provenance: Provenance = "observed" if as_the_base_had_it and check.program is None else "derived"
    if kind == "refactor":
        return [ProvingTest(case, provenance, None)]
    if not _can_fail(tested, job):
        return []
    before = await run_once(tested.context, await _before(tested, job), patience_after(after))
    # A check that has a report on the base's code and none on the result's did not run its tests there.
    return [ProvingTest(case, provenance, "exit_status")] if failed_by_exit_status(before) and not before.cases else []


def _can_fail(tested: ResultUnderTest, job: Job) -> bool:
    """A program that only prints fails on the base for any new name that it imports, and shows nothing by it."""
    check, change = job.check, tested.change
    if check.program is not None:
        return asserts(check.program)
    if check.script and (check.kind == "script" or check.script in change.paths):
        return asserts(decode(change.result_files.read(check.script)))
    lines, programs = change.new_task(check)
    texts = [*lines, *(decode(change.result_files.read(path)) for path in programs)]
    return not programs or any(map(asserts, texts))
