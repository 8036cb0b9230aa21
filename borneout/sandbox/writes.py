"""The folder on disk that takes the writes of one sandbox, and is discarded with it."""

import os
import tempfile
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from borneout.system.folders import remove
from borneout.system.scratch import new_scratch_folder, require_room
from borneout.system.threads import in_thread


class Writes:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._mounts: int | None = None

    def hold_mounts_of(self, pid: int) -> None:
        """Keep a sandbox's mounts until its writes are gone.

        Unmounting an overlay flushes its whole disk. Held, that delays no command, and flushes nothing discarded.
        """
        with suppress(OSError):  # it has ended already
            self._mounts = os.open(f"/proc/{pid}/ns/mnt", os.O_RDONLY)

    def discard(self) -> None:
        try:
            remove(self.folder)
        finally:
            if self._mounts is not None:
                os.close(self._mounts)


@asynccontextmanager
async def discarded_writes(state: Path | None) -> AsyncIterator[Writes]:
    """Give a folder under `state`, or else a temporary one. Only a failure, as of a full disk, awaits its removal."""
    writes = Writes(new_scratch_folder(state) if state else Path(tempfile.mkdtemp(prefix="borneout-")))
    try:
        yield writes
        require_room(state or writes.folder)
    except BaseException:
        await in_thread(writes.discard)
        raise
    threading.Thread(target=writes.discard, daemon=False).start()
