"""Folders that last for one step. Each is named for its process, so that a killed worker's can be swept up."""

import errno
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from shutil import disk_usage

from borneout.system.folders import remove
from borneout.system.processes import end_sandboxes_of, is_gone, own_mark
from borneout.system.threads import in_thread

RESERVE_BYTES, RESERVE_SHARE = 2**24, 0.02
"""A disk with less free than either counts as full. The rest is for recording that."""


@contextmanager
def scratch_folder(home: Path) -> Iterator[Path]:
    """Give an empty folder, and remove it on leaving.

    It raises on leaving if the disk is full, since a check that could not write its report says nothing about the work.
    """
    folder = new_scratch_folder(home)
    try:
        yield folder
        require_room(home)
    finally:
        remove(folder)


@asynccontextmanager
async def large_scratch_folder(home: Path) -> AsyncIterator[Path]:
    """Give a scratch folder that may grow too large to be removed on the event loop."""
    folder = new_scratch_folder(home)
    try:
        yield folder
        require_room(home)
    finally:
        await in_thread(remove, folder)


def new_scratch_folder(home: Path) -> Path:
    """Make an empty folder, which the caller removes."""
    (home / "work").mkdir(parents=True, exist_ok=True)
    require_room(home)
    return Path(tempfile.mkdtemp(prefix=f"{own_mark()}-", dir=home / "work"))


def has_room(folder: Path) -> bool:
    disk = disk_usage(folder)
    return disk.free >= min(RESERVE_BYTES, disk.total * RESERVE_SHARE)


def require_room(folder: Path) -> None:
    if not has_room(folder):
        raise OSError(errno.ENOSPC, f"No space is left on the disk of {folder}. Free some, as with `borneout gc`.")


def orphans(home: Path) -> list[Path]:
    """The folders and leases of processes that are gone."""
    marked = [*(home / "work").glob("*.*-*"), *(home / "leases").glob("*.*-*")]
    return [path for path in marked if is_gone(path.name.partition("-")[0])]


def sweep(home: Path) -> int:
    """Remove what processes that are gone have left, and count it."""
    left = orphans(home)
    end_sandboxes_of({path.name.partition("-")[0] for path in left})
    for path in left:
        if path.is_dir():
            remove(path)
        else:
            path.unlink(missing_ok=True)
    return len(left)
