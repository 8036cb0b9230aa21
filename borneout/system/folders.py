"""Careful reading and changing of folders that an agent wrote, or that runs share."""

import os
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from shutil import rmtree
from typing import BinaryIO

PRIVATE = Path("/run/borneout")
"""A private, writable folder inside every sandbox, for the controller's own mounts."""


def has_plain_parents(folder: Path, path: str) -> bool:
    """Say whether no link or file stands on the way to `path`."""
    parents = [folder / parent for parent in Path(path).parents]
    return all(not parent.is_symlink() and (parent.is_dir() or not parent.exists()) for parent in parents)


def is_plain_file(path: Path) -> bool:
    return not path.is_symlink() and path.is_file()


def is_plain_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()


def entries_of(folder: str | Path) -> list[os.DirEntry[str]]:
    """List a folder. One that is gone or unreadable has no entries."""
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


def open_plain(path: str | Path, folder: int | None = None) -> BinaryIO:
    """Open a file that an agent may have swapped for a link or a pipe. Raise OSError if it has."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(f"{path} is no plain file.")
    return open(descriptor, "rb")


def plain_files(
    folder: Path, is_wanted: Callable[[str], object], entered: Callable[[list[str]], list[str]] = sorted
) -> Iterator[tuple[str, BinaryIO]]:
    """Open each wanted file under `folder` in turn, following no link. `entered` picks and orders the subfolders."""
    for parent, folders, names, descriptor in os.fwalk(folder):
        folders[:] = entered(folders)
        for name in sorted(names):
            if is_wanted(path := str(Path(parent, name).relative_to(folder))):
                with suppress(OSError), open_plain(name, descriptor) as file:
                    yield path, file


def rename_unless_there(made: Path, wanted: Path) -> None:
    """Move a finished folder into place. Of two runs that made the same one, the quicker one's stays."""
    try:
        made.rename(wanted)
    except OSError:
        if not wanted.exists():
            raise


def remove(folder: Path) -> None:
    rmtree(folder, ignore_errors=True)
    if os.path.lexists(folder):  # an overlay's work folder and a Go module cache are not writable
        for parent, children, _ in os.walk(folder):
            for child in (Path(parent, name) for name in children):
                with suppress(OSError):
                    if not child.is_symlink():
                        child.chmod(0o700)
        rmtree(folder, ignore_errors=True)


def keep_only(folder: Path, paths: Collection[str], prefix: str = "") -> bool:
    """Remove all but `paths`, following no link, and say whether anything is left. `git clean` would miss a `.git`."""
    left = False
    for entry in list(os.scandir(folder)):
        path = prefix + entry.name
        if not entry.is_dir(follow_symlinks=False):
            if path in paths:
                left = True
            else:
                os.unlink(entry.path)
        elif keep_only(Path(entry.path), paths, f"{path}/"):
            left = True
        else:
            remove(Path(entry.path))
    return left
