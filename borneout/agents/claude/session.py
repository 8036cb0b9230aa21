"""Claude Code's session file, which is all that a resume needs."""

import asyncio
import re
import uuid
from dataclasses import dataclass
from pathlib import Path

from borneout.agents.channel import CliFailure
from borneout.agents.fields import parsed, string
from borneout.agents.home import Home

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
FLUSH_POLLS = 25


@dataclass(frozen=True)
class ClaudeSession:
    home: Home
    id: str
    flags: tuple[str, ...]

    @classmethod
    def open(cls, home: Home, root: Path, saved: bytes | None) -> "ClaudeSession":
        if saved is None:
            fresh = str(uuid.uuid4())
            return cls(home, fresh, ("--session-id", fresh))
        lines = saved.splitlines(keepends=True)
        ids = (string((parsed(line) or {}).get("sessionId")) for line in lines)
        if (found := next(filter(_UUID.fullmatch, ids), None)) is None:
            raise CliFailure("The session cannot be resumed: it is damaged, or another agent's.")
        # Without the earlier turns' totals, the usage and cost that Claude Code reports are this turn's alone.
        kept = b"".join(line for line in lines if not _is_cost(line))
        home.write(f"projects/{re.sub(r'[^A-Za-z0-9]', '-', str(root))[:200]}/{found}.jsonl", kept)
        return cls(home, found, ("--resume", found))

    def read(self) -> bytes:
        return self.home.lines(f"{self.id}.jsonl")

    def read_through(self, row_id: str) -> bytes:
        """Claude Code works on meanwhile, and a checkpoint's session must hold no call that its ledger lacks."""
        before, mark, after = self.read().rpartition(f'"uuid":"{row_id}"'.encode())
        return before + mark + after[: after.find(b"\n") + 1] if mark else after

    async def flushed(self, row_id: str) -> bool:
        """Wait a moment for a row to reach the file, which lags behind the stream."""
        for _ in range(FLUSH_POLLS):
            if f'"uuid":"{row_id}"'.encode() in self.home.lines(f"{self.id}.jsonl", last=2**20):
                return True
            await asyncio.sleep(0.02)
        return False


def _is_cost(line: bytes) -> bool:
    return b'"cost-state"' in line and (parsed(line) or {}).get("type") == "cost-state"
