"""The files of a submodule at the commit that a tree names."""

import os
import posixpath
import re
from pathlib import Path
from typing import NamedTuple

from borneout.acceptance.records.base import Refusal
from borneout.acceptance.records.reasons import CannotJudge
from borneout.acceptance.rules.allowed import check_allowed, is_url
from borneout.repository.git import Git, GitError
from borneout.repository.origin import fetch, mirror_of
from borneout.repository.repository import Repository, TreeFiles
from borneout.system.folders import rename_unless_there
from borneout.system.scratch import scratch_folder


def submodule_folder(repository: Repository, base_tree: str, path: str, commit: str, *, tainted: bool) -> Path | None:
    """Return a folder with the submodule's files, or None for one that the user has not initialised.

    The checkout's own folder serves where it is at `commit`, since it has the submodule's build products too.
    Where the agent has worked in the checkout, which `tainted` says, it must also be unchanged.
    """
    origin = repository.origin
    parent = Git.of_user(origin.root, repository.environ) if origin.git_folder else origin.location
    try:
        found = _repository_of(repository, parent, _settings(repository.git, base_tree, path), path, commit)
        if found is None:
            return None
        git = found.git
        at_commit = git.cwd == origin.root / path and git.text("rev-parse", "HEAD", ok=(0, 128)) == commit
        if at_commit and not (tainted and git("status", "--porcelain")):
            return git.cwd
        folder = repository.folder / "submodules" / commit
        if not folder.exists():
            folder.parent.mkdir(exist_ok=True)
            with scratch_folder(repository.home) as scratch:
                _write(repository, found, commit, scratch / "files")
                rename_unless_there(scratch / "files", folder)
    except GitError as error:
        remedy = "Fetch that commit, or give the worker access, then recheck."
        message = f"Submodule {path} could not be checked out at {commit[:12]}. {remedy}"
        raise CannotJudge("setup_failed", message, str(error)) from None
    os.utime(folder)  # for `gc`
    return folder


class _Submodule(NamedTuple):
    git: Git
    url: str | None = None
    """Where it was fetched from. None for a checkout's."""


def _repository_of(
    repository: Repository, parent: Git | str, settings: dict[str, str], path: str, commit: str
) -> _Submodule | None:
    """Find a submodule's objects. `parent` is a checkout, or the URL that was fetched."""
    if isinstance(parent, str):
        url = _allowed_url(repository, parent, settings)
        return _Submodule(fetch(url, mirror_of(url, repository.home), repository.environ, commit), url) if url else None
    if (parent.cwd / path / ".git").exists():
        return _Submodule(Git.of_user(parent.cwd / path, repository.environ))
    if not parent.cwd.is_dir() or ".." in settings.get("name", "..").split("/"):
        return None
    # `git rm` leaves a submodule's objects here, and the base still needs them.
    kept = parent.cwd / parent.text("rev-parse", "--git-path", f"modules/{settings['name']}")
    if not kept.is_dir():
        return None
    return _Submodule(Git.of_user(kept, repository.environ).with_env(GIT_DIR=kept, GIT_WORK_TREE=kept))


def _allowed_url(repository: Repository, parent: str, settings: dict[str, str]) -> str | None:
    """Return a submodule's URL, unless the host's policy would keep a task from naming it."""
    url = settings.get("url", "")
    if url.startswith(("./", "../")):
        host, path = re.split(r"(?<=:)(?!//)|(?<=[^:/])(?=/)|(?<=://)(?=/)", parent, maxsplit=1)
        url = host + posixpath.normpath(f"{path}/{url}")
    reads_this_machine = url.startswith("file:") and not parent.startswith("file:")
    if settings.get("update") == "none" or not is_url(url) or reads_this_machine:
        return None
    try:
        check_allowed(url, repository.origin.allowed_submodules, "repositories")
    except Refusal:
        return None
    return url


def _write(repository: Repository, submodule: _Submodule, commit: str, folder: Path) -> None:
    """Check `commit` out into `folder`, with the user's filters and with its own submodules."""
    git = submodule.git
    if not git.has(commit):  # a shallow clone has only the commit that it was made for
        git("fetch", "-q", "--no-write-fetch-head", "--no-recurse-submodules", "origin", commit)
    folder.mkdir(parents=True, exist_ok=True)
    with scratch_folder(repository.home) as scratch:
        writing = git.at(folder, scratch / "index").with_env(GIT_DIR=git.text("rev-parse", "--absolute-git-dir"))
        writing("-c", "core.sparseCheckout=false", "read-tree", "--no-recurse-submodules", "--reset", "-u", commit)
    for path, inner_commit in TreeFiles(git, commit, {}).submodules.items():
        inner = _repository_of(repository, submodule.url or git, _settings(git, commit, path), path, inner_commit)
        if inner:
            _write(repository, inner, inner_commit, folder / path)


def _settings(git: Git, tree: str, path: str) -> dict[str, str]:
    """Return what the tree's `.gitmodules` says of the submodule at `path`, and its `name`."""
    by_name: dict[str, dict[str, str]] = {}
    for row in git.fields("config", "-z", "--no-includes", "--blob", f"{tree}:.gitmodules", "--list", ok=(0, 1, 128)):
        key, _, value = row.partition("\n")
        name, _, setting = key.removeprefix("submodule.").rpartition(".")
        by_name.setdefault(name, {"name": name})[setting] = value
    return next((settings for settings in by_name.values() if settings.get("path") == path), {})
