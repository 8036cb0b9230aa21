"""Repeating the tests nearest the change, since one pass shows little of a test that fails only sometimes."""

from collections import Counter

from borneout.acceptance.records.runs import Case, CheckRun, Selection
from borneout.acceptance.records.table import Way
from borneout.acceptance.rules.chance import FailureCause
from borneout.acceptance.rules.reading import Reading, each, patience_after
from borneout.acceptance.rules.reruns import Pair, causes_of_failures, status_in
from borneout.acceptance.rules.suite import SuiteRuns, outcomes_in

SHARE_OF_THE_SUITE = 0.1
LEAST_CHARGE = 0.5
"""A repeat counts as this many seconds at least. So 3 s buy six, and a test that often fails seldom passes all."""
MOST_REPEATS = 200
AT_ONCE = 5
"""The time that is left is counted again after so many."""

Repeat = tuple[Way, CheckRun]


def seconds_to_repeat(reading: Reading, suite: CheckRun) -> float:
    return max(reading.policy.repeat_seconds, SHARE_OF_THE_SUITE * suite.seconds)


def can_run_twice(reading: Reading, suite: CheckRun, tests: int) -> bool:
    """Say whether so many of the suite's tests should fit twice into the time for repeats."""
    return 2 * suite.seconds * tests / len(suite.cases) <= seconds_to_repeat(reading, suite)


def nearest_files(reading: Reading, suite: CheckRun) -> tuple[str, ...]:
    """Return the files of tests nearest the change, as many as there is time to repeat twice, and at least one."""
    sizes = Counter(case.file for case in suite.cases if case.file and case.file not in reading.change.removed)
    near = sorted((path for path in sizes if reading.file(path).nearness), key=lambda p: -reading.file(p).nearness)
    chosen, tests = list[str](), 0
    for path in near or sizes:
        tests += sizes[path]
        if chosen and not can_run_twice(reading, suite, tests):
            break
        chosen.append(path)
    return tuple(chosen)


def files_to_repeat(reading: Reading, suite: CheckRun) -> Selection | None:
    """`suite` is a whole run on either tree. New files of tests are the nearest of all."""
    change = reading.change
    files = {*nearest_files(reading, suite)}
    files |= {path for path in change.tests if path not in change.removed} if files else set()
    return Selection(files=tuple(sorted(files))) if files else None


def repeats(reading: Reading, command: str, suite: CheckRun, apart: Way | None) -> list[Repeat]:
    """Return the repeats that the time allows. The first one shows what each costs, and is stopped when time is up.

    `apart` runs the base's copies of some files on the new code. If the nearest are among them, it is a repeat too.
    """
    seconds, only = seconds_to_repeat(reading, suite), files_to_repeat(reading, suite)
    made: list[Repeat] = []
    if apart and apart.only and set(nearest_files(reading, suite)) <= set(apart.only.files):
        made.append((apart, reading.run(apart)))
    if not _time_allows(seconds, made) or (only is None and suite.seconds > seconds):
        return made
    way = Way(command=command, tree="result", only=only, number=1)
    first = reading.run(way, seconds - _spent(made))
    # The tests that were running when the time was up did not hang.
    made.append((way, first.model_copy(update={"stuck": ()})))
    while first.outcome.kind != "timeout" and (count := min(_time_allows(seconds, made), AT_ONCE)):
        ways = [way.model_copy(update={"number": made[-1][0].number + 1 + more}) for more in range(count)]
        made += each(lambda one: (one, reading.run(one, patience_after(first))), ways)
    return made


def _time_allows(seconds: float, made: list[Repeat]) -> int:
    """Return how many more repeats fit into `seconds`, if each takes as long as the last."""
    fitting = int((seconds - _spent(made)) / (_spent(made[-1:]) or LEAST_CHARGE))
    return max(0, min(fitting, MOST_REPEATS - len(made)))


def _spent(made: list[Repeat]) -> float:
    return sum(max(LEAST_CHARGE, run.seconds) for _, run in made)


def failures_in_repeats(
    reading: Reading, made: list[Repeat], runs: SuiteRuns
) -> list[tuple[Case, FailureCause, CheckRun]]:
    """Return each test that passed in the suite and not in a repeat, with the cause and that repeat."""
    passed = {test for test, case in outcomes_in(runs.delivered).items() if case.status == "passed"}
    alike_in_both_copies = passed & {case.id for case in runs.new_code.passed() if not reading.is_edited(case)}
    outcomes = [outcomes_in(run) for _, run in made]
    failing = {
        test: (case, run)
        for (way, run), by_id in zip(made, outcomes, strict=True)
        for test, case in by_id.items()
        if test in (passed if way.tree == "result" else alike_in_both_copies)
        and (case.status == "failed" or test in run.stuck)
    }
    if not failing:
        return []
    last, after = made[-1]
    before = reading.on_old_code(Way(command=last.command, tree="base", only=last.only), after)
    on_base = outcomes_in(before)
    causes: dict[str, FailureCause] = {}
    doubtful = []
    for case, _ in failing.values():
        comes_and_goes = last.only is None or any(status_in(by_id, case) == "passed" for by_id in outcomes)
        # One that never passes in these files alone needs its neighbours, unless it did pass that way on the base.
        if status_in(on_base, case) == "passed" or (comes_and_goes and status_in(on_base, case) != "failed"):
            doubtful.append(case)
        elif comes_and_goes:
            causes[case.id] = "chance"
    causes |= causes_of_failures(Pair(reading, last, after, before), doubtful, ["change"])
    return [(failing[test][0], cause, failing[test][1]) for test, cause in causes.items() if cause != "old_failure"]
