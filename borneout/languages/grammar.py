"""What a language's parser tells about a source file: what it does when it runs, and what it defines.

A file comes to a list of tokens that leaves out comments, annotations and layout.
Two files with the same tokens behave alike. The reverse does not hold, and nothing may rely on it.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pkgutil import resolve_name
from typing import Protocol

from tree_sitter import Language, Node, Parser

from borneout.languages.projects.documents import Syntax
from borneout.languages.projects.splices import Splice

WORD = re.compile(rb"[\w$]+")
TRAPS_ARMED = "/run/borneout/runners/running/armed"
"""The file that is there once a check's own command has begun. A service's sandbox never has it."""
TRAP_NOTES = "/run/borneout/runners/traps"
"""The folder in which a trapped function notes its entry, so that a test cannot hide the call by catching the error."""
TRAP_MESSAGE = "borneout made this changed function fail, to see whether a test runs it"


@dataclass(frozen=True)
class Import:
    """One imported name. It is left out of a comparison when only annotations use it."""

    name: bytes
    origin: bytes
    only_types: bool = False
    """It comes from a module that has nothing but types, so it is left out even when nothing uses it."""


Token = bytes | Import
Part = Node | Token


class Grammar(Protocol):
    stubs: tuple[str, ...] = ()
    """The names of files that hold nothing but annotations."""
    entry_points: Mapping[str, tuple[Syntax, tuple[str, ...]]] = {}
    """For each manifest, the keys that decide which of the product's code runs."""
    single_tuples: tuple[str, ...] = ()
    """The kinds of node in which a comma after a lone element has a meaning."""
    functions: tuple[str, ...] = ()
    """The kinds of node that are functions with a `body`."""
    marks: tuple[str, ...] = ()
    """The kinds of node that stand before a definition and belong to it, as a decorator does."""
    declarations: tuple[str, ...] = ()
    """The kinds of node inside a statement without which a function that uses their `name` does not compile."""

    def language(self, path: str) -> str:
        """The function that gives tree-sitter's grammar for a file, as `module:name`."""
        ...

    def product_part(self, content: bytes) -> bytes:
        """The file with spaces in place of the tests that it holds."""
        return content

    def is_directive(self, comment: Node, source: "Source") -> bool:
        """Whether a comment is an order to the compiler or the interpreter."""
        return False

    def parts(self, node: Node, source: "Source") -> Sequence[Part] | None:
        """What stands for a node among the tokens. None means its kind and its children."""
        return None

    def names(self, statement: Node) -> Iterable[bytes]:
        """The names that a statement of a file or a class defines or exports."""
        return ()

    def members(self, statement: Node) -> Iterable[Node]:
        """The statements inside a class or the like that define names of their own."""
        return ()

    def scope(self, node: Node) -> bytes:
        """The name that a node gives to the functions in it, if any."""
        named = (node.child_by_field_name(field) for field in ("name", "key", "property", "left"))
        return next((text(each) for each in named if each and each.end_byte - each.start_byte < 100), b"")

    def is_wiring(self, statement: Node) -> bool:
        """Whether a statement of a file only imports or exports what is defined elsewhere."""
        return False

    def traps(self, bodies: Sequence[Node], source: "Source") -> Iterable[Splice]:
        """The insertions that trap each of these bodies. The file must still compile.

        Until `TRAPS_ARMED` exists, a trap writes `TRAP_NOTES/elsewhere` and lets its function go on. After that, and
        where it can write nothing, as in a browser, it tries to write `TRAP_NOTES/in_check` and fails.
        """
        ...


@dataclass
class Source:
    """A file that parsed without an error."""

    path: str
    content: bytes
    grammar: Grammar
    root: Node
    annotated: list[bytes] = field(default_factory=list)
    """The words of the annotations that `tokens` has left out so far."""

    def erase(self, *annotations: Node | None) -> list[Part]:
        """Leave annotations out, and remember which names they use."""
        self.annotated.extend(word for node in annotations for word in WORD.findall(text(node)))
        return []

    def tokens(self, start: Node, without: Callable[[Node], bool] = lambda _: False) -> list[Token]:
        """The tokens of a node, less those of the nodes inside it that `without` picks."""
        found: list[Token] = []
        stack: list[Part] = [start]
        while stack:
            part = stack.pop()
            if isinstance(part, bytes | Import):
                found.append(part)
            elif part is start or not without(part):
                stack += reversed(self._parts(part))
        return found

    def _parts(self, node: Node) -> Sequence[Part]:
        if node.type.endswith("comment"):
            return [text(node).strip()] if self.grammar.is_directive(node, self) else []
        parts = self.grammar.parts(node, self)
        if parts is not None:
            return parts
        return self.group(node, node.children) if node.child_count else [text(node)]

    def group(self, node: Node, children: Sequence[Node], kind: str = "") -> list[Part]:
        """A node's kind around some of its children, less a trailing comma that means nothing."""
        code = [child for child in children if not child.is_extra]
        if code and code[-1].type in (")", "]", "}", ">"):
            code.pop()
        is_trailing = len(code) > 1 and code[-1].type == "," and code[-2].type not in (",", "[")
        if is_trailing and (node.type not in self.grammar.single_tuples or any(c.type == "," for c in code[:-1])):
            children = [child for child in children if child != code[-1]]
        return [f"\0<{kind or node.type}>".encode(), *children, b"\0</>"]


def parse(grammar: Grammar, path: str, content: bytes) -> Source | None:
    root = syntax_tree(grammar.language(path), grammar.product_part(content))
    return None if root.has_error else Source(path, content, grammar, root)


def syntax_tree(language: str, content: bytes) -> Node:
    """What does not parse becomes an error node, and the rest of the file is still read."""
    return Parser(_loaded(language)).parse(content).root_node


@cache
def _loaded(language: str) -> Language:
    """A grammar is loaded when it is first needed, since most runs need one at most."""
    return Language(resolve_name(language)())


def text(node: Node | None) -> bytes:
    return (node.text or b"") if node else b""


def field_text(node: Node, name: str) -> bytes:
    return text(node.child_by_field_name(name))


def descendants(node: Node) -> Iterator[Node]:
    """A node and the named nodes inside it, in the order of the source."""
    stack = [node]
    while stack:
        current = stack.pop()
        yield current
        stack += reversed(current.named_children)


def behave_alike(old: Source, new: Source) -> bool:
    """Whether two versions differ only in comments, layout, annotations and the imports that only annotations use."""
    versions = [source.tokens(source.root) for source in (old, new)]
    used = {token for tokens in versions for token in tokens if isinstance(token, bytes)}
    annotated = {*old.annotated, *new.annotated}

    def counts(token: Token) -> bool:
        return isinstance(token, bytes) or token.name in used or not (token.only_types or token.name in annotated)

    before, after = (list(filter(counts, tokens)) for tokens in versions)
    return before == after


def defined_names(source: Source) -> set[str]:
    """The names that a file defines. A member is spelt `Class.member`."""
    found: set[str] = set()
    queue: list[tuple[str, Node]] = [("", statement) for statement in source.root.named_children]
    for scope, statement in queue:
        names = [scope + name.decode(errors="replace") for name in source.grammar.names(statement)]
        found.update(names)
        queue += [(f"{name}.", member) for name in names[:1] for member in source.grammar.members(statement)]
    return found
