"""The folder that an agent works in.

It is a real folder, since a folder in an overlay cannot be renamed and `git mv` would fail. A large one is kept
after the turn and brought to the next run's tree by their difference.
"""

import os
import shutil
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from borneout.repository.capture import NEVER_KEPT, capture
from borneout.repository.git import GitError
from borneout.sandbox.agents_git import AgentsGit
from borneout.sandbox.extras import Extras
from borneout.sandbox.forced_files import ForcedFiles
from borneout.sandbox.left_work import left_work
from borneout.sandbox.mounts import Bind, Blank, Mount
from borneout.sandbox.sandbox import Sandbox
from borneout.sandbox.views import Views
from borneout.system.folders import PRIVATE, keep_only, remove
from borneout.system.scratch import large_scratch_folder
from borneout.system.threads import in_thread

KEPT_FROM_FILES = 2000
MAX_KEPT = 4


class AgentWorkspace:
    def __init__(self, views: Views, tree: str, extras: Extras, folder: Path, earlier_git: BinaryIO | None) -> None:
        self._views = views
        self._extras = extras
        self._slot = folder / "slot"
        self._pool = views.repository.folder / "desks"
        files, root = self._slot / "files", views.root
        (folder / "excludes").write_text("\n".join([views.repository.origin.excludes, *NEVER_KEPT]), errors="replace")
        self._git = views.repository.git.at(files, self._slot / "index").with_env(
            GIT_DIR=views.repository.empty_git_folder(folder / "control", views.base),
            GIT_CONFIG_COUNT="2",
            GIT_CONFIG_KEY_1="core.excludesFile",
            GIT_CONFIG_VALUE_1=folder / "excludes",
        )
        self._check_out(tree)
        self._indexed: str | None = tree
        self._capturing = threading.Lock()
        self.scratch = folder / "scratch"
        for path in (self.scratch, folder / "tmp", folder / "git", folder / "indexes"):
            path.mkdir()
        shutil.copy2(self._slot / "index", folder / "git" / "index")
        if tree != views.base_tree:
            views.repository.git.with_env(GIT_INDEX_FILE=folder / "git" / "index")("read-tree", views.base_tree)
        own: list[Mount] = [Bind(files, root, writable=True), Bind(folder / "git", root / ".git", writable=True)]
        history = views.git_folder(folder / "git")
        self.own_git = AgentsGit(folder / "git", views.repository.origin.branch, earlier_git)
        overlays = list(extras.overlays(folder / "kept"))
        self.forced = ForcedFiles(views, extras, self._git, self.own_git, overlays, folder / "indexes")
        if self.forced.take_over(tree):
            self._indexed = None
        self.has_forced_files = False
        # No mount point lies in the agent's own folders, where it could be swapped for a link at any time.
        self.bare = views.machine.plus(*own, *(mount for mount in history if not mount.target.is_relative_to(root)))
        """The files alone, for a change that the controller makes while the agent is at work."""
        submodules = (root / path for path in views.submodules if root / path in extras.folders)
        self.sandbox = views.machine.plus(
            *_lasting_around(views.machine, folder / "around"),
            *own,
            *history,
            Bind(folder / "tmp", Path("/tmp"), writable=True),
            *views.without_secrets(extras).lay_files(files, root),
            *overlays,
            # An edit in a submodule could not be part of the result, so it must fail where the agent sees it.
            *(Bind(extras.folders[path][0], path, optional=True) for path in submodules),
            *views.masks(extras),
            *views.secret_masks(extras),
        )

    def capture(self) -> str:
        """Return the tree as it stands. The checkout's ignored files stay out, even if ignored no longer."""
        with self._capturing:  # a delegation may come during a checkpoint
            indexed, self._indexed = self._indexed, None  # a capture that fails may have changed the index
            found = capture(self._git, agents=True, without=self._extras.files, indexed=indexed)
            self._indexed = found.tree
            forced = self.forced.entries()
        self.has_forced_files = bool(forced)
        return self._views.repository.edited(found.tree, forced)

    async def left_work(self) -> dict[str, str]:
        """Once the agent has ended, return the tree of each branch, stash and worktree that it left work in."""
        views = self._views
        if not await in_thread(self.own_git.is_used):
            return {}
        async with large_scratch_folder(views.repository.home) as folder:
            return await left_work(self.sandbox, views.repository, views.base_tree, self.own_git.users_commits, folder)

    def put_away(self) -> None:
        """Keep a large folder for the next run."""
        large = len(self._views.repository.files(self._views.base_tree).paths) >= KEPT_FROM_FILES
        self._pool.mkdir(exist_ok=True)
        if large and len(os.listdir(self._pool)) < MAX_KEPT:
            self._slot.rename(self._pool / self._slot.parent.name)

    def _check_out(self, tree: str) -> None:
        for kept in self._pool.glob("*"):
            with suppress(OSError, GitError):  # another run took it, or its last agent left it unusable
                kept.rename(self._slot)
                keep_only(self._slot / "files", self._views.repository.files(tree).paths)
                self._git("read-tree", "--reset", "-u", tree)
                self._views.keep_fresh(self._slot)
                return
            remove(self._slot)
        (self._slot / "files").mkdir(parents=True)
        (self._slot / "synced").touch()
        self._git("read-tree", "--reset", "-u", tree)
        self._views.lend_caches(self._slot / "files", tree)


def _lasting_around(machine: Sandbox, folder: Path) -> Iterator[Mount]:
    """Keep what is written to the home folder and beside the repository for the turn, since worktrees go there."""
    for number, mount in enumerate(machine.mounts):
        if isinstance(mount, Blank) and not PRIVATE.is_relative_to(mount.target):
            yield replace(mount, kept=folder / str(number))


@asynccontextmanager
async def agent_workspace(
    views: Views, tree: str, extras: Extras, earlier_git: BinaryIO | None = None
) -> AsyncIterator[AgentWorkspace]:
    """`earlier_git` is the archive of the agent's `.git` from its last turn."""
    async with large_scratch_folder(views.repository.home) as folder:
        made = await in_thread(AgentWorkspace, views, tree, extras, folder, earlier_git)
        yield made
        await in_thread(made.put_away)
