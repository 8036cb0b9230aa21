"""A repository's objects, reached through a git folder that is the controller's own.

So no configuration but ours is read, and no filter or driver that a tree's attributes name exists. New objects go
into the origin's object folder, where the result's ref needs them anyway; between machines they travel as packs.
"""

import os
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from borneout.repository.git import Git, GitError, zero_ended
from borneout.repository.origin import Origin, fetch, folder_name
from borneout.system.folders import rename_unless_there
from borneout.system.scratch import scratch_folder

SUBMODULE = "160000"


class Entry(NamedTuple):
    mode: str
    blob: str


class MergedTree(NamedTuple):
    tree: str
    conflicts: list[str]


class Repository:
    def __init__(self, origin: Origin, home: Path, environ: Mapping[str, str]) -> None:
        self.origin, self.home, self.environ = origin, home, environ
        self.folder = home / "repositories" / folder_name(origin.location)
        """What this machine keeps of it between runs."""
        shared = Path(origin.git_folder) if origin.git_folder else self.folder / "mirror"
        if origin.git_folder is None:
            fetch(origin.location, shared, environ, origin.head)
        self.objects, self.shallow = shared / "objects", shared / "shallow"
        self._origins_git = Git.of_user(shared, environ).with_env(GIT_DIR=shared)
        self.git = Git(self.folder, {"PATH": environ.get("PATH", os.defpath), "LC_ALL": "C"}).with_env(
            GIT_DIR=self._own_git_folder(),
            GIT_OBJECT_DIRECTORY=self.objects,
            GIT_SHALLOW_FILE=self.shallow,
            GIT_CONFIG_GLOBAL=os.devnull,
            GIT_CONFIG_NOSYSTEM="1",
            GIT_ATTR_NOSYSTEM="1",
            GIT_LITERAL_PATHSPECS="1",
        )
        self.files = lru_cache(maxsize=8)(self._files)
        self._blobs: dict[str, bytes] = {}

    @property
    def object_folders(self) -> list[Path]:
        """The folders that hold the base and its history. The last is the origin's, which its user may move away."""
        return [self.objects]

    @property
    def format_config(self) -> str:
        if len(self.origin.head) == 40:
            return "[core]\nrepositoryformatversion = 0\n"
        return "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"

    def empty_git_folder(self, folder: Path, head: str) -> Path:
        (folder / "refs").mkdir(parents=True)
        (folder / "HEAD").write_text(f"{head}\n")
        (folder / "config").write_text(self.format_config)
        return folder

    def tree_of(self, commit: str) -> str:
        return self.git.text("rev-parse", f"{commit}^{{tree}}")

    def commit(self, tree: str, parent: str, message: str, when: int) -> str:
        """The same arguments give the same commit, on any machine."""
        name, email = self.origin.author
        facts = {"NAME": name, "EMAIL": email, "DATE": f"@{when} +0000"}
        env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in facts.items()}
        return self.git.with_env(**env).text("commit-tree", tree, "-p", parent, stdin=message.encode(errors="replace"))

    def pack(self, commit: str) -> bytes:
        return self.git("pack-objects", "-q", "--revs", "--stdout", stdin=f"{commit}\n^{self.origin.head}\n".encode())

    def unpack(self, pack: bytes) -> None:
        self.git("unpack-objects", "-q", stdin=pack)

    def publish(self, ref: str, commit: str) -> None:
        self._origins_git("update-ref", ref, commit)

    def has_ref(self, ref: str) -> bool:
        return bool(self._origins_git("rev-parse", "-q", "--verify", ref, ok=(0, 1)))

    def edited(self, tree: str, entries: Mapping[str, Entry | None]) -> str:
        """`tree` with these entries put in, or for None taken out."""
        if not entries:
            return tree
        nothing = Entry("0", "0" * len(tree))
        ordered = sorted(entries.items(), key=lambda item: item[1] is not None)
        lines = [f"{' '.join(entry or nothing)}\t{path}" for path, entry in ordered]
        with scratch_folder(self.home) as scratch:
            git = self.git.with_env(GIT_INDEX_FILE=scratch / "index")
            git("read-tree", tree)
            git("update-index", "-z", "--replace", "--index-info", stdin=zero_ended(lines))
            return git.text("write-tree")

    def blob(self, content: bytes) -> str:
        return self.git.text("hash-object", "-w", "--no-filters", "--stdin", stdin=content)

    def renames(self, old: str, new: str) -> dict[str, str]:
        """From the new path to the old."""
        words = self.git.fields("diff-tree", "-r", "-z", "-M", "--name-status", "--diff-filter=R", old, new)
        return dict(zip(words[2::3], words[1::3], strict=True))

    def diff(self, old: str, new: str, *options: str) -> bytes:
        return self.git("diff-tree", "-r", "--no-ext-diff", "--no-textconv", *options, old, new)

    def merge(self, ours: str, theirs: str) -> MergedTree:
        """Bring what the commit `theirs` changed into the tree `ours`."""
        beside = self.commit(ours, f"{theirs}^", "Ours", 0)
        options = ("--write-tree", "-z", "--name-only", "--no-messages")
        words = self.git.fields("merge-tree", *options, beside, theirs, ok=(0, 1))
        if not words:
            raise GitError("Subtasks could not be merged. That takes git 2.38 or later.")
        return MergedTree(words[0], words[1:])

    def _files(self, tree: str) -> "TreeFiles":
        return TreeFiles(self.git, tree, self._blobs)

    def _own_git_folder(self) -> Path:
        folder = self.folder / f"git-{len(self.origin.head)}"
        if not folder.exists():
            with scratch_folder(self.home) as scratch:
                self.folder.mkdir(parents=True, exist_ok=True)
                rename_unless_there(self.empty_git_folder(scratch / "git", "ref: refs/heads/none"), folder)
        os.utime(self.folder)  # for `gc`
        return folder


class TreeFiles:
    """The files of one tree."""

    def __init__(self, git: Git, tree: str, blobs: dict[str, bytes]) -> None:
        """`blobs` holds what has been read, of this tree or another."""
        rows = (row.partition("\t") for row in git.fields("ls-tree", "-r", "-z", tree))
        self.entries = {path: Entry(facts[:6], facts.rpartition(" ")[2]) for facts, _, path in rows}
        self._git, self._blobs = git, blobs

    @property
    def paths(self) -> Collection[str]:
        return self.entries.keys()

    def read(self, path: str) -> bytes | None:
        self.preload([path])
        return self._blobs.get(self.entries[path].blob) if path in self.entries else None

    def preload(self, paths: Iterable[str]) -> None:
        """Read many files with one process."""
        entries = filter(None, map(self.entries.get, paths))
        if wanted := {entry.blob for entry in entries if entry.mode != SUBMODULE and entry.blob not in self._blobs}:
            output, start = self._git("cat-file", "--batch", stdin="\n".join(wanted).encode() + b"\n"), 0
            for blob in wanted:
                body = output.index(b"\n", start) + 1
                start = body + int(output[start:body].split()[2]) + 1
                self._blobs[blob] = output[body : start - 1]

    def under(self, folders: Collection[str]) -> dict[str, Entry]:
        prefixes = tuple(f"{folder}/" for folder in folders)
        return {path: entry for path, entry in self.entries.items() if path.startswith(prefixes)} if prefixes else {}

    def differing_from(self, other: "TreeFiles") -> list[str]:
        return sorted({path for path, _ in self.entries.items() ^ other.entries.items()})
