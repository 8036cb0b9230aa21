"""What a project declares that it needs, and the commands that install it."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from borneout.languages.projects.conventions import is_plain_module
from borneout.languages.projects.trees import Tree, TreeDiff, above, ends_in, folder_of, name_of, per_tree
from borneout.languages.protocol import Ecosystem, Install, Requirement
from borneout.languages.registry import installer_of, manifests_and_locks
from borneout.repository.files import Files

MOST_PINS = 10
"""How many entries of a lock file are listed before the rest are counted."""


def changed_dependencies(base: Files, result: Files, changed: Sequence[str]) -> list[str]:
    """Return readable lines. A lock file is listed only where no manifest that it covers explains its change."""
    change = TreeDiff(Tree(base), Tree(result), frozenset(changed))
    paths = (path for path in sorted(change.paths) if not is_plain_module(change.origin(path), path))
    inputs = {path: ecosystem for path in paths if (ecosystem := installer_of(path))}
    locks = [path for path, ecosystem in inputs.items() if ends_in(path, ecosystem.locks)]
    lines = {path: _manifest_changes(path, inputs[path], change) for path in inputs if path not in locks}
    explained = {(inputs[path], folder) for path in lines if lines[path] for folder in above(path)}
    lines |= {
        path: _lock_changes(path, inputs[path], change)
        for path in locks
        if (inputs[path], folder_of(path)) not in explained
    }
    return [f"{path}: {line}" for path in sorted(lines) for line in lines[path]]


@dataclass(frozen=True)
class Project:
    """The manifests and lock files that one install covers."""

    name: str
    install: Install
    manifests: tuple[str, ...]
    needs: frozenset[tuple[str, Hashable]]
    """Each requirement and pin, with the file that states it. A file that cannot be read is one need."""

    @property
    def packages(self) -> set[str]:
        return {need.name for _, need in self.needs if isinstance(need, Requirement)}

    @property
    def inputs(self) -> tuple[str, ...]:
        """Every file on which the install depends."""
        return (*self.manifests, *self.install.compiled, *self.install.reads)


@per_tree
def projects_of(tree: Tree) -> list[Project]:
    """Return each project once, the shallowest first, under a name that is the same on every tree."""
    files = manifests_and_locks(tree)
    tree.texts(files)
    covered: dict[tuple[Ecosystem, Install], list[str]] = {}
    for path, ecosystem in files.items():
        if install := ecosystem.install(tree, folder_of(path)):
            covered.setdefault((ecosystem, install), []).append(path)
    projects = [
        Project(
            name=f"the {type(ecosystem).__name__} project" + ("" if install.folder == "." else f" in {install.folder}"),
            install=install,
            manifests=tuple(paths),
            needs=frozenset((path, need) for path in paths for need in _needs_in(tree, path, ecosystem)),
        )
        for (ecosystem, install), paths in covered.items()
    ]
    return sorted(projects, key=lambda project: (project.install.folder != ".", project.install.folder))


def _needs_in(tree: Tree, path: str, ecosystem: Ecosystem) -> Iterable[Hashable]:
    if ends_in(path, ecosystem.locks):
        pins = ecosystem.pins(name_of(path), tree.read(path))
        return [tree.read(path)] if pins is None else pins
    declared = ecosystem.declared(tree, path)
    return [tree.read(path)] if declared is None else declared.requirements


def _difference(old: set[str], new: set[str]) -> list[str]:
    return [f"- {line}" for line in sorted(old - new)] + [f"+ {line}" for line in sorted(new - old)]


def _manifest_changes(path: str, ecosystem: Ecosystem, change: TreeDiff) -> list[str]:
    old, new = (ecosystem.declared(tree, path) for tree in (change.base, change.result))
    if old is None or new is None:
        return ["changed, and cannot be parsed"]
    before, after = (
        {f"{each.line} ({each.group})" if each.group else each.line for each in declared.requirements}
        for declared in (old, new)
    )
    return _difference(before, after)


def _lock_changes(path: str, ecosystem: Ecosystem, change: TreeDiff) -> list[str]:
    old, new = (ecosystem.pins(name_of(path), content) for content in change.versions(path))
    if old is None or new is None:
        return ["changed"]
    lines = _difference({pin for pin, _ in old}, {pin for pin, _ in new})
    lines = lines or [f"~ {pin}" for pin in sorted({pin for pin, _ in old ^ new})]
    return lines if len(lines) <= MOST_PINS else [*lines[:MOST_PINS], f"and {len(lines) - MOST_PINS} more"]
