"""Running the base's tests on the result's code, and naming the ones that do not hold."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from borneout.acceptance.globs import matches
from borneout.acceptance.outcomes import TimedOut
from borneout.acceptance.runs import Case, CheckRun, Selection
from borneout.acceptance.suite import Named, SuiteFindings, SuiteRuns, failed_otherwise, table, usable, within
from borneout.activities.checks.bench import Bench
from borneout.activities.checks.cited import Replay, earlier_builds, replayed
from borneout.activities.checks.installs import base_environment
from borneout.activities.checks.runs import Job, patience_after, run_once
from borneout.activities.checks.site import Site
from borneout.activities.checks.suites import Suite, cited_runner, defined_suites, first_suites, own_suites, suites_for
from borneout.activities.projects.registry import language_of
from borneout.activities.projects.suites import usual_builds
from borneout.activities.projects.trees import Tree
from borneout.activities.shell.redaction import show_check
from borneout.activities.workspace.threads import in_thread

TRIES_ALONE = 2
MAX_NAMED = 5
"""Once this many tests have failed alone, the rest are counted but not rerun."""
MAX_RERUNS = 24


@dataclass(frozen=True)
class Ran:
    suite: Suite
    runs: SuiteRuns


async def run_baseline(site: Site) -> None:
    """The root project's suite on the base, which needs nothing of the agent's and so can run beside it."""
    if site.policy.network:  # it and the agent's own tests would take each other's ports
        return
    extras = await base_environment(site)
    index = Tree(await in_thread(site.repository.files, site.views.base_tree))
    for check in await in_thread(defined_suites, site, extras, None):
        builds = await in_thread(usual_builds, index, check.cwd)
        await run_once(site, Job(check, site.views.base_tree, extras, builds))


async def run_suites(bench: Bench, cited: Sequence[int]) -> list[Ran]:
    if bench.change.result == bench.change.base:
        return []

    async def run() -> list[Ran]:
        jobs = [job for number in cited for job in await _jobs(bench, number) if job.check.verifies]
        ran = await _all(bench, await in_thread(suites_for, bench, await own_suites(bench), jobs))
        if bench.site.policy.suite:
            return ran
        replays = [replay for number in cited for replay in await replayed(bench, number) if replay[0].check.verifies]
        ran = ran or await _all(bench, await in_thread(first_suites, bench, jobs))
        ran += await _all(bench, _for_projects_without(bench, ran, replays))
        return ran + await _all(bench, _for_tests_left_out(bench, ran, replays))

    return await bench.site.once(("suites", bench.turn, *cited), run)


async def _jobs(bench: Bench, number: int) -> list[Job]:
    """The suites start beside the replay, unless only that can tell which builds they need."""
    return [job for job, _ in await replayed(bench, number)] if earlier_builds(bench, number) else bench.jobs(number)


def _for_projects_without(bench: Bench, ran: Sequence[Ran], replays: Sequence[Replay]) -> list[Suite]:
    """Each cited runner in full, where no suite reports its files, nor any around it tests in their language."""
    suites, files = {}, {case.file for one in ran for case in one.runs.delivered.cases}
    for job, run in replays:
        around = [one.runs for one in ran if _holds(one.suite.check.cwd, job.check.cwd)]
        reported = {language_of(case.file) for runs in around for case in runs.delivered.cases + runs.base.cases}
        covered = [case.file in files or language_of(case.file) in reported for case in run.cases]
        if not (all(covered) if covered else reported) and (suite := cited_runner(bench, job)):
            suites[suite.check.model_dump_json()] = suite
    return list(suites.values())


def _for_tests_left_out(bench: Bench, ran: Sequence[Ran], replays: Sequence[Replay]) -> list[Suite]:
    """A cited check is a suite of its own where it runs tests of the base's that no suite does, and tests changed."""
    change, suites = bench.change, list[Suite]()
    if change.with_base_tests == change.result:
        return suites
    covered = {case.id for one in ran for case in one.runs.delivered.cases if case.status != "skipped"}
    for job, run in replays:
        if any(case.id not in covered and case.file in change.base_files.paths for case in run.passed()):
            suites.append(Suite(job.check, job.builds, "reported"))
        elif not run.cases and job.check.script in change.base_files.paths and job.check.script in change.paths:
            suites.append(Suite(job.check, job.builds))
    return suites


async def judge_suites(bench: Bench, cited: Sequence[int]) -> SuiteFindings:
    site, found = bench.site, defaultdict[str, dict[str, Case]](dict)
    logs, commands, notes, passed = dict[str, str](), list[str](), list[str](), set[str]()
    for ran in await run_suites(bench, cited):
        runs, command = ran.runs, site.shown(show_check(ran.suite.check, site.secrets))
        if late := [run for run in (runs.new_code, runs.delivered) if isinstance(run.outcome, TimedOut)]:
            logs["timed_out"] = late[0].log
        elif not any(map(usable, (runs.base, runs.new_code, runs.delivered))):
            logs |= {"broken": runs.base.log} if site.policy.suite and not runs.base.no_tests else {}
            notes.append(f"The suite `{command}` runs no test here, on the base either.")
        else:
            commands.append(command)
            passed |= {case.id for case in runs.new_code.passed()}
            if runs.new_code.runner is None:
                notes.append(f"`{command}` gives no per-test report, so its exit status decided.")
            for kind, cases, log in await _sorted_out(bench, ran):
                found[kind] |= {case.id: case for case in cases}
                logs |= {kind: log} if cases and kind not in logs else {}
    if not (commands or logs or bench.change.result == bench.change.base):
        notes.append("No suite was found, so the base's tests were not run. Name one with `suite` in borneout.toml.")

    named = {
        kind: Named(**dict(await site.detail(logs[kind], [*cases.values()][:MAX_NAMED])), count=len(cases))
        for kind, cases in found.items()
        if cases
    }
    named |= {kind: named[kind].model_copy(update={"log": ""}) for kind in named.keys() - {"regressions", "changed"}}
    faults = {kind: await site.detail(logs[kind]) for kind in logs.keys() & {"timed_out", "broken"}}
    return SuiteFindings.model_validate(
        {"commands": [*dict.fromkeys(commands)], "passed": len(passed), "notes": [*dict.fromkeys(notes)]}
        | named
        | faults
    )


async def _all(bench: Bench, suites: Sequence[Suite]) -> list[Ran]:
    async with asyncio.TaskGroup() as group:
        running = [group.create_task(_three_runs(bench, suite)) for suite in suites]
    return [Ran(suite, task.result()) for suite, task in zip(suites, running, strict=True)]


async def _three_runs(bench: Bench, suite: Suite) -> SuiteRuns:
    site, change = bench.site, bench.change
    on_base = Job(suite.check, change.base, bench.base_extras, suite.builds)
    async with asyncio.TaskGroup() as group:
        group.create_task(run_once(site, on_base))
        delivered = group.create_task(run_once(site, Job(suite.check, change.result, bench.extras, suite.builds)))
        new_code = await run_once(site, Job(suite.check, change.with_base_tests, bench.extras, suite.builds))
        base = await run_once(site, on_base, patience_after(new_code))
    return SuiteRuns(base, new_code, delivered.result())


async def _sorted_out(bench: Bench, ran: Ran) -> list[tuple[str, list[Case], str]]:
    change, runs = bench.change, ran.runs
    rows = await in_thread(lambda: within(table(runs, change.renamed, change.edited), ran.suite.reach, runs.base))
    changed = [case for row, case in rows if row == "tests_changed"]
    allowed = [case for case in changed if _may_change(bench, case)]
    lifted = {case.id for case in allowed}
    inherited = [case for row, case in rows if row == "inherited"]
    sound = await _sound_on_base(bench, ran, inherited)
    regressed = [case for row, case in rows if row == "regression" or (row == "inherited" and case.id in sound)]
    (regressions, flaky, log), (altered, shaky, altered_log) = await asyncio.gather(
        _confirmed(bench, ran.suite, change.result, regressed, runs.delivered),
        _confirmed(bench, ran.suite, change.with_base_tests, [c for c in changed if c.id not in lifted], runs.new_code),
    )
    return [
        ("regressions", regressions, log),
        ("changed", altered, altered_log),
        ("flaky", flaky + shaky, runs.delivered.log if flaky else runs.new_code.log),
        ("inherited", [case for case in inherited if case.id not in sound], runs.delivered.log),
        ("allowed", allowed, runs.new_code.log),
    ]


async def _sound_on_base(bench: Bench, ran: Ran, inherited: list[Case]) -> set[str]:
    """Those whose failure on the base was chance, as on a machine that the agent kept busy. It excuses nothing."""
    if not (doubtful := failed_otherwise(inherited, ran.runs.base)):
        return set()
    job = Job(ran.suite.check, bench.change.base, bench.base_extras, ran.suite.builds, Selection(cases=doubtful))
    again = await run_once(bench.site, job, patience_after(ran.runs.delivered))
    return {case.id for case in again.passed()}


async def _confirmed(
    bench: Bench, suite: Suite, tree: str, suspects: list[Case], first: CheckRun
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
        job = Job(suite.check, tree, bench.extras, suite.builds, Selection(cases=tuple(cases)), tag=f"rerun {reruns}")
        run = await run_once(bench.site, job)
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


def _may_change(bench: Bench, case: Case) -> bool:
    """By its own file, or because every change that could have affected it is allowed."""
    allowed, causes = bench.site.sealed.terms.may_change_tests, bench.change.test_side_under(case.file)
    return bool(case.file and matches(case.file, allowed)) or (
        bool(causes) and all(matches(p, allowed) for p in causes)
    )


def _holds(outer: str, inner: str) -> bool:
    return outer in (".", inner) or inner.startswith(f"{outer}/")
