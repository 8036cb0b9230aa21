"""Holding a result to the lints and builds that its project states, and naming each check that was not run."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from borneout.acceptance.records.ledger import Check
from borneout.acceptance.records.observations import DETAILED
from borneout.acceptance.records.outcomes import Passed
from borneout.acceptance.records.reasons import Detail
from borneout.acceptance.records.runs import CheckRun
from borneout.acceptance.records.verifiers import NotRun, ProjectChecks, Verified, VerifierResult
from borneout.acceptance.rules.rehearsal import is_another_version, works
from borneout.checks.candidates import verifier_candidates
from borneout.checks.rehearsal import Rehearsal, Tried
from borneout.checks.result_under_test import ResultUnderTest
from borneout.checks.scheduler import Job, Scheduler, run_once
from borneout.checks.suites import ChosenSuites, chosen_for
from borneout.languages.projects.trees import Tree
from borneout.profile.commands import as_line, as_text
from borneout.profile.proposal import each_once, key_of
from borneout.profile.steps import Step
from borneout.profile.versions import ASKED_BY, version_in, wanted_versions
from borneout.system.threads import in_thread

MOST_NAMED = 30
VERSION_SECONDS = 20

Held = tuple[str, VerifierResult]


async def project_checks(tested: ResultUnderTest) -> ProjectChecks:
    if not tested.change.paths:
        return ProjectChecks()
    rehearsal = replace(tested.rehearsal, result=None)
    steps = await in_thread(verifier_candidates, rehearsal, tested.change.paths)
    async with asyncio.TaskGroup() as group:
        running = [group.create_task(_held(tested, rehearsal, step)) for step in steps]
        notes = group.create_task(other_versions(rehearsal))
        chosen = await chosen_for(tested) if tested.change.reaching else ChosenSuites(rehearsal)
        known = {key_of(one.check) for step in steps for one in step.family()}
        split_off = [step for step in each_once(chosen.verifiers) if key_of(step.check) not in known]
        running += [group.create_task(_held(tested, rehearsal, step)) for step in split_off]
    outcomes = [outcome for task in running for outcome in task.result()]
    not_run = [*chosen.not_run, *(one for one in outcomes if isinstance(one, NotRun)), *not_proposed(chosen)]
    verified: dict[str, Verified] = {}
    taken = {verifier.name for verifier in (*tested.context.policy.verifiers, *tested.transcript.verifiers)}
    for name, result in dict.fromkeys(one for one in outcomes if not isinstance(one, NotRun)):
        if len([one for one in verified.values() if one.result.detail.log]) >= DETAILED:
            result = result.model_copy(update={"detail": Detail(log_ref=result.detail.log_ref)})
        is_taken = name in verified or name in taken
        verified[f"{name} ({len(verified) + 1})" if is_taken else name] = Verified(result=result)
    return ProjectChecks(verified=verified, not_run=_first(not_run), notes=tuple(notes.result()))


def not_proposed(chosen: ChosenSuites) -> list[NotRun]:
    """Name the checks of CI's that are never tried, unless the policy or a usual command runs them after all."""
    context = chosen.rehearsal.context
    run = {as_text(step.check) for step, _ in chosen.suites} | {one.run for one in context.policy.verifiers}
    left_out = (one for one in chosen.rehearsal.proposal.left_out if one.what not in run)
    return [NotRun(what=context.shown(one.what, 120), why=one.why) for one in left_out]


async def other_versions(rehearsal: Rehearsal) -> list[str]:
    """Name each toolchain or service whose version in the sandbox is not one that the project asks for."""
    context = rehearsal.context

    async def ask() -> list[str]:
        wanted = await in_thread(wanted_versions, rehearsal.base, with_services=bool(context.policy.services))
        if not wanted:
            return []
        script = "\n".join(f"echo {program} $({{ {ASKED_BY[program]}; }} 2>&1)" for program in wanted)
        async with context.views.disposable(context.views.base_tree, rehearsal.extras) as view:
            sandbox = replace(context.activated(view.sandbox, rehearsal.extras), services=())
            answers = (await sandbox.run(["bash", "-c", script], limit=VERSION_SECONDS)).output.splitlines()
        found = {line.partition(" ")[0]: version_in(line) for line in answers}
        return [
            context.shown(f"{program} is {version} here, and {one.source} asks for {' or '.join(one.versions[:6])}.")
            for program, one in wanted.items()
            if (version := found.get(program)) and is_another_version(version, one.versions)
        ]

    return await context.once(("versions", rehearsal.extras.key), ask)


async def _held(tested: ResultUnderTest, rehearsal: Rehearsal, step: Step) -> list[Held | NotRun]:
    """A step that passes on the result needs no run on the base, unless that run is there already and is red."""
    scheduler = await Scheduler.of(tested.context)
    check, builds = rehearsal.placed(step.check), await rehearsal.builds(step)
    unprepared = await rehearsal.failing_preparations(step)
    on_base = await scheduler.finished(rehearsal.job(check, builds))
    if on_base is None or works(on_base, is_suite=False):
        run = await _with_the_bases_harness(tested, step, check, builds)
        if isinstance(run.outcome, Passed):
            return [(rehearsal.name_of(step), VerifierResult(outcome=run.outcome)), *unprepared]
    return [*[await _compared(tested, rehearsal, one) for one in await rehearsal.tried(step)], *unprepared]


async def _compared(tested: ResultUnderTest, rehearsal: Rehearsal, one: Tried) -> Held | NotRun:
    context, name = tested.context, rehearsal.name_of(one.step)
    if not one.works:
        return rehearsal.not_run(one)
    run = await _with_the_bases_harness(tested, one.step, one.check, one.builds)
    if isinstance(run.outcome, Passed):
        return name, VerifierResult(outcome=run.outcome)
    # The work is never blamed on the word of an earlier task's run.
    one = replace(one, on_base=await run_once(context, rehearsal.job(one.check, one.builds)))
    if not one.works:
        return rehearsal.not_run(one)
    as_delivered = await run_once(context, Job(one.check, tested.change.result, tested.extras, one.builds))
    redefined = isinstance(as_delivered.outcome, Passed) or await in_thread(_is_dropped, tested, rehearsal, one.step)
    return name, VerifierResult(outcome=run.outcome, detail=await context.detail(run.log), redefined=redefined)


async def _with_the_bases_harness(
    tested: ResultUnderTest, step: Step, check: Check, builds: Sequence[Check]
) -> CheckRun:
    tree, _ = await in_thread(tested.change.for_verifier, as_line(step.check))
    return await run_once(tested.context, Job(check, tree, tested.extras, builds))


def _is_dropped(tested: ResultUnderTest, rehearsal: Rehearsal, step: Step) -> bool:
    """Say whether the result rewrote the file that states a step, and no longer states it."""
    if step.source not in tested.change.paths:
        return False
    stated = verifier_candidates(replace(rehearsal, base=Tree(tested.change.result_files)), None)
    return all(key_of(one.check) != key_of(step.check) for other in stated for one in other.family())


def _first(not_run: Sequence[NotRun]) -> tuple[NotRun, ...]:
    distinct = list(dict.fromkeys(not_run))
    more = [NotRun(what=f"{len(distinct) - MOST_NAMED} more", why="`borneout init --dry-run` lists them all")]
    return (*distinct[:MOST_NAMED], *(more if distinct[MOST_NAMED:] else ()))
