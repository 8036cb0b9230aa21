"""Asking the gate, and keeping its verdict. The workflow learns the verdict only from what this step returns."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from borneout.acceptance.gate import accept_result
from borneout.acceptance.records.attempts import Attempt
from borneout.acceptance.records.base import Ref, Refusal
from borneout.acceptance.records.context import Resolved
from borneout.acceptance.records.envelope import Evidence
from borneout.acceptance.records.policy import Policy
from borneout.acceptance.records.report import Report
from borneout.acceptance.records.request import plain
from borneout.acceptance.records.task import NO_GOAL
from borneout.acceptance.records.verifiers import ProjectChecks
from borneout.acceptance.rules.assembly import context_of, envelope_of
from borneout.acceptance.rules.joint import as_answered
from borneout.acceptance.rules.reporting import report_of
from borneout.activities.contracts import Announcement, Nothing, VerdictInput, VerdictRecord
from borneout.activities.envelopes import to_be_judged
from borneout.activities.execution import Execution
from borneout.context.model_choice import has_a_model
from borneout.context.stored import Attestation, Sealed
from borneout.store import ArtifactLost, Store

WORDING_UNREAD = "No model was named, so the tests were judged and the wording of the goal was not."


class JudgedRun(NamedTuple):
    """A run's result, with all that was stored of its verdict."""

    dossier: Ref
    record: VerdictRecord
    sealed: Sealed
    attempt: Attempt


async def record(execution: Execution, order: VerdictInput) -> Report:
    """This step needs only the store, so that a worker with no repository and no key can take it."""
    store = execution.worker.store
    if order.decided:
        verdict = order.decided
    elif order.seen:
        verdict = await verdict_of_a_run(execution, order)
    else:
        verdict = _decided(*await to_be_judged(execution, order))
    owner = verdict.sealed.owner if verdict.sealed else plain(execution.run_id)
    return verdict.report.model_copy(update={"dossier": await store.save(owner, verdict)})


async def judged_run(store: Store, dossier: Ref) -> JudgedRun:
    verdict = await store.load(dossier, VerdictRecord)
    if not (verdict.sealed and verdict.attempt):
        raise Refusal(f"Run {verdict.report.run_id} left no result to go on from. Start a new run.")
    return JudgedRun(dossier, verdict, await store.load(verdict.sealed, Sealed), verdict.attempt)


async def resolved(store: Store, evidence: Iterable[Evidence]) -> dict[str, Resolved]:
    """Look each reference up. The gate names any that is missing."""
    found = {}
    for piece in evidence:
        with suppress(ArtifactLost):
            attestation = await store.load(piece.ref, Attestation)
            found[piece.ref.sha256] = Resolved(supports=attestation.provenance, tree=attestation.tree)
    return found


async def announce(execution: Execution, announcement: Announcement) -> Nothing:
    """This step's summary puts the verdict on the timeline."""
    if announcement.final:
        execution.forget_context()
        facts = {"run_id": execution.run_id, "verdict": announcement.verdict, "codes": announcement.codes}
        logging.getLogger(__name__).info("Verdict", extra=facts)
    return Nothing()


async def mark(execution: Execution, nothing: Nothing) -> Nothing:
    """This step's summary puts a check's bad end on the timeline. It fails so that the line is red."""
    raise ApplicationError(
        "This line only says how a check ended. The check's own line has the details.",
        type="Mark",
        non_retryable=True,
        category=ApplicationErrorCategory.BENIGN,
    )


async def resolve_nothing(execution: Execution, nothing: Nothing) -> Nothing:
    """A run of format 1 still takes this step, whose work `record` now does."""
    return Nothing()


async def verdict_of_a_run(execution: Execution, order: VerdictInput) -> VerdictRecord:
    assert order.sealed and order.seen and order.outline
    store, seen = execution.worker.store, order.seen
    sealed = await store.load(order.sealed, Sealed)
    sealed.require_known_rules()
    policy = sealed.terms.policy
    context = context_of(seen, order.criteria, policy, sealed.base.tree, review_due=sealed.reviews)
    usage = order.usage_then or order.outline.usage
    envelope = envelope_of(seen, context, policy, execution.run_id, usage, order.outline.trace_url)
    context = context.model_copy(
        update={"references": await resolved(store, envelope.evidence), "accepted_before": sealed.accepted_before}
    )
    context = as_answered(sealed.joint, envelope, policy, context) if sealed.joint else context
    notes = [*order.outline.notes, *(context.suite.notes if context.suite else ())]
    project = seen.project or ProjectChecks()
    notes += [*project.notes, *sealed.notes]
    if not (has_a_model(sealed.agent) or sealed.reviewer) and sealed.terms.goal != NO_GOAL:
        notes.append(WORDING_UNREAD)
    lineage = {"continues": sealed.continues, "task_id": sealed.runs[0]}
    image = sealed.image.description if sealed.image else None
    outline = order.outline.model_copy(
        update={"notes": tuple(dict.fromkeys(notes)), "not_run": project.not_run, "image": image, **lineage}
    )
    undecided = VerdictRecord(
        sealed=order.sealed, attempt=seen.attempt, envelope=envelope, context=context, report=outline, table=seen.table
    )
    return _decided(undecided, policy)


def _decided(undecided: VerdictRecord, policy: Policy) -> VerdictRecord:
    decision = accept_result(undecided.envelope, policy, undecided.context)
    decided = report_of(decision, undecided.envelope, policy, undecided.context)
    keys = decided.model_fields_set - ({"usage"} if undecided.attempt else set())  # a run's outline has all its usage
    report = undecided.report.model_copy(update={key: getattr(decided, key) for key in keys})
    return undecided.model_copy(update={"report": report})
