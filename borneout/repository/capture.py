"""Turning a working folder into a git tree, by way of an index that is the controller's own."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath

from borneout.repository.git import Git, zero_ended
from borneout.repository.secret_files import is_secret_file
from borneout.system.folders import has_plain_parents, is_plain_file

NEVER_KEPT = ("__pycache__/", "*.pyc", "node_modules/", ".venv/")
"""Ignored whatever the repository says: bytecode can contradict its source, and the others hold the runner."""
DEPENDENCY_FOLDERS = (".venv", "venv", "node_modules")

_CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".nyc_output", ".turbo"}
_EMPTY_BLOB_OF = ("hash-object", "-w", "--stdin")


@dataclass(frozen=True)
class Captured:
    tree: str
    folders: tuple[str, ...]
    """The ignored ones, caches aside."""
    files: tuple[str, ...]


def capture(git: Git, *, agents: bool, without: Collection[str] = (), indexed: str | None = None) -> Captured:
    """Bring `git`'s index, whose tree may be known as `indexed`, up to date with its folder.

    In an agent's folder, a nested repository is work like any other, unless it is a worktree, and no submodule is
    entered, since git would read its configuration. In the user's, a nested repository and an untracked secret file
    count as ignored.
    """
    submodules = f"--ignore-submodules={'all' if agents else 'dirty'}"
    is_worktree = cache(lambda folder: _is_worktree(git.cwd / folder))
    while True:
        rows = git.fields("status", "--porcelain", "-z", "-uall", "--ignored=matching", "--no-renames", submodules)
        nested = [row[3:] for row in rows if row.startswith("??") and row.endswith("/")]
        entered = [path for path in nested if agents and not is_worktree(Path(path))]
        if not entered:
            break
        # git looks inside a repository once the index has an entry there. The next pass drops the entry.
        blob, indexed = git.text(*_EMPTY_BLOB_OF), None
        git.update_index("--index-info", lines=(f"100644 {blob}\t{path}.entry" for path in entered))

    ignored, gone, changed = set(nested), list[str](), list[str]()
    for state, path in ((row[:2], row[3:]) for row in rows if row[1] != " " and row[3:] not in nested):
        if state == "!!":
            ignored.add(path)
        elif state == "??" and (folder := _never_kept(path)):
            ignored.add(folder)
        elif state == "??" and agents and (worktree := next(filter(is_worktree, Path(path).parents[:-1]), None)):
            ignored.add(f"{worktree}/")
        elif state == "??" and not agents and is_secret_file(git.cwd / path):
            ignored.add(path)
        elif path not in without:
            (gone if state[1] == "D" and "U" not in state else changed).append(path)
    git.update_index("--force-remove", lines=gone)
    git.update_index("--add", "--remove", "--replace", lines=changed)
    if new_rules := agents and any(row.endswith(".gitignore") and row[:2] != "!!" for row in rows):
        # An earlier capture may have taken in a file that the agent has ignored since.
        git.update_index("--force-remove", lines=ignored_among(git, (row[3:] for row in rows if row[0] == "A")))
    tree = indexed if indexed and not (gone or changed or new_rules) else git.text("write-tree")
    kept = [path for path in _folded(git, ignored) if not is_cache(path)]
    folders = tuple(path[:-1] for path in kept if path.endswith("/"))
    return Captured(tree, folders, tuple(path for path in kept if not path.endswith("/")))


def is_environment(path: Path) -> bool:
    return path.name in DEPENDENCY_FOLDERS or os.path.exists(path / "pyvenv.cfg")


def is_cache(path: str) -> bool:
    """Say whether a tool makes this file again by itself."""
    return path.endswith(".pyc") or not _CACHES.isdisjoint(path.split("/"))


def ignored_among(git: Git, paths: Iterable[str]) -> set[str]:
    """Return the paths that the ignore rules match, whether or not they are in the index."""
    asking = git.with_env(GIT_LITERAL_PATHSPECS="0")  # check-ignore takes no pathspec magic, not even this
    there = zero_ended(f"./{path}" for path in paths if has_plain_parents(git.cwd, path))
    found = asking.fields("check-ignore", "--no-index", "-z", "--stdin", stdin=there, ok=(0, 1)) if there else ()
    return {path.removeprefix("./") for path in found}


def _is_worktree(folder: Path) -> bool:
    pointer = folder / ".git"
    if not is_plain_file(pointer):
        return False
    with pointer.open("rb") as file:
        return b"/.git/worktrees/" in file.read(4096)


def _never_kept(path: str) -> str | None:
    parts = path.split("/")
    for depth, part in enumerate(parts[:-1], 1):
        if f"{part}/" in NEVER_KEPT:
            return "/".join(parts[:depth]) + "/"
    return path if path.endswith(".pyc") else None


def _folded(git: Git, ignored: set[str]) -> list[str]:
    """A folder that ignores all of itself from inside, as a virtual environment does, is one entry."""
    candidates = {path.removesuffix(".gitignore") for path in ignored if path.endswith("/.gitignore")}
    whole = {folder for folder in candidates if not git("--literal-pathspecs", "ls-files", "--", folder)}
    paths = ignored | whole
    return sorted(path for path in paths if not any(f"{parent}/" in paths for parent in PurePosixPath(path).parents))
