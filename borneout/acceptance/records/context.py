"""What the host itself saw. The gate believes this, and nothing else."""

from typing import Literal

from borneout.acceptance.records.base import Record, StrictRecord
from borneout.acceptance.records.citations import Citation
from borneout.acceptance.records.policy import Provenance
from borneout.acceptance.records.reasons import Detail, Reason
from borneout.acceptance.records.replays import Proof
from borneout.acceptance.records.reviews import Challenge, Review
from borneout.acceptance.records.sealed_task import SealedCriterion
from borneout.acceptance.records.suites import SuiteFindings
from borneout.acceptance.records.verifiers import VerifierResult

Path = Literal[
    "check_package", "verify_command", "transcript_evidence", "command_strings", "no_evidence", "base_tests", "approval"
]


class Resolved(Record):
    """An artifact that the host found whole."""

    supports: Provenance
    """The best class that it can bear."""
    tree: str | None = None
    fresh: bool = True


class CriterionFacts(Record):
    term: SealedCriterion
    cited_by: Literal["transcript_evidence", "command_strings"] = "transcript_evidence"
    citations: tuple[Citation, ...] = ()
    suites_stand_in: bool = False
    """Nobody cited anything, so the citations are the project's suites."""
    proofs: dict[int, Proof] = {}
    """By call, for those that prove what a criterion of this kind needs."""
    shortfalls: tuple[Reason, ...] = ()
    """Why cited tests that fail without the change still prove nothing."""
    untestable: str | None = None
    """Why the agent says that no test can show it."""
    unread: bool = False
    """No model compared its words with the work."""


class Blemishes(Record):
    """What no maintainer would merge: the files that have each kind, where the base does not have it too."""

    conflict_markers: tuple[str, ...] = ()
    line_endings: tuple[str, ...] = ()
    """They were flipped between LF and CRLF, or are newly mixed."""
    leftovers: tuple[str, ...] = ()
    """New files that a tool left behind, such as `*.orig`."""


class DiffFacts(Record):
    """What the two trees alone say about a result."""

    behaviour: tuple[str, ...] = ()
    """The first few files in which the product's code changed in more than a chore may."""
    reaches_suite: bool = True
    """A changed file can affect a test."""
    changes_dependencies: bool = False
    adds_tests: tuple[str, ...] = ()
    """The first few files of tests that have a test which the base lacks."""
    copied_secrets: tuple[str, ...] = ()
    """The first few files that newly hold a value from one of the checkout's secret files."""
    blemishes: Blemishes = Blemishes()


class Approval(Record):
    approved: bool
    by: str
    why: str = ""
    tree: str


class HostContext(StrictRecord):
    tree: str | None = None
    """The tree that is being judged."""
    base_tree: str | None = None
    accepted_before: str | None = None
    """A tree that was accepted already, after which the user asked for more."""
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
    diff: DiffFacts | None = None
    review: Review | None = None
    challenge: Challenge | None = None
    approval: Approval | None = None
