"""Judging an envelope that is not code, such as an answer that cites stored sources, against the host's verifiers."""

import asyncio

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from borneout.acceptance.context import HostContext
    from borneout.acceptance.report import Report
    from borneout.activities import contracts
    from borneout.activities.contracts import Dossier, EnvelopeCase, EnvelopeVerifierOrder, Routing
    from borneout.workflows import page
    from borneout.workflows.steps import Lost, Steps
    from borneout.workflows.verdict import decided, record


@workflow.defn(name=contracts.ENVELOPE_WORKFLOW)
class BorneoutEnvelope:
    @workflow.run
    async def run(self, case: EnvelopeCase) -> Report:
        try:
            sealing = await Steps(Routing()).do(contracts.SEAL_ENVELOPE, case, "Seal the envelope and the policy")
        except Lost as lost:
            return Report.failed(lost.reason, workflow.info().workflow_id)
        if (seal := sealing.seal) is None:
            assert sealing.refused
            return sealing.refused
        steps, verifiers = Steps(seal.routing), seal.policy.verifiers
        verified = await asyncio.gather(
            *(
                steps.verify(
                    contracts.VERIFY_ENVELOPE, EnvelopeVerifierOrder(sealed=seal.ref, name=v.name), v.name, v.timeout
                )
                for v in verifiers
            )
        )
        results = {verifier.name: one.result for verifier, one in zip(verifiers, verified, strict=True)}
        context = HostContext(references=seal.references, verifiers=results)
        outline = Report(verdict="error", run_id=workflow.info().workflow_id)
        dossier = decided(Dossier(envelope=seal.envelope, context=context, report=outline), seal.policy)
        report = await record(steps, dossier, seal.policy)
        page.show_verdict(report, searchable=seal.routing.searchable)
        return report
