"""What the hook remembers of an agent's session from one event to the next."""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path

from borneout.acceptance.records.base import Record, Refusal
from borneout.client.checkouts import as_commit, survey, tree_of
from borneout.client.settings import Settings
from borneout.repository.git import Git
from borneout.repository.origin import checkout_root

KEPT_SECONDS = 90 * 86_400


class Session(Record):
    root: Path
    """The agent may stop in another folder."""
    base: str
    """A commit, so that work which the agent commits is still a change."""
    settled: tuple[str, ...]
    """Trees on which there is nothing to say: the base's, and the last that the person was told of."""
    sent_back: int = 0
    """Since the agent last stopped of its own accord."""


def begin(folder: Path, *, at_head: bool = False) -> Session | None:
    """None outside a repository. `at_head` is for a session whose start was not seen."""
    try:
        root = checkout_root(folder, os.environ)
    except Refusal:
        return None
    state = survey(root)
    base = state.head if at_head else as_commit(root, state)
    tree = tree_of(Git.of_user(root, os.environ), base)
    return Session(root=root, base=base, settled=(tree,))


class Sessions:
    def __init__(self) -> None:
        self._home = Settings.load().home
        self._folder = self._home / "hook-sessions"

    def get(self, session_id: str) -> Session | None:
        with suppress(FileNotFoundError):
            return Session.model_validate_json(self._file(session_id).read_bytes())
        return None

    def put(self, session_id: str, session: Session) -> None:
        self._home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder.mkdir(mode=0o700, exist_ok=True)
        partial = self._folder / f"{os.getpid()}.partial"
        partial.write_text(session.model_dump_json())
        partial.replace(self._file(session_id))

    def forget_old(self) -> None:
        for file in self._folder.glob("*"):
            with suppress(FileNotFoundError):
                if time.time() - file.stat().st_mtime > KEPT_SECONDS:
                    file.unlink()

    def _file(self, session_id: str) -> Path:
        return self._folder / f"{hashlib.sha256(session_id.encode()).hexdigest()[:32]}.json"
