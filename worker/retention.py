"""Whether an owner's artifacts may go.

A server's "no such workflow" counts only for a workflow that ran on that very server. So the wrong server, or one that
has lost its database, frees nothing.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from borneout.acceptance.records.batch import BATCH_WORKFLOW, BatchRequest
from borneout.activities.artifact_owners import FOLDER, namespace_id, workflows_of
from borneout.store import ArtifactLost, Store


@dataclass(frozen=True)
class Retention:
    client: Client
    store: Store
    before: float

    async def reason_to_keep(self, owner: str, holdings: Mapping[str, tuple[int, datetime]]) -> str | None:
        try:
            holders, here = await workflows_of(self.store, owner), await namespace_id(self.client)
        except ArtifactLost:
            return "their records cannot be read"
        if not holders:
            return "no worker has sealed them"
        if here is None or any(holder.namespace_id != here for holder in holders):
            return "they ran on another Temporal server"
        for workflow_id in {owner, *(holder.workflow_id for holder in holders)}:
            if await is_retained(self.client, workflow_id):
                return "Temporal retains them or their subtasks"
        if any(written.timestamp() >= self.before for _, written in holdings.values()):
            return "they are too recent"
        return None

    async def free(self, keys: list[str]) -> None:
        """Delete artifacts. The notes of their workflows go last, so that a later collection can finish the job."""
        last = {key for key in keys if f"/notes/{FOLDER}/" in key}
        await self.store.delete([key for key in keys if key not in last])
        await self.store.delete(list(last))


async def is_retained(client: Client, workflow_id: str) -> bool:
    try:
        await client.get_workflow_handle(workflow_id).describe()
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        return False
    return True


class WaitingTasks(NamedTuple):
    """The tasks of open batches. One that has not started has no workflow, but needs its queue and its artifacts."""

    run_ids: set[str]
    queues: set[str]


async def tasks_of_open_batches(client: Client) -> WaitingTasks:
    found = WaitingTasks(set(), set())
    async for batch in client.list_workflows(f"WorkflowType = '{BATCH_WORKFLOW}' AND ExecutionStatus = 'Running'"):
        events = client.get_workflow_handle(batch.id, run_id=batch.run_id).fetch_history_events(page_size=1)
        given = (await anext(events)).workflow_execution_started_event_attributes.input.payloads
        request: BatchRequest = (await client.data_converter.decode(given, [BatchRequest]))[0]
        found.run_ids.update([batch.id, *(task.outcome.run_id for task in request.tasks)])
        found.queues.update(task.queue for task in request.tasks if task.queue)
    return found
