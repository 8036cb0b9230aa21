"""Which part of a change is code, and which is test side.

A file that the base has is judged as the base has it. An edit is listed only where it alters the tree that it
applies to, so two views with no edit between them are equal.

Code can tell that it is under test, as with `cfg!(test)`. That is still code.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from borneout.languages.projects import conventions
from borneout.languages.projects.scripts import is_product, is_under_test, run_by
from borneout.languages.projects.trees import Tree, TreeDiff, above, ends_in, folder_of, join, per_tree
from borneout.languages.protocol import Mixed, Role
from borneout.languages.registry import ECOSYSTEMS, installer_of, language_of
from borneout.repository.files import Files

Edits = dict[str, bytes | None]
"""New contents by path. None deletes."""

HARNESS = conventions.HARNESS + tuple(pattern for ecosystem in ECOSYSTEMS for pattern in ecosystem.harness)
LINT = conventions.LINT + tuple(pattern for ecosystem in ECOSYSTEMS for pattern in ecosystem.lint)


@dataclass(frozen=True)
class Split:
    base_tests: Edits
    """Applied to the result: its code with the base's whole test side."""
    result_tests: Edits
    """Applied to the base: its code with the result's whole test side and development dependencies."""
    base_harness: Edits
    """Applied to the result: its code and tests with the base's harness and lint configuration."""
    tests: tuple[str, ...]
    """Changed files that hold tests."""
    support: tuple[str, ...]
    """The other changed files of the test side, which may affect any test."""
    code: tuple[str, ...]
    """Files whose code part changed."""


def split(base: Files, result: Files, changed: Sequence[str], scripts: Collection[str] = ()) -> Split:
    """Sort the changed files into code and test side.

    `scripts` are further harness, except those that are tests, manifests or the product under test.
    """
    change = TreeDiff(Tree(base), Tree(result), frozenset(changed))
    base_tests: Edits = {}
    result_tests: Edits = {}
    base_harness: Edits = {}
    tests: list[str] = []
    support: list[str] = []
    code: list[str] = []
    for path in sorted(change.paths):
        side = _side(path, change, scripts)
        if side is Role.CODE:
            code.append(path)
            continue
        old, new = change.versions(path)
        views = side if isinstance(side, Mixed) else _whole(side, old, new)
        base_tests |= _edit(path, new, views.base_tests)
        result_tests |= _edit(path, old, views.result_tests)
        base_harness |= _edit(path, new, views.base_harness)
        on_test_side = side in (Role.TESTS, Role.DATA, Role.HARNESS) or views.tests_lost
        on_test_side = on_test_side or path in base_tests or path in result_tests
        if on_test_side:
            (tests if views.holds_tests else support).append(path)
        if views.result_tests != new or not on_test_side:
            code.append(path)
    result_tests |= _lent(change, code, result_tests)
    return Split(base_tests, result_tests, base_harness, tuple(tests), tuple(support), tuple(code))


def _edit(path: str, present: bytes | None, wanted: bytes | None) -> Edits:
    return {} if present == wanted else {path: wanted}


def _whole(role: Role, old: bytes | None, new: bytes | None) -> Mixed:
    if role is Role.LINT:
        return Mixed(base_tests=new, result_tests=old, base_harness=old)
    return Mixed(old, new, base_harness=old if role is Role.HARNESS else new, holds_tests=role is Role.TESTS)


def _side(path: str, change: TreeDiff, scripts: Collection[str]) -> Role | Mixed:
    side = _known_side(path, change)
    if isinstance(side, Mixed):
        return Role.HARNESS if _may_be_a_link(change.result, path) else side
    if path in scripts or any(path in _test_scripts(change.base, folder) for folder in above(path)):
        if side is Role.TESTS:
            old, new = change.versions(path)
            return Mixed(old, new, base_harness=new if old is None else old, holds_tests=True)
        if side is Role.DATA or (side is Role.CODE and not is_under_test(change.origin(path), path)):
            return Role.HARNESS
    return (side is Role.CODE and _inline(path, change)) or side


def _known_side(path: str, change: TreeDiff) -> Role | Mixed:
    if conventions.is_sample(folder_of(path)):
        return Role.DATA
    for ecosystem in ECOSYSTEMS:
        if (side := ecosystem.side(path, change)) is not None:
            return side
    role = conventions.role_of(path, change)
    is_script = ends_in(path, conventions.TEST_SCRIPTS)
    if ends_in(path, HARNESS) or (is_script and (role is not Role.CODE or not is_product(change.origin(path), path))):
        return Role.HARNESS
    if ends_in(path, LINT) and not _is_in_new_project(path, change):
        return Role.LINT if role is Role.CODE else Role.HARNESS
    return role


def _inline(path: str, change: TreeDiff) -> Mixed | None:
    """The tests inside a file follow it when it moves."""
    language = language_of(path)
    if language is None or not language.has_inline_tests:
        return None
    old, new = change.versions(path)
    other = change.moves.get(path)
    if other is None or _known_side(other, change) is not Role.CODE:
        return language.inline(old, new)
    if old is None:
        moved = language.inline(change.base.read(other), new)
        return moved and replace(moved, result_tests=None, tests_lost=True)
    moved = language.inline(old, change.result.read(other))
    return moved and replace(moved, base_tests=None, base_harness=None, tests_lost=True)


def _may_be_a_link(tree: Tree, path: str) -> bool:
    """A link reads as the name of its target, and a name such as `#x` parses as an empty file."""
    target = join(folder_of(path), tree.text(path).partition("/")[0])
    return target != folder_of(path) and (tree.has(target) or target in tree.folders)


def _is_in_new_project(path: str, change: TreeDiff) -> bool:
    """A new project cannot be type-checked without its own configuration, which reaches no file of the base's."""
    folder = folder_of(path)
    return folder not in change.base.folders and conventions.is_top(change.result, folder)


@per_tree
def _test_scripts(tree: Tree, folder: str) -> set[str]:
    return run_by(tree, folder, [text for ecosystem in ECOSYSTEMS for text in ecosystem.test_commands(tree, folder)])


def lent_dependencies(base: Tree, result: Tree, changed: Sequence[str]) -> Edits:
    """Return the edits that give the base the result's development dependencies, and none of its install hooks."""
    return _lent(TreeDiff(base, result, frozenset(changed)), list(changed), {})


def _lent(change: TreeDiff, code: list[str], result_tests: Edits) -> Edits:
    """Return the base's manifests with the result's development dependencies, and the lock files that then fit them."""
    lent: Edits = {}
    inputs = {path: ecosystem for path in code if (ecosystem := installer_of(path))}
    for path, ecosystem in inputs.items():
        if (content := result_tests.get(path, change.base.read(path))) is not None:
            lent |= _edit(path, content, ecosystem.lend(path, content, change))
    view = change.base.reading(result_tests | lent)
    for lock, ecosystem in inputs.items():
        if not ends_in(lock, ecosystem.locks):
            continue
        manifests = [
            path
            for path in inputs
            if inputs[path] is ecosystem and ends_in(path, ecosystem.manifests) and folder_of(lock) in above(path)
        ]
        fits = all(ecosystem.declared(view, path) == ecosystem.declared(change.result, path) for path in manifests)
        if fits and not lent.keys().isdisjoint(manifests):
            lent.pop(lock, None)
            lent |= _edit(lock, *change.versions(lock))
    return lent
