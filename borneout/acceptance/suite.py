"""Telling a regression from a changed test and an inherited failure.

Three runs of one suite decide: on the base, on the result's code with the base's test side, and on the result as
delivered. A load error and a run that broke off stand in the table as tests of their own. Where the base's outcome
is not known, the test counts as having passed there.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from borneout.acceptance.outcomes import Passed, TimedOut
from borneout.acceptance.reasons import Detail
from borneout.acceptance.records import Record
from borneout.acceptance.runs import Case, CheckRun

Row = Literal["regression", "tests_changed", "inherited"]

EXIT_STATUS = "(the suite's exit status)"
BROKE_OFF = "(the run broke off before its report was complete)"
DOES_NOT_LOAD = " (does not load)"


class Named(Detail):
    """Some tests of one kind. `tests` names the first few."""

    count: int = 0


class SuiteFindings(Record):
    commands: tuple[str, ...] = ()
    passed: int = 0
    regressions: Named = Named.model_construct()
    changed: Named = Named.model_construct()
    inherited: Named = Named.model_construct()
    flaky: Named = Named.model_construct()
    allowed: Named = Named.model_construct()
    """Changed tests that `may_change_tests` covers."""
    timed_out: Detail | None = None
    broken: Detail | None = None
    """The policy's own `suite` could not run."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class SuiteRuns:
    base: CheckRun
    new_code: CheckRun
    delivered: CheckRun


def table(runs: SuiteRuns, renamed: Mapping[str, str], edited: Callable[[Case], bool]) -> list[tuple[Row, Case]]:
    """A row for each test that needs one. `renamed` maps a result's path to the base's."""
    base, new_code = _cases(runs.base), _cases(runs.new_code)
    delivered = _under_old_ids(_cases(runs.delivered), new_code, renamed)
    rows: list[tuple[Row, Case]] = []
    for old_id, case in delivered.items():
        if case.status == "failed":
            inherited = _failed_on_base(old_id, case, base, runs.base) and not (case.name and edited(case))
            rows.append(("inherited" if inherited else "regression", case))

    unloaded = {error.scope for error in runs.delivered.load_errors} | {
        error.scope for error in runs.new_code.load_errors
    }
    cut_short = bool(unloaded) or any(case.status == "failed" for case in delivered.values())
    for case in _not_passing(base, new_code, delivered, runs):
        now, before = delivered.get(case.id), base.get(case.id)
        if now and now.status == "failed":
            continue
        if case.status == "unrun" and (any(_under(case.file, scope) for scope in unloaded) or BROKE_OFF in new_code):
            continue  # the load error or the broken run has the row
        if case.status == "unrun" and now and (now.status == "passed" or (now.status == "unrun" and cut_short)):
            if now.status == "unrun" and before and before.status == "passed" and not _has_regression(rows):
                rows.append(("regression", case))  # an inherited failure now stops the run sooner
            continue
        if case.id == EXIT_STATUS and runs.new_code.cases:
            continue  # a coverage floor, say, which the old tests cannot meet on new code
        by_the_code = case.status != "failed" and (now.status if now else "unrun") == case.status
        passed_before = not _failed_on_base(case.id, case, base, runs.base)
        rows.append(("regression" if by_the_code and passed_before and case.file else "tests_changed", case))
    return rows


def usable(run: CheckRun) -> bool:
    """Whether a run says anything at all about the code."""
    return bool(run.cases or run.load_errors) or (run.runner is None and run.outcome.kind != "error")


def status_in(run: CheckRun, case: Case) -> str:
    """For a stand-in, absence is a pass."""
    stand_in = case.id in (EXIT_STATUS, BROKE_OFF) or case.id.endswith(DOES_NOT_LOAD)
    found = next((other for other in run.cases if other.id == case.id), None) if not stand_in else None
    if stand_in:
        return "failed" if case.id in _cases(run) or BROKE_OFF in _cases(run) else "passed"
    return found.status if found else "unrun"


def _has_regression(rows: list[tuple[Row, Case]]) -> bool:
    return bool(rows) and rows[-1][0] == "regression"


def _cases(run: CheckRun) -> dict[str, Case]:
    cases = [*run.cases]
    cases += [Case(id=e.scope + DOES_NOT_LOAD, file=e.scope, status="failed", message=e.message) for e in run.load_errors]
    if (not run.complete and not run.load_errors) or isinstance(run.outcome, TimedOut):
        cases.append(Case(id=BROKE_OFF, status="failed"))
    elif not (isinstance(run.outcome, Passed) or run.no_tests or any(case.status == "failed" for case in cases)):
        cases.append(Case(id=EXIT_STATUS, status="failed"))
    return {case.id: case for case in cases}


def _failed_on_base(test: str, case: Case, base: dict[str, Case], run: CheckRun) -> bool:
    if test == EXIT_STATUS:
        return not isinstance(run.outcome, Passed | TimedOut)
    if test in base:
        return base[test].status == "failed" or (base[test].status == "unrun" and BROKE_OFF not in base)
    return bool(case.name) and any(error.covers(case.file) for error in run.load_errors)


def _not_passing(
    base: dict[str, Case], new_code: dict[str, Case], delivered: dict[str, Case], runs: SuiteRuns
) -> Iterator[Case]:
    """The base's tests that do not pass on the new code, unless the base skipped them too. Missing ones are unrun."""
    on_base_skipped = {case.file for case in base.values() if case.status == "skipped" and not case.name}
    for case in new_code.values():
        before = base.get(case.id)
        if case.status == "skipped" and before is None and case.name:
            continue  # the base never got far enough to skip it
        if case.status != "passed" and not (case.status != "failed" and before and before.status != "passed"):
            yield case
        elif case.status == "skipped" and before and before.status == "failed":
            yield case
    # Ids that come from the code, such as parameters or titles, may change with it. So may a doctest's home.
    functions = {(case.file, case.name) for case in new_code.values()}
    lost = Counter(case.file for case in runs.base.cases)
    lost.subtract(case.file for case in runs.new_code.cases)
    moved = {case.name for test, case in delivered.items() if test not in base and case.status == "passed"}
    for case in runs.base.cases:
        explained = (case.file, case.name) in functions or lost[case.file] <= 0 or case.file in on_base_skipped
        if case.id not in new_code and case.status in ("passed", "failed") and not (explained or case.name in moved):
            yield case.model_copy(update={"status": "unrun", "message": "It no longer runs."})


def _under_old_ids(delivered: dict[str, Case], old: dict[str, Case], renamed: Mapping[str, str]) -> dict[str, Case]:
    """Follow a renamed file, and a failure whose parametrized id was only renumbered."""
    cases = {}
    for case in delivered.values():
        cases[case.id.replace(case.file, renamed[case.file], 1) if case.file in renamed else case.id] = case
    gone: dict[tuple[str, str, str], list[str]] = {}
    for test, case in old.items():
        if case.status == "failed" and case.name and (test not in cases or cases[test].message != case.message):
            gone.setdefault((case.file, case.name, case.message), []).append(test)
    moves = {}
    for test, case in cases.items():
        twins = gone.get((renamed.get(case.file, case.file), case.name, case.message))
        if case.status == "failed" and twins and not (test in old and old[test].message == case.message):
            moves[test] = twins.pop(0)
    return {test: case for test, case in cases.items() if test not in moves} | {moves[t]: cases[t] for t in moves}


def _under(file: str, scope: str) -> bool:
    return scope in (".", file) or file.startswith(f"{scope}/")
