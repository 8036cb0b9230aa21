"""Making the functions that a change edited or added fail on entry, to see whether a test runs them.

A test that still passes then, and that entered none of them, does not depend on what the change does.
That holds only where the test cannot be about something else that changed, such as a constant or a data file.
So each other change is taken back, if it is an edited constant or has a file to itself. Otherwise no traps are set.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from borneout.languages.grammar import WORD, Import, Source, Token, defined_names, field_text, text
from borneout.languages.parsing import parsed
from borneout.languages.projects.sides import Edits
from borneout.languages.projects.splices import spliced
from borneout.languages.projects.trees import decode, name_of
from borneout.languages.registry import installer_of
from borneout.repository.files import Files

if TYPE_CHECKING:
    from tree_sitter import Node

Tokens = tuple[Token, ...]

_PROSE = re.compile(r""""[^"\n]*+"|'[^'\n]*+'|(?:^|\s)(?:#\s|//).*""", re.MULTILINE)
"""Strings and comments, in which a word such as a test's title has names nothing."""
_MARKS = ("decorator", "attribute_item")
"""What stands before a definition and belongs to it."""
_HOLDERS = ("pair", "field_definition", "public_field_definition")
"""What makes a member of the function that is its value."""
_NAMING_FIELDS = ("name", "key", "property", "left")


@dataclass(frozen=True)
class Traps:
    edits: Edits
    """Applied to the result, they give the trapped tree."""
    functions: tuple[str, ...]
    """The trapped functions, each as `path: name`."""


def traps_for(before: Files, result: Files, paths: Sequence[str], tests: str) -> Traps | None:
    """The traps for a change, or None where it has no changed function, or where the tests may be about its data.

    `tests` is the text of the tests that are to be tried.
    """
    edits: Edits = {}
    functions: list[str] = []
    added: set[str] = set()
    removed: set[str] = set()
    trapped_names: set[str] = set()
    for path in paths:
        old, new = before.read(path), result.read(path)
        sources = [parsed(path, content or b"") for content in (old, new)]
        if new is None or sources[0] is None or sources[1] is None:
            if not installer_of(path) or name_of(path) in tests:  # the result's code needs its dependencies
                edits[path] = old
            continue
        file = _ChangedFile(_Outline(sources[0]), _Outline(sources[1]))
        if file.changed and (restored := file.with_old_constants()):
            file = _ChangedFile(file.old, _Outline(restored))
        if old is not None and file.changes_data():
            if file.changed:
                return None
            edits[path] = old
            continue
        old_names, new_names = defined_names(sources[0]), defined_names(sources[1])
        added |= _outermost(new_names - old_names)
        removed |= _outermost(old_names - new_names)
        trapped_names |= {decode(word) for function in file.changed for word in WORD.findall(function.name)}
        functions += [f"{path}: {decode(function.name) or 'a function with no name'}" for function in file.changed]
        if file.changed:
            bodies = [function.body_node for function in file.changed]
            source = file.new.source
            edits[path] = spliced(source.content, source.grammar.traps(bodies, source))
    in_text, in_code = _words(tests), _words(_PROSE.sub(" ", tests))
    names_a_function = any(re.split(r"[ .]", function)[-1] in in_text for function in functions)
    is_about_data = in_text & (removed - trapped_names) or (in_code & (added - trapped_names) and not names_a_function)
    return Traps(edits, tuple(dict.fromkeys(functions))) if functions and not is_about_data else None


def _outermost(names: set[str]) -> set[str]:
    """A class that came or went stands for its members, whose names may be as common as `path`."""
    return {name.rpartition(".")[2] for name in names if name.rpartition(".")[0] not in names}


def _words(code: str) -> set[str]:
    return set(map(decode, WORD.findall(code.encode(errors="replace"))))


@dataclass(frozen=True)
class _Function:
    """A function, less the functions inside it, which count by themselves."""

    name: bytes
    """With the names of the definitions around it."""
    marks: Tokens
    head: Tokens
    body: Tokens
    body_node: "Node"


@dataclass(frozen=True)
class _Statement:
    """A statement at the top of a file, less its functions."""

    tokens: Tokens
    names: frozenset[str]
    holds_functions: bool
    node: "Node"


class _Outline:
    """One version of a file, split into its functions and the rest."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._of_functions: set[int] = set()
        found = list(self._function_nodes())
        self.functions = [self._function(*each) for each in found]
        self.statements = list(self._statements(sorted(body.start_byte for *_, body in found)))

    def _function_nodes(self) -> "Iterator[tuple[bytes, list[Node], Node, Node]]":
        stack: list[tuple[bytes, Node]] = [(b"", self.source.root)]
        while stack:
            scope, parent = stack.pop()
            marks: list[Node] = []
            for node in (each for each in parent.named_children if not each.is_extra):
                name = b".".join(filter(None, (scope, _own_name(node))))
                body = node.child_by_field_name("body")
                if body and node.type in self.source.grammar.functions:
                    holder = parent if parent.type in _HOLDERS else node
                    self._of_functions.update(each.id for each in (*marks, holder, node))
                    yield name, marks, node, body
                marks = [*marks, node] if node.type in _MARKS else []
                stack.append((name, node))

    def _function(self, name: bytes, marks: "list[Node]", node: "Node", body: "Node") -> _Function:
        inside = [child for child in node.children if child.type in _MARKS]
        is_curried = self._is_of_function(body)
        return _Function(
            name,
            marks=tuple(token for mark in (*marks, *inside) for token in self.source.tokens(mark)),
            head=tuple(self.source.tokens(node, without=lambda each: each == body)),
            body=() if is_curried else tuple(self.source.tokens(body, without=self._is_of_function)),
            body_node=body,
        )

    def _is_of_function(self, node: "Node") -> bool:
        return node.id in self._of_functions

    def _statements(self, bodies: Sequence[int]) -> Iterator[_Statement]:
        """`bodies` holds the place at which each function's body starts, in order."""
        grammar = self.source.grammar
        tokens: list[Token] = []
        for node in self.source.root.named_children:
            if not self._is_of_function(node):
                tokens += self.source.tokens(node, without=self._is_of_function)
            if node.type in _MARKS:
                continue
            if tokens and not grammar.is_wiring(node):
                holds_functions = bisect_left(bodies, node.start_byte) < bisect_left(bodies, node.end_byte)
                names = frozenset(map(decode, grammar.names(node)))
                yield _Statement(tuple(token for token in tokens if token != b","), names, holds_functions, node)
            tokens = []


def _own_name(node: "Node") -> bytes:
    if node.type == "impl_item":
        return field_text(node, "type")
    named = (node.child_by_field_name(field) for field in _NAMING_FIELDS)
    return next((text(each) for each in named if each and each.end_byte - each.start_byte < 100), b"")


class _ChangedFile:
    def __init__(self, old: _Outline, new: _Outline) -> None:
        self.old = old
        self.new = new
        known = {(each.name, each.head, each.body) for each in old.functions}
        self.changed = [each for each in new.functions if (each.name, each.head, each.body) not in known]

    def with_old_constants(self) -> Source | None:
        """The new version with each edited constant as it was. None where there is none."""
        old = {each.names: each for each in self.old.statements if each.names and not each.holds_functions}
        unchanged = {each.tokens for each in self.old.statements}
        splices = [
            (each.node.start_byte, each.node.end_byte, text(old[each.names].node))
            for each in self.new.statements
            if not each.holds_functions and each.names in old and each.tokens not in unchanged
        ]
        return parsed(self.new.source.path, spliced(self.new.source.content, splices)) if splices else None

    def changes_data(self) -> bool:
        """Whether a test can see the change without entering a changed function or using a new name."""
        return self._changes_a_head() or self._changes_a_statement() or self._changes_an_import()

    def _changes_a_head(self) -> bool:
        """A decorator may answer in its function's place, and a signature may refuse a call."""
        marks = {(each.name, each.marks) for each in self.old.functions}
        names = {name for name, _ in marks}
        bodies = {(each.name, each.body) for each in self.old.functions}
        is_marked = any(each.name in names and (each.name, each.marks) not in marks for each in self.new.functions)
        return is_marked or bool(self.changed and all((each.name, each.body) in bodies for each in self.changed))

    def _changes_a_statement(self) -> bool:
        """Whether a statement was edited, or one came or went that defines neither a name nor a function."""
        old = {(each.tokens, each.names) for each in self.old.statements}
        new: dict[Tokens, set[str]] = {}
        for each in self.new.statements:
            new.setdefault(each.tokens, set()).update(each.names)
        before, after = defined_names(self.old.source), defined_names(self.new.source)
        gone = (each for each in self.old.statements if each.tokens not in new or each.names - new[each.tokens])
        come = (each for each in self.new.statements if (each.tokens, each.names) not in old)
        if any(not each.names or each.names & after for each in gone):
            return True
        return any(not each.holds_functions and (not each.names or each.names & before) for each in come)

    def _changes_an_import(self) -> bool:
        """Whether a name that the old code used now comes from somewhere else, or is no longer missing."""
        old, new = (set(source.tokens(source.root)) for source in (self.old.source, self.new.source))
        return any(isinstance(token, Import) and token.name in old for token in new - old)
