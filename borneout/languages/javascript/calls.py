"""The `test` and `describe` calls of a JavaScript or TypeScript file, found by matching brackets."""

import glob
import re
from collections.abc import Iterator
from dataclasses import dataclass

from borneout.languages.protocol import Definition

TESTS = frozenset({"test", "it", "xit", "xtest", "fit", "specify"})
SUITES = frozenset({"describe", "suite", "context", "xdescribe", "fdescribe"})

_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*|/\*.*?(?:\*/|\Z))|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[\w$]+|=>|\S""", re.DOTALL
)
_PATTERN = re.compile(r"/(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*\])+/")
_TEMPLATE_TEXT = re.compile(r"(?:[^`\\$]|\\.|\$(?!\{))*(`|\$\{)?", re.DOTALL)
_PLACEHOLDER = re.compile(r"%[psdifjo#$]|\$\{[^{}]*\}|\$[\w.]+")
_BEFORE_A_PATTERN = frozenset({*"(,=:[!&|?{;", "=>", "return"})


@dataclass(frozen=True)
class Token:
    text: str
    start: int
    end: int


def _tokens(source: str) -> Iterator[Token]:
    """A template is one token, with whatever is nested in it."""
    position, previous, template_start = 0, ";", 0
    templates: list[int] = []  # For each open `${`, how many braces are open inside it.
    while found := _TOKEN.search(source, position):
        start, position, text = found.start(), found.end(), found[0]
        if found["comment"]:
            continue
        if text == "/" and previous in _BEFORE_A_PATTERN and (pattern := _PATTERN.match(source, start)):
            position = pattern.end()
        elif text == "`" or (text == "}" and templates[-1:] == [0]):
            template_start = template_start if templates else start
            templates = templates[:-1] if text == "}" else templates
            rest = _TEMPLATE_TEXT.match(source, position)
            position = rest.end() if rest else len(source)
            templates += [0] if rest and rest[1] == "${" else []
            start = template_start
        elif templates and text in ("{", "}"):
            templates[-1] += 1 if text == "{" else -1
        previous = text
        if not templates:
            yield Token(source[start:position], start, position)


def definitions(source: str) -> Iterator[Definition]:
    tokens = list(_tokens(source))
    closers, opened = {}, []
    for index, token in enumerate(tokens):
        if token.text == "(":
            opened.append(index)
        elif token.text == ")" and opened:
            closers[opened.pop()] = index
    around: list[tuple[str, int]] = []
    last_call = -1
    for index, token in enumerate(tokens):
        if token.text not in TESTS and token.text not in SUITES:
            continue
        call = _titled_call(tokens, index + 1, closers)
        if call is None or call == last_call:
            continue
        last_call, end = call, closers[call]
        title = re.sub(r"\\(.)", r"\1", tokens[call + 1].text[1:-1])
        around = [(scope, until) for scope, until in around if until > index]
        pieces = _PLACEHOLDER.split(title)
        pattern = "*".join(map(glob.escape, pieces)) if len(pieces) > 1 else None
        yield Definition(title, tuple(scope for scope, _ in around), source[token.start : tokens[end].end], pattern)
        around.append((title, end))


def _titled_call(tokens: list[Token], index: int, closers: dict[int, int]) -> int | None:
    """Step over `.skip`, `.each([…])` and the like, to the bracket that opens a title and a body."""
    while index + 2 < len(tokens):
        if tokens[index].text == ".":
            index += 2
        elif tokens[index].text.startswith("`"):
            index += 1
        elif index not in closers:
            break
        elif tokens[index + 1].text[0] in "\"'`" and tokens[index + 2].text == ",":
            return index
        else:
            index = closers[index] + 1
    return None
