"""What a project declares that it needs, and the commands that install it."""

from collections.abc import Sequence

from borneout.acceptance.ledger import Check
from borneout.languages.projects.locks import pins
from borneout.languages.projects.trees import Tree, TreeDiff, above, ends_in, folder_of, name_of
from borneout.languages.protocol import Ecosystem
from borneout.languages.registry import installer_of, manifests_and_locks
from borneout.repository.files import Files

MOST_PINS = 10
"""How many entries of a lock file are listed before the rest are counted."""


def changed_dependencies(base: Files, result: Files, changed: Sequence[str]) -> list[str]:
    """Readable lines. A lock file is listed only where no manifest that it covers explains its change."""
    change = TreeDiff(Tree(base), Tree(result), frozenset(changed))
    inputs = {path: ecosystem for path in sorted(change.paths) if (ecosystem := installer_of(path))}
    locks = [path for path, ecosystem in inputs.items() if ends_in(path, ecosystem.locks)]
    lines = {path: _manifest_changes(path, inputs[path], change) for path in inputs if path not in locks}
    explained = {(inputs[path], folder) for path in lines if lines[path] for folder in above(path)}
    lines |= {path: _lock_changes(path, change) for path in locks if (inputs[path], folder_of(path)) not in explained}
    return [f"{path}: {line}" for path in sorted(lines) for line in lines[path]]


def usual_installs(files: Files, changed: Sequence[str] | None) -> list[Check]:
    """For each project whose manifest or lock file is in `changed`, or for every project."""
    tree = Tree(files)
    installs: list[Check] = []
    for path in manifests_and_locks(tree) if changed is None else sorted(changed):
        ecosystem = installer_of(path)
        install = ecosystem.install(tree, folder_of(path)) if ecosystem else None
        if install and install not in installs:
            installs.append(install)
    return sorted(installs, key=lambda install: (install.cwd != ".", install.cwd))


def inputs(files: Files) -> list[str]:
    """Every manifest and lock file."""
    return list(manifests_and_locks(Tree(files)))


def _difference(old: set[str], new: set[str]) -> list[str]:
    return [f"- {line}" for line in sorted(old - new)] + [f"+ {line}" for line in sorted(new - old)]


def _manifest_changes(path: str, ecosystem: Ecosystem, change: TreeDiff) -> list[str]:
    versions = [ecosystem.declared(tree, path) for tree in (change.base, change.result)]
    old, new = versions
    if old is None or new is None:
        return ["changed, and cannot be parsed"]
    before, after = (
        {f"{each.line} ({each.group})" if each.group else each.line for each in declared.requirements}
        for declared in (old, new)
    )
    return _difference(before, after)


def _lock_changes(path: str, change: TreeDiff) -> list[str]:
    old, new = (pins(name_of(path), content) for content in change.versions(path))
    if old is None or new is None:
        return ["changed"]
    lines = _difference({pin for pin, _ in old}, {pin for pin, _ in new})
    lines = lines or [f"~ {pin}" for pin in sorted({pin for pin, _ in old ^ new})]
    return lines if len(lines) <= MOST_PINS else [*lines[:MOST_PINS], f"and {len(lines) - MOST_PINS} more"]
