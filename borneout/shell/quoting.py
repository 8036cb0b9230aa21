"""What backslashes and dollar signs mean in each kind of shell text."""

import re

from borneout.shell.syntax import Computed, Parameter, Part, Text, Word

_EXPANDS = re.compile(r"""\$[\w{(@*#?$!"'\[-]|`""", re.ASCII)
_IN_DOCUMENT = re.compile(r"\\([$`\\\n])|\$([A-Za-z_]\w*)|\$\{(\w+)\}|(\$[\w{(@*#?$!\[-]|`)", re.ASCII)
_ESCAPES = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))


def unquoted(text: str) -> Word:
    """Text in which the grammar saw no expansion. One that is there all the same is unknown."""
    parts: list[Part] = []
    for index, piece in enumerate(re.split(r"\\(.)", text, flags=re.DOTALL)):
        if index % 2:
            parts.append(Text(piece, True))
        elif piece:
            parts.append(
                Computed() if _EXPANDS.search(piece) or re.search("""['" \t\n]""", piece) else Text(piece, False)
            )
    return tuple(parts)


def double_quoted(text: str) -> Word:
    pieces = re.split(r'\\([$`"\\])', text)
    if any(_EXPANDS.search(piece.replace("$'", "")) for piece in pieces[::2]):
        return (Computed(True),)
    return (Text("".join(pieces), True),)


def ansi_c(text: str) -> Word:
    """The inside of `$'…'`."""
    parts: list[Part] = []
    for index, piece in enumerate(re.split(r"\\(x[0-9a-fA-F]{1,2}|[0-7]{1,3}|.)", text, flags=re.DOTALL)):
        if index % 2 == 0:
            parts.append(Text(piece, True))
        elif piece in _ESCAPES:
            parts.append(Text(_ESCAPES[piece], True))
        else:
            code = 0 if len(piece) == 1 else int(piece[1:], 16) if piece[0] == "x" else int(piece, 8)
            parts.append(Text(chr(code), True) if 0 < code < 128 else Computed(True))
    return tuple(parts)


def document_word(body: str) -> Word:
    """The body of a here-document whose delimiter is not quoted."""
    parts: list[Part] = []
    at = 0
    for found in _IN_DOCUMENT.finditer(body):
        parts.append(Text(body[at : found.start()], True))
        at = found.end()
        if found[1]:
            parts.append(Text(found[1].strip("\n"), True))
        else:
            parts.append(Computed(True) if found[4] else Parameter(found[2] or found[3], True))
    return (*parts, Text(body[at:], True))
