"""Work that was done elsewhere: the checkout's changes stand in for a turn, and the controller picks the evidence."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from borneout.acceptance.records.attempts import Attempt, Citations, Turn, summary_of
from borneout.acceptance.records.ledger import Call, Check, Ledger, Reading
from borneout.acceptance.records.policy import PROVED_KINDS
from borneout.acceptance.rules.citations import resolve_citation
from borneout.acceptance.rules.ordering import ranked
from borneout.acceptance.rules.replies import Cited, cited_in
from borneout.activities.contracts import RunInput, TurnResultInput
from borneout.activities.evidence import resolved
from borneout.activities.execution import Execution
from borneout.checks.candidates import suite_candidates
from borneout.checks.rehearsal import Rehearsal
from borneout.checks.result_under_test import change_of, transcript_of
from borneout.checks.suites import added_suites, choose_suites
from borneout.context.model_choice import has_real_calls
from borneout.context.run import RunContext
from borneout.context.snapshots import open_repository
from borneout.context.stored import ForeignTranscript, Sealed, Transcript
from borneout.context.worker import WorkerContext
from borneout.installs.environments import base_environment
from borneout.languages.projects.trees import Tree
from borneout.profile.commands import as_check
from borneout.profile.proposal import proposal_of
from borneout.profile.usual import every_suite
from borneout.redaction import redact, show_check
from borneout.system.threads import in_thread

MAX_CHOSEN = 3


async def take_existing_work(execution: Execution, of: RunInput) -> Turn:
    context = await execution.context(of.sealed)
    work, ref = context.sealed.existing_work, context.sealed.existing_transcript
    assert work
    if ref:
        foreign = await context.store.load(ref, ForeignTranscript)
        transcript = await context.transcript(foreign.calls, foreign.final)
    else:
        transcript = Transcript(ledger=await suite_as_calls(context, await context.snapshots.bring(work)))
    saved = await context.store.save(context.sealed.owner, transcript)
    return Turn(
        status="completed", summary=summary_of(redact(transcript.final, context.secrets)), work=work, transcript=saved
    )


async def choose_evidence(execution: Execution, of: TurnResultInput) -> Citations:
    """What the final message cites, or else the best calls of the ledger, each for every criterion."""
    context = await execution.context(of.sealed)
    change, transcript = await change_of(context, of.turn), await transcript_of(context, of.turn)
    if context.sealed.existing_transcript and (strings := cited_in(transcript.final)):
        return Citations(by_criterion=resolved(context, change, transcript, strings), cited_by="command_strings")
    ledger, files = transcript.ledger, change.result_files.paths
    tests = [call for call in ranked(ledger, change.paths, context.policy.weights) if call.reading.checks]
    latest = {str(call.reading.checks): call.number for call in ledger.calls}
    tests = [call for call in tests if latest[str(call.reading.checks)] == call.number]
    fit = [call for call in tests if resolve_citation(call.number, "tests_passed", ledger, files).to_replay]
    fit = [call for call in fit if all(check.program is None for check in call.reading.checks)]
    numbers: list[int | str] = [
        call.number for call in (_chosen(fit, files) if context.sealed.existing_transcript else fit)
    ]
    cited: Cited = {
        number: {
            field: numbers
            for field in context.policy.require
            if criterion.kind in PROVED_KINDS or field != "tests_passed"
        }
        for number, criterion in enumerate(context.sealed.terms.criteria, 1)
    }
    chosen, are_the_suites = resolved(context, change, transcript, cited), not context.sealed.existing_transcript
    return Citations(by_criterion=chosen, chosen_by_controller=True, are_the_suites=are_the_suites)


def _chosen(best_first: list[Call], files: Collection[str]) -> list[Call]:
    """The last call is among them, since that is how an agent that was sent back answers.

    Nobody claims that a run of a file which has since been moved or deleted still passes, so others come before it.
    """
    calls = [call for call in best_first if all(path in files for path in _paths_in(call))] or best_first
    last = max(calls, key=lambda call: call.number, default=None)
    return sorted(calls, key=lambda call: call is not last)[:MAX_CHOSEN]


def _paths_in(call: Call) -> Iterator[str]:
    for check in call.reading.checks:
        for word in (word.partition("::")[0] for word in check.argv[1:]):
            if re.fullmatch(r"(\./)?\w[\w./-]*/[\w.-]*\w\.\w+", word):
                yield posixpath.normpath(posixpath.join(check.cwd, word))


async def suite_as_calls(context: RunContext, tree: str) -> Ledger:
    """Return the project's suites as a ledger, for work that came with none."""
    base, result = context.repository.files(context.views.base_tree), await in_thread(context.repository.files, tree)
    extras, changed = await base_environment(context), result.differing_from(base)
    rehearsal = await Rehearsal.of(context, extras, (tree, extras))
    if any(criterion.kind in PROVED_KINDS for criterion in context.sealed.terms.criteria):
        suites = [suite.check for _, suite in (await choose_suites(rehearsal, changed)).suites]
    else:  # a chore may need no suite at all, so none is tried for its ledger
        found = await in_thread(suite_candidates, rehearsal, changed)
        sure = [*found.stated, *(step for step in found.from_ci if step.is_usual), *found.usual]
        suites = [rehearsal.placed(step.check) for step in sure or found.from_ci]
    suites = suites or list(map(rehearsal.placed, await in_thread(added_suites, rehearsal.base, Tree(result), changed)))
    return _as_calls(suites, context.root, context.secrets)


async def with_new_suites(worker: WorkerContext, sealed: Sealed, attempt: Attempt) -> Attempt:
    """Where the ledger only stood for the suites, and the policy now states others, make it stand for those."""
    if has_real_calls(sealed):
        return attempt
    suites = [as_check(suite.run, suite.folder) for suite in sealed.terms.policy.stated_suites]
    if not suites:
        base = Tree(await in_thread((await open_repository(worker, sealed)).files, sealed.base.tree))
        suites = await in_thread(lambda: every_suite(base) or [step.check for step in proposal_of(base).suites])
    transcript = await worker.store.load(attempt.turn.transcript, Transcript)
    ledger = _as_calls(suites, sealed.origin.root, {*sealed.secrets, *worker.secrets})
    saved = await worker.store.save(sealed.owner, transcript.model_copy(update={"ledger": ledger}))
    return attempt.with_turn(transcript=saved).model_copy(update={"citations": None})


def _as_calls(suites: Sequence[Check], root: Path, secrets: Collection[str]) -> Ledger:
    return Ledger(
        calls=tuple(
            Call(
                number=number,
                command=shlex.join(check.argv),
                cwd=str(root / check.cwd),
                result="passed",
                shown=show_check(check, secrets),
                reading=Reading(checks=(check,)),
            )
            for number, check in enumerate(suites, 1)
        )
    )
