"""The built-in agent's messages, which are also its session. Old tool traffic is elided to bound both."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from borneout.agents.calls import call_text
from borneout.agents.fields import Json, mappings, parsed
from borneout.agents.openai.completion import Completion, ModelError, ToolCall
from borneout.agents.protocol import SessionMessage

FORMAT = "borneout-chat-1"
RECENT_LIMIT = 160_000
"""Characters kept whole. Past it half are elided at once, so that the server's prompt cache seldom misses."""
SHORT = 200


@dataclass
class Conversation:
    messages: list[Json] = field(default_factory=list)
    _elided: int = 0
    """How many of the first messages have been shortened."""

    @classmethod
    def load(cls, session: bytes) -> "Conversation":
        saved = parsed(session) or {}
        if saved.get("format") != FORMAT:
            raise ModelError("The session cannot be resumed: it is damaged, or another agent's.")
        conversation = cls(mappings(saved["messages"]), saved["elided"])
        conversation._close_open_calls()
        return conversation

    def dump(self) -> bytes:
        return json.dumps({"format": FORMAT, "messages": self.messages, "elided": self._elided}).encode()

    @property
    def final_message(self) -> str | None:
        last = self.messages[-1] if self.messages else {}
        return last["content"] if last.get("role") == "assistant" and not last.get("tool_calls") else None

    def say(self, role: str, text: str) -> None:
        self.messages.append({"role": role, "content": text})

    def hear(self, completion: Completion) -> None:
        calls = {"tool_calls": [call.wire() for call in completion.calls]} if completion.calls else {}
        self.messages.append({"role": "assistant", "content": completion.text, **calls})

    def report(self, call: ToolCall, output: str) -> None:
        self.messages.append({"role": "tool", "tool_call_id": call.id, "content": output})

    def elide(self) -> None:
        """Shorten the oldest messages. Results that the model has yet to see stay whole."""
        sizes = [_size(message) for message in self.messages[self._elided :]]
        if (recent := sum(sizes)) <= RECENT_LIMIT:
            return
        for size in sizes[: max(0, self._last_spoke() - self._elided)]:
            if recent <= RECENT_LIMIT // 2:
                break
            _shorten(self.messages[self._elided])
            self._elided += 1
            recent -= size

    def _last_spoke(self) -> int:
        return max((at for at, message in enumerate(self.messages) if message["role"] == "assistant"), default=0)

    def _close_open_calls(self) -> None:
        """A checkpoint may fall between two calls of one message, and servers want a result for each."""
        spoken, *since = self.messages[self._last_spoke() :]
        for call in spoken.get("tool_calls", [])[len(since) :]:
            self.messages.append({"role": "tool", "tool_call_id": call["id"], "content": "Interrupted: no result."})


def messages_in(session: bytes) -> Iterator[SessionMessage]:
    for message in mappings((parsed(session) or {}).get("messages")):
        yield SessionMessage("result" if message["role"] == "tool" else message["role"], message["content"])
        for call in message.get("tool_calls", []):
            yield SessionMessage("call", call_text(call["function"]["name"], call["function"]["arguments"]))


def _size(message: Json) -> int:
    return len(message["content"]) + sum(len(call["function"]["arguments"]) for call in message.get("tool_calls", []))


def _shorten(message: Json) -> None:
    if message["role"] == "tool" and len(message["content"]) > SHORT:
        message["content"] = message["content"].partition("\n")[0][:SHORT] + "\n[old output elided]"
    for call in message.get("tool_calls", []):
        message["content"] = _start(message["content"])
        arguments = json.loads(call["function"]["arguments"])
        short = {name: _start(value) if isinstance(value, str) else value for name, value in arguments.items()}
        call["function"]["arguments"] = json.dumps(short)


def _start(text: str) -> str:
    return text if len(text) <= SHORT else f"{text[:SHORT]} [the rest is elided]"
