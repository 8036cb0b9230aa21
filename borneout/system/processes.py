"""Marks that tie a folder or a sandbox to the process that made it, so that a killed worker's can be found."""

import os
from collections.abc import Collection
from contextlib import suppress
from functools import cache

import psutil

MAKER = "BORNEOUT_MAKER"
"""This variable of bubblewrap's own holds the mark of the worker that started it."""


def own_mark() -> str:
    return _remembered(os.getpid()) or ""


def is_gone(mark: str) -> bool:
    pid = mark.partition(".")[0]
    return pid.isdigit() and mark != _mark(int(pid))


def end_sandboxes_of(marks: Collection[str]) -> None:
    """End the sandboxes of these workers. bubblewrap dies with its parent only once it is set up."""
    for process in psutil.process_iter() if marks else ():
        with suppress(psutil.Error):
            if process.name() == "bwrap" and process.environ().get(MAKER) in marks:
                process.kill()


def _mark(pid: int) -> str | None:
    """Name a process by its id and the time of its start, since ids are used again."""
    try:
        process = psutil.Process(pid)
        started = round((process.create_time() - psutil.boot_time()) * 100)
        return None if process.status() == psutil.STATUS_ZOMBIE else f"{pid}.{started}"
    except psutil.NoSuchProcess:
        return None


_remembered = cache(_mark)
