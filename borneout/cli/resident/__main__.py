"""The resident itself. Its argument is the path of its socket, and it says when it is ready by closing its output."""

import os
import signal
import socket
import sys
from contextlib import suppress

from borneout.cli.entry import tune

WATCH_SECONDS = 10


def serve(path: str) -> None:
    """Ends when its socket is removed or its code is changed."""
    tune()
    from borneout.cli.resident import copy, loading

    loading.load()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)
        listener.listen(socket.SOMAXCONN)
        listener.settimeout(WATCH_SECONDS)
        watched = [path, *loading.sources()]
        loaded = loading.stamps(watched)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that no copy is left a zombie
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)
            os.dup2(nowhere.fileno(), 2)
        while loaded and loading.stamps(watched) == loaded:
            with suppress(TimeoutError), listener.accept()[0] as connection:
                if loading.stamps(watched) == loaded and os.fork() == 0:
                    listener.close()
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    copy.stand_in(connection)


if os.fork() == 0:  # so that it is no child of the caller's
    serve(sys.argv[1])
