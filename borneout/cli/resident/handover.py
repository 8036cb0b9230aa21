"""The caller's side. Every command loads this first, so it imports next to nothing."""

import _socket
import marshal
import os
import signal
import sys

COMMANDS = "run check recheck wait show list log history approve deny cancel apply hook stats".split()  # noqa: SIM905
"""Those that are short and load much."""
SOCKET = "resident/socket"
ANSWER_SECONDS = 2
MAX_FILES = 250
"""Linux passes 253 in one message."""
NUMBER = 4
"""The bytes of a length, a process id or an exit status."""


def startup_variables() -> dict[str, str]:
    """Those that Python reads as it starts, and that a copy therefore cannot take over."""
    return {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LANG", "LC_", "LD_"))}


def installation() -> tuple[str, str, dict[str, str]]:
    return sys.executable, __file__, startup_variables()


def peer_of(connection: _socket.socket) -> tuple[int, int]:
    """Its process id and its user's."""
    facts = memoryview(connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 3 * NUMBER)).cast("I")
    return facts[0], facts[1]


def hand_over() -> int | None:
    """The command's exit status, or None if no resident took it."""
    if sys.platform != "linux" or not set(sys.argv[1:2]).intersection(COMMANDS):
        return None
    files = [int(name) for name in os.listdir("/proc/self/fd") if os.path.exists(f"/proc/self/fd/{name}")]
    connection, lifeline = _socket.socket(_socket.AF_UNIX), os.pipe()
    try:
        copy = _ask(connection, files, lifeline[0])
        return _await(connection, copy) if copy else None
    finally:
        connection.close()
        for end in lifeline:
            os.close(end)


def _ask(connection: _socket.socket, files: list[int], lifeline: int) -> int | None:
    """The id of the copy that runs the command."""
    request = marshal.dumps((installation(), sys.argv, dict(os.environ), files))
    passed = b"".join(file.to_bytes(NUMBER, sys.byteorder) for file in (lifeline, *files))
    try:
        connection.settimeout(ANSWER_SECONDS)
        connection.connect(os.path.join(_home(), SOCKET))
        if peer_of(connection)[1] != os.geteuid() or files[:3] != [0, 1, 2] or len(files) > MAX_FILES:
            return None
        connection.sendmsg([len(request).to_bytes(NUMBER)], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, passed)])
        connection.sendall(request)
        return int.from_bytes(connection.recv(NUMBER))
    except OSError:
        return None


def _await(connection: _socket.socket, copy: int) -> int:
    """Stand in for the copy: pass signals on, and end as it does."""
    ending = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
    signals: list[int] = [signal.SIGKILL]

    def forward(number: int, _: object) -> None:
        signals.append(number)
        _signal(copy, number)

    def suspend(*_: object) -> None:
        _signal(copy, signal.SIGSTOP)
        os.kill(os.getpid(), signal.SIGSTOP)
        _signal(copy, signal.SIGCONT)

    for number in (*ending, signal.SIGTSTP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, suspend if number == signal.SIGTSTP else forward)
    connection.settimeout(None)
    if status := connection.recv(NUMBER):
        return int.from_bytes(status)
    for number in ending:
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), signals[-1])
    return 128 + signals[-1]


def _signal(copy: int, number: int) -> None:
    try:  # noqa: SIM105
        os.kill(copy, number)
    except ProcessLookupError:
        pass


def _home() -> str:
    if home := os.environ.get("BORNEOUT_HOME"):
        return os.path.expanduser(home)
    from platformdirs import user_data_dir

    return user_data_dir("borneout")
