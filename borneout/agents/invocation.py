"""One turn of an agent's CLI, however it ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from borneout.acceptance.records import NotReady
from borneout.acceptance.usage import Tokens
from borneout.agents.channel import CliFailure
from borneout.agents.credentials import without
from borneout.agents.protocol import Agent, Prompting
from borneout.agents.spans import model_span


class TurnProgress(Protocol):
    tokens: Tokens
    failure: str | None


@contextmanager
def invocation(agent: Agent, provider: str, turn: Prompting, progress: TurnProgress) -> Iterator[None]:
    """A span around the turn, and the CLI's failure kept in `progress` instead of raised."""
    with model_span("invoke_agent", provider, turn.model) as span:
        try:
            yield
        except (CliFailure, NotReady) as failure:  # a login can expire between two turns
            progress.failure = str(failure)
        span.spent(progress.tokens)
        if progress.failure:
            progress.failure = without(agent.secrets(), progress.failure)
            span.failed("agent_failed")
