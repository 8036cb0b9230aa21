"""Changing many files of a checkout as one.

A change is a list of renames between the checkout and a folder inside it. Nothing is overwritten or deleted until all
of them are done, and undoing one takes no disk space. A journal in the git folder lists them before the first is made,
so that the next change can undo one that was killed.
"""

import json
import os
import secrets
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from borneout.acceptance.records.base import Record, Refusal
from borneout.repository.git import Git, GitError
from borneout.system.folders import has_plain_parents, remove

EMPTY_FOLDER = "empty folder"


class Move(Record):
    """One rename. Both paths are relative to the checkout's root."""

    source: str
    target: str
    state: str
    """What `state_of` must say of the thing, for it to be moved either way."""


class MoveJournal(Record):
    folder: str
    moves: tuple[Move, ...] = ()
    sparse: tuple[str, ...] = ()
    """The paths that a sparse checkout left out, and that git is to see from now on."""


def state_of(root: Path, path: str) -> str | None:
    """Describe what is at `path`, such that an edit changes the description and a rename does not."""
    if not (has_plain_parents(root, path) and os.path.lexists(root / path)):
        return None
    facts = os.lstat(root / path)
    if stat.S_ISDIR(facts.st_mode):
        return "folder" if os.listdir(root / path) else EMPTY_FOLDER
    return f"{facts.st_mode:o} {facts.st_size} {facts.st_mtime_ns}"


class Transaction:
    def __init__(self, git: Git, journal_file: Path) -> None:
        self.folder = f".borneout-apply-{secrets.token_hex(4)}"
        """In the checkout's root, so that it is on the same disk. It holds the new files, and then the old ones."""
        self._git = git
        self._journal_file = journal_file

    def begin(self) -> None:
        self._record(MoveJournal(folder=self.folder))
        (self._git.cwd / self.folder).mkdir(mode=0o700)
        (self._git.cwd / self.folder / ".gitignore").write_text("*\n")

    def carry_out(self, moves: Sequence[Move], sparse: Sequence[str], is_stopped: Callable[[], bool]) -> None:
        root = self._git.cwd
        self._record(MoveJournal(folder=self.folder, moves=tuple(moves), sparse=tuple(sparse)))
        for move in moves:
            if is_stopped():
                raise InterruptedError("It was interrupted.")
            if not _move(root, move.source, move.target, move.state):
                path = move.target if move.source.startswith(self.folder) else move.source
                raise FileExistsError(f"{path} changed meanwhile.")
        self._git.update_index("--no-skip-worktree", lines=sparse)
        self._record(MoveJournal(folder=self.folder))  # from here on, there is nothing to undo

    def settle(self) -> None:
        """Undo the moves that the journal lists, and clear up."""
        if not self._journal_file.exists():
            return
        root = self._git.cwd
        journal = MoveJournal.model_validate(json.loads(self._journal_file.read_bytes()))
        for move in reversed(journal.moves):
            _move(root, move.target, move.source, move.state)
        absent = [path for path in journal.sparse if state_of(root, path) is None]
        with suppress(GitError):  # the index is locked, in which case it was not changed either
            self._git.update_index("--skip-worktree", lines=absent)
        set_aside = (move for move in journal.moves if move.target.startswith(journal.folder))
        kept = [move for move in set_aside if state_of(root, move.target) not in (None, EMPTY_FOLDER)]
        if not kept:
            remove(root / journal.folder)
        self._journal_file.unlink()
        if kept:
            listed = "".join(f"\n  {move.source} is at {move.target}" for move in kept)
            raise Refusal(
                "An `apply` was cut short, and some files were edited before it could be undone. They stay as they "
                f"are, and their earlier versions are kept:{listed}\n"
                f"Take what you need, delete {journal.folder}, and apply again."
            )

    def _record(self, journal: MoveJournal) -> None:
        draft = self._journal_file.with_suffix(".draft")
        with draft.open("w") as file:
            json.dump(journal.model_dump(), file)  # the standard library keeps a name that is not UTF-8
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._journal_file)


@contextmanager
def transaction(git: Git) -> Iterator[Transaction]:
    """Hold a checkout for one change. One that was killed is undone first, and so is this one unless it is finished."""
    journal_file = _journal_file(git)
    change = Transaction(git, journal_file)
    try:
        with FileLock(journal_file.with_suffix(".lock"), timeout=60):
            change.settle()
            try:
                change.begin()
                yield change
            finally:
                change.settle()
    except Timeout:
        raise Refusal("Another `apply` is at work in this checkout. Wait for it to end.") from None


def undo_killed_change(git: Git) -> None:
    if _journal_file(git).exists():
        with transaction(git):
            pass


def _journal_file(git: Git) -> Path:
    return Path(git.text("rev-parse", "--absolute-git-dir"), "borneout-apply.json")


def _move(root: Path, source: str, target: str, state: str) -> bool:
    """Rename, if the source is as expected and nothing is at the target. Say whether that was so."""
    is_free = has_plain_parents(root, target) and (root / target).parent.is_dir() and not os.path.lexists(root / target)
    if not is_free or state_of(root, source) != state:
        return False
    os.rename(root / source, root / target)
    return True
