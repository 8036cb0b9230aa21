"""Assembling the envelope, asking the gate, and recording what it says."""

from temporalio import workflow

from borneout.acceptance.assembly import claims_of
from borneout.acceptance.claims import weakest
from borneout.acceptance.context import HostContext
from borneout.acceptance.envelope import Capabilities, Envelope, Proposed
from borneout.acceptance.gate import accept_result
from borneout.acceptance.policy import Policy
from borneout.acceptance.report import Report, report_of
from borneout.acceptance.usage import Usage
from borneout.activities import contracts
from borneout.activities.contracts import References, Seal, VerdictRecord
from borneout.workflows.checks import Checks
from borneout.workflows.steps import StepFailed, Steps


def assemble(seal: Seal, checks: Checks, usage: Usage) -> VerdictRecord:
    """Its report holds only what the gate has no part in."""
    attempt, policy, facts = checks.attempt, seal.terms.policy, checks.facts()
    turn, frozen = attempt.turn, checks.frozen
    passed = {name: verified.evidence for name, verified in checks.verified.items() if verified.evidence}
    claims, evidence = claims_of(facts, policy, checks.evidence(), passed, frozen.ledger if frozen else None)
    status, note = checks.cut_short or (turn.status, turn.note)
    envelope = Envelope(
        task=workflow.info().workflow_id,
        status=status,
        note=note,
        value={"commit": turn.work.commit, "tree": turn.work.tree},
        claims=claims,
        evidence=evidence,
        provenance=weakest(claim.provenance for claim in claims),
        verification=tuple(Proposed(name=name) for name in attempt.verifiers),
        capabilities=Capabilities(network=policy.network, depth=policy.depth, writable=policy.writable),
        usage=usage,
        trace_ref=seal.trace_url,
    )
    context = HostContext(
        tree=turn.work.tree,
        base_tree=seal.base.tree,
        verifiers={name: verified.result for name, verified in checks.verified.items()},
        criteria=facts,
        replays={call: replayed.detail for call, replayed in checks.replays.items() if replayed.fault},
        suite=checks.suite,
        changed=frozen.flagged if frozen else (),
        faults=tuple(checks.faults),
    )
    outline = Report(
        verdict="error",
        goal=seal.terms.goal[:2000],
        base=seal.base.commit,
        commit=(frozen.commit or turn.work.commit) if frozen else None,
        attempts=attempt.number,
        changes=frozen.changes if frozen else None,
        subtasks=attempt.subtasks,
        notes=tuple(dict.fromkeys([*checks.notes, *(checks.suite.notes if checks.suite else ())])),
        summary=turn.summary,
        repository=seal.repository,
    )
    return VerdictRecord(sealed=seal.ref, attempt=attempt, envelope=envelope, context=context, report=outline)


async def resolved(steps: Steps, dossier: VerdictRecord) -> VerdictRecord:
    """With the host's own word on whether each reference holds."""
    if not (refs := tuple(piece.ref for piece in dossier.envelope.evidence)):
        return dossier
    try:
        found = await steps.do(contracts.RESOLVE, References(refs=refs), "Confirm that the evidence is stored")
    except StepFailed as lost:
        return _in_context(dossier, references={}, faults=(*dossier.context.faults, lost.reason))
    return _in_context(dossier, references=found.references)


def decided(dossier: VerdictRecord, policy: Policy) -> VerdictRecord:
    decision = accept_result(dossier.envelope, policy, dossier.context)
    return dossier.model_copy(
        update={"report": report_of(decision, dossier.envelope, policy, dossier.context, dossier.report)}
    )


async def record(steps: Steps, dossier: VerdictRecord, policy: Policy) -> Report:
    """The report as the history has it. A verdict that cannot be recorded is an error."""
    report = dossier.report
    summary = f"Verdict: {report.verdict.upper()}" + (f" ({', '.join(report.codes)})" if report.codes else "")
    try:
        return await steps.do(contracts.RECORD, dossier, summary)
    except StepFailed as lost:
        return decided(_in_context(dossier, faults=(*dossier.context.faults, lost.reason)), policy).report


def _in_context(dossier: VerdictRecord, **facts: object) -> VerdictRecord:
    return dossier.model_copy(update={"context": dossier.context.model_copy(update=facts)})
