"""The `test` and `describe` calls of a JavaScript or TypeScript file.

They are found by matching the brackets among the parser's tokens, so syntax that it does not know hides none.
"""

import glob
import re
from collections.abc import Iterator

from tree_sitter import Node

from borneout.languages.grammar import syntax_tree, text
from borneout.languages.javascript.grammar import TSX, TYPESCRIPT
from borneout.languages.projects.trees import decode
from borneout.languages.protocol import Definition

TESTS_AND_SUITES = frozenset(b"test it xit xtest fit specify describe suite context xdescribe fdescribe".split())
STRINGS = ("string", "template_string")

_PLACEHOLDER = re.compile(r"%[psdifjo#$]|\$\{[^{}]*\}|\$[\w.]+")


def _tokens(source: bytes) -> Iterator[Node]:
    """A string is one token, with whatever is nested in it. TSX takes some casts and generics for tags."""
    root = syntax_tree(TSX, source)
    if root.has_error and not (as_typescript := syntax_tree(TYPESCRIPT, source)).has_error:
        root = as_typescript
    stack = [root]
    while stack:
        node = stack.pop()
        if node.child_count and node.type not in STRINGS:
            stack += reversed(node.children)
        elif node.type != "comment" and not node.is_missing:
            yield node


def definitions(source: bytes) -> Iterator[Definition]:
    source = decode(source).encode()
    tokens = list(_tokens(source))
    closers, opened = {}, []
    for index, token in enumerate(tokens):
        if token.type == "(":
            opened.append(index)
        elif token.type == ")" and opened:
            closers[opened.pop()] = index
    around: list[tuple[str, int]] = []
    last_call = -1
    for index, token in enumerate(tokens):
        if text(token) not in TESTS_AND_SUITES:
            continue
        call = _titled_call(tokens, index + 1, closers)
        if call is None or call == last_call:
            continue
        last_call, end = call, closers[call]
        title = re.sub(r"\\(.)", r"\1", decode(text(tokens[call + 1])[1:-1]))
        around = [(scope, until) for scope, until in around if until > index]
        pieces = _PLACEHOLDER.split(title)
        pattern = "*".join(map(glob.escape, pieces)) if len(pieces) > 1 else None
        written = decode(source[token.start_byte : tokens[end].end_byte])
        yield Definition(title, tuple(scope for scope, _ in around), written, pattern)
        around.append((title, end))


def _titled_call(tokens: list[Node], index: int, closers: dict[int, int]) -> int | None:
    """Step over `.skip`, `.each([…])` and the like, to the bracket that opens a title and a body."""
    while index + 2 < len(tokens):
        if tokens[index].type == ".":
            index += 2
        elif tokens[index].type == "template_string":
            index += 1
        elif index not in closers:
            break
        elif tokens[index + 1].type in STRINGS and tokens[index + 2].type == ",":
            return index
        else:
            index = closers[index] + 1
    return None
