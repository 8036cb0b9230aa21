"""Waiting for a batch: its live table, and its summary."""

import asyncio
import json
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from rich.live import Live
from rich.table import Table
from rich.text import Text

from borneout.acceptance.records.batch import BatchReport, Group, TaskOutcome
from borneout.cli.detaching import carry_on, is_detaching
from borneout.cli.following import activity_of
from borneout.cli.options import wants_json
from borneout.cli.rendering import colour_of
from borneout.cli.session import tell
from borneout.cli.terminal import console, say
from borneout.client import Borneout
from borneout.client.batches import Batch
from borneout.display import one_line
from borneout.reporting.batch_page import DOING, cost_of, verdict_of
from borneout.reporting.report_text import counted_as, some

REFRESH_SECONDS = 1
HEADINGS: dict[Group, str] = {"waiting": "Waiting for you", "not_accepted": "Not accepted"}


async def await_summary(batch: Batch) -> int:
    """Wait for the batch, print its summary and return the exit status."""
    if is_detaching():
        result = await once_checked(batch)
        if not (result.done() and (await result).refused):
            await carry_on("batch_id", batch.id, result)
        report = await result
    else:
        say(f"Batch {batch.id}", err=True)
        try:
            async with live_table(batch.borneout) as show:
                report = await batch.result(show)
        except asyncio.CancelledError:
            say(f"\nThe batch is not over. Use `borneout wait {batch.id}` or `borneout cancel {batch.id}`.", err=True)
            raise
    if report.refused:
        return tell(report.refused, as_json=wants_json())
    if wants_json():
        say(summary_json(report))
    else:
        print_summary(report)
    return report.exit_status


async def once_checked(batch: Batch) -> "asyncio.Task[BatchReport]":
    """Wait until the batch's tasks have been checked, and return the task that goes on waiting for its summary."""
    checked = asyncio.Event()
    result = asyncio.create_task(batch.result(lambda now: None if now.state == "checking" else checked.set()))
    await asyncio.wait([result, asyncio.create_task(checked.wait())], return_when=asyncio.FIRST_COMPLETED)
    return result


@asynccontextmanager
async def live_table(borneout: Borneout) -> AsyncIterator[Callable[[BatchReport], None]]:
    """Show a table on a terminal, and elsewhere a line each time that a task starts or ends."""
    if not sys.stderr.isatty():
        yield _TaskLog().show
        return
    latest = [BatchReport(batch_id="")]

    async def refresh(live: Live) -> None:
        while True:
            running = [task.run_id for task in latest[0].tasks if task.state == "running"]
            doing = {run_id: activity_of(await borneout.run(run_id).status()) for run_id in running}
            live.update(_table(latest[0], doing, live.console.height - 3), refresh=True)
            await asyncio.sleep(REFRESH_SECONDS)

    with Live(console=console(err=True), transient=True, auto_refresh=False) as live:
        refreshing = asyncio.create_task(refresh(live))
        try:
            yield lambda report: latest.__setitem__(0, report)
        finally:
            refreshing.cancel()


def _table(report: BatchReport, doing: dict[str, str], rows: int) -> Table:
    """Make the table. Where it would not fit, the tasks at work come first."""
    caption = DOING.get(report.state) or f"{report.headline}. {cost_of(report.spent)}"
    table = Table(box=None, pad_edge=False, expand=True, caption=caption, caption_justify="left")
    for title, ratio in (("Run", None), ("Verdict", None), ("Cost", None), ("Goal", 1), ("Now", 1)):
        table.add_column(title, no_wrap=True, ratio=ratio)
    shown = sorted(report.tasks, key=lambda task: task.state != "running")[: max(1, rows)]
    for task in sorted(shown, key=lambda task: task.line):
        standing = Text(task.verdict, colour_of(task.verdict)) if task.verdict else Text(task.state)
        table.add_row(task.run_id, standing, cost_of(task.spent), task.goal, doing.get(task.run_id, ""))
    return table


class _TaskLog:
    def __init__(self) -> None:
        self._states: dict[str, str] = {}
        self._said_that_it_merges = False

    def show(self, report: BatchReport) -> None:
        for task in report.tasks:
            if task.state != self._states.get(task.run_id, "queued"):
                self._states[task.run_id] = task.state
                say(f"{task.run_id}  {task.verdict or task.state}  {task.goal}", err=True)
        if report.state == "merging" and len(report.of_group("accepted")) > 1 and not self._said_that_it_merges:
            self._said_that_it_merges = True
            say(DOING["merging"], err=True)


def print_summary(report: BatchReport) -> None:
    say(f"Batch {report.batch_id}: {report.headline}.", bold=True)
    accepted = report.in_landing_order
    if accepted:
        say(f"\nAccepted{', in the order in which to merge them' if report.together else ''}", bold=True)
    for task in accepted:
        _print_task(task, _beside_the_others(report, task))
    for together in report.together:
        all_at_once = f" `borneout apply {together.run_id}` brings them all." if together.verdict == "accepted" else ""
        is_current = set(together.results) <= {task.dossier for task in accepted}
        if is_current:
            say(f"  {one_line(verdict_of(together), 400)}{all_at_once}")
    for group, heading in HEADINGS.items():
        if tasks := report.of_group(group):
            say(f"\n{heading}", bold=True)
        for task in tasks:
            _print_task(task, (task.clash and f"Accepted alone. {task.clash}") or _redone(task))
    say(f"\nCost: {cost_of(report.spent) or 'none'}")
    if times := sum(task.people_needed for task in report.tasks):
        say(f"A person was needed {counted_as(times, 'time')}.")


def summary_json(report: BatchReport) -> str:
    tasks = [task.model_dump(mode="json", exclude={"dossier"}) | {"group": task.group} for task in report.tasks]
    together = [one.model_dump(mode="json", include={"run_id", "verdict", "why", "order"}) for one in report.together]
    spent = report.spent.model_dump()
    return json.dumps({"batch_id": report.batch_id, "tasks": tasks, "together": together, "spent": spent})


def _print_task(task: TaskOutcome, remark: str) -> None:
    needed = f"needed a person {counted_as(task.people_needed, 'time')}" if task.people_needed else ""
    took = ", ".join(filter(None, [cost_of(task.spent), needed]))
    say(f"  {task.run_id}  {one_line(task.goal, 100)}{f'  ({took})' if took else ''}")
    date = task.reused_from.astimezone() if task.reused_from else None
    reused = f"Not run again: this is the verdict of {date:%Y-%m-%d %H:%M}" if date else ""
    why = task.why and f"{', '.join(task.codes) or task.verdict}: {one_line(task.why, 300)}"
    for line in filter(None, [reused, remark, why, _next_step(task)]):
        say(f"      {one_line(line)}")


def _beside_the_others(report: BatchReport, task: TaskOutcome) -> str:
    others = [one for one in report.in_landing_order if one is not task and one.repository == task.repository]
    if others and not report.together_with(task) and (report.together or task is not report.in_landing_order[0]):
        return "Not judged with the others. Run the batch again to have it so."
    return _redone(task)


def _redone(task: TaskOutcome) -> str:
    runs = some(task.after, len(task.after))
    return f"It did not fit with {runs}, and was done again on top." if task.after else ""


def _next_step(task: TaskOutcome) -> str | None:
    if task.branch:
        return f"On the branch {task.branch}"
    if task.awaits_approval:
        return f"Read `borneout show {task.run_id}`, then approve or deny it"
    if task.group == "waiting":
        return f'Answer with `borneout continue {task.run_id} "..."`'
    return None
