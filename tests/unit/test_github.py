"""What is taken from GitHub's answers, and what a reviewer is shown."""

import os
import subprocess
import sys

import pytest

from borneout import Report
from borneout.acceptance.records.following import FollowedTask
from borneout.client.commits import agents_subject
from borneout.github.api import pause_asked_for
from borneout.github.checks import end_of_log
from borneout.github.tickets import body_at, labelled_at, title_at
from borneout.reporting.for_reviewers import MAX_BODY, pull_request_body
from tests.support.fleet import eventually


def labelled(when, by, name="Agent"):
    return {"createdAt": when, "actor": by and {"login": by}, "label": {"name": name}}


LABELS = {
    "a maintainer's, in any case": ([labelled("2", "maintainer")], "2"),
    "a stranger's, or a deleted account's": ([labelled("2", "stranger"), labelled("3", None)], None),
    "another label": ([labelled("2", "maintainer", "bug")], None),
    "given again by a stranger": ([labelled("2", "maintainer"), labelled("5", "stranger")], "2"),
    "given again by a maintainer": ([labelled("2", "maintainer"), labelled("5", "maintainer")], "5"),
}


@pytest.mark.parametrize(("events", "when"), LABELS.values(), ids=LABELS.keys())
def test_only_a_maintainers_label_fixes_an_issues_text(events, when):
    assert labelled_at(events, "agent", lambda login: login == "maintainer") == when


def test_an_issues_text_is_the_one_from_before_the_label():
    renames = [{"createdAt": when, "previousTitle": f"until {when}"} for when in "357"]
    edits = [{"editedAt": "7", "diff": "third"}, {"editedAt": "5", "diff": None}, {"editedAt": "1", "diff": "first"}]
    assert [title_at(when, "now", renames) for when in "458"] == ["until 5", "until 5", "now"]
    assert [body_at(when, edits) for when in "1568"] == [None, "first", None, "third"]


LIMITS = {
    "retry-after": (403, {"retry-after": "7"}, "", 7),
    "none left": (403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "130"}, "", 30),
    "none left for GraphQL": (200, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "90"}, "", 1),
    "a secondary limit": (403, {"x-ratelimit-remaining": "9"}, "You have exceeded a secondary rate limit", 60),
    "no access": (403, {"x-ratelimit-remaining": "9"}, "Forbidden", None),
}


@pytest.mark.parametrize(("status", "headers", "message", "pause"), LIMITS.values(), ids=LIMITS.keys())
def test_a_rate_limit_says_how_long_to_wait(status, headers, message, pause):
    assert pause_asked_for(status, headers, message, now=100) == pause


def test_a_quiet_task_is_looked_at_more_seldom():
    task, pauses = FollowedTask(task_id="t", checkout="/"), []
    for _ in range(30):
        pauses.append((task := task.to("rest", "")).pause)
    assert pauses == sorted(pauses) and (pauses[0], pauses[-1]) == (45, 600)
    assert task.to("look", "").pause == 30 and task.to("rest", "", least_pause=3000).pause == 3000


def test_a_log_ends_at_its_last_error():
    log = "2026-01-01T00:00:00.1Z \x1b[31mFAILED\x1b[0m\n2026-01-01T00:00:01.1Z ##[error]Exit 1.\nClearing up.\n"
    assert end_of_log(log) == "FAILED\nExit 1."


SUBJECTS = {
    "proposed": ({"summary": 'Done. {"subject": "fix: it\\nmore"} {"1": {}}'}, "fix: it"),
    "committed": ({"calls": ["1 passed: git add . && git commit -am 'fix: it'", "2 passed: pytest"]}, "fix: it"),
    "one that would turn CI off": ({"summary": '{"subject": "fix: it [skip ci]"}'}, None),
    "not text": ({"summary": '{"subject": 3}'}, None),
}


@pytest.mark.parametrize(("facts", "subject"), SUBJECTS.values(), ids=SUBJECTS.keys())
def test_the_agent_may_name_its_commit(facts, subject):
    assert agents_subject(Report(verdict="accepted", **facts)) == subject


def test_a_body_keeps_others_words_as_text_and_fits():
    words = 'Fixes #9, @everyone: /srv/shop/a.py <!-- x -->\n```json\n{"1": {"tests_passed": ["pytest -q"]}}\n```'
    reasons = [{"code": "review_objected", "message": "See.", "log": "x" * 5000}] * 20
    report = Report(verdict="needs_approval", goal=words[:20], summary=words, repository="/srv/shop", reasons=reasons)
    body = pull_request_body(report, closes=3)
    assert [text for text in ("Fixes #9", "@everyone", "/srv", "<!--", "pytest") if text in body] == []
    assert "Closes #3." in body and "a.py" in body and len(body) <= MAX_BODY + 100


def test_gh_gets_its_whole_input_though_its_caller_is_killed(tmp_path):
    """Else it would open a pull request with no description."""
    gh = tmp_path / "gh"
    gh.write_text("#!/bin/sh\nkill -9 $PPID\ncat >partial\nmv partial heard\n")
    gh.chmod(0o755)
    code = "from borneout.github.api import GitHub; GitHub('.').gh('pr', 'create', stdin='é' * 60_000)"
    environ = os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environ).returncode == -9
    eventually((tmp_path / "heard").exists, "the end of the input")
    assert (tmp_path / "heard").stat().st_size == 120_000
