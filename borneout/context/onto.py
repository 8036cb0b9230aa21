"""Merging a run's result with commits that others have made since, so that the merged tree can be judged."""

from typing import NamedTuple

from borneout.acceptance.records.base import Refusal
from borneout.acceptance.records.request import BranchTip, Snapshot
from borneout.context.snapshots import keep_replaced_result, open_repository, stored_commit
from borneout.context.starting_point import real_trees, stored_start, survey
from borneout.context.stored import Sealed
from borneout.context.worker import WorkerContext
from borneout.display import one_line
from borneout.redaction import redact
from borneout.repository.applying import listed
from borneout.repository.git import ANYONE
from borneout.repository.origin import branch_named
from borneout.repository.repository import HeadMissing, Repository
from borneout.system.threads import in_thread


class Merge(NamedTuple):
    sealed: Sealed
    """With the base that the merged work stands on."""
    work: Snapshot
    conflicts: list[str]
    """The work has git's markers in these files."""


async def moved_onto(worker: WorkerContext, sealed: Sealed, work: Snapshot, branch: str) -> tuple[Sealed, Snapshot]:
    """Return the sealed record with the branch's tip as its base, and the run's change merged into that.

    The earlier result stays at `refs/borneout/RUN_ID@COMMIT`, since the merged one will take the run's own ref.
    """
    if work.tree == sealed.base.tree:
        raise Refusal(f"Run {sealed.run_id} changed nothing, so there is nothing to move onto {branch}.")
    merge = await merged_with_others(worker, sealed, work, None, branch)
    if merge.conflicts:
        raise Refusal(
            f"The work conflicts with {branch} in {listed(merge.conflicts)}. Its result and its verdict stay as they "
            f"were. Hand the conflict to its agent with `borneout continue {sealed.run_id} --onto {branch}`."
        )
    await keep_replaced_result(worker.store, await open_repository(worker, sealed), sealed, work.commit)
    existing_work = merge.work if sealed.existing_work else None
    return merge.sealed.model_copy(update={"existing_work": existing_work}), merge.work


async def merged_with_others(
    worker: WorkerContext, sealed: Sealed, work: Snapshot, tip: BranchTip | None, onto: str | None
) -> Merge:
    """Merge into `work` what the task's branch has gained, and then merge that `onto` another branch."""
    tip = tip if tip and tip.commit != tip.since else None
    if not (tip or onto):
        return Merge(sealed, work, [])
    repository = await open_repository(worker, sealed, work)
    await in_thread(repository.git.require_merging, "Merging a result with a branch")
    new_base = onto or (tip and tip.base)
    origin, standing = await in_thread(survey, worker, sealed.origin.location, new_base or sealed.origin.head)
    if origin.git_folder:
        origin = origin.model_copy(update={"branch": branch_named(onto or "", origin.refs) or sealed.origin.branch})
    conflicts: list[str] = []

    def tree_at(commit: str) -> str:
        """Every `Repository` of one origin shares one folder of objects."""
        try:
            at_commit = Repository(origin.model_copy(update={"head": commit}), worker.home, worker.environ)
        except HeadMissing:
            raise Refusal(f"The worker cannot get commit {commit[:12]} of the task's branch. Push it first.") from None
        return real_trees(at_commit, None, None, standing).base

    def merged(ancestor: str, theirs: str, mine: str) -> str:
        tree, paths = repository.merge(theirs, lone_change(repository, ancestor, mine))
        conflicts.extend(path for path in paths if path not in conflicts)
        return tree

    def merged_work() -> str:
        tree, base = work.tree, sealed.base.tree
        if tip and tip.base:  # the user's uncommitted changes are no part of the new base
            tree, base = merged(base, tree_at(sealed.origin.head), tree), tree_at(tip.base)
        if tip:
            tree = merged(tree_at(tip.since), tree_at(tip.commit), tree)
        return merged(base, tree_at(origin.head), tree) if onto else tree

    tree = await in_thread(merged_work)
    if new_base:
        repository = await in_thread(Repository, origin, worker.home, worker.environ)
        trees = await in_thread(real_trees, repository, None, None, standing)
        base = (await stored_start(worker, repository, trees, sealed.owner, sealed.run_id, sealed.started)).base
        sealed = sealed.model_copy(update={"origin": repository.origin, "base": base})
    subject = one_line(redact(sealed.terms.goal.splitlines()[0], {*sealed.secrets, *worker.secrets}), 72)
    return Merge(sealed, await stored_commit(worker.store, repository, sealed, tree, subject), conflicts)


def lone_change(repository: Repository, before: str, after: str) -> str:
    """Return a commit of the tree `after` with no history but the tree `before`, so that merging it brings no more."""
    root = repository.git.text(*ANYONE, "commit-tree", before, "-m", "Base")
    return repository.git.text(*ANYONE, "commit-tree", after, "-p", root, "-m", "Work")
