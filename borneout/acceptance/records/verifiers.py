"""What became of the verifiers: the policy's, and the checks that a project states for itself."""

from borneout.acceptance.records.base import Record
from borneout.acceptance.records.envelope import Evidence
from borneout.acceptance.records.outcomes import Outcome
from borneout.acceptance.records.reasons import Detail


class VerifierResult(Record):
    outcome: Outcome
    detail: Detail = Detail.model_construct()
    held_out: bool = False
    """Its detail then holds only the log's reference."""
    redefined: bool = False
    """It is one of the project's own, and the result changed its settings so that it passes, or dropped it."""


class Verified(Record):
    """A verifier's result, with the evidence that it gives."""

    result: VerifierResult
    evidence: Evidence | None = None


class NotRun(Record):
    """A check of the project's that says nothing about the result."""

    what: str
    why: str


class ProjectChecks(Record):
    """The proposed verifiers that a result is held to, and all that was left out."""

    verified: dict[str, Verified] = {}
    not_run: tuple[NotRun, ...] = ()
    notes: tuple[str, ...] = ()
