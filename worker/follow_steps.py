"""The steps of followed tasks and of schedules. They use borneout's own client, as a person would.

Only a local worker has them, since they push and comment as its user.
"""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from temporalio import activity
from temporalio.exceptions import ApplicationError

from borneout.acceptance.records.base import Refusal
from borneout.acceptance.records.following import Backlog, FollowedTask
from borneout.acceptance.records.policy import Policy
from borneout.activities.contracts import Activity
from borneout.client.batch_runs import digest_of
from borneout.client.batches import Batch, submit_batch
from borneout.client.branch_tips import commit_at, fetch
from borneout.client.followers import follow_task
from borneout.client.pull_requests import push_remote, target_remote
from borneout.client.rounds import Moves
from borneout.client.supervisor import Borneout
from borneout.client.tickets import is_taken, labelled_tasks
from borneout.client.workers import Fleet
from borneout.context.worker import WorkerContext
from borneout.github.api import GitHub
from borneout.redaction import redact
from borneout.repository.git import Git, GitError
from borneout.system.threads import in_thread
from borneout.worker.local.queues import runs_queue
from borneout.workflows.follow import FOLLOW_BATCH, FOLLOW_STEP, TAKE_TICKETS

BEAT_SECONDS = 2


class ThisQueue(Fleet):
    """The worker that a step runs in. What the step starts goes to the same queue, and so under the same policy."""

    remote = False

    async def queue_for(self, policy: Policy | None) -> str:
        return _queue()


class FollowSteps:
    def __init__(self, worker: WorkerContext) -> None:
        self._worker = worker
        self._githubs: dict[str, GitHub] = {}
        self._moving: dict[str, asyncio.Lock] = {}

    def all(self) -> list[Activity]:
        return [self.follow_step, self.take_tickets, self.follow_batch]

    @activity.defn(name=FOLLOW_STEP)
    async def follow_step(self, task: FollowedTask) -> FollowedTask:
        """A try waits for an earlier one that is still here, as after a restart of the server."""
        async with self._stepping() as borneout, self._moving.setdefault(task.task_id, asyncio.Lock()):
            github = self._githubs[task.checkout] = self._githubs.get(task.checkout) or GitHub(Path(task.checkout))
            github.forget_permissions()
            moved = await Moves(borneout, github, task).make()
        return moved.model_copy(update={"status": redact(moved.status, self._worker.secrets)})

    @activity.defn(name=TAKE_TICKETS)
    async def take_tickets(self, backlog: Backlog) -> Backlog:
        """Return the backlog with the id of its batch, if any issue is new."""
        assert backlog.labelled
        labelled, checkout = backlog.labelled, Path(backlog.labelled.checkout)
        batch_id = f"issues-{digest_of(activity.info().workflow_id)}"
        async with self._stepping() as borneout:
            if not await Batch(borneout, batch_id).describe():
                keys = {**labelled.choices, "revision": await in_thread(_latest_commit, checkout, labelled.target)}
                tickets = await labelled_tasks(borneout, checkout, labelled.label, keys, only_new=True)
                backlog = backlog.model_copy(update={"passed_over": tuple(map(redact, tickets.passed_over[:10]))})
                if not tickets.batch.tasks:
                    return backlog
                tasks = tickets.batch._replace(limits=labelled.limits)
                await submit_batch(borneout, tasks, id=batch_id, branches=backlog.branches)
        return backlog.model_copy(update={"batch_id": batch_id})

    @activity.defn(name=FOLLOW_BATCH)
    async def follow_batch(self, backlog: Backlog) -> list[str]:
        assert backlog.batch_id
        async with self._stepping() as borneout:
            report = await Batch(borneout, backlog.batch_id).result()
            if report.refused:
                raise Refusal(report.refused.reasons[0].message)
            if backlog.follow is None:
                return []
            followers, queue, options = [], _queue(), backlog.follow
            for task in report.tasks:
                if await is_taken(borneout, task.run_id):
                    checkout, clashes = (
                        Path((await borneout.run(task.run_id).status()).repository or ""),
                        bool(task.clash),
                    )
                    followers.append(
                        await follow_task(borneout, task.run_id, checkout, options, queue=queue, clashes=clashes)
                    )
            return [follower.id for follower in followers]

    @asynccontextmanager
    async def _stepping(self) -> AsyncIterator[Borneout]:
        """Send heartbeats meanwhile, and let only redacted words of a failure reach the history."""
        client, beating = activity.client(), asyncio.create_task(_beat())
        try:
            yield Borneout(client, self._worker.store, ThisQueue(client, _queue()))
        except Exception as error:
            text = redact(str(error), self._worker.secrets)[:1000]
            will_not_pass = isinstance(error, Refusal | GitError)
            raise ApplicationError(text, type=type(error).__name__, non_retryable=will_not_pass) from None
        finally:
            beating.cancel()


def _queue() -> str:
    return runs_queue(activity.info().task_queue)


def _latest_commit(checkout: Path, target: str) -> str | None:
    git = Git.of_user(checkout, os.environ)
    remote = target_remote(git, GitHub(checkout), push_remote(git, target))
    return commit_at(git, f"refs/remotes/{fetch(git, remote, target)}")


async def _beat() -> None:
    while True:
        await asyncio.sleep(BEAT_SECONDS)
        activity.heartbeat()
