"""The checkout's own secret files, such as `.env`, which git does not track.

The agent cannot read them. Checks can, so their values are redacted, and a result may not hold one.
"""

import os
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path

from borneout.repository import secret_files as rules
from borneout.repository.capture import is_environment
from borneout.repository.git import Git
from borneout.repository.origin import Origin
from borneout.repository.repository import Repository

MOST_VERSIONS = 200
"""This many of the latest commits that touch a secret file are searched."""


class SecretFiles:
    def __init__(self, repository: Repository, base_tree: str) -> None:
        self._repository = repository
        self._base_tree = base_tree
        self.paths = frozenset(_secret_paths(repository.origin))
        """From the repository's root."""
        self._values = {path: rules.secret_values(self._file(path)) for path in self.paths}
        self._all_values = set[str]().union(*self._values.values())

    def to_redact(self) -> set[str]:
        """The values that no prompt or report may hold. What the base tracks is no secret, unless it looks like one."""
        private = {value for path in self.paths for value in rules.private_values(self._file(path))}
        return self._all_values | self._not_in_base(private - self._all_values)

    def kept_from_models(self) -> set[str]:
        """The keys and passwords alone. An agent could not work if a model's name or a folder were masked too."""
        worded = {value for path in self.paths for value in rules.worded_values(self._file(path))}
        return self._all_values | self._not_in_base(worded)

    def copied_into(self, tree: str) -> list[str]:
        """The paths in `tree` that hold a secret value, or a whole key file, that the base does not."""
        copied = self._not_in_base(self._all_values - self._not_in(tree, self._all_values))
        paths = {row.removeprefix(f"{tree}:") for row in self._search(tree, copied, "-l", "-z").split("\0")[:-1]}
        if self._blobs:
            entries = self._repository.files(tree).entries
            paths.update(path for path, entry in entries.items() if entry.blob in self._blobs)
        return sorted(paths)

    @cached_property
    def are_among_objects(self) -> bool:
        """Whether git holds a copy of one, as after a `git stash -u` or a commit that was taken back."""
        if not self._blobs:
            return False
        folders = os.pathsep.join(map(str, self._repository.object_folders))
        git = self._repository.git.with_env(GIT_ALTERNATE_OBJECT_DIRECTORIES=folders)
        has_a_copy = b" blob " in git("cat-file", "--batch-check", stdin="\n".join(self._blobs).encode())
        return has_a_copy or self._were_committed()

    def _were_committed(self) -> bool:
        """Whether an earlier version of one, in a commit or a stash, has a value that is still in use."""
        values = self._not_in_base(self._all_values)
        if not values:
            return False
        git = Git.of_user(self._repository.origin.root, self._repository.environ).with_env(GIT_LITERAL_PATHSPECS="1")
        paths = sorted(path for path in self.paths if self._values[path])
        walk = ("rev-list", "--all", "--reflog", "--full-history", f"--max-count={MOST_VERSIONS}")
        commits = git.text(*walk, "--", *paths, ok=(0, 128)).split()
        search = ("grep", "-l", "-a", "-F", "-f", "-", *commits, "--", *paths)
        return bool(commits and git(*search, stdin="\n".join(values).encode(), ok=(0, 1)))

    @cached_property
    def _blobs(self) -> set[str]:
        """The ids that git would give the files that hold a secret, without those that the base has."""
        telling = [path for path in self.paths if self._values[path] or rules.is_key_file(self._file(path))]
        files = [file for file in map(self._file, telling) if os.access(file, os.R_OK) and file.stat().st_size]
        if not files:
            return set()
        blobs = set(self._repository.git.text("hash-object", "--no-filters", "--", *files).split())
        return blobs - {entry.blob for entry in self._repository.files(self._base_tree).entries.values()}

    def _file(self, path: str) -> Path:
        return self._repository.origin.root / path

    def _not_in_base(self, values: set[str]) -> set[str]:
        return self._not_in(self._base_tree, values)

    def _not_in(self, tree: str, values: set[str]) -> set[str]:
        found = set(self._search(tree, values, "-o", "-h").split("\n"))
        return {value for value in values if not any(value in match for match in found)}

    def _search(self, tree: str, values: Collection[str], *options: str) -> str:
        if not values:
            return ""
        patterns = "\n".join(values).encode()
        return self._repository.git.text("grep", "-a", "-F", *options, "-f", "-", tree, stdin=patterns, ok=(0, 1))


def secret_values(origin: Origin) -> set[str]:
    """The values to seal with a run, so that they stay redacted if the files change or go."""
    return {value for path in _secret_paths(origin) for value in rules.secret_values(origin.root / path)}


def _secret_paths(origin: Origin) -> Iterator[str]:
    root = origin.root
    yield from (path for path in origin.ignored_files if rules.is_secret_file(root / path))
    yield from origin.submodule_secrets
    for folder in (root / path for path in origin.ignored_folders):
        if not is_environment(folder):
            yield from (str(file.relative_to(root)) for file in rules.secret_files_under(folder))
