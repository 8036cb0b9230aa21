"""Words to arguments, in bash's order: braces, tilde, variables, splitting. Globs are left for the replay."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from borneout.shell.state import UNKNOWN, ShellState
from borneout.shell.syntax import Computed, Parameter, Part, Text, Word

MAX_BRACE_WORDS = 256
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\[[^=]*\])?(\+?)=", re.ASCII)
_RANGE = re.compile(r"(-?\d{1,9})\.\.(-?\d{1,9})(?:\.\.-?(\d{1,9}))?|([a-z]\.\.[a-z]|[A-Z]\.\.[A-Z])", re.ASCII)


@dataclass(frozen=True)
class Field:
    text: str
    glob: str | None = None


def assignment(word: Word) -> tuple[str, Word] | None:
    """The name and value of `NAME=value` or `NAME+=value`."""
    match word:
        case (Text(text, False), *rest) if found := _ASSIGNMENT.match(text):
            before: Word = (Computed(),) if found[2] else (Parameter(found[1], True),) if found[3] else ()
            return found[1], (*before, Text(text[found.end() :], False), *rest)
    return None


@dataclass(frozen=True)
class Expander:
    state: ShellState
    compute: Callable[[Computed], str]
    spend: Callable[[int], None]
    """Told the size of all text that is made, so that it can stop a command that doubles itself."""

    def fields(self, word: Word) -> list[Field]:
        if assignment(word):
            word = self._tildes(word, r"(?:^\w+=|:)")
        return [field for each in _braces(word, self.spend) for field in self._split(self._tildes(each, "^"))]

    def text(self, word: Word) -> str:
        return "".join(piece.text for part in word for piece in self._pieces(part, "") if piece)

    def value(self, name: str, word: Word) -> str:
        """In `X=more:$X`, an X that was not inherited is empty."""
        parts = self._tildes(word, "(?:^|:)")
        return "".join(piece.text for part in parts for piece in self._pieces(part, name) if piece)

    def _tildes(self, word: Word, before: str) -> Word:
        parts: list[Part] = []
        for index, part in enumerate(word):
            if not (isinstance(part, Text) and not part.quoted and "~" in part.text):
                parts.append(part)
                continue
            at = 0
            start = before if index == 0 else before.replace("^", "(?!)")
            for found in re.finditer(
                start + r"(~[\w+-]*)(?=[/:]" + ("|$)" if index == len(word) - 1 else ")"), part.text
            ):
                home = Parameter("HOME", True) if found[1] == "~" else Computed(True)
                parts += [Text(part.text[at : found.start(1)], False), home]
                at = found.end()
            parts.append(Text(part.text[at:], False))
        return tuple(parts)

    def _split(self, word: Word) -> Iterator[Field]:
        if any(isinstance(part, Parameter) and part.name == "@" for part in word):
            word = tuple(part for part in word if part != Text("", True))
        pieces: list[Text] = []
        for piece in (*(piece for part in word for piece in self._pieces(part, None)), None):
            if piece is not None:
                pieces.append(piece)
                continue
            if any(piece.text or piece.quoted for piece in pieces):
                yield _field(pieces)
            pieces = []

    def _pieces(self, part: Part, assigned: str | None) -> Iterator[Text | None]:
        """None is a break between two fields. The value of an assignment has none."""
        if isinstance(part, Text):
            self.spend(len(part.text))
            yield part
            return
        if isinstance(part, Parameter) and (part.name, part.quoted, part.operator, assigned) == ("@", True, "", None):
            for index, argument in enumerate(self.state.arguments[1:]):
                self.spend(len(argument) + 1)
                yield from (None, Text(argument, True)) if index else (Text(argument, True),)
            return
        value = self.compute(part) if isinstance(part, Computed) else self._parameter(part, assigned)
        self.spend(len(value))
        if part.quoted or assigned is not None:
            yield Text(value, True)
        elif "IFS" in self.state.variables:
            yield Text(UNKNOWN, True)
        else:
            for index, text in enumerate(re.split(r"[ \t\n]+", value)):
                yield from (None, Text(text, False)) if index else (Text(text, False),)

    def _parameter(self, part: Parameter, assigned: str | None) -> str:
        if part.name in ("@", "*"):
            return UNKNOWN if part.operator else " ".join(self.state.arguments[1:])
        variable = self.state.lookup(part.name)
        may_be_absent = part.operator[-1:] in ("-", "+") or (part.name == assigned != "PATH")
        if variable is None and not may_be_absent:
            return UNKNOWN
        value = variable.value if variable else None
        if not part.operator or UNKNOWN in (value or ""):
            return value or ""
        return _operated(value, part.operator, self.text(part.operand))


def _operated(value: str | None, operator: str, operand: str) -> str:
    present = bool(value) if operator[0] == ":" else value is not None
    if operator[-1] == "-":
        return (value or "") if present else operand
    if operator[-1] == "+":
        return operand if present else ""
    if re.search(f"[*?[{UNKNOWN}]", operand):
        return UNKNOWN
    return (value or "").removesuffix(operand) if operator[0] == "%" else (value or "").removeprefix(operand)


def _field(pieces: Sequence[Text]) -> Field:
    text = "".join(piece.text for piece in pieces)
    bare = "".join(piece.text for piece in pieces if not piece.quoted)
    if not ("*" in bare or "?" in bare or "]" in bare.partition("[")[2]):
        return Field(text)
    quoted = (
        shlex.quote(piece.text) if piece.quoted else re.sub(r"[^\w*?\[\]!^./:,=+@%-]", r"\\\g<0>", piece.text)
        for piece in pieces
        if piece.text
    )
    return Field(text, "".join(quoted))


_OPEN, _COMMA, _CLOSE = (Text(mark, False) for mark in "{,}")


def _braces(word: Word, spend: Callable[[int], None]) -> list[Word]:
    if not any(isinstance(part, Text) and not part.quoted and "{" in part.text for part in word):
        return [word]
    pending, done = [tuple(_marked(word))], list[Word]()
    while pending:
        if len(pending) + len(done) > MAX_BRACE_WORDS:
            return [(Computed(),)]
        word = pending.pop()
        spend(20 * len(word))
        if group := _first_group(word):
            start, end, choices = group
            pending += [(*word[:start], *choice, *word[end + 1 :]) for choice in reversed(choices)]
        else:
            done.append(word)
    return done


def _marked(word: Word) -> Iterator[Part]:
    """Each unquoted brace and comma as a part of its own."""
    for part in word:
        if isinstance(part, Text) and not part.quoted:
            yield from (Text(text, False) for text in re.split("([{,}])", part.text) if text)
        else:
            yield part


def _first_group(word: Word) -> tuple[int, int, list[Word]] | None:
    opened: list[list[int]] = []
    first: list[int] = []
    for index, part in enumerate(word):
        if part == _OPEN:
            opened.append([index])
        elif opened and part == _COMMA:
            opened[-1].append(index)
        elif opened and part == _CLOSE:
            marks = [*opened.pop(), index]
            expands = len(marks) > 2 or (index - marks[0] == 2 and _sequence(word[index - 1]))
            if expands and (not first or marks[0] < first[0]):
                first = marks
    if not first:
        return None
    choices = [word[left + 1 : right] for left, right in pairwise(first)]
    return first[0], first[-1], choices if len(choices) > 1 else _sequence(word[first[0] + 1])


def _sequence(part: Part) -> list[Word]:
    if not (isinstance(part, Text) and not part.quoted and (found := _RANGE.fullmatch(part.text))):
        return []
    first, last = (ord(found[4][0]), ord(found[4][-1])) if found[4] else (int(found[1]), int(found[2]))
    direction = 1 if first <= last else -1
    numbers = range(first, last + direction, direction * (int(found[3] or 1) or 1))[: MAX_BRACE_WORDS + 1]
    padded = not found[4] and any(re.match(r"-?0\d", end) for end in found.group(1, 2))
    width = max(len(found[1]), len(found[2])) if padded else 0
    return [(Text(chr(number) if found[4] else str(number).zfill(width), False),) for number in numbers]
