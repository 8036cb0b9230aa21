"""The scheduler, which owns the cache of check runs, the slots that they take and the clock that stops them.

Here a run is one execution of a check. A finished one is kept in the store under its command, its tree and its
environment; its time limit is left out, since that changes no finished outcome.
So criteria that cite one check share a run, equal trees share a run, and a retried step cannot turn a failure into a
pass.
"""

import asyncio
import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from borneout.acceptance.records.ledger import Check
from borneout.acceptance.records.outcomes import TimedOut
from borneout.acceptance.records.runs import Case, CheckRun, Selection
from borneout.acceptance.records.table import How
from borneout.checks.kept_runs import keep_run, kept_run
from borneout.context.attachments import keep_attachments
from borneout.context.run import RunContext
from borneout.installs.builds import prepare_of
from borneout.languages.runners.registry import canonical
from borneout.languages.runners.report import DIED
from borneout.languages.runners.running import run_check
from borneout.sandbox.extras import Extras
from borneout.sandbox.limits import LimitExceeded
from borneout.system.slots import one_of
from borneout.system.threads import in_thread

CORES = max(2, len(os.sched_getaffinity(0)))


@dataclass(frozen=True)
class Job:
    """One check to run on one tree."""

    check: Check
    tree: str
    extras: Extras
    """The installed dependencies and ignored files that are shown beside the tree."""
    builds: Sequence[Check] = ()
    """The commands that run first, in the same sandbox."""
    only: Selection | None = None
    """The tests to run, if not all."""
    limit: float | None = None
    """The seconds that it may take, if not the policy's `check_timeout`."""
    over: Path | None = None
    """A folder to lay over the tree. `tag` must then name its content."""
    tag: str = ""
    """A word that sets a run apart from an otherwise equal one."""
    old_code: bool = False
    """The tree has the base's code. Passing a sandbox's limit there may be the bug, so it counts as a hang."""
    is_light: bool = False
    """It is a few tests with no build. It does not queue behind whole suites."""
    as_caller: bool = False
    """It has the caller's variables and home, so only its outcomes are kept. `tag` must say so."""

    @cached_property
    def key(self) -> str:
        checks = [canonical(check) for check in (*self.builds, self.check)]
        words = [(c.argv, c.cwd, sorted(c.variables.items()), c.unset, c.globs, c.stdin) for c in checks]
        helpers = [helper.model_dump() for helper in self.check.helpers]
        only = self.only and (self.only.files, [case.id for case in self.only.cases])
        facts = [words, self.tree, self.extras.key, only, self.tag, *helpers]
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()

    def varied(self, only: Selection | None, how: How, number: int = 0) -> "Job":
        """Return the job for one way of running it. All who ask for the same way get one key, and so share a run."""
        words = [how] * (how in ("longer", "as_caller")) + [f"again {number}"] * (number > 0)
        is_light = self.is_light or bool(only)
        return replace(self, only=only, tag=" ".join(words), is_light=is_light, as_caller=how == "as_caller")


@dataclass
class _SharedRun:
    """One run, which goes on for as long as any step waits for it."""

    started: asyncio.Event = field(default_factory=asyncio.Event)
    stop: asyncio.Event = field(default_factory=asyncio.Event)
    task: asyncio.Task[CheckRun] = field(init=False)
    waiting: int = 0

    async def stop_after(self, seconds: float) -> None:
        """Patience counts from the run's start at the earliest, and not while it is queued."""
        await self.started.wait()
        await asyncio.sleep(seconds)
        self.stop.set()


class Scheduler:
    """The check runs of one task, on one machine."""

    def __init__(self, context: RunContext) -> None:
        self._context = context
        # Checks on the worker's own network would take each other's ports.
        self._turn = asyncio.Lock() if context.policy.network else nullcontext()
        self._runs: dict[str, _SharedRun] = {}

    @classmethod
    async def of(cls, context: RunContext) -> "Scheduler":
        async def make() -> Scheduler:
            return cls(context)

        return await context.once("scheduler", make)

    async def run(self, job: Job, patience: float | None = None) -> CheckRun:
        """Return the job's one run. It is stopped `patience` seconds from now or from its start, whichever is later."""
        if job.key not in self._runs:
            self._runs[job.key] = _SharedRun()
            self._runs[job.key].task = asyncio.create_task(self._found_or_made(job, self._runs[job.key]))
        shared = self._runs[job.key]
        shared.waiting += 1
        timer = asyncio.create_task(shared.stop_after(patience)) if patience else None
        try:
            return await asyncio.shield(shared.task)
        finally:
            if timer:
                timer.cancel()
            shared.waiting -= 1
            if not shared.waiting:
                del self._runs[job.key]
                shared.task.cancel()
                await asyncio.wait([shared.task])

    async def finished(self, job: Job) -> CheckRun | None:
        return await self._context.noted(f"checks/{job.key}", CheckRun)

    async def from_earlier_task(self, job: Job) -> CheckRun | None:
        """Return a green run of the base's suite that an earlier task made under the same conditions."""
        return await in_thread(kept_run, self._context, job.key, job.extras)

    async def keep_for_later_tasks(self, job: Job, run: CheckRun) -> None:
        await in_thread(keep_run, self._context, job.key, job.extras, run)

    async def _found_or_made(self, job: Job, shared: _SharedRun) -> CheckRun:
        run = await self.finished(job)
        if run is None:
            run = await self._run_in_a_slot(job, shared)
            await self._context.note(f"checks/{job.key}", run)
        return run

    def _slot(self, job: Job) -> AbstractAsyncContextManager[None]:
        """All the runs of a machine share its cores.

        The base's code never takes the last slot. It may hang, and only a run on the result says when to stop it.
        """
        is_light = job.is_light and not (job.builds or self._context.policy.prepare)
        names = slot_names(is_light, CORES, self._context.worker.check_slots)
        return one_of(
            [self._context.worker.home / "slots" / name for name in (names[:-1] if job.old_code else names[::-1])]
        )

    async def _run_in_a_slot(self, job: Job, shared: _SharedRun) -> CheckRun:
        context = self._context
        viewing = context.views.disposable(job.tree, job.extras, over=job.over, as_caller=job.as_caller)
        async with self._turn, self._slot(job), viewing as view:
            files = await in_thread(context.repository.files, job.tree)
            shared.started.set()
            try:
                run = await run_check(
                    job.check,
                    context.activated(view.sandbox, job.extras),
                    view.scratch,
                    files,
                    limit=job.limit or context.policy.check_timeout,
                    builds=(*prepare_of(context.policy), *job.builds),
                    only=job.only,
                    junit=context.policy.junit,
                    stop=shared.stop,
                )
            except LimitExceeded as runaway:
                if not job.old_code:
                    raise
                # The full time limit tells the rules that a longer try would not help.
                run = CheckRun(outcome=TimedOut(seconds=context.policy.check_timeout), complete=False, log=runaway.log)
            if not job.as_caller:
                await keep_attachments(context, view.scratch, job.tree, job.key)
        run = _with_stuck_tests(run) if isinstance(run.outcome, TimedOut) else run
        return _outcomes_alone(run, job.only) if job.as_caller else run


async def run_once(context: RunContext, job: Job) -> CheckRun:
    return await (await Scheduler.of(context)).run(job)


def _outcomes_alone(run: CheckRun, only: Selection | None) -> CheckRun:
    """Keep no text that the run made. A test that was not asked for goes by its file, if that was."""
    asked = {case.id: case for case in only.cases} if only else {}
    files = {case.file for case in asked.values()}
    cases = (
        Case(
            id=case.id if case.id in asked else f"{case.file}::",
            file=case.file,
            status=case.status,
            assertion=case.assertion,
        )
        for case in run.cases
        if case.file in files
    )
    return CheckRun(outcome=run.outcome, cases=tuple(cases), stuck=tuple(asked.keys() & run.stuck), seconds=run.seconds)


def _with_stuck_tests(run: CheckRun) -> CheckRun:
    """Return a run that was stopped, with the tests that it was running marked as unrun: they did not fail."""
    # A runner's report gives the message DIED to each test that had begun and not ended.
    stuck = {case.id for case in run.failed() if case.message == DIED}
    cases = (case.model_copy(update={"status": "unrun"}) if case.id in stuck else case for case in run.cases)
    return run.model_copy(update={"cases": tuple(cases), "stuck": tuple(sorted(stuck))})


def slot_names(is_light: bool, cores: int, most: int | None) -> list[str]:
    """A pod sees all its node's cores but not its memory, so light and heavy runs each get half of `most`, or two."""
    by_cores = cores + 1 if is_light else cores
    count = by_cores if most is None else min(by_cores, max(2, most // 2))
    return [f"{'light' if is_light else 'heavy'}-{number}" for number in range(count)]
