"""What a run has spent. Every model turn is counted on its own."""

from collections.abc import Iterable
from typing import Literal

from borneout.acceptance.records import Record


class Tokens(Record):
    input_tokens: int = 0
    """Cached input included."""
    output_tokens: int = 0
    cost_usd: float | None = None
    """None where neither the agent nor the policy gives a price."""

    @property
    def total(self) -> int:
        return self.input_tokens + self.output_tokens


def total_of(parts: Iterable[Tokens]) -> Tokens:
    listed = list(parts)
    costs = [part.cost_usd for part in listed if part.cost_usd is not None]
    return Tokens(
        input_tokens=sum(part.input_tokens for part in listed),
        output_tokens=sum(part.output_tokens for part in listed),
        cost_usd=sum(costs) if costs else None,
    )


class Spend(Tokens):
    step: Literal["primary", "evidence", "veto", "subtask", "plan", "review", "challenge"]
    attempt: int = 1


class Usage(Tokens):
    seconds: float = 0
    turns: tuple[Spend, ...] = ()

    @classmethod
    def of(cls, turns: Iterable[Spend], seconds: float) -> "Usage":
        listed = tuple(turns)
        return cls(**total_of(listed).model_dump(), seconds=round(seconds, 2), turns=listed)
