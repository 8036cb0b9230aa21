"""The repository and the base that a new run starts from."""

import os
from pathlib import Path
from typing import NamedTuple

from borneout.acceptance.allowed import check_allowed, is_url
from borneout.acceptance.records import Refusal
from borneout.acceptance.request import Snapshot, plain, result_ref
from borneout.acceptance.task import Task
from borneout.context.worker import WorkerContext
from borneout.repository.origin import Origin, checkout_root, folder_name, survey_checkout, survey_url
from borneout.repository.repository import Repository
from borneout.system.scratch import scratch_folder
from borneout.system.threads import in_thread


class StartingPoint(NamedTuple):
    repository: Repository
    base: Snapshot
    existing_work: Snapshot | None
    """The checkout as it stands, where that is the result to be judged."""


async def starting_point(
    worker: WorkerContext, task: Task, run_id: str, started: int, *, of_existing_work: bool
) -> StartingPoint:
    origin, standing = await in_thread(_survey, worker, task)
    repository = await in_thread(Repository, origin, worker.home, worker.environ)
    if await in_thread(repository.has_ref, result_ref(run_id)):
        raise Refusal(f"The run id {run_id!r} is taken: {result_ref(run_id)} exists. Use another.")
    if of_existing_work and (standing is None or task.subtasks):
        raise Refusal("Only a checkout's changes can be checked, and with no subtasks. Clone the repository first.")

    async def snapshot(tree: str) -> Snapshot:
        commit = await in_thread(repository.commit, tree, origin.head, "The checkout as the run found it", started)
        pack = await worker.store.put(plain(run_id), await in_thread(repository.pack, commit))
        return Snapshot(commit=commit, tree=tree, pack=pack)

    base = Snapshot(commit=origin.head, tree=await in_thread(repository.tree_of, origin.head))
    if standing and standing != base.tree and not (task.revision or of_existing_work):
        base = await snapshot(standing)
    return StartingPoint(repository, base, await snapshot(standing) if of_existing_work and standing else None)


def _survey(worker: WorkerContext, task: Task) -> tuple[Origin, str | None]:
    """The origin, and for a checkout its tree as it stands."""
    if (location := task.repository) is None:
        raise Refusal("The task names no `repository`. Give a git URL, or a checkout's absolute path on the worker.")
    if is_url(location):
        check_allowed(location, worker.policy.repositories, "repositories")
        mirror = worker.home / "repositories" / folder_name(location) / "mirror"
        return survey_url(location, task.revision, mirror, worker.environ), None
    if not os.path.isabs(location):
        raise Refusal(f"The repository {location!r} is neither a git URL nor an absolute path. Give one of those.")
    check_allowed(os.path.realpath(location), worker.policy.repositories, "repositories")
    root = checkout_root(Path(location), worker.environ)
    with scratch_folder(worker.home) as scratch:
        return survey_checkout(root, task.revision, worker.environ, scratch)
