"""Who carries a run out."""

import asyncio
from typing import Protocol

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.service import RPCError

from borneout.acceptance.records.base import NotReady
from borneout.acceptance.records.policy import Policy

POLLS = 6


class Workers(Protocol):
    @property
    def remote(self) -> bool:
        """They have a host's policy of their own, which a caller's can only tighten."""

    async def queue_for(self, policy: Policy | None) -> str:
        """A task queue that a worker serves, for a new run."""

    async def idle_queue_for(self, policy: Policy | None) -> str:
        """A task queue for a run that starts later, and must then be served."""

    def policy_of(self, queue: str) -> Policy | None:
        """The host's policy that a caller gave for this queue, if it is still known."""

    async def serve(self, queue: str, agent: str | None = None) -> None:
        """See that a run which is under way has a worker, one that can drive `agent`."""

    async def serve_as_user(self, queue: str) -> None:
        """See that the steps which commit, push or use `gh` have a worker. Only batches and followed work take them."""

    def raise_if_broken(self, queue: str) -> None:
        """So that nobody waits for a worker of this process that has failed."""

    async def release(self, queue: str) -> None:
        """The run needs its worker no longer."""


class Fleet:
    """The workers of a configured server."""

    remote = True

    def __init__(self, client: Client, queue: str) -> None:
        self._client, self._queue, self._seen = client, queue, False

    async def queue_for(self, policy: Policy | None) -> str:
        for _ in range(POLLS):
            if self._seen or await self._polled():
                self._seen = True
                return self._queue
            await asyncio.sleep(0.5)
        raise no_worker(self._client, self._queue)

    async def idle_queue_for(self, policy: Policy | None) -> str:
        return await self.queue_for(policy)

    def policy_of(self, queue: str) -> Policy | None:
        """They have their own."""
        return None

    async def serve(self, queue: str, agent: str | None = None) -> None:
        """They are there or they will be: a run waits for them."""

    async def serve_as_user(self, queue: str) -> None:
        """They take no such steps."""

    def raise_if_broken(self, queue: str) -> None:
        """Another takes over."""

    async def release(self, queue: str) -> None:
        """They stay."""

    async def _polled(self) -> bool:
        try:
            return await pollers_of(self._client, self._queue) > 0
        except RPCError as error:
            raise NotReady(
                f"Temporal refused the request: {error.message} Check TEMPORAL_NAMESPACE and the key."
            ) from None


async def pollers_of(client: Client, queue: str) -> int:
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    return len((await client.workflow_service.describe_task_queue(request)).pollers)


def no_worker(client: Client, queue: str) -> NotReady:
    where = client.service_client.config.target_host
    return NotReady(f"No worker serves the task queue {queue!r} at {where}. Start one with `borneout worker`.")
