"""Starting and stopping a home's resident."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from borneout.acceptance.records import NotReady
from borneout.cli.resident.handover import SOCKET, peer_of, startup_variables


def start(home: Path) -> int:
    """Replace any that runs, which may be of another installation, and return the new one's process id."""
    path = home / SOCKET
    path.parent.mkdir(mode=0o700, exist_ok=True)
    with FileLock(path.with_name("lock")):
        stop(home)
        done = subprocess.run(
            [sys.executable, "-P", "-m", __package__, path],
            cwd="/",
            env=startup_variables() | {"HOME": str(Path.home())},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            start_new_session=True,
            umask=0o077,
        )
        if (pid := running(home)) is None:
            raise NotReady(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
        return pid


def running(home: Path) -> int | None:
    if not (home / SOCKET).is_socket():
        return None
    with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        connection.setblocking(False)
        connection.connect(str(home / SOCKET))
        return peer_of(connection)[0]
    return None


def stop(home: Path) -> None:
    """Commands that it has taken go on."""
    if pid := running(home):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    (home / SOCKET).unlink(missing_ok=True)
