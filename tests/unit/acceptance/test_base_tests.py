import itertools

import pytest

from borneout.acceptance.records.outcomes import Errored, TimedOut
from borneout.acceptance.records.runs import Case, CheckRun
from borneout.acceptance.records.table import Command, FileFacts, SuiteCommand
from borneout.acceptance.rules.suite import BROKE_OFF, EXIT_STATUS
from borneout.acceptance.rules.suite_findings import is_known_failure
from tests.unit.acceptance.test_suite import DIED, FLOOR, GREEN, RED, run
from tests.unit.acceptance.worlds import EDITS_TESTS, judged, named, proof

MISSING = CheckRun(outcome=Errored(cause="not found"))
NO_TESTS = RED.model_copy(update={"runner": "pytest", "no_tests": True})
LATE = CheckRun(outcome=TimedOut(seconds=1800), runner="pytest", complete=False)
LOCAL = {"can_run_as_caller": True}

# On the base; on the result; the findings.
SUITES = {
    "all hold": ("+a -b", "+a +b", ""),
    "a test breaks": ("+a", "-a", "regressions:a"),
    "an assertion fails on both trees": ("-a", "-a", "inherited:a"),
    "an error fails it on both trees, whatever its words": ("-a=OddError", "-a=OddError", "unjudged:a"),
    "it never really ran on the base": ("-a=OSError", "-a", "unjudged:a"),
    "an old assertion becomes an error": ("-a", "-a=TypeError", "unjudged:a"),
    "the change does away with the need": ("-a=OSError", "+a", ""),
    "a skip, whatever its words": ("~a=DATABASE_URL", "~a=DATABASE_URL", ""),
    "a file that never loads": ("+a !u.py", "+a !u.py", "unjudged:u.py (does not load)"),
    "a run that always breaks off": (run("+a").model_copy(update={"complete": False}),) * 2
    + (f"unjudged:{BROKE_OFF}",),
    "a red base with no report": (RED, RED, f"unjudged:{EXIT_STATUS}"),
    "a coverage floor that the base misses too": (FLOOR, FLOOR, f"inherited:{EXIT_STATUS}"),
    "it loads on neither tree": ("!t.py", "!t.py", "broken"),
    "what loads is only skipped": ("!t.py ~u.py::a", "!t.py ~u.py::a", "broken"),
    "its program is missing": (MISSING, MISSING, "broken"),
    "its runner never reports": (DIED.model_copy(update={"outcome": RED.outcome}),) * 2 + ("broken",),
    "the change mends it": ("!t.py", "+a", ""),
    "the first test does not load": (NO_TESTS, "!t.py", "regressions:t.py (does not load)"),
    "it has no tests": (NO_TESTS, NO_TESTS, ""),
    "the result hangs": ("+a", LATE, "timed_out"),
    "the base hangs": (LATE, "+a", ""),
}


@pytest.mark.parametrize(("base", "result", "expected"), SUITES.values(), ids=SUITES.keys())
def test_what_a_suite_finds(base, result, expected):
    assert named(judged(base=base, result=result)[0]) == expected


def test_an_unjudged_test_needs_no_person_once_it_is_listed_or_out_of_reach():
    world = {"base": "-a=OSError +b", "result": "-a=OSError +b"}
    assert named(judged(policy={"known_failures": ["t.py::*"]}, **world)[0]) == "known:a"
    assert named(judged(change={"reaching": {}}, **world)[0]) == "inherited:a"
    assert 'known_failures = ["t.py::a"]' in judged(**world)[0].suite.unjudged.policy_lines


@pytest.mark.parametrize(
    ("pattern", "listed"), [("t.py", True), ("*::a[1]", True), ("t.py::a[*", True), ("t.py::a", False)]
)
def test_only_a_star_is_special_in_known_failures(pattern, listed):
    assert is_known_failure(Case(id="t.py::a[1]", file="t.py", status="failed"), [pattern]) is listed


# In the sandbox; as the caller; in the sandbox without its neighbours; the findings.
AS_CALLER = {
    "a skip that runs for the caller": ("~a +b", "+a", "~a", "unjudged:a"),
    "a skip that runs and fails for the caller": ("~a +b", "-a", "~a", "unjudged:a"),
    "a skip for everyone": ("~a +b", "~a", "~a", ""),
    "an assertion that holds for the caller": ("-a +b", "+a", "-a", "unjudged:a"),
    "an assertion that fails for everyone": ("-a +b", "-a", "-a", "inherited:a"),
    "an assertion that holds whenever it runs alone": ("-a +b", "+a", "+a", "inherited:a"),
}


@pytest.mark.parametrize(("here", "there", "apart", "expected"), AS_CALLER.values(), ids=AS_CALLER.keys())
def test_whether_the_sandbox_holds_a_test_back(here, there, apart, expected):
    assert named(judged(table=LOCAL, base=here, result=here, as_caller=there, base_apart=apart)[0]) == expected


def test_only_the_bases_own_suite_runs_as_the_caller_and_only_on_the_base():
    world = {"base": "~a -b=KeyError", "result": "~a -b=KeyError", "call_base": "~a -b", "call_result": "~a +b"}
    _, table = judged("call", table=LOCAL, **world)
    assert {(row.way.command, row.way.tree) for row in table.rows if row.way.how == "as_caller"} == {("suite", "base")}


def test_a_fleet_says_that_it_did_not_try_the_skipped_tests():
    findings, table = judged(base="~a +b", result="~a +b")
    assert all(row.way.how == "plain" for row in table.rows) and "skipped tests" in findings.suite.notes[0]


def whole_runs(table):
    return sorted(row.way.tree for row in table.rows if row.way.only is None)


def test_only_the_changed_files_of_the_bases_tests_run_apart():
    findings, table = judged(change=EDITS_TESTS, base="+a +u.py::b", result="+a +c +u.py::b", base_tests="+a +u.py::b")
    assert (named(findings), findings.suite.passed, whole_runs(table)) == ("", 2, ["base", "result"])


def test_all_of_the_bases_tests_run_apart_when_what_they_share_changed():
    change = EDITS_TESTS | {"support": ("conftest.py",)}
    findings, table = judged(change=change, base="+a +u.py::b", result="+a +u.py::b", base_tests="+a -u.py::b")
    assert named(findings) == "changed:u.py::b" and "base_tests" in whole_runs(table)


@pytest.mark.parametrize(("whole", "expected"), [("-a +u.py::b", "changed:a"), ("+a +u.py::b", "")])
def test_a_changed_file_that_fails_apart_counts_only_if_it_fails_beside_the_others(whole, expected):
    world = {"base": "+a +u.py::b", "result": "+a +u.py::b", "base_tests_apart": "-a", "base_tests": whole}
    assert named(judged(change=EDITS_TESTS, edited="a", **world)[0]) == expected


def test_a_new_file_that_hides_a_regression_nearby_is_found_out():
    change = EDITS_TESTS | {"added": ("t.py",)}
    findings, _ = judged(change=change, base="+u.py::b", result="+a +u.py::b", base_tests="-u.py::b")
    assert named(findings) == "changed:u.py::b"


def test_a_test_may_change_where_the_task_allows_it():
    world = {"change": EDITS_TESTS, "edited": "a", "base": "+a", "result": "+a", "base_tests": "-a"}
    assert named(judged(task={"may_change_tests": ["t.py"]}, **world)[0]) == "allowed:a"


def repeats_in(table):
    return [row.way.only for row in table.rows if row.way.tree == "result" and row.way.number]


def taking(whole, part):
    tests = "+a +u.py::b " + " ".join(f"+far.py::t{number}" for number in range(98))
    return lambda way: run("+a" if way.only else tests).model_copy(update={"seconds": part if way.only else whole})


@pytest.mark.parametrize(
    ("whole", "part", "policy", "count"),
    [(8, 0.1, {}, 6), (8, 1, {}, 3), (8, 2, {}, 1), (100, 1, {}, 10), (8, 1, {"repeat_seconds": 20}, 20)],
)
def test_the_nearest_files_are_repeated_for_a_tenth_of_the_suite_or_three_seconds(whole, part, policy, count):
    files = {"t.py": FileFacts(nearness=2), "u.py": FileFacts(), "far.py": FileFacts()}
    _, table = judged(policy=policy, table={"files": files}, base=taking(whole, part), result=taking(whole, part))
    assert [only.files for only in repeats_in(table)] == [("t.py",)] * count


def test_a_test_that_fails_in_a_repeat_is_a_regression():
    turns = itertools.cycle(["-a", "+a"])
    assert named(judged(base="+a", result="+a", result_apart=lambda way: next(turns))[0]) == "regressions:a"


@pytest.mark.parametrize(("part", "count"), [(0.1, 5), (1, 2), (2, 0)])
def test_the_run_of_the_bases_copies_is_one_of_the_repeats(part, count):
    files = {"t.py": FileFacts(nearness=2), "u.py": FileFacts(), "far.py": FileFacts()}
    _, table = judged(change=EDITS_TESTS, table={"files": files}, base=taking(8, part), result=taking(8, part))
    assert len(repeats_in(table)) == count


def test_repeats_that_slow_down_still_keep_to_their_time():
    def slowing(way):
        return taking(200, 1 if way.number < 2 else 3)(way)

    files = {"t.py": FileFacts(nearness=2), "u.py": FileFacts(), "far.py": FileFacts()}
    _, table = judged(table={"files": files}, base=slowing, result=slowing)
    assert sum(row.run.seconds for row in table.rows if row.way.number) == 19


def test_a_failure_among_the_bases_copies_is_not_forgotten_when_their_whole_run_passes():
    turns = itertools.cycle(["-a", "+a"])
    world = {"base": "+a", "result": "+a", "base_tests": "+a", "base_tests_apart": lambda way: next(turns)}
    assert named(judged(change=EDITS_TESTS, policy={"repeat_seconds": 0.5}, **world)[0]) == "regressions:a"


def test_a_test_that_needs_its_neighbours_costs_no_whole_run():
    findings, table = judged(base="+a", result="+a", base_apart="-a", result_apart="-a")
    assert (named(findings), whole_runs(table)) == ("", ["base", "result"])


def two_suites(folder="fuzz", **keys):
    commands = {"suite": Command(shown="suite", is_suite=True), "other": Command(shown="other", folder=folder)}
    return {"commands": commands, "suites": [SuiteCommand(command="suite"), SuiteCommand(command="other", **keys)]}


# The broken suite; the changed path and its language; whether the change needs it.
BROKEN = {
    "a fuzz project beside the change": (two_suites(), {"shop.py": ".py"}, False),
    "a change inside it": (two_suites(), {"fuzz/a.py": ".py"}, True),
    "the policy states it": (two_suites(stated=True), {"shop.py": ".py"}, True),
    "another runner tests that language": (two_suites("."), {"shop.py": ".py"}, False),
    "another runner tests another language": (two_suites("."), {"shop.js": ".js"}, True),
}


@pytest.mark.parametrize(("table", "reaching", "is_needed"), BROKEN.values(), ids=BROKEN.keys())
def test_whether_a_change_needs_a_suite_that_loads_nowhere(table, reaching, is_needed):
    world = {"base": "+a", "result": "+a", "other_base": "!.", "other_result": "!."}
    assert named(judged(change={"reaching": reaching}, table=table, **world)[0]) == "broken" * is_needed


@pytest.mark.parametrize(("result", "expected"), [(RED, f"regressions:{EXIT_STATUS}"), (GREEN, "")])
def test_a_suite_that_the_change_added_must_pass_whatever_the_base_did(result, expected):
    table = {"suites": [SuiteCommand(command="suite", added=True)]}
    assert named(judged(table=table, base=RED, result=result)[0]) == expected


def test_an_old_failure_in_one_step_leaves_the_later_steps_unjudged():
    table = {"suites": [SuiteCommand(command="suite", has_several_steps=True)]}
    assert named(judged(table=table, base="-a", result="-a")[0]) == f"inherited:a unjudged:{EXIT_STATUS}"


# The suite on the base and on the result; the cited runner on both; the findings; whether `a` is a proof.
THE_AGENTS_WAY = {
    "it needs the agent's variable": ("-a=KeyError", "-a=KeyError", "-a=0!=180", "+a", "", True),
    "its file needs it to load": ("!t.py +u.py::b", "!t.py +u.py::b", "-a", "+a", "", True),
    "every file needs it": ("!t.py", "!t.py", "-a", "+a", "", True),
    "it needs it once past the bug": ("-a=0!=180", "-a=KeyError", "-a=0!=180", "+a", "", True),
    "the variable is its input": ("-a=200!=180", "-a=200!=180", "-a=0!=180", "+a", "", True),
    "the variable switches the fix on": ("-a=0!=180", "-a=160!=180", "-a=0!=180", "+a", "inherited:a", False),
    "it switches an error off": ("-a=ValueError", "-a=ValueError", "-a=ValueError", "+a", "unjudged:a", False),
}


@pytest.mark.parametrize("row", THE_AGENTS_WAY.values(), ids=THE_AGENTS_WAY.keys())
def test_a_cited_runner_has_a_say_on_what_the_suite_cannot_judge(row):
    *runs, expected, proves = row
    findings, _ = judged("call", **dict(zip(("base", "result", "call_base", "call_result"), runs, strict=True)))
    assert (named(findings), bool(proof(findings))) == (expected, proves)


def test_a_narrow_citation_hides_no_regression_in_a_file_that_only_its_runner_loads():
    commands = {
        "suite": Command(shown="suite", is_suite=True),
        "call": Command(shown="call", widened="wide"),
        "wide": Command(shown="wide"),
    }
    world = {"base": "!t.py", "result": "!t.py", "call_base": "-a", "call_result": "+a"}
    findings, _ = judged("call", table={"commands": commands}, wide_base="-a +b", wide_result="+a -b", **world)
    assert named(findings) == "regressions:b"


def test_a_bent_test_that_no_suite_runs_is_still_seen():
    world = {"base": "+u.py::b", "result": "+u.py::b", "call_base": "-a", "call_result": "+a", "call_base_tests": "-a"}
    findings, _ = judged("call", EDITS_TESTS, edited="a", call_without_change="-a", **world)
    assert named(findings) == "changed:a"
