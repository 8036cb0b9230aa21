"""A tree on disk at the cost of its difference from one that is there already.

An anchor is a whole tree that is written once and shared by runs. Any other tree is a layer over it, which holds the
files that differ and an overlay whiteout for each that is gone. Only trees of a base ever become anchors.

A check's view is an overlay, so a test cannot rename a tracked folder.
"""

import os
import shutil
import stat
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from borneout.acceptance.records.reasons import CannotJudge
from borneout.repository.git import GitError, zero_ended
from borneout.repository.origin import Origin
from borneout.repository.repository import Repository
from borneout.system.folders import has_plain_parents
from borneout.system.scratch import scratch_folder

FOLDER, GONE = "040000", "000000"
MAX_DRIFT = 500
"""With more files than this between the latest anchor and a base, the base becomes the next anchor."""


def anchor_for(repository: Repository, base_tree: str, lend: Callable[[Path, str], None], *, exact: bool) -> Path:
    """Return a folder that is named for its tree, with the files in `files`, and what `lend` adds to them."""
    anchors = repository.folder / "anchors"
    anchors.mkdir(parents=True, exist_ok=True)
    with FileLock(repository.folder / "anchors.lock"):
        anchor = anchors / base_tree
        latest = max(anchors.iterdir(), key=lambda folder: folder.stat().st_mtime, default=None)
        if latest and not exact and not anchor.exists():
            with suppress(GitError):  # its tree may have been pruned
                if repository.diff(latest.name, base_tree, "--name-only", "-z").count(b"\0") <= MAX_DRIFT:
                    anchor = latest
        if not anchor.exists():
            with scratch_folder(repository.home) as scratch:
                (files := scratch / "anchor" / "files").mkdir(parents=True)
                (files.parent / "synced").touch()
                repository.git.at(files, files.parent / "index")("read-tree", "--reset", "-u", base_tree)
                lend(files, base_tree)
                files.parent.rename(anchor)
        os.utime(anchor)
        touch_where_checkout_differs(repository, anchor, base_tree)
        return anchor


def write_layer(repository: Repository, anchor: Path, tree: str, layer: Path, index: Path) -> None:
    """Fill the empty `layer`, and leave an `index` of the whole tree."""
    _require_checkout(repository.origin)
    git = repository.git.at(layer, index)
    shutil.copyfile(anchor / "index", index)
    words = git.fields("diff-tree", "-r", "-t", "-z", "--no-renames", anchor.name, tree) if anchor.name != tree else []
    rows = [(facts[1:].split(), path) for facts, path in zip(words[::2], words[1::2], strict=True)]
    files = [(new, blob, path) for (old, new, _, blob, _), path in rows if FOLDER not in (old, new)]
    if files:
        git.update_index("--replace", "--index-info", lines=("{} {}\t{}".format(*file) for file in sorted(files)))
        git("checkout-index", "-z", "--stdin", stdin=zero_ended(path for mode, _, path in files if mode != GONE))
    for path in (path for facts, path in rows if facts[1] == GONE):  # a folder comes before its files
        if has_plain_parents(layer, path) and not os.path.lexists(layer / path):
            (layer / path).parent.mkdir(parents=True, exist_ok=True)
            os.mknod(layer / path, stat.S_IFCHR, os.makedev(0, 0))


def _require_checkout(origin: Origin) -> None:
    """Without the checkout's ignored files, such as its virtual environment, a check says nothing of the work."""
    if (origin.ignored_folders or origin.ignored_files) and not origin.root.is_dir():
        remedy = "Move it back and recheck, or take the work unjudged with `borneout apply --force`."
        raise CannotJudge("controller_error", f"The checkout is no longer at {origin.root}. {remedy}")


def keep_as_new_as(checkout: Path, kept: Path, paths: Iterable[str]) -> None:
    """Touch each kept file whose original was written since, or make and cargo would trust an older build of it."""
    since, now = (kept / "synced").stat().st_mtime, time.time()
    for path in paths:
        with suppress(OSError):
            if os.lstat(f"{checkout}/{path}").st_ctime >= since and has_plain_parents(kept / "files", path):
                os.utime(kept / "files" / path, follow_symlinks=False)
    os.utime(kept / "synced", (now, now))


def touch_where_checkout_differs(repository: Repository, kept: Path, tree: str) -> None:
    """Touch each kept file of `tree` that the checkout has otherwise, since the checkout's builds are not of it."""
    files = repository.files(tree)
    standing = repository.origin.checkout_tree
    for path in files.differing_from(repository.files(standing)) if standing else ():
        with suppress(OSError):
            if has_plain_parents(kept / "files", path):
                os.utime(kept / "files" / path, follow_symlinks=False)
