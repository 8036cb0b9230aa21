"""Reading the reports folder, where the code under test could have left anything."""

import os
import stat
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from borneout.languages.runners import junit
from borneout.languages.runners.events import EventReader
from borneout.languages.runners.registry import RUNNERS
from borneout.languages.runners.report import RunnerReport, ViewedTree

SIZE_LIMIT = 64 * 2**20
"""For all the reports of one check together."""
COUNT_LIMIT = 20_000
UNHANDLED = "unhandled"
"""The suffix of a report that holds only errors that nothing handled. It is no runner's, and has no end."""


def read_reports(folder: Path, tree: ViewedTree) -> Iterator[tuple[str, RunnerReport]]:
    """Yield each report with its runner's name. One that is too large, or no regular file, is empty and unfinished."""
    readers = {runner.name: runner.read for runner in RUNNERS} | {"junit": junit.read, UNHANDLED: EventReader().read}
    folder.chmod(0o700)
    with os.scandir(folder) as entries:
        names = sorted((entry.name for entry in islice(entries, COUNT_LIMIT + 1)), key=lambda name: (len(name), name))
    room = SIZE_LIMIT if len(names) <= COUNT_LIMIT else -1
    for name in names:
        runner = name.rpartition(".")[2]
        if runner in readers:
            data = _read(folder / name, room)
            room -= len(data or b"")
            yield runner, RunnerReport() if data is None else readers[runner](data.decode(errors="replace"), tree)


def _read(path: Path, room: int) -> bytes | None:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            status = os.fstat(file.fileno())
            return file.read(status.st_size) if stat.S_ISREG(status.st_mode) and status.st_size <= room else None
    except OSError:
        return None
