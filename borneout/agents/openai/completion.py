"""A Chat Completions response, read leniently: servers differ in all but the essentials."""

import json
import re
import uuid
from dataclasses import dataclass, field

from borneout.acceptance.records.usage import Tokens
from borneout.agents.fields import Json, mapping, mappings, parsed, prose, string
from borneout.agents.model_errors import error_for_shape, error_in
from borneout.agents.model_replies import tokens_of

REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details")
# Some chat templates open the block themselves, and a reply that is cut short never closes it.
_THINKING = re.compile(
    r"\A(?:(?!<think).)*?</think(?:ing)?>|<think(?:ing)?>.*?</think(?:ing)?>|\A\s*<think(?:ing)?>.*", re.DOTALL
)


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: Json | None
    """None where the model wrote anything but a JSON object."""
    extra: Json
    """Gemini refuses a history that has lost the opaque signature in this field."""

    def wire(self) -> Json:
        # Servers refuse a history that holds malformed arguments, so these are sent back as empty.
        function = {"name": self.name, "arguments": json.dumps(self.arguments or {})}
        extra = {"extra_content": self.extra} if self.extra else {}
        return {"id": self.id, "type": "function", "function": function, **extra}


@dataclass(frozen=True)
class Completion:
    text: str
    calls: tuple[ToolCall, ...]
    tokens: Tokens
    cut_short: bool
    reasoning: Json = field(default_factory=dict)
    """These fields go back with the message, or DeepSeek and OpenRouter refuse the next request."""


def read_completion(body: bytes) -> Completion:
    response = parsed(body) or {}
    if error := error_in(response):
        raise error
    choice = next(iter(mappings(response.get("choices"))), {})
    if not isinstance(message := choice.get("message"), dict):
        raise error_for_shape(body, "chat completion")
    return Completion(
        text=_THINKING.sub("", prose(message.get("content")) or string(message.get("refusal"))).strip(),
        calls=tuple(map(_tool_call, mappings(message.get("tool_calls")))),
        tokens=tokens_of(response.get("usage")),
        cut_short=choice.get("finish_reason") == "length",
        reasoning={name: message[name] for name in REASONING_FIELDS if message.get(name) is not None},
    )


def _tool_call(call: Json) -> ToolCall:
    function = mapping(call.get("function"))
    arguments = function.get("arguments")
    return ToolCall(
        id=string(call.get("id")) or uuid.uuid4().hex[:9],
        name=string(function.get("name")) or "unnamed",
        arguments=arguments if isinstance(arguments, dict) else parsed(string(arguments)),
        extra=mapping(call.get("extra_content")),
    )
