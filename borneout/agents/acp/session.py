"""An ACP agent's saved session: the agent's own files, where we know them, and the messages that we saw."""

import io
import json
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from zipfile import BadZipFile, ZipFile, ZipInfo

from borneout.agents.channel import CliFailure
from borneout.agents.protocol import SessionMessage

MANIFEST = "borneout-acp-1.json"


@dataclass
class AcpSession:
    id: str = ""
    messages: list[SessionMessage] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)
    """The paths are relative to the agent's configuration folder."""

    @classmethod
    def load(cls, saved: bytes) -> "AcpSession":
        try:
            with ZipFile(io.BytesIO(saved)) as archive:
                files = {name: archive.read(name) for name in archive.namelist()}
            manifest = json.loads(files.pop(MANIFEST))
        except (BadZipFile, KeyError, ValueError):
            raise CliFailure("The session cannot be resumed: it is damaged, or another agent's.") from None
        inside = {name: data for name, data in files.items() if not {"..", "/"} & set(PurePosixPath(name).parts)}
        return cls(manifest["id"], [SessionMessage(*message) for message in manifest["messages"]], inside)

    def dump(self, files: dict[str, bytes]) -> bytes:
        buffer = io.BytesIO()
        with ZipFile(buffer, "w") as archive:
            for name, content in sorted(files.items()):
                archive.writestr(ZipInfo(name), content)
            archive.writestr(ZipInfo(MANIFEST), json.dumps({"id": self.id, "messages": self.messages}))
        return buffer.getvalue()

    def recap(self) -> str:
        """Return what was said so far, for an agent that cannot load its session."""
        said = [{"role": role, "text": text} for role, text in self.messages if role in ("user", "assistant")]
        return f"Your conversation so far, as JSON:\n{json.dumps(said, ensure_ascii=False)}" if said else ""


def messages_in(session: bytes) -> list[SessionMessage]:
    return AcpSession.load(session).messages
