"""Careful changes to folders that an agent wrote, or that runs share."""

import os
from collections.abc import Collection
from pathlib import Path

from borneout.system.scratch import remove

PRIVATE = Path("/run/borneout")
"""A private, writable folder inside every sandbox, for the controller's own mounts."""


def has_plain_parents(folder: Path, path: str) -> bool:
    """Say whether no link or file stands on the way to `path`."""
    parents = [folder / parent for parent in Path(path).parents]
    return all(not parent.is_symlink() and (parent.is_dir() or not parent.exists()) for parent in parents)


def is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def is_plain_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def rename_unless_there(made: Path, wanted: Path) -> None:
    """Move a finished folder into place. Of two runs that made the same one, the quicker one's stays."""
    try:
        made.rename(wanted)
    except OSError:
        if not wanted.exists():
            raise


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
