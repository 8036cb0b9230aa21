"""A result, and what is claimed for it."""

from typing import Literal

from borneout.acceptance.records.base import Record, Ref
from borneout.acceptance.records.citations import Citation
from borneout.acceptance.records.envelope import Status
from borneout.acceptance.records.reasons import Reason
from borneout.acceptance.records.report import SubtaskReport
from borneout.acceptance.records.request import Snapshot
from borneout.acceptance.records.sealed_task import SealedCriterion
from borneout.acceptance.records.usage import Tokens


def summary_of(message: str) -> str:
    """Shorten an agent's redacted last message in the middle, since a caveat or a question comes at its end."""
    return message if len(message) <= 3000 else f"{message[:1000]} … {message[-2000:]}"


class Turn(Record):
    status: Status
    note: str = ""
    summary: str = ""
    work: Snapshot
    transcript: Ref
    tokens: Tokens = Tokens()
    notes: tuple[str, ...] = ()
    """What the report should say of the turn, such as which parts of the project's set-up were left out."""

    def briefly(self) -> "Turn":
        """Return the turn without its prose, for the many steps that need only its references."""
        return self.model_copy(update={"note": "", "summary": "", "notes": ()})


class Citations(Record):
    by_criterion: tuple[tuple[Citation, ...], ...]
    cited_by: Literal["transcript_evidence", "command_strings"] = "transcript_evidence"
    chosen_by_controller: bool = False
    are_the_suites: bool = False
    """Nobody ran or cited anything, so the project's suites stand in for the calls."""
    prompt_sha256: str | None = None
    tokens: Tokens | None = None
    note: str = ""
    failure: str | None = None
    """The evidence turn failed, and the final message cited nothing."""
    untestable: dict[int, str] = {}
    """By criterion, why the agent says that no test can show it."""


class Attempt(Record):
    """A result and what is claimed for it."""

    number: int
    turn: Turn
    citations: Citations | None = None
    criteria: tuple[SealedCriterion, ...] | None = None
    """For merged subtasks, their criteria after the parent's own."""
    verifiers: tuple[str, ...] = ()
    """Those that the subtasks bring."""
    faults: tuple[Reason, ...] = ()
    subtasks: tuple[SubtaskReport, ...] = ()

    def with_turn(self, **changes: object) -> "Attempt":
        return self.model_copy(update={"turn": self.turn.model_copy(update=changes)})

    def repeats(self, other: "Attempt") -> bool:
        """Say whether both have the same files and cite the same commands, if under new numbers."""
        return self.turn.work.tree == other.turn.work.tree and self._cited() == other._cited()

    def _cited(self) -> list[set[object]]:
        by_criterion = self.citations.by_criterion if self.citations else ()
        return [{(c.field, c.command or c.call, c.reason) for c in citations} for citations in by_criterion]
