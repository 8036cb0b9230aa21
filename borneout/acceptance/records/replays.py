"""What the replay of a cited call showed."""

from typing import Literal

from borneout.acceptance.records.base import Record, Ref
from borneout.acceptance.records.citations import Why
from borneout.acceptance.records.envelope import Evidence
from borneout.acceptance.records.policy import Kind, Provenance
from borneout.acceptance.records.reasons import Detail, Reason
from borneout.acceptance.records.suites import SuiteFindings

Before = Literal["failed", "exit_status", "skipped", "load_error", "timed_out"]
"""How a test did without the change, from the strongest evidence to the weakest."""


class Proof(Record):
    """The tests that carry a criterion."""

    provenance: Provenance
    tests: tuple[str, ...]
    """The first few of those that carry the proof."""
    count: int
    before: Before | None = None
    """None for a refactor, which needs no failure."""
    not_checked: str = ""
    """Why nobody saw that these tests run the changed code, where that is so."""


class Replayed(Record):
    fault: Why | None = None
    detail: Detail = Detail()
    by_exit_status: bool = False
    old_failures: int = 0
    """How many of its tests fail as they do on the base, or by chance."""


class Proven(Record):
    proof: Proof
    evidence: Evidence


class CallProofs(Record):
    proven: dict[Kind, Proven] = {}
    shortfall: Reason | None = None
    """Why tests that fail without the change still prove nothing, such as `change_not_exercised`."""
    excused: bool = False
    """In a run of an earlier release: its replay failed only as the base did, and nobody had claimed that it passes."""


class Checked(Record):
    """What a table of runs showed."""

    replays: dict[int, Replayed] = {}
    proofs: dict[int, CallProofs] = {}
    suite: SuiteFindings = SuiteFindings.model_construct()
    table: Ref | None = None
    goes_back: bool = False
    """After a first look: the gate has a reason already that the agent can mend."""
