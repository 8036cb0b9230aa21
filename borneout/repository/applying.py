"""Bringing commits' changes into a checkout's working files, whole or not at all.

The whole outcome is worked out, and every new file is written, before anything of the user's is touched.
"""

import os
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from borneout.acceptance.records.base import Refusal
from borneout.repository.capture import is_cache
from borneout.repository.git import Git, GitError, zero_ended
from borneout.repository.moves import EMPTY_FOLDER, Move, state_of, transaction
from borneout.repository.outcome import checkout_outcome, histories_of
from borneout.repository.repository import Entry
from borneout.system.folders import has_plain_parents, is_plain_file, is_plain_folder

MAX_LISTED = 20


class Collides(Refusal):
    """The checkout has changes, or other files, where the result has its own."""

    def __init__(self, paths: Sequence[str]) -> None:
        super().__init__(f"The result collides with the checkout in {listed(paths)}, so nothing was applied.")


def listed(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - MAX_LISTED} more" if len(paths) > MAX_LISTED else ""
    return ", ".join(sorted(paths)[:MAX_LISTED]) + more


def apply_commits(
    git: Git,
    commits: Sequence[str],
    *,
    replaced: Sequence[str] = (),
    barred: Mapping[str, str] = {},
    is_stopped: Callable[[], bool] = lambda: False,
) -> set[str]:
    """Merge what each commit changes, oldest first, into the working files. Return those that brought something.

    `replaced` names the results that the last commit continues. What it dropped of them is taken back.
    `barred` gives the refusal for each commit that the checkout must hold already.
    """
    root = git.cwd
    try:
        with transaction(git) as change:
            histories = histories_of(git, commits, replaced)
            states = {path: state_of(root, path) for path in histories}  # first, so that any later edit is noticed
            outcome = checkout_outcome(git, histories, root / change.folder)
            if outcome.collisions:
                raise Collides(outcome.collisions)
            for commit in outcome.commits & barred.keys():
                raise Refusal(barred[commit])
            _write_new_files(git, {path: entry for path, entry in outcome.entries.items() if entry}, change.folder)
            moves = _Plan(root, change.folder, outcome.entries, states).moves()
            change.carry_out(moves, outcome.sparse, is_stopped)
    except (OSError, GitError) as error:
        raise Refusal(f"Nothing was applied: {error}\nMend that, and apply again.") from None
    return outcome.commits


def _write_new_files(git: Git, entries: Mapping[str, Entry], folder: str) -> None:
    """Write the files under `folder`, as git would check them out in the root."""
    if not entries:
        return
    # Git would obey the result's attributes under their own name, and they must not choose among the user's filters.
    names = {path: f"{path}{folder}" if path.endswith(".gitattributes") else path for path in entries}
    own = git.with_env(GIT_INDEX_FILE=git.cwd / folder / "index")
    rows = (f"{entry.mode} {entry.blob}\t{names[path]}" for path, entry in entries.items())
    own.update_index("--index-info", lines=rows)
    own("checkout-index", "-z", "--stdin", f"--prefix={folder}/new/", stdin=zero_ended(names.values()))
    new = git.cwd / folder / "new"
    for path, name in names.items():
        if name != path:
            (new / name).rename(new / path)
        _keep_permissions(git.cwd, path, new / path)


def _keep_permissions(root: Path, path: str, new: Path) -> None:
    """Give a new file the permissions of the one that it replaces, but for the right to run it."""
    old = root / path
    if has_plain_parents(root, path) and is_plain_file(old) and not new.is_symlink():
        mode = stat.S_IMODE(old.stat().st_mode)
        is_program = bool(new.stat().st_mode & stat.S_IXUSR)
        if is_program != bool(mode & stat.S_IXUSR):
            mode = mode | (mode & 0o444) >> 2 if is_program else mode & ~0o111
        new.chmod(mode)


class _Plan:
    """The renames that take the old files out, and then put the new ones in."""

    def __init__(
        self, root: Path, folder: str, entries: Mapping[str, Entry | None], states: Mapping[str, str | None]
    ) -> None:
        self._root = root
        self._folder = folder
        self._written = sorted(path for path, entry in entries.items() if entry)
        self._leaving = {path: state for path in entries if (state := states[path]) and not self._is_folder(path)}
        """Each path that is set aside, with its state. A folder comes after what is in it."""
        self._in_the_way: list[str] = []

    def moves(self) -> list[Move]:
        needed = {parent for path in self._written for parent in _parents(path)}
        emptied = {parent for path in self._leaving for parent in _parents(path)} - needed
        for path in filter(self._is_folder, self._written):
            self._clear(path)
        for path in sorted(emptied, reverse=True):
            if all(f"{path}/{name}" in self._leaving for name in os.listdir(self._root / path)):
                self._leaving.setdefault(path, EMPTY_FOLDER)
        missing = sorted(path for path in needed if not self._is_folder(path))
        self._in_the_way += [path for path in missing if state_of(self._root, path) and path not in self._leaving]
        if self._in_the_way:
            raise Collides([f"{path} (in the way)" for path in self._in_the_way])
        return [*self._out(), *self._in(missing)]

    def _clear(self, folder: str) -> None:
        """Set aside a folder that is to become a file. Caches go with it, and anything else is in the way."""
        for name in os.listdir(self._root / folder):
            path = f"{folder}/{name}"
            if self._is_folder(path):
                self._clear(path)
            elif is_cache(path):
                self._leaving.setdefault(path, state_of(self._root, path) or "")
            elif path not in self._leaving:
                self._in_the_way.append(path)
        self._leaving[folder] = EMPTY_FOLDER

    def _out(self) -> Iterator[Move]:
        for number, (path, state) in enumerate(self._leaving.items()):
            yield Move(source=path, target=f"{self._folder}/old-{number}", state=state)

    def _in(self, missing_folders: Sequence[str]) -> Iterator[Move]:
        for number, path in enumerate(missing_folders):
            source = f"{self._folder}/folder-{number}"
            (self._root / source).mkdir()
            yield Move(source=source, target=path, state=EMPTY_FOLDER)
        for path in self._written:
            source = f"{self._folder}/new/{path}"
            yield Move(source=source, target=path, state=state_of(self._root, source) or "")

    def _is_folder(self, path: str) -> bool:
        return has_plain_parents(self._root, path) and is_plain_folder(self._root / path)


def _parents(path: str) -> list[str]:
    return [str(parent) for parent in PurePosixPath(path).parents[:-1]]
