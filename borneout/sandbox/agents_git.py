"""The agent's own `.git`, which lasts from one turn to the next as an archive.

The agent writes it, perhaps while it is read. So it is only ever copied, with no link followed, and no git of the
controller's runs in it.
"""

import hashlib
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO
from zipfile import ZipFile

from borneout.repository.git import Git, GitError
from borneout.system.folders import open_plain, plain_files

MAX_BYTES = 2**30
_KEPT = re.compile(
    r"(?!(config|shallow|(info|objects/info|hooks|modules|worktrees)/.*|objects/pack/base\..*|.*\.lock)$)"
    r"[^\ud800-\udfff]+"
)
"""Each turn gets some of the others anew, and the rest speak of what has gone with its sandbox."""
_REFS = re.compile(r"HEAD|packed-refs|refs/.*|logs/refs/stash|worktrees/[^/]+/HEAD")


class AgentsGit:
    def __init__(self, folder: Path, branch: str, earlier: BinaryIO | None) -> None:
        """`folder` is a fresh `.git` on `branch`. It takes the `earlier` archive, if that stood on the same commit."""
        self._folder = folder
        own_ref = folder / "refs/heads" / branch
        self._start = own_ref.read_bytes().strip()
        packed = folder / "packed-refs"
        rows = packed.read_bytes().splitlines() if packed.exists() else []
        self.users_commits = {self._start.decode(), *(row.split()[0].decode() for row in rows)}
        """The tips of the branches and tags that the agent was given."""
        self._fresh = self.refs()
        if earlier:
            with ZipFile(earlier) as archive:
                if archive.comment == self._start:
                    shutil.rmtree(folder / "refs")
                    (folder / "refs").mkdir()
                    archive.extractall(folder)

    def refs(self) -> str:
        """Return a digest that changes with each commit, branch, stash and worktree."""
        digest = hashlib.sha256()
        for path, file in plain_files(self._folder, _REFS.fullmatch, lambda folders: sorted({*folders} - {"objects"})):
            digest.update(os.fsencode(path) + file.read(2**24))
        return digest.hexdigest()

    def is_used(self) -> bool:
        return self.refs() != self._fresh

    def indexed_paths(self, git: Git, copy: Path) -> set[str] | None:
        """List the paths in the agent's index, which `git` reads in a `copy`. None says that it cannot be read."""
        with suppress(OSError, GitError):
            with open_plain(self._folder / "index") as index, copy.open("wb") as target:
                target.write(index.read(min(MAX_BYTES, os.fstat(index.fileno()).st_size)))
            return set(git.with_env(GIT_INDEX_FILE=copy).fields("ls-files", "-z"))
        return None

    def write_archive(self, target: BinaryIO) -> bool:
        """Say whether it was small enough to keep."""
        size = 0
        with ZipFile(target, "w") as archive:
            archive.comment = self._start
            for path, file in plain_files(self._folder, _KEPT.fullmatch, _objects_last):
                size += os.fstat(file.fileno()).st_size
                if size > MAX_BYTES:
                    return False
                with archive.open(path, "w", force_zip64=True) as entry:
                    shutil.copyfileobj(file, entry)
        return True


def _objects_last(folders: list[str]) -> list[str]:
    """The objects are copied last, so that no ref is newer than they are."""
    return sorted(folders, key=lambda name: (name == "objects", name))
