"""What the workflow and its activities say to each other.

All of it is in the history, so all of it is redacted, bounded, or a reference. A new field needs a default, since
runs in flight were recorded without it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import BaseModel, model_validator

from borneout.acceptance.records.attempts import Attempt, Citations, Turn
from borneout.acceptance.records.base import Record, Ref, StrictRecord, renamed
from borneout.acceptance.records.builds import Build
from borneout.acceptance.records.context import HostContext
from borneout.acceptance.records.envelope import Envelope
from borneout.acceptance.records.observations import Frozen, Observations, Veto
from borneout.acceptance.records.policy import Budget, Kind, Policy
from borneout.acceptance.records.reasons import Reason, Verdict
from borneout.acceptance.records.replays import CallProofs, Checked, Replayed
from borneout.acceptance.records.report import Report, SubtaskReport
from borneout.acceptance.records.request import Snapshot
from borneout.acceptance.records.reviews import Challenge, Review
from borneout.acceptance.records.sealed_task import SealedCriterion, SealedTask
from borneout.acceptance.records.suites import SuiteFindings
from borneout.acceptance.records.usage import Tokens, Usage
from borneout.acceptance.records.verifiers import ProjectChecks, Verified, VerifierResult
from borneout.acceptance.rules.repairs import Standing
from borneout.routing import Routing

RUN_WORKFLOW = "Borneout"
ENVELOPE_WORKFLOW = "BorneoutEnvelope"
SEARCH_ATTRIBUTES = ("BorneoutVerdict", "BorneoutRepository", "BorneoutAgent", "BorneoutGoal")
VERDICT, REPOSITORY, AGENT, GOAL = SEARCH_ATTRIBUTES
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
    continued: Turn | None = None
    """The last turn of the run that this one takes up."""
    kinds_to_plan: tuple[Kind, ...] = ()
    """The kinds that a plan may name. With none, no plan is asked for."""
    reviews: bool = False
    vetoes: bool = True
    """A model is there to be asked."""
    agent_cites: bool = True
    """The agent has a ledger and a session. If not, borneout chooses the evidence."""
    notifies: bool = False
    rehearses: bool = False
    """A result is also held to the checks that its project states."""
    batch: str | None = None
    """The batch that is to be told of the verdict on `task_id`."""
    task_id: str = ""


class Sealing(Record):
    seal: Seal | None = None
    refused: Report | None = None
    searchable: bool = False
    """For a refusal, which has no routing."""


class RunInput(Record):
    sealed: Ref


class PlanInput(RunInput):
    kinds: tuple[Kind, ...]


class Planned(Record):
    ref: Ref
    """The sealed record, now with the plan in it."""
    terms: SealedTask
    tokens: Tokens | None = None
    note: str = ""


class Outage(Record):
    """A model's server is down or overloaded. It travels as the second detail of a step's failure."""

    retry_after: float | None = None
    progress: int = 0
    """This grows when the step got further than it did before, so that the wait begins anew."""


class TurnInput(RunInput):
    attempt: int
    budget: Budget = Budget()
    previous: Turn | None = None
    reasons: tuple[Reason, ...] = ()


class TurnResultInput(RunInput):
    attempt: int
    turn: Turn


class CallsInput(TurnResultInput):
    calls: tuple[int, ...] = ()


class CallInput(TurnResultInput):
    call: int
    kinds: tuple[Kind, ...] = ("change",)


class FailsBeforeInput(CallInput):
    cited: tuple[int, ...] = ()


class VetoInput(TurnResultInput):
    criterion: int
    text: str | None = None
    """None stands for the sealed criterion's."""
    calls: dict[int, Ref | None]
    """Each with its evidence, if it proved anything."""
    still_failing: tuple[str, ...] = ()
    spent: Tokens = Tokens()
    """What counts against the run's budget so far."""


class ReviewInput(TurnResultInput):
    criteria: tuple[SealedCriterion, ...] | None = None
    """None stands for the sealed ones."""
    evidence: tuple[Ref, ...] = ()
    """The proofs that are known by now."""
    spent: Tokens = Tokens()
    """What counts against the run's budget so far."""


class ChallengeInput(TurnResultInput):
    earlier: Ref | None = None
    """A program that failed on the attempt before."""


class OfferInput(RunInput):
    standings: tuple[Standing, ...]
    last: Snapshot
    """The last attempt's work."""


class Offer(Record):
    attempt: int | None = None
    """The earlier attempt that a person is to be shown in place of the last."""
    note: str = ""


class VerifierInput(TurnResultInput):
    name: str


class Faults(Record):
    reasons: tuple[Reason, ...] = ()
    builds: tuple[Build, ...] = ()
    """The observations behind the reasons, which the gate judges for itself."""
    notes: tuple[str, ...] = ()


class VerdictRecord(Record):
    """All that the gate was told. It is kept in the store, so that a parent or a recheck can take it up."""

    sealed: Ref | None = None
    attempt: Attempt | None = None
    envelope: Envelope
    context: HostContext
    report: Report
    table: Ref | None = None


class VerdictInput(Record):
    """What the gate is to judge: the observations of a run, or an envelope's verifiers."""

    sealed: Ref | None = None
    seen: Observations | None = None
    criteria: tuple[SealedCriterion, ...] = ()
    outline: Report | None = None
    """The parts of the report in which the gate has no say."""
    usage_then: Usage | None = None
    """For an earlier attempt that is offered, the usage when it was judged. What came later is not held against it."""
    verifiers: dict[str, VerifierResult] = {}
    """For an envelope."""
    decided: VerdictRecord | None = None
    """A workflow of format 1 asked the gate itself, and handed over the whole record."""

    @model_validator(mode="before")
    @classmethod
    def _of_format_1(cls, data: Any) -> Any:
        return {"decided": data} if isinstance(data, dict) and "envelope" in data else data


class Announcement(Record):
    verdict: Verdict
    codes: tuple[str, ...] = ()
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
    recheck: Ref | None = None
    """The sealed record of an earlier verdict, which is to be judged again in place of `envelope`."""


class EnvelopeSeal(Record):
    ref: Ref
    policy: Policy
    routing: Routing


class EnvelopeSealing(Record):
    seal: EnvelopeSeal | None = None
    refused: Report | None = None


class EnvelopeVerifierInput(RunInput):
    name: str


class Ruling(StrictRecord):
    """A person's answer to a run that waits for approval."""

    by: str = "someone in the Temporal UI or CLI"
    why: str = ""
    tree: str | None = None
    """The tree that they looked at."""


class Progress(Record):
    step: str
    doing: str = ""
    tokens: int = 0
    """What the agent's turn has used so far."""
    sent_back: str = ""
    """Why the agent has to work again, on any attempt but the first."""


class Nothing(Record):
    pass


Activity = Callable[..., Any]

In = TypeVar("In", bound=BaseModel)
Out = TypeVar("Out", bound=BaseModel)


@dataclass(frozen=True)
class Step(Generic[In, Out]):
    name: str
    takes: type[In]
    gives: type[Out]
    queue: Literal["own", "agents", "checks"] = "own"


SEAL = Step("seal", SealInput, Sealing)
PLAN = Step("plan", PlanInput, Planned, "agents")
BASELINE = Step("baseline", RunInput, Nothing, "checks")
PRIMARY_TURN = Step("primary_turn", TurnInput, Turn, "agents")
SALVAGE = Step("salvage", TurnInput, Turn)
TAKE_EXISTING_WORK = Step("adopt", RunInput, Turn)
FREEZE = Step("freeze", TurnResultInput, Frozen)
INSTALL = Step("install", TurnResultInput, Faults, "checks")
HEAD_START = Step("head_start", CallInput, Nothing, "checks")
EVIDENCE_TURN = Step("evidence_turn", TurnResultInput, Citations, "agents")
CHOOSE_EVIDENCE = Step("choose_evidence", TurnResultInput, Citations)
FIRST_LOOK = Step("first_look", VerdictInput, Checked, "checks")
ALL_CHECKS = Step("all_checks", VerdictInput, Checked, "checks")
REPLAY = Step("replay", CallInput, Replayed, "checks")
BASE_TESTS = Step("base_tests", CallsInput, SuiteFindings, "checks")
FAILS_BEFORE = Step("fails_before", FailsBeforeInput, CallProofs, "checks")
"""Only runs that an earlier release began take these three steps."""
VETO = Step("relevance_veto", VetoInput, Veto, "agents")
REVIEW = Step("review", ReviewInput, Review, "agents")
CHALLENGE = Step("challenge", ChallengeInput, Challenge, "agents")
"""Only a run that an earlier release began takes this step."""
OFFER = Step("offer_earlier_attempt", OfferInput, Offer)
VERIFY = Step("verifier", VerifierInput, Verified, "checks")
PROJECT_CHECKS = Step("project_checks", TurnResultInput, ProjectChecks, "checks")
MARK = Step("mark", Nothing, Nothing)
RESOLVE = Step("resolve_references", Nothing, Nothing)
"""Only runs of format 1 take this step."""
RECORD = Step("record", VerdictInput, Report)
ANNOUNCE = Step("announce_verdict", Announcement, Nothing)
JUDGE_CHILD = Step("judge_subtask", Child, Delegated)
MERGE = Step("merge", MergeInput, Merged)
SEAL_ENVELOPE = Step("seal_envelope", EnvelopeCase, EnvelopeSealing)
VERIFY_ENVELOPE = Step("envelope_verifier", EnvelopeVerifierInput, Verified, "checks")
