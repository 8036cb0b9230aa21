"""Files that git keeps in another form than their real one: Git LFS, and the user's own clean and smudge filters.

A run's trees hold the real contents, so nothing that reads or shows a tree has to know of filters. They run twice: when
the base is sealed, and when a result is published. Only the user's configuration says what a filter is, and only the
user's attributes say which files get one.
"""

import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from borneout.acceptance.records.base import Refusal
from borneout.repository.git import Git, GitError, zero_ended
from borneout.repository.origin import FilteredFile
from borneout.repository.repository import Entry, Repository, indexed_entries
from borneout.repository.secret_files import is_secret_file
from borneout.system.folders import has_plain_parents, is_plain_file
from borneout.system.scratch import scratch_folder


def filtered_files(repository: Repository, tree: str, standing: str | None) -> list[FilteredFile]:
    """Find the filtered files of a tree, and get their real contents.

    `standing` is the checkout's tree. A file that is the same there is read from the checkout, as the user has it.
    A secret file among those, such as a `.env` that git-crypt keeps, stays out of the run's trees.
    """
    if not repository.origin.filters:
        return []
    entries = repository.files(tree).entries
    filters = filters_of(repository, tree, entries)
    root = repository.origin.root
    standing_entries = repository.files(standing).entries if standing and filters else {}
    at_hand = {path for path in filters if standing_entries.get(path) == entries[path] and _is_file(root, path)}
    secret = {path for path in filters if standing and is_secret_file(root / path)}
    files = [
        FilteredFile(path=path, filter=name, mode=entries[path].mode, stored=entries[path].blob, real=None)
        for path, name in filters.items()
    ]
    real = {path: entries[path].blob for path in secret - at_hand}
    real |= _working_blobs(repository, at_hand - secret)
    real |= _smudged_blobs(repository, [file for file in files if file.path not in at_hand | secret])
    return [file.model_copy(update={"real": real.get(file.path)}) for file in files]


def with_real_contents(repository: Repository, tree: str, files: Iterable[FilteredFile]) -> str:
    return repository.edited(tree, {file.path: Entry(file.mode, file.real) if file.real else None for file in files})


def restore_real_contents(repository: Repository) -> None:
    """Get again the real contents that this machine lacks. They may be large, so they do not travel with the base."""

    def lacking() -> list[FilteredFile]:
        missing = set(repository.missing(file.real for file in repository.origin.filtered if file.real))
        return [file for file in repository.origin.filtered if file.real in missing]

    if not (repository.origin.filtered and lacking()):
        return
    folder = repository.origins_git.cwd
    _working_blobs(repository, [file.path for file in lacking() if _is_file(folder, file.path)])
    _smudged_blobs(repository, lacking())


def filters_of(repository: Repository, tree: str, entries: Mapping[str, Entry]) -> dict[str, str]:
    """Say which of the user's filters the attributes in `tree` give to each of these files."""
    files = [path for path, entry in entries.items() if entry.mode.startswith("100")]
    with scratch_folder(repository.home) as scratch:
        repository.git.with_env(GIT_INDEX_FILE=scratch / "index")("read-tree", tree)
        git = _users_git(repository, scratch)
        words = git.fields("check-attr", "--cached", "-z", "--stdin", "filter", stdin=zero_ended(files))
    named = zip(words[::3], words[2::3], strict=True)
    return {path: name for path, name in named if name in repository.origin.filters}


def cleaned_blob(repository: Repository, path: str, filter_name: str, real: str) -> str:
    """Return the blob that the user's git would store for a file with these real contents."""
    with scratch_folder(repository.home) as scratch, (scratch / "real").open("w+b", buffering=0) as content:
        repository.git("cat-file", "blob", real, into=content)
        content.seek(0)
        options = _only_filter(filter_name, scratch)
        cleaned = _users_git(repository, scratch)(
            *options, "hash-object", "-w", "--stdin", "--path", path, stdin=content
        )
    blob = cleaned.decode().strip()
    repository.copy_objects([blob])
    return blob


def _smudged_blobs(repository: Repository, files: Sequence[FilteredFile]) -> dict[str, str]:
    blobs: dict[str, str] = {}
    for name in {file.filter for file in files}:
        chosen = {file.path: f"{file.mode} {file.stored}\t{file.path}" for file in files if file.filter == name}
        with scratch_folder(repository.home) as scratch:
            git = _users_git(repository, scratch)
            git.update_index("--index-info", lines=chosen.values())
            try:
                git(*_only_filter(name, scratch), "checkout-index", "-a", f"--prefix={scratch}/files/")
            except GitError as error:
                remedy = "Make `git checkout` work for these files, then try again."
                raise Refusal(f"Your git filter {name!r} could not give a file's contents: {error} {remedy}") from None
            blobs |= _blobs(repository.git.at(scratch / "files", scratch / "hashed"), chosen)
    return blobs


def _working_blobs(repository: Repository, paths: Collection[str]) -> dict[str, str]:
    """Read files from the checkout. An index is kept between runs, so that an unchanged file is not read again."""
    if not paths:
        return {}
    kept = repository.objects / "filtered-files"
    with scratch_folder(repository.home) as scratch:
        with suppress(FileNotFoundError):
            shutil.copy2(kept, scratch / "index")
        blobs = _blobs(repository.git.at(repository.origins_git.cwd, scratch / "index"), paths)
        (scratch / "index").replace(kept)
    return blobs


def _blobs(git: Git, paths: Collection[str]) -> dict[str, str]:
    git.update_index("--add", "--replace", lines=paths)
    entries = indexed_entries(git)
    return {path: entries[path].blob for path in paths}


def _users_git(repository: Repository, scratch: Path) -> Git:
    """Return a git that runs the user's filters in the user's checkout, so that a filter's script is the user's too."""
    git = repository.origins_git.also_reading(repository.objects).with_env(GIT_INDEX_FILE=scratch / "index")
    if "GIT_WORK_TREE" in git.env:
        return git
    (scratch / "empty").mkdir()
    git = git.at(scratch / "empty", scratch / "index")
    if repository.origin.git_folder:
        return git
    # A mirror has no remote, and Git LFS downloads from this one.
    count = int(git.env.get("GIT_CONFIG_COUNT") or 0)
    remote = {f"GIT_CONFIG_KEY_{count}": "remote.origin.url", f"GIT_CONFIG_VALUE_{count}": repository.origin.location}
    return git.with_env(GIT_CONFIG_COUNT=str(count + 1), **remote)


def _only_filter(name: str, scratch: Path) -> tuple[str, str]:
    """Return options that give every file this filter, since the checkout may be on a branch that names none."""
    (scratch / "attributes").write_text(f"* filter={name}\n")
    return "-c", f"core.attributesFile={scratch / 'attributes'}"


def _is_file(folder: Path, path: str) -> bool:
    return is_plain_file(folder / path) and has_plain_parents(folder, path)
