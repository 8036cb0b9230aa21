"""A tree of files, indexed by folder in one pass and read at most once a file.

Folders are spelt as a check's `cwd` is: "." is the root.
"""

import fnmatch
import posixpath
import re
from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from borneout.repository.files import Files

P = ParamSpec("P")
T = TypeVar("T")

_WILDCARDS = frozenset("*?[")


def folder_of(path: str) -> str:
    return path.rpartition("/")[0] or "."


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def join(folder: str, path: str) -> str:
    return posixpath.normpath(f"{folder}/{path}")


def within(path: str, folder: str) -> str:
    return path if folder == "." else path.removeprefix(f"{folder}/")


def above(path: str) -> Iterator[str]:
    """Yield the folders that hold a path, nearest first."""
    while path != ".":
        path = folder_of(path)
        yield path


@cache
def _any_of(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """Most are a name, its start or its end. Those are compared as text, since compiling them is slow."""
    names = {pattern for pattern in patterns if _WILDCARDS.isdisjoint(pattern)}
    starts = tuple(pattern[:-1] for pattern in patterns if pattern[-1:] == "*" and _WILDCARDS.isdisjoint(pattern[:-1]))
    ends = tuple(pattern[1:] for pattern in patterns if pattern[:1] == "*" and _WILDCARDS.isdisjoint(pattern[1:]))
    plain = {*names, *(f"{start}*" for start in starts), *(f"*{end}" for end in ends)}
    rest = re.compile("|".join(fnmatch.translate(pattern) for pattern in patterns if pattern not in plain) or "(?!)")
    return lambda name: name in names or name.startswith(starts) or name.endswith(ends) or bool(rest.match(name))


def matches(name: str, patterns: tuple[str, ...]) -> bool:
    return _any_of(patterns)(name)


def ends_in(path: str, patterns: tuple[str, ...]) -> bool:
    """Whether the last parts of a path match a pattern, such as `pytest.ini` or `.cargo/config*`."""
    return matches(name_of(path), patterns) or matches(f"/{path}", _nested(patterns))


@cache
def _nested(patterns: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"*/{pattern}" for pattern in patterns if "/" in pattern)


def decode(content: bytes | None) -> str:
    return (content or b"").decode("utf-8-sig", "replace")


class Tree:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._contents: dict[str, bytes | None] = {}
        self.facts: dict[Hashable, Any] = {}

    @cached_property
    def folders(self) -> dict[str, set[str]]:
        """Return the names of the files in each folder, for every folder on the way to a file."""
        folders: dict[str, set[str]] = {".": set()}
        for path in self._files.paths:
            folder, _, name = path.rpartition("/")
            if folder and folder not in folders:
                for parent in above(path):
                    folders.setdefault(parent, set())
            folders[folder or "."].add(name)
        return folders

    @cached_property
    def _subfolders(self) -> dict[str, list[str]]:
        subfolders: dict[str, list[str]] = {}
        for folder in sorted(self.folders.keys() - {"."}):
            subfolders.setdefault(folder_of(folder), []).append(folder)
        return subfolders

    def names(self, folder: str) -> Collection[str]:
        return self.folders.get(folder, ())

    def find(self, folder: str, patterns: tuple[str, ...]) -> list[str]:
        """Return the files directly in a folder whose names match."""
        key = ("find", folder, patterns)
        if key not in self.facts:
            self.facts[key] = sorted(join(folder, name) for name in self.names(folder) if matches(name, patterns))
        return list(self.facts[key])

    def named(self, patterns: tuple[str, ...]) -> list[str]:
        """Return the files in any folder whose names match."""
        return sorted(path for path in self._files.paths if matches(name_of(path), patterns))

    def beneath(self, folder: str, prune: Callable[[str], bool] = lambda _: False) -> Iterator[str]:
        """Yield the files under a folder, shallowest first."""
        queue = [folder]
        for current in queue:
            prefix = "" if current == "." else f"{current}/"
            yield from (prefix + name for name in sorted(self.names(current)))
            queue += [subfolder for subfolder in self._subfolders.get(current, ()) if not prune(subfolder)]

    def has(self, path: str) -> bool:
        return name_of(path) in self.names(folder_of(path))

    def read(self, path: str) -> bytes | None:
        if path not in self._contents:
            self._contents[path] = self._files.read(path) if self.has(path) else None
        return self._contents[path]

    def text(self, path: str) -> str:
        return decode(self.read(path))

    def texts(self, paths: Collection[str]) -> dict[str, str]:
        self._files.preload(paths)
        return {path: self.text(path) for path in paths}

    def reading(self, contents: dict[str, bytes | None]) -> "Tree":
        """Return a tree that lists the same files, and reads these contents in place of their own."""
        tree = Tree(self._files)
        tree._contents = self._contents | contents
        return tree


def per_tree(function: Callable[Concatenate[Tree, P], T]) -> Callable[Concatenate[Tree, P], T]:
    """Remember a fact for as long as its tree lives."""

    def remembered(tree: Tree, /, *args: P.args, **kwargs: P.kwargs) -> T:
        key = (function, args, tuple(kwargs.items()))
        if key not in tree.facts:
            tree.facts[key] = function(tree, *args, **kwargs)
        return cast(T, tree.facts[key])

    return remembered


@dataclass(frozen=True)
class TreeDiff:
    base: Tree
    result: Tree
    paths: frozenset[str]

    def versions(self, path: str) -> tuple[bytes | None, bytes | None]:
        return self.base.read(path), self.result.read(path)

    def origin(self, path: str) -> Tree:
        """Return the tree that says what a file or folder is. The work cannot redefine one that the base has."""
        return self.base if self.base.has(path) or path in self.base.folders else self.result

    @cached_property
    def moves(self) -> dict[str, str]:
        """Return each end of a move to the other: a deleted and an added file that alone are the same module."""
        ends: dict[str, tuple[list[str], list[str]]] = {}
        for path in self.paths:
            if self.base.has(path) != self.result.has(path):
                stem, _, suffix = name_of(path).rpartition(".")
                module = name_of(folder_of(path)) if stem in ("mod", "__init__") else stem
                ends.setdefault(f"{module}.{suffix}", ([], []))[self.result.has(path)].append(path)
        pairs = [(old[0], new[0]) for old, new in ends.values() if len(old) == len(new) == 1]
        return dict(pairs) | {new: old for old, new in pairs}
