"""A run's commits in the form that belongs in the user's repository.

They differ from the run's own in two ways. An untracked file that no agent touched is left out, since a ref can be
pushed. A filtered file is in the form that git stores, such as a Git LFS pointer.
"""

from collections.abc import Collection

from borneout.repository.filters import cleaned_blob, filters_of
from borneout.repository.repository import Entry, Repository

RUN_TRAILER = "Borneout-Run"
"""The last line of a commit message gives this and the id of the run whose work the commit holds."""


def run_named_in(message: str) -> str | None:
    key, _, run_id = message.rstrip().rpartition("\n")[2].partition(": ")
    return run_id if key == RUN_TRAILER else None


def published_form(repository: Repository, commit: str) -> str:
    """Rewrite the commits from the origin's head to `commit`, and return the last. Its parent is the published base."""
    origin = repository.origin
    if not (origin.untracked or origin.filters):
        return commit
    listed = repository.git.text(
        "rev-list", "--reverse", "--no-commit-header", "--format=%H %T", commit, f"^{origin.head}"
    )
    trees = dict(line.split() for line in listed.splitlines())
    untouched = set(origin.untracked)
    for tree in trees.values():
        entries = repository.files(tree).entries
        untouched = {path for path in untouched if entries.get(path) == origin.untracked[path]}
    parent = origin.head
    for original, tree in trees.items():
        stored = repository.edited(tree, {**_stored_forms(repository, tree, untouched), **dict.fromkeys(untouched)})
        if original == commit or stored != repository.tree_of(parent):
            parent = _rewritten(repository, original, stored, parent)
    return parent


def _stored_forms(repository: Repository, tree: str, untouched: Collection[str]) -> dict[str, Entry | None]:
    """Return the entries that put each filtered file of `tree` in the form that git stores."""
    origin = repository.origin
    if not origin.filters:
        return {}
    entries = repository.files(tree).entries
    stored: dict[str, Entry | None] = {}
    for file in origin.filtered:
        entry = entries.get(file.path)
        if (entry.blob if entry else None) == file.real:
            stored[file.path] = Entry(entry.mode if entry else file.mode, file.stored)
    changed = repository.files(tree).differing_from(repository.files(origin.head))
    new = {path: entries[path] for path in changed if path in entries and path not in stored and path not in untouched}
    named = filters_of(repository, tree, new) if new else {}
    if not named:
        return stored
    # The work may take a filter away from a file, but cannot give it one.
    users = filters_of(repository, origin.head, new) | {file.path: file.filter for file in origin.filtered}
    for path, name in named.items():
        if users.get(path) == name:
            stored[path] = Entry(new[path].mode, cleaned_blob(repository, path, name, new[path].blob))
    return stored


def _rewritten(repository: Repository, commit: str, tree: str, parent: str) -> str:
    rest = repository.git("cat-file", "commit", commit).split(b"\n", 2)[2]
    content = f"tree {tree}\nparent {parent}\n".encode() + rest
    return repository.git.text("hash-object", "-w", "-t", "commit", "--stdin", stdin=content)
