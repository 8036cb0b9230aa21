"""Having tasks followed, and issues taken on a schedule. A `Follower` is the handle on either.

Both use the user's checkout, git and `gh`, so they run only on a local server, in the process that waits for them.
"""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from temporalio.client import (
    Schedule,
    ScheduleActionStartWorkflow,
    ScheduleDescription,
    ScheduleIntervalSpec,
    ScheduleSpec,
    WorkflowExecutionDescription,
    WorkflowExecutionStatus,
)
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError

from borneout.acceptance.records.base import Refusal
from borneout.acceptance.records.batch import BatchLimits
from borneout.acceptance.records.following import (
    BACKLOG_WORKFLOW,
    FOLLOW_WORKFLOW,
    Backlog,
    FollowedTask,
    FollowOptions,
    Labelled,
    follower_of,
)
from borneout.acceptance.records.policy import Policy
from borneout.acceptance.rules.allowed import is_url
from borneout.acceptance.rules.parsing import validated
from borneout.client.batch_runs import digest_of
from borneout.client.batches import Batch
from borneout.client.files import anchored
from borneout.client.settings import Settings
from borneout.client.silence import patiently, unless_missing
from borneout.client.supervisor import Borneout
from borneout.client.tasks import latest_run, task_id_of
from borneout.display import markdown_line
from borneout.github.api import GitHub
from borneout.repository.git import Git
from borneout.repository.origin import checkout_root
from borneout.system.threads import in_thread
from borneout.workflows.follow import STATUS

POLL_SECONDS = 1
SHORTEST_INTERVAL = timedelta(seconds=10)

Watch = Callable[[str, str], None]
"""Is told a task's id and how it stands, whenever that changes."""


class Follower:
    """Dropping it, or the process, pauses the work. It goes on when anyone waits for it."""

    def __init__(self, borneout: Borneout, follower_id: str) -> None:
        self.id = follower_id
        self._borneout = borneout
        self._temporal = borneout.temporal

    async def queue(self) -> str | None:
        """Return the task queue that its work is on, or None if nothing has this id."""
        scheduled = await self._scheduled()
        if scheduled and isinstance(action := scheduled.schedule.action, ScheduleActionStartWorkflow):
            return action.task_queue
        described = await self._described(self.id)
        return described.task_queue if described else None

    async def result(self, watch: Watch = lambda *_: None) -> dict[str, str]:
        """Do its work in this process until it has ended, and return how each of its tasks did, by their ids."""
        queue, workers, standing = await self.queue(), self._borneout.workers, dict[str, str]()
        if queue is None:
            raise Refusal(f"Nothing is followed as {self.id!r}.")
        described = await self._described(self.id)
        batch_id = await described.memo_value("batch", None) if described else None
        batch = asyncio.create_task(self._serve_batch(batch_id))
        try:
            is_over, said_before = False, ""
            while not is_over:
                await workers.serve(queue)
                await workers.serve_as_user(queue)
                workers.raise_if_broken(queue)
                if batch.done():
                    batch.result()
                is_over, followers = await self._followers(queue, set(map(follower_of, standing)))
                for follower in followers:
                    task_id, status = await follower.memo_value("task"), await follower.memo_value(STATUS, "Starting")
                    if standing.get(task_id) != status:
                        standing[task_id] = status
                        watch(task_id, status)
                    is_over = is_over and follower.status != WorkflowExecutionStatus.RUNNING
                if (said := await self._last_firing()) and said != said_before:
                    watch(self.id, said_before := said)
                await asyncio.sleep(0 if is_over else POLL_SECONDS)
        finally:
            batch.cancel()
        await workers.release(queue)
        return standing

    async def cancel(self) -> None:
        """Stop the schedule and the following, and any run that is at work. Branches and pull requests stay."""
        queue = await self.queue() or ""
        _, followers = await self._followers(queue, set())
        if await self._scheduled():
            await self._temporal.get_schedule_handle(self.id).delete()
        is_one_task = [follower.id for follower in followers] == [self.id]
        backlogs = () if is_one_task else await self._running(BACKLOG_WORKFLOW, queue)
        for workflow_id in {self.id, *backlogs, *(follower.id for follower in followers)}:
            with suppress(RPCError):  # it has ended
                await self._temporal.get_workflow_handle(workflow_id).terminate(reason="It is no longer followed")
        for follower in followers:
            run = await latest_run(self._borneout, await follower.memo_value("task"))
            if await run.report() is None:
                await run.cancel()

    async def _last_firing(self) -> str:
        """Return what the workflow that makes or awaits a batch last had to say, such as why it failed."""
        scheduled = await self._scheduled()
        firings = scheduled.info.recent_actions if scheduled else ()
        described = await self._described(getattr(firings[-1].action, "workflow_id", self.id) if firings else self.id)
        is_backlog = described and described.workflow_type == BACKLOG_WORKFLOW
        return str(await described.memo_value(STATUS, "")) if described and is_backlog else ""

    async def _serve_batch(self, batch_id: str | None) -> None:
        """A batch's tasks have queues of their own."""
        if batch_id:
            await Batch(self._borneout, batch_id).result()

    async def _followers(self, queue: str, seen: set[str]) -> tuple[bool, list[WorkflowExecutionDescription]]:
        """Say whether no further task can come, and return the workflows that follow its tasks so far."""
        described = await self._described(self.id)
        if described and described.workflow_type == FOLLOW_WORKFLOW:
            return True, [described]
        if described and described.status == WorkflowExecutionStatus.COMPLETED:
            is_complete, ids = True, await patiently(self._temporal.get_workflow_handle(self.id).result)
        else:
            is_open = described.status == WorkflowExecutionStatus.RUNNING if described else await self._scheduled()
            running = await patiently(lambda: self._running(FOLLOW_WORKFLOW, queue))
            is_complete, ids = not is_open, sorted(seen | running)
        return is_complete, list(filter(None, [await self._described(one) for one in ids]))

    async def _described(self, workflow_id: str) -> WorkflowExecutionDescription | None:
        described = await unless_missing(self._temporal.get_workflow_handle(workflow_id).describe)
        return described if described and described.workflow_type in (FOLLOW_WORKFLOW, BACKLOG_WORKFLOW) else None

    async def _scheduled(self) -> ScheduleDescription | None:
        if not self.id.startswith(follower_of("label-")):
            return None
        return await unless_missing(self._temporal.get_schedule_handle(self.id).describe)

    async def _running(self, workflow_type: str, queue: str) -> set[str]:
        query = f"WorkflowType = '{workflow_type}' AND TaskQueue = '{queue}' AND ExecutionStatus = 'Running'"
        return {one.id async for one in self._temporal.list_workflows(query)}


def options_for(**stated: object) -> FollowOptions:
    """Make the options of those that are not None, with the pace that the settings give."""
    given = {key: value for key, value in stated.items() if value is not None}
    return validated(FollowOptions, {"seconds": Settings.load().follow_seconds, **given}, "The options")


async def checkout_to_follow(borneout: Borneout, repository: str | Path) -> Path:
    """Return a checkout's root, once it is seen that work in it can be followed."""
    if borneout.workers.remote:
        raise Refusal("Following uses your own checkout and `gh`, so it needs a local server. Unset TEMPORAL_ADDRESS.")
    if is_url(str(repository)):
        raise Refusal("Following needs a checkout, and not a URL. Clone the repository first.")
    root = checkout_root(Path(repository), os.environ)
    await in_thread(GitHub(root).repository_named)
    return root


async def follow_task(
    borneout: Borneout,
    run_id: str,
    checkout: Path,
    options: FollowOptions,
    *,
    queue: str | None = None,
    clashes: bool = False,
) -> Follower:
    """Have a run's task followed, unless it is already. By default that is on the run's queue, under its policy."""
    task_id, workers = await task_id_of(borneout, run_id), borneout.workers
    described = await borneout.run(run_id).describe()
    if queue is None:
        is_known = workers.policy_of(described.task_queue) is not None
        queue = described.task_queue if is_known else await workers.idle_queue_for(None)
    await borneout.temporal.start_workflow(
        FOLLOW_WORKFLOW,
        FollowedTask(
            task_id=task_id, checkout=str(checkout), options=options, clashing_run=run_id if clashes else None
        ),
        id=follower_of(task_id),
        task_queue=queue,
        id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
        memo={"task": task_id},
        static_summary=markdown_line(f"Follow: {await described.memo_value('goal', task_id)}", 90),
    )
    return Follower(borneout, follower_of(task_id))


async def follow_batch(borneout: Borneout, batch: Batch, options: FollowOptions) -> Follower:
    """Have each task of a batch followed, once they have been judged together."""
    described = await batch.describe()
    assert described
    await borneout.temporal.start_workflow(
        BACKLOG_WORKFLOW,
        Backlog(batch_id=batch.id, follow=options),
        id=follower_of(batch.id),
        task_queue=described.task_queue,
        id_conflict_policy=WorkflowIDConflictPolicy.TERMINATE_EXISTING,
        memo={"batch": batch.id},
        static_summary=markdown_line(f"Follow the tasks of {batch.id}", 90),
    )
    return Follower(borneout, follower_of(batch.id))


async def schedule_label(
    borneout: Borneout,
    repository: str | Path,
    label: str,
    every: timedelta,
    *,
    limits: BatchLimits | None = None,
    policy: Policy | None = None,
    branches: bool = False,
    follow: FollowOptions | None = None,
    **choices: str,
) -> Follower:
    """Have the new issues with a label taken now, and then `every` so often. The same order again joins the first.

    Their work is for the branch that is checked out now. `choices` may be `agent` and `model`.
    """
    checkout, policy = await checkout_to_follow(borneout, repository), policy and anchored(policy, Path.cwd())
    target = Git.of_user(checkout, os.environ).text("branch", "--show-current")
    if not target:
        raise Refusal("A schedule works for the branch that is checked out, and none is. Switch to one.")
    backlog = Backlog(
        labelled=Labelled(
            checkout=str(checkout), label=label, target=target, limits=limits or BatchLimits(), choices=choices
        ),
        branches=branches or follow is not None,
        follow=follow and follow.model_copy(update={"into": follow.into or target}),
    )
    if every < SHORTEST_INTERVAL:
        raise Refusal(f"Issues are looked for at most every {SHORTEST_INTERVAL.seconds} seconds. Give a longer time.")
    name = f"label-{digest_of(str(checkout), label)}"
    follower, temporal = Follower(borneout, follower_of(name)), borneout.temporal
    digest = digest_of(backlog.model_dump_json(), str(every), policy and policy.model_dump_json())
    if await follower.queue():
        if await (await temporal.get_schedule_handle(follower.id).describe()).memo_value("digest") != digest:
            raise Refusal(f"That label has a schedule with other options. End it with `borneout cancel {follower.id}`.")
        return follower
    action = ScheduleActionStartWorkflow(
        BACKLOG_WORKFLOW,
        backlog,
        id=name,
        task_queue=await borneout.workers.idle_queue_for(policy),
        static_summary=markdown_line(f"Take the new issues labelled {label}", 90),
    )
    schedule = Schedule(action, ScheduleSpec(intervals=[ScheduleIntervalSpec(every)]))
    await temporal.create_schedule(follower.id, schedule, trigger_immediately=True, memo={"digest": digest})
    return follower
