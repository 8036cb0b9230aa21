"""Reports on a terminal. Everything goes in as `Text`, so that nothing a user or an agent wrote is read as markup."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from borneout.acceptance.reasons import CODES, Reason
from borneout.acceptance.report import Report
from borneout.cli import terminal
from borneout.cli.report_text import facts, grounds, headline, next_commands, one_line

if TYPE_CHECKING:
    from borneout.client import Status

LOG_LINES = 12
DIFF_LINES = 40
_COLOURS = {"accepted": "green", "rejected": "red", "error": "magenta", "refused": "magenta"}


def print_report(report: Report, *, next_steps: bool = True) -> None:
    console = terminal.console()
    console.print(
        Text.assemble(
            (f" {headline(report)} ", f"bold reverse {_colour(report.verdict)}"), f" {one_line(report.goal, 200)}"
        )
    )
    console.print()
    for number, criterion in enumerate(report.criteria, 1):
        mark = ("✓", "green") if criterion.accepted_by else ("✗", "red")
        console.print(Text.assemble(mark, f" {number}. {one_line(criterion.text, 200)}"))
        for line in grounds(criterion):
            console.print(Padding(Text(line, "dim"), (0, 0, 0, 5), expand=False))
    for reason in _worth_reading(report):
        _print_reason(console, reason, _colour(CODES[reason.code].verdict if reason.code in CODES else "error"))
    if report.changes and _alters_tests(report, report.changes.test_diff):
        _print_diff(console, report.changes.test_diff)
    console.print()
    commands = [("Next" if place == 0 else "", command) for place, command in enumerate(next_commands(report))]
    for label, text in [
        *facts(report),
        *(commands if next_steps else []),
    ]:  # not wrapped, so that links and commands can be copied
        console.print(Text.assemble((f"{label:10}", "bold"), one_line(text, 400)), soft_wrap=True)


def print_runs(runs: Sequence["Status"]) -> None:
    if not runs:
        terminal.console().print(Text('No runs yet. Start one with `borneout run "the task"`, or try `borneout demo`.'))
        return
    table = Table(box=None, pad_edge=False)
    for title in ("Run", "Verdict", "Started", "Agent", "Goal"):
        table.add_column(title, no_wrap=title != "Goal")
    for run in runs:
        verdict = Text(run.verdict or run.state, _colour(run.verdict) if run.verdict else "")
        started = run.started.astimezone().strftime("%Y-%m-%d %H:%M")
        table.add_row(Text(run.run_id), verdict, started, Text(run.agent or ""), Text(one_line(run.goal, 60)))
    terminal.console().print(table)


def _worth_reading(report: Report) -> list[Reason]:
    """That a rejected citation proves nothing goes without saying."""
    rejected = {"replay_failed", "fabrication_suspected"} & set(report.codes)
    return [reason for reason in report.reasons if not (rejected and reason.code == "cited_evidence_withheld")]


def _alters_tests(report: Report, diff: str) -> bool:
    """Lines that were only added need no reading, unless they made an old test stop failing."""
    flagged = report.suite and report.suite.changed.count + report.suite.allowed.count
    return bool(diff and (flagged or re.search(r"^-(?!-- a/)", diff, re.MULTILINE)))


def _print_reason(console: Console, reason: Reason, colour: str) -> None:
    console.print()
    console.print(Text.assemble((reason.code, f"bold {colour}"), f"  {reason.message}"))
    for test in (test for test in reason.tests[:5] if test not in reason.message):
        console.print(Text(f"  {test}", "red"), soft_wrap=True)
    for line in [line for line in reason.log.splitlines() if line.strip()][-LOG_LINES:]:
        console.print(Text(f"  │ {line}", "dim"), no_wrap=True, overflow="ellipsis")
    if reason.code in CODES:
        console.print(Text(f"  {CODES[reason.code].advice}"))


def _print_diff(console: Console, diff: str) -> None:
    console.print()
    lines = [line for line in diff.splitlines() if not line.startswith(("diff --git", "index "))]
    for line in lines[:DIFF_LINES]:
        console.print(Text(f"  {line}", {"+": "green", "-": "red"}.get(line[:1], "dim")), soft_wrap=True)
    if len(lines) > DIFF_LINES:
        console.print(Text("  …", "dim"))


def _colour(verdict: str) -> str:
    return _COLOURS.get(verdict, "yellow")
