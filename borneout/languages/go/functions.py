"""The functions of a Go file, however it is laid out. Tree-sitter would lose those that follow newer syntax."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from borneout.languages.protocol import Definition

_COMMENT_OR_TEXT = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|`[^`]*`?|"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?""", re.DOTALL
)
_HEAD_OR_BRACE = re.compile(
    r"[{}]|\bfunc\b\s*+(?:\([^()]*?\b(?P<receiver>\w++)\s*+(?:\[[\w\s,]*+\]\s*+)?\)\s*+)?(?P<name>\w++)(?=\s*+[(\[])"
)
_BLANK_TO_THE_END = re.compile(r"[ \t\r]*+(?=[\n;]|\Z)")


@dataclass(frozen=True, kw_only=True)
class Function(Definition):
    """A method's receiver is its scope."""

    name_span: tuple[int, int]


def functions_in(text: str) -> Iterator[Function]:
    """A function starts a statement outside all braces, and ends with the statement that closes its own."""
    code = _COMMENT_OR_TEXT.sub(_blanked, text)
    head, depth, previous = None, 0, 0
    for token in _HEAD_OR_BRACE.finditer(code):
        if token["name"] and depth == 0:
            starts_a_statement = code[previous : token.start()].rstrip(" \t")[-1:] in ("", "\n", ";")
            head, previous = token if starts_a_statement else head, token.start()
        elif token[0] in "{}":
            depth = max(0, depth + (1 if token[0] == "{" else -1))
            if head and depth == 0 and (rest := _BLANK_TO_THE_END.match(code, token.end())):
                source = text[head.start() : rest.end()].rstrip()
                scopes = (head["receiver"],) if head["receiver"] else ()
                yield Function(head["name"], scopes, source, name_span=head.span("name"))
                head = None


def main_in(text: str) -> str:
    """Return the source of a file's `TestMain`, or nothing."""
    if "TestMain" not in text:
        return ""
    return "".join(function.source for function in functions_in(text) if function.name == "TestMain")


def _blanked(found: re.Match[str]) -> str:
    """A comment of several lines ends a statement, as a newline does."""
    return ("\n" if "\n" in found[0] else " ").ljust(len(found[0]))
