"""A repository's objects, reached through a git folder that is the controller's own.

So no configuration but ours is read, and no filter or driver that a tree's attributes name exists. The folder has its
own copy of every object that a run needs, so the user may move or prune the checkout. Between machines, objects
travel as packs.
"""

import os
from collections.abc import Collection, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO, NamedTuple

from borneout.repository.git import ANYONE, Git, GitError
from borneout.repository.origin import Origin, fetch, folder_name, mirror_of
from borneout.system.folders import rename_unless_there
from borneout.system.scratch import scratch_folder

SUBMODULE = "160000"
LOOSE_UP_TO = 100
"""More objects than this are kept as one pack, as git does with a fetch."""
LARGE = 2**24
"""Git takes a file of more bytes than this for binary, and never holds it in memory."""
LARGE_IF_BINARY = 2**20


class HeadMissing(GitError):
    """Neither this machine's copy nor the origin has the commit that a run stands on."""


class Entry(NamedTuple):
    mode: str
    blob: str


class MergedTree(NamedTuple):
    tree: str
    conflicts: list[str]


class Repository:
    def __init__(self, origin: Origin, home: Path, environ: Mapping[str, str], checkout: Path | None = None) -> None:
        """`checkout` stands in for the origin: it is a clone of it, or the place to which it has moved."""
        self.origin = origin
        self.home = home
        self.environ = environ
        self.folder = home / "repositories" / folder_name(origin.location)
        """What this machine keeps of it between runs."""
        self.checkout = checkout or (origin.root if origin.git_folder else None)
        self.origins_folder = self._find_origin(checkout)
        self.shallow = self.origins_folder / "shallow"
        """The origin's list of the commits whose parents it lacks."""
        self.own_folder = self._own_git_folder()
        self.objects = self.own_folder / "objects"
        self.git = Git(self.folder, {"PATH": environ.get("PATH", os.defpath), "LC_ALL": "C"}).with_env(
            GIT_DIR=self.own_folder,
            GIT_OBJECT_DIRECTORY=self.objects,
            GIT_SHALLOW_FILE=self.own_folder / "heads" / origin.head,
            GIT_CONFIG_GLOBAL=os.devnull,
            GIT_CONFIG_NOSYSTEM="1",
            GIT_ATTR_NOSYSTEM="1",
            GIT_LITERAL_PATHSPECS="1",
            GIT_CONFIG_COUNT="1",
            GIT_CONFIG_KEY_0="core.bigFileThreshold",
            GIT_CONFIG_VALUE_0=str(LARGE),
        )
        self.files = lru_cache(maxsize=8)(partial(TreeFiles, self.git, blobs={}))
        self._copy_head()

    @property
    def origins_git(self) -> Git:
        """The user's own git, in the checkout or the mirror."""
        git = Git.of_user(self.origins_folder, self.environ)
        git = git.with_env(GIT_DIR=self.origins_folder, GIT_NO_REPLACE_OBJECTS="1")
        if self.checkout and self.checkout.is_dir():
            return replace(git.with_env(GIT_WORK_TREE=self.checkout), cwd=self.checkout)
        return git

    @property
    def object_folders(self) -> list[Path]:
        """The folders that hold the base and its history. The last is the origin's, which its user may move away."""
        return [self.objects, self.origins_folder / "objects"]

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

    def day_of_head(self) -> str:
        """Return the day on which the commit under the base was made."""
        return self.git.text("log", "-1", "--format=%cs", self.origin.head)

    def commit(self, tree: str, parent: str, message: str, when: int) -> str:
        """The same arguments give the same commit, on any machine."""
        name, email = self.origin.author
        facts = {"NAME": name, "EMAIL": email, "DATE": f"@{when} +0000"}
        env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in facts.items()}
        return self.git.with_env(**env).text("commit-tree", tree, "-p", parent, stdin=message.encode(errors="replace"))

    def pack(self, commit: str, since: str, *, plus: Iterable[str] = (), minus: Iterable[str] = ()) -> BinaryIO:
        """Pack the objects of `commit` that its ancestor `since` lacks, `plus` some blobs and `minus` others.

        A pack may be large, so it comes as a temporary file, which the caller closes.
        """
        names = [commit, *plus, *(f"^{name}" for name in (since, *minus))]
        return _output_of(self.git, "pack-objects", "-q", "--revs", "--stdout", stdin=_lines(names))

    def pack_difference(self, commit: str, other: str) -> BinaryIO:
        """Pack what makes `commit` where `other` is at hand. A changed file costs only what changed in it."""
        options = ("--revs", "--thin", "--shallow", "--stdout")  # with --shallow, `other` need not be an ancestor
        return _output_of(self.git, "pack-objects", "-q", *options, stdin=_lines([commit, f"^{other}"]))

    def unpack(self, pack: BinaryIO, *options: str) -> None:
        """Take in the pack that begins at the file's position. The file must have no buffer."""
        _unpack(self.git, pack, *options)

    def missing(self, objects: Iterable[str]) -> list[str]:
        rows = self.git.text("cat-file", "--batch-check=%(objectname)", "--buffer", stdin=_lines(objects)).splitlines()
        return [row.split()[0] for row in rows if row.endswith(" missing")]

    def copy_tree(self, tree: str) -> None:
        """Copy a tree from the origin, with all that is in it."""
        rows = self.origins_git.rows("ls-tree", "-r", "-t", "-z", tree)
        self.copy_objects({tree, *(name for (mode, _, name), _ in rows if mode != SUBMODULE)})

    def copy_objects(self, objects: Iterable[str]) -> None:
        """Copy objects from the origin. A partial clone fetches those that it lacks."""
        wanted = self.missing(objects)
        if not wanted:
            return
        with scratch_folder(self.home) as scratch, (scratch / "pack").open("w+b", buffering=0) as pack:
            self.origins_git("pack-objects", "-q", "--stdout", "--window=0", stdin=_lines(wanted), into=pack)
            pack.seek(0)
            taking_in = ("index-pack", "--stdin") if len(wanted) > LOOSE_UP_TO else ("unpack-objects", "-q")
            self.git(*taking_in, stdin=pack)

    def origin_has_head(self) -> bool:
        """Say whether the origin is still there, with the commit that the run stands on."""
        return (self.origins_folder / "objects").is_dir() and self.origins_git.has(self.origin.head)

    def publish(self, ref: str, commit: str) -> None:
        """Copy a commit to the origin, and name it there."""
        with self.pack(commit, self.origin.head) as pack:
            _unpack(self.origins_git, pack)
        self.origins_git("update-ref", ref, commit)

    def has_work_at(self, ref: str) -> bool:
        """Say whether the origin has this ref, with a commit that changes something."""
        tree, before = (
            self.origins_git("rev-parse", "-q", "--verify", f"{commit}^{{tree}}", ok=(0, 1))
            for commit in (ref, f"{ref}^")
        )
        return tree != before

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
            git.update_index("--replace", "--index-info", lines=lines)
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
        return merged_tree(self.git, ours, f"{theirs}^", theirs)

    def _find_origin(self, checkout: Path | None) -> Path:
        """Return the git folder of the checkout, or of the mirror once that has the head."""
        if checkout:
            git = Git.of_user(checkout, self.environ)
            return Path(git.text("rev-parse", "--path-format=absolute", "--git-common-dir"))
        if self.origin.git_folder:
            return Path(self.origin.git_folder)
        mirror = mirror_of(self.origin.location, self.home)
        fetch(self.origin.location, mirror, self.environ, self.origin.head)
        return mirror

    def _own_git_folder(self) -> Path:
        folder = self.folder / "git" / str(len(self.origin.head))
        if not folder.exists():
            with scratch_folder(self.home) as scratch:
                made = self.empty_git_folder(scratch / "git", "ref: refs/heads/none")
                for name in ("objects/pack", "heads"):
                    (made / name).mkdir(parents=True)
                folder.parent.mkdir(parents=True, exist_ok=True)
                rename_unless_there(made, folder)
        os.utime(self.folder)  # for `gc`
        return folder

    def _copy_head(self) -> None:
        """Copy the head commit without its parents. A file records that it is done, and is git's `shallow` list."""
        head = self.origin.head
        copied = self.own_folder / "heads" / head
        if copied.exists():
            return
        if not self.origin_has_head():
            raise HeadMissing(f"Commit {head[:12]}, which the run stands on, is not in {self.origins_folder}.")
        self.copy_tree(self.origins_git.text("rev-parse", f"{head}^{{tree}}"))
        self.copy_objects([head])
        with scratch_folder(self.home) as scratch:
            (scratch / "shallow").write_text(f"{head}\n")
            (scratch / "shallow").rename(copied)


def indexed_entries(git: Git) -> dict[str, Entry]:
    return {path: Entry(mode, blob) for (mode, blob, _), path in git.rows("ls-files", "-z", "--stage")}


def merged_tree(git: Git, ours: str, base: str, theirs: str) -> MergedTree:
    """Bring the change from the commit `base` to its descendant `theirs` into the tree `ours`."""
    beside = git.text(*ANYONE, "commit-tree", ours, "-p", base, "-m", "Ours")
    options = ("--write-tree", "-z", "--name-only", "--no-messages")
    words = git.fields("merge-tree", *options, beside, theirs, ok=(0, 1))
    return MergedTree(words[0], words[1:])


def _output_of(git: Git, *args: str, stdin: bytes) -> BinaryIO:
    """Run git into a temporary file, which the caller closes."""
    with ExitStack() as unless_done:
        file = unless_done.enter_context(TemporaryFile(dir=git.cwd, buffering=0))
        git(*args, stdin=stdin, into=file)
        file.seek(0)
        unless_done.pop_all()
    return file


def _unpack(git: Git, pack: BinaryIO, *options: str) -> None:
    """A large pack is kept as it is, since its objects would else be compressed all over again."""
    is_large = os.fstat(pack.fileno()).st_size > LARGE
    git(*(("index-pack", "--stdin", "--fix-thin") if is_large else ("unpack-objects", "-q")), *options, stdin=pack)


def _lines(names: Iterable[str]) -> bytes:
    return "".join(f"{name}\n" for name in names).encode()


def _stand_in(blob: str) -> bytes:
    return f"\0A large file, {blob}\n".encode()


class TreeFiles:
    """The files of one tree."""

    def __init__(self, git: Git, tree: str, blobs: dict[str, bytes]) -> None:
        """`blobs` holds what has been read, of this tree or another."""
        self.entries = {path: Entry(mode, blob) for (mode, _, blob), path in git.rows("ls-tree", "-r", "-z", tree)}
        self._git, self._blobs = git, blobs

    @property
    def paths(self) -> Collection[str]:
        return self.entries.keys()

    @property
    def submodules(self) -> dict[str, str]:
        """The commit of each submodule, by its path."""
        return {path: entry.blob for path, entry in self.entries.items() if entry.mode == SUBMODULE}

    def read(self, path: str) -> bytes | None:
        """Return a file's content. For a large file, which no rule parses, a few bytes that name it stand in."""
        self.preload([path])
        return self._blobs.get(self.entries[path].blob) if path in self.entries else None

    def read_whole(self, path: str) -> bytes:
        entry = self.entries[path]
        if entry.mode == SUBMODULE:
            return b""
        content = self.read(path) or b""
        return self._git("cat-file", "blob", entry.blob) if content == _stand_in(entry.blob) else content

    def preload(self, paths: Iterable[str]) -> None:
        """Read many files with one process."""
        entries = filter(None, map(self.entries.get, paths))
        if wanted := {entry.blob for entry in entries if entry.mode != SUBMODULE and entry.blob not in self._blobs}:
            batch = _output_of(self._git, "cat-file", "--batch", stdin=_lines(wanted))
            with batch, open(batch.fileno(), "rb", closefd=False) as output:
                for blob in wanted:
                    size = int(output.readline().split()[2])
                    start = output.read(min(size, LARGE_IF_BINARY))
                    is_large = size > LARGE or (size > LARGE_IF_BINARY and b"\0" in start[:8000])
                    rest = size - len(start)
                    self._blobs[blob] = _stand_in(blob) if is_large else start + output.read(rest)
                    output.seek(1 + (rest if is_large else 0), os.SEEK_CUR)

    def under(self, folders: Collection[str]) -> dict[str, Entry]:
        prefixes = tuple(f"{folder}/" for folder in folders)
        return {path: entry for path, entry in self.entries.items() if path.startswith(prefixes)} if prefixes else {}

    def differing_from(self, other: "TreeFiles") -> list[str]:
        return sorted({path for path, _ in self.entries.items() ^ other.entries.items()})
