"""A run's change as a commit on its task's branch. The checkout's files, index and HEAD are left alone.

The commit has the very tree that was judged. A branch only ever gains commits, and gains none while it holds one that
the run was not judged with.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from borneout.acceptance.records.base import Refusal
from borneout.acceptance.records.report import Report
from borneout.acceptance.records.request import plain
from borneout.client.applying import report_to_land, unaccepted
from borneout.client.branch_tips import commit_at, commits_of, is_ancestor, other_tasks_commits, tip_of
from borneout.client.checkouts import tree_of
from borneout.client.commits import Commit, agents_subject, commit_as_user, message_for, run_of, subject_of
from borneout.client.results import Footing, ResultInCheckout, earlier_runs, footing_of, result_in_checkout
from borneout.client.supervisor import Borneout
from borneout.client.unjudged import gained_since
from borneout.context.task_notes import BranchCommit, TaskBranch, TaskNotes
from borneout.redaction import redact
from borneout.repository.applying import listed
from borneout.repository.git import Git, GitError
from borneout.repository.landed import is_landed
from borneout.repository.origin import checkout_root
from borneout.repository.repository import merged_tree
from borneout.system.threads import in_thread

NAME_CHARACTERS = 40
"""Of the goal, in a branch's name."""


class BranchMoved(Refusal):
    """The task's branch holds commits that the run was not judged with."""


class Branch(NamedTuple):
    name: str
    commit: str
    report: Report
    started_on: str | None
    """The branch that the checkout was on when the run began, if that is still known."""
    uncommitted: tuple[str, ...]
    """The user's uncommitted and untracked files that were there when the work was judged, and that it lacks."""
    remarks: tuple[str, ...] = ()

    def in_words(self) -> str:
        lines = [f"Branch {self.name} has the work as commit {self.commit[:12]}. Your checkout is unchanged."]
        if self.uncommitted:
            lines.append(
                f"The work was judged together with your uncommitted changes in {listed(self.uncommitted)}. "
                "The branch lacks those, so it may fail if the work depends on them."
            )
        return "\n".join(filter(None, [*lines, *self.remarks]))


async def make_branch(
    borneout: Borneout,
    run_id: str,
    folder: Path,
    name: str | None = None,
    *,
    force: bool = False,
    waiting_too: bool = False,
    message: str | None = None,
    after: Sequence[str] = (),
    to_push: bool = False,
) -> Branch:
    """Put a run's change on its task's branch, or on a new one. A second call finds the same commit.

    With `waiting_too`, work that waits for approval is taken. `after` names commits of other tasks that the result
    holds, and that become further parents. With `to_push`, a branch that is checked out is left where it is.
    """
    root = checkout_root(folder, os.environ)
    report = await report_to_land(borneout, run_id, force=force or waiting_too)
    if not (force or report.verdict == "accepted" or is_waiting(report)):
        raise Refusal(f"Run {run_id} is {report.verdict}, and waits for no approval. Pass --force to take it.")
    result = await result_in_checkout(borneout.store, report, root)
    if not result.is_complete:
        raise Refusal(f"The commit that run {run_id} started on is gone. `borneout apply {run_id}` still works.")
    earlier = earlier_runs(result, "HEAD", "--branches", "--remotes")
    for refusal in () if force else (await unaccepted(borneout, run_id, earlier)).values():
        raise Refusal(refusal)
    footing = await footing_of(borneout.store, report, result.git, earlier[0].commit if earlier else result.commit)
    notes = TaskNotes.of(borneout.store, report)
    known = await notes.get(TaskBranch)
    if name is None:
        name = known.name if known else _name_for(result.git, report, notes.task_id)
    included = [run.run_id for run in earlier]
    landing = _Landing(report, result, footing, name, known, message, included, after, to_push)
    commit = await in_thread(landing.commit)
    made = BranchCommit(run_id=run_id, branch=name, commit=commit.id, base=footing.committed)
    await notes.put(_noted(known, made, root, is_to_be_the_tasks=to_push))
    is_on_the_target = footing.branch == result.git.text("branch", "--show-current")
    gained = gained_since(result.git, run_id, footing.committed, result.commit) if is_on_the_target else []
    return Branch(name, commit.id, report, footing.branch, footing.uncommitted, (commit.hooks_left_out, *gained))


def is_waiting(report: Report) -> bool:
    return any(step.action == "approve" for step in report.next)


def _name_for(git: Git, report: Report, task_id: str) -> str:
    """Name a branch after the first words of the goal. One that an earlier release made keeps its name."""
    if git.has(f"refs/heads/borneout-{plain(report.run_id or '')}"):
        return f"borneout-{report.run_id}"
    words = "-".join(re.findall(r"[^\W_]+", subject_of(report.goal).lower()))
    whole_words = words if len(words) <= NAME_CHARACTERS else words[: NAME_CHARACTERS + 1].rsplit("-", 1)[0]
    return "-".join(filter(None, ["borneout", whole_words, plain(task_id)]))


def _noted(known: TaskBranch | None, made: BranchCommit, root: Path, *, is_to_be_the_tasks: bool) -> TaskBranch:
    """The branch that was named last is the task's, unless another has been pushed."""
    commits = tuple(dict.fromkeys([*(known.commits if known else ()), made]))
    if known and known.name == made.branch:
        return known.model_copy(update={"commits": commits, "checkout": str(root)})
    if known and known.pushed and not is_to_be_the_tasks:
        return known.model_copy(update={"commits": commits})
    return TaskBranch(name=made.branch, checkout=str(root), commits=commits)


@dataclass(frozen=True)
class _Landing:
    """One result on its way onto one branch."""

    report: Report
    result: ResultInCheckout
    footing: Footing
    name: str
    known: TaskBranch | None
    message: str | None
    earlier_runs: Sequence[str]
    """Those whose results this one stands on, and that no branch has as they are."""
    after: Sequence[str]
    to_push: bool

    @property
    def git(self) -> Git:
        return self.result.git

    @property
    def made_before(self) -> list[BranchCommit]:
        return [made for made in (self.known.commits if self.known else ()) if made.branch == self.name]

    def commit(self) -> Commit:
        git, ref = self.git, f"refs/heads/{self.name}"
        self._require_valid_name()
        tree, tip = self._tree(), tip_of(git, self.name, self.known)
        if tip and (found := self._made_already(tree, tip)):
            return Commit(found)
        if tip:
            self._require_judged_with(tip)
        wanted = list(dict.fromkeys(filter(None, [tip, self.footing.committed, *self.after])))
        independent = git.text("merge-base", "--independent", *wanted).split()
        parents = sorted(independent, key=lambda commit: commit != tip)
        if parents == [tip] and tree_of(git, parents[0]) == tree:
            return Commit(parents[0])
        is_checked_out = f"branch {ref}" in git.text("worktree", "list", "--porcelain").splitlines()
        if is_checked_out and not self.to_push:
            raise Refusal(f"The branch {self.name} is checked out, so it cannot gain a commit. Switch away first.")
        local = commit_at(git, ref) or ""
        try:
            commit = commit_as_user(git, tree, parents, self._messages(tip, parents), self.result.commit)
            if not is_checked_out:
                git("update-ref", "-m", "borneout apply --branch", ref, commit.id, local)
        except GitError as error:
            raise Refusal(f"The branch {self.name} could not be made: {error}") from None
        return commit

    def _require_valid_name(self) -> None:
        name = self.name
        is_well_formed = self.git("check-ref-format", "--normalize", f"refs/heads/{name}", ok=(0, 1))
        if name.startswith("-") or name == "HEAD" or not is_well_formed:
            raise Refusal(f"{name!r} is not a valid name for a branch. Use another.")
        if self.git.has(f"refs/{name}"):
            raise Refusal(f"Git would take the name {name} for refs/{name}, which exists. Use another.")

    def _tree(self) -> str:
        """Return the result's tree, without the user's uncommitted changes."""
        git, base, committed = self.git, self.footing.base, self.footing.committed
        tree = tree_of(git, self.result.commit)
        if committed != base:
            git.require_merging("Leaving your uncommitted changes out of a branch")
            tree, conflicts = merged_tree(git, f"{committed}^{{tree}}", base, self.result.commit)
            if conflicts:
                raise Refusal(
                    f"The work depends on your uncommitted changes in {listed(conflicts)}, so no branch can hold it "
                    "alone. Run `borneout apply` with no --branch, and commit both."
                )
        if tree == tree_of(git, committed):
            raise Refusal("The result changes nothing that is committed, so there is nothing to put on a branch.")
        return tree

    def _made_already(self, tree: str, tip: str) -> str | None:
        """Find this result on the branch. A kill may have come before it was noted."""
        git, run_id = self.git, self.report.run_id
        commits = [made.commit for made in self.made_before if made.run_id == run_id]
        commits += [tip] if run_of(git, tip) == run_id else []
        on_branch = (commit for commit in reversed(commits) if is_ancestor(git, commit, tip))
        return next((commit for commit in on_branch if tree_of(git, commit) == tree), None)

    def _require_judged_with(self, tip: str) -> None:
        sealed = self.footing.sealed
        if not (self.made_before and sealed):
            raise Refusal(f"The branch {self.name} exists already, with other work. Name another with --branch.")
        committed = self.footing.committed
        own = [made.commit for made in self.made_before if made.run_id in sealed.runs]
        unjudged = commits_of(self.git, tip, but=[committed, sealed.branch_tip, *own, *self.after])
        if unjudged or not is_ancestor(self.git, self.made_before[-1].base, committed):
            raise BranchMoved(
                f"The branch {self.name} has commits that run {self.report.run_id} was not judged with. "
                f"`borneout continue {self.report.run_id}` takes them in. Or name another branch with --branch."
            )
        # A merge of this branch would count as a merge of those commits too, and so lose what the result lacks of them.
        beneath = {} if self.earlier_runs else other_tasks_commits(self.git, tip, committed, sealed.runs)
        for commit, run_id in beneath.items():
            if not is_landed(self.git, commit, committed):
                raise Refusal(
                    f"The branch {self.name} stands on the work of run {run_id}, which this result lacks. "
                    "Merge that first and go on from there, or name another branch with --branch."
                )

    def _messages(self, tip: str | None, parents: Sequence[str]) -> list[str]:
        """Return the messages to try on the user's hooks, the best first."""
        report, sealed = self.report, self.footing.sealed
        if self.message:
            first_line, _, rest = self.message.strip().partition("\n")
            return [message_for(report, first_line, [rest])]
        asked = report.goal
        if tip and sealed:
            merging = f"Merge {self.footing.branch or 'the new base'}" if parents != [tip] else "Follow up"
            asked = redact(sealed.message, sealed.secrets)[:2000] or f"{merging}: {subject_of(report.goal)}"
        subjects = [agents_subject(report), subject_of(asked)]
        if report.continues and not tip:  # the agent's subject tells only of its last turn
            subjects.reverse()
        body = [
            asked,
            *(f"It includes the work of run {run_id}." for run_id in self.earlier_runs if not (tip or self.after)),
        ]
        return [message_for(report, subject, body) for subject in dict.fromkeys(subjects) if subject]
