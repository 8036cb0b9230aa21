"""Looking up an envelope's references, and recording the verdict."""

import logging
from contextlib import suppress

from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from borneout.acceptance.context import Resolved
from borneout.acceptance.report import Report
from borneout.acceptance.request import plain
from borneout.activities.checks.stored import Attestation
from borneout.activities.contracts import Dossier, Nothing, References, Resolution
from borneout.activities.execution import Execution
from borneout.activities.workspace.store import ArtifactLost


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
