"""The first step, which fixes what a run is held to: a new task, a subtask, a recheck or a continuation."""

import time
from typing import NamedTuple
from urllib.parse import quote

from borneout.acceptance.records.attempts import Attempt, Turn
from borneout.acceptance.records.base import NotReady, Ref, Refusal
from borneout.acceptance.records.policy import Kind
from borneout.acceptance.records.reasons import repairable
from borneout.acceptance.records.report import Report
from borneout.acceptance.records.request import Request
from borneout.acceptance.records.task import NO_GOAL, Task
from borneout.acceptance.records.usage import Usage
from borneout.acceptance.rules.parsing import validated
from borneout.acceptance.rules.sealed_task import allowed_kinds, continued, with_criteria, with_kind
from borneout.activities.contracts import Brief, Seal, Sealing, SealInput
from borneout.activities.execution import Execution
from borneout.activities.existing_work import with_new_suites
from borneout.activities.record import judged_run
from borneout.activities.together import on_top_of_others, seal_joint
from borneout.context.continuation import going_on
from borneout.context.image import require_built_from_base, require_image
from borneout.context.mending import mended
from borneout.context.model_choice import (
    has_a_model,
    models_after,
    require_no_route_in_checkout,
)
from borneout.context.onto import moved_onto
from borneout.context.redacted import redacted_task
from borneout.context.sealing import seal_child, seal_topmost, submission_of
from borneout.context.snapshots import open_repository
from borneout.context.stored import RULES_VERSION, EarlierReview, Sealed, Transcript
from borneout.redaction import redact
from borneout.store import ArtifactLost
from borneout.system.threads import in_thread


class _Beginning(NamedTuple):
    """A sealed run, and what it begins with. The fields are those of `Seal`."""

    sealed: Sealed
    kinds_to_plan: tuple[Kind, ...] = ()
    earlier: Attempt | None = None
    earlier_usage: Usage | None = None
    continued: Turn | None = None


async def seal(execution: Execution, order: SealInput) -> Sealing:
    worker = execution.worker
    try:
        request = validated(Request, order.request, "The request")
        beginning = await _beginning(execution, request)
        await _require_the_right_image(execution, beginning.sealed, is_subtask=request.parent is not None)
    except (Refusal, ArtifactLost) as fault:
        kind = type(fault) if isinstance(fault, Refusal) else NotReady
        refused = Report.refused(kind(redact(str(fault), worker.secrets)), execution.run_id)
        return Sealing(refused=refused, searchable=worker.routing.searchable)
    sealed = beginning.sealed.model_copy(
        update={"batch": request.batch or beginning.sealed.batch, "image": worker.image}
    )
    is_child = request.parent is not None or bool(request.together)
    known = {*sealed.secrets, *worker.secrets}
    waves = tuple(
        tuple(Brief(name=one.name, goal=redact(one.goal, known)[:2000], after=one.after) for one in wave)
        for wave in sealed.task.waves()
    )
    return Sealing(
        seal=Seal(
            ref=await worker.store.save(sealed.owner, sealed),
            terms=redacted_task(sealed.terms, known),
            base=sealed.base,
            repository=redact(sealed.origin.location, known),
            agent=sealed.agent or "none",
            trace_url=_trace_url(execution),
            routing=worker.routing,
            waves=waves,
            existing_work=sealed.existing_work is not None,
            delegated=sealed.delegated,
            is_child=is_child,
            earlier=beginning.earlier,
            earlier_usage=beginning.earlier_usage,
            continued=beginning.continued,
            kinds_to_plan=beginning.kinds_to_plan,
            reviews=sealed.reviews,
            vetoes=has_a_model(sealed.agent) or sealed.reviewer is not None,
            agent_cites=has_a_model(sealed.agent),
            rehearses=True,
            notifies=worker.policy.notify is not None and not is_child,
            batch=None if is_child else sealed.batch,
            task_id=sealed.runs[0],
        )
    )


async def _beginning(execution: Execution, request: Request) -> _Beginning:
    worker, above = execution.worker, None
    if request.recheck:
        return await _recheck(execution, request, request.recheck)
    if request.together:
        sealed, merged = await seal_joint(execution, request)
        return _Beginning(sealed, earlier=merged, earlier_usage=Usage())
    if request.others:
        request = await on_top_of_others(worker, request, request.others)
    if request.continues:
        return await _continuation(execution, request, request.continues)
    if request.parent:
        above = await worker.store.load(request.parent.sealed, Sealed)
        sealed = await seal_child(worker, execution.run_id, request, request.parent, above)
    else:
        sealed = await seal_topmost(worker, execution.run_id, request)
    await in_thread(require_no_route_in_checkout, worker, sealed)
    task, policy = sealed.task, sealed.terms.policy
    inherits_a_kind = above is not None and above.terms.kind != "change"
    if not (policy.plan and sealed.reviewer and task.is_bare) or task.goal == NO_GOAL or inherits_a_kind:
        return _Beginning(sealed)
    return _Beginning(sealed, kinds_to_plan=allowed_kinds(policy, above.terms if above else None))


async def _require_the_right_image(execution: Execution, sealed: Sealed, *, is_subtask: bool) -> None:
    """A subtask stays in its parent's image, though an earlier subtask may have changed the Dockerfile in its base."""
    image = execution.worker.image
    require_image(sealed, image)
    if image and not is_subtask:
        await in_thread(require_built_from_base, sealed, image, await open_repository(execution.worker, sealed))


async def _recheck(execution: Execution, request: Request, ref: Ref) -> _Beginning:
    sealed, attempt, report = await _earlier(execution, ref)
    if sealed.run_id != execution.run_id:
        raise Refusal(f"A recheck keeps its run's id, {sealed.run_id!r}. Start it under that one.")
    before, sealed = sealed, await mended(execution.worker, sealed, attempt.turn.work, by_model=request.by_model)
    if sealed.terms.policy.stated_suites != before.terms.policy.stated_suites:
        attempt = await with_new_suites(execution.worker, sealed, attempt)
    if "kind" in request.task.model_fields_set:
        kind = request.task.kind
        sealed = sealed.model_copy(update={"terms": with_kind(sealed.terms, kind), "rules_version": RULES_VERSION})
        if attempt.criteria:
            criteria = tuple(one.model_copy(update={"kind": kind}) for one in attempt.criteria)
            attempt = attempt.model_copy(update={"criteria": criteria})
        if attempt.citations and attempt.citations.chosen_by_controller:  # its choice depends on the kind
            attempt = attempt.model_copy(update={"citations": None})
    if request.onto:
        sealed, work = await moved_onto(execution.worker, sealed, attempt.turn.work, request.onto)
        attempt = attempt.with_turn(work=work)
    if report.review and report.review.objections:  # asking again must not make one go away
        read = None if request.onto else attempt.turn.work
        sealed = sealed.model_copy(update={"earlier_review": EarlierReview.of(report.review, attempt.number, read)})
    return _Beginning(sealed, earlier=attempt, earlier_usage=report.usage)


async def _continuation(execution: Execution, request: Request, ref: Ref) -> _Beginning:
    """The run keeps the earlier one's base, artifacts and policy, as mended. Its task is what the user said."""
    worker = execution.worker
    before, attempt, report = await _earlier(execution, ref)
    before = await mended(worker, before, attempt.turn.work, by_model=request.by_model)
    if before.joint:
        raise Refusal(f"Run {before.run_id} only judged other runs together. Continue one of those.")
    said, terms = (await submission_of(worker, request)).task, before.terms
    if attempt.criteria:  # a merged result is still held to all that its subtasks were
        brought = (await worker.store.load(attempt.turn.transcript, Transcript)).verifiers
        policy = terms.policy.model_copy(update={"verifiers": (*terms.policy.verifiers, *brought)})
        terms = with_criteria(terms.model_copy(update={"policy": policy}), attempt.criteria)
    if before.agent and said.agent not in (None, before.agent):
        raise Refusal(f"The session is the {before.agent} agent's, and no other can resume it. Leave --agent out.")
    task = Task(goal=said.goal, agent=said.agent, model=said.model, effort=said.effort or before.task.effort)
    terms = continued(terms, said.goal, said.criteria)
    update = {
        "rules_version": RULES_VERSION,
        "run_id": execution.run_id,
        "started": int(time.time()),
        "task": task,
        "terms": terms,
        "delegated": False,
        **models_after(worker, before, task.model_copy(update={"criteria": said.criteria}), terms),
        "continues": before.run_id,
        "earlier_reasons": tuple(one for one in repairable(report.reasons) if one.code != "agent_blocked"),
        "earlier_review": None,
        "existing_work": None,
        "existing_transcript": None,
    }
    sealed, turn = await going_on(worker, request, before, report, before.model_copy(update=update), attempt.turn)
    return _Beginning(sealed, continued=turn.briefly())


async def _earlier(execution: Execution, ref: Ref) -> tuple[Sealed, Attempt, Report]:
    earlier = await judged_run(execution.worker.store, ref)
    return earlier.sealed.model_copy(update={"image": None}), earlier.attempt, earlier.record.report


def _trace_url(execution: Execution) -> str:
    path = "/".join(quote(part, safe="") for part in (execution.namespace, "workflows", execution.run_id, execution.id))
    ui_url = execution.worker.ui_url
    return f"{ui_url.rstrip('/')}/namespaces/{path}/timeline" if ui_url else f"temporal:{path}"
