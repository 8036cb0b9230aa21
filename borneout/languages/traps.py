"""Making the functions that a change edited or added fail on entry, to see whether a test runs them.

Every other part of the change is taken back, but for its comments and the new names that its functions need. So a test
that still passes, and that entered no trap, does not depend on what the change does.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from borneout.languages.grammar import WORD, Source, Token, behave_alike, text
from borneout.languages.projects.sides import Edits
from borneout.languages.projects.splices import spliced
from borneout.languages.projects.trees import decode, name_of
from borneout.languages.registry import installer_of, parsed
from borneout.languages.taking_back import TakingBack, is_function
from borneout.repository.files import Files

_PROSE = re.compile(rb""""[^"\n]*+"|'[^'\n]*+'|(?:^|\s)(?:#\s|//).*""", re.MULTILINE)
"""Strings and comments, in which a word such as a test's title has names nothing."""


@dataclass(frozen=True)
class Traps:
    edits: Edits
    """Applied to the result, they give the trapped tree."""
    functions: tuple[str, ...]
    """The trapped functions, each as `path: name`. With none, the tree keeps only the change's comments."""


@dataclass(frozen=True)
class NoTraps:
    why: str


@dataclass(frozen=True)
class _Function:
    """A function, less the functions inside it, which count by themselves."""

    name: bytes
    """With the names of the definitions around it."""
    head: tuple[Token, ...]
    body: tuple[Token, ...]
    node: Node


def only_comments_changed(before: Files, result: Files, paths: Sequence[str]) -> bool:
    """Whether each of the files is source in which nothing changed but comments, docstrings and layout."""
    versions = [(path, before.read(path), result.read(path)) for path in paths]
    return bool(paths) and all(old != new and _same_code(path, old, new) for path, old, new in versions)


def traps_for(before: Files, result: Files, paths: Sequence[str], tests: str) -> Traps | NoTraps:
    """Return the traps for a change. `tests` is the text of the tests that are to be tried."""
    sources: dict[str, tuple[Source, Source]] = {}
    for path in paths:
        content = result.read(path)
        if content is not None and (old := parsed(path, before.read(path) or b"")) and (new := parsed(path, content)):
            sources[path] = old, new
    changed = {path: _changed_functions(*versions) for path, versions in sources.items()}
    in_tests = set(WORD.findall(tests.encode(errors="replace")))
    tested = _tested_names(changed.values(), tests.encode(errors="replace"))
    has_functions = any(changed.values())
    uses = Counter(word for _, new in sources.values() if has_functions for word in WORD.findall(new.content))
    # The result's functions need its dependencies.
    kept = {path for path in paths if installer_of(path) and name_of(path) not in tests and has_functions}
    edits: Edits = {path: before.read(path) for path in paths if path not in kept}
    functions: list[str] = []
    keeps_comments = False
    for path, (old, new) in sources.items():
        known = tested | {name for name, _ in _declared(old)}
        staying = [node for name, node in _declared(new) if name not in known and (changed[path] or uses[name] > 1)]
        places = sorted(node.start_byte for node in (*staying, *(function.node for function in changed[path])))
        undone = TakingBack(old, new, places, lambda name: name.rpartition(b".")[2] in in_tests).content()
        if (source := parsed(path, undone)) and (has_functions or _same_code(path, old.content, undone)):
            trapped = _changed_functions(old, source)
            functions += [f"{path}: {decode(function.name) or 'a function with no name'}" for function in trapped]
            bodies = [body for function in trapped if (body := function.node.child_by_field_name("body"))]
            edits[path] = spliced(undone, source.grammar.traps(bodies, source) if bodies else ())
            keeps_comments |= text(source.root).split() != text(old.root).split()
    if functions or keeps_comments:
        return Traps(edits, tuple(dict.fromkeys(functions)))
    if unread := [path for path in paths if path not in sources and result.read(path) is not None]:
        return NoTraps(f"no function changed in a file that can be parsed, and {unread[0]} cannot be")
    return NoTraps("no function changed")


def _same_code(path: str, before: bytes | None, after: bytes | None) -> bool:
    old, new = (None if content is None else parsed(path, content) for content in (before, after))
    return old is not None and new is not None and behave_alike(old, new) and old.annotated == new.annotated


def _tested_names(changed: Iterable[Sequence[_Function]], tests: bytes) -> set[bytes]:
    """The words of the tests' code. Tests that name a changed function are taken to be about that."""
    functions = {function.name.rpartition(b".")[2] for each in changed for function in each}
    return set(WORD.findall(_PROSE.sub(b" ", tests))) if functions.isdisjoint(WORD.findall(tests)) else set()


def _declared(source: Source) -> Iterator[tuple[bytes, Node]]:
    """The names that a file's statements define, and the fields and the like that a compiler asks for."""
    grammar = source.grammar
    stack = [(node, True) for node in source.root.named_children if not grammar.is_wiring(node)]
    while stack:
        node, is_statement = stack.pop()
        names = [*grammar.names(node)] if is_statement else []
        names += [grammar.scope(node)] if node.type in grammar.declarations else []
        yield from ((name, node) for name in names)
        if not is_function(node, source):
            stack += [(child, False) for child in node.named_children]


def _changed_functions(old: Source, new: Source) -> list[_Function]:
    """A signature may refuse a call before any trap is reached, so a file in which only those changed has none."""
    same = set(map(text, old.root.children)) & set(map(text, new.root.children))
    before = list(_functions(old, same))
    bodies = {(each.name, each.body) for each in before}
    known = {(each.name, each.head, each.body) for each in before}
    changed = [each for each in _functions(new, same) if (each.name, each.head, each.body) not in known]
    return [] if all((each.name, each.body) in bodies for each in changed) else changed


def _functions(source: Source, same: set[bytes]) -> Iterator[_Function]:
    """The functions of a file, but for those in the statements that both versions have."""

    def is_nested(node: Node) -> bool:
        return is_function(node, source) or node.type in source.grammar.marks

    stack = [(b"", node) for node in source.root.named_children if text(node) not in same]
    for scope, node in stack:
        name = b".".join(filter(None, (scope, source.grammar.scope(node))))
        if is_function(node, source) and (body := node.child_by_field_name("body")):
            head = source.tokens(node, without=body.__eq__)
            inside = () if is_function(body, source) else source.tokens(body, without=is_nested)
            yield _Function(name, tuple(head), tuple(inside), node)
        stack += [(name, child) for child in node.named_children]
