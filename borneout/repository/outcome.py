"""What each file of a checkout is to hold once some commits' changes are merged with the user's own.

Files are compared in the form that git stores, so line endings and filters count as they do for git.
"""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from borneout.repository.git import Git, GitError, zero_ended
from borneout.repository.repository import SUBMODULE, Entry, indexed_entries
from borneout.system.folders import has_plain_parents

_NO_MODE = "000000"
_OTHER = Entry("other", "")
"""A pipe, a socket, or a file with an unresolved conflict. It equals no entry of a tree."""


class FileEdit(NamedTuple):
    old: Entry | None
    new: Entry | None


class Start(NamedTuple):
    """A version of a file that the checkout may have, and the commits that it then lacks."""

    entry: Entry | None
    lacking: tuple[str, ...]


class FileHistory(NamedTuple):
    starts: list[Start]
    """The base's version comes first, and then those of earlier results."""
    final: Entry | None


class CheckoutOutcome(NamedTuple):
    entries: dict[str, Entry | None]
    """The files that are to change. None deletes one."""
    collisions: list[str]
    commits: set[str]
    """Those that bring something which the checkout lacks."""
    sparse: list[str]
    """The files among `entries` that a sparse checkout has left out."""


class _Collision(Exception):
    pass


def histories_of(git: Git, commits: Sequence[str], replaced: Sequence[str] = ()) -> dict[str, FileHistory]:
    """Return the versions of each file that `commits` change, one on top of another.

    `replaced` names the results whose place the last commit takes. The checkout was given them earlier.
    """
    histories: dict[str, FileHistory] = {}
    for commit in commits:
        for path, edit in _edits_of(git, commit):
            earlier = histories[path].starts if path in histories else []
            starts = [Start(start.entry, (*start.lacking, commit)) for start in earlier]
            histories[path] = FileHistory([*starts, Start(edit.old, (commit,))], edit.new)
    for commit in replaced:
        differing = set(git.fields("diff-tree", "-r", "-z", "--name-only", f"{commit}^", commits[-1]))
        for path, edit in _edits_of(git, commit):
            if path not in differing:  # the last commit has the file as it was before this one
                histories.setdefault(path, FileHistory([Start(edit.old, (commits[-1],))], edit.old))
            if path in histories and any(start.entry == edit.old for start in histories[path].starts):
                histories[path].starts.append(Start(edit.new, (commits[-1],)))
    return histories


def checkout_outcome(git: Git, histories: dict[str, FileHistory], scratch: Path) -> CheckoutOutcome:
    local, sparse = _local_entries(git, histories, scratch)
    outcome = CheckoutOutcome({}, [], set(), [])
    for path, history in histories.items():
        merged = local.get(path)
        commits: set[str] = set()
        try:
            # The first merge takes back what a later run dropped. The second brings all that the base lacks.
            for start in dict.fromkeys([_nearest(git, merged, history.starts), history.starts[0]]):
                before, merged = merged, _merged(git, merged, FileEdit(start.entry, history.final), scratch)
                commits.update(start.lacking if merged != before else ())
        except _Collision:
            outcome.collisions.append(path)
            continue
        if merged == local.get(path):
            continue
        if any(entry and entry.mode == SUBMODULE for entry in (merged, local.get(path))):
            outcome.collisions.append(f"{path} (a submodule, which `apply` does not move)")
        outcome.entries[path] = merged
        outcome.commits.update(commits)
    outcome.sparse.extend(sparse & outcome.entries.keys())
    return outcome


def _edits_of(git: Git, commit: str) -> Iterator[tuple[str, FileEdit]]:
    words = git.fields("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", f"{commit}^", commit)
    for facts, path in zip(words[::2], words[1::2], strict=True):
        old_mode, new_mode, old_blob, new_blob, _ = facts[1:].split()
        yield path, FileEdit(_entry(old_mode, old_blob), _entry(new_mode, new_blob))


def _nearest(git: Git, local: Entry | None, starts: Sequence[Start]) -> Start:
    """Return the version from which the checkout's differs in the fewest lines, and of equal ones the earliest."""
    for start in starts:
        if start.entry == local or len(starts) == 1:
            return start
    lines = _lines(git, local)
    versions = {start: _lines(git, start.entry) for start in starts}
    return min(starts, key=lambda start: (lines - versions[start]).total() + (versions[start] - lines).total())


def _lines(git: Git, entry: Entry | None) -> Counter[bytes]:
    return Counter(git("cat-file", "blob", entry.blob).splitlines() if entry and entry.mode.startswith("100") else ())


def _local_entries(git: Git, paths: Collection[str], scratch: Path) -> tuple[dict[str, Entry], set[str]]:
    """Return what the checkout has at `paths`, ignored or not, and which of them a sparse checkout has left out."""
    root = git.cwd
    indexed = {path: facts for facts, path in git.rows("ls-files", "-z", "--stage", "-t") if path in paths}
    reachable = [path for path in paths if has_plain_parents(root, path) and os.path.lexists(root / path)]
    files = [path for path in reachable if (root / path).is_symlink() or (root / path).is_file()]
    # A new index has no times and no flags, so git reads every file, and still knows its mode and its line endings.
    own = git.with_env(GIT_INDEX_FILE=scratch / "local")
    known = (f"{indexed[path][1]} {indexed[path][2]}\t{path}" for path in files if path in indexed)
    own.update_index("--index-info", lines=known)
    own("-c", "core.safecrlf=false", "update-index", "--add", "--replace", "-z", "--stdin", stdin=zero_ended(files))
    local = indexed_entries(own)
    for path in set(reachable) - set(files):
        if (root / path / ".git").exists():
            local[path] = Entry(SUBMODULE, Git.of_user(root / path, git.env).text("rev-parse", "HEAD", ok=(0, 128)))
        elif not (root / path).is_dir():
            local[path] = _OTHER
    skipped = {path for path, facts in indexed.items() if facts[0] == "S"}
    sparse = skipped.difference(reachable)
    local |= {path: Entry(indexed[path][1], indexed[path][2]) for path in sparse}
    local |= {path: _OTHER for path, facts in indexed.items() if facts[3] != "0"}
    return local, sparse


def _merged(git: Git, local: Entry | None, edit: FileEdit, scratch: Path) -> Entry | None:
    if local in (edit.old, edit.new):
        return edit.new
    if edit.old == edit.new:
        return local
    if not (local and edit.old and edit.new and all(e.mode.startswith("100") for e in (local, edit.old, edit.new))):
        raise _Collision
    mode = local.mode if edit.new.mode == edit.old.mode else edit.new.mode
    if edit.new.blob == edit.old.blob:
        return Entry(mode, local.blob)
    if local.blob in (edit.old.blob, edit.new.blob):
        return Entry(mode, edit.new.blob)
    return Entry(mode, _merged_text(git, (local.blob, edit.old.blob, edit.new.blob), scratch))


def _merged_text(git: Git, blobs: tuple[str, str, str], scratch: Path) -> str:
    files = [scratch / name for name in ("ours", "base", "theirs")]
    for blob, file in zip(blobs, files, strict=True):
        file.write_bytes(git("cat-file", "blob", blob))
    try:
        merged = git("merge-file", "-p", "-q", *files)
    except GitError:  # the same lines have changed, or the file is not text
        raise _Collision from None
    return git.text("hash-object", "-w", "--no-filters", "--stdin", stdin=merged)


def _entry(mode: str, blob: str) -> Entry | None:
    return None if mode == _NO_MODE else Entry(mode, blob)
