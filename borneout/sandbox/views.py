"""Sandboxes that show one of a run's trees at the repository's own path.

Held-out folders are in no tree that a sandbox shows. Where the repository tracks one, its history is left out too.
"""

import json
import os
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from borneout.acceptance.request import Snapshot
from borneout.repository.capture import DEPENDENCY_FOLDERS
from borneout.repository.repository import SUBMODULE, Entry, Repository
from borneout.sandbox.extras import Extras
from borneout.sandbox.layers import anchor_for, keep_as_new_as, write_layer
from borneout.sandbox.sandbox import Bind, Blank, Mount, Overlay, Sandbox
from borneout.system.folders import PRIVATE
from borneout.system.scratch import scratch_folder
from borneout.system.threads import in_thread

OBJECTS = PRIVATE / "objects"


@dataclass(frozen=True)
class View:
    sandbox: Sandbox
    scratch: Path
    """An empty folder that lasts as long as the view."""


class Views:
    def __init__(
        self, repository: Repository, machine: Sandbox, base: Snapshot, held_out: Sequence[str], *, tainted: bool
    ) -> None:
        """`held_out` names the folders inside the repository that no sandbox may show.

        `tainted` says that the agent worked in the checkout itself, so that its bytecode is not to be trusted.
        """
        self.repository, self.machine, self.base, self.root = repository, machine, base.commit, repository.origin.root
        self._held_out = held_out
        self.lender = self.root if repository.origin.git_folder and not tainted else None
        self._hidden = repository.files(base.tree).under(held_out)
        self.base_tree = self.visible(base.tree)
        entries = repository.files(self.base_tree).entries
        self.submodules = [path for path, entry in entries.items() if entry.mode == SUBMODULE]

    def visible(self, tree: str) -> str:
        if not self._held_out:
            return tree
        return self.repository.edited(tree, dict.fromkeys(self.repository.files(tree).under(self._held_out)))

    def whole(self, visible: str) -> str:
        """With the base's held-out files put back."""
        entries: dict[str, Entry | None] = {**self._hidden}
        return self.repository.edited(visible, entries)

    @cached_property
    def extras(self) -> Extras:
        """As the checkout has them."""
        origin, hidden = self.repository.origin, tuple(f"{folder}/" for folder in self._held_out)
        tracked = self.repository.files(self.base_tree).entries
        folders = [*origin.ignored_folders, *self.submodules] if origin.git_folder else []
        return Extras(
            folders={self.root / path: (self.root / path,) for path in folders if not f"{path}/".startswith(hidden)},
            files={p: self.root / p for p in origin.ignored_files if not p.startswith(hidden) and p not in tracked},
        )

    @cached_property
    def anchor(self) -> Path:
        anchor = anchor_for(self.repository, self.base_tree, self.lender, exact=bool(self._hidden))
        self.keep_fresh(anchor)
        return anchor

    def keep_fresh(self, kept: Path) -> None:
        """For a folder that outlives a run, in a checkout that has build products."""
        origin = self.repository.origin
        if origin.ignored_files or any(Path(path).name not in DEPENDENCY_FOLDERS for path in origin.ignored_folders):
            keep_as_new_as(self.root, kept, self.repository.files(self.base_tree).paths)

    @asynccontextmanager
    async def disposable(
        self, tree: str, extras: Extras, *, over: Path | None = None, kept: Path | None = None
    ) -> AsyncIterator[View]:
        """Show `tree`, with the folder `over` laid on it. Writes are discarded, unless `kept` takes them."""
        with scratch_folder(self.repository.home) as folder:
            yield await in_thread(self._view, tree, extras, over, kept, folder)

    def _view(self, tree: str, extras: Extras, over: Path | None, kept: Path | None, folder: Path) -> View:
        below, layer, scratch = folder / "below", folder / "layer", folder / "scratch"
        for path in (below, layer / ".git", scratch):
            path.mkdir(parents=True)
        write_layer(self.repository, self.anchor, tree, layer, layer / ".git" / "index")
        mounts = [*extras.lay_files(below, self.root), *self.git_folder(layer / ".git")]
        layers = (below, self.anchor / "files", layer, *([over] if over else []))
        mounts.insert(0, Overlay(layers, self.root, kept / "root" if kept else None))
        mounts += [*extras.overlays(kept), *self.masks(extras)]
        return View(self.machine.plus(*mounts), scratch)

    def masks(self, extras: Extras) -> list[Mount]:
        """For held-out folders inside an ignored one."""
        inside = [self.root / path for path in self._held_out]
        return [Blank(path) for path in inside if any(parent in extras.folders for parent in path.parents)]

    def git_folder(self, folder: Path) -> list[Mount]:
        """Make `folder` a private `.git` on the base, all but its index, and return the mounts that it needs."""
        repository, origin = self.repository, self.repository.origin
        for name in ("objects/info", "objects/pack", "info", f"refs/heads/{os.path.dirname(origin.branch)}"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        name, email = (json.dumps(text, ensure_ascii=False) for text in origin.author)
        config = f"{repository.format_config}[user]\nname = {name}\nemail = {email}\n[gc]\nauto = 0\n"
        written = {"config": config, "HEAD": f"ref: refs/heads/{origin.branch}", "info/exclude": origin.excludes}
        mounts: list[Mount] = []
        if self._hidden:
            head = repository.commit(self.base_tree, origin.head, "The base", 0)
            written["shallow"] = head
            objects = repository.git("rev-list", "--objects", self.base_tree) + f"{head}\n".encode()
            (folder / "objects/pack/base.pack").write_bytes(repository.git("pack-objects", "--stdout", stdin=objects))
            repository.git("index-pack", folder / "objects/pack/base.pack")
        else:
            head = self.base
            written |= {"objects/info/alternates": str(OBJECTS), "packed-refs": origin.refs}
            mounts.append(Bind(repository.objects, OBJECTS))
            if repository.shallow.exists():
                shutil.copy(repository.shallow, folder / "shallow")
        for path, text in (written | {f"refs/heads/{origin.branch}": head}).items():
            (folder / path).write_bytes(os.fsencode(f"{text}\n" if text else ""))
        return mounts + self._submodules_git_folders()

    def _submodules_git_folders(self) -> list[Mount]:
        mounts: list[Mount] = []
        for pointer in (self.root / path / ".git" for path in self.submodules if self.repository.origin.git_folder):
            if pointer.is_file():
                folder = (pointer.parent / pointer.read_text().removeprefix("gitdir:").strip()).resolve()
                mounts += [Overlay((folder,), folder)] if folder.is_dir() else []
        return mounts
