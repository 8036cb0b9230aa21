"""Folders that last for one step. Each is named for its process, so that a killed worker's can be swept up."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from shutil import rmtree

import psutil


@contextmanager
def scratch_folder(home: Path) -> Iterator[Path]:
    (home / "work").mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=f"{_mark(os.getpid())}-", dir=home / "work"))
    try:
        yield folder
    finally:
        remove(folder)


def sweep(home: Path) -> int:
    """Remove the folders of processes that are gone, and count them."""
    marks = {folder: folder.name.partition("-")[0] for folder in (home / "work").glob("*.*-*")}
    orphans = [folder for folder, mark in marks.items() if mark != _mark.__wrapped__(int(mark.partition(".")[0]))]
    for folder in orphans:
        remove(folder)
    return len(orphans)


def remove(folder: Path) -> None:
    rmtree(folder, ignore_errors=True)
    if os.path.lexists(folder):  # an overlay's work folder and a Go module cache are not writable
        for parent, children, _ in os.walk(folder):
            for child in (Path(parent, name) for name in children):
                with suppress(OSError):
                    if not child.is_symlink():
                        child.chmod(0o700)
        rmtree(folder, ignore_errors=True)


@cache
def _mark(pid: int) -> str | None:
    """With the time of its start after boot, since ids are used again."""
    try:
        process = psutil.Process(pid)
        started = round((process.create_time() - psutil.boot_time()) * 100)
        return None if process.status() == psutil.STATUS_ZOMBIE else f"{pid}.{started}"
    except psutil.NoSuchProcess:
        return None
