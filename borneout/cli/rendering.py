"""Reports and transcripts on a terminal."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from borneout.acceptance.records.excerpts import Excerpt
from borneout.acceptance.records.reasons import CODES, Reason
from borneout.acceptance.records.report import Report
from borneout.acceptance.records.task import NO_GOAL
from borneout.cli import terminal
from borneout.cli.expectations import rows_of, table_of
from borneout.display import goal_line, one_line, printable
from borneout.reporting.changed import changed_tests, names_of_changed_tests, need_reading, what_is_left_out
from borneout.reporting.hunks import hunks_of
from borneout.reporting.report_text import LAST_MESSAGE, agents_words, criterion_line, facts, grounds, headline

if TYPE_CHECKING:
    from borneout.client.transcript import TranscriptEntry

LOG_LINES = 12
DIFF_ROWS = 40
"""For a report that asks nobody to decide. An approver gets all that the report holds."""
_COLOURS = {"accepted": "green", "rejected": "red", "error": "magenta", "refused": "magenta"}
_TO_BE_COPIED = ("base_tests_unjudged",)
"""The log of these reasons holds lines for the policy."""
_TO_BE_READ_WHOLE = ("review_objected", "challenge_reproduced")
_SPEAKERS = {"user": "Told to the agent", "assistant": "The agent"}
_RESULT_COLOURS = {"passed": "green", "failed": "red"}


def colour_of(verdict: str) -> str:
    return _COLOURS.get(verdict, "yellow")


def print_report(report: Report, *, next_steps: bool = True) -> None:
    console = terminal.console()
    banner = Text(f" {headline(report)} ", f"bold reverse {colour_of(report.verdict)}")
    subject = "The checkout's changes" if report.goal == NO_GOAL else goal_line(report.goal, 200)
    console.print(Text.assemble(banner, f" {subject}"))
    console.print()
    for number, criterion in enumerate(report.criteria, 1):
        mark = ("✓", "green") if criterion.accepted_by else ("✗", "red")
        console.print(Text.assemble(mark, f" {number}. {criterion_line(criterion.text, criterion.kind, 200)}"))
        for line in grounds(criterion):
            console.print(Padding(Text(one_line(line), "dim"), (0, 0, 0, 5), expand=False))
    logs_shown = set[str]()
    for reason in _worth_reading(report):
        is_repeated = reason.log in logs_shown and reason.code not in (*_TO_BE_COPIED, *_TO_BE_READ_WHOLE)
        _print_reason(console, reason.model_copy(update={"log": ""}) if is_repeated else reason)
        logs_shown.add(reason.log)
    _print_what_to_look_at(console, report)
    if words := agents_words(report):
        console.print(f"\n{LAST_MESSAGE}", style="bold")
        _print_quoted(console, words)
    console.print()
    commands = [step.command for step in report.next] if next_steps else []
    lines = [*facts(report), *(("" if place else "Next", command) for place, command in enumerate(commands))]
    for label, text in lines:  # not wrapped, so that links and commands can be copied
        console.print(Text.assemble((f"{label:10}", "bold"), one_line(text, 400)), soft_wrap=True)


def print_transcript(entries: Sequence["TranscriptEntry"]) -> None:
    console = terminal.console()
    for entry in entries:
        if entry.role in _SPEAKERS:
            console.print(_SPEAKERS[entry.role], style="bold")
        elif entry.number:
            result = Text(entry.result or "", _RESULT_COLOURS.get(entry.result or "", "yellow"))
            console.print(Text.assemble((f"Call {entry.number} ", "bold"), result))
        else:
            console.print("Tool" if entry.role == "call" else "Output", style="bold dim")
        _print_quoted(console, entry.text, "dim" if entry.role in ("user", "result") else "")
    if not entries:
        console.print("The run has no messages and no calls.")


def _print_quoted(console: Console, text: str, style: str = "") -> None:
    """Print every line behind a bar, wrapped ones too, so that none can pass for borneout's own words."""
    lines = Text(printable(text).strip()).wrap(console, max(1, console.width - 4), overflow="fold")
    console.print(Text("\n").join(Text.assemble(("  │ ", "dim"), (line.plain.rstrip(), style)) for line in lines))


def _worth_reading(report: Report) -> list[Reason]:
    """Leave out that a citation proves nothing, where another reason says that it failed or could not run."""
    explained = {"replay_failed", "fabrication_suspected", "setup_failed", "build_failed"} & set(report.codes)
    return [reason for reason in report.reasons if not (explained and reason.code == "cited_evidence_withheld")]


def _print_reason(console: Console, reason: Reason) -> None:
    meaning = CODES.get(reason.code)
    code = Text(one_line(reason.code), f"bold {colour_of(meaning.verdict if meaning else 'error')}")
    console.print()
    console.print(Text.assemble(code, f"  {one_line(reason.message)}"))
    for test in (test for test in reason.tests[:5] if test not in reason.message):
        console.print(Text(f"  {one_line(test)}", "red"), soft_wrap=True)
    lines = printable(reason.log).splitlines()
    if reason.code in _TO_BE_COPIED:
        console.print("\n".join(f"    {line}" for line in lines), soft_wrap=True)
    elif reason.code in _TO_BE_READ_WHOLE:
        _print_quoted(console, reason.log)
    else:
        for line in [line for line in lines if line.strip()][-LOG_LINES:]:
            console.print(Text(f"  │ {line}", "dim"), no_wrap=True, overflow="ellipsis")
    if reason.remedy:
        console.print(f"  {one_line(reason.remedy)}")


def _print_what_to_look_at(console: Console, report: Report) -> None:
    tests = changed_tests(report)
    if need_reading(report, tests):
        console.print("\nChanged tests, old and new", style="bold")
        for line in names_of_changed_tests(report):
            console.print(Padding(Text(line), (0, 0, 0, 2), expand=False))
        _print_excerpt(console, report, tests)
    if report.changes and report.changes.protected:
        console.print("\nProtected files, old and new", style="bold")
        _print_excerpt(console, report, report.changes.protected)


def _print_excerpt(console: Console, report: Report, excerpt: Excerpt) -> None:
    room = sys.maxsize if report.verdict == "needs_approval" else DIFF_ROWS
    unshown = []
    for hunk in hunks_of(excerpt.diff):
        rows = list(rows_of(hunk))
        if room > 0:
            console.print(f"  {hunk.path}:{hunk.first_change}  {hunk.heading}".rstrip(), style="cyan")
            console.print(Padding(table_of(rows[:room], console.width - 2), (0, 0, 0, 2)))
        room -= max(1, len(rows))
        if room < 0:
            unshown.append(hunk)
    if left_out := what_is_left_out(report, excerpt, unshown):
        console.print(f"  {left_out}", style="bold", soft_wrap=True)
