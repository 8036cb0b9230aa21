"""What each file of a checkout is to hold once some commits' changes are merged with the user's own.

Files are compared in the form that git stores, so line endings and filters count as they do for git.
"""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from borneout.repository.git import Git, GitError, zero_ended
from borneout.repository.repository import SUBMODULE, Entry
from borneout.system.folders import has_plain_parents

_NO_MODE = "000000"
_OTHER = Entry("other", "")
"""A pipe, a socket, or a file with an unresolved conflict. It equals no entry of a tree."""


class FileEdit(NamedTuple):
    commit: str
    old: Entry | None
    new: Entry | None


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


def edits_of(git: Git, commits: Sequence[str]) -> dict[str, list[FileEdit]]:
    """Return, for each file, what each of `commits` does to it."""
    edits: dict[str, list[FileEdit]] = {}
    for commit in commits:
        options = ("-r", "-z", "--no-renames", "--ignore-submodules=none")
        words = git.fields("diff-tree", *options, f"{commit}^", commit)
        for facts, path in zip(words[::2], words[1::2], strict=True):
            old_mode, new_mode, old_blob, new_blob, _ = facts[1:].split()
            edits.setdefault(path, []).append(FileEdit(commit, _entry(old_mode, old_blob), _entry(new_mode, new_blob)))
    return edits


def checkout_outcome(git: Git, edits: dict[str, list[FileEdit]], scratch: Path) -> CheckoutOutcome:
    local, sparse = _local_entries(git, edits, scratch)
    outcome = CheckoutOutcome({}, [], set(), [])
    for path, steps in edits.items():
        merged = local.get(path)
        # The checkout may have an earlier run's result already, whose lines a later one changes again.
        done = next((n for n in range(len(steps), 0, -1) if _holds(git, merged, steps[n - 1], scratch)), 0)
        try:
            for edit in steps[done:]:
                merged = _merged(git, merged, edit, scratch)
        except _Collision:
            outcome.collisions.append(path)
            continue
        if merged == local.get(path):
            continue
        if any(entry and entry.mode == SUBMODULE for entry in (merged, local.get(path))):
            outcome.collisions.append(f"{path} (a submodule, which `apply` does not move)")
        outcome.entries[path] = merged
        outcome.commits.update(edit.commit for edit in steps[done:])
    outcome.sparse.extend(sparse & outcome.entries.keys())
    return outcome


def _local_entries(git: Git, paths: Collection[str], scratch: Path) -> tuple[dict[str, Entry], set[str]]:
    """Return what the checkout has at `paths`, ignored or not, and which of them a sparse checkout has left out."""
    root = git.cwd
    indexed = {path: facts for facts, path in _rows(git, "-t") if path in paths}
    reachable = [path for path in paths if has_plain_parents(root, path) and os.path.lexists(root / path)]
    files = [path for path in reachable if (root / path).is_symlink() or (root / path).is_file()]
    # A new index has no times and no flags, so git reads every file, and still knows its mode and its line endings.
    own = git.with_env(GIT_INDEX_FILE=scratch / "local")
    known = (f"{indexed[path][1]} {indexed[path][2]}\t{path}" for path in files if path in indexed)
    own("update-index", "-z", "--index-info", stdin=zero_ended(known))
    own("-c", "core.safecrlf=false", "update-index", "--add", "--replace", "-z", "--stdin", stdin=zero_ended(files))
    local = {path: Entry(facts[0], facts[1]) for facts, path in _rows(own)}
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


def _rows(git: Git, *options: str) -> list[tuple[list[str], str]]:
    rows = (row.partition("\t") for row in git.fields("ls-files", "-z", "--stage", *options))
    return [(facts.split(), path) for facts, _, path in rows]


def _holds(git: Git, local: Entry | None, edit: FileEdit, scratch: Path) -> bool:
    try:
        return _merged(git, local, edit, scratch) == local
    except _Collision:
        return False


def _merged(git: Git, local: Entry | None, edit: FileEdit, scratch: Path) -> Entry | None:
    if local in (edit.old, edit.new):
        return edit.new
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
