"""A parent's own judgement of a child that has completed, and the merge of those that it accepts."""

import hashlib
from dataclasses import dataclass, field

from borneout.acceptance.gate import accept_result
from borneout.acceptance.records.attempts import Attempt, Citations, Turn
from borneout.acceptance.records.ledger import Call, Ledger
from borneout.acceptance.records.policy import Verifier
from borneout.acceptance.records.reasons import Reason
from borneout.acceptance.records.report import SubtaskReport
from borneout.acceptance.records.request import result_ref
from borneout.acceptance.records.usage import total_of
from borneout.acceptance.rules.merging import Held, carried_over, of_the_parent, proven_calls
from borneout.activities.contracts import Child, Delegated, Merged, MergeInput
from borneout.activities.execution import Execution
from borneout.activities.record import JudgedRun, judged_run, resolved
from borneout.checks.result_under_test import transcript_of
from borneout.context.run import RunContext
from borneout.context.stored import Transcript
from borneout.system.threads import in_thread


async def judge_subtask(execution: Execution, child: Child) -> Delegated:
    """The child's verdict is not taken over: its references are looked up again, and the gate is asked again."""
    context, report = await execution.context(child.sealed), child.report
    verdict, reasons, work = report.verdict, report.reasons, None
    if report.dossier:
        _, record, sealed, attempt = await judged_run(context.store, report.dossier)
        seen = record.context.model_copy(update={"references": await resolved(context.store, record.envelope.evidence)})
        decision = accept_result(record.envelope, sealed.terms.policy, seen)
        verdict, reasons = decision.verdict, decision.reasons
        work = attempt.turn.work if verdict == "accepted" else None
    codes = tuple(dict.fromkeys(reason.code for reason in reasons))
    subtask = SubtaskReport(
        name=child.name, run_id=report.run_id or "", verdict=verdict, codes=codes, commit=report.commit
    )
    # In the parent's report, nothing would mark these logs as held out.
    held_out = {verifier.log_ref for verifier in report.verifiers if verifier.held_out}
    reasons = tuple(r.model_copy(update={"log_ref": None}) if r.log_ref in held_out else r for r in reasons[:5])
    return Delegated(
        subtask=subtask, reasons=reasons, work=work, tokens=total_of([report.usage]), dossier=report.dossier
    )


@dataclass
class _Brought:
    """What merged children bring for the merged tree to be held to."""

    calls: list[Call] = field(default_factory=list)
    criteria: list[Held] = field(default_factory=list)
    verifiers: list[Verifier] = field(default_factory=list)
    secrets: set[str] = field(default_factory=set)


async def merge(execution: Execution, order: MergeInput) -> Merged:
    context = await execution.context(order.sealed)
    head, faults, brought, merged = context.sealed.base.tree, list[Reason](), _Brought(), list[str]()
    for child in order.children:
        assert child.work and child.dossier
        await context.snapshots.bring(child.work)
        tree, conflicts = await in_thread(context.repository.merge, head, child.work.commit)
        if conflicts:
            paths = ", ".join(context.shown(path) for path in conflicts[:5])
            message = f"Subtask {child.subtask.name!r} conflicts with {', '.join(merged)} in {paths}."
            faults.append(Reason.of("merge_conflict", f"{message} Its work is at {result_ref(child.subtask.run_id)}."))
            continue
        head = tree
        merged.append(child.subtask.name)
        await _bring(context, child.subtask.name, await judged_run(context.store, child.dossier), brought)

    work = await context.snapshots.take(head)
    transcript = Transcript(
        ledger=Ledger(calls=tuple(brought.calls)),
        secrets=tuple(sorted(brought.secrets)),
        verifiers=tuple(brought.verifiers),
    )
    saved = await context.store.save(context.sealed.owner, transcript)
    held = of_the_parent(order.criteria, brought.criteria, stated=bool(context.sealed.task.criteria))
    attempt = Attempt(
        number=1,
        turn=Turn(status="completed", work=work, transcript=saved),
        citations=Citations(by_criterion=tuple(citations for _, citations in held)),
        criteria=tuple(criterion for criterion, _ in held),
        verifiers=tuple(verifier.name for verifier in brought.verifiers),
        faults=tuple(faults),
    )
    return Merged(attempt=attempt, names=tuple(merged))


async def _bring(context: RunContext, name: str, child: JudgedRun, brought: _Brought) -> None:
    transcript, criteria = await transcript_of(context, child.attempt.turn), child.record.context.criteria or ()
    handed_down = {verifier.name for verifier in context.sealed.terms.subtask_policy.verifiers}
    run_by_the_parent = handed_down.intersection(verifier.name for verifier in context.policy.verifiers)
    verifiers = (*child.sealed.terms.policy.verifiers, *transcript.verifiers)
    names = {verifier.name: _distinct(f"{name}/{verifier.name}") for verifier in verifiers}
    for verifier in verifiers:
        if verifier.name not in run_by_the_parent:
            brought.verifiers.append(verifier.model_copy(update={"name": names[verifier.name]}))
    numbers = {old: new for new, old in enumerate(proven_calls(criteria), len(brought.calls) + 1)}
    brought.calls += (
        transcript.ledger.calls[old - 1].model_copy(update={"number": new}) for old, new in numbers.items()
    )
    brought.criteria += (carried_over(facts, numbers, names) for facts in criteria)
    brought.secrets.update(transcript.secrets)


def _distinct(name: str) -> str:
    """Short enough for a verifier. Two that were merely cut alike would be run as one."""
    return name if len(name) <= 60 else f"{name[:50]}~{hashlib.sha256(name.encode()).hexdigest()[:8]}"
