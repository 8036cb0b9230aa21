"""Keeping `gc` from what a running step uses.

A run touches a mirror, an anchor or an install when it first uses one. Each running step holds a lease that dates from
when its run began to, so whatever is older than every lease is not in use.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from borneout.system.processes import is_gone, own_mark

SLACK_SECONDS = 1
"""A file's time comes from a coarser clock than Python's."""


@contextmanager
def lease(home: Path, since: float) -> Iterator[None]:
    (home / "leases").mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(prefix=f"{own_mark()}-", dir=home / "leases") as file:
        os.utime(file.name, (since, since - SLACK_SECONDS))
        yield


def leased_since(home: Path) -> float:
    """Return the time of the oldest lease. Anything touched since then may be in use."""
    times = [float("inf")]
    for file in (home / "leases").glob("*.*-*"):
        with suppress(FileNotFoundError):
            if not is_gone(file.name.partition("-")[0]):
                times.append(file.stat().st_mtime)
    return min(times)


def announce_collection(home: Path) -> None:
    """Record that `gc` is about to read the leases. A run between two steps holds none, and must then look again."""
    (home / "collected").touch()


def collected_since(home: Path, since: float) -> bool:
    try:
        return (home / "collected").stat().st_mtime >= since - SLACK_SECONDS
    except FileNotFoundError:
        return False
