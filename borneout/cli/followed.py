"""What a command does with followed work, and with the batches that may lead to it."""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from borneout.acceptance import Refusal, Report
from borneout.acceptance.records.following import FollowOptions
from borneout.cli.batch_display import await_summary, once_checked
from borneout.cli.detaching import carry_on, is_detaching
from borneout.cli.options import wants_json
from borneout.cli.terminal import say
from borneout.client import Borneout, Run
from borneout.client.batch_file import BatchFile
from borneout.client.batches import submit_batch
from borneout.client.followers import Follower, checkout_to_follow, follow_batch, follow_task
from borneout.client.tasks import latest_run
from borneout.client.tickets import labelled_tasks
from borneout.display import one_line
from borneout.repository.origin import checkout_root

REFUSED = 2
"""As an exit status."""


async def start_and_follow(
    start: Callable[[Borneout], Awaitable[Run]], repository: str, options: FollowOptions, borneout: Borneout
) -> Report:
    """Follow a new run's task to its end, and return its latest report. One that is refused is not followed."""
    checkout = await checkout_to_follow(borneout, repository)
    run = await start(borneout)
    follower = await follow_task(borneout, run.id, checkout, options)
    while (report := await run.report()) is None and not (await run.status()).agent:  # the seal names the agent
        await borneout.workers.serve((await run.describe()).task_queue)
        await asyncio.sleep(0.1)
    if report and report.verdict == "refused":
        await follower.cancel()
        return report
    await attend(follower)
    return await (await latest_run(borneout, run.id))


async def issues_to_take(borneout: Borneout, repository: str, label: str, choices: dict[str, Any]) -> BatchFile:
    tickets = await labelled_tasks(borneout, checkout_root(Path(repository), os.environ), label, choices)
    for why in tickets.passed_over:
        say(one_line(why), err=True)
    if not tickets.batch.tasks:
        raise Refusal(f"No open issue has the label {label!r} from someone with write access. Label one first.")
    return tickets.batch


async def run_batch(
    borneout: Borneout, tasks: BatchFile, *, follow: FollowOptions | None, branches: bool, **how: Any
) -> int:
    """Hand a batch over and print its summary. With `follow`, then carry its tasks to their ends."""
    if follow is None:
        return await await_summary(await submit_batch(borneout, tasks, branches=branches, **how))
    for repository in {listed.task.repository or "." for listed in tasks.tasks}:
        await checkout_to_follow(borneout, repository)
    batch = await submit_batch(borneout, tasks, branches=True, **how)
    follower = await follow_batch(borneout, batch, follow)
    if is_detaching():
        result = await once_checked(batch)
        is_refused = not result.cancel() and (await result).refused
        if not is_refused:
            await attend(follower)
    status = await await_summary(batch)
    if status != REFUSED:
        await attend(follower)
    return status


async def exit_if_followed(borneout: Borneout, follower_id: str, *, cancel: bool) -> None:
    """If the id is that of followed work or of a schedule, wait for that or stop it, and end the command."""
    follower = Follower(borneout, follower_id)
    if await follower.queue() is None:
        return
    if not cancel:
        raise click.exceptions.Exit(await await_endings(follower))
    await follower.cancel()
    say(json.dumps({"follow_id": follower_id}) if wants_json() else f"Stopped {follower_id}. Its pull requests stay.")
    raise click.exceptions.Exit(0)


async def attend(follower: Follower) -> dict[str, str]:
    """Do the follower's work until it ends, here or in the background, with a line for each change."""

    def tell(task_id: str, status: str) -> None:
        say(f"{datetime.now():%H:%M}  {task_id}  {one_line(status)}", err=True)

    if is_detaching():
        await carry_on("follow_id", follower.id, asyncio.create_task(follower.result()))
    say(f"Following, as {follower.id}", err=True)
    try:
        return await follower.result(tell)
    except asyncio.CancelledError:
        say(f"\nIt is paused. Use `borneout wait {follower.id}` or `borneout cancel {follower.id}`.", err=True)
        raise


async def await_endings(follower: Follower) -> int:
    """Attend the follower as all that the command does, and return the exit status."""
    endings = await attend(follower)
    if wants_json():
        say(json.dumps({"tasks": endings}))
    return 0
