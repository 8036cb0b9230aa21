"""Rehearsing a profile on the base, with no result: beside the first turn, and in full for `init` and `batch`."""

from dataclasses import dataclass, field

from borneout.acceptance.records.policy import StatedSuite
from borneout.acceptance.records.reasons import CannotJudge, some
from borneout.acceptance.records.table import alone
from borneout.acceptance.records.verifiers import NotRun
from borneout.acceptance.rules.reading import patience_after
from borneout.acceptance.rules.rehearsal import obstacle_in
from borneout.acceptance.rules.suite_findings import is_known_failure
from borneout.checks.candidates import verifier_candidates
from borneout.checks.project_checks import not_proposed, other_versions
from borneout.checks.rehearsal import Rehearsal, Tried
from borneout.checks.scheduler import Scheduler
from borneout.checks.suites import choose_suites
from borneout.context.run import RunContext
from borneout.installs.environments import base_environment, installed_for_base
from borneout.profile.commands import as_check, as_text, in_a_shell
from borneout.profile.proposal import each_once
from borneout.profile.steps import Step
from borneout.system.threads import in_thread


@dataclass
class Rehearsed:
    rehearsal: Rehearsal | None = None
    """None where not even the environment could be had."""
    suites: list[Tried] = field(default_factory=list)
    verifiers: list[Tried] = field(default_factory=list)
    not_run: list[NotRun] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)
    """What would keep every task from being accepted without a person."""
    logs: list[str] = field(default_factory=list)
    """The redacted ends of the logs behind the obstacles and the suites that were left out."""

    @property
    def working_suites(self) -> tuple[StatedSuite, ...]:
        checks = (one.step.check for one in self.suites if one.works)
        return tuple(StatedSuite(run=as_text(check), folder=check.cwd) for check in checks)

    @property
    def merit(self) -> tuple[int, int]:
        """Of two profiles for one base, the better passes more tests, and then more suites."""
        passed = {case.id for one in self.suites for case in one.on_base.passed()}
        return len(passed), sum(one.on_base.is_green for one in self.suites)


async def run_baseline(context: RunContext) -> None:
    """Make the runs on the base that any change will want. What is left when a result comes is made only on demand."""
    rehearsal = await Rehearsal.of(context, await base_environment(context))
    if context.policy.network:  # the suite and the agent's own tests would take each other's ports
        return
    for _, suite in (await choose_suites(rehearsal, ())).suites:
        run = await rehearsal.on_base(suite.check, suite.builds)
        skipped = alone(case for case in run.cases if case.status == "skipped")
        if skipped and context.views.callers_machine and not context.has_a_result:
            job = rehearsal.job(suite.check, suite.builds).varied(skipped, "as_caller")
            await (await Scheduler.of(context)).run(job, patience_after(run))
    for step in await in_thread(verifier_candidates, rehearsal, ()):
        if not context.has_a_result:
            await rehearsal.tried(step)
    await other_versions(rehearsal)


async def rehearse_suites(context: RunContext) -> Rehearsed:
    try:
        rehearsal = await Rehearsal.of(context, await base_environment(context))
        chosen = await choose_suites(rehearsal, None)
        suites = [
            Tried(step, suite.check, tuple(suite.builds), await rehearsal.on_base(suite.check, suite.builds))
            for step, suite in chosen.suites
        ]
    except CannotJudge as fault:
        log = (await context.detail(fault.log)).log
        return Rehearsed(obstacles=[context.shown(str(fault), 1000)], logs=[log])
    found = Rehearsed(rehearsal, suites, not_run=[*chosen.not_run, *not_proposed(chosen)])
    for project, install in (await installed_for_base(context)).failures.items():
        found.not_run.append(NotRun(what=context.shown(f"the install of {project}"), why="it fails. Set `setup`."))
        found.logs.append((await context.detail(install.output)).log)
    if not suites:
        found.obstacles.append("No suite was found. Name the command that runs the tests with `suite`.")
    for one in suites:
        run, name = one.on_base, rehearsal.name_of(one.step)
        failures = (*run.failed(), *(error.as_case() for error in run.load_errors))
        errors = [c.id for c in failures if not (c.assertion or is_known_failure(c, context.policy.known_failures))]
        if obstacle := obstacle_in(run, context.shown(some(errors))):
            found.obstacles.append(f"`{name}`: {obstacle}.")
            found.logs.append((await context.detail(run.log)).log)
    found.logs += [(await context.detail(one.on_base.log)).log for one in chosen.not_working]
    return found


async def add_verifiers(found: Rehearsed) -> None:
    """Try the proposed verifiers, and the policy's own. One with held-out files is meant to fail on the base."""
    if (rehearsal := found.rehearsal) is None:
        return
    context = rehearsal.context
    split_off = (await choose_suites(rehearsal, None)).verifiers if context.policy.propose_verifiers else []
    for step in each_once([*await in_thread(verifier_candidates, rehearsal, None), *split_off]):
        found.verifiers += await rehearsal.tried(step)
    for verifier in (one for one in context.policy.verifiers if not one.files):
        step = Step(
            as_check(verifier.run, verifier.folder).model_copy(update={"kind": "lint"}), "", title=verifier.name
        )
        check = in_a_shell(verifier.run, verifier.folder)
        found.verifiers.append(one := Tried(step, check, (), await rehearsal.on_base(check, ())))
        if not one.works:
            found.obstacles.append(f"Verifier {verifier.name!r} must pass, and {rehearsal.not_run(one).why}.")
    found.notes += await other_versions(rehearsal)
