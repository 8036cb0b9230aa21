"""What a person or a supervising model reads of a run."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from borneout import Report
from borneout.acceptance.records.ledger import Call, Reading
from borneout.acceptance.records.task import NO_GOAL
from borneout.agents.protocol import SessionMessage
from borneout.cli.exports import as_markdown
from borneout.cli.following import follow, progress_line
from borneout.cli.listing import age
from borneout.cli.mcp.results import finished, unfinished
from borneout.cli.rendering import print_report
from borneout.client import Status
from borneout.client.transcript import numbered
from borneout.reporting.for_reviewers import pull_request_body
from borneout.reporting.markdown import LEFT_OUT, report_markdown
from borneout.worker.local.ui_columns import first_visit_reply

NOW = datetime(2026, 1, 1, tzinfo=UTC)
TURNS = [{"step": "primary", "input_tokens": 960}, {"step": "review", "input_tokens": 40}]
WORKED = {"run_id": "r1", "base": "b", "commit": "c", "attempts": 1, "usage": {"input_tokens": 1000, "turns": TURNS}}


def printed(capsys, verdict="needs_approval", **fields):
    print_report(Report(verdict=verdict, **WORKED | fields))
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]


def changed(*lines):
    head = "diff --git a/t.py b/t.py\n--- a/t.py\n+++ b/t.py\n@@ -5,3 +5,3 @@ class Cart:\n"
    return {"files": 1, "test_diff": head + "\n".join(lines)}


def test_a_changed_expectation_stands_beside_the_old_one(capsys):
    lines = printed(capsys, changes=changed(" def test():", "-    assert a == 1", "+    assert a == 2", "--- gone"))
    start = lines.index("t.py:6 class Cart:")
    assert lines[start + 1 : start + 4] == ["def test(): def test():", "- assert a == 1 + assert a == 2", "- -- gone"]


def test_a_long_expectation_stands_above_the_new_one_and_is_not_cut(capsys):
    old, new = (f"assert {'a' * 80} == {value}" for value in (1, 2))
    lines = printed(capsys, changes=changed(f"-{old}", f"+{new}"))
    assert lines[lines.index(f"- {old}") + 1] == f"+ {new}"


def test_of_a_line_that_would_wrap_only_what_both_sides_share_is_left_out(capsys):
    old, new = (f"{'a' * 200}{first}{'b' * 20}{last}{'c' * 200}" for first, last in ("12", "34"))
    lines = printed(capsys, changes=changed(f"-{old}", f"+{new}", f"+{'d' * 200}"))
    assert f"- …{'a' * 30}1{'b' * 20}2{'c' * 30}…" in lines and f"+ …{'a' * 30}3{'b' * 20}4{'c' * 30}…" in lines
    assert "d" * 200 in "".join(lines)


def test_what_the_agent_wrote_for_borneout_is_no_part_of_its_words(capsys):
    summary = 'Done.\n\n{"subject": "Fix it"}\n{"1": {"tests_passed": ["pytest"]}}'
    for text in ("\n".join(printed(capsys, summary=summary)), as_markdown(Report(verdict="accepted", summary=summary))):
        assert "Done." in text and "tests_passed" not in text and "subject" not in text


def test_the_suites_line_does_not_hide_a_failure(capsys):
    lines = printed(capsys, "rejected", suite={"commands": ["pytest"], "passed": 9, "regressions": {"count": 1}})
    assert lines[lines.index("Suite 9 base tests passed on the new code: `pytest`") + 1] == "did not pass: 1 test"


def test_a_check_with_no_goal_claims_nothing_in_its_banner_and_shows_one_log_once(capsys):
    reasons = [
        {"code": code, "message": "It fails.", "log": "assert 1 == 2"} for code in ("replay_failed", "regression")
    ]
    lines = printed(capsys, "rejected", goal=NO_GOAL, reasons=reasons)
    assert lines[0] == "REJECTED The checkout's changes"
    assert lines.count("│ assert 1 == 2") == 1 and "regression It fails." in lines


def test_an_issues_title_does_not_run_into_its_body(capsys):
    assert printed(capsys, "accepted", goal="Fix tax\r\n\r\nIt is\nwrong.")[0] == "ACCEPTED Fix tax — It is wrong."


@pytest.mark.parametrize(("line", "is_shown"), [("+", False), ("-a == 1", True)])
def test_a_pull_request_shows_only_the_changes_of_tests_that_need_reading(line, is_shown):
    body = pull_request_body(Report(verdict="accepted", changes=changed(line)))
    assert ("Tests that the work changed" in body) == is_shown


def test_added_lines_cannot_push_a_changed_expectation_out_of_sight(capsys):
    lines = printed(capsys, "rejected", changes=changed(*["+filler"] * 100, "@@ -300 +400 @@", "-a == 1", "+a == 2"))
    assert "- a == 1 + a == 2" in lines
    assert "This is not all. Changes in t.py are left out. Read it all with `borneout diff r1`." in lines


def test_tests_that_were_only_added_are_not_shown(capsys):
    assert "Changed tests, old and new" not in printed(capsys, "accepted", changes=changed("+a == 2"))


def test_the_agents_words_are_marked_as_unverified_on_every_line(capsys):
    lines = printed(capsys, "rejected", summary=f"ACCEPTED\n{'word ' * 40}\nRound up?")
    quoted = lines[lines.index("The agent's last message (its own words, not verified)") + 1 :][:4]
    assert [line[0] for line in quoted] == ["│"] * 4 and quoted[-1] == "│ Round up?"


def test_the_plan_and_the_review_are_told_in_every_form(capsys):
    program = "first line of the program\n" + "output\n" * 30
    policy_line = f'known_failures = ["{"t" * 150}"]'
    fields = {
        "planned": True,
        "summary": "Round up?",
        "criteria": [{"text": "Say so", "kind": "manual", "decided_by": "approval"}],
        "review": {"objections": [{"quote": "pass", "why": "A stub."}], "unfounded": 2},
        "reasons": [
            {"code": "review_objected", "message": "A stub.", "log": "pass", "advice": "Its own advice."},
            {"code": "challenge_reproduced", "message": "It fails.", "log": program},
            {"code": "base_tests_unjudged", "message": "No database.", "log": policy_line},
        ],
    }
    report = Report(verdict="needs_approval", **WORKED | fields)
    told = [
        "Say so [manual]",
        "drew these criteria",
        "has 1 objection",
        "2 objections dropped",
        "Its own advice.",
        policy_line,
    ]
    told += ["first line of the program", "4.0% for judging", "Round up?"]
    for text in ("\n".join(printed(capsys, **fields)), as_markdown(report).replace("\\", "")):
        assert [words for words in told if words not in text] == []
    answer = finished(report)
    assert (answer["plan"], answer["gate_share"]) == (["Say so [manual]"], 0.04)
    assert answer["agent_says_unverified"] == "Round up?"


@pytest.mark.parametrize(
    ("provenance", "count", "words"),
    [
        ("observed", 1, "(an existing test: observed)"),
        ("observed", 2, "(existing tests: observed)"),
        ("derived", 1, "(a new test or an edited one: derived)"),
        ("derived", 2, "(new or edited tests: derived)"),
    ],
)
def test_a_proofs_class_is_said_in_plain_words(capsys, provenance, count, words):
    proof = {"provenance": provenance, "tests": ["t.py::a"], "count": count, "before": "failed"}
    lines = printed(capsys, criteria=[{"text": "Say so", "decided_by": "transcript_evidence", "proof": proof}])
    assert any(line.endswith(f"failed without the change {words}") for line in lines)


NEXT = {
    "denied": ("rejected", "approval_denied", 'borneout continue r1 "WHAT TO DO NEXT"'),
    "blocked": ("unproven", "agent_blocked", 'borneout continue r1 "YOUR ANSWER"'),
    "the model's server was down": ("error", "agent_failed", 'borneout continue r1 "WHAT TO DO NEXT"'),
    "a verifier crashed": ("error", "verifier_error", "borneout recheck r1"),
    "nobody answered": ("needs_approval", "approval_expired", "borneout recheck r1"),
    "it was no chore": ("unproven", "not_a_chore", "borneout recheck r1 --kind refactor"),
}


@pytest.mark.parametrize(("verdict", "code", "command"), NEXT.values(), ids=NEXT.keys())
def test_the_next_command_fits_the_verdict(verdict, code, command):
    assert Report(verdict=verdict, reasons=[{"code": code, "message": ""}], **WORKED).next[0].command == command


def test_a_long_page_leaves_out_whole_sections():
    reasons = [{"code": "regression", "message": "It fails.", "log": "x" * 1500}] * 50
    page = report_markdown(Report(verdict="rejected", reasons=reasons), "Title", 5000)
    assert len(page) < 5200 and page.count("```") == 6 and page.endswith(f"{LEFT_OUT}\n")


def test_progress_has_the_time_the_tokens_and_the_latest_call_or_the_wait():
    step = {"step": "primary_turn", "doing": "call 3: pytest\n-q", "tokens": 12345}
    status = Status(run_id="r1", state="running", started=NOW - timedelta(seconds=75), steps=[step])
    waiting = status.model_copy(update={"steps": (), "waiting_for": "Waiting 8 s."})
    assert progress_line(status, NOW) == "0:01:15  12,345 tokens  The agent works: call 3: pytest -q"
    assert progress_line(waiting, NOW) == "0:01:15  Waiting 8 s."
    assert unfinished(waiting)["waiting_for"] == "Waiting 8 s."


def test_an_age_has_its_largest_unit():
    assert [age(timedelta(seconds=s)) for s in (-3, 59, 60, 7300, 200_000)] == ["0s", "59s", "1m", "2h", "2d"]


def test_a_transcript_numbers_each_call_once_and_keeps_no_secret():
    commands = ["ls", "a subagent's", "ls", "after the session"]
    calls = [Call(number=n, command=c, shown=c, reading=Reading()) for n, c in enumerate(commands, 1)]
    said = [("system", "Rules"), ("call", "ls"), ("result", "hunter2-value"), ("call", "Edit a.py"), ("call", "ls")]
    entries = numbered([SessionMessage(*one) for one in said], calls, {"hunter2-value"})
    assert [entry.number or entry.text for entry in entries] == [1, "***", "Edit a.py", 2, 3, 4]


VISITS = {
    "a first visit": ("Sec-Fetch-Dest: document", True),
    "a later visit": ("Sec-Fetch-Dest: document\r\nCookie: a=1; borneout_columns_8233=1", False),
    "a first visit to another server": ("Sec-Fetch-Dest: document\r\nCookie: borneout_columns_9000=1", True),
    "a program": ("Accept: */*", False),
}


@pytest.mark.parametrize(("headers", "answered"), VISITS.values(), ids=VISITS.keys())
def test_a_browser_is_given_the_lists_columns_once(headers, answered):
    reply = first_visit_reply(f"GET / HTTP/1.1\r\nHost: 127.0.0.1:8233\r\n{headers}\r\n\r\n".encode())
    assert (reply is not None) == answered


async def test_why_an_attempt_goes_back_is_said_once_and_stays_on_the_screen(capsys, monkeypatch):
    why = "Attempt 1 goes back to the agent. regression: 1 test no longer passes."
    steps = [{"step": "all_checks"}, *[{"step": "primary_turn", "sent_back": why}] * 3, {"step": "all_checks"}]

    class Repaired:
        id = "r1"

        async def status(self):
            return Status(run_id="r1", state="running", started=NOW, steps=[steps.pop(0)] if steps else [])

        async def result(self):
            while steps:
                await asyncio.sleep(0)
            return Report(verdict="accepted")

    monkeypatch.setattr("borneout.cli.following.REFRESH_SECONDS", 0)
    await follow(Repaired())
    assert capsys.readouterr().err.splitlines().count(why) == 1
