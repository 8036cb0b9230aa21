"""Running the base's tests on the result's code, and naming the ones that do not hold."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from borneout.acceptance.globs import matches
from borneout.acceptance.outcomes import TimedOut
from borneout.acceptance.runs import Case, CheckRun, Selection
from borneout.acceptance.suite import Named, SuiteFindings, SuiteRuns, failed_otherwise, table, usable, within
from borneout.checks.cited import Replay, earlier_builds, replayed
from borneout.checks.installs import base_environment
from borneout.checks.result_under_test import ResultUnderTest
from borneout.checks.scheduler import Job, patience_after, run_once
from borneout.checks.suites import Suite, cited_runner, defined_suites, first_suites, own_suites, suites_for
from borneout.context.run import RunContext
from borneout.languages.projects.suites import usual_builds
from borneout.languages.projects.trees import Tree
from borneout.languages.registry import language_of
from borneout.redaction import show_check
from borneout.system.threads import in_thread

TRIES_ALONE = 2
MAX_NAMED = 5
"""Once this many tests have failed alone, the rest are counted but not rerun."""
MAX_RERUNS = 24


@dataclass(frozen=True)
class Ran:
    suite: Suite
    runs: SuiteRuns


async def run_baseline(context: RunContext) -> None:
    """The root project's suite on the base, which needs nothing of the agent's and so can run beside it."""
    if context.policy.network:  # it and the agent's own tests would take each other's ports
        return
    extras = await base_environment(context)
    index = Tree(await in_thread(context.repository.files, context.views.base_tree))
    for check in await in_thread(defined_suites, context, extras, None):
        builds = await in_thread(usual_builds, index, check.cwd)
        await run_once(context, Job(check, context.views.base_tree, extras, builds))


async def run_suites(tested: ResultUnderTest, cited: Sequence[int]) -> list[Ran]:
    if tested.change.result == tested.change.base:
        return []

    async def run() -> list[Ran]:
        jobs = [job for number in cited for job in await _jobs(tested, number) if job.check.verifies]
        ran = await _all(tested, await in_thread(suites_for, tested, await own_suites(tested), jobs))
        if tested.context.policy.suite:
            return ran
        replays = [replay for number in cited for replay in await replayed(tested, number) if replay[0].check.verifies]
        ran = ran or await _all(tested, await in_thread(first_suites, tested, jobs))
        ran += await _all(tested, _for_projects_without(tested, ran, replays))
        return ran + await _all(tested, _for_tests_left_out(tested, ran, replays))

    return await tested.context.once(("suites", tested.turn, *cited), run)


async def _jobs(tested: ResultUnderTest, number: int) -> list[Job]:
    """The suites start beside the replay, unless only that can tell which builds they need."""
    return [job for job, _ in await replayed(tested, number)] if earlier_builds(tested, number) else tested.jobs(number)


def _for_projects_without(tested: ResultUnderTest, ran: Sequence[Ran], replays: Sequence[Replay]) -> list[Suite]:
    """Each cited runner in full, where no suite reports its files, nor any around it tests in their language."""
    suites, files = {}, {case.file for one in ran for case in one.runs.delivered.cases}
    for job, run in replays:
        around = [one.runs for one in ran if _holds(one.suite.check.cwd, job.check.cwd)]
        reported = {language_of(case.file) for runs in around for case in runs.delivered.cases + runs.base.cases}
        covered = [case.file in files or language_of(case.file) in reported for case in run.cases]
        if not (all(covered) if covered else reported) and (suite := cited_runner(tested, job)):
            suites[suite.check.model_dump_json()] = suite
    return list(suites.values())


def _for_tests_left_out(tested: ResultUnderTest, ran: Sequence[Ran], replays: Sequence[Replay]) -> list[Suite]:
    """A cited check is a suite of its own where it runs tests of the base's that no suite does, and tests changed."""
    change, suites = tested.change, list[Suite]()
    if change.with_base_tests == change.result:
        return suites
    covered = {case.id for one in ran for case in one.runs.delivered.cases if case.status != "skipped"}
    for job, run in replays:
        if any(case.id not in covered and case.file in change.base_files.paths for case in run.passed()):
            suites.append(Suite(job.check, job.builds, "reported"))
        elif not run.cases and job.check.script in change.base_files.paths and job.check.script in change.paths:
            suites.append(Suite(job.check, job.builds))
    return suites


async def judge_suites(tested: ResultUnderTest, cited: Sequence[int]) -> SuiteFindings:
    context, found = tested.context, defaultdict[str, dict[str, Case]](dict)
    logs, commands, notes, passed = dict[str, str](), list[str](), list[str](), set[str]()
    for ran in await run_suites(tested, cited):
        runs, command = ran.runs, context.shown(show_check(ran.suite.check, context.secrets))
        if late := [run for run in (runs.new_code, runs.delivered) if isinstance(run.outcome, TimedOut)]:
            logs["timed_out"] = late[0].log
        elif not any(map(usable, (runs.base, runs.new_code, runs.delivered))):
            logs |= {"broken": runs.base.log} if context.policy.suite and not runs.base.no_tests else {}
            notes.append(f"The suite `{command}` runs no test here, on the base either.")
        else:
            commands.append(command)
            passed |= {case.id for case in runs.new_code.passed()}
            if runs.new_code.runner is None:
                notes.append(f"`{command}` gives no per-test report, so its exit status decided.")
            for kind, cases, log in await _sorted_out(tested, ran):
                found[kind] |= {case.id: case for case in cases}
                logs |= {kind: log} if cases and kind not in logs else {}
    if not (commands or logs or tested.change.result == tested.change.base):
        notes.append("No suite was found, so the base's tests were not run. Name one with `suite` in borneout.toml.")

    named = {
        kind: Named(**dict(await context.detail(logs[kind], [*cases.values()][:MAX_NAMED])), count=len(cases))
        for kind, cases in found.items()
        if cases
    }
    named |= {kind: named[kind].model_copy(update={"log": ""}) for kind in named.keys() - {"regressions", "changed"}}
    faults = {kind: await context.detail(logs[kind]) for kind in logs.keys() & {"timed_out", "broken"}}
    return SuiteFindings.model_validate(
        {"commands": [*dict.fromkeys(commands)], "passed": len(passed), "notes": [*dict.fromkeys(notes)]}
        | named
        | faults
    )


async def _all(tested: ResultUnderTest, suites: Sequence[Suite]) -> list[Ran]:
    async with asyncio.TaskGroup() as group:
        running = [group.create_task(_three_runs(tested, suite)) for suite in suites]
    return [Ran(suite, task.result()) for suite, task in zip(suites, running, strict=True)]


async def _three_runs(tested: ResultUnderTest, suite: Suite) -> SuiteRuns:
    context, change = tested.context, tested.change
    on_base = Job(suite.check, change.base, tested.base_extras, suite.builds)
    async with asyncio.TaskGroup() as group:
        group.create_task(run_once(context, on_base))
        delivered = group.create_task(run_once(context, Job(suite.check, change.result, tested.extras, suite.builds)))
        new_code = await run_once(context, Job(suite.check, change.with_base_tests, tested.extras, suite.builds))
        base = await run_once(context, on_base, patience_after(new_code))
    return SuiteRuns(base, new_code, delivered.result())


async def _sorted_out(tested: ResultUnderTest, ran: Ran) -> list[tuple[str, list[Case], str]]:
    change, runs = tested.change, ran.runs
    rows = await in_thread(lambda: within(table(runs, change.renamed, change.edited), ran.suite.reach, runs.base))
    changed = [case for row, case in rows if row == "tests_changed"]
    allowed = [case for case in changed if _may_change(tested, case)]
    lifted = {case.id for case in allowed}
    inherited = [case for row, case in rows if row == "inherited"]
    sound = await _sound_on_base(tested, ran, inherited)
    regressed = [case for row, case in rows if row == "regression" or (row == "inherited" and case.id in sound)]
    (regressions, flaky, log), (altered, shaky, altered_log) = await asyncio.gather(
        _confirmed(tested, ran.suite, change.result, regressed, runs.delivered),
        _confirmed(
            tested, ran.suite, change.with_base_tests, [c for c in changed if c.id not in lifted], runs.new_code
        ),
    )
    return [
        ("regressions", regressions, log),
        ("changed", altered, altered_log),
        ("flaky", flaky + shaky, runs.delivered.log if flaky else runs.new_code.log),
        ("inherited", [case for case in inherited if case.id not in sound], runs.delivered.log),
        ("allowed", allowed, runs.new_code.log),
    ]


async def _sound_on_base(tested: ResultUnderTest, ran: Ran, inherited: list[Case]) -> set[str]:
    """Those whose failure on the base was chance, as on a machine that the agent kept busy. It excuses nothing."""
    if not (doubtful := failed_otherwise(inherited, ran.runs.base)):
        return set()
    job = Job(ran.suite.check, tested.change.base, tested.base_extras, ran.suite.builds, Selection(cases=doubtful))
    again = await run_once(tested.context, job, patience_after(ran.runs.delivered))
    return {case.id for case in again.passed()}


async def _confirmed(
    tested: ResultUnderTest, suite: Suite, tree: str, suspects: list[Case], first: CheckRun
) -> tuple[list[Case], list[Case], str]:
    """Those that fail, the ones that do so alone first; those that pass on a rerun; and a log of the first failure.

    One failure can cascade into hundreds, so once a test passes alone the rest are run without those that do not.
    """
    pending = [case for case in suspects if case.status == "failed" and case.name]
    certain = [case for case in suspects if not (case.status == "failed" and case.name)]
    alone, flaky, logs, reruns = list[Case](), list[Case](), list[str](), 0

    async def rerun(cases: list[Case]) -> CheckRun:
        nonlocal pending, reruns
        reruns += 1
        job = Job(suite.check, tree, tested.extras, suite.builds, Selection(cases=tuple(cases)), tag=f"rerun {reruns}")
        run = await run_once(tested.context, job)
        recovered = {case.id for case in run.passed()}
        flaky.extend(case for case in pending if case.id in recovered)
        pending = [case for case in pending if case.id not in recovered]
        return run

    while pending and len(alone) < MAX_NAMED and reruns < MAX_RERUNS:
        case = pending[0]
        for _ in range(1 if alone else TRIES_ALONE):  # the first to fail settles the verdict
            run = await rerun([case])
            if case not in pending[:1]:
                break
        if case in pending[:1]:
            alone.append(pending.pop(0))
            logs.append(run.log)
        elif len(pending) > 1:
            await rerun(pending)
    return [*alone, *certain, *pending], flaky, logs[0] if logs else first.log


def _may_change(tested: ResultUnderTest, case: Case) -> bool:
    """By its own file, or because every change that could have affected it is allowed."""
    allowed, causes = tested.context.sealed.terms.may_change_tests, tested.change.test_side_under(case.file)
    return bool(case.file and matches(case.file, allowed)) or (
        bool(causes) and all(matches(p, allowed) for p in causes)
    )


def _holds(outer: str, inner: str) -> bool:
    return outer in (".", inner) or inner.startswith(f"{outer}/")
