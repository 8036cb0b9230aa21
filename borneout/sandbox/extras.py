"""What a sandbox shows beside the tree: the checkout's ignored files, its submodules, and what installs added."""

import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from borneout.repository.capture import DEPENDENCY_FOLDERS
from borneout.sandbox.mounts import Bind, Mount, Overlay, writable_layer
from borneout.system.folders import has_plain_parents, is_plain_file

COPIED_UP_TO = 2**22
"""A larger ignored file is shown read-only."""


@dataclass(frozen=True)
class Extras:
    key: str = ""
    """A name for the installs in it. Equal keys give equal environments."""
    folders: Mapping[Path, tuple[Path, ...]] = field(default_factory=dict)
    """From a path in the sandbox to its layers, the last on top."""
    files: Mapping[str, Path] = field(default_factory=dict)
    """From a path in the repository to its source."""

    def dependency_folders(self, root: Path) -> list[Path]:
        return [path for path in self.folders if path.name in DEPENDENCY_FOLDERS and path.is_relative_to(root)]

    def without_files(self, paths: Collection[str]) -> "Extras":
        return replace(self, files={path: source for path, source in self.files.items() if path not in paths})

    def is_mounted(self, path: str) -> bool:
        """Say whether this is an ignored file that is too large to be copied."""
        source = self.files.get(path)
        return source is not None and is_plain_file(source) and source.stat().st_size > COPIED_UP_TO

    def program_folders(self, root: Path) -> list[Path]:
        """The folders of the programs that the project's own environment has, as a sandbox sees them."""
        found = []
        for name in DEPENDENCY_FOLDERS:
            programs = ".bin" if name == "node_modules" else "bin"
            layers = self.folders.get(root / name, ())
            if all(map(os.path.isdir, layers)) and any(os.path.isdir(layer / programs) for layer in layers):
                found.append(root / name / programs)
            elif name in self.files and os.path.isdir(self.files[name] / programs):
                # By where the link leads, since a tree could put a folder of its own in the link's place.
                linked = self.files[name].resolve()
                if linked in self.folders or not linked.is_relative_to(root):
                    found.append(linked / programs)
        return found

    def overlays(self, kept: Path | None = None) -> Iterator[Overlay]:
        """The mounts that show the folders. With `kept`, each folder's writes stay in a numbered folder there."""
        for number, (target, layers) in enumerate(self.folders.items()):
            if all(layer.is_dir() for layer in layers):
                yield Overlay(layers, target, writable_layer(kept / str(number)) if kept else None, optional=True)

    def lay_files(self, folder: Path, root: Path) -> list[Mount]:
        """Copy the files into `folder`, which will be at `root`. The tree's own files and links win."""
        mounts: list[Mount] = []
        for path, source in self.files.items():
            target = folder / path
            if os.path.lexists(target) or not os.path.lexists(source) or not has_plain_parents(folder, path):
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            if self.is_mounted(path):
                mounts.append(Bind(source, root / path, optional=True))
            elif source.is_symlink() or source.is_file():
                shutil.copy2(source, target, follow_symlinks=False)
        return mounts
