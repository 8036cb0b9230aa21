"""The built-in agent's messages, which are also its session. Old tool traffic is elided to bound both."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from borneout.agents.calls import call_text
from borneout.agents.fields import Json, mappings, parsed, string
from borneout.agents.model_errors import ModelError
from borneout.agents.openai.completion import Completion, ToolCall
from borneout.agents.protocol import SessionMessage

FORMAT = "borneout-chat-1"
RECENT_LIMIT = 160_000
"""Characters kept whole. Past it half are elided at once, so that the server's prompt cache seldom misses."""
SHORT = 200
LEAST_RECENT = 2000
REASONING_TEXTS = ("reasoning_content", "reasoning")


@dataclass
class Conversation:
    messages: list[Json] = field(default_factory=list)
    _elided: int = 0
    """How many of the first messages have been shortened."""
    _recent_limit: int = RECENT_LIMIT
    """This falls each time that the server says that its context is full."""
    _skipped: int = 0
    """How many of the first messages are no longer sent, unless they are the user's or the system's."""
    uses_responses: bool = False

    @classmethod
    def load(cls, session: bytes) -> "Conversation":
        saved = parsed(session) or {}
        if saved.get("format") != FORMAT:
            raise ModelError("The session cannot be resumed: it is damaged, or another agent's.")
        conversation = cls(mappings(saved["messages"]), saved["elided"], saved.get("recent_limit", RECENT_LIMIT))
        conversation._skipped = saved.get("skipped", 0)
        conversation.uses_responses = saved.get("uses_responses", False)
        conversation._close_open_calls()
        return conversation

    def dump(self) -> bytes:
        sizes = {"elided": self._elided, "recent_limit": self._recent_limit, "skipped": self._skipped}
        saved = {"format": FORMAT, "messages": self.messages, **sizes, "uses_responses": self.uses_responses}
        return json.dumps(saved).encode()

    def to_send(self) -> list[Json]:
        prompts = [message for message in self.messages[: self._skipped] if message["role"] in ("system", "user")]
        return [*prompts, *self.messages[self._skipped :]]

    @property
    def final_message(self) -> str | None:
        last = self.messages[-1] if self.messages else {}
        return last["content"] if last.get("role") == "assistant" and not last.get("tool_calls") else None

    def say(self, role: str, text: str) -> None:
        self.messages.append({"role": role, "content": text})

    def hear(self, completion: Completion) -> None:
        calls = {"tool_calls": [call.wire() for call in completion.calls]} if completion.calls else {}
        self.messages.append({"role": "assistant", "content": completion.text, **calls, **completion.reasoning})

    def report(self, call: ToolCall, output: str) -> None:
        self.messages.append({"role": "tool", "tool_call_id": call.id, "content": output})

    def elide(self) -> None:
        """Shorten the oldest messages. Results that the model has yet to see stay whole."""
        sizes = [_size(message) for message in self.messages[self._elided :]]
        if (recent := sum(sizes)) <= self._recent_limit:
            return
        for size in sizes[: max(0, self._last_spoke() - self._elided)]:
            if recent <= self._recent_limit // 2:
                break
            _shorten(self.messages[self._elided])
            self._elided += 1
            recent -= size

    def shrink(self) -> bool:
        """Make the request smaller, for a server whose context is full. Return False if nothing more can go."""
        before = len(json.dumps(self.to_send()))
        recent = sum(map(_size, self.messages[self._elided :]))
        self._recent_limit = max(LEAST_RECENT, min(self._recent_limit, recent) * 2 // 3)
        if before < 2 * recent:  # else most of the request is short already
            self.elide()
        for make_room in (self._skip_oldest, self.elide, self._halve_newest_results):
            if len(json.dumps(self.to_send())) < before:
                break
            make_room()
        return len(json.dumps(self.to_send())) < before

    def _skip_oldest(self) -> None:
        """Stop sending the older half of the shortened messages. A call and its results go together."""
        shortened = range(self._skipped + 1, min(self._elided, self._last_spoke()) + 1)
        starts = [at for at in shortened if self.messages[at]["role"] == "assistant"]
        self._skipped = starts[len(starts) // 2] if starts else self._skipped

    def _halve_newest_results(self) -> None:
        for message in self.messages[self._last_spoke() :]:
            if message["role"] == "tool" and (quarter := len(message["content"]) // 4) > SHORT:
                message["content"] = f"{message['content'][:quarter]}\n[elided]\n{message['content'][-quarter:]}"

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
    texts = [message["content"], *(call["function"]["arguments"] for call in message.get("tool_calls", []))]
    return sum(map(len, [*texts, *(string(message.get(name)) for name in REASONING_TEXTS)]))


def _shorten(message: Json) -> None:
    """Signed or encrypted reasoning stays whole, since a server refuses it otherwise."""
    message |= {name: _start(message[name]) for name in REASONING_TEXTS if isinstance(message.get(name), str)}
    if message["role"] == "tool" and len(message["content"]) > SHORT:
        message["content"] = message["content"].partition("\n")[0][:SHORT] + "\n[old output elided]"
    for call in message.get("tool_calls", []):
        message["content"] = _start(message["content"])
        arguments = json.loads(call["function"]["arguments"])
        short = {name: _start(value) if isinstance(value, str) else value for name, value in arguments.items()}
        call["function"]["arguments"] = json.dumps(short)


def _start(text: str) -> str:
    return text if len(text) <= SHORT else f"{text[:SHORT]} [the rest is elided]"
