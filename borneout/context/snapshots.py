"""A run's trees as commits, which travel between machines through the store."""

import asyncio
import re
from collections.abc import Callable

from borneout.acceptance.records.base import Record
from borneout.acceptance.records.request import Snapshot, result_ref
from borneout.context.kept_runs import beside
from borneout.context.packs import bring_pack, put_pack
from borneout.context.stored import Sealed
from borneout.context.worker import WorkerContext
from borneout.repository.filters import restore_real_contents
from borneout.repository.git import GitError
from borneout.repository.origin import folder_name
from borneout.repository.publishing import RUN_TRAILER, published_form
from borneout.repository.repository import Repository
from borneout.sandbox.views import Views
from borneout.store import Store
from borneout.system.threads import in_thread

PUBLISHED_REFS = "refs"
"""The folder of an owner's notes that tells `gc` of its refs."""


class PublishedRef(Record):
    git_folder: str
    ref: str
    commit: str


async def open_repository(worker: WorkerContext, sealed: Sealed, work: Snapshot | None = None) -> Repository:
    """Open the run's repository on this machine, with the objects of its base and of any `work`."""
    repository = await in_thread(Repository, sealed.origin, worker.home, worker.environ)
    await bring_base(worker.store, repository, sealed)
    await bring_pack(worker.store, repository, work.pack if work else None, set())
    await in_thread(_find_checkout_tree, repository)
    return repository


def _find_checkout_tree(repository: Repository) -> None:
    """Get the checkout's tree where another machine sealed the run, or else forget it."""
    tree = repository.origin.checkout_tree
    try:
        if tree and repository.missing([tree]):
            repository.copy_tree(tree)
    except GitError:
        repository.origin = repository.origin.model_copy(update={"checkout_tree": None})


async def bring_base(store: Store, repository: Repository, sealed: Sealed) -> None:
    await bring_pack(store, repository, sealed.base.pack, set())
    await in_thread(restore_real_contents, repository)


async def keep_under_ref(store: Store, repository: Repository, owner: str, ref: str, commit: str) -> str:
    """Publish a commit in the origin, and return its published form."""
    published = await in_thread(published_form, repository, commit)
    if repository.checkout:
        await note_ref(store, owner, PublishedRef(git_folder=str(repository.origins_folder), ref=ref, commit=published))
    await in_thread(repository.publish, ref, published)
    return published


async def keep_replaced_result(store: Store, repository: Repository, sealed: Sealed, commit: str) -> str | None:
    """Keep a result from which another will take the run's ref. Return its own ref, unless the origin has gone."""
    if not await in_thread(repository.origin_has_head):
        return None
    ref = beside(result_ref(sealed.run_id), commit)
    await keep_under_ref(store, repository, sealed.owner, ref, commit)
    return ref


async def note_ref(store: Store, owner: str, note: PublishedRef) -> None:
    await store.cache_put(owner, f"{PUBLISHED_REFS}/{folder_name(note.git_folder + note.ref)}", note)


def commit_message(subject: str, run_id: str) -> str:
    return f"{subject}\n\n{RUN_TRAILER}: {run_id}\n"


async def stored_commit(
    store: Store, repository: Repository, sealed: Sealed, tree: str, subject: str, since: Snapshot | None = None
) -> Snapshot:
    """Make `tree` a commit on the base, which any worker can then bring.

    The store gets what has changed `since` an earlier snapshot, or else since the base.
    """
    message, below = commit_message(subject, sealed.run_id), since or sealed.base
    commit = await in_thread(repository.commit, tree, sealed.base.commit, message, sealed.started)
    objects = await in_thread(repository.pack_difference if since else repository.pack, commit, below.commit)
    return Snapshot(commit=commit, tree=tree, pack=await put_pack(store, sealed.owner, objects, needs=below.pack))


class Snapshots:
    def __init__(
        self, sealed: Sealed, repository: Repository, views: Views, store: Store, redacted: Callable[[str, int], str]
    ) -> None:
        self._sealed = sealed
        self._repository = repository
        self._views = views
        self._store = store
        self._redacted = redacted
        self._here = {sealed.base.pack.sha256} if sealed.base.pack else set()
        self._unpacking = asyncio.Lock()

    async def take(self, tree: str, *, since: Snapshot | None = None) -> Snapshot:
        subject = self._redacted(self._sealed.terms.goal.splitlines()[0], 72)
        snapshot = await stored_commit(self._store, self._repository, self._sealed, tree, subject, since)
        assert snapshot.pack
        self._here.add(snapshot.pack.sha256)
        return snapshot

    async def bring(self, snapshot: Snapshot) -> str:
        """Have a snapshot's objects here, and return the tree of it that sandboxes may show."""
        async with self._unpacking:
            await bring_pack(self._store, self._repository, snapshot.pack, self._here)
        return await in_thread(self._views.visible, snapshot.tree)

    async def publish(self, snapshot: Snapshot) -> str:
        """Keep a result under the run's ref, and return the commit that the report names.

        A checkout that has been moved, or has lost the run's first commit, gets no ref. `apply` then asks the store.
        """
        await self.bring(snapshot)
        if snapshot.commit == self._sealed.base.commit:  # a result's parent is its base, even where nothing was done
            snapshot = await self.take(snapshot.tree)
        if not await in_thread(self._repository.origin_has_head):
            return snapshot.commit
        ref = result_ref(self._sealed.run_id)
        return await keep_under_ref(self._store, self._repository, self._sealed.owner, ref, snapshot.commit)

    async def set_aside(self, commit: str) -> None:
        """Give a result that was published before a ref of its own, since another has taken the run's."""
        repository, ref = self._repository, beside(result_ref(self._sealed.run_id), commit)
        if await in_thread(lambda: repository.origin_has_head() and repository.origins_git.has(commit)):
            note = PublishedRef(git_folder=str(repository.origins_folder), ref=ref, commit=commit)
            await note_ref(self._store, self._sealed.owner, note)
            await in_thread(repository.origins_git, "update-ref", ref, commit)

    async def keep_aside(self, tree: str, name: str) -> str | None:
        """Keep a tree that is no result under a ref of its own, and return that ref if the user's checkout has it."""
        if self._repository.checkout is None or not await in_thread(self._repository.origin_has_head):
            return None
        snapshot = await self.take(tree)
        ref = f"{result_ref(self._sealed.run_id)}@{'-'.join([*re.findall('[A-Za-z0-9]+', name[:60]), tree[:7]])}"
        await keep_under_ref(self._store, self._repository, self._sealed.owner, ref, snapshot.commit)
        return ref

    async def published_base(self, commit: str) -> str:
        """Return the base that the report names, given the commit that `publish` returned."""
        return await in_thread(self._repository.git.text, "rev-parse", f"{commit}^")
