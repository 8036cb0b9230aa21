"""Making a worker's parts from its settings."""

import os
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from borneout.acceptance.records.policy import Policy
from borneout.activities.contracts import Activity
from borneout.activities.definitions import activities_of
from borneout.activities.notify import Notifier
from borneout.client.settings import Settings
from borneout.context.worker import WorkerContext
from borneout.routing import Routing
from borneout.store import Store
from borneout.system.scratch import sweep
from borneout.worker.batch_steps import BatchSteps
from borneout.worker.follow_steps import FollowSteps
from borneout.worker.local import server
from borneout.worker.programs import bubblewrap, check_sandbox
from borneout.workflows.batch import BorneoutBatch
from borneout.workflows.batch_polling import BorneoutBranch
from borneout.workflows.envelope import BorneoutEnvelope
from borneout.workflows.follow import BorneoutBacklog, BorneoutFollow
from borneout.workflows.notices import BorneoutNotice
from borneout.workflows.run import BorneoutRun

WORKFLOWS = (
    BorneoutRun,
    BorneoutEnvelope,
    BorneoutNotice,
    BorneoutBatch,
    BorneoutBranch,
    BorneoutFollow,
    BorneoutBacklog,
)


def worker_context(
    settings: Settings, store: Store, policy: Policy, routing: Routing, temporal: str, ui_url: str | None
) -> WorkerContext:
    """Checks the sandbox, and clears away what a killed worker left. `temporal` is the server's address."""
    bwrap = bubblewrap(settings)
    check_sandbox(bwrap)
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    sweep(settings.home)
    # Temporal's whole host, since its HTTP and internal ports would serve as well as the one that we use.
    barred = [urlsplit(f"//{temporal}").hostname, temporal, ui_url, os.environ.get("AWS_ENDPOINT_URL")]
    barred += server.addresses(settings)
    return WorkerContext(
        home=settings.home,
        bwrap=bwrap,
        environ=dict(os.environ),
        store=store,
        policy=policy,
        routing=routing,
        ui_url=ui_url,
        passed=[name.strip() for name in settings.pass_env.split(",") if name.strip()],
        barred=tuple(filter(None, barred)),
        takes_turns=settings.agent_slots > 0,
    )


def activities_by_queue(worker: WorkerContext, *, local: bool = False) -> dict[str, list[Activity]]:
    """Make all activities, by the kind of task queue that serves them. Only a `local` worker uses the user's git."""
    activities = activities_of(worker)
    batch = BatchSteps(worker)
    activities["own"] += [Notifier(worker).notify, *batch.activities(local=local)]
    activities["own"] += FollowSteps(worker).all() if local else []
    return activities


def all_activities(worker: WorkerContext, *, local: bool = False) -> list[Activity]:
    return [activity for kind in activities_by_queue(worker, local=local).values() for activity in kind]


def worker_for(
    client: Client,
    queue: str,
    activities: list[Activity],
    *,
    workflows: bool,
    heartbeat_every: float = 1,
    **options: Any,
) -> Worker:
    """Make a worker. A step hears of a cancellation with a heartbeat's answer, so within `heartbeat_every` seconds."""
    return Worker(
        client,
        task_queue=queue,
        activities=activities,
        workflows=WORKFLOWS if workflows else (),
        # The workflows import only pure code, and the replay tests hold them to it. The sandbox costs each run time.
        workflow_runner=UnsandboxedWorkflowRunner(),
        build_id="borneout",  # else the SDK hashes every loaded module
        max_heartbeat_throttle_interval=timedelta(seconds=heartbeat_every),
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
        **options,
    )
