"""Whether a replayed check depends on the change, and whose word it rests on.

A test counts when it passes on the result and did not pass on the base's code. It is `observed` only when the
controller saw the base's own copy of it pass on the new code; whatever needs the agent's test side is `derived`.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from borneout.acceptance.outcomes import Errored, Passed
from borneout.acceptance.policy import PROVENANCES, Provenance
from borneout.acceptance.records import Record
from borneout.acceptance.runs import Case, CaseStatus, CheckRun

Before = Literal["failed", "exit_status", "skipped", "load_error"]
"""How a test did without the change, from the strongest evidence to the weakest."""

_STRENGTH: tuple[Before | None, ...] = ("failed", "exit_status", "skipped", "load_error", None)
_COMPILED_TOGETHER = (".go", ".rs")
MAX_NAMED = 10


class Proof(Record):
    provenance: Provenance
    tests: tuple[str, ...]
    """The first few of those that carry the proof."""
    count: int
    before: Before | None = None
    """None for a refactor, which needs no failure."""


@dataclass(frozen=True)
class Witness:
    case: Case
    provenance: Provenance
    before: Before | None


@dataclass(frozen=True)
class Knowledge:
    """What the suite's runs and the diff say about a test."""

    on_base: dict[str, CaseStatus]
    on_new_code: dict[str, CaseStatus]
    """With the base's test side."""
    as_delivered: dict[str, CaseStatus]
    edited: Callable[[Case], bool]
    """The agent wrote or changed the test itself."""
    untouched: Callable[[Case], bool]
    """Neither its file nor anything that tests share was changed."""
    needs_new_file: Callable[[Case], bool]
    """It is in a file of code that the base lacks, or its own file names one."""


def witnesses_of_change(after: CheckRun, before: CheckRun | None, known: Knowledge, *, whole: bool) -> list[Witness]:
    """`before` is the check on the base's code with the result's test side, `whole` unless run on some files only."""
    statuses = {case.id: case.status for case in before.cases} if before else {}
    found = []
    for case in _standing(after, known):
        passed_on_base = known.on_base.get(case.id) == "passed"
        if known.on_base.get(case.id) == "failed" and known.on_new_code.get(case.id) == "passed":
            found.append(Witness(case, "observed", "failed"))
            continue
        how = _how_before(case, statuses.get(case.id), before, known) if before else None
        # An old test that passed may fail here only for lack of its neighbours, or for a line at its file's top.
        if how and (not passed_on_base or (whole and how != "load_error") or known.edited(case)):
            found.append(Witness(case, "derived" if passed_on_base else _class_of(case, known), how))
    return found


def witnesses_of_refactor(after: CheckRun, known: Knowledge) -> list[Witness]:
    return [Witness(case, _class_of(case, known), None) for case in _standing(after, known)]


def failed_by_exit_status(before: CheckRun) -> bool:
    """For a check with no per-test report. A program that could not start says nothing about the code."""
    outcome = before.outcome
    return "signal" in outcome.cause if isinstance(outcome, Errored) else not isinstance(outcome, Passed)


def best(witnesses: Iterable[Witness]) -> list[Witness]:
    """Those of the best class, the strongest first."""
    ordered = sorted(witnesses, key=lambda w: (PROVENANCES.index(w.provenance), _STRENGTH.index(w.before)))
    return [witness for witness in ordered if witness.provenance == ordered[0].provenance]


def proof_of(witnesses: Iterable[Witness], shown: Callable[[str], str]) -> Proof | None:
    if not (chosen := best(witnesses)):
        return None
    names = list(dict.fromkeys(witness.case.id for witness in chosen))
    tests = tuple(map(shown, names[:MAX_NAMED]))
    return Proof(provenance=chosen[0].provenance, tests=tests, count=len(names), before=chosen[0].before)


def _standing(after: CheckRun, known: Knowledge) -> Iterator[Case]:
    """A test that passes only the way that the agent calls it, and fails in the suite, proves nothing."""
    return (case for case in after.passed() if known.as_delivered.get(case.id) != "failed")


def _class_of(case: Case, known: Knowledge) -> Provenance:
    return "observed" if known.on_new_code.get(case.id) == "passed" or known.untouched(case) else "derived"


def _how_before(case: Case, status: CaseStatus | None, before: CheckRun, known: Knowledge) -> Before | None:
    if status == "failed" or status == "skipped":
        return status
    if status == "passed":
        return None
    errors = [error for error in before.load_errors if error.covers(case.file)]
    own = any(error.scope == case.file for error in errors) or (errors and case.file.endswith(_COMPILED_TOGETHER))
    return "load_error" if own or ((errors or status is None) and known.needs_new_file(case)) else None
