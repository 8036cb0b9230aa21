"""Keeping a result under its ref, and saying what it changed."""

from collections.abc import Sequence

from borneout.acceptance.gate import flagged
from borneout.acceptance.records.context import Blemishes, DiffFacts
from borneout.acceptance.records.observations import Frozen
from borneout.acceptance.records.reasons import some
from borneout.acceptance.records.report import Changes
from borneout.acceptance.rules.chores import changes_of_behaviour, reaches_a_suite
from borneout.acceptance.rules.ordering import ranked
from borneout.acceptance.rules.repairs import to_offer
from borneout.activities.contracts import Offer, OfferInput, TurnResultInput
from borneout.activities.execution import Execution
from borneout.checks.change import Change
from borneout.checks.reading_order import FileDiff, excerpt_of, file_diffs, tests_in_reading_order
from borneout.checks.result_under_test import change_of, transcript_of
from borneout.context.kept_runs import KeptWork, keep_work, kept_verdict
from borneout.context.run import RunContext
from borneout.context.snapshots import keep_replaced_result
from borneout.context.stored import Attestation, Transcript
from borneout.display import one_line
from borneout.installs.builds import has_builds
from borneout.redaction import redact_name
from borneout.repository.blemishes import blemishes
from borneout.system.threads import in_thread

MAX_PATHS = 20
MAX_CALLS = 25


async def freeze(execution: Execution, of: TurnResultInput) -> Frozen:
    context = await execution.context(of.sealed)
    await keep_work(context.store, execution.run_id, KeptWork(sealed=of.sealed, work=of.turn.work))
    commit = await context.snapshots.publish(of.turn.work)
    earlier = await kept_verdict(context.store, execution.run_id)
    if earlier and (replaced := earlier.replaced_by(execution.id, commit)):
        await context.snapshots.set_aside(replaced)
    change, transcript = await change_of(context, of.turn), await transcript_of(context, of.turn)
    paths = await in_thread(_flagged, context, of.turn.work.tree)
    files = await in_thread(file_diffs, context.repository, change.base, change.result)
    base = await context.snapshots.published_base(commit)
    found = await in_thread(blemishes, context.repository, base, commit)
    ran = Attestation(tree=of.turn.work.tree, provenance="observed", command="", log=of.turn.transcript)
    return Frozen(
        commit=commit,
        base=base,
        changes=await in_thread(_changes, context, change, files),
        excerpt=await in_thread(excerpt_of, files, context.shown_source) if files else None,
        calls=tuple(f"{c.number} {c.result}: {one_line(c.shown, 140)}" for c in transcript.ledger.calls[-MAX_CALLS:]),
        flagged=tuple(path.encode(errors="replace").decode() for path in paths),
        diff=await in_thread(_diff_facts, context, change, of.turn.work.tree, found),
        ledger=await context.evidence("ledger", ran) if set(context.policy.require) == {"commands_run"} else None,
        needs_install=await in_thread(has_builds, context, change.result, change.with_base_tests),
        likeliest=_likeliest(context, change, transcript),
    )


async def offer(execution: Execution, order: OfferInput) -> Offer:
    """Choose an earlier attempt for a person, when the repairs have ended in a worse one.

    The earlier attempt takes the run's ref, so the last one is kept under a ref of its own.
    """
    if (sound := to_offer(order.standings)) is None:
        return Offer()
    context, last = await execution.context(order.sealed), order.standings[-1]
    note = f"This is attempt {sound.attempt}, since attempt {last.attempt} was worse: {some(last.codes)}."
    await context.snapshots.bring(order.last)
    if ref := await keep_replaced_result(context.store, context.repository, context.sealed, order.last.commit):
        note += f" That one is kept at {ref}."
    return Offer(attempt=sound.attempt, note=note)


def _flagged(context: RunContext, tree: str) -> list[str]:
    """Of the whole trees, since held-out folders are protected too."""
    files = context.repository.files
    return flagged(files(tree).differing_from(files(context.sealed.base.tree)), context.policy)


def _diff_facts(context: RunContext, change: Change, tree: str, found: Blemishes) -> DiffFacts:
    behaviour = changes_of_behaviour(change.files, context.policy.not_product)
    return DiffFacts(
        behaviour=_names(context, behaviour),
        reaches_suite=bool(behaviour) or reaches_a_suite(change.files),
        changes_dependencies=bool(change.dependencies),
        adds_tests=_names(context, [] if behaviour else list(filter(change.gains_a_test, change.split.tests))),
        copied_secrets=_names(context, context.views.secret_files.copied_into(tree)),
        blemishes=Blemishes(**{kind: _names(context, paths) for kind, paths in found}),
    )


def _names(context: RunContext, paths: Sequence[str]) -> tuple[str, ...]:
    return tuple(redact_name(path, context.secrets)[:300] for path in paths[:MAX_PATHS])


def _changes(context: RunContext, change: Change, files: Sequence[FileDiff]) -> Changes:
    repository = context.repository
    rows = [row.split(b"\t") for row in repository.diff(change.base, change.result, "--numstat", "-M").splitlines()]
    added, removed = (sum(int(row[column]) for row in rows if row[column].isdigit()) for column in (0, 1))
    test_diff, tests = tests_in_reading_order(
        repository, change.with_base_tests, change.result, change.split.support, context.shown_source
    )
    protected = [file for file in files if flagged([file.old_path, file.path], context.policy)]
    return Changes(
        files=len(rows),
        insertions=added,
        deletions=removed,
        paths=_names(context, change.paths),
        test_diff=test_diff,
        tests=tests,
        protected=excerpt_of(protected, context.shown_source) if protected else None,
        dependencies=tuple(context.shown(line) for line in change.dependencies[:MAX_PATHS]),
    )


def _likeliest(context: RunContext, change: Change, transcript: Transcript) -> int | None:
    """Never a call with a program in it, which is not replayed unasked."""
    for call in ranked(transcript.ledger, change.paths, context.policy.weights):
        kinds = {check.kind for check in call.reading.checks if not check.outside}
        if call.may_have_passed and "test" in kinds and "script" not in kinds:
            return call.number
    return None
