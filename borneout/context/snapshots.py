"""A run's trees as commits, which travel between machines through the store."""

import asyncio
from collections.abc import Callable

from borneout.acceptance.request import Snapshot, result_ref
from borneout.context.stored import Sealed
from borneout.context.worker import WorkerContext
from borneout.repository.repository import Repository
from borneout.sandbox.views import Views
from borneout.store import Store
from borneout.system.threads import in_thread


async def open_repository(worker: WorkerContext, sealed: Sealed) -> Repository:
    """Open the run's repository on this machine, with the objects of its base."""
    repository = await in_thread(Repository, sealed.origin, worker.home, worker.environ)
    if sealed.base.pack:
        await in_thread(repository.unpack, await worker.store.get(sealed.base.pack))
    return repository


class Snapshots:
    def __init__(
        self, sealed: Sealed, repository: Repository, views: Views, store: Store, redacted: Callable[[str, int], str]
    ) -> None:
        self._sealed, self._repository, self._views, self._store = sealed, repository, views, store
        self._redacted = redacted
        self._here: set[str] = set()
        self._unpacking = asyncio.Lock()

    async def take(self, tree: str) -> Snapshot:
        """Make `tree` a commit on the base, which any worker can then bring."""
        sealed = self._sealed
        message = f"{self._redacted(sealed.terms.goal.splitlines()[0], 72)}\n\nBorneout-Run: {sealed.run_id}\n"
        commit = await in_thread(self._repository.commit, tree, sealed.base.commit, message, sealed.started)
        pack = await self._store.put(sealed.owner, await in_thread(self._repository.pack, commit))
        self._here.add(commit)
        return Snapshot(commit=commit, tree=tree, pack=pack)

    async def bring(self, snapshot: Snapshot) -> str:
        """Have a snapshot's objects here, and return the tree of it that sandboxes may show."""
        async with self._unpacking:
            if snapshot.pack and snapshot.commit not in self._here:
                await in_thread(self._repository.unpack, await self._store.get(snapshot.pack))
                self._here.add(snapshot.commit)
        return await in_thread(self._views.visible, snapshot.tree)

    async def publish(self, snapshot: Snapshot) -> str:
        """Keep a result under the run's ref, and return the commit that the report names."""
        await self.bring(snapshot)
        await in_thread(self._repository.publish, result_ref(self._sealed.run_id), snapshot.commit)
        return snapshot.commit
