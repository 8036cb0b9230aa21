"""`run`, `check`, `recheck` and `continue`: the commands that start a workflow."""

import os
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from borneout.agents.registry import AGENTS
from borneout.cli.detaching import detachable, follow_or_detach
from borneout.cli.options import FILE, KINDS, checkout_or_url, followable, host_policy, with_command
from borneout.cli.session import connected, reporting, run_id

if TYPE_CHECKING:
    from borneout.acceptance import Policy, Report, Task
    from borneout.client import Borneout, Run

Command = TypeVar("Command", bound=Callable[..., Any])

_criteria = click.option(
    "--criterion", "criteria", multiple=True, metavar="TEXT", help="One thing that must be true. Repeatable."
)
_agent = click.option(
    "--agent",
    metavar="NAME",
    shell_complete=lambda _, __, typed: [name for name in AGENTS if name.startswith(typed)],
    help=f"{', '.join(AGENTS)}, or one that the policy names. By default, the first that is ready.",
)
_model = click.option("--model", metavar="NAME")
_effort = click.option(
    "--effort", type=click.Choice(["low", "medium", "high", "xhigh", "max"]), help="How hard the model reasons."
)


def _task_options(command: Command) -> Command:
    options = [
        click.argument("goal", required=False),
        _criteria,
        click.option("--kind", type=KINDS, help="Only a change needs a test that fails without it."),
        click.option("--task", "task_file", type=FILE, help="A task file. Other options override its keys."),
        host_policy(),
        checkout_or_url,
        _agent,
        _model,
        _effort,
        click.option("--id", "run_id", metavar="RUN_ID", help="The same id with the same task joins that run."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


_mended_policy = host_policy(help="The host's policy file, in place of the run's.")


@click.command()
@reporting
@detachable
@_task_options
@click.option(
    "--command", metavar="LINE", help="The shell line of the agent `command`. {prompt} names the prompt's file."
)
@click.option("--revision", metavar="REV", help="The base, if not the checkout as it stands.")
@click.option("--issue", type=click.IntRange(1, 2**31 - 1), metavar="N", help="Take the goal from this GitHub issue.")
@followable
def run(run_id: str | None, policy: "Policy | None", command: str | None, issue: int | None, **stated: Any) -> "Report":
    """Have an agent do a task, and judge its work."""
    follow = stated.pop("follow")
    if issue and stated["goal"]:
        raise click.UsageError("--issue gives the goal, so leave the other one out.")
    stated["goal"] = f"Issue {issue}" if issue else stated["goal"]
    if command is not None:
        stated["agent"], policy = with_command(command, stated["agent"], policy)
    task = _task(**stated)

    async def start(borneout: "Borneout") -> "Run":
        if issue is None:
            return await borneout.submit(task, id=run_id, policy=policy)
        from borneout.client.tickets import start_issue

        return await start_issue(borneout, issue, task, id=run_id, policy=policy)

    if follow:
        from borneout.cli.followed import start_and_follow

        return connected(partial(start_and_follow, start, task.repository or ".", follow), task.repository)
    return _verdict_of(start, task.repository)


@click.command()
@reporting
@_task_options
@click.option("--base", "revision", metavar="REV", help="What to compare with. By default, HEAD.")
@click.option("--transcript", type=FILE, help="A Claude Code or Codex session file, whose calls are the evidence.")
def check(run_id: str | None, policy: "Policy | None", transcript: Path | None, **stated: Any) -> "Report":
    """Judge the changes in your checkout, whoever made them.

    Without a transcript, the project's suite is the evidence. With no goal, the kind is taken from the diff.
    A model reads the goal against the diff only with --agent, or with `review_model` in the policy.
    """
    from borneout.acceptance.records.task import NO_GOAL

    if not (stated["goal"] or stated["task_file"]):
        stated["goal"] = NO_GOAL
    task = _task(**stated)
    return _verdict_of(
        lambda borneout: borneout.check(task, transcript=transcript, id=run_id, policy=policy), task.repository
    )


@click.command()
@reporting
@run_id
@click.option("--kind", type=KINDS, help="Correct the kind of the task, within its policy.")
@click.option("--onto", metavar="BRANCH", help="Judge the result as merged into this branch.")
@_mended_policy
def recheck(run_id: str, **changes: Any) -> "Report":
    """Judge a run's result again, without the agent. The policy and the checkout count as they are now."""
    return _verdict_of(lambda borneout: borneout.recheck(run_id, **changes))


@click.command("continue")
@reporting
@detachable
@run_id
@click.argument("message", default="")
@click.option("--onto", metavar="BRANCH", help="Merge the work into this branch first. The agent resolves conflicts.")
@_criteria
@_agent
@_model
@_effort
@click.option("--id", metavar="RUN_ID", help="The id of the new run.")
@_mended_policy
def continue_run(run_id: str, message: str, **stated: Any) -> "Report":
    """Answer a run's agent, or ask it for more.

    A new run takes up the session and the files, with what others have added to the task's branch. It is judged
    against the first base, so that it applies as one, or else against the branch that --onto names.
    """
    given = {key: value for key, value in stated.items() if value}
    return _verdict_of(lambda borneout: borneout.continue_run(run_id, message, **given))


def _verdict_of(start: "Callable[[Borneout], Awaitable[Run]]", repository: str | None = None) -> "Report":
    async def work(borneout: "Borneout") -> "Report":
        return await follow_or_detach(await start(borneout))

    return connected(work, repository)


def _task(task_file: Path | None, repo: str | None, **stated: Any) -> "Task":
    from borneout.acceptance import Refusal, Task
    from borneout.acceptance.rules.allowed import is_url
    from borneout.acceptance.rules.parsing import validated
    from borneout.client.connection import configured
    from borneout.client.files import load_task
    from borneout.repository.origin import checkout_root

    given = {key: value for key, value in stated.items() if value}
    if repo:
        given["repository"] = repo if is_url(repo) else os.path.abspath(repo)
    if not (task_file or "goal" in given):
        raise Refusal('There is no task. Give a goal, as in `borneout run "fix the bug"`, or --task FILE.')
    task = load_task(task_file, **given) if task_file else validated(Task, given, "The task")
    location = task.repository or os.getcwd()
    if not is_url(location) and (os.path.exists(location) or not configured()):  # else it is a path on the worker
        location = str(checkout_root(Path(location), os.environ))
    return task.model_copy(update={"repository": location})
