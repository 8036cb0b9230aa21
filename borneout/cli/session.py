"""What the commands that talk to Temporal share: their run, their connection and their last words."""

import os
from collections.abc import Awaitable, Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from borneout.cli.options import FILE, as_json
from borneout.cli.terminal import say

if TYPE_CHECKING:
    from borneout.acceptance import Report
    from borneout.client import Borneout

Answer = TypeVar("Answer")


def connected(
    work: Callable[["Borneout"], Awaitable[Answer]], repository: str | None = None, run_id: str | None = None
) -> Answer:
    """Do some work with a client. A command that starts runs names their `repository`."""
    import asyncio
    import logging

    from borneout.cli.opening import open_borneout

    logging.getLogger("temporalio").setLevel(logging.CRITICAL)  # what matters of it is in the verdict
    logging.getLogger("opentelemetry").setLevel(logging.ERROR)  # else a line for each retry of an absent collector

    async def session() -> Answer:
        async with open_borneout(repository, run_id) as borneout:
            return await work(borneout)

    return asyncio.run(session())


def _whole_id(context: click.Context, parameter: click.Parameter, prefix: str) -> str:
    if context.resilient_parsing:  # the shell is only completing a word
        return prefix
    from borneout.acceptance.records.base import NotReady
    from borneout.client.silence import NoAnswer

    try:
        return connected(lambda borneout: borneout.run(prefix).resolved(), run_id=prefix).id
    except NotReady as absent:  # "refused" would read as the verdict of the run that was asked after
        raise NoAnswer(str(absent)) from None


run_id = click.argument("run_id", callback=_whole_id)
"""The command gets the whole id, though the user may give a unique prefix."""


def tell(report: "Report", *, as_json: bool) -> int:
    """Print the report, and return the exit status."""
    if as_json:
        say(report.model_dump_json())
    elif report.verdict == "refused":
        say(f"borneout: {report.reasons[0].message}", err=True)
    else:
        from borneout.cli.rendering import print_report

        print_report(report)
    return report.exit_status


def reporting(command: Callable[..., "Report"]) -> Callable[..., int]:
    """For a command that ends in a report: its output options, its output and its exit status."""

    @as_json
    @click.option("--junit", type=FILE, help="Also write the verdict as JUnit XML.")
    @click.option("--markdown", type=FILE, help="Also write the verdict as Markdown.")
    @wraps(command)
    def told(as_json: bool, junit: Path | None, markdown: Path | None, **arguments: Any) -> int:
        for file in (file for file in (junit, markdown) if file and not file.parent.is_dir()):
            raise click.UsageError(f"{file} cannot be written, since its folder does not exist.")
        report = command(**arguments)
        status = tell(report, as_json=as_json)
        if junit or markdown:
            from borneout.cli.exports import export

            export(report, junit=junit, markdown=markdown)
        return status

    return told


def repository_named(repo: str) -> str:
    """Return a repository's name as the seal gives it, by which its runs can be told from others."""
    from borneout.acceptance.rules.allowed import is_url

    if is_url(repo):
        return repo
    folder = Path(os.path.realpath(os.path.expanduser(repo)))
    return str(
        next((root for root in (folder, *folder.parents) if folder.is_dir() and (root / ".git").exists()), folder)
    )
