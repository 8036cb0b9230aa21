"""A Python project's entry points, which may move from one of its manifests to another."""

import re

from borneout.languages.projects.conventions import is_plain_module
from borneout.languages.projects.trees import TreeDiff, folder_of, join, name_of

_ENTRY = re.compile(r"""([\w.-]++)["']? ?= ?["']?([\w.]++:[\w.]++)""")


def are_the_same(path: str, change: TreeDiff) -> bool | None:
    """Compare them as text, for a `setup.py` or where a manifest is gone. None leaves it to the manifest's parser."""
    manifests = [join(folder_of(path), name) for name in ("pyproject.toml", "setup.cfg", "setup.py")]
    if path not in manifests or is_plain_module(change.origin(path), path):
        return None
    one_is_gone = any(change.base.has(each) and not change.result.has(each) for each in manifests)
    if not one_is_gone and name_of(path) != "setup.py":
        return None
    before, after = (
        set(_ENTRY.findall(re.sub("#.*", "", "\n".join(map(tree.text, manifests if one_is_gone else [path])))))
        for tree in (change.base, change.result)
    )
    return before == after
