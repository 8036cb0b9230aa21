"""What a machine keeps of repositories between runs. A run makes any of it again when it is missing."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from borneout.system.folders import remove
from borneout.system.leases import announce_collection, leased_since
from borneout.system.processes import own_mark

PARTS = {"anchors": "anchor", "desks": "desk", "installs": "install", "submodules": "submodule"}
SHARED = "empty"
"""The lowest layer of many installs."""


class Leftover(NamedTuple):
    kind: str
    folder: Path
    size: int


def unused(home: Path, before: float) -> Iterator[Leftover]:
    in_use_since = leased_since(home)
    before = min(before, in_use_since)
    for repository in sorted((home / "repositories").glob("*")):
        if _older(repository, before):
            yield Leftover("repository", repository, size_of(repository))
            continue
        # The objects of past runs pile up in one folder, whose time is that of its making. Any run may be using it.
        parts = PARTS | {"git": "objects"} if _older(repository, in_use_since) else PARTS
        for part, kind in parts.items():
            for folder in sorted((repository / part).glob("*")):
                if folder.name != SHARED and _older(folder, before):
                    yield Leftover(kind, folder, size_of(folder))


def free_unused(home: Path, before: float) -> Iterator[Leftover]:
    with suppress(OSError):  # a disk too full even for this: an idle run's next step then fails, and is an `error`
        announce_collection(home)
    before = min(before, leased_since(home))
    (home / "work").mkdir(exist_ok=True)
    return (one for one in unused(home, before) if _free(one.folder, home / "work" / f"{own_mark()}-{uuid4()}", before))


def size_of(folder: Path) -> int:
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                size += os.lstat(os.path.join(parent, name)).st_size
    return size


def _free(folder: Path, aside: Path, before: float) -> bool:
    """It is moved first, so that no run finds half of it, and put back if one touched it just before."""
    if not _older(folder, before):
        return False
    try:
        folder.rename(aside)
        if not _older(aside, before):
            aside.rename(folder)
            return False
    except OSError:
        return False
    finally:
        remove(aside)
    return True


def _older(folder: Path, before: float) -> bool:
    try:
        return folder.is_dir() and folder.lstat().st_mtime < before
    except OSError:
        return False
