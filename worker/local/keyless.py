"""The steps that a local run can take with no model key and no sandbox: what follows an approval, notices and branches.

A worker cannot choose among the steps on one queue. So these go to a second queue, which the standing worker can poll
without taking an agent's turn. Where a step is sent has no part in a replay, so this holds for runs of any release.
"""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.client import Client
from temporalio.worker import (
    Interceptor,
    StartActivityInput,
    WorkflowInboundInterceptor,
    WorkflowInterceptorClassInput,
    WorkflowOutboundInterceptor,
)

from borneout.activities import contracts
from borneout.activities.contracts import Activity
from borneout.activities.notify import NOTIFY
from borneout.system.container import is_inside
from borneout.worker.batch_steps import BATCH_STEPS
from borneout.worker.local.queues import keyless_queue, users_queue
from borneout.worker.wiring import worker_for
from borneout.workflows.batch import BRANCH_OF_TASK
from borneout.workflows.batch_polling import MAKE_BRANCH
from borneout.workflows.follow import FOLLOW_BATCH, FOLLOW_STEP, TAKE_TICKETS

STEPS = (contracts.RESOLVE.name, contracts.RECORD.name, contracts.ANNOUNCE.name, NOTIFY, *BATCH_STEPS)
USERS_STEPS = (BRANCH_OF_TASK, MAKE_BRANCH, FOLLOW_STEP, TAKE_TICKETS, FOLLOW_BATCH)
"""These commit, push or use `gh`. A container has none of the user's hooks and logins, so a command takes them."""
FINISHING = timedelta(seconds=15)
"""A worker that leaves gives these steps time to end, since a notice that is cut off is sent again."""


@asynccontextmanager
async def workers_with_keyless_queue(
    client: Client, queue: str, activities: list[Activity], **options: Any
) -> AsyncIterator[None]:
    """Serve a queue's workflows and its keyless steps. `options` are for the worker of `queue` itself."""
    async with (
        worker_for(client, keyless_queue(queue), activities, workflows=False, graceful_shutdown_timeout=FINISHING),
        worker_for(client, queue, activities, workflows=True, interceptors=[_Rerouting()], **options),
    ):
        yield


class _Rerouting(Interceptor):
    def workflow_interceptor_class(self, input: WorkflowInterceptorClassInput) -> type[WorkflowInboundInterceptor]:
        return _ReroutingInbound


class _ReroutingInbound(WorkflowInboundInterceptor):
    def init(self, outbound: WorkflowOutboundInterceptor) -> None:
        super().init(_ReroutingOutbound(outbound))


class _ReroutingOutbound(WorkflowOutboundInterceptor):
    def start_activity(self, input: StartActivityInput) -> "workflow.ActivityHandle[Any]":
        if input.activity in USERS_STEPS and is_inside(os.environ):
            input.task_queue = users_queue(workflow.info().task_queue)
        elif input.activity in STEPS:
            input.task_queue = keyless_queue(workflow.info().task_queue)
        return super().start_activity(input)
