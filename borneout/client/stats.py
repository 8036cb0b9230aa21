"""The fleet's counts, read from Temporal's histories. This needs neither a collector nor a worker.

Only a step's last try is timed. The metrics time each, and count a run twice if its last workflow task is retried.
"""

import asyncio
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from temporalio.api.history.v1 import HistoryEvent
from temporalio.client import Client, WorkflowExecution, WorkflowExecutionStatus
from temporalio.service import RPCError, RPCStatusCode

from borneout.acceptance.records.base import Record
from borneout.acceptance.records.reasons import Reason
from borneout.acceptance.records.report import Report
from borneout.activities.contracts import ENVELOPE_WORKFLOW, MARK, RUN_WORKFLOW
from borneout.client.supervisor import Borneout
from borneout.client.tally import MEASURES, Tally, tally_of
from borneout.client.tasks import TaskStatus, latest_tasks
from borneout.workflows.page import INHERITED_TURNS

READERS = 8


class StepTimes(Record):
    """In seconds."""

    count: int
    median: float
    p95: float
    total: float

    @classmethod
    def of(cls, seconds: Sequence[float]) -> "StepTimes":
        ordered = sorted(seconds)
        median, p95 = (round(ordered[math.ceil(share * len(ordered)) - 1], 3) for share in (0.5, 0.95))
        return cls(count=len(ordered), median=median, p95=p95, total=round(sum(ordered), 3))


class TaskCounts(Record):
    """Of the tasks that have a run among those counted, with all of their runs."""

    count: int = 0
    verdicts: dict[str, int] = {}
    """By the verdict of each one's latest run, or `running`."""
    merged: int = 0
    people_needed: int = 0
    """The times that a run waited for approval, or ended with a question."""
    tokens: int = 0
    cost_usd: float | None = None

    @classmethod
    def of(cls, tasks: Sequence[TaskStatus]) -> "TaskCounts":
        costs = [task.cost_usd for task in tasks if task.cost_usd is not None]
        return cls(
            count=len(tasks),
            verdicts=dict(Counter(task.verdict or "running" for task in tasks).most_common()),
            merged=sum(task.pull_request_state == "merged" for task in tasks),
            people_needed=sum(task.people_needed for task in tasks),
            tokens=sum(task.tokens for task in tasks),
            cost_usd=sum(costs) if costs else None,
        )


class Stats(Record):
    since: datetime | None
    ended: int
    running: int
    waiting: int
    """For approval."""
    counts: dict[str, dict[str, int]]
    """By measure, then by its labels' values, joined with dots."""
    steps: dict[str, StepTimes]
    tasks: TaskCounts


async def stats_of(borneout: Borneout, since: datetime | None) -> Stats:
    """Of the runs that have ended since then. Those still open are only numbered."""
    start = since and since.astimezone(UTC).isoformat()
    recent = f" AND (ExecutionStatus = 'Running' OR CloseTime >= '{start}')" if start else ""
    query = f"WorkflowType IN ('{RUN_WORKFLOW}', '{ENVELOPE_WORKFLOW}'){recent}"
    census, reading = _Census(borneout.temporal), list[WorkflowExecution]()
    async for execution in borneout.temporal.list_workflows(query):
        reading.append(execution)
        if len(reading) == READERS:
            await asyncio.gather(*map(census.add, reading))
            reading.clear()
    await asyncio.gather(*map(census.add, reading))
    return census.stats(since, TaskCounts.of([task async for task in latest_tasks(borneout, condition=recent)]))


class _Census:
    def __init__(self, temporal: Client) -> None:
        self._temporal, self._states = temporal, Counter[str]()
        self._tally: Tally = Counter()
        self._seconds = defaultdict[str, list[float]](list)

    async def add(self, listed: WorkflowExecution) -> None:
        handle = self._temporal.get_workflow_handle(listed.id, run_id=listed.run_id)
        try:
            # The list lags behind a run that has just ended.
            execution = await handle.describe() if listed.status == WorkflowExecutionStatus.RUNNING else listed
            memo = await execution.memo()
            if execution.status == WorkflowExecutionStatus.RUNNING:
                self._states["waiting" if memo.get("report") else "running"] += 1
                return
            events = (await handle.fetch_history()).events
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND:  # its retention has just run out
                return
            raise
        cancelled = execution.status == WorkflowExecutionStatus.CANCELED
        report = await self._report(events[-1], cancelled, memo.get("report"))
        self._states["ended"] += 1
        self._tally.update(tally_of(report, memo.get(INHERITED_TURNS, 0)))
        for step, seconds in _step_times(events):
            self._seconds[step].append(seconds)

    def stats(self, since: datetime | None, tasks: TaskCounts) -> Stats:
        counts: dict[str, dict[str, int]] = {name: {} for name in MEASURES}
        for (name, *values), amount in sorted(self._tally.items(), key=lambda item: (-item[1], item[0])):
            counts[name][".".join(values)] = amount
        steps = {step: StepTimes.of(seconds) for step, seconds in self._seconds.items()}
        return Stats(
            since=since,
            **{state: self._states[state] for state in ("ended", "running", "waiting")},
            counts=counts,
            steps=dict(sorted(steps.items(), key=lambda item: -item[1].total)),
            tasks=tasks,
        )

    async def _report(self, last: HistoryEvent, cancelled: bool, kept: Any) -> Report:
        if payloads := last.workflow_execution_completed_event_attributes.result.payloads:
            result: Report = (await self._temporal.data_converter.decode(payloads, [Report]))[0]
            return result
        if cancelled and kept:
            return Report.model_validate(kept)
        return Report.failed(Reason.of("cancelled" if cancelled else "controller_error", "It gave no verdict."), None)


def _step_times(events: Sequence[HistoryEvent]) -> Iterator[tuple[str, float]]:
    """The history keeps only a step's last try."""
    by_id = {event.event_id: event for event in events}
    for event in events:
        for ending in ("completed", "failed", "canceled"):
            if event.HasField(field := f"activity_task_{ending}_event_attributes"):  # type: ignore[arg-type]
                ended = getattr(event, field)
                step = by_id[ended.scheduled_event_id].activity_task_scheduled_event_attributes.activity_type.name
                if step != MARK.name and (started := by_id.get(ended.started_event_id)):
                    yield step, (event.event_time.ToNanoseconds() - started.event_time.ToNanoseconds()) / 1e9
