"""Looking up an envelope's references, and recording the verdict."""

import logging
from contextlib import suppress

from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from borneout.acceptance.context import Resolved
from borneout.acceptance.report import Report
from borneout.acceptance.request import plain
from borneout.activities.contracts import Nothing, References, Resolution, VerdictRecord
from borneout.activities.execution import Execution
from borneout.context.stored import Attestation
from borneout.store import ArtifactLost


async def resolve_references(execution: Execution, wanted: References) -> Resolution:
    found = {}
    for ref in wanted.refs:
        with suppress(ArtifactLost):  # the gate names it
            attestation = await execution.worker.store.load(ref, Attestation)
            found[ref.sha256] = Resolved(supports=attestation.provenance, tree=attestation.tree)
    return Resolution(references=found)


async def record(execution: Execution, dossier: VerdictRecord) -> Report:
    owner = dossier.sealed.owner if dossier.sealed else plain(execution.run_id)
    report = dossier.report.model_copy(update={"dossier": await execution.worker.store.save(owner, dossier)})
    if dossier.final:
        execution.forget_context()
        facts = {"run_id": execution.run_id, "verdict": report.verdict, "codes": report.codes}
        logging.getLogger(__name__).info("Verdict", extra=facts)
    return report


async def mark(execution: Execution, nothing: Nothing) -> Nothing:
    """Its summary is its whole purpose: a line on the timeline. It fails so that the line is red, as its news is."""
    raise ApplicationError(
        "This line only says how a check ended. The check's own line has the details.",
        type="Mark",
        non_retryable=True,
        category=ApplicationErrorCategory.BENIGN,
    )
