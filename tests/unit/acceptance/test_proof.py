import itertools

import pytest

from borneout import Policy, Task
from borneout.acceptance.judging import next_runs
from borneout.acceptance.records.outcomes import Errored, Failed, Passed, TimedOut
from borneout.acceptance.records.runs import CheckRun
from borneout.acceptance.records.table import CitedCall, CitedCheck, Command, FileFacts, Row, Way
from borneout.acceptance.rules.sealed_task import settle
from tests.unit.acceptance.test_suite import GREEN, RED, run
from tests.unit.acceptance.worlds import EDITS_TESTS, judged, proof


def compiler(log):
    return CheckRun(outcome=Failed(exit_code=2), log=log)


def stopped(text, *stuck):
    return run(text).model_copy(update={"outcome": TimedOut(seconds=300), "complete": False, "stuck": stuck})


def proven(runs, before, diff=""):
    """`runs` has the suite on the base, on the new code and as delivered, between bars. The suite is cited."""
    base, base_tests, result = runs.split("|")
    last = run(result).cases[-1]
    change = EDITS_TESTS | {"tests": (last.file,), "changed_tests": None, "support": ("conftest.py",)}
    world = {"base": base, "base_tests": base_tests, "result": result, "without_change": before}
    table = {"inside_new_code": (last.id,) * ("new" in diff)}
    found = proof(judged("suite", change, edited=last.id * ("edited" in diff), table=table, **world)[0])
    return found and (found.provenance, found.before)


# The suite; the check without the change; what the diff says; how the last test as delivered counts.
CHANGES = {
    "the base's test turns green": ("-a|+a|+a", "-a", "", ("observed", "failed")),
    "it was green already": ("+a|+a|+a", "+a", "", None),
    "a new test fails before": ("+b|+b|+b +a", "+b -a", "edited", ("derived", "failed")),
    "a new test passes before": ("+b|+b|+b +a", "+b +a", "edited", None),
    "it skipped before": ("~a|+a|+a", "~a", "", ("observed", "skipped")),
    "an old test gains an assertion": ("+a|+a|+a", "-a", "edited", ("derived", "failed")),
    "a new test's own file does not load": ("||+a", "!t.py", "edited", ("derived", "load_error")),
    "an old test's file gains an import": ("+a|+a|+a", "!t.py", "", None),
    "an old test moves behind a new import": ("+u.py::a|+u.py::a|+a", "!t.py", "", None),
    "another file does not load": ("||+a", "?a !u.py", "edited", None),
    "a shared file does not load for a new test": ("||+a", "!.", "edited", ("derived", "load_error")),
    "a shared file does not load for an old test": ("+a|+a|+a", "!.", "", None),
    "its package does not compile": ("||+m/T.java::a", "!m/", "", ("derived", "load_error")),
    "a linter names it first": ("||+p/t.go::a", compiler("vet: ./t.go:6:12: undefined"), "", ("derived", "load_error")),
    "it is inside new code": ("+b|+b|+b +a", "+b", "edited new", ("derived", "load_error")),
    "the compiler blames it": ("||+out/t.js::a", compiler("src/t.ts(3,9): error TS1"), "", ("derived", "load_error")),
    "the compiler blames another": ("||+out/t.js::a", compiler("src/not.ts(3,9): error TS1"), "", None),
    "it stays stuck on the base": ("?a|+a|+a", stopped("?a", "t.py::a"), "", ("observed", "timed_out")),
    "it was only running at the stop": ("?a|+a|+a", stopped("?a"), "", None),
}


@pytest.mark.parametrize(("runs", "before", "diff", "expected"), CHANGES.values(), ids=CHANGES.keys())
def test_what_shows_that_the_change_matters(runs, before, diff, expected):
    assert proven(runs, before, diff) == expected


def test_an_old_test_that_fails_only_for_lack_of_its_neighbours_proves_nothing():
    world = {"base": "+a", "result": "+a", "without_change": "+a", "without_change_apart": "-a"}
    assert proof(judged("suite", EDITS_TESTS, **world)[0]) is None


def test_a_test_outside_the_suite_that_is_as_the_base_had_it_is_observed():
    findings, _ = judged("call", base="+u.py::b", result="+u.py::b", call_base="-a", call_result="+a")
    assert proof(findings).provenance == "observed"


def test_a_refactor_needs_no_failure_and_takes_its_best_class():
    calls = [CitedCall(number=1, checks=[CitedCheck(forms=["suite"])], kinds=["refactor"])]
    findings, _ = judged(change=EDITS_TESTS, table={"calls": calls}, base="+a", base_tests="+a", result="+a +b")
    found, _ = findings.calls[1].proofs["refactor"]
    assert (found.provenance, found.tests, found.before) == ("observed", ("t.py::a",), None)


def shortfall(findings):
    reason = findings.calls[1].shortfall
    return proof(findings) is None and f"{reason.code}: {reason.message}"


def test_a_change_of_comments_alone_proves_nothing_whatever_a_test_reads():
    findings, _ = judged("suite", {"only_comments_changed": True}, base="-a", result="+a")
    assert "Only comments changed" in shortfall(findings)


def test_only_outcomes_that_differ_are_called_so():
    turns = itertools.cycle(["-a", "+a"])
    flaky, _ = judged("suite", base="-a", base_apart=lambda way: next(turns), result="+a")
    once, _ = judged("suite", base=lambda way: "+a" if way.number else "-a", result="+a")
    assert "differing outcomes" in shortfall(flaky) and "Run again, t.py::a did not fail" in shortfall(once)


def test_the_repeats_count_towards_the_proof():
    _, table = judged("suite", base="-a", result="+a")
    assert not [row for row in table.rows if row.way.tree == "result" and row.way.only and row.way.only.cases]
    _, table = judged(
        "suite", table={"files": {"t.py": FileFacts()}}, policy={"repeat_seconds": 0}, base="-a", result="+a"
    )
    assert len([row for row in table.rows if row.way.tree == "result"]) == 3


def test_a_proof_waits_for_no_run_once_the_whole_suite_has_ended():
    world = {"base": "+a", "result": "+a +b", "without_change": "+a -b", "policy": {"repeat_seconds": 0.5}}
    commands = {
        "suite": Command(shown="suite", is_suite=True, has_own_test_side=True),
        "call": Command(shown="call", names_changed_test=True, has_own_test_side=True),
    }
    findings, table = judged("call", EDITS_TESTS, edited="b", table={"commands": commands}, **world)
    whole = Way(command="suite", tree="result")
    terms = settle(Task(goal="Fix it."), Policy(repeat_seconds=0.5))
    (third_pass,) = [row.way for row in table.rows if row.way.tree == "result" and row.way.number]
    before = table.model_copy(update={"rows": [row for row in table.rows if row.way not in (whole, third_pass)]})
    assert proof(findings) and set(next_runs(before, terms)) == {whole, third_pass}


def trapped(text, entered=None, not_made=""):
    made = run(text).model_copy(update={"entered": entered})
    return lambda way: Row(way=way, run=made, trapped=("shop.py: discount",), not_made=not_made)


# The run on the trapped tree; what the proof says was not checked, or None if it falls.
TRAPS = {
    "it fails in a trap": (trapped("-a", "in_check"), ""),
    "it passes, and enters no trap": (trapped("+a"), None),
    "it expects an error": (trapped("+a", "in_check"), ""),
    "another test explains the entry": (trapped("+a -b", "in_check"), None),
    "it needs data that was put back": (trapped("-a"), ""),
    "only a migration enters a trap": (trapped("+a", "elsewhere"), "in a service or a build"),
    "the tree does not build": (trapped("!t.py"), "did not get as far"),
    "no trap could be set": (trapped(RED, not_made="no parser reads C"), "no parser reads C"),
}


@pytest.mark.parametrize(("on_trapped", "not_checked"), TRAPS.values(), ids=TRAPS.keys())
def test_whether_the_proof_runs_the_change(on_trapped, not_checked):
    findings, _ = judged("suite", base="-a", result="+a", trapped=on_trapped)
    if not_checked is None:
        assert shortfall(findings).startswith("change_not_exercised: t.py::a passed without running")
    else:
        assert not_checked in proof(findings).not_checked and bool(not_checked) == bool(proof(findings).not_checked)


@pytest.mark.parametrize(("on_base", "proves"), [((), False), (("OSError: port 81",), True), (("KeyError",), False)])
def test_an_unhandled_error_counts_unless_the_base_has_it(on_base, proves):
    base = run("-a").model_copy(update={"unhandled": on_base})
    result = run("+a").model_copy(update={"unhandled": ("OSError: port 80",)})
    assert bool(proof(judged("suite", base=base, result=result)[0])) is proves


# What is known of the command; how it ends without the change; its proof.
PROGRAMS = {
    "the base's script fails before": ({"script": "old.sh"}, RED.outcome, ("observed", "exit_status")),
    "the agent's script": ({"script": "shop.py"}, RED.outcome, ("derived", "exit_status")),
    "an inline program": ({"is_inline": True}, RED.outcome, ("derived", "exit_status")),
    "it only prints": ({"can_fail": False}, RED.outcome, None),
    "it passes before": ({}, Passed(), None),
    "it cannot start before": ({}, Errored(cause="not found"), None),
    "it hangs before": ({}, TimedOut(seconds=300), ("observed", "timed_out")),
}


@pytest.mark.parametrize(("facts", "before", "expected"), PROGRAMS.values(), ids=PROGRAMS.keys())
def test_a_check_with_no_report_proves_by_its_exit_status(facts, before, expected):
    table = {"commands": {"suite": Command(shown="suite"), "call": Command(shown="call", **facts)}}
    world = {"call_base": CheckRun(outcome=before), "call_result": GREEN, "trapped": trapped(RED, "in_check")}
    found = proof(judged("call", table=table, base="+a", result="+a", **world)[0])
    assert (found and (found.provenance, found.before)) == expected
