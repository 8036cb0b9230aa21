"""Running tests again on both trees, for as long as the rules of `chance.py` cannot tell chance from cause.

Tests are first run without the others, which is quick. Passing that way clears nothing: a test may depend on the
order of the suite, so only runs like the first one can show that its failure was chance.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from borneout.acceptance.records.outcomes import TimedOut
from borneout.acceptance.records.runs import Case, CheckRun, Selection
from borneout.acceptance.records.table import Way, alone
from borneout.acceptance.rules.chance import FailureCause, Outcomes, cause_of_failure
from borneout.acceptance.rules.reading import Reading, patience_after
from borneout.acceptance.rules.suite import outcomes_in

LONG_SECONDS = 60
WHOLE_RERUNS_OF_A_LONG_SUITE = 2
"""After these, a long suite is narrowed to the files of the tests in doubt."""
FIRST_RERUN = 5
"""One confirmed failure settles a verdict, so this many are rerun before the rest."""

ById = Mapping[str, Case]


@dataclass(frozen=True)
class Pair:
    """A command that has been run once on new code and once on the base's."""

    reading: Reading
    way: Way
    """How `after` was run. Reruns are numbered on from it."""
    after: CheckRun
    before: CheckRun

    def on_new_code(self, number: int, only: Selection | None) -> ById:
        way = self.way.model_copy(update={"only": only, "number": self.way.number + number})
        return outcomes_in(self.reading.run(way, patience_after(self.after)))

    def on_old_code(self, number: int, only: Selection | None) -> ById:
        way = Way(command=self.way.command, tree="base", only=only, number=number)
        return outcomes_in(self.reading.on_old_code(way, self.after))


def causes_of_failures(
    pair: Pair, failed: Sequence[Case], settled_by: Collection[FailureCause]
) -> dict[str, FailureCause]:
    """Return why each test failed on the new code. Once one has a cause in `settled_by`, the rest are left open."""
    causes: dict[str, FailureCause] = {}
    for cases, apart in ((failed[:FIRST_RERUN], True), (failed[FIRST_RERUN:], True), (failed, False)):
        if not any(cause in settled_by for cause in causes.values()):
            left = [case for case in cases if case.id not in causes]
            causes |= _rerun_until_clear(pair, left, settled_by, apart=apart)
    return causes


def status_in(outcomes: ById, case: Case) -> str | None:
    return outcomes[case.id].status if case.id in outcomes else None


def _rerun_until_clear(
    pair: Pair, failed: Sequence[Case], settled_by: Collection[FailureCause], *, apart: bool
) -> dict[str, FailureCause]:
    """Rerun the tests in rounds. One that is run `apart` is dropped as soon as it differs from its first runs."""
    first = outcomes_in(pair.before) if failed else {}
    on_result = {case.id: Outcomes(failed=1) for case in failed}
    on_base = {
        case.id: Outcomes() if status == "unrun" else Outcomes().plus(passed=status == "passed")
        for case in failed
        if (status := status_in(first, case)) not in (None, "skipped") and case.id not in pair.before.stuck
    }
    pending = [case for case in failed if case.name or not apart]
    causes: dict[str, FailureCause] = {}
    number = 0
    while pending and not any(cause in settled_by for cause in causes.values()):
        number += 1
        only = alone(pending) if apart else _as_at_first(pair, pending, number)
        after = pair.on_new_code(number, only)
        for case in pending:
            on_result[case.id] = on_result[case.id].plus(passed=status_in(after, case) == "passed")
        if apart:
            pending = [case for case in pending if status_in(after, case) == "failed"]

        # The base is asked only about a failure that has come again.
        if any(case.id in on_base and on_result[case.id].failed > 1 for case in pending):
            base_hangs = isinstance(pair.before.outcome, TimedOut)
            before = pair.on_old_code(number, alone(c for c in pending if c.id in on_base) if base_hangs else only)
            for test in on_base.keys() & {case.id for case in pending}:
                on_base[test] = on_base[test].plus(passed=test not in before or before[test].status != "failed")
            if apart:
                pending = [c for c in pending if (status_in(first, c), status_in(before, c)) != ("passed", "failed")]

        for case in pending:
            if cause := cause_of_failure(on_result[case.id], on_base.get(case.id)):
                causes[case.id] = cause
        pending = [case for case in pending if case.id not in causes]
    return causes


def _as_at_first(pair: Pair, cases: Sequence[Case], number: int) -> Selection | None:
    files = sorted({case.file for case in cases})
    is_long = pair.after.seconds > LONG_SECONDS and number > WHOLE_RERUNS_OF_A_LONG_SUITE
    return Selection(files=tuple(files)) if is_long and all(files) else pair.way.only
