"""Handing a batch over, and following it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from temporalio.client import WorkflowExecutionDescription, WorkflowExecutionStatus
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError

from borneout.acceptance.records.base import PolicyWeakened, Refusal
from borneout.acceptance.records.batch import (
    BATCH_WORKFLOW,
    MAX_BATCH_TASKS,
    SUMMARY,
    BatchLimits,
    BatchReport,
    BatchRequest,
    BatchTask,
    TaskOutcome,
)
from borneout.acceptance.records.policy import Policy
from borneout.acceptance.records.report import Report
from borneout.acceptance.records.request import Request, Submission, is_plain
from borneout.acceptance.records.task import Task
from borneout.client.batch_file import BatchFile, ListedTask
from borneout.client.batch_runs import BatchRuns, date_of, digest_of
from borneout.client.batch_standing import standing, with_branch
from borneout.client.files import anchored
from borneout.client.silence import patiently, unless_missing
from borneout.client.supervisor import Borneout
from borneout.context.redacted import without_checkout_secrets
from borneout.display import goal_line, markdown_line
from borneout.redaction import redact

POLL_SECONDS = 0.5
QUERY_LIMIT = timedelta(seconds=10)
MAX_REQUEST_BYTES = 1_500_000


class Batch:
    """A handle on a batch. Dropping it, or the process, does not end the batch."""

    def __init__(self, borneout: Borneout, batch_id: str) -> None:
        self.id = batch_id
        self.borneout = borneout
        self._handle = borneout.temporal.get_workflow_handle(batch_id, result_type=BatchReport)

    async def describe(self) -> WorkflowExecutionDescription | None:
        """Return None if no batch has this id."""
        described = await unless_missing(self._handle.describe)
        return described if described and described.workflow_type == BATCH_WORKFLOW else None

    async def cancel(self) -> None:
        """Ask for the running tasks to be cancelled, and for no other to start."""
        with suppress(RPCError):  # it has ended
            await patiently(self._handle.cancel)

    async def result(self, watch: Callable[[BatchReport], None] = lambda _: None) -> BatchReport:
        """Wait for the summary. Without a fleet, this process does the work meanwhile."""
        workers = self.borneout.workers
        served: dict[str, asyncio.Task[None]] = {}
        try:
            while await _is_at_work(described := await patiently(self._handle.describe)):
                await workers.serve(described.task_queue)
                await workers.serve_as_user(described.task_queue)
                workers.raise_if_broken(described.task_queue)
                with suppress(RPCError):  # a worker is slow to answer
                    report = await self._handle.query("progress", result_type=BatchReport, rpc_timeout=QUERY_LIMIT)
                    watch(report)
                    for task in report.tasks:
                        if task.state == "running" and task.run_id not in served and not workers.remote:
                            served[task.run_id] = asyncio.create_task(self._serve(task.run_id, described.task_queue))
                for serving in filter(asyncio.Task.done, served.values()):
                    serving.result()
                await asyncio.sleep(POLL_SECONDS)
        finally:
            for serving in served.values():
                serving.cancel()
        await workers.release(described.task_queue)
        if not (ended := await _summary(described)):
            if described.status != WorkflowExecutionStatus.COMPLETED:
                raise Refusal(f"Batch {self.id} was ended from outside. Its runs are kept: run it again.")
            ended = await patiently(self._handle.result)
        return await self._brought_up_to_date(ended, branches=await described.memo_value("branches", False))

    async def _serve(self, run_id: str, own_queue: str) -> None:
        run = self.borneout.run(run_id)
        if (queue := (await run.describe()).task_queue) != own_queue:
            await run.result()
            await self.borneout.workers.release(queue)

    async def _brought_up_to_date(self, report: BatchReport, *, branches: bool) -> BatchReport:
        report = report.model_copy(update={"tasks": tuple([await self._now(task) for task in report.tasks])})
        due = report.in_landing_order if branches else []
        made = {task.run_id: await with_branch(self.borneout, task) for task in due if not task.branch}
        return report.model_copy(update={"tasks": tuple(made.get(task.run_id, task) for task in report.tasks)})

    async def _now(self, task: TaskOutcome) -> TaskOutcome:
        """Wait, too, for a run that a person has started since."""
        try:
            while task.state != "not_started" and (task := await standing(self.borneout, task)).state == "running":
                await self.borneout.run(task.run_id).result()
        except Refusal as refusal:
            return task.model_copy(update={"why": str(refusal)})
        return task


async def submit_batch(
    borneout: Borneout,
    file: BatchFile,
    *,
    id: str | None = None,
    policy: Policy | None = None,
    branches: bool = False,
    by_model: bool = False,
) -> Batch:
    """Start a file's batch, or join it. `BatchRuns` says which of its tasks keep the runs that they have."""
    if id is not None and not (is_plain(id) and len(id) <= 40):
        raise Refusal("A batch's id is up to 40 letters, digits, dots, dashes and underscores. Use another.")
    policy = policy and anchored(policy, Path.cwd())
    batch = Batch(borneout, id or f"batch-{digest_of(str(file.path.resolve()), file.tasks[0].task.repository)}")
    last = await unless_missing(borneout.temporal.get_workflow_handle(batch.id).describe)
    if last and last.workflow_type != BATCH_WORKFLOW:
        raise Refusal(f"The id {batch.id!r} is taken by a run or another workflow. Use another.")
    earlier: list[str] = await last.memo_value("runs", []) if last else []
    is_under_way = last is not None and await _is_at_work(last)
    summary = (last and await _summary(last)) or BatchReport(batch_id=batch.id)
    runs = BatchRuns(file, id, policy, summary.together)
    run_ids = [await runs.id_of(borneout, listed, earlier, is_under_way=is_under_way) for listed in file.tasks]
    digest = digest_of(run_ids, file.limits.model_dump_json(), branches)
    if is_under_way and not set(earlier) <= set(run_ids):
        raise Refusal(
            f"Batch {batch.id} is still open, with tasks or a policy that this one lacks. "
            f"End it with `borneout wait {batch.id}` or `borneout cancel {batch.id}`, or use another --id."
        )
    if last and is_under_way and await last.memo_value("digest", None) == digest:
        return batch
    joints: dict[tuple[str | None, str | None], Request] = {}
    tasks, stacked = [], {task.task_id: task.after for task in summary.tasks}
    for run_id, listed in zip(run_ids, file.tasks, strict=True):
        if (place := (listed.task.repository, listed.task.revision)) not in joints:
            joints[place] = await _joint(borneout, batch.id, listed.task, policy, runs)
        task = await _task(borneout, batch.id, run_id, listed, policy, runs, by_model)
        outcome = task.outcome.model_copy(update={"after": stacked.get(run_id, ())})
        tasks.append(task.model_copy(update={"outcome": outcome, "joint": list(joints).index(place)}))
    unlisted = [one for one in await _awaiting_a_branch(last, summary) if one not in run_ids]
    request = BatchRequest(
        source=redact(str(file.path)),
        limits=file.limits,
        tasks=tuple(tasks),
        branches=branches and not borneout.workers.remote,
        joints=tuple(joints.values()),
        judged=tuple(one for one in summary.together if one.verdict == "accepted"),
        unlisted=() if borneout.workers.remote else tuple(unlisted),
    )
    if len(request.model_dump_json().encode()) > MAX_REQUEST_BYTES:
        raise Refusal(f"The tasks of {file.path} come to more than {MAX_REQUEST_BYTES:,} bytes. Split the file.")
    # Unlike a new run's queue, this one sends keyless steps where the standing worker can take them.
    queue = await borneout.workers.idle_queue_for(policy)
    await borneout.workers.serve(queue)
    await borneout.temporal.start_workflow(
        BATCH_WORKFLOW,
        request,
        id=batch.id,
        task_queue=queue,
        id_conflict_policy=WorkflowIDConflictPolicy.TERMINATE_EXISTING,
        memo={"digest": digest, "runs": run_ids, "branches": branches, "unlisted": unlisted},
        static_summary=markdown_line(f"{len(tasks)} tasks of {request.source}", 90),
        static_details="Current Details has a table of the tasks.",
    )
    return batch


def with_limits(file: BatchFile, limits: BatchLimits) -> BatchFile:
    """Let the keys that `limits` states override the file's."""
    stated = file.limits.model_dump() | limits.model_dump()
    stated["budget"] = file.limits.budget.model_dump() | limits.budget.model_dump()
    return file._replace(limits=BatchLimits.model_validate(stated))


async def _summary(described: WorkflowExecutionDescription) -> BatchReport | None:
    summary = await described.memo_value(SUMMARY, None)
    return BatchReport.model_validate(summary) if summary else None


async def _is_at_work(described: WorkflowExecutionDescription) -> bool:
    return described.status == WorkflowExecutionStatus.RUNNING and not await described.memo_value(SUMMARY, None)


async def _awaiting_a_branch(last: WorkflowExecutionDescription | None, summary: BatchReport) -> list[str]:
    """Name the tasks for whose answers the batch's last execution has stayed open, and which a new one takes over."""
    if not (last and last.status == WorkflowExecutionStatus.RUNNING):
        return []
    waiting = summary.of_group("waiting") if await last.memo_value("branches", False) else []
    return [*await last.memo_value("unlisted", []), *(task.task_id for task in waiting)][-MAX_BATCH_TASKS:]


async def _task(
    borneout: Borneout,
    batch_id: str,
    run_id: str,
    listed: ListedTask,
    policy: Policy | None,
    runs: BatchRuns,
    by_model: bool,
) -> BatchTask:
    if by_model and Submission(task=listed.task).folders():  # they would be read from this machine, at a model's word
        raise PolicyWeakened("A task that a model wrote cannot name held-out `files`. Remove them.")
    task: Task = await asyncio.to_thread(without_checkout_secrets, listed.task)
    outcome = TaskOutcome(run_id=run_id, task_id=run_id, line=listed.line, goal=goal_line(redact(task.goal), 200))
    earlier: Report | None = None
    with suppress(Refusal):  # there is no such run
        earlier = await borneout.run(run_id).report()
    if earlier and not _paid_for_nothing(earlier):
        outcome = await standing(borneout, outcome)
        date = await date_of(borneout, outcome.run_id) if outcome.verdict else None
        return BatchTask(outcome=outcome.model_copy(update={"reused_from": date}))
    try:
        request = await _request(borneout, run_id, task, policy, runs, by_model=by_model, batch=batch_id)
    except Refusal as refusal:
        raise type(refusal)(f"The task on line {listed.line}: {refusal}") from None
    queue = await borneout.workers.idle_queue_for(policy)
    return BatchTask(outcome=outcome, request=request, queue=queue, replaces=earlier is not None)


async def _joint(borneout: Borneout, batch_id: str, first: Task, policy: Policy | None, runs: BatchRuns) -> Request:
    """Make what starts a joint run. It names an agent only because every sealed run has one."""
    shared = first.model_dump(include={"repository", "revision", "agent", "model"})
    task = Task(goal=f"The accepted tasks of {batch_id}, together", **shared)
    return await _request(borneout, batch_id, task, policy, runs)


async def _request(
    borneout: Borneout, owner: str, task: Task, policy: Policy | None, runs: BatchRuns, **mode: object
) -> Request:
    """A run may start hours from now, and must not meet whatever the checkout holds by then."""
    head = None if task.revision else runs.head_of(task.repository or "")
    if head:
        task = task.model_copy(update={"revision": head.commit})
    return await borneout.request_for(owner, task, policy, branch=head and head.branch, **mode)


def _paid_for_nothing(report: Report) -> bool:
    has_work = report.changes.files if report.changes else report.commit
    return report.verdict in ("refused", "error") and not (report.usage.total or has_work)
