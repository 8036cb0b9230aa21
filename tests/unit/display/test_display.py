"""No control or direction character reaches a person as such, whatever a report holds."""

import json
import re
import unicodedata
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.table import Table

from borneout import Report
from borneout.cli.exports import as_junit, as_markdown
from borneout.cli.rendering import print_report
from borneout.cli.session import tell
from borneout.cli.terminal import console, say
from borneout.display import markdown_block, markdown_line, one_line, printable

HOSTILE = "a\x1b[2K\x1b[8m\r\x08\x9b\u202e\u2066\u200f\u2028\x00z"
DIRECTIONS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}
NAMED = {"tests": [HOSTILE], "count": 1}
REPORT = Report.model_validate(
    {
        "verdict": "needs_approval",
        "reasons": [{"code": HOSTILE, "message": HOSTILE, "tests": [f"test {HOSTILE}"], "log": HOSTILE}],
        "criteria": [{"text": HOSTILE, "decided_by": "transcript_evidence"}],
        "verifiers": [{"name": HOSTILE, "outcome": "error", "cause": HOSTILE}],
        "suite": {"commands": [HOSTILE], "inherited": NAMED, "changed": NAMED},
        "changes": {"files": 1, "paths": [HOSTILE], "test_diff": f"-{HOSTILE}\n+b", "dependencies": [HOSTILE]},
        "subtasks": [{"name": HOSTILE, "run_id": HOSTILE, "verdict": "accepted"}],
        "approval": {"approved": True, "by": HOSTILE, "why": HOSTILE, "tree": "t"},
        "notes": [HOSTILE],
        **dict.fromkeys(("run_id", "goal", "base", "commit", "summary", "trace_url"), HOSTILE),
    }
)


def unsafe_in(text):
    return {
        character
        for character in text
        if (unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") and character not in "\n\t")
        or unicodedata.bidirectional(character) in DIRECTIONS
        or character in "\u200e\u200f\u061c"
    }


def test_every_control_and_direction_character_is_spelt_out():
    assert unsafe_in(printable("".join(map(chr, range(0x10000))))) == set()
    assert printable("a\x1b[8m\tb\r\nשמש 👩‍💻") == "a\\u001b[8m\tb\nשמש 👩‍💻"


@given(st.text(st.sampled_from(f'{HOSTILE}\\"\n')))
def test_json_keeps_its_meaning(text):
    assert json.loads(printable(json.dumps(text, ensure_ascii=False))) == text


def test_a_name_notifies_nobody():
    assert markdown_line("Ask @owner of left-pad@2") == "Ask @&#8288;owner of left-pad@2"


def test_a_line_is_cut_after_it_is_spelt_out():
    assert one_line("a\n  b\x1b[2K", 10) == "a b\\u001b…"


MARKDOWN = {
    "emphasis, a link and a tag": ("*a* [b](c) <d>", r"\*a\* \[b\](c) \<d\>"),
    "a list": ("- a\n1. b", r"\- a 1\. b"),
    "a bare address": ("http://a.test www.a.test", r"http\://a.test www\.a.test"),
    "a sentence": ("Fix it: now, well-formed.", "Fix it: now, well-formed."),
}


@pytest.mark.parametrize(("text", "expected"), MARKDOWN.values(), ids=MARKDOWN.keys())
def test_markdown_shows_text_as_it_is(text, expected):
    assert markdown_line(text) == expected


def test_text_cannot_close_its_code_block():
    assert markdown_block("```\n# a\x1b") == "````text\n```\n# a\\u001b\n````"


def test_a_terminal_gets_only_our_own_colours(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    table = Table("Goal")
    table.add_row(f"[conceal]{HOSTILE}")
    print_report(REPORT)
    console().print(table)
    say(HOSTILE)
    printed = capsys.readouterr().out
    assert "\x1b[0m" in printed and "[conceal]a" in printed and "\x1b[8m" not in printed
    assert unsafe_in(re.sub(r"\x1b\[[0-9;]*m", "", printed)) == set()


def test_json_markdown_and_junit_are_safe_too(capsys):
    tell(REPORT, as_json=True)
    printed = capsys.readouterr().out
    junit = ElementTree.tostring(ElementTree.fromstring(as_junit(REPORT)), encoding="unicode")
    assert Report.model_validate_json(printed).model_dump() == REPORT.model_dump()
    assert unsafe_in(printed + as_markdown(REPORT) + junit) == set()
