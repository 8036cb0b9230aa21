"""Running a check once.

A finished run is noted in the store under all that it depends on. So criteria that cite one check share a run, equal
trees share a run, and a retried step cannot turn a failure into a pass.
"""

import asyncio
import hashlib
import json
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from borneout.acceptance.ledger import Check
from borneout.acceptance.runs import CheckRun, Selection
from borneout.activities.checks.site import Site
from borneout.activities.runners.registry import canonical
from borneout.activities.runners.running import run_check
from borneout.activities.workspace.extras import Extras
from borneout.activities.workspace.threads import in_thread


@dataclass(frozen=True)
class Job:
    check: Check
    tree: str
    extras: Extras
    builds: Sequence[Check] = ()
    only: Selection | None = None
    limit: float | None = None
    over: Path | None = None
    """A folder to lay over the tree. `tag` must then name its content."""
    tag: str = ""
    """Sets a run apart from an otherwise equal one."""

    @cached_property
    def key(self) -> str:
        checks = [canonical(check) for check in (*self.builds, self.check)]
        words = [(c.argv, c.cwd, sorted(c.variables.items()), c.unset, c.globs, c.stdin) for c in checks]
        only = self.only and (self.only.files, [case.id for case in self.only.cases])
        return hashlib.sha256(json.dumps([words, self.tree, self.extras.key, only, self.tag]).encode()).hexdigest()


def patience_after(run: CheckRun) -> float:
    """How long to wait on the base's code, whose bug may be a hang, once the result's has taken this long."""
    return max(30, 10 * run.seconds)


async def run_once(site: Site, job: Job, patience: float | None = None) -> CheckRun:
    """With `patience`, the run is stopped that long from now, even if another step began it."""
    key = job.key
    timer = patience and asyncio.get_running_loop().call_later(patience, _stop, site, key)
    try:
        async with site.lock(key):
            if (run := await finished(site, job)) is None:
                run = await _run(site, job, key)
                await site.store.note(site.sealed.owner, _name(site, job), run)
            return run
    finally:
        if timer:
            timer.cancel()


async def finished(site: Site, job: Job) -> CheckRun | None:
    return await site.store.noted(site.sealed.owner, _name(site, job), CheckRun)


def _name(site: Site, job: Job) -> str:
    return site.note_name(f"checks/{job.key}")


def _stop(site: Site, key: str) -> None:
    if stop := site.stops.get(key):
        stop.set()


async def _run(site: Site, job: Job, key: str) -> CheckRun:
    async with AsyncExitStack() as held:
        await held.enter_async_context(site.slots)
        site.stops[key] = asyncio.Event()
        held.callback(site.stops.pop, key)
        view = await held.enter_async_context(site.views.disposable(job.tree, job.extras, over=job.over))
        return await run_check(
            job.check,
            site.activated(view.sandbox, job.extras),
            view.scratch,
            await in_thread(site.repository.files, job.tree),
            limit=job.limit or site.policy.check_timeout,
            builds=job.builds,
            only=job.only,
            junit=site.policy.junit,
            stop=site.stops[key],
        )
