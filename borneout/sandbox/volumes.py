"""An overlay on a folder that has a mount beneath it, as a cache with a volume at `registry` has.

In a user namespace the kernel refuses such a folder as a layer. So the folder that takes the writes stands in for it,
with a copy of each of its files and an overlay on each of its folders.
"""

import os
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import psutil

from borneout.system.folders import is_plain_folder


def folders_above_mounts() -> set[Path]:
    return {parent for disk in psutil.disk_partitions(all=True) for parent in Path(disk.mountpoint).parents}


@dataclass(frozen=True)
class Stacking:
    """What all the overlays of one sandbox are laid around."""

    above_mounts: Collection[Path]
    taken: Collection[Path]
    """The paths that the sandbox's other mounts will cover."""

    def needs_splitting(self, layers: Sequence[Path]) -> bool:
        return any(layer.resolve() in self.above_mounts for layer in layers)

    def arguments(self, layers: Sequence[Path], target: Path, upper: Path, work: Path | None) -> Iterator[str]:
        """Give bubblewrap's arguments for `layers`, the last on top. With no `work`, the writes go to memory."""
        if not self.needs_splitting(layers):
            yield from (word for layer in layers for word in ("--overlay-src", str(layer)))
            if work:
                work.mkdir(exist_ok=True)
            yield from ("--overlay", str(upper), str(work), str(target)) if work else ("--tmp-overlay", str(target))
            return
        yield from ("--bind", str(upper), str(target))
        for name in sorted({name for layer in layers for name in os.listdir(layer)}):
            found = [layer / name for layer in reversed(layers) if os.path.lexists(layer / name)]
            if target / name in self.taken or not found:
                continue
            if not os.path.lexists(upper / name):
                _stand_in(found[0], upper / name)
            if is_plain_folder(upper / name) and (folders := list(takewhile(is_plain_folder, found))):
                if work:
                    work.mkdir(exist_ok=True)
                yield from self.arguments(folders[::-1], target / name, upper / name, work and work / name)


def _stand_in(entry: Path, place: Path) -> None:
    """What is no folder, file or link is left out, and with it a layer's mark for a removed path."""
    with suppress(FileNotFoundError, PermissionError):
        if is_plain_folder(entry):
            place.mkdir()
        elif entry.is_symlink() or entry.is_file():
            shutil.copy2(entry, place, follow_symlinks=False)
