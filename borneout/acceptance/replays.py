"""What the replay of a cited call showed."""

from borneout.acceptance.citations import Why
from borneout.acceptance.envelope import Evidence
from borneout.acceptance.policy import Kind
from borneout.acceptance.proof import Proof
from borneout.acceptance.reasons import Detail, Reason
from borneout.acceptance.records import Record


class Replayed(Record):
    fault: Why | None = None
    detail: Detail = Detail()
    by_exit_status: bool = False


class Proven(Record):
    proof: Proof
    evidence: Evidence


class CallProofs(Record):
    proven: dict[Kind, Proven] = {}
    shortfall: Reason | None = None
    """Why tests that fail without the change still prove nothing, such as `change_not_exercised`."""
    excused: bool = False
    """It fails only on tests that could not really run, or it proves something and fails only as the base did."""
