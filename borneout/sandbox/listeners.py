"""A program that makes listening sockets inside a sandbox's network namespace, and hands them to the worker.

Arguments: the descriptor of a Unix socket to the worker, then `host:port` for each listener. Standard input is what
bubblewrap writes to its `--info-fd`.

It is a process of its own since only one without threads may join a user namespace. It keeps the worker's view of the
files, so the sandbox needs no Python. It runs before every command, so it imports next to nothing.
"""

import _socket
import ctypes
import fcntl
import os
import sys

NS_GET_USERNS = 0xB701
FREEBIND = {_socket.AF_INET: (_socket.IPPROTO_IP, 15), _socket.AF_INET6: (_socket.IPPROTO_IPV6, 78)}
"""Lets a socket bind before bubblewrap has brought the loopback device up."""


def join(info: str) -> None:
    words = info.translate(str.maketrans('{}":,', "     ")).split()
    facts = dict(zip(words[::2], words[1::2], strict=True))
    network = os.open(f"/proc/{facts['child-pid']}/ns/net", os.O_RDONLY)
    if os.fstat(network).st_ino != int(facts["net-namespace"]):
        raise ProcessLookupError("the sandbox has ended")
    # The namespace's owner, not the sandbox's present user namespace: bubblewrap may go on to nest another.
    owner = fcntl.ioctl(network, NS_GET_USERNS)
    shared = os.path.samestat(os.fstat(owner), os.stat("/proc/self/ns/user"))
    libc = ctypes.CDLL(None, use_errno=True)
    for namespace in (network,) if shared else (owner, network):
        if libc.setns(namespace, 0) != 0:
            raise OSError(f"setns: {os.strerror(ctypes.get_errno())}")


def hand_over(worker: _socket.socket, place: str) -> None:
    host, _, port = place.rpartition(":")
    family = _socket.AF_INET6 if ":" in host else _socket.AF_INET
    try:
        listener = _socket.socket(family)
    except OSError:
        if family == _socket.AF_INET6:  # a kernel without it
            return
        raise
    listener.setsockopt(*FREEBIND[family], 1)
    listener.setsockopt(_socket.SOL_SOCKET, _socket.SO_REUSEADDR, 1)  # a network with services outlasts one command
    listener.bind((host, int(port)))
    listener.listen(_socket.SOMAXCONN)
    rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, listener.fileno().to_bytes(4, sys.byteorder))
    worker.sendmsg([place.encode()], [rights])


def main(channel: str, *places: str) -> None:
    worker = _socket.socket(fileno=int(channel))
    join(sys.stdin.read())
    for place in places:
        hand_over(worker, place)


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # tearing the interpreter down would take a sixth of the time
