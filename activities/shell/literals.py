"""The strings and comments of a Python, JavaScript or shell program, found without knowing which it is."""

import re

_LITERAL = re.compile(
    r"""
      (?P<string> \"\"\"(?:[^"\\]|\\.|"(?!""))*+(?:\"\"\")? | '''(?:[^'\\]|\\.|'(?!''))*+(?:''')?
                | "(?:[^"\\]|\\.)*+"? | '(?:[^'\\]|\\.)*+'? | `(?:[^`\\]|\\.)*+`? )
    | (?<![^\s;])\#[^\n]*+
    | (?:^|(?<=[;{}]))[ \t]*+//[^\n]*+
    | (?<=\s)//[ \t]++[A-Za-z]++[ \t']++(?!if\b|for\b|and\b|or\b|else\b)[A-Za-z][^\n]*+
    | (?<![^\s;(])/\*(?:[^*]|\*(?!/))*+(?:\*/)?
    | \\.
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)


def code_of(source: str, string: str = '""') -> str:
    """The program with no comments, and with `string` for each string."""
    return _LITERAL.sub(lambda found: string if found["string"] else found[0] if found[0][0] == "\\" else "", source)
