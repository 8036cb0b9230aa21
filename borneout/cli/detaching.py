"""`--detach`: the command prints an id and returns, and a copy of it carries the work on.

The copy is forked before anything else is done, and so has the caller's credentials in its memory alone. It keeps the
terminal until the run is sealed, so that a refusal is printed as usual and later edits are no part of the base.
"""

import json
import os
import sys
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import click

from borneout.cli.options import wants_json
from borneout.cli.terminal import say

if TYPE_CHECKING:
    from borneout.acceptance import Report
    from borneout.client.handle import Run

Result = TypeVar("Result")

PIPE = "borneout.detaching.pipe"
"""In click's context: the descriptor through which the copy tells the command to return."""
HELP = "Print the id and return. The work goes on, and `borneout wait` attaches to it."
POLL_SECONDS = 0.1


def detachable(command: Callable[..., Result]) -> Callable[..., Result]:
    """Give a command `--detach`. It must end in `follow_or_detach` or `carry_on`."""

    # Eager, since another argument's callback may connect to Temporal, whose threads would not survive the fork.
    @click.option("--detach", is_flag=True, is_eager=True, callback=_on_detach, help=HELP)
    @wraps(command)
    def with_detach(detach: bool, **arguments: Any) -> Result:
        given = click.get_current_context().params
        if detach and (given.get("junit") or given.get("markdown")):
            raise click.UsageError("With --detach there is no verdict to write yet. Give that option to `wait`.")
        return command(**arguments)

    return with_detach


def _on_detach(context: click.Context, parameter: click.Parameter, detach: bool) -> bool:
    has_local_workers = sys.platform in ("linux", "darwin")  # elsewhere there is always a fleet
    if detach and has_local_workers and not context.resilient_parsing:
        context.meta[PIPE] = _fork()
    return detach


def is_detaching() -> bool:
    return bool(click.get_current_context().params.get("detach"))


async def follow_or_detach(run: "Run") -> "Report":
    """Wait for the verdict of a run that this command has started. With `--detach`, only if it ends unsealed."""
    import asyncio

    from borneout.cli.following import follow

    if not is_detaching():
        return await follow(run, owned=True)
    result = asyncio.create_task(run.result())
    while not (result.done() or (await run.status()).agent):  # the seal names the agent
        await asyncio.wait([result], timeout=POLL_SECONDS)
    if not result.done() or (await run.status()).agent:
        await carry_on("run_id", run.id, result)
    return await result


async def carry_on(json_key: str, workflow_id: str, work: Awaitable[object]) -> NoReturn:
    """Print the id, let the command return, and see `work` to its end unless a fleet does."""
    from borneout.client.connection import configured
    from borneout.client.settings import Settings

    say(json.dumps({json_key: workflow_id}) if wants_json() else workflow_id)
    say(f"It goes on in the background. Attach with `borneout wait {workflow_id}`.", err=True)
    if not configured():
        from borneout.worker.local.detached import in_background

        with in_background(Settings.load().home, workflow_id):
            os.write(click.get_current_context().meta[PIPE], b".")
            await work
    raise click.exceptions.Exit(0)


def _fork() -> int:
    """Return only in the copy. The command exits when the copy lets it, or with the copy's own status."""
    source, sink = os.pipe()
    copy = os.fork()
    if copy == 0:
        os.close(source)
        return sink
    os.close(sink)
    if os.read(source, 1):
        raise click.exceptions.Exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(copy, 0)[1])
    raise click.exceptions.Exit(status if status >= 0 else 128 - status)
