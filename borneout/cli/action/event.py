"""The event that started the job, and the commits that it names. Its titles, bodies and comments are never read."""

import re
import subprocess
from pathlib import Path

from borneout.acceptance.records.base import Record, Refusal
from borneout.github.records import User


class GitHubLabel(Record):
    name: str


class BranchTip(Record):
    sha: str


class GitHubPullRequest(Record):
    number: int
    user: User
    head: BranchTip
    base: BranchTip
    labels: tuple[GitHubLabel, ...] = ()
    merged: bool | None = None


class MergeGroup(Record):
    base_sha: str
    """The commit that the group stands on, which holds the pull requests ahead of it in the queue."""
    head_ref: str = ""

    @property
    def pull_number(self) -> int | None:
        """The pull request that the group adds to its base."""
        named = re.fullmatch(r"(refs/heads/)?gh-readonly-queue/.+/pr-(\d+)-[0-9a-f]+", self.head_ref)
        return int(named[2]) if named else None


class GitHubEvent(Record):
    action: str | None = None
    sender: User | None = None
    label: GitHubLabel | None = None
    pull_request: GitHubPullRequest | None = None
    merge_group: MergeGroup | None = None
    before: str | None = None
    """For a push, where the branch was."""


def base_of(event: GitHubEvent, workspace: Path, event_commit: str, stated: str) -> str:
    """Return the commit to compare with. Refuse a checkout that is not the event's."""
    pull = event.pull_request
    if pull is None:
        commits = _git(workspace, "rev-parse", "--revs-only", "HEAD", f"{event_commit}^{{commit}}").split()
        if commits[:1] != commits[1:]:
            raise Refusal(f"The checkout is not the event's commit {event_commit[:12]}. Check out with no `ref`.")
        base = stated or (event.merge_group.base_sha if event.merge_group else event.before)
        if not base or not base.strip("0"):  # a new branch comes from a commit of zeros
            raise Refusal("This event names no commit to compare with. Set the action's `base`.")
        return _git(workspace, "rev-parse", "--verify", "--end-of-options", f"{base}^{{commit}}")
    head, *parents = _git(workspace, "rev-list", "--parents", "--max-count=1", "HEAD").split()
    if head == pull.head.sha:
        return stated or _git(workspace, "merge-base", "--end-of-options", pull.base.sha, head)
    if head == event_commit and parents[1:] == [pull.head.sha]:
        return stated or parents[0]
    raise Refusal(
        f"The checkout is neither the pull request's commit {pull.head.sha[:12]} nor its merge with both parents. "
        "Run on `pull_request`, and give actions/checkout `fetch-depth: 0` and no `ref`."
    )


def _git(workspace: Path, *arguments: str) -> str:
    done = subprocess.run(["git", *arguments], cwd=workspace, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise Refusal(f"The base cannot be found: {done.stderr.strip()[:200]} Give actions/checkout `fetch-depth: 0`.")
    return done.stdout.strip()
