"""One turn of an agent's CLI, however it ends."""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field

from borneout.acceptance.records.base import NotReady
from borneout.acceptance.records.usage import Tokens
from borneout.agents.channel import CliFailure
from borneout.agents.credentials import without
from borneout.agents.model_client import Upstream
from borneout.agents.model_errors import ModelError, ServerUnavailable
from borneout.agents.protocol import Agent, Prompting, Reply
from borneout.agents.relay import Relay, open_relay
from borneout.agents.spans import model_span


@dataclass(kw_only=True)
class TurnProgress:
    """What is known of a turn so far."""

    text: str = ""
    tokens: Tokens = field(default_factory=Tokens)
    context_tokens: int = 0
    done: bool = False
    failure: str | None = None
    outage: ServerUnavailable | None = None
    """The cause of the failure, if waiting may cure it."""

    def fail(self, error: Exception) -> None:
        self.text = ""
        self.failure = str(error)
        self.outage = error if isinstance(error, ServerUnavailable) else None

    def reply(self, session: bytes | None, *, notes: tuple[str, ...] = (), used_tool: bool = False) -> Reply:
        return Reply(
            text=self.text,
            session=session or None,
            tokens=self.tokens,
            failure=self.failure,
            used_tool=used_tool,
            transient=bool(self.failure and self.outage),
            retry_after=self.outage.retry_after if self.outage else None,
            notes=notes,
            context_tokens=self.context_tokens,
        )


@contextmanager
def invocation(agent: Agent, provider: str, turn: Prompting, progress: TurnProgress) -> Iterator[None]:
    """Put a span around the turn, and keep the CLI's failure in `progress` in place of raising it."""
    with model_span("invoke_agent", provider, turn.model) as span:
        try:
            yield
        except (CliFailure, ModelError, NotReady) as failure:  # a login can expire between two turns
            progress.fail(failure)
        span.spent(progress.tokens)
        if progress.failure:
            progress.failure = without(agent.secrets(), progress.failure)
            span.failed("agent_failed")


@asynccontextmanager
async def relayed(
    upstream: Upstream, environ: Mapping[str, str], turn: Prompting, progress: TurnProgress
) -> AsyncIterator[Relay]:
    """Run a relay for the turn. If the turn fails over a request, the relay's account of that replaces the CLI's."""
    async with open_relay(upstream, environ, turn) as relay:
        yield relay
    if relay.failure and (progress.failure or relay.given_up):
        progress.fail(relay.failure)
