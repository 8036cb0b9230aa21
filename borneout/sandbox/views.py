"""Sandboxes that show one of a run's trees at the repository's own path.

Held-out folders are in no tree that a sandbox shows. Where the repository tracks one, its history is left out too.
The checkout's secret files are shown to checks, and to no sandbox in which the work has a network by default.
"""

import json
import os
import shutil
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from borneout.acceptance.records.request import Snapshot
from borneout.repository.capture import DEPENDENCY_FOLDERS
from borneout.repository.repository import SUBMODULE, Repository
from borneout.sandbox.extras import Extras
from borneout.sandbox.layers import anchor_for, keep_as_new_as, write_layer
from borneout.sandbox.mounts import Bind, Blank, Mask, Mount, Overlay
from borneout.sandbox.sandbox import Sandbox
from borneout.sandbox.secret_files import SecretFiles
from borneout.sandbox.submodules import Submodules
from borneout.system.folders import PRIVATE
from borneout.system.scratch import large_scratch_folder
from borneout.system.threads import in_thread

OBJECTS = PRIVATE / "objects"


@dataclass(frozen=True)
class View:
    sandbox: Sandbox
    scratch: Path
    """An empty folder that lasts as long as the view."""


class Views:
    def __init__(
        self,
        repository: Repository,
        machine: Sandbox,
        base: Snapshot,
        held_out: Sequence[str],
        *,
        tainted: bool,
        lend: Callable[[Path, Path, Collection[str]], None] | None = None,
        callers_machine: Callable[[], Sandbox] | None = None,
    ) -> None:
        """`held_out` names the folders inside the repository that no sandbox may show.

        `tainted` says that the agent worked in the checkout itself, so that its caches are not to be trusted.
        Otherwise `lend` copies them from the checkout to a folder, for the paths that it is given.
        """
        self.repository = repository
        self.machine = machine
        self.base = base.commit
        self.root = repository.origin.root
        self._held_out = held_out
        self._lend = lend if repository.origin.git_folder and not tainted else None
        self.callers_machine = callers_machine
        """It has the caller's variables and home folder, which no worker of a fleet has."""
        self._hidden = repository.files(base.tree).under(held_out)
        self.base_tree = self.visible(base.tree)
        self.submodules = list(repository.files(self.base_tree).submodules)
        self.submodule_files = Submodules(repository, self.base_tree, tainted=tainted)
        self.secret_files = SecretFiles(repository, self.base_tree)

    def visible(self, tree: str) -> str:
        """Return `tree` without the held-out files."""
        if not self._held_out:
            return tree
        return self.repository.edited(tree, dict.fromkeys(self.repository.files(tree).under(self._held_out)))

    def whole(self, visible: str) -> str:
        """Return a visible tree with the base's held-out files put back."""
        return self.repository.edited(visible, self._hidden)

    @cached_property
    def extras(self) -> Extras:
        """The ignored files and the submodules, as the checkout has them."""
        return self.submodule_files.added_to(self.ignored, self.base_tree)

    @cached_property
    def ignored(self) -> Extras:
        """The checkout's ignored files and folders, without those that are held out."""
        origin, hidden = self.repository.origin, tuple(f"{folder}/" for folder in self._held_out)
        tracked = self.repository.files(self.base_tree).entries
        folders = origin.ignored_folders if origin.git_folder else ()
        return Extras(
            folders={self.root / path: (self.root / path,) for path in folders if not f"{path}/".startswith(hidden)},
            files={p: self.root / p for p in origin.ignored_files if not p.startswith(hidden) and p not in tracked},
        )

    @cached_property
    def anchor(self) -> Path:
        """A whole tree on disk, over which every view is a layer."""
        anchor = anchor_for(self.repository, self.base_tree, self.lend_caches, exact=bool(self._hidden))
        self.keep_fresh(anchor)
        return anchor

    def lend_caches(self, folder: Path, tree: str) -> None:
        """Spare the checks in `folder`, which holds `tree`, from compiling what the checkout has compiled."""
        if self._lend:
            self._lend(self.root, folder, self.repository.files(tree).paths)

    def keep_fresh(self, kept: Path) -> None:
        """Keep a folder that outlives a run from looking older than the checkout's build products."""
        origin = self.repository.origin
        if origin.ignored_files or any(Path(path).name not in DEPENDENCY_FOLDERS for path in origin.ignored_folders):
            keep_as_new_as(self.root, kept, self.repository.files(self.base_tree).paths)

    @asynccontextmanager
    async def disposable(
        self, tree: str, extras: Extras, *, over: Path | None = None, kept: Path | None = None, as_caller: bool = False
    ) -> AsyncIterator[View]:
        """Show `tree`, with the folder `over` laid on it. Writes are discarded, unless `kept` takes them.

        Writes are kept for an install, which has a network. So only the base's own install sees the secret files.
        `as_caller` adds the caller's variables and home folder. Nothing that such a view prints may be kept.
        """
        machine = self.machine
        if as_caller:
            if not self.callers_machine or tree != self.base_tree or kept:
                raise ValueError("Only the base runs as the caller, only in a local run, and no write of it is kept.")
            machine = await in_thread(self.callers_machine)
        async with large_scratch_folder(self.repository.home) as folder:
            yield await in_thread(self._view, machine, tree, extras, over, kept, folder)

    def _view(
        self, machine: Sandbox, tree: str, extras: Extras, over: Path | None, kept: Path | None, folder: Path
    ) -> View:
        extras = self.submodule_files.added_to(extras, tree)
        below, layer, scratch = folder / "below", folder / "layer", folder / "scratch"
        for path in (below, layer / ".git", scratch):
            path.mkdir(parents=True)
        write_layer(self.repository, self.anchor, self._with_room_for(extras, tree), layer, layer / ".git" / "index")
        layers = (below, self.anchor / "files", layer, *([over] if over else []))
        mounts: list[Mount] = [Overlay(layers, self.root, kept / "root" if kept else None)]
        mounts += [*self.git_folder(layer / ".git"), *self._under_the_tree(extras, tree, layer).overlays(kept)]
        mounts += self.masks(extras)
        if kept and tree != self.base_tree:
            mounts += [*self.without_secrets(extras).lay_files(below, self.root), *self.secret_masks(extras)]
        else:
            mounts += self._with_secrets_followed(extras).lay_files(below, self.root)
        return View(machine.plus(*mounts), scratch)

    def in_ignored_folders(self, extras: Extras, tree: str) -> dict[str, str]:
        """Map each file that `tree` adds inside one of the checkout's plain ignored folders to that folder."""
        folders = self._plain_folders(extras)
        return {
            path: folder
            for path in (self.repository.files(tree).under(folders) if tree != self.base_tree else ())
            for folder in map(str, Path(path).parents)
            if folder in folders
        }

    def _plain_folders(self, extras: Extras) -> set[str]:
        """Name the checkout's ignored folders that are shown and are no environment."""
        shown = (path for path in self.repository.origin.ignored_folders if self.root / path in extras.folders)
        return {path for path in shown if Path(path).name not in DEPENDENCY_FOLDERS}

    def _under_the_tree(self, extras: Extras, tree: str, layer: Path) -> Extras:
        """Lay the files that were added by force over the ignored folders that would else hide them."""
        holding = {folder for folder in self.in_ignored_folders(extras, tree).values() if (layer / folder).is_dir()}
        covered = {self.root / folder: (*extras.folders[self.root / folder], layer / folder) for folder in holding}
        return replace(extras, folders={**extras.folders, **covered})

    def is_withheld(self, path: str) -> bool:
        """Say whether no agent may read this path of the checkout."""
        return path in self.secret_files.paths or any(f"{path}/".startswith(f"{folder}/") for folder in self._held_out)

    def _with_room_for(self, extras: Extras, tree: str) -> str:
        """Return `tree` without a link or a file that would stand in for an environment, and so choose the runner."""
        environments = [path.relative_to(self.root) for path in extras.dependency_folders(self.root)]
        on_the_way = {str(part) for path in environments for part in (path, *path.parents)}
        entries = self.repository.files(tree).entries
        blocking = [path for path in on_the_way if path in entries and entries[path].mode != SUBMODULE]
        return self.repository.edited(tree, dict.fromkeys(blocking))

    def _with_secrets_followed(self, extras: Extras) -> Extras:
        """A `.env` is often a link to a place that sandboxes do not see."""
        followed = {path: extras.files[path].resolve() for path in self.secret_files.paths & extras.files.keys()}
        return replace(extras, files={**extras.files, **followed})

    def without_secrets(self, extras: Extras) -> Extras:
        return extras.without_files(self.secret_files.paths)

    def secret_masks(self, extras: Extras) -> list[Mount]:
        """The mounts that hide the secret files inside an ignored folder."""
        return [Mask(path) for path in self._inside(extras, self.secret_files.paths)]

    def masks(self, extras: Extras) -> list[Mount]:
        """The mounts that hide the held-out folders inside an ignored one."""
        return [Blank(path) for path in self._inside(extras, self._held_out)]

    def _inside(self, extras: Extras, paths: Iterable[str]) -> list[Path]:
        whole = (self.root / path for path in paths)
        folders = {folder for folder in extras.folders if folder.is_relative_to(self.root)}
        return [path for path in whole if not folders.isdisjoint(path.parents)]

    def git_folder(self, folder: Path) -> list[Mount]:
        """Make `folder` a private `.git` on the base, all but its index, and return the mounts that it needs."""
        repository, origin = self.repository, self.repository.origin
        for name in ("objects/info", "objects/pack", "info", f"refs/heads/{os.path.dirname(origin.branch)}"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        name, email = (json.dumps(text, ensure_ascii=False) for text in origin.author)
        config = f"{repository.format_config}[user]\nname = {name}\nemail = {email}\n[gc]\nauto = 0\n"
        written = {"config": config, "HEAD": f"ref: refs/heads/{origin.branch}", "info/exclude": origin.excludes}
        mounts: list[Mount] = []
        if self._hidden or self.secret_files.are_among_objects:
            head = repository.commit(self.base_tree, origin.head, "The base", 0)
            written["shallow"] = head
            objects = repository.git("rev-list", "--objects", self.base_tree) + f"{head}\n".encode()
            (folder / "objects/pack/base.pack").write_bytes(repository.git("pack-objects", "--stdout", stdin=objects))
            repository.git("index-pack", folder / "objects/pack/base.pack")
        else:
            head = self.base
            borrowed = {OBJECTS / str(number): source for number, source in enumerate(repository.object_folders)}
            written |= {"objects/info/alternates": "\n".join(map(str, borrowed)), "packed-refs": origin.refs}
            mounts += [Bind(source, target, optional=True) for target, source in borrowed.items()]
            if repository.shallow.exists():
                shutil.copy(repository.shallow, folder / "shallow")
        for path, text in (written | {f"refs/heads/{origin.branch}": head}).items():
            (folder / path).write_bytes(os.fsencode(f"{text}\n" if text else ""))
        return mounts + self._submodules_git_folders()

    def _submodules_git_folders(self) -> list[Mount]:
        """Each is shown without its configuration, in which a remote's URL may hold a token."""
        mounts: list[Mount] = []
        for pointer in (self.root / path / ".git" for path in self.submodules if self.repository.origin.git_folder):
            if pointer.is_file():
                folder = (pointer.parent / pointer.read_text().removeprefix("gitdir:").strip()).resolve()
                mounts.append(Overlay((folder,), folder, optional=True))
                mounts += map(Mask, (folder / "config", *folder.glob("modules/*/config")))
        return mounts
