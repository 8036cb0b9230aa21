"""`stats`: the counts that the metrics give, read from Temporal."""

import re
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

import click

from borneout.cli.options import as_json
from borneout.cli.session import connected
from borneout.cli.terminal import say

if TYPE_CHECKING:
    from borneout.client.stats import Stats

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_EARLIEST = 1971
"""Temporal takes no time before the epoch."""
_IN_WORDS = {
    "seal": "recording the starting point",
    "plan": "planning",
    "baseline": "the suite on the base",
    "primary_turn": "the agent's work",
    "primary": "the agent's work",
    "freeze": "saving the agent's files",
    "adopt": "saving the checkout's files",
    "salvage": "saving unfinished work",
    "evidence_turn": "asking for proof",
    "evidence": "asking for proof",
    "head_start": "starting the tests early",
    "first_look": "the cited tests",
    "project_checks": "lints and builds",
    "relevance_veto": "matching tests to goals",
    "veto": "matching tests to goals",
    "record": "the verdict",
}
"""The steps and turns whose own names say little. `--json` and the metrics have those names."""


def moment(text: str, now: datetime) -> datetime:
    """A time with no zone is local."""
    try:
        if text == "today":
            found = now.replace(hour=0, minute=0, second=0, microsecond=0)
        elif ago := re.fullmatch(r"([0-9]+)([mhdw])", text):
            found = now - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
        else:
            found = datetime.fromisoformat(text).astimezone(now.tzinfo)
    except (ValueError, OverflowError):
        message = (
            f"{text!r} is no time. Write `today`, an age such as 30m, 12h, 7d or 2w, or a date such as 2026-01-31."
        )
        raise click.BadParameter(message, param_hint="--since") from None
    return max(found, datetime(_EARLIEST, 1, 1, tzinfo=now.tzinfo))


@click.command()
@click.option("--since", metavar="WHEN", help="`today`, an age such as 12h or 7d, or a date. By default, all runs.")
@as_json
def stats(since: str | None, as_json: bool) -> None:
    """Count tasks, verdicts, reasons, tokens and times. A task counts once, in its latest state."""
    from borneout.client.stats import stats_of

    start = moment(since, datetime.now().astimezone()) if since else None
    found = connected(lambda borneout: stats_of(borneout, start))
    if as_json:
        say(found.model_dump_json())
    else:
        _print_stats(found)


def _print_stats(found: "Stats") -> None:
    from borneout.client.tally import MEASURES

    when = f" since {found.since:%Y-%m-%d %H:%M}" if found.since else ""
    say(f"Runs: {found.ended} ended{when}, {found.running} running, {found.waiting} waiting for approval.")
    if (tasks := found.tasks).count:
        cost = f"${tasks.cost_usd:.2f}" if tasks.cost_usd else f"{tasks.tokens:,} tokens"
        say(f"Tasks: {tasks.count}, {tasks.merged} merged, for {cost}. People were needed {tasks.people_needed} times.")
        say("\nTasks, by their latest verdict", bold=True)
    for label, count in tasks.verdicts.items():
        say(f"  {label:<32}{count:>12,}")
    for name, counts in found.counts.items():
        if counts:
            say(f"\n{MEASURES[name].title}", bold=True)
        for label, count in counts.items():
            say(f"  {_in_words(label) if name == 'tokens' else label:<32}{count:>12,}")
    if found.steps:
        say(f"\n{'Steps, in seconds':<34}{'count':>12}{'median':>10}{'p95':>10}{'total':>12}", bold=True)
    for step, times in found.steps.items():
        say(f"  {_in_words(step):<32}{times.count:>12,}{times.median:>10.2f}{times.p95:>10.2f}{times.total:>12,.1f}")


def _in_words(label: str) -> str:
    return ", ".join(_IN_WORDS.get(part, part.replace("_", " ")) for part in label.split("."))
