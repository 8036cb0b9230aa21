"""Whether a replayed check depends on the change, and whose word it rests on.

A test counts when it passes on the result and did not pass on the base's code. It is `observed` only when the
controller saw the base's own copy of it pass on the new code; whatever needs the agent's test side is `derived`.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from borneout.acceptance.outcomes import Errored, Passed
from borneout.acceptance.policy import PROVENANCES, Provenance
from borneout.acceptance.records import Record
from borneout.acceptance.runs import Case, CaseStatus, CheckRun
from borneout.acceptance.suite import SuiteRuns

Before = Literal["failed", "exit_status", "skipped", "load_error", "timed_out"]
"""How a test did without the change, from the strongest evidence to the weakest."""

_STRENGTH: tuple[Before | None, ...] = ("failed", "exit_status", "skipped", "load_error", "timed_out", None)
_COMPILED_TOGETHER = (".go", ".rs")
_COMPILER_ERROR = re.compile(r"(?<![\w.-])([\w.-]{1,200})\.\w{1,5}[(:]\d+[,:\d)]*:? (?:- )?error\b")
_NUMBER = re.compile(r"-?\d[\d.]*")
MAX_NAMED = 10


class Proof(Record):
    provenance: Provenance
    tests: tuple[str, ...]
    """The first few of those that carry the proof."""
    count: int
    before: Before | None = None
    """None for a refactor, which needs no failure."""


@dataclass(frozen=True)
class ProvingTest:
    case: Case
    provenance: Provenance
    before: Before | None


class Diff(Protocol):
    """What the two trees say about a test."""

    def edited(self, case: Case) -> bool:
        """The agent wrote or changed the test itself."""

    def untouched(self, case: Case) -> bool:
        """Neither its file nor anything that tests share was changed."""

    def needs_new_code(self, case: Case) -> bool:
        """It is written inside code that the base lacks, or its file names a module that the base lacks."""


@dataclass(frozen=True)
class SuiteResults:
    """What the suites' runs and the diff say about a test."""

    diff: Diff
    on_base: dict[str, CaseStatus]
    on_new_code: dict[str, CaseStatus]
    """With the base's test side."""
    discredited: set[str]
    """Tests that pass only the way that the agent calls them."""
    moved: set[str]
    """The names of tests that passed on the base, and are no longer where they were."""

    @classmethod
    def of(cls, diff: Diff, suites: Sequence[SuiteRuns], plain: Sequence[SuiteRuns] = ()) -> "SuiteResults":
        """Where `suites` disagree, the first wins. `plain` are the same ones without the agent's variables."""
        base, delivered = _by_id(runs.base for runs in suites), _by_id(runs.delivered for runs in suites)
        failing = {test for test, case in delivered.items() if case.status == "failed"}
        return cls(
            diff,
            on_base={test: case.status for test, case in base.items()},
            on_new_code={test: case.status for test, case in _by_id(runs.new_code for runs in suites).items()},
            discredited=failing | {test for runs in plain for test in _switched_on(base, runs)},
            moved={case.name for test, case in base.items() if case.status == "passed" and test not in delivered},
        )


def proving_tests_of_change(
    after: CheckRun, before: CheckRun | None, known: SuiteResults, *, whole: bool
) -> list[ProvingTest]:
    """`before` is the check on the base's code with the result's test side, `whole` unless run on some files only."""
    statuses = {case.id: case.status for case in before.cases} if before else {}
    blamed = _blamed(before) if before else set()
    found = []
    for case in _standing(after, known):
        on_base = known.on_base.get(case.id)
        if on_base == "failed" and known.on_new_code.get(case.id) == "passed":
            found.append(ProvingTest(case, "observed", "failed"))
            continue
        how = _how_before(case, statuses.get(case.id), before, blamed, known) if before else None
        if on_base == "passed":
            # It may fail here only for lack of its neighbours, or for a line at its file's top.
            if how and ((whole and how != "load_error") or known.diff.edited(case)):
                found.append(ProvingTest(case, "derived", how))
        elif how and not (how == "load_error" and case.name in known.moved and not known.diff.edited(case)):
            found.append(ProvingTest(case, _class_of(case, known), how))
    return found


def proving_tests_of_refactor(after: CheckRun, known: SuiteResults) -> list[ProvingTest]:
    return [ProvingTest(case, _class_of(case, known), None) for case in _standing(after, known)]


def failed_by_exit_status(before: CheckRun) -> bool:
    """For a check with no per-test report. A program that could not start says nothing about the code."""
    outcome = before.outcome
    return "signal" in outcome.cause if isinstance(outcome, Errored) else not isinstance(outcome, Passed)


def best(proving: Iterable[ProvingTest]) -> list[ProvingTest]:
    """Those of the best class, the strongest first."""
    ordered = sorted(proving, key=lambda w: (PROVENANCES.index(w.provenance), _STRENGTH.index(w.before)))
    return [test for test in ordered if test.provenance == ordered[0].provenance]


def proof_of(proving: Iterable[ProvingTest], shown: Callable[[str], str]) -> Proof | None:
    if not (chosen := best(proving)):
        return None
    names = list(dict.fromkeys(test.case.id for test in chosen))
    tests = tuple(map(shown, names[:MAX_NAMED]))
    return Proof(provenance=chosen[0].provenance, tests=tests, count=len(names), before=chosen[0].before)


def _by_id(runs: Iterable[CheckRun]) -> dict[str, Case]:
    return {case.id: case for run in reversed(list(runs)) for case in run.cases}


def _switched_on(base: dict[str, Case], plain: SuiteRuns) -> Iterator[str]:
    """The agent's variables made no difference to these on the base, and without them they fail as they did."""
    plain_base = {case.id: case.message for case in plain.base.failed()}
    for case in plain.delivered.failed():
        before = base.get(case.id)
        unmoved = before and before.status == "failed" and before.message == plain_base.get(case.id)
        if unmoved and _NUMBER.sub("", case.message) == _NUMBER.sub("", plain_base[case.id]):
            yield case.id


def _standing(after: CheckRun, known: SuiteResults) -> Iterator[Case]:
    return (case for case in after.passed() if case.id not in known.discredited)


def _class_of(case: Case, known: SuiteResults) -> Provenance:
    return "observed" if known.on_new_code.get(case.id) == "passed" or known.diff.untouched(case) else "derived"


def _how_before(
    case: Case, status: CaseStatus | None, before: CheckRun, blamed: set[str], known: SuiteResults
) -> Before | None:
    if status == "failed" or status == "skipped":
        return status
    if status == "passed":
        return None
    errors = [error for error in before.load_errors if error.covers(case.file)]
    own = any(error.scope == case.file for error in errors) or (errors and case.file.endswith(_COMPILED_TOGETHER))
    own = own or (status is None and case.file.rpartition("/")[2].rpartition(".")[0] in blamed)
    return "load_error" if own or ((errors or status is None) and known.diff.needs_new_code(case)) else None


def _blamed(run: CheckRun) -> set[str]:
    """The stems of the files in which a compiler found errors. A runner only ever sees what they are compiled to."""
    return set() if isinstance(run.outcome, Passed) else set(_COMPILER_ERROR.findall(run.log))
