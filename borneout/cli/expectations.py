"""A diff of tests as rows of old beside new, for a person who has to approve it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import groupby, takewhile, zip_longest

from rich.table import Table
from rich.text import Text

from borneout.display import printable

GAP = 2
MAX_COMPARED = 300
"""Longer lines get no marks inside them, since comparing two takes quadratic time."""

Row = tuple[str | None, str | None]
"""A line before and after. None stands for a line that this side lacks."""


@dataclass
class Hunk:
    path: str
    start: int = 1
    """The number of its first line in the new file."""
    heading: str = ""
    lines: list[str] = field(default_factory=list)
    """Each starts with a space, a minus or a plus."""

    @property
    def only_adds(self) -> bool:
        return bool(self.lines) and not any(line.startswith("-") for line in self.lines)

    @property
    def first_change(self) -> int:
        return self.start + sum(1 for _ in takewhile(lambda line: line.startswith(" "), self.lines))

    def rows(self) -> Iterator[Row]:
        for unchanged, group in groupby(self.lines, lambda line: line.startswith(" ")):
            lines = list(group)
            if unchanged:
                yield from ((line[1:], line[1:]) for line in lines if line.strip())
            else:
                old = [line[1:] for line in lines if line.startswith("-")]
                new = [line[1:] for line in lines if line.startswith("+")]
                yield from zip_longest(old, new)


def hunks_of(diff: str) -> list[Hunk]:
    """Read a git diff, which may have been cut short. Hunks that change or remove lines come first."""
    hunks: list[Hunk] = []
    path = ""
    in_hunk = False
    for line in printable(diff).split("\n"):
        start = re.match(r"@@ -\d+(?:,\d+)? \+(\d+)(?:,\d+)? @@(.*)", line)
        if line.startswith("diff --git "):
            path = line.rpartition(" b/")[2].removeprefix("diff --git ")
            in_hunk = False
        elif start:
            hunks.append(Hunk(path, int(start[1]), start[2].strip()))
            in_hunk = True
        elif in_hunk and line.startswith((" ", "-", "+")):
            hunks[-1].lines.append(line[0] + line[1:].expandtabs(4))
        elif line.startswith(("rename from", "deleted file", "new mode", "Binary files")):
            hunks.append(Hunk(path, heading=line))
    return sorted(hunks, key=lambda hunk: hunk.only_adds)


def table_of(rows: list[Row], width: int) -> Table:
    """Put each old line beside its new one, with the words that differ marked.

    Where a changed line would not fit half of `width`, the old line stands above the new one instead.
    """
    pairs = [_marked(*_dedented(row)) for row in rows]
    changed = [side for old, new in pairs if old != new for side in (old, new)]
    table = Table.grid(padding=(0, GAP), expand=True)
    if all(2 * side.cell_len + GAP <= width for side in changed):
        table.add_column(ratio=1, no_wrap=True)
        table.add_column(ratio=1, no_wrap=True)
        for old, new in pairs:
            table.add_row(old, new)
    else:
        table.add_column(overflow="fold")
        for old, new in (_marked(*row) for row in rows):
            for side in filter(None, [old] if old == new else [old, new]):
                table.add_row(side)
    return table


def _dedented(row: Row) -> Row:
    """Drop the indentation that both sides share."""
    indent = min(len(line) - len(line.lstrip()) for line in row if line is not None)
    old, new = row
    return old and old[indent:], new and new[indent:]


def _marked(old: str | None, new: str | None) -> tuple[Text, Text]:
    if old == new:
        return Text(f"  {old}", "dim"), Text(f"  {new}", "dim")
    left = Text() if old is None else Text(f"- {old}", "red")
    right = Text() if new is None else Text(f"+ {new}", "green")
    if old and new and max(len(old), len(new)) <= MAX_COMPARED:
        before, after = re.findall(r"\w+|.", old), re.findall(r"\w+|.", new)
        for kind, old_start, old_end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
            if kind != "equal":
                left.stylize("bold reverse", _column(before, old_start), _column(before, old_end))
                right.stylize("bold reverse", _column(after, new_start), _column(after, new_end))
    return left, right


def _column(words: list[str], place: int) -> int:
    return len("- ") + sum(map(len, words[:place]))
