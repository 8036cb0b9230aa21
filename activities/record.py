"""Looking up an envelope's references, and recording the verdict."""

import logging
from contextlib import suppress

from opentelemetry import metrics

from borneout.acceptance.context import Resolved
from borneout.acceptance.report import Report
from borneout.acceptance.request import plain
from borneout.activities.checks.stored import Attestation
from borneout.activities.contracts import Dossier, Nothing, References, Resolution
from borneout.activities.execution import Execution
from borneout.activities.workspace.store import ArtifactLost

_meter = metrics.get_meter("borneout")
_verdicts, _accepted, _withheld, _outcomes, _tokens = (
    _meter.create_counter(f"borneout.{name}")
    for name in ("verdicts", "criteria.accepted", "citations.withheld", "verifier.outcomes", "tokens")
)


async def resolve_references(execution: Execution, wanted: References) -> Resolution:
    found = {}
    for ref in wanted.refs:
        with suppress(ArtifactLost):  # the gate names it
            attestation = await execution.host.store.load(ref, Attestation)
            found[ref.sha256] = Resolved(supports=attestation.provenance, tree=attestation.tree)
    return Resolution(references=found)


async def record(execution: Execution, dossier: Dossier) -> Report:
    owner = dossier.sealed.owner if dossier.sealed else plain(execution.run_id)
    report = dossier.report.model_copy(update={"dossier": await execution.host.store.save(owner, dossier)})
    if dossier.final:
        execution.forget_site()
        _count(report)
        facts = {"run_id": execution.run_id, "verdict": report.verdict, "codes": report.codes}
        logging.getLogger(__name__).info("Verdict", extra=facts)
    return report


async def mark(execution: Execution, nothing: Nothing) -> Nothing:
    """Its summary is its whole purpose: a line on the timeline."""
    return nothing


def _count(report: Report) -> None:
    _verdicts.add(1, {"verdict": report.verdict})
    if report.approval:  # the rest was counted when the run began to wait
        return
    for criterion in report.criteria:
        if criterion.accepted_by:
            _accepted.add(1, {"accepted_by": criterion.accepted_by})
        for reason in filter(None, (citation.reason for citation in criterion.citations)):
            _withheld.add(1, {"reason": reason})
    for verifier in report.verifiers:
        _outcomes.add(1, {"outcome": verifier.outcome})
    for turn in (turn for turn in report.usage.turns if turn.step != "subtask"):
        _tokens.add(turn.input_tokens, {"step": turn.step, "type": "input"})
        _tokens.add(turn.output_tokens, {"step": turn.step, "type": "output"})
