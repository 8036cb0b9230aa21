"""`list`: the latest runs, with how each ended."""

import json
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

import click

from borneout.cli.session import as_json, connected, repository_named
from borneout.cli.stats import moment
from borneout.cli.terminal import console, say
from borneout.display import one_line

if TYPE_CHECKING:
    from borneout.client import Borneout, Status

STANDINGS = ("accepted", "needs_approval", "unproven", "rejected", "error", "refused", "running")
_AGE_UNITS = {"d": 86_400, "h": 3600, "m": 60}


@click.command("list")
@click.option("--verdict", "verdicts", type=click.Choice(STANDINGS), multiple=True, help="Only these. Repeatable.")
@click.option("--repo", metavar="DIR|URL", help="Only this repository's runs.")
@click.option("--since", metavar="WHEN", help="Only runs started since `today`, an age such as 12h or 7d, or a date.")
@click.option("--limit", type=click.IntRange(min=1), default=20, show_default=True)
@as_json
def list_runs(verdicts: tuple[str, ...], repo: str | None, since: str | None, limit: int, as_json: bool) -> None:
    """List the latest runs: goal, verdict, age and cost."""
    from borneout.redaction import redact

    now = datetime.now().astimezone()
    earliest = moment(since, now) if since else None
    repository = redact(repository_named(repo)) if repo else None

    def is_wanted(run: "Status") -> bool:
        return (
            (not verdicts or (run.verdict or "running") in verdicts)
            and (repository is None or run.repository == repository)
            and (earliest is None or run.started >= earliest)
        )

    async def work(borneout: "Borneout") -> "list[Status]":
        found = []
        async for run in borneout.runs(None):
            if is_wanted(run):
                found.append(run)
            if len(found) == limit:
                break
        return found

    runs = connected(work)
    if as_json:
        say(json.dumps({"runs": [run.model_dump(mode="json", exclude={"steps"}) for run in runs]}))
    elif runs:
        _print_runs(runs, now)
    elif verdicts or repo or since:
        say("No run matches.")
    else:
        say('No runs yet. Start one with `borneout run "the task"`, or try `borneout demo`.')


def _print_runs(runs: Sequence["Status"], now: datetime) -> None:
    from rich.table import Table
    from rich.text import Text

    from borneout.cli.rendering import colour_of

    table = Table(box=None, pad_edge=False, expand=True)
    table.add_column("Run", no_wrap=True)
    table.add_column("Verdict", no_wrap=True)
    table.add_column("Age", no_wrap=True, justify="right")
    table.add_column("Cost", no_wrap=True, justify="right")
    table.add_column("Goal", no_wrap=True, ratio=1)
    for run in runs:
        verdict = Text(run.verdict, colour_of(run.verdict)) if run.verdict else Text("running")
        table.add_row(one_line(run.run_id), verdict, age(now - run.started), cost(run), one_line(run.goal))
    console().print(table)


def age(passed: timedelta) -> str:
    seconds = max(0, int(passed.total_seconds()))
    return next((f"{seconds // size}{unit}" for unit, size in _AGE_UNITS.items() if seconds >= size), f"{seconds}s")


def cost(run: "Status") -> str:
    """Return the cost in dollars, or in tokens where no price is known."""
    if run.cost_usd:
        return f"${run.cost_usd:.2f}"
    return f"{run.tokens:,} tokens" if run.tokens else ""
