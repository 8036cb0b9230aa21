"""A command line, grouped as bash groups it, and the limits within which one is read."""

from __future__ import annotations

from dataclasses import dataclass, field

MAX_BYTES = 128 * 1024
MAX_DEPTH = 40


class Unreadable(Exception):
    """The message says why, and holds none of the command's text."""


class TooDeep(Unreadable):
    def __init__(self) -> None:
        super().__init__(f"The command is nested more than {MAX_DEPTH} deep.")


@dataclass(frozen=True)
class Text:
    text: str
    quoted: bool


@dataclass(frozen=True)
class Parameter:
    """`$name`, or `${name:-operand}` and its kin."""

    name: str
    quoted: bool
    operator: str = ""
    operand: Word = ()


@dataclass(frozen=True)
class Computed:
    """Text that only running would tell: arithmetic, an array, or the output of `script`."""

    quoted: bool = False
    script: Script = ()
    assigns: tuple[str, ...] = ()


Part = Text | Parameter | Computed
Word = tuple[Part, ...]


@dataclass(frozen=True)
class Redirect:
    """For a here-document or here-string the operator is `<<`, and the target is the text."""

    operator: str
    target: Word
    descriptor: str = ""


@dataclass(frozen=True)
class Simple:
    """Leading assignments are among the words."""

    words: tuple[Word, ...]


@dataclass(frozen=True)
class Group:
    body: Script
    subshell: bool


@dataclass(frozen=True)
class If:
    branches: tuple[tuple[Script, Script], ...]
    otherwise: Script


@dataclass(frozen=True)
class For:
    name: str
    values: tuple[Word, ...]
    body: Script


@dataclass(frozen=True)
class Uncertain:
    """Scripts that may each run or not: the arms of a `case`, the body of a `while`."""

    arms: tuple[Script, ...]
    repeats: bool


@dataclass(frozen=True)
class Question:
    """`[ … ]`, `[[ … ]]` or `(( … ))`, with what it computes on the way."""

    parts: Word


@dataclass(frozen=True)
class Function:
    name: str
    body: Script


@dataclass(frozen=True)
class ShellTest:
    """Commands in which the shell tests what a program does, as in `program; test $? -eq 2`. They are one check."""

    text: str
    body: Script
    subjects: tuple[str, ...]
    """The files that the programs may be, as the commands spell them."""


Body = Simple | Group | If | For | Uncertain | Question | Function | ShellTest


@dataclass(frozen=True)
class Command:
    body: Body
    redirects: tuple[Redirect, ...] = ()
    text: str = field(default="", compare=False)
    """The command as bash could read it again. It is empty where a here-document makes that impossible."""


@dataclass(frozen=True)
class Pipeline:
    """`after` joins it to the pipeline before: `&&`, `||`, or nothing for the first."""

    commands: tuple[Command, ...]
    negated: bool = False
    after: str = ""


@dataclass(frozen=True)
class Statement:
    pipelines: tuple[Pipeline, ...]
    background: bool = False


Script = tuple[Statement, ...]
