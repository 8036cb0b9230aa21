"""`worker` and `gc`: serving runs for other commands and programs, and clearing up after them."""

import sys
from typing import TYPE_CHECKING

import click

from borneout.cli.contained import exit_from_inside, needs_a_container
from borneout.cli.options import as_json, host_policy
from borneout.cli.session import connected
from borneout.cli.terminal import say

if TYPE_CHECKING:
    from borneout.acceptance import Policy


@click.command()
@host_policy(help="The host's policy, which no caller can loosen.")
def worker(policy: "Policy | None") -> None:
    """Serve a fleet's runs until stopped. SIGTERM lets running steps finish."""
    import asyncio

    from borneout.acceptance import Policy
    from borneout.acceptance.records.base import NotReady

    if sys.platform != "linux":
        raise NotReady("A fleet's worker needs Linux. Run it from the image, as docs/deploying.md shows.")
    from borneout.client.settings import Settings
    from borneout.worker.fleet import serve
    from borneout.worker.logs import log_as_json

    settings = Settings.load()
    log_as_json()
    asyncio.run(serve(settings, policy or Policy()))


@click.command()
@click.option(
    "--older-than",
    "days",
    type=click.FloatRange(min=0),
    default=7,
    show_default=True,
    metavar="DAYS",
    help="Keep whatever was used since.",
)
@click.option("--dry-run", is_flag=True, help="Only say what would be freed.")
@click.option(
    "--refs",
    "unknown_refs",
    is_flag=True,
    help="Also remove this checkout's landed refs/borneout/ of runs that neither Temporal nor the store knows.",
)
@as_json
@click.argument("run_ids", nargs=-1, metavar="[RUN_ID]...")
def gc(days: float, dry_run: bool, unknown_refs: bool, as_json: bool, run_ids: tuple[str, ...]) -> None:
    """Free the disk space of old runs. Workspaces go, and the artifacts of runs that Temporal no longer retains.

    Accepted work that was never landed stays, unless you name its run.
    """
    if needs_a_container():
        exit_from_inside()
    from borneout.worker.garbage import Collection

    collection = Collection(days, dry_run=dry_run, unknown_refs=unknown_refs, named=run_ids)
    try:
        collection.free_workspaces()  # first, since a full disk keeps a local server from starting
        connected(collection.free_runs)
    finally:
        if not as_json:
            say(collection.findings.in_words())
    if as_json:
        say(collection.findings.model_dump_json())
