"""The whole-suite command of each project that a change touches, as the base defines it."""

import posixpath
import re
from collections.abc import Collection, Iterable, Sequence

from borneout.acceptance.records.ledger import Check
from borneout.languages.make.ecosystem import MAKEFILES, make_blocks
from borneout.languages.projects.conventions import (
    ALWAYS,
    OTHER_TEST_FILES,
    PROJECT_FILES,
    SOURCES,
    TEST_FILES,
    WITH_TESTS,
    is_documentation,
    is_foreign,
    own_files,
)
from borneout.languages.projects.trees import Tree, above, ends_in, folder_of, join, matches, name_of, per_tree
from borneout.languages.protocol import Declared, Ecosystem
from borneout.languages.registry import LANGUAGES, MAKE, language_of, manifests_and_locks
from borneout.languages.runners.registry import essence, runner_named
from borneout.profile.commands import commands_in
from borneout.profile.sorting import calls_within, steps_of
from borneout.profile.tasks import script_of

_BRING_THEIR_OWN = ("docker", "docker-compose", "podman", "tox", "nox")
"""These would fetch an environment before they test."""
_CLIMBS = re.compile(r"(?:\.\./)+[\w@.-][\w@./-]*")


def usual_suites(tree: Tree, changed: Sequence[str] | None) -> list[Check]:
    """Return the suites that a change can reach, or with `changed` None the root project's."""
    return _suites(tree, ".") if changed is None else _suites_in(tree, _reached(tree, tuple(changed)))


def every_suite(tree: Tree) -> list[Check]:
    return _suites_in(tree, _every_project(tree))


def can_reach(tree: Tree, changed: Sequence[str], folder: str, others: Collection[str]) -> bool:
    """Say whether a change can bear on the suite in a folder. Only one inside unrelated `others` cannot."""
    tests_the_others = folder == "." or matches(name_of(folder), ALWAYS + WITH_TESTS)
    apart = {other for other in others if other != "." and folder not in (other, *above(other))} - set(above(folder))
    lies_apart = all(not apart.isdisjoint(above(path)) for path in changed if not is_documentation(path))
    is_used = any(folder in (project, *above(project)) for project in _reached(tree, tuple(changed)))
    return tests_the_others or not lies_apart or is_used or _names_any(tree, folder, changed)


def is_for(tree: Tree, suite: Check, file: str) -> bool:
    """Say whether a file of tests is one that a usual suite is there to run."""
    own = [language for language, check in _direct(tree, suite.cwd).items() if check == suite]
    return suite.cwd in _owners(tree, file) and (not own or language_of(file) in own)


def test_files(tree: Tree, folder: str) -> list[str]:
    """Return the files under a folder that are named as files of tests are."""
    paths = tree.beneath(folder, prune=lambda inner: is_foreign(name_of(inner)))
    return [path for path in paths if matches(name_of(path), TEST_FILES + OTHER_TEST_FILES)]


def test_files_in_reach(tree: Tree, changed: Sequence[str]) -> list[str]:
    reached = _reached(tree, tuple(changed))
    return [file for file in test_files(tree, ".") if reached.issuperset(_owners(tree, file))]


@per_tree
def _reached(tree: Tree, changed: tuple[str, ...]) -> set[str]:
    """Return the projects that hold a changed file, those that use one, and for a file of no project, all."""
    touched = [path for path in changed if not is_documentation(path)]
    if not all(_owners(tree, path) for path in touched):
        return _every_project(tree) | {folder for path in changed for folder in _owners(tree, path)}
    folders = {folder for path in changed for folder in _owners(tree, path)}
    users = {folder for folder in _every_project(tree) - folders if _names_any(tree, folder, touched)}
    return folders | users | _dependents(tree, [*touched, *(f"{folder}/manifest" for folder in users)])


def _names_any(tree: Tree, folder: str, paths: Sequence[str]) -> bool:
    """Say whether a project names one of the files by a path that leads out of it, or a folder that holds one."""
    named = _named_outside(tree, folder)
    return any(not named.isdisjoint((path, posixpath.splitext(path)[0], *above(path))) for path in paths)


@per_tree
def _named_outside(tree: Tree, folder: str) -> set[str]:
    files = [path for path in own_files(tree, folder) if path.endswith(SOURCES) or name_of(path) in PROJECT_FILES]
    texts = tree.texts(files) if folder != "." else {}
    named = {join(folder_of(path), found) for path, text in texts.items() for found in _CLIMBS.findall(text)}
    return (named | {posixpath.splitext(path)[0] for path in named}) - {folder, *above(folder)}


def _suites_in(tree: Tree, folders: Collection[str]) -> list[Check]:
    return [
        suite
        for folder in sorted(folders, key=lambda folder: (folder != ".", folder))
        for suite in _suites(tree, folder)
        if not any(_covers(tree, outer, suite) for outer in above(folder) if outer in folders)
    ]


def _covers(tree: Tree, outer: str, suite: Check) -> bool:
    return any(
        usual in _suites(tree, outer)
        and _direct(tree, suite.cwd).get(language) == suite
        and language.covers(tree, outer, suite.cwd)
        for language, usual in _direct(tree, outer).items()
    )


@per_tree
def _direct(tree: Tree, folder: str) -> dict[Ecosystem, Check]:
    commands = {language: language.suite(tree, folder) for language in LANGUAGES}
    return {language: Check(kind="test", argv=argv, cwd=folder) for language, argv in commands.items() if argv}


@per_tree
def _suites(tree: Tree, folder: str) -> list[Check]:
    if is_foreign(folder) or folder not in tree.folders:
        return []
    if direct := _direct(tree, folder):
        return _through_make(tree, folder, direct)
    return [suite] if (suite := MAKE.fallback_suite(tree, folder)) else []


def _through_make(tree: Tree, folder: str, direct: dict[Ecosystem, Check]) -> list[Check]:
    """Put the `test` target in place of the suites that it runs, unless it adds nothing or needs the network."""
    [target] = commands_in("make test", folder)
    commands = commands_in(script_of(tree, target.calls[0]) or "", folder)
    steps = [step for step in steps_of(tree, [target], "") if step.check.kind == "test"]
    calls = [Check(kind="test", argv=call.argv) for call in calls_within(tree, target.calls[0])]
    if not commands or len(steps) != 1 or any(call.argv[0] in _BRING_THEIR_OWN for call in calls):
        return list(direct.values())
    only = commands[0].check
    is_steered = any(re.match(r"export|-?include", block.text) for block in make_blocks(tree, folder))
    is_bare = not (commands[1:] or only.variables or is_steered)
    if is_bare and any((essence(only) or only.argv) == (essence(one) or one.argv) for one in direct.values()):
        return list(direct.values())
    started = {runner_named(call) or call.argv[0] for call in calls}
    others = (one for language, one in direct.items() if started.isdisjoint([one.argv[0], *_runners_of(language)]))
    return [steps[0].check, *others]


def _runners_of(language: Ecosystem) -> list[str]:
    return [runner.name for runner in language.runners]


def _owners(tree: Tree, path: str) -> list[str]:
    """Return the nearest project with a suite, and the nearest one in the file's own language."""
    projects = [folder for folder in above(path) if _suites(tree, folder)]
    language = language_of(path)
    return projects[:1] + [folder for folder in projects if language in _direct(tree, folder)][:1]


@per_tree
def _every_project(tree: Tree) -> set[str]:
    folders = {folder_of(path) for path in manifests_and_locks(tree)}
    folders.update(folder for folder, names in tree.folders.items() if not names.isdisjoint(MAKEFILES))
    return {folder for folder in (".", *folders) if _suites(tree, folder)}


def _dependents(tree: Tree, touched: Iterable[str]) -> set[str]:
    """Return the projects that declare a dependency on a touched one, directly or through another."""
    manifests = {path: one for path, one in manifests_and_locks(tree).items() if ends_in(path, one.manifests)}
    if len(set(map(folder_of, manifests))) < 2:
        return set()
    provided: dict[str, list[tuple[Ecosystem, str]]] = {}
    users: dict[tuple[Ecosystem, str], set[str]] = {}
    for path, language in manifests.items():
        declared = language.declared(tree, path) or Declared()
        if declared.name:
            provided.setdefault(folder_of(path), []).append((language, declared.name))
        for requirement in declared.requirements:
            users.setdefault((language, requirement.name), set()).add(folder_of(path))
    queue = sorted({next((folder for folder in above(path) if folder in provided), ".") for path in touched})
    reached: set[str] = set()
    for folder in queue:
        for package in provided.get(folder, ()):
            queue += users.get(package, set()) - reached
            reached |= users.get(package, set())
    return {owner for folder in reached for owner in _owners(tree, f"{folder}/manifest")[:1]}
