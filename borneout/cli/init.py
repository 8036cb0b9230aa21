"""`init`: rehearsing the project's own checks, and writing down those that work."""

import os
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from borneout.cli.contained import container_meant, exit_from_inside, needs_a_container
from borneout.cli.image import image
from borneout.cli.options import checkout, host_policy
from borneout.cli.terminal import say
from borneout.engine import choice

if TYPE_CHECKING:
    from borneout.acceptance import Policy
    from borneout.worker.local.rehearsing import Trial

IMAGE_FILES = ("./.devcontainer/devcontainer.json", "./.devcontainer.json")


@click.command()
@checkout
@click.option("--dry-run", is_flag=True, help="Print the table, and write nothing.")
@click.option("--agent", metavar="NAME", help="Have this agent look for what the tests lack.")
@click.option("--model", metavar="NAME", help="The agent's model.")
@host_policy()
@click.option("--image", "source", metavar="SOURCE", help="First build the project's own image: see `borneout image`.")
def init(repo: Path, dry_run: bool, policy: "Policy | None", source: str | None, **choices: str | None) -> None:
    """Try this repository's checks, and write borneout.toml. It holds those that work.

    With --agent, a borneout.toml that exists gains the services, variables and `prepare` that were seen to help.
    """
    import asyncio

    from borneout.acceptance.records.base import NotReady, Refusal
    from borneout.acceptance.records.policy import POLICY_FILE
    from borneout.context.image import this_image
    from borneout.repository.origin import checkout_root

    if choices["model"] and not choices["agent"]:
        raise click.UsageError("--model needs --agent.")
    if source and not choice.is_wanted():
        raise NotReady(f"An image needs a container. Set {choice.VARIABLE} to docker or podman.")
    root = checkout_root(repo.absolute(), os.environ)
    exists = os.path.lexists(file := root / POLICY_FILE)
    given = {key: value for key, value in choices.items() if value}
    if source and (dry_run or exists):
        raise Refusal(
            f"--image is for writing a new {POLICY_FILE}. Else run `borneout image`, and state `image` there."
        )
    if source:
        click.get_current_context().invoke(image, source=source, repo=repo)
    if choice.is_wanted():
        options = [*(f"--{key}={value}" for key, value in given.items()), *["--dry-run"] * dry_run]
        exit_from_inside(["init", *options], str(root), policy)
    if sys.platform != "linux":
        raise NotReady("A rehearsal needs a sandbox, and so Linux. Use WSL 2, or write borneout.toml by hand.")
    from borneout.cli.profile_file import HEADING, print_table, profile_keys, warn_of_obstacles, with_keys

    if exists and not (dry_run or choices["agent"]):
        raise Refusal(f"{file} exists. Rehearse it with --dry-run, have it mended with --agent, or move it away.")
    trial = asyncio.run(_rehearsed(root, policy, given, states_prepare=not (exists or dry_run)))
    print_table(trial.found)
    warn_of_obstacles(trial.found, with_logs=True)
    if trial.found.logs and not choices["agent"]:
        say(
            "`borneout init --agent NAME` has an agent look for the services, variables and `prepare` that are missing."
        )
    keys: dict[str, Any] = trial.keys.model_dump(mode="json") if exists else profile_keys(trial.keys, trial.found)
    if (inside := this_image()) and not exists:
        keys = {"image": inside.source, **keys}
    if not inside and (described := next((name for name in IMAGE_FILES if (root / name).is_file()), None)):
        say(f"These ran without the project's own toolchains. For those, add `--image {described}`.")
    if dry_run or (exists and not keys):
        say("Nothing was written." + (f" These would help:\n{with_keys('', keys)}" if exists and keys else ""))
        return
    try:
        text = with_keys(file.read_text("utf-8-sig"), keys) if exists else HEADING + with_keys("", keys)
        with file.open("w" if exists else "x", encoding="utf-8") as written:
            written.write(text)
    except OSError as error:
        raise Refusal(f"{file} was not written: {error.strerror}. Mend that, and try again.") from None
    say(f"Wrote {file}. Read it, and commit it.")


async def _rehearsed(root: Path, host: "Policy | None", choices: dict[str, str], *, states_prepare: bool) -> "Trial":
    from borneout.checks.whole_rehearsal import add_verifiers
    from borneout.cli.profile_file import preparation_of
    from borneout.worker.local.rehearsing import as_stated, best_trial, rehearsal_of

    tell = partial(say, err=True)
    async with rehearsal_of(str(root), host, None, **choices) as context:
        trial = await best_trial(context, tell)
        if states_prepare and (prepare := preparation_of(trial.found)):
            tell("Trying them once more, with their preparation as `prepare`.")
            trial = await as_stated(context, trial, prepare)
        tell("Trying the lints and builds.")
        await add_verifiers(trial.found)
    return trial


def warn_before_a_batch(repositories: set[str], host: "Policy | None") -> None:
    """Say now what would send every task to a person. A configured server's workers are not this machine."""
    import asyncio

    from borneout.acceptance.records.base import Refusal
    from borneout.acceptance.rules.allowed import is_url
    from borneout.client.connection import configured

    if needs_a_container():
        _warn_from_inside(sorted(repositories, key=is_url), host)
        return
    if configured() or sys.platform != "linux":
        return
    from borneout.checks.whole_rehearsal import rehearse_suites
    from borneout.cli.profile_file import warn_of_obstacles
    from borneout.worker.local.rehearsing import rehearsal_of

    async def rehearse(repository: str) -> None:
        async with rehearsal_of(repository, host, "HEAD") as context:
            found = await rehearse_suites(context)
        warn_of_obstacles(found)
        if found.obstacles:
            say("The batch goes on. Mend borneout.toml, and `borneout recheck` judges the work under it.", err=True)

    for repository in sorted(repositories):
        say(f"Trying the suites of {repository} on its last commit.", err=True)
        try:
            asyncio.run(rehearse(repository))
        except Refusal:
            return  # the batch refuses in its own words


def _warn_from_inside(repositories: list[str], host: "Policy | None") -> None:
    """One container does a whole batch, and it mounts the first of the repositories."""
    from borneout.engine.whole_commands import run_inside

    container = container_meant(next(iter(repositories), None))
    for folder in filter(os.path.isdir, repositories):
        container.require_mount_of(folder)
    container.start()
    if (status := run_inside(container, repositories, host, module=__name__)) > 128:  # a signal has ended it
        raise click.exceptions.Exit(status)


@click.command()
@click.argument("repositories", nargs=-1)
@host_policy()
def _warn(repositories: tuple[str, ...], policy: "Policy | None") -> None:
    try:
        warn_before_a_batch(set(repositories), policy)
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    _warn()
