"""A Chat Completions response, read leniently: servers differ in all but the essentials."""

import json
import re
import uuid
from dataclasses import dataclass

from borneout.acceptance.usage import Tokens
from borneout.agents.fields import Json, count, mapping, mappings, parsed, prose, string

# Some chat templates open the block themselves, and a reply that is cut short never closes it.
_THINKING = re.compile(
    r"\A(?:(?!<think).)*?</think(?:ing)?>|<think(?:ing)?>.*?</think(?:ing)?>|\A\s*<think(?:ing)?>.*", re.DOTALL
)


class ModelError(Exception):
    """The server gave no usable completion."""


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


def read_completion(body: bytes) -> Completion:
    response = parsed(body) or {}
    choice = next(iter(mappings(response.get("choices"))), {})
    if not isinstance(message := choice.get("message"), dict):
        raise ModelError(f"The model's server sent no chat completion. Check OPENAI_BASE_URL. It sent: {excerpt(body)}")
    usage = mapping(response.get("usage"))
    return Completion(
        text=_THINKING.sub("", prose(message.get("content")) or string(message.get("refusal"))).strip(),
        calls=tuple(map(_tool_call, mappings(message.get("tool_calls")))),
        tokens=Tokens(
            input_tokens=count(usage.get("prompt_tokens")), output_tokens=count(usage.get("completion_tokens"))
        ),
        cut_short=choice.get("finish_reason") == "length",
    )


def excerpt(body: bytes) -> str:
    """The server's own explanation, cut between words: half a key is past recognising."""
    error = (parsed(body) or {}).get("error")
    text = string(mapping(error).get("message")) or string(error) or body[:2000].decode(errors="replace")
    text = " ".join(text.split())
    return (text if len(text) <= 400 else text[:400].rpartition(" ")[0] + " ...") or "nothing"


def _tool_call(call: Json) -> ToolCall:
    function = mapping(call.get("function"))
    arguments = function.get("arguments")
    return ToolCall(
        id=string(call.get("id")) or uuid.uuid4().hex[:9],
        name=string(function.get("name")) or "unnamed",
        arguments=arguments if isinstance(arguments, dict) else parsed(string(arguments)),
        extra=mapping(call.get("extra_content")),
    )
