"""`gc`: freeing what no run needs any more. When in doubt, it keeps."""

import os
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel
from temporalio.client import Client

from borneout.acceptance.records.base import Refusal
from borneout.client.connection import configured, store_of
from borneout.client.kept import found_verdict
from borneout.client.settings import Settings
from borneout.client.supervisor import Borneout
from borneout.context.kept_runs import notes_by_owner
from borneout.context.snapshots import PublishedRef
from borneout.repository.origin import checkout_root
from borneout.store import INDEX, ArtifactLost, Store
from borneout.system.scratch import orphans, sweep
from borneout.worker.leftovers import free_unused, size_of, unused
from borneout.worker.local.queues import PREFIX
from borneout.worker.local.takeover import running_on
from borneout.worker.retention import Retention, is_retained, tasks_of_open_batches
from borneout.worker.stale_refs import is_there, refs_in, refs_of, remove_ref
from borneout.worker.unlanded import has_landed, unlanded_runs

HANDING_OVER_SECONDS = 600
"""A batch makes its tasks' queues before Temporal knows of it, so an unused queue stays for this long."""


class Freed(BaseModel):
    kind: str
    name: str
    size: int
    """In bytes."""


class Findings(BaseModel):
    dry_run: bool
    freed: list[Freed] = []
    refs: list[PublishedRef] = []
    """Those that were removed. Git keeps their commits until it prunes."""
    kept: Counter[str] = Counter()
    """Runs whose artifacts stay, by the reason."""
    unlanded: list[str] = []
    """The accepted runs that stay only since they were never landed."""
    unlanded_refs: list[str] = []
    """The same for runs of which only a ref is left."""

    def in_words(self) -> str:
        lines = [f"{one.size / 1e6:9.1f} MB  {one.kind} {one.name}" for one in self.freed]
        verb = "Would remove" if self.dry_run else "Removed"
        lines += [f"{verb} {one.ref} (commit {one.commit[:12]}) from {one.git_folder}" for one in self.refs]
        total = sum(one.size for one in self.freed) / 1e6
        lines.append(f"{'Would free' if self.dry_run else 'Freed'} {total:.1f} MB.")
        lines += (f"Kept the artifacts of {n} run(s): {why}." for why, n in self.kept.items())
        for run_ids, command in ((self.unlanded, "gc"), (self.unlanded_refs, "gc --refs")):
            if run_ids:
                lines.append(f"Kept work that was never landed: {', '.join(run_ids)}.")
                lines.append(f"Land it, or give it up with `borneout {command} RUN_ID`.")
        return "\n".join(lines)


class Collection:
    def __init__(self, days: float, *, dry_run: bool, unknown_refs: bool = False, named: Sequence[str] = ()) -> None:
        """With `unknown_refs`, the current checkout also loses the refs of runs of which nothing is known any more.

        With `named` runs, only those go, whatever their age and even if they were never landed.
        """
        self._settings = Settings.load()
        self._before = time.time() - (0 if named else days * 86_400)
        self._dry_run = dry_run
        self._named = set(named)
        self._checkout = checkout_root(Path.cwd(), os.environ) if unknown_refs else None
        self.findings = Findings(dry_run=dry_run)

    def free_workspaces(self) -> None:
        if self._named or not (home := self._settings.home).is_dir():
            return
        for path in filter(Path.is_dir, orphans(home)):
            self._found("workspace", path.name, size_of(path))
        if not self._dry_run:
            sweep(home)
        for kind, folder, size in (unused if self._dry_run else free_unused)(home, self._before):
            self._found(kind, str(folder.relative_to(home)), size)

    async def free_runs(self, borneout: Borneout) -> None:
        client, stores = borneout.temporal, [borneout.store]
        waiting = await tasks_of_open_batches(client)
        if not configured():
            stores.append(store_of(self._settings, client.namespace))  # of a `borneout worker` on the local server
            for file in () if self._named else (self._settings.home / "queues").glob(f"{PREFIX}*.json"):
                if file.stem not in waiting.queues:
                    await self._free_queue(client, file)
        owners = [await self._owners_in(store) for store in stores]
        if not self._checkout and (unknown := self._named.difference(*owners)):
            raise Refusal(f"The store has no run {min(unknown)!r}. Give its whole id, or add --refs for a ref alone.")
        for store, by_run in zip(stores, owners, strict=True):
            retention, notes = Retention(client, store, self._before), await notes_by_owner(store)
            for owner in sorted(set(by_run.values())):
                if owner in waiting.run_ids:
                    self.findings.kept["their batch is still open"] += 1
                else:
                    await self._free_owner(retention, owner, notes.get(owner, []))
        if self._checkout:
            await self._free_unknown_refs(client, stores, self._checkout)

    async def _owners_in(self, store: Store) -> dict[str, str]:
        """Map each run that may be freed to the owner of its artifacts."""
        owners = {owner: owner for owner in await store.owners()}
        if not self._named:
            return owners
        kept = {name: await found_verdict(store, name) for name in self._named}
        found = {name: verdict.dossier.owner for name, verdict in kept.items() if verdict}
        return {name: owner for name, owner in (owners | found).items() if name in self._named}

    async def _free_owner(self, retention: Retention, owner: str, notes: list[str]) -> None:
        store = retention.store
        holdings = await store.holdings(owner)
        if why := await retention.reason_to_keep(owner, holdings):
            self.findings.kept[why] += 1
            return
        try:
            refs = await refs_of(store, owner)
            unlanded = await unlanded_runs(store, owner, refs, self._settings.home) - self._named
        except ArtifactLost:
            if not self._named:
                self.findings.kept["their records cannot be read"] += 1
                return
            refs, unlanded = [], set()
        if unlanded:
            self.findings.unlanded += sorted(unlanded)
            return
        for published in filter(is_there, refs):  # first, since only the artifacts tell of them
            self._free_ref(published)
        if not self._dry_run:
            await store.cache_delete(INDEX, notes)
            await retention.free(list(holdings))
        self._found("artifacts of", owner, sum(size for size, _ in holdings.values()))

    async def _free_unknown_refs(self, client: Client, stores: list[Store], checkout: Path) -> None:
        """Nothing says any more whether such a run was accepted, so its ref goes only if it was landed or is named."""
        owners = {owner for store in stores for owner in await store.owners()}
        for published, run_id, started in refs_in(checkout):
            has_artifacts = any(run_id == owner or run_id.startswith(f"{owner}.") for owner in owners)
            is_wanted = run_id in self._named if self._named else started < self._before
            if is_wanted and not has_artifacts and not await is_retained(client, run_id):
                if self._named or has_landed(published.git_folder, run_id, published.commit):
                    self._free_ref(published)
                elif run_id not in (*self.findings.unlanded, *self.findings.unlanded_refs):
                    self.findings.unlanded_refs.append(run_id)

    def _free_ref(self, published: PublishedRef) -> None:
        if not self._dry_run:
            remove_ref(published)
        self.findings.refs.append(published)

    async def _free_queue(self, client: Client, file: Path) -> None:
        """Free a queue with no open run. Its file holds the host's policy, without which no run can be picked up."""
        status = file.stat()
        try:
            with FileLock(file.with_suffix(".lock"), blocking=False):
                if status.st_mtime >= self._before or (await client.count_workflows(running_on(file.stem))).count:
                    return
                is_new = time.time() - status.st_mtime < HANDING_OVER_SECONDS
                if is_new and not (await client.count_workflows(f"TaskQueue = '{file.stem}'")).count:
                    return
                if not self._dry_run:
                    file.unlink(missing_ok=True)  # first: a standing worker that comes later removes its own lock
                    for path in list(file.parent.glob(f"{file.stem}.*")):
                        path.unlink(missing_ok=True)
        except Timeout:
            return
        self._found("queue", file.stem, status.st_size)

    def _found(self, kind: str, name: str, size: int) -> None:
        self.findings.freed.append(Freed(kind=kind, name=name, size=size))
