"""A session file that Claude Code wrote."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from borneout.agents.calls import CallLog, call_text
from borneout.agents.claude.messages import CallReader, blocks
from borneout.agents.fields import Json, mapping, parsed, prose, string
from borneout.agents.protocol import SessionMessage


@dataclass
class ClaudeTranscript:
    log: CallLog = field(default_factory=CallLog)
    final_message: str = ""
    cwd: str | None = None

    def __post_init__(self) -> None:
        self._calls = CallReader(self.log)

    @staticmethod
    def recognises(row: Json) -> bool:
        return row.get("type") in ("user", "assistant") and "sessionId" in row and isinstance(row.get("message"), dict)

    def read(self, row: Json) -> None:
        self.cwd = self.cwd or string(row.get("cwd")) or None
        self._calls.read(row)
        message = mapping(row.get("message"))
        if row.get("type") == "assistant" and not row.get("isSidechain") and message.get("model") != "<synthetic>":
            self.final_message = prose(message.get("content")) or self.final_message


def messages_in(session: bytes) -> Iterator[SessionMessage]:
    for line in session.split(b"\n"):
        row = parsed(line) or {}
        if not ClaudeTranscript.recognises(row) or row.get("isMeta") or row["message"].get("model") == "<synthetic>":
            continue
        yield SessionMessage(row["type"], prose(row["message"].get("content")))
        for use in blocks(row, "tool_use"):
            yield SessionMessage("call", call_text(use.get("name"), use.get("input")))
        for result in blocks(row, "tool_result"):
            yield SessionMessage("result", prose(result.get("content")))
