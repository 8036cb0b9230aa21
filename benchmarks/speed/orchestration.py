"""What our own steps add to Temporal's: a run with next to nothing in it, beside a workflow of empty activities."""

import asyncio
import json
import statistics
import time
import uuid
from contextlib import AsyncExitStack
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from benchmarks.speed.fixture import Row
from borneout import Policy
from borneout.client import connect
from borneout.client.settings import Settings
from borneout.worker.fleet import workers_of
from tests.support.gate import task_for
from tests.support.shop import make_repo, script

AT_ONCE = 100


@activity.defn
async def nothing() -> None:
    pass


@workflow.defn
class Floor:
    @workflow.run
    async def run(self, steps: int) -> None:
        for _ in range(steps):
            await workflow.execute_activity(nothing, start_to_close_timeout=timedelta(minutes=3))


async def empty_runs(fixture):
    """The agent makes one call, which writes an empty file and runs a one-line check of it."""
    repo = make_repo(fixture.folder / "empty", {"check.sh": "test -e done\n"})
    async with fixture.gate.api(script(": > done && sh check.sh")) as (local, _), AsyncExitStack() as stack:
        client = local.temporal
        floor = Worker(
            client,
            task_queue="floor",
            workflows=[Floor],
            activities=[nothing],
            workflow_runner=UnsandboxedWorkflowRunner(),
        )
        for worker in (floor, *await workers_of(client, Settings.load(), Policy())):
            await stack.enter_async_context(worker)
        borneout = await connect(client)

        async def ours():
            run = await borneout.submit(task_for(repo))
            assert (await run).verdict == "accepted"
            return run

        events = json.loads(await (await ours()).history())["events"]
        steps = sum("activityTaskScheduledEventAttributes" in event for event in events)

        async def bare():
            await client.execute_workflow(
                Floor.run, steps, id=str(uuid.uuid4()), task_queue="floor", request_eager_start=True
            )

        pairs = [(await _timed(ours, 1), await _timed(bare, 1)) for _ in range(25)]
        alone = map(statistics.median, zip(*pairs, strict=True))
        together = [AT_ONCE / await _timed(work, AT_ONCE) for work in (ours, bare)]
    return [
        Row(f"An empty run on a warm worker, {steps} activities", *alone, "3x"),
        Row(f"{AT_ONCE} such runs at once", *together, "at least 0.25x", "runs/s"),
    ]


async def _timed(work, times):
    began = time.perf_counter()
    await asyncio.gather(*(work() for _ in range(times)))
    return time.perf_counter() - began
