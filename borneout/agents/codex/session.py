"""Codex's session file, its rollout. Resuming a copy in a fresh home is as good as a fork."""

import json
import re
from dataclasses import dataclass, field

from borneout.acceptance.records.usage import Tokens
from borneout.agents.channel import CliFailure
from borneout.agents.fields import Json, mapping, parsed, string
from borneout.agents.home import Home
from borneout.agents.model_replies import tokens_of

CALLS = ("function_call", "custom_tool_call", "local_shell_call")


@dataclass(frozen=True)
class CodexSession:
    home: Home
    resumes: str | None = None
    """The thread's id, unless it is a new one."""
    earlier: Tokens = field(default_factory=Tokens)
    _rows: int = 0

    @classmethod
    def open(cls, home: Home, saved: bytes | None, tools: list[Json]) -> "CodexSession":
        if saved is None:
            return cls(home)
        first, _, rest = saved.partition(b"\n")
        header = parsed(first) or {}
        thread = string(mapping(header.get("payload")).get("id"))
        if header.get("type") != "session_meta" or not re.fullmatch(r"[0-9a-f-]{36}", thread):
            raise CliFailure("The session cannot be resumed: it is damaged, or another agent's.")
        header["payload"]["dynamic_tools"] = tools  # a resume offers what the header names, and takes no others
        name = f"sessions/2000/01/01/rollout-2000-01-01T00-00-00-{thread}.jsonl"
        home.write(name, json.dumps(header).encode() + b"\n" + rest)
        return cls(home, thread, _spent(rest), saved.count(b"\n"))

    def read(self, thread: str) -> bytes:
        return self.home.lines(f"rollout-*-{thread}.jsonl")

    def called_tool(self, thread: str) -> bool:
        """Whether the model has called a tool since the resume. A refused call leaves no trace on the stream."""
        return any(_payload(line).get("type") in CALLS for line in self.read(thread).split(b"\n")[self._rows :])


def _spent(rows: bytes) -> Tokens:
    for line in reversed(rows.split(b"\n")):
        if total := mapping(mapping(_payload(line).get("info")).get("total_token_usage")):
            return tokens_of(total)
    return Tokens()


def _payload(line: bytes) -> Json:
    return mapping((parsed(line) or {}).get("payload"))
