"""Grafting the test keys of one manifest onto another.

A graft that needs no merge is one of its two inputs, byte for byte. A key is a path of glob patterns, such as
`tool/pytest*`.
"""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from borneout.languages.projects.documents import Syntax, Table, at, strings, table
from borneout.languages.projects.trees import matches
from borneout.languages.protocol import Mixed, Role

Place = tuple[str, ...]


def places(document: Any, keys: Iterable[str]) -> list[Place]:
    return [place for key in keys for place in _places(document, key.split("/"))]


def is_member(folder: str, workspace: Table) -> bool:
    """Whether a workspace of Cargo or uv lists the folder. Their globs do not cross a slash."""
    members = tuple(glob for glob in strings(workspace, "members") if glob.count("/") == folder.count("/"))
    return matches(folder, members) and not matches(folder, tuple(strings(workspace, "exclude")))


def _places(document: Any, patterns: list[str]) -> Iterator[Place]:
    if not patterns:
        yield ()
        return
    for name, value in table(document).items():
        if fnmatchcase(name, patterns[0]):
            yield from ((name, *rest) for rest in _places(value, patterns[1:]))


def _remove(document: Table, place: Place) -> None:
    """Remove a key, and the tables that held nothing else."""
    parent = table(document, *place[:-1])
    parent.pop(place[-1], None)
    if not parent and len(place) > 1:
        _remove(document, place[:-1])


def _put(document: Table, place: Place, value: Any) -> None:
    for name in place[:-1]:
        if not isinstance(document.get(name), dict):
            document[name] = {}
        document = document[name]
    document[place[-1]] = value


def _without(document: Table, found: Iterable[Place]) -> Table:
    rest = copy.deepcopy(document)
    for place in found:
        _remove(rest, place)
    return rest


@dataclass(frozen=True)
class Manifest:
    syntax: Syntax
    tests: tuple[str, ...]
    lint: tuple[str, ...] = ()
    development: tuple[str, ...] = ()
    """The keys that list what only tests need."""
    targets: tuple[str, ...] = ()
    """Tables that declare code, which a graft never creates."""
    standalone: bool = True
    """Its test keys alone make a valid file."""

    def side(self, base: bytes | None, result: bytes | None) -> Role | Mixed:
        if self.syntax.parse(base) is None or self.syntax.parse(result) is None:
            return Role.HARNESS
        return Mixed(
            base_tests=self._graft(result, base, self.tests),
            result_tests=self._graft(base, result, self.tests),
            base_harness=self._graft(result, base, self.tests + self.lint),
        )

    def lend(self, content: bytes, result: bytes | None) -> bytes:
        """Add the result's development dependencies, and drop none: the base's code may need them."""
        document, lender = self.syntax.parse(content), self.syntax.parse(result)
        if document is None or lender is None:
            return content
        merged = copy.deepcopy(document)
        for place in places(lender, self.development):
            if self._has_target(document, place):
                _put(merged, place, at(lender, *place))
        return content if merged == document else self._dump(merged)

    def _graft(self, code: bytes | None, tests: bytes | None, keys: tuple[str, ...]) -> bytes | None:
        if code == tests or (code is None and not self.standalone):
            return code
        ours, theirs = self.syntax.parse(code) or {}, self.syntax.parse(tests) or {}
        old = {place: at(ours, *place) for place in places(ours, keys)}
        new = {place: at(theirs, *place) for place in places(theirs, keys)}
        if old == new:
            return code
        merged = _without(ours, old)
        if merged == _without(theirs, new):
            return tests
        for place, value in new.items():
            if self._has_target(ours, place):
                _put(merged, place, value)
        return code if merged == ours else self._dump(merged)

    def _has_target(self, document: Table, place: Place) -> bool:
        parents = (place[:length] for length in range(1, len(place)))
        return all(at(document, *parent) is not None for parent in parents if matches("/".join(parent), self.targets))

    def _dump(self, document: Table) -> bytes:
        return self.syntax.dumps(document).encode(errors="replace")
