"""What Claude Code's stream says of a turn: its usage, its answer, and whether it failed."""

from dataclasses import dataclass, field

from borneout.acceptance.records.usage import Tokens, total_of
from borneout.agents.claude.messages import blocks
from borneout.agents.fields import Json, mapping, string
from borneout.agents.invocation import TurnProgress
from borneout.agents.model_replies import counts_in, tokens_of


@dataclass
class ClaudeProgress(TurnProgress):
    """Tokens are counted request by request, until the result gives the whole and its cost."""

    called_tool: bool = False
    _earlier: Tokens = field(default_factory=Tokens)
    _request: Json = field(default_factory=dict)

    def read(self, event: Json) -> None:
        match event:
            case {"type": "stream_event", "event": {"type": "message_start", "message": {"usage": dict(usage)}}}:
                self._earlier, self._request = self.tokens, {}
                self._count(usage)
            case {"type": "stream_event", "event": {"type": "message_delta", "usage": dict(usage)}}:
                self._count(usage)
            case {"type": "assistant"} if blocks(event, "tool_use"):
                self.called_tool = True
            case {"type": "control_response", "response": {"response": {"session": {"total_cost_usd": float(cost)}}}}:
                self.tokens = self.tokens.model_copy(update={"cost_usd": cost})
            case {"type": "result"}:
                self._conclude(event)

    def _count(self, usage: Json) -> None:
        self._request |= counts_in(usage)
        request = tokens_of(self._request)
        self.tokens = total_of([self._earlier, request]).model_copy(update={"cost_usd": self.tokens.cost_usd})
        self.context_tokens = request.input_tokens

    def _conclude(self, result: Json) -> None:
        self.done = True
        whole = total_of(map(tokens_of, mapping(result.get("modelUsage")).values()))
        cost = result.get("total_cost_usd")
        counted = max(whole, self.tokens, key=lambda tokens: tokens.total)
        self.tokens = counted.model_copy(update={"cost_usd": float(cost) if isinstance(cost, int | float) else None})
        # An API error comes as the subtype `success`.
        if result.get("is_error") or result.get("subtype") != "success":
            cause = result.get("result") or result.get("errors") or result.get("subtype")
            self.failure = f"Claude Code failed: {cause}"
        else:
            self.text = string(result.get("result"))
