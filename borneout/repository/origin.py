"""Where a repository comes from: a checkout on this machine, or a URL. Nothing here changes a checkout."""

import hashlib
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from filelock import FileLock

from borneout.acceptance.records.base import Record, Refusal
from borneout.repository.capture import Captured, capture, is_environment
from borneout.repository.git import Git, GitError
from borneout.repository.secret_files import secret_files_under
from borneout.system.container import is_inside
from borneout.system.folders import PRIVATE, remove
from borneout.system.scratch import require_room

MAX_IGNORED_FOLDERS = 1000
AS_FOUND = "The checkout as the run found it"
"""The message of the commit that holds the user's uncommitted changes."""
SESSION_START = "The checkout as the session found it"
"""The message of the commit in which the stop hook keeps a session's base."""
UNLESS_STALLED = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "300"}


class FilteredFile(Record):
    """A file that git keeps in another form than its real one, as Git LFS keeps a pointer."""

    path: str
    filter: str
    mode: str
    stored: str
    """The blob that the user's commits have."""
    real: str | None
    """The blob that a run's trees have. None for a secret file, which they leave out."""


class Origin(Record):
    location: str
    """The checkout's root, or the URL."""
    git_folder: str | None
    """The checkout's, which linked worktrees share. None for a URL."""
    head: str
    """The commit that the base is, or stands on. Every worker can get it from `location`."""
    branch: str
    refs: str
    """Branches and tags, as lines of `packed-refs`."""
    author: tuple[str, str]
    excludes: str = ""
    """The ignore rules from outside the tree."""
    ignored_folders: tuple[str, ...] = ()
    ignored_files: tuple[str, ...] = ()
    submodule_secrets: tuple[str, ...] = ()
    """The secret files inside submodules, which those do not track."""
    checkout_tree: str | None = None
    """The checkout as it stood, to which its installs and builds belong. None where that cannot be read."""
    untracked: dict[str, tuple[str, str]] = {}
    """The base's files that git does not track, each with its mode and blob."""
    filters: tuple[str, ...] = ()
    """The names of the user's own clean and smudge filters."""
    filtered: tuple[FilteredFile, ...] = ()
    allowed_submodules: tuple[str, ...] | None = ()
    """For a URL, the host's `repositories`: a submodule is fetched only from where a task could name."""

    @property
    def root(self) -> Path:
        """Where sandboxes see the repository."""
        return Path(self.location) if self.git_folder else PRIVATE / "repository"


def folder_name(location: str) -> str:
    return hashlib.sha256(os.fsencode(location)).hexdigest()[:16]


def mirror_of(url: str, home: Path) -> Path:
    return home / "repositories" / folder_name(url) / "mirror"


def checkout_root(folder: Path, environ: Mapping[str, str]) -> Path:
    if not folder.is_dir():
        raise Refusal(f"{folder} is not a folder on this machine. Name a git checkout, or a git URL.")
    if not shutil.which("git", path=environ.get("PATH")):
        raise Refusal("git is not on PATH. Install it.")
    git = Git.of_user(folder, environ)
    try:
        root, _, head = git.text("rev-parse", "--show-toplevel", "-q", "--verify", "HEAD", ok=(0, 1)).partition("\n")
    except GitError as error:
        cause = "" if "not a git repository" in str(error) else f" ({error})"
        raise Refusal(f"{folder} is not a git repository{cause}. Run `git init` and commit, or pass --repo.") from None
    if not head:
        raise Refusal(f"{root} has no commits. Commit the starting point first.")
    return Path(root)


def survey_checkout(root: Path, revision: str | None, environ: Mapping[str, str], scratch: Path) -> tuple[Origin, str]:
    """The origin, and the tree of the checkout as it stands."""
    git = Git.of_user(root, environ)
    asked = ("rev-parse", "--path-format=absolute", "--git-common-dir", "--git-path", "index", "HEAD")
    common, index, head, branch = git.text(*asked, "--symbolic-full-name", "HEAD").split("\n")
    found = _capture_checkout(git.with_env(GIT_INDEX_FILE=scratch / "index"), Path(index), scratch / "index")
    if len(found.folders) > MAX_IGNORED_FOLDERS:
        raise Refusal(
            f"{root} has over {MAX_IGNORED_FOLDERS} ignored folders. Clean some, or name it by a file:// URL."
        )
    config = git.config()
    default = Path(environ.get("XDG_CONFIG_HOME") or Path(environ.get("HOME", "/"), ".config"), "git/ignore")
    rules = [root / os.path.expanduser(config.get("core.excludesfile", default)), Path(common, "info/exclude")]
    refs = _refs(git)
    checked_out = branch.removeprefix("refs/heads/") if branch != "HEAD" else "borneout"

    def is_usable(path: str) -> bool:
        """In a container, the checkout's own environments hold another machine's programs."""
        return not (is_inside(environ) and is_environment(root / path))

    origin = Origin(
        location=str(root),
        git_folder=common,
        head=_commit(git, revision, str(root)) if revision else head,
        branch=branch_named(revision or "", refs) or checked_out,
        refs=refs,
        author=_author(config),
        filters=_filters(config),
        excludes="\n".join(file.read_text(errors="replace") for file in rules if file.is_file()),
        ignored_folders=tuple(filter(is_usable, found.folders)),
        ignored_files=tuple(filter(is_usable, found.files)),
        submodule_secrets=_submodule_secrets(git),
    )
    return origin, found.tree


def branch_named(revision: str, refs: str) -> str | None:
    """Return the name that a branch has on its own side: `main` for `origin/main`. A tag or a commit has none."""
    names = {line.partition(" ")[2] for line in refs.splitlines()}
    if f"refs/heads/{revision}" in names:
        return revision
    return revision.partition("/")[2] if f"refs/remotes/{revision}" in names - {"refs/remotes/origin/HEAD"} else None


def survey_url(url: str, revision: str | None, mirror: Path, environ: Mapping[str, str]) -> Origin:
    revision = None if revision == "HEAD" else revision  # the mirror's own HEAD is not the origin's
    try:
        git = fetch(url, mirror, environ, revision)
    except GitError as error:
        require_room(mirror.parent)
        raise Refusal(f"The repository could not be fetched: {error} Check the URL and the worker's access.") from None
    head = _commit(git, revision or "refs/borneout-default", "the repository")
    config = git.config()
    return Origin(
        location=url,
        git_folder=None,
        head=head,
        branch="borneout",
        refs=_refs(git),
        author=_author(config),
        filters=_filters(config),
    )


def fetch(url: str, mirror: Path, environ: Mapping[str, str], wanted: str | None) -> Git:
    """Bring this machine's copy of `url` up to date, unless `wanted` is a commit that it has."""
    mirror.parent.mkdir(parents=True, exist_ok=True)
    os.utime(mirror.parent)  # for `gc`
    git = Git.of_user(mirror.parent, {**UNLESS_STALLED, **environ})
    git = git.with_env(GIT_DIR=mirror, GIT_ALLOW_PROTOCOL="https:http:ssh:git:file")
    pinned = wanted if wanted and re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", wanted) else None
    with FileLock(f"{mirror}.lock"):
        if not any(mirror.glob("objects/*/*")):  # an earlier release left an empty one where the format was wrong
            remove(mirror)
            git("init", "-q", "--bare", "--template=", f"--object-format={_object_format(git, url)}")
        if pinned and git.has(pinned):
            return git
        for stale in mirror.glob("refs/**/*.lock"):  # of a fetch that was killed
            stale.unlink()
        specs = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
        is_a_pull_request = re.fullmatch(r"refs/(pull|merge-requests)/[\w/]+", wanted or "")
        specs += [f"+{wanted}:{wanted}"] if is_a_pull_request else []
        specs += [] if wanted else ["+HEAD:refs/borneout-default"]
        git("fetch", "-q", "--prune", "--no-write-fetch-head", "--", url, *specs)
        if pinned and not git.has(pinned):
            git("fetch", "-q", "--no-write-fetch-head", "--", url, pinned, ok=(0, 1, 128))
    return git


def _capture_checkout(git: Git, index: Path, copy: Path) -> Captured:
    if index.exists():
        shutil.copy2(index, copy)  # with its time, by which git knows which entries to doubt
    rows = git.fields("ls-files", "-z", "-v")
    unwatched = [row[2:] for row in rows if (row[0].islower() or row[0] == "S") and os.path.lexists(git.cwd / row[2:])]
    for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
        git.update_index(flag, lines=unwatched)
    return capture(git, agents=False)


def _submodule_secrets(git: Git) -> tuple[str, ...]:
    if not (git.cwd / ".gitmodules").exists():
        return ()
    found: list[str] = []
    for (mode, _, _), path in git.rows("ls-files", "-z", "--stage"):
        if mode == "160000" and (git.cwd / path / ".git").exists():
            inner = Git.of_user(git.cwd / path, git.env)
            files = {str(file.relative_to(inner.cwd)) for file in secret_files_under(inner.cwd)}
            tracked = inner.fields("ls-files", "-z", "--recurse-submodules", ok=(0, 128)) if files else ()
            found += [f"{path}/{file}" for file in sorted(files.difference(tracked))]
    return tuple(found)


def _commit(git: Git, revision: str, where: str) -> str:
    commit = git.text("rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}", ok=(0, 1, 128))
    if not re.fullmatch(r"[0-9a-f]{40,64}", commit):
        raise Refusal(f"There is no revision {revision!r} in {where}. Name a branch, a tag or a commit that it has.")
    return commit


def _refs(git: Git) -> str:
    return git.text("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes", "refs/tags")


def _object_format(git: Git, url: str) -> str:
    """Return the remote's hash function. A mirror with another one could not fetch from it."""
    first_id = git.text("ls-remote", "--", url, "HEAD", "refs/heads/*").partition("\t")[0]
    return "sha256" if len(first_id) == 64 else "sha1"


def _filters(config: Mapping[str, str]) -> tuple[str, ...]:
    named = (re.fullmatch(r"filter\.(.+)\.(clean|smudge|process)", key) for key, command in config.items() if command)
    return tuple(sorted({found[1] for found in named if found}))


def _author(config: Mapping[str, str]) -> tuple[str, str]:
    return config.get("user.name") or "borneout", config.get("user.email") or "borneout@localhost"
