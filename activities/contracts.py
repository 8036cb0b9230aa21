"""What the workflow and its activities say to each other.

All of it is in the history, so all of it is redacted, bounded, or a reference. A new field needs a default, since
runs in flight were recorded without it.
"""

from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel

from borneout.acceptance.citations import Citation, Why
from borneout.acceptance.context import HostContext, Resolved, VerifierResult
from borneout.acceptance.envelope import Envelope, Evidence, Status
from borneout.acceptance.policy import Budget, Kind, Policy
from borneout.acceptance.proof import Proof
from borneout.acceptance.reasons import Detail, Reason
from borneout.acceptance.records import Record, Ref
from borneout.acceptance.report import Changes, Report, SubtaskReport
from borneout.acceptance.request import Snapshot
from borneout.acceptance.suite import SuiteFindings
from borneout.acceptance.terms import Term, Terms
from borneout.acceptance.usage import Tokens, Usage

RUN_WORKFLOW = "Borneout"
ENVELOPE_WORKFLOW = "BorneoutEnvelope"
VERDICT, REPOSITORY, AGENT = SEARCH_ATTRIBUTES = ("BorneoutVerdict", "BorneoutRepository", "BorneoutAgent")
VERIFIER_FAILURES = {
    "failed": ("VerifierFailed", "failed"),
    "error": ("VerifierCrashed", "crashed"),
    "timeout": ("VerifierTimeout", "timed out"),
}
"""For each outcome but a pass, the type of the activity's failure and the word for it."""


class Routing(Record):
    """Where a run's steps go. None is the workflow's own task queue."""

    agents: str | None = None
    checks: str | None = None
    delegated: str | None = None
    """Apart from `agents`, whose slots may all be held by parents that wait for these."""
    heartbeat_seconds: int = 30
    searchable: bool = False


class Opening(Record):
    request: Any
    """As the caller sent it, so that a malformed one can be refused in words."""


class Brief(Record):
    name: str
    goal: str
    after: tuple[str, ...] = ()


class Turn(Record):
    status: Status
    note: str = ""
    summary: str = ""
    work: Snapshot
    transcript: Ref
    tokens: Tokens = Tokens()
    installed: bool = False
    """The agent made an environment that the checkout lacks."""

    def briefly(self) -> "Turn":
        """Without the prose, for the many steps that need only the references."""
        return self.model_copy(update={"note": "", "summary": ""})


class Citations(Record):
    by_criterion: tuple[tuple[Citation, ...], ...]
    cited_by: Literal["transcript_evidence", "command_strings"] = "transcript_evidence"
    chosen_by_controller: bool = False
    prompt_sha256: str | None = None
    tokens: Tokens | None = None
    note: str = ""
    failure: str | None = None
    """The evidence turn failed, and the final message cited nothing."""


class Attempt(Record):
    """A result and what is claimed for it."""

    number: int
    turn: Turn
    citations: Citations | None = None
    criteria: tuple[Term, ...] | None = None
    """For merged subtasks, their criteria after the parent's own."""
    verifiers: tuple[str, ...] = ()
    """Those that the subtasks bring."""
    faults: tuple[Reason, ...] = ()
    subtasks: tuple[SubtaskReport, ...] = ()

    def repeats(self, other: "Attempt") -> bool:
        """The same files, and the same commands cited, if under new numbers."""
        return self.turn.work.tree == other.turn.work.tree and self._cited() == other._cited()

    def _cited(self) -> list[set[object]]:
        by_criterion = self.citations.by_criterion if self.citations else ()
        return [{(c.field, c.command or c.call, c.reason) for c in citations} for citations in by_criterion]


class Seal(Record):
    ref: Ref
    terms: Terms
    base: Snapshot
    repository: str
    agent: str
    trace_url: str
    routing: Routing
    waves: tuple[tuple[Brief, ...], ...] = ()
    given: bool = False
    delegated: bool = False
    is_child: bool = False
    earlier: Attempt | None = None
    """For a recheck."""
    earlier_usage: Usage | None = None


class Sealing(Record):
    seal: Seal | None = None
    refused: Report | None = None
    searchable: bool = False
    """For a refusal, which has no routing."""


class OfRun(Record):
    sealed: Ref


class TurnOrder(OfRun):
    attempt: int
    budget: Budget = Budget()
    previous: Turn | None = None
    reasons: tuple[Reason, ...] = ()


class OfTurn(OfRun):
    attempt: int
    turn: Turn


class Frozen(Record):
    changes: Changes
    flagged: tuple[str, ...] = ()
    """The changed paths that the policy has a rule about."""
    ledger: Evidence | None = None
    """For a host that asks only which commands were run."""
    needs_install: bool = False
    likeliest: int | None = None
    """The call that the agent will most likely cite."""


class OfCalls(OfTurn):
    calls: tuple[int, ...] = ()


class OfCall(OfTurn):
    call: int
    kinds: tuple[Kind, ...] = ("change",)


class Replayed(Record):
    fault: Why | None = None
    detail: Detail = Detail()
    by_exit_status: bool = False


class Proven(Record):
    proof: Proof
    evidence: Evidence


class Weighed(Record):
    proven: dict[Kind, Proven] = {}
    excused: bool = False
    """It proves something, and fails only on tests that the base fails too."""


class WeighOrder(OfCall):
    cited: tuple[int, ...] = ()


class VetoOrder(OfTurn):
    criterion: int
    text: str
    calls: dict[int, Ref | None]
    """Each with its evidence, if it proved anything."""
    still_failing: tuple[str, ...] = ()


class Veto(Record):
    calls: tuple[int, ...] = ()
    tokens: Tokens | None = None
    note: str = ""


class VerifierOrder(OfTurn):
    name: str


class Verified(Record):
    result: VerifierResult
    evidence: Evidence | None = None


class Faults(Record):
    reasons: tuple[Reason, ...] = ()


class References(Record):
    refs: tuple[Ref, ...]


class Resolution(Record):
    references: dict[str, Resolved] = {}


class Dossier(Record):
    """All that the gate was told, so that a parent or a recheck can take it up."""

    sealed: Ref | None = None
    attempt: Attempt | None = None
    envelope: Envelope
    context: HostContext
    report: Report
    final: bool = True
    """No further attempt follows."""


class Child(OfRun):
    name: str
    report: Report


class Delegation(Record):
    """A running agent's request for a child."""

    name: str
    goal: str
    submission: Ref
    base: Snapshot
    spent: Tokens = Tokens()


class Delegated(Record):
    subtask: SubtaskReport
    reasons: tuple[Reason, ...] = ()
    work: Snapshot | None = None
    """Only when the parent accepted it."""
    tokens: Tokens = Tokens()
    dossier: Ref | None = None


class MergeOrder(OfRun):
    criteria: tuple[Term, ...]
    """The parent's own."""
    children: tuple[Delegated, ...]
    """Those accepted so far, in order."""


class Merged(Record):
    attempt: Attempt
    names: tuple[str, ...]


class EnvelopeCase(Record):
    """An envelope that is not code, to be judged."""

    envelope: Any
    policy: Any = None
    """May only tighten the host's."""


class EnvelopeSeal(Record):
    ref: Ref
    envelope: Envelope
    policy: Policy
    references: dict[str, Resolved]
    routing: Routing


class EnvelopeSealing(Record):
    seal: EnvelopeSeal | None = None
    refused: Report | None = None


class EnvelopeVerifierOrder(OfRun):
    name: str


class Ruling(Record):
    """A person's answer to a run that waits for approval."""

    by: str
    why: str = ""
    tree: str | None = None
    """The tree that they looked at."""


class Progress(Record):
    step: str
    doing: str = ""


class Nothing(Record):
    pass


In = TypeVar("In", bound=BaseModel)
Out = TypeVar("Out", bound=BaseModel)


@dataclass(frozen=True)
class Step(Generic[In, Out]):
    name: str
    takes: type[In]
    gives: type[Out]
    queue: Literal["own", "agents", "checks"] = "own"


SEAL = Step("seal", Opening, Sealing)
BASELINE = Step("baseline", OfRun, Nothing, "checks")
PRIMARY_TURN = Step("primary_turn", TurnOrder, Turn, "agents")
SALVAGE = Step("salvage", TurnOrder, Turn)
ADOPT = Step("adopt", OfRun, Turn)
FREEZE = Step("freeze", OfTurn, Frozen)
INSTALL = Step("install", OfTurn, Faults, "checks")
HEAD_START = Step("head_start", OfCall, Nothing, "checks")
EVIDENCE_TURN = Step("evidence_turn", OfTurn, Citations, "agents")
CHOOSE_EVIDENCE = Step("choose_evidence", OfTurn, Citations)
REPLAY = Step("replay", OfCall, Replayed, "checks")
BASE_TESTS = Step("base_tests", OfCalls, SuiteFindings, "checks")
WEIGH = Step("fails_before", WeighOrder, Weighed, "checks")
VETO = Step("relevance_veto", VetoOrder, Veto, "agents")
VERIFY = Step("verifier", VerifierOrder, Verified, "checks")
MARK = Step("mark", Nothing, Nothing)
RESOLVE = Step("resolve_references", References, Resolution)
RECORD = Step("record", Dossier, Report)
JUDGE_CHILD = Step("judge_subtask", Child, Delegated)
MERGE = Step("merge", MergeOrder, Merged)
SEAL_ENVELOPE = Step("seal_envelope", EnvelopeCase, EnvelopeSealing)
VERIFY_ENVELOPE = Step("envelope_verifier", EnvelopeVerifierOrder, Verified, "checks")
