"""The search for the tests of a replayed check that need the change.

A long check is first run on the base's code with the changed tests alone. A test may fail that way for lack of its
neighbours, so it counts only if it passes the same way on the result. Every test that is found must then give the
same outcomes again, and must run the changed code.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from borneout.acceptance.records.policy import Kind, Provenance
from borneout.acceptance.records.reasons import Detail, Reason, some
from borneout.acceptance.records.runs import Case, CheckRun, Selection
from borneout.acceptance.records.table import Row, TreeName, Way, alone
from borneout.acceptance.rules.chance import PROOF_RUNS, Steadiness, steadiness
from borneout.acceptance.rules.exercise import exercising, not_exercised
from borneout.acceptance.rules.proof import (
    ProvingTest,
    SuiteResults,
    before_without_report,
    needing_the_change,
    turned_green,
)
from borneout.acceptance.rules.reading import Reading, each, meanwhile, patience_after
from borneout.acceptance.rules.reruns import ById, status_in
from borneout.acceptance.rules.suite import EXIT_STATUS, outcomes_in

CONFIRMED_AT_ONCE = 50
MOST_CONFIRMED = 500
_UNSTEADY = {
    "flaky": "A flaky test proves nothing, and repeated runs gave differing outcomes for {}.",
    "needs_neighbours": "Run again, {} did not fail without the change and pass with it, alone or beside the others.",
}


def can_prove(reading: Reading, kind: Kind) -> bool:
    """Whatever differs between two runs of the same code is chance, and a comment is no code."""
    return kind != "change" or (bool(reading.change.code) and not reading.change.only_comments_changed)


def first_run_without_the_change(reading: Reading, command: str) -> None:
    """Want the run with which the search will most likely begin."""
    if can_prove(reading, "change") and reading.commands[command].can_fail:
        reading.run(Way(command=command, tree="without_change", only=_selections(reading, command)[0]))


@dataclass
class ProofSearch:
    reading: Reading
    command: str
    after: CheckRun
    """The check's run on the result."""
    known: SuiteResults
    passes_to_come: int = 0
    """How many passes on the result a test is given in advance, for runs that have not ended."""
    is_narrowed: bool = False
    shortfalls: list[Reason] = field(default_factory=list)
    """Why tests that seemed to need the change prove nothing."""

    def proving_tests(self, kind: Kind) -> list[ProvingTest]:
        if not can_prove(self.reading, kind):
            if self.reading.change.code:
                self.shortfalls.append(Reason.of("passes_without_change", "Only comments changed in the code."))
            return []
        if not self.after.cases:
            found = self._by_exit_status(kind)
        elif kind == "refactor":
            standing = self.known.standing(self.after)
            found = [ProvingTest(case, self.known.class_of(case, self.reading), None) for case in standing]
        else:
            found = self._of_a_change()
        if found and (errors := self.known.new_unhandled_errors(self.after)):
            message = "The proving tests pass beside an error that nothing handled, and that the base lacks"
            detail = Detail(tests=tuple(test.case.id for test in found[:10]), log=self.after.log)
            self.shortfalls.insert(0, Reason.of("unhandled_error", f"{message}: {some(errors)}.", detail))
            return []
        return found

    def _of_a_change(self) -> list[ProvingTest]:
        old = turned_green(self.after, self.known)
        found = self._confirmed(old, "base", self.known.on_base)
        examined = {test.case.id for test in old}
        for only in _selections(self.reading, self.command):
            if any(test.provenance in self.reading.policy.provenance for test in found):
                break
            if only is None and self.is_narrowed:
                break
            before, more = self._needing_the_change(only)
            more = [test for test in more if test.case.id not in examined]
            examined |= {test.case.id for test in more}
            found += self._confirmed(more, "without_change", outcomes_in(before))
            if only is None and before.complete and not before.load_errors:
                break  # every test had its turn
        return found

    def _needing_the_change(self, only: Selection | None) -> tuple[CheckRun, list[ProvingTest]]:
        on_result = Way(command=self.command, tree="result", only=only)
        before = meanwhile(
            lambda: self.reading.on_old_code(on_result.model_copy(update={"tree": "without_change"}), self.after),
            lambda: self.reading.run(on_result),
        )
        tests = needing_the_change(self.reading, self.after, before, self.known, whole=only is None)
        if only and tests:
            passing = {case.id for case in self.reading.run(on_result).passed()}
            tests = [test for test in tests if test.case.id in passing]
        return before, tests

    def _by_exit_status(self, kind: Kind) -> list[ProvingTest]:
        command, change = self.reading.commands[self.command], self.reading.change
        case = Case(id=command.shown, file=command.script or "", status="passed")
        is_the_agents = change.test_side_changed or command.script in change.paths or command.is_inline
        provenance: Provenance = "derived" if is_the_agents else "observed"
        if kind == "refactor":
            return [ProvingTest(case, provenance, None)]
        if not command.can_fail:  # it fails on the base for any new name that it imports, and shows nothing by it
            return []
        before = self.reading.on_old_code(Way(command=self.command, tree="without_change"), self.after)
        how = before_without_report(before)
        return self._confirmed(
            [ProvingTest(case, provenance, how)] if how else [], "without_change", outcomes_in(before)
        )

    def _confirmed(self, tests: Sequence[ProvingTest], old_tree: TreeName, first: ById) -> list[ProvingTest]:
        """Return the tests that are steady and that run the change, from the first batch that has any."""
        for start in range(0, min(len(tests), MOST_CONFIRMED), CONFIRMED_AT_ONCE):
            if confirmed := self._of_one_batch(tests[start : start + CONFIRMED_AT_ONCE], old_tree, first):
                return confirmed
        return []

    def _of_one_batch(self, tests: Sequence[ProvingTest], old_tree: TreeName, first: ById) -> list[ProvingTest]:
        found = meanwhile(lambda: self._steadiness(tests, old_tree, first), lambda: self._trapped(tests))
        running_the_change = exercising(tests, self._trapped(tests))
        if confirmed := [test for test in running_the_change if found[self._stand_in(test).id] == "steady"]:
            return confirmed
        if not running_the_change:
            self.shortfalls.append(not_exercised(tests, self._trapped(tests)))
            return []
        how = found[self._stand_in(running_the_change[0]).id]
        names = [test.case.id for test in running_the_change if found[self._stand_in(test).id] == how]
        detail = Detail(tests=tuple(names[:10]))
        self.shortfalls.append(Reason.of("passes_without_change", _UNSTEADY[how].format(some(names)), detail))
        return []

    def _trapped(self, tests: Sequence[ProvingTest]) -> Row:
        """A trapped function may leave a test waiting for ever, so the run is stopped in the end."""
        way = Way(command=self.command, tree="trapped", only=alone(map(self._stand_in, tests)))
        return self.reading.row(way, patience_after(self.after))

    def _steadiness(self, tests: Sequence[ProvingTest], old_tree: TreeName, first: ById) -> dict[str, Steadiness]:
        """A load error does not come by chance, and a hang has been seen twice. Only their passes are repeated."""
        cases = list(map(self._stand_in, tests))
        doubtful = {self._stand_in(test).id for test in tests if test.before not in ("load_error", "timed_out")}

        def judged(some: Sequence[Case], only: Selection | None, numbers: range) -> dict[str, Steadiness]:
            on_old_code = numbers if any(case.id in doubtful for case in some) else range(0)
            on_result = self._numbers_for_the_result(some, only, numbers)
            ways = [Way(command=self.command, tree=old_tree, only=only, number=number) for number in on_old_code]
            ways += [Way(command=self.command, tree="result", only=only, number=number) for number in on_result]
            runs = each(self._outcomes, ways)
            befores, afters = runs[: len(on_old_code)], runs[len(on_old_code) :]
            return {
                case.id: steadiness(
                    first.get(case.id) if case.id in doubtful else None,
                    [run.get(case.id) for run in befores if case.id in doubtful],
                    [run.get(case.id) for run in afters],
                )
                for case in some
            }

        found = judged(cases, alone(cases), range(1, PROOF_RUNS))
        for doubt in ("unclear", "needs_neighbours"):
            left = [case for case in cases if found[case.id] == doubt]
            if left and "steady" not in found.values():
                again = judged(left, alone(left) if doubt == "unclear" else None, range(PROOF_RUNS, 2 * PROOF_RUNS))
                found |= {test: "steady" if how == "unclear" else how for test, how in again.items()}
        return found

    def _numbers_for_the_result(self, cases: Sequence[Case], only: Selection | None, numbers: range) -> Sequence[int]:
        """Every pass in the table counts, whatever it was run for. Only those that are missing are asked for."""
        if self.passes_to_come >= PROOF_RUNS:
            return ()
        if numbers.start >= PROOF_RUNS or not self.after.cases:
            return numbers
        runs = [outcomes_in(run) for run in self.reading.runs_on_the_result()]
        missing = PROOF_RUNS - self.passes_to_come - min(_passes(runs, case) for case in cases)
        ways = {number: Way(command=self.command, tree="result", only=only, number=number) for number in numbers}
        made = [number for number, way in ways.items() if self.reading.if_made(way)]
        return [*made, *[number for number in numbers if number not in made][: max(0, missing)]]

    def _outcomes(self, way: Way) -> ById:
        if way.tree == "result":
            return outcomes_in(self.reading.run(way, patience_after(self.after)))
        return outcomes_in(self.reading.on_old_code(way, self.after))

    def _stand_in(self, test: ProvingTest) -> Case:
        return test.case if self.after.cases else Case(id=EXIT_STATUS, status="passed")


def _passes(runs: Iterable[Mapping[str, Case]], case: Case) -> int:
    return sum(status_in(run, case) == "passed" for run in runs)


def _selections(reading: Reading, command: str) -> list[Selection | None]:
    """Return the ways to run a check on the base's code, the quickest first."""
    facts, changed = reading.commands[command], reading.change.changed_tests
    if changed is None or facts.is_script:
        return [None]
    return [None, changed] if facts.names_changed_test else [changed, None]
