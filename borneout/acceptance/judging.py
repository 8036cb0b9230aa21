"""The two functions that judge a table: which runs are still wanted, and what the runs come to.

    while wants := next_runs(table, terms):
        table = with_the_rows_of(wants)
    findings = judge(table, terms)

The gate turns the findings into reasons. A `first_look` asks only about the cited checks, and as quickly as it can, to
learn whether the attempt goes back to the agent anyway. It accepts nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from borneout.acceptance.records.policy import Kind
from borneout.acceptance.records.reasons import Detail, Reason
from borneout.acceptance.records.replays import Proof, Replayed
from borneout.acceptance.records.runs import Case, Selection
from borneout.acceptance.records.sealed_task import SealedTask
from borneout.acceptance.records.suites import SuiteFindings
from borneout.acceptance.records.table import CitedCall, Table
from borneout.acceptance.rules.all_suites import all_suites, compared_suites
from borneout.acceptance.rules.base_tests import Compared, repeats_of, run_on_the_base
from borneout.acceptance.rules.chance import PROOF_RUNS
from borneout.acceptance.rules.proof import ProvingTest, SuiteResults, best, proof_of
from borneout.acceptance.rules.proof_search import ProofSearch, first_run_without_the_change
from borneout.acceptance.rules.reading import Reading, Wanted, Wants, each, meanwhile
from borneout.acceptance.rules.repeats import files_to_repeat
from borneout.acceptance.rules.replay import Replay, fault_of, replays_of
from borneout.acceptance.rules.suite_findings import suite_findings

POSTPONED = "The whole suite was not waited for, since the attempt goes back to the agent."


@dataclass(frozen=True)
class CallFindings:
    replayed: Replayed
    proofs: dict[Kind, tuple[Proof, Sequence[Case]]] = field(default_factory=dict)
    shortfall: Reason | None = None
    """Why tests that fail without the change still prove nothing."""
    commands: str = ""
    log: str = ""


@dataclass(frozen=True)
class Findings:
    """Its texts are raw, and each `Detail` has a whole log."""

    calls: dict[int, CallFindings]
    suite: SuiteFindings


def next_runs(table: Table, terms: SealedTask, *, first_look: bool = False) -> Wants:
    try:
        judge(table, terms, first_look=first_look)
    except Wanted as wanted:
        return wanted.wants
    return {}


def judge(table: Table, terms: SealedTask, *, first_look: bool = False) -> Findings:
    """Return what a table shows. It raises `Wanted` while `next_runs` has any."""
    reading = Reading(table, terms)
    numbers = [call.number for call in table.calls]
    if first_look:
        found = each(lambda call: _before_the_suites(reading, call, PROOF_RUNS), table.calls)
        return Findings(dict(zip(numbers, found, strict=True)), SuiteFindings(postponed=True, notes=(POSTPONED,)))

    def replay_all() -> list[list[Replay]]:
        return each(lambda call: replays_of(reading, call), table.calls)

    def start_the_proofs() -> None:
        """Once the repeats have ended, a proving test can still count on one pass: that in the whole suite."""
        each(lambda suite: repeats_of(reading, suite.command), table.suites)
        each(lambda call: _before_the_suites(reading, call, 1), table.calls)

    def compare_the_suites() -> list[Compared]:
        return meanwhile(lambda: compared_suites(reading), start_the_proofs)

    replays = meanwhile(replay_all, compare_the_suites)
    cited = [(one.way.command, one.run) for of_a_call in replays for one in _tests(reading, of_a_call) if not one.fault]
    suites = all_suites(reading, compare_the_suites(), cited)
    lapsed = (found for one in suites.judged for found in one.found if found.kind not in ("changed", "allowed"))
    failing = (found.case.id for found in lapsed if found.case.status == "failed")
    known = SuiteResults.of([one.runs for one in suites.judged], failing)
    found = each(lambda pair: _of_a_call(reading, *pair, known), list(zip(table.calls, replays, strict=True)))
    return Findings(dict(zip(numbers, found, strict=True)), suite_findings(reading, suites))


def _before_the_suites(reading: Reading, call: CitedCall, passes_to_come: int) -> CallFindings:
    def start_the_proof() -> None:
        wanted = "change" in call.kinds and reading.change.changed_tests
        tests = [check.forms[0] for check in call.checks if wanted and not check.is_fallback]
        each(lambda one: first_run_without_the_change(reading, one), [t for t in tests if reading.commands[t].is_test])

    def known_so_far() -> SuiteResults:
        suites = [suite.command for suite in reading.table.suites if reading.change.paths and not suite.added]
        return SuiteResults.so_far(each(lambda suite: run_on_the_base(reading, suite), suites))

    replays = meanwhile(lambda: replays_of(reading, call, lambda one: _likeliest_tests(reading, one)), start_the_proof)
    if fault_of(reading, replays) or not call.kinds:
        return _of_a_call(reading, call, replays, SuiteResults.so_far(()))
    # Until the base's suites have ended, the search goes on as if none of their tests had failed.
    known = meanwhile(known_so_far, lambda: _of_a_call(reading, call, replays, SuiteResults.so_far(()), PROOF_RUNS))
    findings = _of_a_call(reading, call, replays, known, passes_to_come)
    if len(findings.proofs) < len(call.kinds) and any(one.way.only for one in replays):
        return _of_a_call(reading, call, replays_of(reading, call), known, passes_to_come)
    return findings


def _likeliest_tests(reading: Reading, command: str) -> Selection | None:
    """Of a whole suite, the first look runs the changed tests, or else the files of those that failed on the base."""
    if not reading.commands[command].is_suite:
        return None
    if reading.change.changed_tests:
        return reading.change.changed_tests
    suite = next((one.command for one in reading.table.suites if one.command == command), None)
    if suite is None:
        return None
    base = run_on_the_base(reading, suite)
    files = tuple(sorted({case.file for case in base.failed()}))
    return Selection(files=files) if files and all(files) else files_to_repeat(reading, base)


def _of_a_call(
    reading: Reading, call: CitedCall, replays: Sequence[Replay], known: SuiteResults, passes_to_come: int = 0
) -> CallFindings:
    if failed := fault_of(reading, replays):
        run = failed.run
        tests = [*(error.scope for error in run.load_errors), *(case.id for case in run.failed())]
        return CallFindings(Replayed(fault=failed.fault, detail=Detail(tests=tuple(tests[:10]), log=run.log)))
    sound = [one for one in _tests(reading, replays) if not one.fault]
    proofs: dict[Kind, tuple[Proof, Sequence[Case]]] = {}
    shortfalls: list[Reason] = []
    for kind in call.kinds:
        searches = [
            ProofSearch(reading, one.way.command, one.run, known, passes_to_come, bool(one.way.only)) for one in sound
        ]
        proving: list[ProvingTest] = []
        for search in searches:
            if not any(test.provenance == "observed" for test in proving):
                proving += search.proving_tests(kind)
        if chosen := best(proving):
            proofs[kind] = proof_of(chosen), [test.case for test in chosen]
        else:
            shortfalls += [reason for search in searches for reason in search.shortfalls]
    return CallFindings(
        Replayed(
            by_exit_status=any(one.run.runner is None for one in sound),
            old_failures=sum(one.old_failures for one in replays),
        ),
        proofs,
        shortfall=next(iter(shortfalls), None),
        commands="\n".join(reading.commands[one.way.command].shown for one in sound),
        log="\n".join(one.run.log for one in sound),
    )


def _tests(reading: Reading, replays: Sequence[Replay]) -> list[Replay]:
    return [one for one in replays if reading.commands[one.way.command].is_test]
