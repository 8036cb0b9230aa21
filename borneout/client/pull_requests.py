"""Pushing a task's branch and keeping its pull request up to date, through the user's own git and `gh`.

Every step first looks at what is there, so that doing it again doubles nothing. No push is ever forced.
"""

import json
import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from borneout.acceptance.records.base import Refusal
from borneout.acceptance.records.report import Report
from borneout.client.branch_tips import commit_at, commits_of, is_ancestor, other_tasks_commits
from borneout.client.branches import Branch, is_waiting, make_branch
from borneout.client.commits import hook_named, results_files_in_checkout, run_of, subject_of
from borneout.client.results import result_in_checkout
from borneout.client.supervisor import Borneout
from borneout.context.task_notes import PullRequest, TaskBranch, TaskNotes, Ticket
from borneout.github.api import GitHub
from borneout.github.approvals import standing_of
from borneout.github.records import Pull, Review
from borneout.redaction import redact
from borneout.reporting.for_reviewers import pull_request_body
from borneout.repository.git import Git
from borneout.repository.origin import UNLESS_STALLED, checkout_root
from borneout.system.threads import in_thread

BODY_START, BODY_END = "<!-- borneout writes from here -->", "<!-- to here -->"
"""What people add to a body outside these stays."""
JUDGED_WITH_MORE = "The work alone: it was judged together with uncommitted changes that this branch lacks."


class Opened(NamedTuple):
    url: str
    is_new: bool
    branch: Branch

    def in_words(self) -> str:
        return f"{self.branch.in_words()}\n{'Opened' if self.is_new else 'Its pull request is'} {self.url}"


async def open_pull_request(
    borneout: Borneout,
    run_id: str,
    folder: Path,
    name: str | None = None,
    *,
    into: str | None = None,
    draft: bool = False,
    force: bool = False,
    message: str | None = None,
    waiting_too: bool = False,
    never_a_second: bool = False,
) -> Opened:
    """Put a run's work on its task's branch, push that, and open its pull request or bring that up to date.

    It goes `into` the branch that the run started on, unless another is named. A `draft` may hold work that waits for
    approval, as any may with `waiting_too`. Work that is not accepted is only ever in a draft.
    With `never_a_second`, nothing is pushed once the task's pull request has been merged or closed.
    """
    root = checkout_root(folder, os.environ)
    git, github = Git.of_user(root, os.environ), GitHub(root)
    await take_approval(borneout, run_id, github)
    branch = await make_branch(
        borneout, run_id, root, name, force=force, waiting_too=draft or waiting_too, message=message, to_push=True
    )
    report, notes = branch.report, TaskNotes.of(borneout.store, branch.report)
    noted, known = await notes.get(TaskBranch), await notes.get(PullRequest)
    assert noted
    try:
        remote = noted.remote or await in_thread(push_remote, git, branch.started_on)
        await in_thread(_require_pushed_history, git, branch, noted)
        # Before the push, so that nothing is sent where `gh` cannot go on.
        owner = await in_thread(_owner_of, git, github, remote)
        pull = await in_thread(_open_already, github, owner, branch.name, target_remote(git, github, remote))
        if known and pull is None and never_a_second:
            raise Refusal(f"Pull request {known.number} is no longer open, so nothing was pushed.")
        if pull and known and known.url == pull.url:
            pull = pull.model_copy(update={"describes": known.describes, "awaits_approval": known.awaits_approval})
        is_held = report.verdict != "accepted"
        if pull and is_held and pull.state == "open":  # first, since a draft cannot be merged
            await notes.put(pull := pull.model_copy(update={"state": "draft", "awaits_approval": True}))
            await in_thread(github.gh, "pr", "ready", "--undo", str(pull.number))
        await notes.put(noted := noted.model_copy(update={"remote": remote}))
        result = await result_in_checkout(borneout.store, report, root)
        await in_thread(_push, git, remote, branch, result.commit)
        await notes.put(noted.model_copy(update={"pushed": branch.commit}))
        beneath = other_tasks_commits(git, branch.commit, noted.commits[-1].base, await notes.runs())
        body = _body(branch, await notes.get(Ticket), list(beneath))
        is_new = pull is None
        if pull is None:
            pull = await in_thread(_create, git, github, branch, owner, remote, into, body, draft or is_held)
            pull = pull.model_copy(update={"awaits_approval": is_held})
        elif pull.describes != _described(branch.commit, report):
            await in_thread(_rewrite_body, github, pull.number, body)
        if pull.awaits_approval and not is_held:
            await in_thread(github.gh, "pr", "ready", str(pull.number))
            pull = pull.model_copy(update={"state": "open", "awaits_approval": False})
    except Refusal as refusal:
        refusal.args = (f"{refusal}\nThe work is on the branch {branch.name}. Mend that, and apply again.",)
        raise
    await notes.put(pull.model_copy(update={"describes": _described(branch.commit, report)}))
    return Opened(pull.url, is_new, branch)


async def take_approval(borneout: Borneout, run_id: str, github: GitHub) -> Report | None:
    """If a run waits for approval and a maintainer's review approves its commit, approve it and return the report.

    A review may come after the run has stopped waiting. The run is then judged again, and so waits anew.
    """
    run = borneout.run(run_id)
    report = await run.report()
    if not (report and report.verdict == "needs_approval"):
        return None
    notes = TaskNotes.of(borneout.store, report)
    branch, known = await notes.get(TaskBranch), await notes.get(PullRequest)
    commits = [made.commit for made in branch.commits if made.run_id == run_id] if branch else []
    if not (known and commits and known.describes == _described(commits[-1], report)):
        return None
    approver = await in_thread(_approver, github, known.number, commits[-1])
    if approver is None:
        return None
    if not is_waiting(report) and not is_waiting(again := await (await borneout.recheck(run_id, by_model=True))):
        return again
    return await run.approve(f"Approving review of {commits[-1][:12]}.", by=approver, tree=report.tree)


def push_remote(git: Git, started_on: str | None) -> str:
    """Return the remote to which git itself would push the branch that the run started on."""
    config = git.config()
    remotes = git.text("remote").splitlines()
    keys = (f"branch.{started_on}.pushremote", "remote.pushdefault", f"branch.{started_on}.remote")
    for name in (*(config.get(key) for key in keys), "origin", *(remotes if len(remotes) == 1 else ())):
        if name and name in remotes:
            return name
    raise Refusal("The checkout has no remote to push to. Add one as `origin`.")


def target_remote(git: Git, github: GitHub, otherwise: str) -> str:
    """Return the remote of the repository that pull requests go to."""
    urls = {remote: git.text("remote", "get-url", "--", remote) for remote in git.text("remote").splitlines()}
    wanted = github.repository.path.lower()
    return next((remote for remote, url in urls.items() if (_path_in(url) or "").lower() == wanted), otherwise)


def _approver(github: GitHub, number: int, commit: str) -> str | None:
    pull = Pull.model_validate(github.get(f"pulls/{number}"))
    reviews = map(Review.model_validate, github.listed(f"pulls/{number}/reviews"))
    standing = standing_of(reviews, commit, pull.user.login, github.permission_of)
    return standing.approver if pull.head.sha == commit else None


def _path_in(url: str) -> str | None:
    """Return `OWNER/NAME` of a remote's URL, in either of git's forms. A folder has none."""
    found = re.fullmatch(r"(?:[a-z+]+://[^/]+/|[^/]+:/?)([\w.-]+/[\w.-]+?)(?:\.git)?/?", url)
    return found[1] if found else None


def _owner_of(git: Git, github: GitHub, remote: str) -> str:
    """Return the owner of the repository that is pushed to, which is another than the base's for a fork."""
    urls = (git.text("remote", "get-url", *option, "--", remote) for option in (("--push",), ()))
    base = github.repository
    path = next(filter(None, map(_path_in, urls)), base.path)
    return base.owner if path.lower() == base.path.lower() else github.repository_named(f"{base.host}/{path}").owner


def _open_already(github: GitHub, owner: str, name: str, remote: str) -> PullRequest | None:
    """`gh` lists every pull request whose branch has this name, in anyone's fork."""
    fields = "--json=number,url,isDraft,baseRefName,headRepositoryOwner"
    for found in json.loads(github.gh("pr", "list", f"--head={name}", "--limit=1000", fields)):
        if (found["headRepositoryOwner"] or {}).get("login", "").lower() == owner.lower():
            return PullRequest(
                number=found["number"],
                url=found["url"],
                state="draft" if found["isDraft"] else "open",
                target=found["baseRefName"],
                target_remote=remote,
            )
    return None


def _create(
    git: Git, github: GitHub, branch: Branch, owner: str, remote: str, into: str | None, body: str, draft: bool
) -> PullRequest:
    remote = target_remote(git, github, remote)
    if into is None and git.has(f"refs/remotes/{remote}/{branch.started_on}"):
        into = branch.started_on
    into = into or json.loads(github.gh("repo", "view", "--json=defaultBranchRef"))["defaultBranchRef"]["name"]
    head = branch.name if owner == github.repository.owner else f"{owner}:{branch.name}"
    own_commits = git.text("log", "--ignore-missing", "--format=%s", branch.commit, "--not", f"{remote}/{into}")
    is_one_commit = len(own_commits.splitlines()) == 1
    title = own_commits if is_one_commit else subject_of(branch.report.goal)
    options = [f"--head={head}", f"--base={into}", f"--title={title}", "--body-file=-", *(["--draft"] * draft)]
    url = github.gh("pr", "create", *options, stdin=body).splitlines()[-1]
    number = int(url.rpartition("/")[2])
    return PullRequest(number=number, url=url, state="draft" if draft else "open", target=into, target_remote=remote)


def _body(branch: Branch, ticket: Ticket | None, beneath: list[str]) -> str:
    caveats = [JUDGED_WITH_MORE] if branch.uncommitted else []
    body = pull_request_body(branch.report, closes=ticket.number if ticket else None, caveats=caveats)
    if beneath:
        commits = ", ".join(commit[:12] for commit in reversed(beneath[:20]))
        body = f"This stands on other tasks' commits, so merge their pull requests first: {commits}.\n\n{body}"
    return f"{BODY_START}\n\n{body}\n\n{BODY_END}"


def _rewrite_body(github: GitHub, number: int, body: str) -> None:
    before, start, rest = (Pull.model_validate(github.get(f"pulls/{number}")).body or "").partition(BODY_START)
    _, end, after = rest.rpartition(BODY_END)
    if start and end:
        github.send("PATCH", f"pulls/{number}", body=before + body + after)


def _described(commit: str, report: Report) -> str:
    return f"{commit} {report.tree} {report.verdict}"


def _require_pushed_history(git: Git, branch: Branch, noted: TaskBranch) -> None:
    """Refuse to send commits of the user's own along, since nobody asked for those to be pushed."""
    base = next(made.base for made in reversed(noted.commits) if made.commit == branch.commit)
    unpushed, since_base = commits_of(git, branch.commit, but=["--remotes"]), commits_of(git, branch.commit, but=[base])
    own = [commit for commit in unpushed if not (commit in since_base and run_of(git, commit))]
    if own:
        raise Refusal(f"The branch has {len(own)} commit(s) of yours that no remote has. Push or fetch those first.")


def _push(git: Git, remote: str, branch: Branch, result: str) -> None:
    """Push with the user's hooks, since Git LFS uploads its files from one."""
    tracking = f"refs/remotes/{remote}/{branch.name}"
    if (there := commit_at(git, tracking)) and there != branch.commit and is_ancestor(git, branch.commit, there):
        return
    _require_own_hook(git, result)
    argv = ["git", "push", "--no-follow-tags", "--", remote, f"{branch.commit}:refs/heads/{branch.name}"]
    env = {**UNLESS_STALLED, **os.environ}
    done = subprocess.run(argv, cwd=git.cwd, env=env, input="", capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise Refusal(f"`git push` failed: {redact(done.stderr).strip()[-1000:]}")
    git("branch", f"--set-upstream-to={tracking}", "--", branch.name, ok=(0, 1, 128, 255))


def _require_own_hook(git: Git, result: str) -> None:
    """Refuse while the checkout holds the result's version of the `pre-push` hook, or of a file in its folder."""
    hook = hook_named(git, "pre-push")
    if hook and hook.resolve().is_relative_to(git.cwd):
        folder = hook.resolve().relative_to(git.cwd).parts[0]
        if held := [path for path in results_files_in_checkout(git, result) if Path(path).parts[0] == folder]:
            raise Refusal(f"Your pre-push hook would run the result's {held[0]}. Take that out of the checkout first.")
