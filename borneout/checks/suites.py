"""The suites of a change: the policy's, or else CI's that work on the base, and the usual ones for what those leave.

Nothing that the agent typed or wrote can change them.
"""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from borneout.acceptance.records.ledger import Check
from borneout.acceptance.records.runs import CheckRun
from borneout.acceptance.records.verifiers import NotRun
from borneout.acceptance.rules.all_suites import holds
from borneout.acceptance.rules.rehearsal import leaves_nothing_to_run
from borneout.checks.candidates import Changed, suite_candidates
from borneout.checks.rehearsal import Rehearsal, Tried
from borneout.checks.result_under_test import ResultUnderTest
from borneout.checks.spellings import in_environment, spelt_alike
from borneout.languages.projects.trees import Tree
from borneout.languages.runners.registry import runner_named
from borneout.profile.commands import calls_in, needs_a_shell
from borneout.profile.sorting import calls_within
from borneout.profile.steps import Step
from borneout.profile.tasks import script_of
from borneout.profile.usual import is_for, test_files, usual_suites
from borneout.shell.kinds import classify
from borneout.system.threads import in_thread


@dataclass(frozen=True)
class Suite:
    check: Check
    builds: Sequence[Check] = ()
    stated: bool = False
    """The policy states it. Any other is proposed from the base, or is a language's usual command."""
    added: bool = False
    """Only the result has it, so the tests that it adds must pass."""


@dataclass
class ChosenSuites:
    rehearsal: Rehearsal
    suites: list[tuple[Step, Suite]] = field(default_factory=list)
    verifiers: list[Step] = field(default_factory=list)
    """The lints and builds that a suite held, until it was split."""
    not_run: list[NotRun] = field(default_factory=list)
    not_working: list[Tried] = field(default_factory=list)
    """The test steps of CI's that run no test here."""

    async def take(self, step: Step, *, stated: bool = False) -> None:
        """Take a suite whether or not it works: the gate then says that it cannot judge."""
        if len(step.parts) > 1:
            for one in await self.rehearsal.tried(step):
                self._add(one.step, one.check, one.builds, stated=stated)
        else:
            self._add(step, self.rehearsal.placed(step.check), await self.rehearsal.builds(step), stated=stated)
        self.not_run += await self.rehearsal.failing_preparations(step)

    async def take_if_it_works(self, step: Step) -> None:
        for one in await self.rehearsal.tried(step):
            if one.is_suite and not one.works:
                self.not_working.append(one)
            else:
                self._add(one.step, one.check, one.builds)
        self.not_run += await self.rehearsal.failing_preparations(step)

    async def repeats_an_earlier_job(self, step: Step) -> bool:
        """Jobs that start one runner on the same files differ in what they install, and here there is one install."""
        base = self.rehearsal.base
        runners = await in_thread(_runners_in, base, step.check)
        for earlier, suite in self.suites:
            is_alike = suite.check.cwd == step.check.cwd and runners and runners == _runners_in(base, suite.check)
            if is_alike and earlier.installation != step.installation:
                reported = _files(await self.rehearsal.on_base(suite.check, suite.builds))
                endings = tuple({os.path.splitext(file)[1] for file in reported})
                files = [file for file in await in_thread(test_files, base, suite.check.cwd) if file.endswith(endings)]
                if leaves_nothing_to_run(reported, files):
                    return True
        return False

    async def covers(self, usual: Check) -> bool:
        """Say whether a chosen suite runs the tests that a usual command would."""
        base, runners = self.rehearsal.base, _runners_in(self.rehearsal.base, usual)
        failed = [one.check for one in self.not_working if one.check.cwd == usual.cwd]
        # CI may leave tests out on purpose. Those that it runs in a step which does not work here are still owed.
        is_still_owed = any(runners & _runners_in(base, check) for check in failed)
        for step, suite in self.suites:
            if any(spelt_alike(base, one.check, usual) for one in step.family()):
                return True
            is_from_ci = bool(step.installation)
            is_around, is_inside = holds(suite.check.cwd, usual.cwd), holds(usual.cwd, suite.check.cwd)
            if (is_around or is_inside) if is_from_ci else (is_around and not is_inside):
                run = await self.rehearsal.on_base(suite.check, suite.builds)
                ran = _files(run) if is_from_ci else {case.file for case in run.passed()}
                reported = {file for file in ran if is_for(base, usual, file)}
                owed = [file for file in test_files(base, usual.cwd) if is_for(base, usual, file)]
                if leaves_nothing_to_run(reported, owed if is_still_owed or not is_from_ci else ()):
                    return True
        return False

    def account_for_those_not_working(self) -> None:
        """A step that does not work is only named. With no suite at all, the first is kept for the gate to refuse."""
        for one in self.not_working:
            if self.suites:
                self.not_run.append(self.rehearsal.not_run(one))
            else:
                self._add(one.step, one.check, one.builds)

    def _add(self, step: Step, check: Check, builds: Sequence[Check], *, stated: bool = False) -> None:
        if step.check.kind != "test":
            self.verifiers.append(step)
        elif all(suite.check != check for _, suite in self.suites):
            self.suites.append((step, Suite(check, builds, stated=stated)))


async def suites_of(tested: ResultUnderTest) -> list[Suite]:
    """Return each suite that the change can reach, once."""
    own = [suite for _, suite in (await chosen_for(tested)).suites]
    if tested.context.policy.stated_suites:
        return own
    base, result = tested.change.base_index, Tree(tested.change.result_files)
    checks = await in_thread(added_suites, base, result, tested.change.paths)
    placed = (in_environment(tested.context, tested.extras, check) for check in checks)
    return own + [Suite(check, added=True) for check in placed if all(check != suite.check for suite in own)]


async def chosen_for(tested: ResultUnderTest) -> ChosenSuites:
    key = ("suites", tested.change.result, tested.base_extras.key)
    return await tested.context.once(key, lambda: choose_suites(tested.rehearsal, tested.change.paths))


def added_suites(base: Tree, result: Tree, changed: Sequence[str]) -> list[Check]:
    return [check for check in usual_suites(result, changed) if check not in usual_suites(base, changed)]


async def choose_suites(rehearsal: Rehearsal, changed: Changed) -> ChosenSuites:
    """The base is run only where there is something to choose."""
    found, chosen = await in_thread(suite_candidates, rehearsal, changed), ChosenSuites(rehearsal)
    for step in found.stated:
        await chosen.take(step, stated=True)
    for step in found.from_ci:
        if await chosen.repeats_an_earlier_job(step):
            why = "another job's step runs the same test files"
            chosen.not_run.append(NotRun(what=rehearsal.name_of(step), why=why))
        else:
            await (chosen.take(step) if step.is_usual else chosen.take_if_it_works(step))
    for step in found.usual:
        if not await chosen.covers(step.check):
            await chosen.take(step)
    chosen.account_for_those_not_working()
    return chosen


def stops_at_a_failing_step(tested: ResultUnderTest, suite: Check) -> bool:
    """Say whether a suite runs tests in several steps, of which one that fails keeps the rest from running."""
    base = tested.change.base_index
    line = _without_variables(suite)
    calls = calls_in(line, suite.cwd)
    scripts = [script for call in calls if not classify(call.argv).script and (script := script_of(base, call))]
    chains = [line, *(" && ".join(filter(str.strip, script.splitlines())) for script in scripts)]
    return any("&&" in chain and sum(one.verifies for one in tested.context.read(chain).checks) > 1 for chain in chains)


def _without_variables(check: Check) -> str:
    """Return a check's shell line, without the variables that are set for it."""
    return check.argv[2] if needs_a_shell(check) else shlex.join(check.argv)


def _files(run: CheckRun) -> set[str]:
    return {case.file for case in run.cases if case.file}


def _runners_in(tree: Tree, check: Check) -> set[str]:
    calls = (inner for call in calls_in(_without_variables(check), check.cwd) for inner in calls_within(tree, call))
    return {runner for call in calls if (runner := runner_named(Check(kind="test", argv=call.argv)))}
