"""`gc`: freeing what no run needs any more. When in doubt, it keeps."""

import time
from collections import Counter
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel
from temporalio.client import Client

from borneout.client.connection import configured, store_of
from borneout.client.settings import Settings
from borneout.client.supervisor import Borneout
from borneout.system.scratch import orphans, sweep
from borneout.worker.leftovers import free_unused, size_of, unused
from borneout.worker.local import PREFIX
from borneout.worker.retention import Retention
from borneout.worker.takeover import running_on


class Freed(BaseModel):
    kind: str
    name: str
    size: int
    """In bytes."""


class Findings(BaseModel):
    dry_run: bool
    freed: list[Freed] = []
    kept: Counter[str] = Counter()
    """Runs whose artifacts stay, by the reason."""

    def in_words(self) -> str:
        lines = [f"{one.size / 1e6:9.1f} MB  {one.kind} {one.name}" for one in self.freed]
        total = sum(one.size for one in self.freed) / 1e6
        lines.append(f"{'Would free' if self.dry_run else 'Freed'} {total:.1f} MB.")
        return "\n".join([*lines, *(f"Kept the artifacts of {n} run(s): {why}." for why, n in self.kept.items())])


class Collection:
    def __init__(self, days: float, *, dry_run: bool) -> None:
        self._settings, self._before, self._dry_run = Settings.load(), time.time() - days * 86_400, dry_run
        self.findings = Findings(dry_run=dry_run)

    def free_workspaces(self) -> None:
        if not (home := self._settings.home).is_dir():
            return
        for path in filter(Path.is_dir, orphans(home)):
            self._found("workspace", path.name, size_of(path))
        if not self._dry_run:
            sweep(home)
        for kind, folder, size in (unused if self._dry_run else free_unused)(home, self._before):
            self._found(kind, str(folder.relative_to(home)), size)

    async def free_runs(self, borneout: Borneout) -> None:
        client, stores = borneout.temporal, [borneout.store]
        if not configured():
            stores.append(store_of(self._settings, client.namespace))  # of a `borneout worker` on the local server
            for file in (self._settings.home / "queues").glob(f"{PREFIX}*.json"):
                await self._free_queue(client, file)
        for store in stores:
            retention = Retention(client, store, self._before)
            for owner in await store.owners():
                holdings = await store.holdings(owner)
                if why := await retention.reason_to_keep(owner, holdings):
                    self.findings.kept[why] += 1
                    continue
                if not self._dry_run:
                    await retention.free(list(holdings))
                self._found("artifacts of", owner, sum(size for size, _ in holdings.values()))

    async def _free_queue(self, client: Client, file: Path) -> None:
        """Its file holds the host's policy, without which a run cannot be picked up."""
        status, lock = file.stat(), file.with_suffix(".lock")
        try:
            with FileLock(lock, blocking=False):
                if status.st_mtime >= self._before or (await client.count_workflows(running_on(file.stem))).count:
                    return
                for path in () if self._dry_run else (file, lock):
                    path.unlink(missing_ok=True)
        except Timeout:
            return
        self._found("queue", file.stem, status.st_size)

    def _found(self, kind: str, name: str, size: int) -> None:
        self.findings.freed.append(Freed(kind=kind, name=name, size=size))
