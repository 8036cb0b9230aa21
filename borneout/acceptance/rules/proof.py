"""The rules for whether a replayed check depends on the change, and whose word it rests on.

A test counts when it passes on the result and did not pass on the base's code. It is `observed` only when the
controller saw the base's own copy of it pass on the new code; whatever needs the agent's test side is `derived`.
A run that the controller stopped is no failure, but for a test that stays stuck at a far longer limit.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from borneout.acceptance.records.outcomes import Errored, Failed, Passed, TimedOut
from borneout.acceptance.records.policy import PROVENANCES, Provenance
from borneout.acceptance.records.replays import Before, Proof
from borneout.acceptance.records.runs import Case, CaseStatus, CheckRun
from borneout.acceptance.rules.chance import without_numbers
from borneout.acceptance.rules.reading import Reading
from borneout.acceptance.rules.suite import SuiteRuns

_STRENGTH: tuple[Before | None, ...] = ("failed", "exit_status", "skipped", "load_error", "timed_out", None)
_COMPILER_ERROR = re.compile(r"(?<![\w.-])([\w.-]{1,200})\.\w{1,5}[(:]\d+[,:\d)]*:? (?:- )?error\b")
_PLACE = re.compile(r"(?<![\w.-])([\w.-]{1,200})\.\w{1,5}[(:]\[?\d")
MAX_NAMED = 10


@dataclass(frozen=True)
class ProvingTest:
    case: Case
    provenance: Provenance
    before: Before | None
    not_checked: str = ""


@dataclass(frozen=True)
class SuiteResults:
    """What the suites' runs say about a test."""

    on_base: dict[str, Case]
    pass_as_the_base_had_them: set[str]
    discredited: set[str]
    """Tests that pass only the way that the agent calls them, or only sometimes."""
    moved: set[str]
    """The names of tests that passed on the base, and are no longer where they were."""
    unhandled_on_base: set[str]
    """The errors that nothing handled on the base, without their numbers."""

    @classmethod
    def of(cls, suites: Sequence[SuiteRuns], discredited: Iterable[str]) -> "SuiteResults":
        """Where the suites disagree, the first wins."""
        base, delivered = _by_id(runs.base for runs in suites), _by_id(runs.delivered for runs in suites)
        return cls(
            on_base=base,
            pass_as_the_base_had_them={case.id for runs in suites for case in runs.new_code.passed()},
            discredited=set(discredited),
            moved={case.name for test, case in base.items() if case.status == "passed" and test not in delivered},
            unhandled_on_base=_unhandled(runs.base for runs in suites),
        )

    @classmethod
    def so_far(cls, on_base: Sequence[CheckRun]) -> "SuiteResults":
        """Before the suites have ended on the result, the work gets the benefit of the doubt."""
        base = _by_id(on_base)
        return cls(base, set(base), set(), set(), _unhandled(on_base))

    def class_of(self, case: Case, reading: Reading) -> Provenance:
        return "observed" if case.id in self.pass_as_the_base_had_them or reading.is_untouched(case) else "derived"

    def standing(self, run: CheckRun) -> list[Case]:
        return [case for case in run.passed() if case.id not in self.discredited]

    def new_unhandled_errors(self, run: CheckRun) -> list[str]:
        return [error for error in run.unhandled if without_numbers(error) not in self.unhandled_on_base]


def turned_green(after: CheckRun, known: SuiteResults) -> list[ProvingTest]:
    """Return the tests that failed in the base's suite, and that now pass as the base had them."""
    failed = {test for test, case in known.on_base.items() if case.status == "failed"}
    turned = failed & known.pass_as_the_base_had_them
    return [ProvingTest(case, "observed", "failed") for case in known.standing(after) if case.id in turned]


def needing_the_change(
    reading: Reading, after: CheckRun, before: CheckRun, known: SuiteResults, *, whole: bool
) -> list[ProvingTest]:
    """Return the tests that pass in `after` and not in `before`.

    `before` is the check on the base's code with the result's test side. It is `whole` unless it was narrowed.
    """
    statuses, blamed = {case.id: case.status for case in before.cases}, _blamed(before)
    found = []
    for case in known.standing(after):
        how = _how_before(reading, case, statuses.get(case.id), before, blamed)
        if how is None:
            continue
        if case.id in known.on_base and known.on_base[case.id].status == "passed":
            # It may fail here only for lack of its neighbours, or for a line at its file's top.
            if (whole and how != "load_error") or reading.is_edited(case):
                found.append(ProvingTest(case, "derived", how))
        elif not (how == "load_error" and case.name in known.moved and not reading.is_edited(case)):
            found.append(ProvingTest(case, known.class_of(case, reading), how))
    return found


def before_without_report(before: CheckRun) -> Before | None:
    """Return how a check with no per-test report did on the base's code, if that shows anything.

    A program that could not start says nothing about the code.
    A check that has a report there and none on the result did not run its tests on the result.
    """
    outcome = before.outcome
    if before.cases:
        return None
    if isinstance(outcome, TimedOut):
        return "timed_out"
    failed = "signal" in outcome.cause if isinstance(outcome, Errored) else isinstance(outcome, Failed)
    return "exit_status" if failed else None


def best(proving: Iterable[ProvingTest]) -> list[ProvingTest]:
    """Those of the best class, the strongest first."""
    ordered = sorted(proving, key=lambda w: (PROVENANCES.index(w.provenance), _STRENGTH.index(w.before)))
    return [test for test in ordered if test.provenance == ordered[0].provenance]


def proof_of(chosen: Sequence[ProvingTest]) -> Proof:
    names, first = list(dict.fromkeys(test.case.id for test in chosen)), chosen[0]
    return Proof(
        provenance=first.provenance,
        tests=tuple(names[:MAX_NAMED]),
        count=len(names),
        before=first.before,
        not_checked=first.not_checked if all(test.not_checked for test in chosen) else "",
    )


def _by_id(runs: Iterable[CheckRun]) -> dict[str, Case]:
    return {case.id: case for run in reversed(list(runs)) for case in run.cases}


def _unhandled(runs: Iterable[CheckRun]) -> set[str]:
    return {without_numbers(error) for run in runs for error in run.unhandled}


def _how_before(
    reading: Reading, case: Case, status: CaseStatus | None, before: CheckRun, blamed: set[str]
) -> Before | None:
    if status == "failed" or status == "skipped":
        return status
    if status == "passed":
        return None
    if isinstance(before.outcome, TimedOut):  # with no test found, it was stuck while it loaded them
        return "timed_out" if case.id in before.stuck or not before.cases else None
    errors = [error for error in before.load_errors if error.covers(case.file)]
    its_file_or_package_does_not_load = any(error.scope == case.file or error.whole_package for error in errors)
    its_fixture_does_not_load = bool(errors) and reading.is_edited(case)
    a_compiler_blames_its_file = status is None and case.file.rpartition("/")[2].rpartition(".")[0] in blamed
    it_needs_new_code = (bool(errors) or status is None) and reading.needs_new_code(case)
    whys = (its_file_or_package_does_not_load, its_fixture_does_not_load, a_compiler_blames_its_file, it_needs_new_code)
    return "load_error" if any(whys) else None


def _blamed(run: CheckRun) -> set[str]:
    """The stems of the files in which a compiler found errors. A runner only ever sees what they are compiled to.

    Where the run failed before any test, every place that its log names counts, whichever tool wrote it.
    """
    places = _COMPILER_ERROR if run.cases or run.load_errors else _PLACE
    return set() if isinstance(run.outcome, Passed) else set(places.findall(run.log))
