"""A checkout as it stands. Its files, index and refs are left as they are."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from borneout.repository.git import ANYONE, Git
from borneout.repository.origin import SESSION_START, checkout_root, survey_checkout


class CheckoutState(NamedTuple):
    head: str
    tree: str
    """With what is uncommitted or untracked."""


def state_of(location: str, revision: str | None = None) -> CheckoutState | None:
    """None for a repository that is not on this machine."""
    return survey(checkout_root(Path(location), os.environ), revision) if os.path.isdir(location) else None


def survey(root: Path, revision: str | None = None) -> CheckoutState:
    with TemporaryDirectory() as scratch:
        origin, tree = survey_checkout(root, revision, os.environ, Path(scratch))
    return CheckoutState(origin.head, tree)


def as_commit(root: Path, state: CheckoutState) -> str:
    """HEAD itself if nothing is uncommitted, else a commit on top of it that no ref names."""
    git = Git.of_user(root, os.environ)
    if tree_of(git, state.head) == state.tree:
        return state.head
    return git.text(*ANYONE, "commit-tree", "--no-gpg-sign", state.tree, "-p", state.head, "-m", SESSION_START)


def tree_of(git: Git, commit: str) -> str:
    return git.text("rev-parse", f"{commit}^{{tree}}")


def differing(git: Git, old: str, new: str) -> set[str]:
    """Return the paths at which two trees differ. A renamed file is two."""
    return set(git.fields("diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new))
