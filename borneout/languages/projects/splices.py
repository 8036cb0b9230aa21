"""Replacing spans of a source file."""

from collections.abc import Iterable

Splice = tuple[int, int, bytes]


def spliced(source: bytes, splices: Iterable[Splice]) -> bytes:
    """Spans must not overlap. Insertions at one place keep their order."""
    parts, position = [], 0
    for start, end, text in sorted(splices, key=lambda splice: splice[:2]):
        parts += [source[position:start], text]
        position = max(position, end)
    return b"".join([*parts, source[position:]])


def without(source: bytes, spans: Iterable[tuple[int, int]]) -> list[bytes]:
    """Return the lines that are left, less the blank ones that set the spans apart."""
    rest = spliced(source, [(start, end, b"") for start, end in spans])
    return [line.rstrip() for line in rest.splitlines() if line.strip()]
