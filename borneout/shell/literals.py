"""The strings and comments of a Python, JavaScript or shell program."""

import re

from borneout.shell.python_source import python_module
from borneout.shell.syntax import MAX_BYTES

_STRING = "|".join(
    [rf"{quote * 3}(?>[^{quote}\\]|\\.|{quote}(?!{quote * 2}))*+(?:{quote * 3})?" for quote in "\"'"]
    + [rf"{quote}(?>[^{quote}\\]|\\.)*+{quote}?" for quote in "\"'`"]
)
_REGEX = r"(?<=[(=,])[ ]?/(?![/*])(?>[^/\\\n]|\\.){1,200}+/[gimsuy]*+(?=[.,;)])"
_HASH = r"(?<![^\s;])#[^\n]*+"
_SLASHES = r"(?<![^\s;(){}])(?://[^\n]*+|/\*(?>[^*]|\*(?!/))*+(?:\*/)?)"
_PYTHON = re.compile(rf"(?P<string>{_STRING})|#[^\n]*+", re.DOTALL)
_OTHER = re.compile(rf"(?P<string>{_STRING}|{_REGEX})|{_HASH}|{_SLASHES}|(?P<escape>\\.)", re.DOTALL)


def code_of(source: str, string: str = '""') -> str:
    """The program with no comments, and with `string` for each string."""
    pattern = _PYTHON if _is_python(source) else _OTHER
    return pattern.sub(lambda found: {"string": string, "escape": found[0]}.get(found.lastgroup or "", ""), source)


def _is_python(source: str) -> bool:
    """It matters because `//` divides there, and starts a comment in JavaScript."""
    return len(source) <= MAX_BYTES and python_module(source) is not None
