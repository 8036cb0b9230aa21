"""A session file that Claude Code wrote."""

from dataclasses import dataclass, field

from borneout.agents.calls import CallLog
from borneout.agents.claude.messages import CallReader
from borneout.agents.fields import Json, mapping, prose, string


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
