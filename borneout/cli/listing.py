"""`list`: the latest tasks, each in its latest state."""

import json
from collections.abc import AsyncIterator, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, TypeVar

import click

from borneout.cli.options import as_json
from borneout.cli.session import connected, repository_named
from borneout.cli.stats import moment
from borneout.cli.terminal import console, say
from borneout.display import goal_line, one_line

if TYPE_CHECKING:
    from borneout.client import Borneout, Status
    from borneout.client.tasks import TaskStatus

Row = TypeVar("Row")

STANDINGS = ("accepted", "needs_approval", "unproven", "rejected", "error", "refused", "running")
_AGE_UNITS = {"d": 86_400, "h": 3600, "m": 60}


@click.command("list")
@click.option("--verdict", "verdicts", type=click.Choice(STANDINGS), multiple=True, help="Only these. Repeatable.")
@click.option("--repo", metavar="DIR|URL", help="Only this repository's.")
@click.option("--since", metavar="WHEN", help="Only those at work since `today`, an age such as 12h or 7d, or a date.")
@click.option("--limit", type=click.IntRange(min=1), default=20, show_default=True)
@click.option("--runs", "each_run", is_flag=True, help="One row for each run, and not for each task.")
@as_json
def list_runs(
    verdicts: tuple[str, ...], repo: str | None, since: str | None, limit: int, each_run: bool, as_json: bool
) -> None:
    """List the latest tasks and their verdicts. Each has its cost, and how often a person was needed."""
    from borneout.client.tasks import latest_tasks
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

    async def work(borneout: "Borneout") -> "tuple[list[TaskStatus], list[Status]]":
        runs = (run async for run in borneout.runs(None) if is_wanted(run))
        return (
            await _first(limit, latest_tasks(borneout, is_wanted)) if as_json or not each_run else [],
            await _first(limit, runs) if as_json or each_run else [],
        )

    tasks, runs = connected(work)
    if as_json:
        listed = {
            "tasks": [task.model_dump(mode="json") for task in tasks],
            "runs": [run.model_dump(mode="json", exclude={"steps"}) for run in runs],
        }
        say(json.dumps(listed))
    elif runs:
        _print_table([_row(run, now) | {"Goal": goal_line(run.goal)} for run in runs])
    elif tasks:
        _print_table([_row(task, now) | _more_of(task) for task in tasks])
        for task in (task for task in tasks if task.needs):
            say(f"{task.run_id} needs a person: {one_line(task.needs or '')}")
    elif verdicts or repo or since:
        say("No run matches.")
    else:
        say('No runs yet. Start one with `borneout run "the task"`, or try `borneout demo`.')


async def _first(limit: int, rows: AsyncIterator[Row]) -> list[Row]:
    found: list[Row] = []
    while len(found) < limit and (row := await anext(rows, None)) is not None:
        found.append(row)
    return found


def _row(run: "Status | TaskStatus", now: datetime) -> dict[str, str]:
    was_left_unanswered = run.verdict == "needs_approval" and run.state == "finished"
    verdict = "not answered" if was_left_unanswered else run.verdict or "running"
    return {"Run": run.run_id, "Verdict": verdict, "Age": age(now - run.started), "Cost": cost(run)}


def _more_of(task: "TaskStatus") -> dict[str, str]:
    pull = f"#{task.pull_request.rpartition('/')[2]} {task.pull_request_state}" if task.pull_request else ""
    return {
        "Runs": str(len(task.runs)) if task.runs[1:] else "",
        "People": str(task.people_needed or ""),
        "Landed": pull or ("branch" if task.branch else ""),
        "Goal": goal_line(task.goal),
    }


def _print_table(rows: Sequence[dict[str, str]]) -> None:
    """A column that is empty in every row is left out."""
    from rich.table import Table
    from rich.text import Text

    from borneout.cli.rendering import colour_of

    table = Table(box=None, pad_edge=False, expand=True)
    titles = [title for title in rows[0] if any(row[title] for row in rows)]
    for title in titles:
        is_number = title in ("Age", "Cost", "Runs", "People")
        table.add_column(
            title, no_wrap=True, justify="right" if is_number else "left", ratio=int(title == "Goal") or None
        )
    for row in rows:
        colours = {"Verdict": colour_of(row["Verdict"]) if row["Verdict"] != "running" else ""}
        table.add_row(*(Text(one_line(row[title]), colours.get(title, "")) for title in titles))
    console().print(table)


def age(passed: timedelta) -> str:
    seconds = max(0, int(passed.total_seconds()))
    return next((f"{seconds // size}{unit}" for unit, size in _AGE_UNITS.items() if seconds >= size), f"{seconds}s")


def cost(run: "Status | TaskStatus") -> str:
    """Return the cost in dollars, or in tokens where no price is known."""
    if run.cost_usd:
        return f"${run.cost_usd:.2f}"
    return f"{run.tokens:,} tokens" if run.tokens else ""
