"""Trying a project's own steps on the base. `acceptance/rules/rehearsal.py` says what each run means.

A green run is kept for later tasks on the same base. A red one excuses something, so each task sees it for itself.
"""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from borneout.acceptance.records.ledger import Check
from borneout.acceptance.records.runs import CheckRun
from borneout.acceptance.records.verifiers import NotRun
from borneout.acceptance.rules import rehearsal as rules
from borneout.acceptance.rules.reading import patience_after
from borneout.checks.scheduler import Job, Scheduler
from borneout.checks.spellings import in_environment, without_launcher
from borneout.context.run import RunContext
from borneout.languages.projects.trees import Tree
from borneout.profile.proposal import Proposal, proposal_of
from borneout.profile.steps import Step
from borneout.redaction import show_check
from borneout.repository.capture import DEPENDENCY_FOLDERS
from borneout.sandbox.extras import Extras
from borneout.system.threads import in_thread

HEAD_START_SECONDS = 10
"""A run on the result that began beside the base's goes on for so long, so that the step which wants it can join it."""
_OUR_SCRIPT = re.compile(r"^\S*/check\.sh: line \d+: (exec: )?")


@dataclass(frozen=True)
class Tried:
    """A step in the form in which it was run."""

    step: Step
    check: Check
    builds: tuple[Check, ...]
    on_base: CheckRun

    @property
    def is_suite(self) -> bool:
        return self.step.check.kind == "test"

    @property
    def works(self) -> bool:
        return rules.works(self.on_base, is_suite=self.is_suite)


@dataclass(frozen=True)
class Rehearsal:
    context: RunContext
    base: Tree
    extras: Extras
    """The base's environment."""
    result: tuple[str, Extras] | None = None
    """A result's tree and environment. Its runs decide nothing here: they only say when to give up on the base."""

    @classmethod
    async def of(cls, context: RunContext, extras: Extras, result: tuple[str, Extras] | None = None) -> "Rehearsal":
        return cls(context, await base_index(context), extras, result)

    @cached_property
    def proposal(self) -> Proposal:
        return proposal_of(self.base, tuple(self.context.policy.env))

    async def tried(self, step: Step) -> list[Tried]:
        """Return the step in the first spelling that works, or its parts where it is red, or else its first try."""
        tries = []
        for spelling, check in self._spellings(step):
            builds = await self.builds(spelling)
            tries.append(Tried(spelling, check, builds, await self.on_base(check, builds)))
            if tries[-1].works:
                break
        best = tries[-1] if tries[-1].works else tries[0]
        if not rules.gives_way_to_its_parts(best.on_base, len(best.step.parts), is_suite=best.is_suite):
            return [best]
        parts = [one for part in best.step.parts for one in await self.tried(part)]
        # A suite that runs its tests is kept whole unless one of its parts runs them too.
        has_a_use = any(one.works and (one.is_suite or not best.works) for one in parts)
        return parts if has_a_use else [best]

    async def builds(self, step: Step) -> tuple[Check, ...]:
        """Return what runs before a step: all that works on the base, but for a build that its tests do not need."""
        if self.context.policy.prepare or not step.before:
            return ()
        check = self.placed(step.check)
        others = await self._working([one for one in step.before if one.kind != "build"])
        if all(one.kind != "build" for one in step.before):
            return others
        if step.check.kind != "test":
            return await self._working(step.before)
        without = await self.on_base(check, others, await in_thread(self._without_products))
        if without.is_green or (every := await self._working(step.before)) == others:
            return others
        return every if rules.needs_its_builds(without, await self.on_base(check, every)) else others

    async def failing_preparations(self, step: Step) -> list[NotRun]:
        """Name the generators and migrations before a step that were left out, since they fail on the base."""
        wanted = [] if self.context.policy.prepare else [one for one in step.before if one.kind != "build"]
        return [self.not_run(one) for one in await self._in_order(wanted) if not one.works]

    async def on_base(self, check: Check, builds: Sequence[Check], extras: Extras | None = None) -> CheckRun:
        scheduler = await Scheduler.of(self.context)
        job = self.job(check, builds, extras)
        if known := await scheduler.finished(job) or await scheduler.from_earlier_task(job):
            return known
        run = await (self._beside_the_result(scheduler, job, *self.result) if self.result else scheduler.run(job))
        await scheduler.keep_for_later_tasks(job, run)
        return run

    def job(self, check: Check, builds: Sequence[Check], extras: Extras | None = None) -> Job:
        return Job(check, self.context.views.base_tree, extras or self.extras, builds, old_code=True)

    def placed(self, check: Check) -> Check:
        return in_environment(self.context, self.extras, check)

    def name_of(self, step: Step) -> str:
        return self.context.shown(step.title or show_check(step.check, self.context.secrets), 120)

    def not_run(self, one: Tried) -> NotRun:
        lines = self.context.shown(one.on_base.log.strip()[-4000:], 4000).splitlines()
        last_words = f": {' '.join(_OUR_SCRIPT.sub('', lines[-1]).split())[:120]}" if lines else ""
        return NotRun(what=self.name_of(one.step), why=rules.why_it_does_not_work(one.on_base) + last_words)

    def _spellings(self, first: Step) -> list[tuple[Step, Check]]:
        """A launcher that would have to fetch its program is also tried without, for a program that the machine has."""
        placed = [(step, self.placed(step.check)) for step in first.spellings()]
        bare = replace(first, check=without_launcher(first.check))
        needs_no_launcher = without_launcher(placed[0][1]) == placed[0][1]
        return placed if needs_no_launcher else [*placed, (bare, self.placed(bare.check))]

    async def _working(self, preparations: Sequence[Check]) -> tuple[Check, ...]:
        return tuple(one.check for one in await self._in_order(preparations) if one.works)

    async def _in_order(self, preparations: Sequence[Check]) -> list[Tried]:
        """Try each after those before it that work. A preparation is not run on the result for the sake of a clock."""
        tries: list[Tried] = []
        for preparation in preparations:
            check, earlier = self.placed(preparation), tuple(one.check for one in tries if one.works)
            run = await replace(self, result=None).on_base(check, earlier)
            tries.append(Tried(Step(preparation, ""), check, earlier, run))
        return tries

    async def _beside_the_result(self, scheduler: Scheduler, job: Job, tree: str, extras: Extras) -> CheckRun:
        on_base = asyncio.create_task(scheduler.run(job))
        on_result = asyncio.create_task(scheduler.run(Job(job.check, tree, extras, job.builds)))
        on_result.add_done_callback(lambda task: task.cancelled() or task.exception())  # whoever joins it hears of that
        try:
            await asyncio.wait([on_base, on_result], return_when=asyncio.FIRST_COMPLETED)
            return await (on_base if on_base.done() else scheduler.run(job, patience_after(await on_result)))
        finally:
            on_base.cancel()
            asyncio.get_running_loop().call_later(HEAD_START_SECONDS if on_base.done() else 0, on_result.cancel)

    def _without_products(self) -> Extras:
        """Return the environment as a fresh clone would have it: with dependencies and secrets, and nothing built."""
        extras, root, secrets = self.extras, self.context.root, self.context.views.secret_files.paths
        products = {
            path
            for path in extras.folders
            if path.is_relative_to(root)
            and path.name not in DEPENDENCY_FOLDERS
            and str(path.relative_to(root)) not in self.context.views.submodules
            and not (path / "CACHEDIR.TAG").exists()
        }
        files = [path for path in extras.files if path not in secrets and path not in DEPENDENCY_FOLDERS]
        if not (products or files):
            return extras
        folders = {path: layers for path, layers in extras.folders.items() if path not in products}
        return replace(extras.without_files(files), folders=folders, key=f"{extras.key} without products")


async def base_index(context: RunContext) -> Tree:
    """Return the base, with what it proposes already read."""

    def read() -> Tree:
        base = Tree(context.repository.files(context.views.base_tree))
        proposal_of(base, tuple(context.policy.env))
        return base

    return await context.once("the base's index", lambda: in_thread(read))
