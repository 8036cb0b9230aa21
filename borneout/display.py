"""Text in the forms that a person may be shown: on a terminal, in Markdown and in XML.

Whatever these functions are given, the result holds no character that moves the cursor, hides text or turns it round.
They do not rely on redaction, since a report that an earlier release stored may hold anything.
"""

import re

CONTROL_CHARACTER = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f"  # controls, but for the tab and the newline
    "\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"  # direction marks
    "\u2028\u2029\ud800-\udfff\ufffe\uffff]"  # line separators, and what UTF-8 or XML cannot hold
)
_MARKUP = re.compile(r"[\\`*_\[\]<>#|~&!$^+{]|^[-:=]|(?<=\d)[.)](?= |$)|:(?=\S)|-(?=-)|(?<=www)\.")
"""Beyond emphasis, links and HTML, dollars make formulas, leading marks make lists and bare URLs make links."""
_MENTION = re.compile(r"(?<![A-Za-z0-9])@(?=\w)")
"""GitHub notifies `@name` even behind a backslash. A word joiner, which is not seen, parts the two."""


def printable(text: str) -> str:
    """Spell out each control and direction character. JSON stays valid, and keeps its meaning."""
    return CONTROL_CHARACTER.sub(lambda found: f"\\u{ord(found[0]):04x}", text.replace("\r\n", "\n"))


def one_line(text: str, limit: int | None = None) -> str:
    """Put `text` on one printable line of at most `limit` characters."""
    line = " ".join(printable(text).split())
    return line if limit is None or len(line) <= limit else f"{line[: limit - 1]}…"


def goal_line(goal: str, limit: int | None = None) -> str:
    """Put a goal on one line, with a dash between its paragraphs, such as an issue's title and its body."""
    return one_line(" — ".join(filter(str.strip, printable(goal).split("\n\n"))), limit)


def markdown_line(text: str, limit: int | None = None) -> str:
    """Put `text` on one line that GitHub and the Temporal UI show as it is."""
    return _MENTION.sub("@&#8288;", _MARKUP.sub(r"\\\g<0>", one_line(text, limit)))


def markdown_block(text: str, language: str = "text") -> str:
    """Put `text` in a code block that it cannot close. Empty text gives no block."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{printable(text).rstrip()}\n{fence}" if text.strip() else ""
