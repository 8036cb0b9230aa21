"""Looking at a lock that another process may hold."""

import fcntl
from pathlib import Path


def is_locked(file: Path) -> bool:
    """Say whether a process holds `flock` on the file. A missing file is not made, and counts as free."""
    try:
        with file.open() as opened:
            fcntl.flock(opened, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
