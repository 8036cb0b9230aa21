"""`diff` and `apply`: reading a result, and bringing it into the checkout, a branch or a pull request."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from borneout.cli.detaching import detachable, is_detaching
from borneout.cli.options import checkout, followable
from borneout.cli.session import connected, run_id
from borneout.cli.terminal import say
from borneout.display import printable

if TYPE_CHECKING:
    from borneout.client import Borneout

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command()
@run_id
@click.argument("paths", nargs=-1)
@click.option("--stat", is_flag=True, help="Only list the files, with how many lines changed in each.")
@checkout
def diff(run_id: str, paths: tuple[str, ...], stat: bool, repo: Path) -> None:
    """Show what a run changed, whatever its verdict. Secrets are redacted."""
    from borneout.acceptance import Refusal
    from borneout.client.diffs import result_diff
    from borneout.repository.git import Git, GitError

    git = Git.of_user(repo if repo.is_dir() else Path(), os.environ)
    try:
        here = git.text("rev-parse", "--show-prefix")
    except GitError:  # outside a checkout, paths are from the repository's root
        here = ""

    async def read(borneout: "Borneout") -> str:
        report = await borneout.run(run_id).report()
        if report is None:
            raise Refusal(f"Run {run_id} has no result yet. See `borneout wait {run_id}`.")
        from_root = [path if path.startswith(":") else os.path.join(here, path) for path in paths]
        return await result_diff(borneout.store, report, from_root, stat=stat, folder=repo)

    text = printable(connected(read)).removesuffix("\n")
    if text and sys.stdout.isatty():
        _page("\n".join(map(_coloured, text.split("\n"))), git.text("var", "GIT_PAGER", ok=(0, 1)) or "cat")
    elif text:
        say(text)


@click.command()
@run_id
@checkout
@click.option("--branch", metavar="NAME", help="Add one commit to this branch, and leave the checkout alone.")
@click.option("--pr", is_flag=True, help="Push the task's branch, and open its pull request or bring that up to date.")
@click.option("--into", metavar="BRANCH", help="The pull request's base, if not the branch that the run started on.")
@click.option("--draft", is_flag=True, help="Open it as a draft. The work may then still wait for approval.")
@click.option("--message", "-m", metavar="TEXT", help="The commit's message.")
@click.option("--force", is_flag=True, help="Apply work that was not accepted. Your own changes are never overwritten.")
@followable
@detachable
def apply(run_id: str, repo: Path, branch: str | None, pr: bool, force: bool, **given: Any) -> None:
    """Bring a result into your files, a branch or a pull request. In your files, it is left uncommitted."""
    from borneout.client.applying import apply_result
    from borneout.client.branches import make_branch
    from borneout.client.pull_requests import open_pull_request

    for option in ("into", "draft", "follow"):
        if given[option] and not pr:
            raise click.UsageError(f"--{option} is about a pull request, so it needs --pr.")
    if given["message"] is not None and not (given["message"].strip() and (pr or branch is not None)):
        raise click.UsageError("--message gives a commit's words, so it needs some, and --branch or --pr.")
    follow, folder = given.pop("follow"), repo.absolute()
    if is_detaching() and not follow:
        raise click.UsageError("Only --follow leaves work for --detach.")

    async def work(borneout: "Borneout") -> None:
        if follow:
            from borneout.cli.followed import attend
            from borneout.client.followers import checkout_to_follow, follow_task

            root = await checkout_to_follow(borneout, folder)
            opened = await open_pull_request(borneout, run_id, folder, branch, force=force, waiting_too=True, **given)
            say(opened.in_words(), err=is_detaching())
            await attend(await follow_task(borneout, run_id, root, follow))
        elif pr:
            say((await open_pull_request(borneout, run_id, folder, branch, force=force, **given)).in_words())
        elif branch is not None:
            say((await make_branch(borneout, run_id, folder, branch, force=force, message=given["message"])).in_words())
        else:
            say(await apply_result(borneout, run_id, folder, force=force))

    connected(work)


def _coloured(line: str) -> str:
    if line.startswith(("diff ", "index ", "--- ", "+++ ")):
        return click.style(line, bold=True)
    return click.style(line, fg=_COLOURS[line[0]]) if line[:1] in _COLOURS else line


def _page(text: str, pager: str) -> None:
    """Show text as git would: through its pager, which is a shell command, with its defaults for `less`."""
    import signal
    import subprocess

    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is the pager's to handle
    subprocess.run(["sh", "-c", pager], input=f"{text}\n".encode(), env={"LESS": "FRX", **os.environ}, check=False)
