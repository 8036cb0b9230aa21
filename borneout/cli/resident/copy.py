"""One fork of the resident, which becomes its caller and runs the command."""

import atexit
import fcntl
import marshal
import os
import select
import signal
import socket
import sys
import time
from contextlib import suppress
from typing import NoReturn, TextIO

from borneout.cli.main import main
from borneout.cli.resident.handover import ANSWER_SECONDS, MAX_FILES, NUMBER, installation, peer_of
from borneout.cli.resident.standing import confinement, take_on


def stand_in(connection: socket.socket) -> NoReturn:
    """Hanging up before the first answer declines."""
    try:
        connection = _become_caller(connection)
        connection.sendall(os.getpid().to_bytes(NUMBER))
    except (OSError, ValueError, EOFError):
        os._exit(0)
    status = 4

    @atexit.register
    def report() -> None:
        """After the command's threads and exit handlers, and in place of tearing the interpreter down."""
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        os.closerange(0, 3)
        connection.sendall(status.to_bytes(NUMBER))
        os._exit(0)

    try:
        main()
    except SystemExit as ending:
        status = int(ending.code or 0)
    except KeyboardInterrupt:
        status = 130
    sys.exit()


def _become_caller(connection: socket.socket) -> socket.socket:
    caller = peer_of(connection)[0]
    if confinement(caller) != confinement(os.getpid()):
        raise PermissionError
    connection.settimeout(ANSWER_SECONDS)
    length, received, _, _ = socket.recv_fds(connection, NUMBER, MAX_FILES + 1)
    with connection.makefile("rb") as stream:
        theirs, sys.argv, environ, numbers = marshal.loads(stream.read(int.from_bytes(length)))
    if theirs != installation():
        raise PermissionError
    os.setsid()
    take_on(caller)
    os.environ.clear()
    os.environ.update(environ)
    time.tzset()

    # The caller's files keep their numbers, since an argument such as /dev/fd/63 names one.
    ours = [connection.detach(), *received]
    channel, lifeline, *files = [fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, max(numbers) + 1) for file in ours]
    for file in ours:
        os.close(file)
    for file, number in zip(files, numbers, strict=True):
        os.dup2(file, number)
        os.close(file)
    sys.stdin, sys.stdout, sys.stderr = _stream(0, sys.stdin), _stream(1, sys.stdout), _stream(2, sys.stderr)
    _die_with(lifeline)
    return socket.socket(fileno=channel)


def _stream(number: int, like: TextIO) -> TextIO:
    mode = "w" if number else "r"
    stream: TextIO = open(number, mode, 1, like.encoding, like.errors, "\n", closefd=False)  # type: ignore[assignment]  # noqa: SIM115
    return stream


def _die_with(lifeline: int) -> None:
    """Have the kernel kill this process when the caller's end of the pipe closes, however the caller ends."""
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    if select.select([lifeline], [], [], 0)[0]:
        raise BrokenPipeError
