"""The processes that carry detached work on: a copy of the command, and a shell that stands in if that is killed.

The two are one process group. They share the lock on a file in `detached/`, which is named for the group and holds the
id of the run or batch. Credentials are in their variables alone, so after a reboot `borneout wait` has to bring them.
"""

import fcntl
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from borneout.system.locks import is_locked
from borneout.worker.local.installation import Installation

STAND_IN = """
record=$1; shift
read -r _ || for try in 1 2 3 4 5 6 7 8 9 10; do "$@" && break; sleep 1; done
rm -f "$record"
"""
"""A line on standard input says that the work is done. Without one, it runs the command until that succeeds."""
STOP_SECONDS = 10


@contextmanager
def in_background(home: Path, workflow_id: str) -> Iterator[None]:
    """Take this process off its terminal. If it ends inside the block, `borneout wait` is run in its place."""
    installation = Installation.this()
    wait = installation.command("borneout.cli.standing_in", workflow_id)
    (home / "detached").mkdir(mode=0o700, exist_ok=True)
    record = home / "detached" / str(os.getpid())
    os.setsid()
    with record.open("w") as lock, open(os.devnull, "r+") as nothing:
        fcntl.flock(lock, fcntl.LOCK_EX)
        print(workflow_id, end="", file=lock, flush=True)
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
        for descriptor in range(3):
            os.dup2(nothing.fileno(), descriptor)
        stand_in = subprocess.Popen(
            ["/bin/sh", "-c", STAND_IN, "sh", record, *wait],
            env=os.environ | {"PYTHONPATH": installation.path},
            stdin=subprocess.PIPE,
            pass_fds=[lock.fileno()],
        )
        yield
        stand_in.communicate(b"\n")


def detached_work(home: Path) -> dict[int, str]:
    """Map each live process group to the id of its run or batch."""
    groups = {}
    for record in (home / "detached").glob("[0-9]*"):
        with suppress(FileNotFoundError):
            if is_locked(record):
                groups[int(record.name)] = record.read_text()
    return groups


def stop_detached_work(home: Path) -> None:
    """End the processes. Their runs stay open, and go on from their checkpoints when someone waits for them."""
    for ending in (signal.SIGTERM, signal.SIGKILL):
        for group in detached_work(home):
            with suppress(ProcessLookupError):
                os.killpg(group, ending)
        deadline = time.monotonic() + STOP_SECONDS
        while detached_work(home) and time.monotonic() < deadline:
            time.sleep(0.02)
    for record in (home / "detached").glob("[0-9]*"):
        if not is_locked(record):
            record.unlink(missing_ok=True)
