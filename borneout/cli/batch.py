"""`batch`: handing over a backlog, and what `wait` and `cancel` do with a batch's id."""

import os
import re
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from borneout.cli.detaching import detachable
from borneout.cli.init import warn_before_a_batch
from borneout.cli.options import FILE, as_json, checkout_or_url, followable, host_policy, with_command
from borneout.cli.session import connected, repository_named
from borneout.cli.terminal import say

if TYPE_CHECKING:
    from borneout.client import Borneout

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def _interval(context: click.Context, parameter: click.Parameter, text: str | None) -> timedelta | None:
    found = re.fullmatch(r"([0-9]{1,4})([smhd])", text or "")
    if text is not None and not found:
        raise click.BadParameter(f"{text!r} is no length of time. Write one such as 30m, 1h or 1d.")
    return timedelta(**{_UNITS[found[2]]: int(found[1])}) if found else None


@click.command()
@detachable
@click.argument("file", type=FILE, required=False)
@click.option("--label", metavar="NAME", help="In place of FILE, the open GitHub issues with this label.")
@click.option("--every", metavar="TIME", callback=_interval, help="Take new ones this often, such as 1h.")
@click.option("--branch", is_flag=True, help="Make a branch of each accepted task.")
@click.option("--at-once", type=int, metavar="N", help="How many tasks work side by side. By default, 3.")
@click.option("--cost", type=float, metavar="USD", help="The budget of all tasks together.")
@click.option("--tokens", type=int, metavar="N", help="The same, in tokens.")
@host_policy()
@checkout_or_url
@click.option("--agent", metavar="NAME", help="For the tasks that name none.")
@click.option("--model", metavar="NAME", help="For the tasks that name none.")
@click.option("--command", metavar="LINE", help="The shell line of the agent `command`, as for `run`.")
@click.option("--id", "batch_id", metavar="BATCH_ID", help="Under a new id, every task is done anew.")
@as_json
@followable
def batch(file: Path | None, label: str | None, every: timedelta | None, branch: bool, **given: Any) -> int:
    """Have a file of tasks, or labelled issues, done and judged. Each is a run of its own.

    FILE has one goal to a line, or is a Markdown list, or TOML with a [[tasks]] table for each. The tasks start from
    the last commit, and those that are accepted are judged together too. Run it again to go on.
    """
    from borneout.acceptance.records.batch import BatchLimits
    from borneout.acceptance.rules.allowed import is_url
    from borneout.acceptance.rules.parsing import validated
    from borneout.cli.followed import await_endings, issues_to_take, run_batch
    from borneout.client.batch_file import load_batch
    from borneout.client.batches import with_limits
    from borneout.client.followers import schedule_label

    def stated(*keys: str) -> dict[str, Any]:
        return {key: given[key] for key in keys if given[key] is not None}

    if bool(file) == bool(label) or (every is not None and not label):
        raise click.UsageError("Give either a FILE of tasks or --label. --every goes with --label.")
    if label and given["batch_id"]:
        raise click.UsageError("An issue is taken once, so --id cannot have it done anew. Use `run --issue N --id`.")
    policy = given["policy"]
    if given["command"] is not None:
        given["agent"], policy = with_command(given["command"], given["agent"], policy)
    limits = validated(BatchLimits, {**stated("at_once"), "budget": stated("cost", "tokens")}, "The options")
    repository, choices = repository_named(given["repo"] or os.getcwd()), stated("agent", "model")
    how: dict[str, Any] = {"policy": policy, "branches": branch, "follow": given["follow"]}

    async def take_issues(borneout: "Borneout") -> int:
        assert label
        if every is not None:
            scheduled = await schedule_label(borneout, repository, label, every, limits=limits, **how, **choices)
            return await await_endings(scheduled)
        issues = await issues_to_take(borneout, repository, label, choices)
        return await run_batch(borneout, issues._replace(limits=limits), **how)

    if file is None:
        warn_before_a_batch({repository}, policy)
        return connected(take_issues, repository)
    tasks = with_limits(load_batch(file, repository=repository, **choices), limits)
    for line, task, _ in tasks.tasks if branch else ():
        if is_url(task.repository or ""):
            raise click.UsageError(f"{file}, line {line}: --branch needs a checkout, and not a URL.")
    if tasks.passed_over:
        lines = ", ".join(map(str, tasks.passed_over[:10])) + (", …" if tasks.passed_over[10:] else "")
        say(f"{file}: only the list's items are tasks, and not the text at line {lines}.", err=True)
    repositories = {task.repository or repository for _, task, _ in tasks.tasks}
    warn_before_a_batch(repositories, policy)
    mounted = min(repositories, key=is_url)
    return connected(lambda borneout: run_batch(borneout, tasks, id=given["batch_id"], **how), mounted)


async def exit_unless_a_run(borneout: "Borneout", workflow_id: str, *, cancel: bool = False) -> None:
    """If the id is that of followed work or of a batch, wait for that or stop it, and end the command."""
    from borneout.client.batches import Batch

    if workflow_id.startswith("follow-"):
        from borneout.cli.followed import exit_if_followed

        await exit_if_followed(borneout, workflow_id, cancel=cancel)
    found = Batch(borneout, workflow_id)
    if await found.describe():
        from borneout.cli.batch_display import await_summary

        if cancel:
            await found.cancel()
        status = await await_summary(found)
        raise click.exceptions.Exit(0 if cancel else status)
