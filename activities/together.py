"""A batch's joint run, which judges accepted results as one, and the return of a task on top of the others.

A joint run has no turn and asks no model. It is held to all that its members were, as the parent of subtasks is.
"""

from collections.abc import Sequence

from borneout.acceptance.gate import accept_result
from borneout.acceptance.records.attempts import Attempt
from borneout.acceptance.records.base import Ref, Refusal
from borneout.acceptance.records.report import SubtaskReport
from borneout.acceptance.records.request import Others, Request, Snapshot
from borneout.acceptance.records.task import MAX_CRITERIA
from borneout.acceptance.rules.joint import Joint
from borneout.activities.contracts import Delegated, MergeInput, VerdictRecord
from borneout.activities.execution import Execution
from borneout.activities.record import JudgedRun, judged_run
from borneout.activities.subtasks import merge
from borneout.context.onto import lone_change
from borneout.context.packs import put_pack
from borneout.context.sealing import seal_topmost
from borneout.context.snapshots import open_repository, stored_commit
from borneout.context.stored import Sealed
from borneout.context.worker import WorkerContext
from borneout.repository.applying import listed
from borneout.system.threads import in_thread

MAX_JOINT_CRITERIA = 3 * MAX_CRITERIA
TOLD_REASONS = 5


async def seal_joint(execution: Execution, request: Request) -> tuple[Sealed, Attempt]:
    """Seal a joint run, and merge its members in order. One that conflicts is left out, and the report says so."""
    worker = execution.worker
    members = [await judged_run(worker.store, dossier) for dossier in request.together]
    sealed = await seal_topmost(worker, execution.run_id, request)
    for member in members:
        if member.record.report.verdict != "accepted" or member.sealed.origin.location != sealed.origin.location:
            raise Refusal(f"Run {member.sealed.run_id} is no accepted result of this repository. Leave it out.")
    if sum(len(member.record.context.criteria or ()) for member in members) > MAX_JOINT_CRITERIA:
        raise Refusal(f"The tasks have more than {MAX_JOINT_CRITERIA} criteria in all. Split the batch.")
    sealed = _held_to_all(sealed, members)
    children = [Delegated(subtask=_part(one), work=await _alone(worker, one), dossier=one.dossier) for one in members]
    ref = await worker.store.save(sealed.owner, sealed)
    merged = await merge(execution, MergeInput(sealed=ref, criteria=sealed.terms.criteria, children=tuple(children)))
    left_out = {"verdict": "rejected", "codes": ("merge_conflict",)}
    parts = (c.subtask if c.subtask.name in merged.names else c.subtask.model_copy(update=left_out) for c in children)
    attempt = merged.attempt.with_turn(notes=tuple(fault.message for fault in merged.attempt.faults[:10]))
    return sealed, attempt.model_copy(update={"subtasks": tuple(parts), "faults": ()})


async def on_top_of_others(worker: WorkerContext, request: Request, others: Others) -> Request:
    """Return the continuation that moves a task's work onto the others', and tells its agent what failed there."""
    if request.continues is None:
        raise Refusal("The request has `others`, and continues no run. Leave that out.")
    own = await judged_run(worker.store, request.continues)
    told = [await _what_failed(worker, others.clash)] if others.clash else []
    update: dict[str, object] = {}
    if others.result and not own.sealed.origin.git_folder:  # only a checkout has a ref that every worker can read
        moved, conflicts = await _moved(worker, own, await judged_run(worker.store, others.result))
        told.append("Your work has been merged with that of other tasks, which is its starting point from now on.")
        told += [f"Resolve the conflicts in {listed(conflicts)}, so that both changes work."] if conflicts else []
        update = {"continues": moved, "onto": None}
    material = await worker.store.put(own.sealed.owner, "\n\n".join(told).encode()) if told else None
    return request.model_copy(update=update | {"material": material})


def _held_to_all(sealed: Sealed, members: Sequence[JudgedRun]) -> Sealed:
    """Give a joint run what its members were allowed, and what was hidden from them."""

    def of_all(key: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(one for its in (sealed, *(m.sealed for m in members)) for one in getattr(its, key)))

    no_model = {"review": False, "challenge": False, "relevance_veto": False}
    terms = {
        "policy": sealed.terms.policy.model_copy(update=no_model),
        "may_change_tests": tuple(dict.fromkeys(one for m in members for one in m.sealed.terms.may_change_tests)),
    }
    approvers = (m.record.context.approval.by for m in members if m.record.context.approval)
    joint = Joint(
        approved=tuple(dict.fromkeys(code for member in members for code in _approved_codes(member))),
        approved_by=", ".join(dict.fromkeys(approvers))[:200],
    )
    return sealed.model_copy(
        update={
            "joint": joint,
            "terms": sealed.terms.model_copy(update=terms),
            "held_out": {name: ref for m in members for name, ref in m.sealed.held_out.items()} | sealed.held_out,
            **{key: of_all(key) for key in ("hidden_inside", "hidden_outside", "secrets")},
        }
    )


def _approved_codes(member: JudgedRun) -> list[str]:
    """Name the reasons that a person's approval lifted."""
    context = member.record.context
    if context.approval is None:
        return []
    unanswered = context.model_copy(update={"approval": None})
    return [one.code for one in accept_result(member.record.envelope, member.sealed.terms.policy, unanswered).reasons]


def _part(member: JudgedRun) -> SubtaskReport:
    run_id = member.sealed.run_id
    return SubtaskReport(name=run_id, run_id=run_id, verdict="accepted", commit=member.record.report.commit)


async def _alone(worker: WorkerContext, member: JudgedRun) -> Snapshot:
    """Return a member's change apart from its base, which may be older than the joint run's.

    Every `Repository` of one origin shares one folder of objects, so any other can merge it.
    """
    work = member.attempt.turn.work
    repository = await open_repository(worker, member.sealed, work)
    return Snapshot(commit=await in_thread(lone_change, repository, member.sealed.base.tree, work.tree), tree=work.tree)


async def _moved(worker: WorkerContext, own: JudgedRun, below: JudgedRun) -> tuple[Ref, list[str]]:
    """Store a copy of `own` whose base is the result `below`. Return it, and the files that now have conflicts."""
    store, sealed, base = worker.store, own.sealed, below.attempt.turn.work
    change, repository = await _alone(worker, own), await open_repository(worker, below.sealed, base)
    tree, conflicts = await in_thread(repository.merge, base.tree, change.commit)
    objects = await in_thread(repository.pack, base.commit, below.sealed.origin.head)  # it may outlive the other run
    base = base.model_copy(update={"pack": await put_pack(store, sealed.owner, objects, needs=None)})
    sealed = sealed.model_copy(update={"origin": below.sealed.origin, "base": base})
    attempt = own.attempt.with_turn(work=await stored_commit(store, repository, sealed, tree, "On top of other tasks"))
    record = own.record.model_copy(update={"sealed": await store.save(sealed.owner, sealed), "attempt": attempt})
    return await store.save(sealed.owner, record), conflicts


async def _what_failed(worker: WorkerContext, clash: Ref) -> str:
    """A report's reasons are redacted, and a held-out check's holds only its name and outcome."""
    reasons = (await worker.store.load(clash, VerdictRecord)).report.reasons[:TOLD_REASONS]
    opening = (
        "Your work was accepted alone, but fails together with that of other tasks, which your files now hold too. "
        "Change your own part so that all of it works. The checks said:"
    )
    return "\n\n".join([opening, *("\n".join([f"{r.code}: {r.message}", *r.tests[:10], r.log]) for r in reasons)])
