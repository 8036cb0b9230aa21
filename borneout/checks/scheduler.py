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
from borneout.context.run import RunContext
from borneout.languages.runners.registry import canonical
from borneout.languages.runners.running import run_check
from borneout.sandbox.extras import Extras
from borneout.system.threads import in_thread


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


async def run_once(context: RunContext, job: Job, patience: float | None = None) -> CheckRun:
    """With `patience`, the run is stopped that long from now, even if another step began it."""
    key = job.key
    timer = patience and asyncio.get_running_loop().call_later(patience, _stop, context, key)
    try:
        async with context.lock(key):
            if (run := await finished(context, job)) is None:
                run = await _run(context, job, key)
                await context.store.cache_put(context.sealed.owner, _name(context, job), run)
            return run
    finally:
        if timer:
            timer.cancel()


async def finished(context: RunContext, job: Job) -> CheckRun | None:
    return await context.store.cache_get(context.sealed.owner, _name(context, job), CheckRun)


def _name(context: RunContext, job: Job) -> str:
    return context.cache_key(f"checks/{job.key}")


def _stop(context: RunContext, key: str) -> None:
    if stop := context.stops.get(key):
        stop.set()


async def _run(context: RunContext, job: Job, key: str) -> CheckRun:
    async with AsyncExitStack() as held:
        await held.enter_async_context(context.slots)
        context.stops[key] = asyncio.Event()
        held.callback(context.stops.pop, key)
        view = await held.enter_async_context(context.views.disposable(job.tree, job.extras, over=job.over))
        return await run_check(
            job.check,
            context.activated(view.sandbox, job.extras),
            view.scratch,
            await in_thread(context.repository.files, job.tree),
            limit=job.limit or context.policy.check_timeout,
            builds=job.builds,
            only=job.only,
            junit=context.policy.junit,
            stop=context.stops[key],
        )
