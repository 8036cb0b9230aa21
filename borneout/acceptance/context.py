"""What the host itself saw. The gate believes this, and nothing else."""

from typing import Literal

from borneout.acceptance.citations import Citation
from borneout.acceptance.outcomes import Outcome
from borneout.acceptance.policy import Provenance
from borneout.acceptance.proof import Proof
from borneout.acceptance.reasons import Detail, Reason
from borneout.acceptance.records import Record, StrictRecord
from borneout.acceptance.sealed_task import SealedCriterion
from borneout.acceptance.suite import SuiteFindings

Path = Literal["check_package", "verify_command", "transcript_evidence", "command_strings", "no_evidence"]


class Resolved(Record):
    """An artifact that the host found whole."""

    supports: Provenance
    """The best class that it can bear."""
    tree: str | None = None
    fresh: bool = True


class VerifierResult(Record):
    outcome: Outcome
    detail: Detail = Detail.model_construct()
    held_out: bool = False
    """Its detail then holds only the log's reference."""


class CriterionFacts(Record):
    term: SealedCriterion
    cited_by: Literal["transcript_evidence", "command_strings"] = "transcript_evidence"
    citations: tuple[Citation, ...] = ()
    proofs: dict[int, Proof] = {}
    """By call, for those that prove what a criterion of this kind needs."""


class Approval(Record):
    approved: bool
    by: str
    why: str = ""
    tree: str


class HostContext(StrictRecord):
    tree: str | None = None
    """The tree that is being judged."""
    base_tree: str | None = None
    references: dict[str, Resolved] = {}
    """By SHA-256. What is not here is missing."""
    verifiers: dict[str, VerifierResult] = {}
    criteria: tuple[CriterionFacts, ...] | None = None
    """None where the work is not code. Claim "1" is then not owed to criterion 1, and so on."""
    replays: dict[int, Detail] = {}
    """By call, for the replays that did not pass."""
    suite: SuiteFindings | None = None
    changed: tuple[str, ...] = ()
    """The changed paths, or at least all that the policy has a rule about."""
    faults: tuple[Reason, ...] = ()
    """What went wrong around the work: a lost step, an install, a subtask, a merge."""
    approval: Approval | None = None
