"""What one command's runs say about the base's tests.

A failure is excused only when its cause is known: the test is flaky, or an assertion of its own fails it on both trees.
Any other failure on both trees is unjudged, since the test may never have reached the code.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from borneout.acceptance.records.outcomes import Passed, TimedOut
from borneout.acceptance.records.runs import Case, CheckRun, Selection
from borneout.acceptance.records.table import SuiteCommand, Way, alone
from borneout.acceptance.rules.as_caller import held_back_by_the_sandbox
from borneout.acceptance.rules.chance import FailureCause
from borneout.acceptance.rules.globs import matches
from borneout.acceptance.rules.reading import Reading, each, meanwhile
from borneout.acceptance.rules.repeats import Repeat, can_run_twice, failures_in_repeats, nearest_files, repeats
from borneout.acceptance.rules.reruns import Pair, causes_of_failures, status_in
from borneout.acceptance.rules.suite import EXIT_STATUS, Lapse, SuiteRuns, as_on_the_base, lapses, outcomes_in, usable

Finding = Literal["regressions", "changed", "inherited", "flaky", "allowed", "unjudged", "skipped"]
"""Each is the name of a field of `SuiteFindings`."""
WhyUnjudged = Literal["error", "sandbox", "load", "report", "steps"]
State = Literal["ran", "timed_out", "empty", "unloadable"]


@dataclass(frozen=True)
class Found:
    kind: Finding
    case: Case
    log: str
    why: WhyUnjudged | None = None


@dataclass(frozen=True)
class Compared:
    suite: SuiteCommand
    runs: SuiteRuns
    state: State
    found: Sequence[Found] = ()


def run_on_the_base(reading: Reading, command: str, only: Selection | None = None) -> CheckRun:
    """The run on the result says how long to wait for the one on the base."""
    way = Way(command=command, tree="result", only=only)
    return meanwhile(
        lambda: reading.on_old_code(way.model_copy(update={"tree": "base"}), reading.if_made(way)),
        lambda: reading.run(way),
    )


def compared(reading: Reading, suite: SuiteCommand, only: Selection | None = None) -> Compared:
    """Compare a suite on the base and on the result, or only some of its files."""
    runs = meanwhile(
        lambda: _three_runs(reading, suite.command, only),
        lambda: (way := _apart(reading, suite.command, only)) and reading.run(way),
        lambda: _held_back_skips(reading, suite.command, run_on_the_base(reading, suite.command, only)),
        lambda: only or repeats_of(reading, suite.command),
    )
    every = (runs.base, runs.new_code, runs.delivered)
    if any(isinstance(run.outcome, TimedOut) for run in every[1:]):
        return Compared(suite, runs, "timed_out")
    if all(map(loads_nothing, every)) and not suite.added:
        return Compared(suite, runs, "unloadable")
    if not any(map(usable, every)):
        return Compared(suite, runs, "empty")
    rules = (_failures, _skips, _repeated)
    found = each(lambda rule: list(rule(reading, suite, runs, only)), rules)
    return Compared(suite, runs, "ran", [one for some in found for one in some])


def loads_nothing(run: CheckRun) -> bool:
    """Say whether a run failed before any test could pass or fail."""
    if run.passed() or run.failed() or run.no_tests or isinstance(run.outcome, Passed | TimedOut):
        return False
    return bool(run.load_errors) or not usable(run)


def _three_runs(reading: Reading, command: str, only: Selection | None) -> SuiteRuns:
    on_base = Way(command=command, tree="base", only=only)
    delivered = meanwhile(
        lambda: reading.run(Way(command=command, tree="result", only=only)),
        lambda: run_on_the_base(reading, command, only),
    )
    base = run_on_the_base(reading, command, only)
    runs = SuiteRuns(base, _with_the_bases_tests(reading, command, base, delivered, only), delivered)
    if reading.row(on_base).from_earlier_task and not (runs.new_code.is_green and delivered.is_green):
        # The work is never blamed on the word of an earlier task's run.
        base = reading.on_old_code(on_base.model_copy(update={"how": "afresh"}), delivered)
    return SuiteRuns(base, runs.new_code, delivered)


def _with_the_bases_tests(
    reading: Reading, command: str, base: CheckRun, delivered: CheckRun, only: Selection | None
) -> CheckRun:
    """Return how the base's tests do on the new code. Those in unchanged files have been run, as delivered."""
    whole = Way(command=command, tree="base_tests", only=only)
    way = _apart(reading, command, only)
    if way == whole:
        return reading.run(whole)
    apart = reading.run(way) if way else None
    replaced = {*reading.change.tests, *(way.only.files if way and way.only else ())}
    parts = [delivered, *([apart] if apart else [])]
    cases = {case.id: case for run in parts for case in run.cases if run is apart or case.file not in replaced}
    errors = [error for run in parts for error in run.load_errors if run is apart or error.scope not in replaced]
    joined = delivered.model_copy(update={"cases": tuple(cases.values()), "load_errors": tuple(errors)})
    found = lapses(SuiteRuns(base, joined, delivered), reading.change.renamed, reading.is_edited)
    if (apart is None or apart.complete) and all(lapse != "tests_changed" for lapse, _ in found):
        return joined
    # A file may fail for lack of its neighbours, so only a whole run counts against the work.
    return reading.run(whole)


def _apart(reading: Reading, command: str, only: Selection | None) -> Way | None:
    """Return the way to run the base's copies of the changed files of tests, or of all if what they share changed."""
    change, whole = reading.change, Way(command=command, tree="base_tests", only=only)
    if not change.test_side_changed:
        return whole  # which is the run as delivered
    base = run_on_the_base(reading, command, only)
    reported = {case.file for case in base.cases}
    if only or change.support or not reported or "" in reported or base.broke_off or base.load_errors:
        return whole
    files = {path for path in reported if path in change.tests or reading.file(path).shares_changed_test}
    # A new file may patch the code as it is imported. So the nearest tests also run without it, where that is quick.
    nearest = set(nearest_files(reading, base))
    if can_run_twice(reading, base, sum(case.file in nearest for case in base.cases)):
        files |= nearest
    return whole.model_copy(update={"only": Selection(files=tuple(sorted(files)))}) if files else None


def _failures(reading: Reading, suite: SuiteCommand, runs: SuiteRuns, only: Selection | None) -> Iterator[Found]:
    rows = lapses(runs, reading.change.renamed, reading.is_edited)
    if suite.added:  # the base has no such suite, so it speaks only for the files that it names, and for itself
        files = {case.file for case in runs.base.cases}
        red = [case for lapse, case in rows if case.id == EXIT_STATUS and lapse != "tests_changed"]
        rows = [(lapse, case) for lapse, case in rows if case.file and (lapse == "regression" or case.file in files)]
        rows += [("regression", case) for case in red]
    allowed = [case for lapse, case in rows if lapse == "tests_changed" and _may_change(reading, case)]
    yield from (Found("allowed", case, runs.new_code.log) for case in allowed)
    excused = {case.id for case in allowed}
    rows = [(lapse, case) for lapse, case in rows if lapse != "tests_changed" or case.id not in excused]

    causes = _causes(reading, Way(command=suite.command, tree="result", only=only), runs, rows)
    inherited = []
    for lapse, case in sorted(rows, key=lambda row: (row[0], row[1].id) not in causes):
        cause = causes.get((lapse, case.id))
        log = (runs.new_code if lapse == "tests_changed" else runs.delivered).log
        is_the_bases = not (reading.is_edited(case) or (suite.added and case.id == EXIT_STATUS))
        if cause == "chance":
            yield Found("flaky", case, log)
        elif lapse == "tests_changed":
            yield Found("changed", case, log)
        elif (cause == "old_failure" and is_the_bases) or (lapse == "inherited" and cause is None):
            inherited.append(case)
        else:
            yield Found("regressions", case, log)
    yield from _on_both_trees(reading, suite, runs, inherited)


def _on_both_trees(reading: Reading, suite: SuiteCommand, runs: SuiteRuns, failed: Sequence[Case]) -> Iterator[Found]:
    on_base, log = as_on_the_base(runs, reading.change.renamed), runs.delivered.log
    asserted = {c.id: on_base[c.id] for c in failed if c.assertion and c.id in on_base and on_base[c.id].assertion}
    behave_otherwise = held_back_by_the_sandbox(reading, suite.command, runs.base, list(asserted.values()))
    held_back = {test for test, case in asserted.items() if case in behave_otherwise}
    inherited = asserted.keys() - held_back
    for case in failed:
        is_a_red_status_beside_a_report = case.id == EXIT_STATUS and runs.base.cases and runs.delivered.cases
        if case.id in inherited or is_a_red_status_beside_a_report:
            yield Found("inherited", case, log)
        elif case.id == EXIT_STATUS:
            yield Found("unjudged", case, log, "report")
        else:
            yield Found("unjudged", case, log, "sandbox" if case.id in held_back else "error" if case.name else "load")
    if runs.red_on_both and suite.has_several_steps:
        yield Found("unjudged", Case(id=EXIT_STATUS, status="failed"), log, "steps")


def _skips(reading: Reading, suite: SuiteCommand, runs: SuiteRuns, only: Selection | None) -> Iterator[Found]:
    held_back = {case.id for case in _held_back_skips(reading, suite.command, runs.base)}
    on_base = {case.id for case in runs.base.cases if case.status == "skipped"}
    for case in runs.new_code.cases:
        if case.status == "skipped" and case.id in held_back:
            yield Found("unjudged", case, runs.delivered.log, "sandbox")
        elif case.status == "skipped" and case.id in on_base:
            yield Found("skipped", case, "")


def _held_back_skips(reading: Reading, command: str, base: CheckRun) -> list[Case]:
    skipped = [case for case in base.cases if case.status == "skipped"] if reading.change.reaching else []
    return held_back_by_the_sandbox(reading, command, base, skipped)


def _repeated(reading: Reading, suite: SuiteCommand, runs: SuiteRuns, only: Selection | None) -> Iterator[Found]:
    made = [] if only else repeats_of(reading, suite.command)
    for case, cause, run in failures_in_repeats(reading, made, runs):
        yield Found("flaky" if cause == "chance" else "regressions", case, run.log)


def repeats_of(reading: Reading, command: str) -> list[Repeat]:
    """The base's run names the files, so the repeats need not wait for the result's."""
    suite = run_on_the_base(reading, command)
    if suite.broke_off or not (suite.passed() or suite.is_green):
        suite = reading.run(Way(command=command, tree="result"))
    has_passes_to_doubt = not suite.broke_off and (suite.is_green or suite.passed())
    if not (has_passes_to_doubt and reading.change.reaching):
        return []
    return repeats(reading, command, suite, _apart(reading, command, None))


def _causes(
    reading: Reading, way: Way, runs: SuiteRuns, rows: Sequence[tuple[Lapse, Case]]
) -> dict[tuple[Lapse, str], FailureCause]:
    """Rerun the failures that might be chance, and return the cause of each."""
    delivered = Pair(reading, way, runs.delivered, runs.base)
    new_code = Pair(reading, way.model_copy(update={"tree": "base_tests"}), runs.new_code, runs.base)

    def of(*wanted: Lapse) -> list[Case]:
        return [case for lapse, case in rows if lapse in wanted]

    def of_a_pair(pair: Pair) -> dict[str, FailureCause]:
        if pair is new_code:
            return _unless_certain(pair, of("tests_changed"), "change", "old_failure")
        return _unless_certain(pair, [*of("regression"), *_passing_after_all(pair, of("inherited"))], "change")

    as_delivered, as_the_base_had_them = each(of_a_pair, (delivered, new_code))
    found = ((lapse, c.id, as_the_base_had_them if lapse == "tests_changed" else as_delivered) for lapse, c in rows)
    return {(lapse, test): causes[test] for lapse, test, causes in found if test in causes}


def _unless_certain(pair: Pair, cases: Sequence[Case], *settled_by: FailureCause) -> dict[str, FailureCause]:
    """A load error, a skip and a test that is gone are no chance. They settle the verdict, so nothing is rerun."""
    may_be_chance = all(
        case.status == "failed" and (case.name or (case.id == EXIT_STATUS and not pair.after.cases)) for case in cases
    )
    return causes_of_failures(pair, cases, settled_by) if may_be_chance else {}


def _passing_after_all(pair: Pair, inherited: Sequence[Case]) -> list[Case]:
    """Return those whose failure on the base was another one, and did not come again. A busy machine can cause that."""
    on_base = outcomes_in(pair.before) if inherited else {}
    doubtful = [c for c in inherited if c.name and c.id in on_base and on_base[c.id].message != c.message]
    again = pair.on_old_code(0, alone(doubtful)) if doubtful else {}
    return [case for case in doubtful if status_in(again, case) == "passed"]


def _may_change(reading: Reading, case: Case) -> bool:
    """Say whether `may_change_tests` covers the test's own file, or every change that could have affected it."""
    allowed, change = reading.terms.may_change_tests, reading.change
    prefix = "" if case.file in ("", ".") else f"{case.file}/"
    causes = [*(path for path in change.tests if path == case.file or path.startswith(prefix)), *change.support]
    return bool(case.file and matches(case.file, allowed)) or (
        bool(causes) and all(matches(p, allowed) for p in causes)
    )
