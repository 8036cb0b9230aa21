"""A CLI's configuration folder for one turn. The agent can write there, so nothing in it is taken on trust."""

import os
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import BinaryIO

from borneout.sandbox.sandbox import Bind
from borneout.system.folders import PRIVATE, plain_files

INSIDE = PRIVATE / "agent"
SESSION_LIMIT = 256 * 2**20


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def under(cls, scratch: Path) -> "Home":
        (scratch / "agent").mkdir(mode=0o700)
        return cls(scratch / "agent")

    @property
    def mount(self) -> Bind:
        return Bind(self.path, INSIDE, writable=True)

    def write(self, name: str, content: bytes) -> Path:
        """Write a file before the CLI starts, and return its path as the sandbox sees it."""
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_bytes(content)
        return INSIDE / name

    def fixed(self, name: str, content: bytes) -> Bind:
        """Write a file, and return the mount that keeps the agent from changing it while the CLI runs."""
        return Bind(self.path / name, self.write(name, content))

    def files(self, pattern: str) -> dict[str, bytes]:
        """Return the plain files whose paths match, up to the limit of a session in all. No link is followed."""
        found, room = {}, SESSION_LIMIT
        for path, file in plain_files(self.path, lambda path: fnmatch(path, pattern)):
            found[path] = _read(file, None)
            room -= len(found[path])
            if room < 0:
                return {}
        return found

    def lines(self, pattern: str, *, last: int | None = None) -> bytes:
        """Return the whole lines of the file so named, or of its `last` bytes. No link is followed."""
        with suppress(OSError):
            for _, file in plain_files(self.path, lambda path: fnmatch(os.path.basename(path), pattern)):
                content = _read(file, last)
                return content[: content.rfind(b"\n") + 1]
        return b""


def _read(file: BinaryIO, last: int | None) -> bytes:
    size = os.fstat(file.fileno()).st_size
    file.seek(max(0, size - (last or size)))
    return file.read(size) if size <= SESSION_LIMIT else b""
