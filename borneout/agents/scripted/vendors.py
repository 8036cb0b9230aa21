"""The ways in which real servers refuse, fail and count, each turned on by a key of the script.

    "rules": ["tools_need_responses"]    OpenAI: Chat Completions refuses tools, and names the Responses API
    "rules": ["echo_reasoning"]          DeepSeek, OpenRouter: a call in the history must bring its reasoning back
    "context": 32000                     a request of more tokens is refused
    "outage": {"after": 2, "seconds": 60, "error": 503}
                                         after two requests, all get this step for 60 seconds (or 4 "requests")
    "count_tokens": true                 a token is four characters, and a prefix that was seen before is cached

Without `count_tokens`, a response reports 100 tokens in and 10 out.
"""

import hashlib
import json
import time
from dataclasses import dataclass, field

from borneout.agents.scripted.steps import CALLS, conversation
from borneout.agents.scripted.wire import Json

REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details")


@dataclass
class Vendor:
    """What a server remembers from one request to the next."""

    _requests: int = 0
    _outage_began: float | None = None
    _cached_prefixes: set[bytes] = field(default_factory=set)

    def failure(self, script: Json, path: str, body: Json) -> Json | None:
        """Return the error step that this request earns, if any."""
        self._requests += 1
        if self._in_outage(script.get("outage")):
            return {"error": 503, **script["outage"]}
        rules = script.get("rules", ())
        if "tools_need_responses" in rules and path.endswith("/chat/completions") and body.get("tools"):
            return {"error": 400, "message": "Function tools are not supported for this model. Use /v1/responses."}
        if "echo_reasoning" in rules and _lost_reasoning(conversation(body)):
            return {"error": 400, "message": "The reasoning must be passed back to the API."}
        if "context" in script and sum(map(_tokens, _parts(body))) > script["context"]:
            return {"error": 400, "message": f"This model's maximum context length is {script['context']} tokens."}
        return None

    def usage(self, script: Json, body: Json, step: Json) -> Json:
        """Return the tokens of a request: `input`, the part of it that was `cached`, and `output`."""
        usage = {"input": 100, "cached": 0, "output": 10}
        if script.get("count_tokens"):
            usage = {"input": 0, "cached": 0, "output": _tokens(json.dumps(step))}
            prefix = hashlib.sha256()
            for part in _parts(body):
                prefix.update(part.encode())
                usage["input"] += _tokens(part)
                if prefix.digest() in self._cached_prefixes:
                    usage["cached"] = usage["input"]
                self._cached_prefixes.add(prefix.digest())
        return {**usage, **step.get("usage", {})}

    def _in_outage(self, outage: Json | None) -> bool:
        if outage is None or self._requests <= outage.get("after", 0):
            return False
        self._outage_began = self._outage_began or time.monotonic()
        if "requests" in outage:
            return bool(self._requests <= outage.get("after", 0) + outage["requests"])
        return bool(time.monotonic() - self._outage_began < outage["seconds"])


def _lost_reasoning(items: list[Json]) -> bool:
    calls = sum(item.get("type") in CALLS for item in items)
    thoughts = sum(item.get("type") == "reasoning" and "encrypted_content" in item for item in items)
    bare = (name not in item for item in items if item.get("tool_calls") for name in REASONING_FIELDS)
    return thoughts < calls or any(bare)


def _parts(body: Json) -> list[str]:
    """Return a request in the order of a prompt cache, where a change of tools voids all that follows."""
    parts = [body.get("tools"), body.get("system"), body.get("instructions"), *conversation(body)]
    return [json.dumps(_plain(part)) for part in parts if part]


def _plain(value: object) -> object:
    """Return `value` as the model sees it: with no cache marks, and with a lone text block as its text."""
    match value:
        case [{"type": "text", "text": str(text)}]:
            return text
        case list():
            return [_plain(item) for item in value]
        case dict():
            return {key: _plain(item) for key, item in value.items() if key != "cache_control"}
        case _:
            return value


def _tokens(text: str) -> int:
    return len(text) // 4
