"""The builds whose products git ignores, and that so belong to one tree only."""

from graphlib import CycleError, TopologicalSorter

from borneout.languages.make.ecosystem import MAKEFILES
from borneout.languages.projects.conventions import is_foreign
from borneout.languages.projects.trees import Tree, ends_in, folder_of, per_tree
from borneout.languages.protocol import Build, Ecosystem
from borneout.languages.registry import MAKE, manifests_and_locks

Project = tuple[str, Ecosystem]
"""A folder, and one of the ecosystems that it belongs to."""


@per_tree
def rebuilds(tree: Tree, ignored: frozenset[str]) -> dict[str, Build]:
    """Return each build under a name that is the same on every tree, after those of the packages that it needs."""
    projects = {(folder_of(path), ecosystem) for path, ecosystem in manifests_and_locks(tree).items()}
    made = (folder for folder, names in tree.folders.items() if not names.isdisjoint(MAKEFILES))
    projects |= {(folder, MAKE) for folder in made if not is_foreign(folder)}
    found = {project: build for project in projects if (build := project[1].rebuild(tree, project[0], ignored))}
    return {_name(project): found[project] for project in _in_order(tree, sorted(found, key=_name))}


def _name(project: Project) -> str:
    return f"{type(project[1]).__name__} {project[0]}"


def _in_order(tree: Tree, projects: list[Project]) -> list[Project]:
    declared = {
        (folder_of(path), ecosystem): ecosystem.declared(tree, path)
        for path, ecosystem in manifests_and_locks(tree).items()
        if (folder_of(path), ecosystem) in projects and ends_in(path, ecosystem.manifests)
    }
    providers = {manifest.name: project for project, manifest in declared.items() if manifest}
    sorter: TopologicalSorter[Project] = TopologicalSorter(dict.fromkeys(projects, ()))
    for project, manifest in declared.items():
        names = sorted(need.name for need in manifest.requirements) if manifest else ()
        sorter.add(project, *(providers[name] for name in names if providers.get(name, project) != project))
    try:
        return list(sorter.static_order())
    except CycleError:
        return projects
