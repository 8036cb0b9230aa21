"""All that the controller saw of one attempt. The workflow gathers it, and draws no conclusion from it."""

from typing import TypeVar

from borneout.acceptance.records.attempts import Attempt
from borneout.acceptance.records.base import Record, Ref
from borneout.acceptance.records.builds import Build
from borneout.acceptance.records.context import Approval, DiffFacts
from borneout.acceptance.records.envelope import Evidence, Status
from borneout.acceptance.records.excerpts import Excerpt
from borneout.acceptance.records.reasons import Detail, Reason
from borneout.acceptance.records.replays import CallProofs, Checked, Replayed
from borneout.acceptance.records.report import Changes
from borneout.acceptance.records.reviews import Challenge, Review
from borneout.acceptance.records.suites import SuiteFindings
from borneout.acceptance.records.usage import Tokens
from borneout.acceptance.records.verifiers import ProjectChecks, Verified, VerifierResult

DETAILED = 10
"""So many replays, proofs and verifiers keep their logs and all their names. The logs of the rest are in the store."""

Detailed = TypeVar("Detailed", Replayed, VerifierResult)


class Frozen(Record):
    """A result that is kept under its ref, and what it changed."""

    commit: str | None = None
    """The commit under the run's ref. In format 1 it is always the turn's own."""
    base: str | None = None
    """The commit that `commit` stands on, where that is not the sealed base's."""
    changes: Changes
    calls: tuple[str, ...] = ()
    """The agent's latest shell calls, for a person to read."""
    excerpt: Excerpt | None = None
    """The diff, for the run's page."""
    flagged: tuple[str, ...] = ()
    """The first changed paths that the policy has a rule about."""
    diff: DiffFacts | None = None
    ledger: Evidence | None = None
    """For a host that asks only which commands were run."""
    needs_install: bool = False
    likeliest: int | None = None
    """The call that the agent will most likely cite."""


class Veto(Record):
    calls: tuple[int, ...] = ()
    """The calls that the model found to have nothing to do with the criterion."""
    tokens: Tokens | None = None
    note: str = ""
    """Why the model gave no usable answer."""


class Observations(Record):
    attempt: Attempt
    frozen: Frozen | None = None
    builds: tuple[Build, ...] = ()
    replays: dict[int, Replayed] = {}
    """By call."""
    proofs: dict[int, CallProofs] = {}
    """By call."""
    suite: SuiteFindings | None = None
    table: Ref | None = None
    """The table of runs that the replays, the proofs and the suite's findings were read from."""
    vetoes: dict[int, Veto] = {}
    """By criterion, counted from 1."""
    verified: dict[str, Verified] = {}
    project: ProjectChecks | None = None
    review: Review | None = None
    challenge: Challenge | None = None
    faults: tuple[Reason, ...] = ()
    """The steps that gave no answer, and the like."""
    notes: tuple[str, ...] = ()
    cut_short: tuple[Status, str] | None = None
    """How and why the checks were stopped. The turn keeps its own status, so that a recheck can go on."""
    approval: Approval | None = None

    def with_checks(self, found: Checked) -> "Observations":
        return self.model_copy(update={key: getattr(found, key) for key in ("replays", "proofs", "suite", "table")})

    def bounded(self) -> "Observations":
        """Return the same observations in a size that one payload can hold."""
        failed = [call for call, replayed in self.replays.items() if replayed.fault]
        replays = {call: _with_short_detail(self.replays[call]) for call in failed[DETAILED:]}
        proofs = {call: _with_few_names(self.proofs[call]) for call in list(self.proofs)[DETAILED:]}
        logged = [name for name, verified in self.verified.items() if verified.result.detail.log]
        verified = {
            name: self.verified[name].model_copy(update={"result": _with_short_detail(self.verified[name].result)})
            for name in logged[DETAILED:]
        }
        return self.model_copy(
            update={
                "replays": self.replays | replays,
                "proofs": self.proofs | proofs,
                "verified": self.verified | verified,
            }
        )


def _with_short_detail(record: Detailed) -> Detailed:
    return record.model_copy(update={"detail": Detail(log_ref=record.detail.log_ref)})


def _with_few_names(proofs: CallProofs) -> CallProofs:
    proven = {
        kind: one.model_copy(update={"proof": one.proof.model_copy(update={"tests": one.proof.tests[:1]})})
        for kind, one in proofs.proven.items()
    }
    return proofs.model_copy(update={"proven": proven})
