"""A Temporal workflow of your own that has borneout do one step, on a worker of your own.

TEMPORAL_ADDRESS=localhost:7233 python examples/parent_workflow.py /ABSOLUTE/REPOSITORY "GOAL" AGENT MODEL
"""

import asyncio
import sys
import uuid
from datetime import timedelta

from temporalio import activity, workflow

from borneout import Policy, Task, Verifier
from borneout.client.child import execute_task


@activity.defn
async def announce(commit: str) -> str:
    return f"ready for review: {commit}"


@workflow.defn
class FixAndAnnounce:
    @workflow.run
    async def run(self, task: Task) -> str:
        report = await execute_task(task)
        if report.verdict != "accepted" or report.commit is None:
            return f"{report.verdict}: {', '.join(report.codes)}"
        return await workflow.execute_activity(announce, report.commit, start_to_close_timeout=timedelta(minutes=1))


async def main(repository: str, goal: str, agent: str, model: str) -> None:
    # Here, since the workflow sandbox loads this file again and needs none of these.
    from temporalio.client import Client
    from temporalio.envconfig import ClientConfig
    from temporalio.worker import Worker

    from borneout.worker.plugin import BorneoutPlugin

    policy = Policy(verifiers=(Verifier(name="compiles", run="python -m compileall -q ."),))
    client = await Client.connect(**ClientConfig.load_client_connect_config(), plugins=[BorneoutPlugin(policy)])
    async with Worker(client, task_queue="fixes", workflows=[FixAndAnnounce], activities=[announce]):
        task = Task(goal=goal, repository=repository, agent=agent, model=model)
        print(await client.execute_workflow(FixAndAnnounce.run, task, id=f"fix-{uuid.uuid4()}", task_queue="fixes"))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
