"""`approve`, `deny` and `cancel`: what a person can say to a run."""

from typing import TYPE_CHECKING

import click

from borneout.cli.batch import exit_unless_a_run
from borneout.cli.options import as_json
from borneout.cli.session import connected, reporting, run_id
from borneout.cli.terminal import say

if TYPE_CHECKING:
    from borneout.acceptance import Report
    from borneout.client import Borneout

_why = click.option("--why", "--reason", default="", metavar="TEXT", help="Kept in the run's history.")
_by = click.option("--by", metavar="NAME", help="Who answers. By default, your user name.")
_tree = click.option("--tree", metavar="ID", help="Refuse unless the result is this git tree.")


@click.command()
@reporting
@run_id
@_why
@_by
@_tree
def approve(run_id: str, why: str, by: str | None, tree: str | None) -> "Report":
    """Accept the work of a run that waits for approval."""
    return connected(lambda borneout: borneout.run(run_id).approve(why, by=by, tree=tree))


@click.command()
@reporting
@run_id
@_why
@_by
@_tree
def deny(run_id: str, why: str, by: str | None, tree: str | None) -> "Report":
    """Reject a run that waits for approval. `borneout continue` then tells the agent what to do instead."""
    return connected(lambda borneout: borneout.run(run_id).deny(why, by=by, tree=tree))


@click.command()
@run_id
@as_json
def cancel(run_id: str, as_json: bool) -> None:
    """Stop a run, a batch or followed work. The work so far is kept."""

    async def work(borneout: "Borneout") -> "Report":
        await exit_unless_a_run(borneout, run_id, cancel=True)
        return await borneout.run(run_id).cancel()

    report = connected(work)
    if as_json:
        say(report.model_dump_json())
    elif "cancelled" not in report.codes:
        say(f"Run {run_id} had ended already: {report.verdict}.")
    else:
        kept = (
            f" The work so far is commit {report.commit[:12]}: `borneout apply {run_id} --force`."
            if report.commit
            else ""
        )
        say(f"Cancelled run {run_id}.{kept}")
