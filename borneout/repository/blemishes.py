"""Finding what no maintainer would merge, and the base does not have too."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from borneout.acceptance.records.context import Blemishes
from borneout.repository.repository import Repository, TreeFiles

LEFTOVERS = ("*.orig", "*.rej", "*.bak", "*~", ".*.sw[op]", "nohup.out", ".DS_Store")
"""What merges, `patch`, `sed`, editors and `nohup` leave behind."""
MARKER = "^(<{7}|>{7}) "
"""Git's own check also takes a lone `=======` for one, which may only underline a heading."""
_CHECKED = re.compile(rb"^(.*):\d+: leftover conflict marker$", re.MULTILINE)


def blemishes(repository: Repository, base: str, result: str) -> Blemishes:
    """Compare two commits as they would land, with the user's filters applied. The paths are raw."""
    old, new = (repository.files(repository.tree_of(commit)) for commit in (base, result))
    changed = [path for path in new.differing_from(old) if path in new.entries]
    renamed = repository.renames(base, result)
    origins = {path: renamed.get(path, path) for path in changed}
    old.preload(origins.values())
    new.preload(changed)
    return Blemishes(
        conflict_markers=tuple(_with_markers(repository, base, result)),
        line_endings=tuple(path for path in changed if _has_odd_endings(old.read(origins[path]), new.read(path))),
        leftovers=tuple(_leftovers(old, new, changed)),
    )


def _with_markers(repository: Repository, base: str, result: str) -> list[str]:
    """A folder whose files had markers before, as a merge tool's fixtures do, may get more."""

    def holding_one(commit: str) -> list[str]:
        found = repository.git.fields("grep", "-lzIE", MARKER, commit, ok=(0, 1))
        return [each.partition(":")[2] for each in found]

    checked = repository.git("diff-tree", "-r", "-M", "--check", base, result, ok=(0, 2))
    added = set(map(os.fsdecode, _CHECKED.findall(checked)))
    if not added:
        return []
    before = holding_one(base)
    folders, added = set(map(os.path.dirname, before)) - {""}, added.difference(before)
    return [path for path in holding_one(result) if path in added and os.path.dirname(path) not in folders]


def _has_odd_endings(old: bytes | None, new: bytes | None) -> bool:
    before, after = _endings(old or b""), _endings(new or b"")
    is_newly_mixed = len(after) > 1 and len(before) < 2
    return is_newly_mixed or (len(before) == len(after) == 1 and before != after)


def _endings(content: bytes) -> set[str]:
    """The kinds of line ending in a text. Like git, take a file with a NUL for binary."""
    crlf = content.count(b"\r\n")
    counts = {"crlf": crlf, "lf": content.count(b"\n") - crlf}
    return set() if b"\0" in content else {kind for kind, count in counts.items() if count}


def _leftovers(old: TreeFiles, new: TreeFiles, changed: list[str]) -> Iterator[str]:
    """New files with a leftover's name, and copies of an edited file as it was, under its name and any suffix."""
    edited = {old.entries[path].blob: path for path in changed if path in old.entries}
    added = [path for path in changed if path not in old.entries]
    usual = set(map(_kind_of_leftover, old.paths)) if any(map(_kind_of_leftover, added)) else set()
    for path in added:
        kind, original = _kind_of_leftover(path), edited.get(new.entries[path].blob)
        is_copy = original is not None and path.startswith(original)
        if kind not in usual if kind else is_copy:
            yield path


def _kind_of_leftover(path: str) -> str | None:
    return next((pattern for pattern in LEFTOVERS if fnmatchcase(os.path.basename(path), pattern)), None)
