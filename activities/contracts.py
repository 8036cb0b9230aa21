"""What the workflow and its activities say to each other.

All of it is in the history, so all of it is redacted, bounded, or a reference. A new field needs a default, since
runs in flight were recorded without it.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import BaseModel

from borneout.acceptance.attempts import Attempt, Citations, Turn
from borneout.acceptance.context import HostContext, Resolved
from borneout.acceptance.envelope import Envelope, Evidence
from borneout.acceptance.policy import Budget, Kind, Policy
from borneout.acceptance.reasons import Reason
from borneout.acceptance.records import Record, Ref, StrictRecord, renamed
from borneout.acceptance.replays import CallProofs, Replayed
from borneout.acceptance.report import Changes, Report, SubtaskReport
from borneout.acceptance.request import Snapshot
from borneout.acceptance.sealed_task import SealedCriterion, SealedTask
from borneout.acceptance.suite import SuiteFindings
from borneout.acceptance.usage import Tokens, Usage
from borneout.acceptance.verifiers import Verified
from borneout.routing import Routing

RUN_WORKFLOW = "Borneout"
ENVELOPE_WORKFLOW = "BorneoutEnvelope"
VERDICT, REPOSITORY, AGENT = SEARCH_ATTRIBUTES = ("BorneoutVerdict", "BorneoutRepository", "BorneoutAgent")
CANNOT_JUDGE = "CannotJudge"
"""The type of a step's failure that carries the verdict's reason as its detail."""
VERIFIER_FAILURES = {
    "failed": ("VerifierFailed", "failed"),
    "error": ("VerifierCrashed", "crashed"),
    "timeout": ("VerifierTimeout", "timed out"),
}
"""For each outcome but a pass, the type of the activity's failure and the word for it."""


class SealInput(Record):
    request: Any
    """As the caller sent it, so that a malformed one can be refused in words."""


class Brief(Record):
    name: str
    goal: str
    after: tuple[str, ...] = ()


class Seal(Record):
    ref: Ref
    terms: SealedTask
    base: Snapshot
    repository: str
    agent: str
    trace_url: str
    routing: Routing
    waves: tuple[tuple[Brief, ...], ...] = ()
    existing_work: Annotated[bool, renamed("existing_work", "given")] = False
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


class RunInput(Record):
    sealed: Ref


class TurnInput(RunInput):
    attempt: int
    budget: Budget = Budget()
    previous: Turn | None = None
    reasons: tuple[Reason, ...] = ()


class TurnResultInput(RunInput):
    attempt: int
    turn: Turn


class Frozen(Record):
    commit: str | None = None
    """The commit under the run's ref. In format 1 it is always the turn's own."""
    changes: Changes
    flagged: tuple[str, ...] = ()
    """The changed paths that the policy has a rule about."""
    ledger: Evidence | None = None
    """For a host that asks only which commands were run."""
    needs_install: bool = False
    likeliest: int | None = None
    """The call that the agent will most likely cite."""


class CallsInput(TurnResultInput):
    calls: tuple[int, ...] = ()


class CallInput(TurnResultInput):
    call: int
    kinds: tuple[Kind, ...] = ("change",)


class FailsBeforeInput(CallInput):
    cited: tuple[int, ...] = ()


class VetoInput(TurnResultInput):
    criterion: int
    text: str
    calls: dict[int, Ref | None]
    """Each with its evidence, if it proved anything."""
    still_failing: tuple[str, ...] = ()


class Veto(Record):
    calls: tuple[int, ...] = ()
    tokens: Tokens | None = None
    note: str = ""


class VerifierInput(TurnResultInput):
    name: str


class Faults(Record):
    reasons: tuple[Reason, ...] = ()


class References(Record):
    refs: tuple[Ref, ...]


class Resolution(Record):
    references: dict[str, Resolved] = {}


class VerdictRecord(Record):
    """All that the gate was told, so that a parent or a recheck can take it up."""

    sealed: Ref | None = None
    attempt: Attempt | None = None
    envelope: Envelope
    context: HostContext
    report: Report
    final: bool = True
    """No further attempt follows."""


class Child(RunInput):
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


class MergeInput(RunInput):
    criteria: tuple[SealedCriterion, ...]
    """The parent's own."""
    children: tuple[Delegated, ...]
    """Those accepted so far, in order."""


class Merged(Record):
    attempt: Attempt
    names: tuple[str, ...]


class EnvelopeCase(StrictRecord):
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


class EnvelopeVerifierInput(RunInput):
    name: str


class Ruling(StrictRecord):
    """A person's answer to a run that waits for approval."""

    by: str
    why: str = ""
    tree: str | None = None
    """The tree that they looked at."""


class Progress(Record):
    step: str
    doing: str = ""
    tokens: int = 0
    """What the agent's turn has used so far."""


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


SEAL = Step("seal", SealInput, Sealing)
BASELINE = Step("baseline", RunInput, Nothing, "checks")
PRIMARY_TURN = Step("primary_turn", TurnInput, Turn, "agents")
SALVAGE = Step("salvage", TurnInput, Turn)
TAKE_EXISTING_WORK = Step("adopt", RunInput, Turn)
FREEZE = Step("freeze", TurnResultInput, Frozen)
INSTALL = Step("install", TurnResultInput, Faults, "checks")
HEAD_START = Step("head_start", CallInput, Nothing, "checks")
EVIDENCE_TURN = Step("evidence_turn", TurnResultInput, Citations, "agents")
CHOOSE_EVIDENCE = Step("choose_evidence", TurnResultInput, Citations)
REPLAY = Step("replay", CallInput, Replayed, "checks")
BASE_TESTS = Step("base_tests", CallsInput, SuiteFindings, "checks")
FAILS_BEFORE = Step("fails_before", FailsBeforeInput, CallProofs, "checks")
VETO = Step("relevance_veto", VetoInput, Veto, "agents")
VERIFY = Step("verifier", VerifierInput, Verified, "checks")
MARK = Step("mark", Nothing, Nothing)
RESOLVE = Step("resolve_references", References, Resolution)
RECORD = Step("record", VerdictRecord, Report)
JUDGE_CHILD = Step("judge_subtask", Child, Delegated)
MERGE = Step("merge", MergeInput, Merged)
SEAL_ENVELOPE = Step("seal_envelope", EnvelopeCase, EnvelopeSealing)
VERIFY_ENVELOPE = Step("envelope_verifier", EnvelopeVerifierInput, Verified, "checks")
