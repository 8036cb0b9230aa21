"""The verdict as supervisors get it. Everything in it is redacted and bounded."""

from typing import Literal

from pydantic import computed_field

from borneout.acceptance.records.base import Record, Ref, Refusal
from borneout.acceptance.records.citations import Citation
from borneout.acceptance.records.context import Approval, Path
from borneout.acceptance.records.excerpts import ChangedTests, Excerpt
from borneout.acceptance.records.policy import Kind, Provenance
from borneout.acceptance.records.reasons import EXIT_STATUS, Reason, Verdict
from borneout.acceptance.records.replays import Proof
from borneout.acceptance.records.reviews import Challenge, Review
from borneout.acceptance.records.suites import SuiteFindings
from borneout.acceptance.records.usage import Usage
from borneout.acceptance.records.verifiers import NotRun
from borneout.acceptance.rules.next_steps import NextStep, next_steps


class CriterionReport(Record):
    text: str
    kind: Kind = "change"
    accepted_by: Path | None = None
    decided_by: Path
    provenance: Provenance = "unresolved"
    citations: tuple[Citation, ...] = ()
    proof: Proof | None = None


class VerifierReport(Record):
    name: str
    outcome: Literal["passed", "failed", "error", "timeout"]
    cause: str | None = None
    held_out: bool = False
    log_ref: Ref | None = None


class Changes(Record):
    files: int = 0
    insertions: int = 0
    deletions: int = 0
    paths: tuple[str, ...] = ()
    """The first few."""
    test_diff: str = ""
    """What became of the base's tests and harness, with what most needs reading first."""
    tests: ChangedTests | None = None
    """The name of each changed test, and what `test_diff` leaves out."""
    protected: Excerpt | None = None
    """The diff of the files that the policy protects, or does not let the work write."""
    dependencies: tuple[str, ...] = ()


class SubtaskReport(Record):
    name: str
    run_id: str
    verdict: Verdict
    """The parent's own."""
    codes: tuple[str, ...] = ()
    commit: str | None = None


class Report(Record):
    verdict: Verdict
    reasons: tuple[Reason, ...] = ()
    run_id: str | None = None
    goal: str = ""
    base: str | None = None
    commit: str | None = None
    image: str | None = None
    """The project's own image that the work was judged in: its source, its id and the commit that it was built from."""
    attempts: int = 0
    criteria: tuple[CriterionReport, ...] = ()
    verifiers: tuple[VerifierReport, ...] = ()
    suite: SuiteFindings | None = None
    not_run: tuple[NotRun, ...] = ()
    """The project's own checks that say nothing about this result."""
    changes: Changes | None = None
    calls: tuple[str, ...] = ()
    """The agent's latest shell calls, for a person to read: each has its number, its result and its command."""
    subtasks: tuple[SubtaskReport, ...] = ()
    planned: bool = False
    """A model drew the criteria from the goal, before the work began."""
    review: Review | None = None
    challenge: Challenge | None = None
    """Only in a run that an earlier release began."""
    repairable: bool | None = None
    """Another attempt by the agent may help. None where the gate was not asked, or an earlier release asked it."""
    continues: str | None = None
    """The run whose session and files this one took up."""
    task_id: str | None = None
    """The id of the first run of those that continue one another."""
    approval: Approval | None = None
    notes: tuple[str, ...] = ()
    summary: str = ""
    """The agent's final message. It proves nothing."""
    usage: Usage = Usage.model_construct()
    trace_url: str | None = None
    repository: str | None = None
    tree: str | None = None
    dossier: Ref | None = None
    """The envelope and all that the gate was told, in the artifact store."""
    format: Literal[1] = 1

    @computed_field  # type: ignore[prop-decorator]
    @property
    def next(self) -> tuple[NextStep, ...]:
        """What can be done now, and whether it takes a person."""
        return next_steps(self)

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[self.verdict]

    @property
    def codes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(reason.code for reason in self.reasons))

    @classmethod
    def refused(cls, refusal: Refusal, run_id: str | None = None) -> "Report":
        return cls(verdict="refused", reasons=(Reason.of(refusal.code, str(refusal)),), run_id=run_id)

    @classmethod
    def failed(cls, reason: Reason, run_id: str | None, trace_url: str | None = None) -> "Report":
        """For a run that ended with nothing to put before the gate."""
        return cls(verdict="error", reasons=(reason,), run_id=run_id, trace_url=trace_url)
