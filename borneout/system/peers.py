"""Who is at the other end of a TCP connection within this machine.

The kernel records which account made each socket. That is not enough for a sandbox that shares the machine's network,
since it has its owner's account. So the socket must also be open in a process outside every sandbox.
"""

import os
import socket
import struct
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

SHARES_NETWORK = "BORNEOUT_SHARES_NETWORK"
"""A variable of bubblewrap's own, which no process in its sandbox can see or change."""
CLOSING_SECONDS = 0.25
"""The time that the kernel gets to close the sockets of a sandbox that has just ended."""


class PeerSocket(NamedTuple):
    uid: int
    inode: int


def is_owner(connection: socket.socket) -> bool:
    """Say whether the peer is a program of this account's, or of root's, that runs outside every sandbox."""
    peer = _peer_of(connection) or _peer_of(connection)  # a table that changes as it is read may skip a row
    if peer is None or peer.uid not in (os.getuid(), 0):
        return False
    if _is_open_outside(peer.inode):
        return True
    # An SSH tunnel or a browser in a container cannot be told from a sandbox, so they get in only while there is none.
    if _a_sandbox_shares_the_network():
        return False
    time.sleep(CLOSING_SECONDS)
    return _peer_of(connection) == peer


def _peer_of(connection: socket.socket) -> PeerSocket | None:
    """Find the other end's socket. One that its process has closed has no inode, and no account on record."""
    for table, prefix in (("tcp", b""), ("tcp6", bytes(10) + b"\xff\xff")):
        ends = [_as_listed(prefix, *end) for end in (connection.getpeername(), connection.getsockname())]
        with suppress(FileNotFoundError), open(f"/proc/net/{table}") as rows:
            for row in map(str.split, rows):
                if row[1:3] == ends and row[9] != "0":
                    return PeerSocket(uid=int(row[7]), inode=int(row[9]))
    return None


def _as_listed(prefix: bytes, host: str, port: int) -> str:
    words = struct.iter_unpack("=I", prefix + socket.inet_aton(host))
    return "".join(f"{word:08X}" for (word,) in words) + f":{port:04X}"


def _is_open_outside(inode: int) -> bool:
    """Every sandbox has a PID namespace of its own, which nothing in it can leave."""
    ours = os.readlink("/proc/self/ns/pid")
    for process in _processes():
        if _link(f"{process}/ns/pid") == ours:
            with suppress(OSError):
                if any(_link(f"{process}/fd/{fd}") == f"socket:[{inode}]" for fd in os.listdir(f"{process}/fd")):
                    return True
    return False


def _a_sandbox_shares_the_network() -> bool:
    for process in _processes():
        with suppress(OSError):
            if f"{SHARES_NETWORK}=".encode() in Path(process, "environ").read_bytes():
                return True
    return False


def _processes() -> list[str]:
    """List each process's folder, with the newest first, since the peer has most often just started."""
    return [f"/proc/{name}" for name in reversed(os.listdir("/proc")) if name.isdigit()]


def _link(path: str) -> str | None:
    try:
        return os.readlink(path)
    except OSError:
        return None
