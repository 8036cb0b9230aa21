"""The ignored files that an agent adds with `git add -f`. They are part of its result, but for secrets and installs.

The controller's index never holds one, so a file leaves the result when it leaves the agent's index.
"""

import os
import shutil
from collections import defaultdict
from pathlib import Path

from borneout.repository.capture import DEPENDENCY_FOLDERS, ignored_among, is_cache
from borneout.repository.git import Git
from borneout.repository.repository import Entry, indexed_entries
from borneout.repository.secret_files import is_secret_file
from borneout.sandbox.agents_git import AgentsGit
from borneout.sandbox.extras import Extras
from borneout.sandbox.mounts import Overlay
from borneout.sandbox.views import Views
from borneout.system.folders import has_plain_parents

INSTALLED = {*DEPENDENCY_FOLDERS, "site-packages"}


class ForcedFiles:
    def __init__(
        self, views: Views, extras: Extras, git: Git, agents: AgentsGit, overlays: list[Overlay], scratch: Path
    ) -> None:
        """`git` is the controller's, in the agent's folder. `overlays` show the checkout's ignored folders there."""
        self._views, self._extras, self._git, self._agents, self._scratch = views, extras, git, agents, scratch
        self._base = views.repository.files(views.base_tree).entries
        self._layers = {
            one.target: (one.kept / "upper", *reversed(one.layers)) for one in overlays if one.kept is not None
        }
        self._at_start: set[str] = set()
        self._unindexed: set[str] = set()
        """Those that came by another way than this agent's index, as from a subtask. They stay while they exist."""
        self._added: set[str] = set()
        self.left_out: set[str] = set()

    def take_over(self, tree: str) -> bool:
        """Take the ignored files that `tree` adds to the base out of the controller's index. Say if any were."""
        if tree == self._views.base_tree:
            return False
        hidden = self._views.in_ignored_folders(self._extras, tree)
        new = self._views.repository.files(tree).entries.keys() - self._base.keys()
        self._at_start = ignored_among(self._git, new) | hidden.keys()
        if not self._at_start:
            return False
        self._unindexed = self._at_start - self._indexed()
        self._git.update_index("--force-remove", lines=self._at_start)
        for path, folder in hidden.items():
            if layers := self._layers.get(self._views.root / folder):
                target = layers[0] / Path(path).relative_to(folder)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(self._git.cwd / path, target)
        return True

    def entries(self) -> dict[str, Entry | None]:
        """Store the files as they stand, and return what puts them into a tree."""
        added = self._indexed()
        wanted = ignored_among(self._git, added) | (added & self._at_start) | self._unindexed
        wanted.update(filter(self._was_written_to_a_layer, added))
        by_place = defaultdict[tuple[str, Path], list[str]](list)
        self.left_out = set()
        for path in wanted:
            prefix, layer = self._place_of(path)
            inner = path.removeprefix(prefix)
            if layer is None or is_cache(path):
                continue
            if self._is_install(path) or is_secret_file(layer / inner):
                self.left_out.add(path)
            else:
                by_place[prefix, layer].append(inner)
        entries: dict[str, Entry | None] = {}
        for (prefix, layer), paths in by_place.items():
            (index := self._scratch / "forced").unlink(missing_ok=True)
            git = self._git.at(layer, index)
            git.update_index("--add", "--remove", lines=paths)
            entries |= {prefix + path: entry for path, entry in indexed_entries(git).items()}
        return entries

    def _indexed(self) -> set[str]:
        """Return what the agent's index adds to the base. The agent may have written any path there."""
        paths = self._agents.indexed_paths(self._git, self._scratch / "agents")
        if paths is not None:
            submodules = tuple(f"{path}/" for path in self._views.submodules)
            self._added = {
                path
                for path in paths.difference(self._base)
                if {"", ".", "..", ".git"}.isdisjoint(path.split("/"))
                and not (path.startswith(submodules) or self._views.is_withheld(path))
            }
        return self._added

    def _place_of(self, path: str) -> tuple[str, Path | None]:
        """Find a file as the agent sees it: the folder that holds it, and that folder's place in the repository."""
        prefix, layers = self._layers_at(path)
        inner = path.removeprefix(prefix)
        for layer in layers:
            if not has_plain_parents(layer, inner):
                break
            if os.path.lexists(layer / inner):
                return prefix, layer if (layer / inner).is_symlink() or (layer / inner).is_file() else None
        return prefix, None

    def _layers_at(self, path: str) -> tuple[str, tuple[Path, ...]]:
        root = self._views.root
        for folder in Path(path).parents[:-1]:
            if root / folder in self._layers:
                return f"{folder}/", self._layers[root / folder]
        return "", (root if self._extras.is_mounted(path) else self._git.cwd,)

    def _was_written_to_a_layer(self, path: str) -> bool:
        """A capture cannot see into the checkout's ignored folders, even once the agent has dropped their rule."""
        prefix, layers = self._layers_at(path)
        return bool(prefix) and os.path.lexists(layers[0] / path.removeprefix(prefix))

    def _is_install(self, path: str) -> bool:
        folders, prefix = Path(path).parents[:-1], self._layers_at(path)[0]
        if prefix and prefix[:-1] not in self._views.repository.origin.ignored_folders:
            return True  # an install made the folder
        return any(folder.name in INSTALLED or self._place_of(f"{folder}/pyvenv.cfg")[1] for folder in folders)
