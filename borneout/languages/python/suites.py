"""The command that runs all of a Python project's tests."""

import posixpath
import re

from borneout.languages.projects.conventions import FOREIGN, SAMPLES, is_top
from borneout.languages.projects.trees import Tree, above, join, matches, name_of, within
from borneout.languages.python.installs import LISTS, MANIFESTS
from borneout.languages.python.settings import USUAL_NAMES, settings_in

PYTEST = ("python", "-m", "pytest")
UNITTEST = ("python", "-m", "unittest")
MOST_READ = 50
"""How many test files are read to tell which runner they are written for."""

_FOR_PYTEST = re.compile(r"^(?:import pytest|from pytest |(?:async )?def test|class Test\w*(?:\(object\))?:)", re.M)
_FOR_UNITTEST = re.compile(r"unittest|TestCase")


def command(tree: Tree, folder: str) -> tuple[str, ...] | None:
    configured = settings_in(tree, folder)
    manifests = tree.find(folder, (*MANIFESTS, *LISTS, "tox.ini"))
    manifests += [path for path in tree.find(folder, ("manage.py",)) if _is_djangos(tree, path)]
    if name_of(folder) in ("tests", "test") and not tree.find(folder, ("pyproject.toml",)) and not configured:
        return None
    if not (configured or manifests or folder == "."):
        return None
    files = list(tree.beneath(folder, prune=lambda inner: _is_apart(tree, inner, nested=not configured)))
    tests = [path for path in files if matches(name_of(path), (*USUAL_NAMES, "test*.py"))]
    if configured:
        collects = tests or configured.names or configured.test_paths or configured.options
        return PYTEST if collects else None
    sources = tree.texts(tests[:MOST_READ])
    tests = [path for path in tests if path not in sources or re.search(r"def test|TestCase", sources[path])]
    if not tests:
        return None
    declarations = "\n".join(map(tree.text, manifests + tree.find(join(folder, "requirements"), ("*.txt",))))
    if _is_djangos(tree, join(folder, "manage.py")) and not re.search(r"pytest[-_]django", declarations):
        return ("python", "manage.py", "test")
    if (
        any(_FOR_PYTEST.search(sources.get(path, "")) for path in tests)
        or any(name_of(path) == "conftest.py" for path in files)
        or re.search(r"\bpytest\b", declarations)
    ):
        unnamed = [within(path, folder) for path in tests if not matches(name_of(path), USUAL_NAMES)]
        return (*PYTEST, *unnamed) if len(unnamed) == len(tests) else PYTEST
    return _discovery(tree, folder, tests) if _FOR_UNITTEST.search("".join(sources.values())) else PYTEST


def _is_djangos(tree: Tree, manage_py: str) -> bool:
    return "django" in tree.text(manage_py).lower()


def _is_apart(tree: Tree, folder: str, nested: bool) -> bool:
    if matches(name_of(folder), FOREIGN + SAMPLES):
        return True
    is_a_project = bool(tree.find(folder, MANIFESTS)) or _is_djangos(tree, join(folder, "manage.py"))
    return nested and is_top(tree, folder) and is_a_project


def _discovery(tree: Tree, folder: str, tests: list[str]) -> tuple[str, ...]:
    """Discovery enters only packages, so it must start where every test is within its reach."""

    def reaches(start: str) -> bool:
        between = {inner for path in tests for inner in above(path)} - {start, *above(start)}
        return all(tree.has(f"{inner}/__init__.py") for inner in between)

    usual = all(name_of(path).startswith("test") for path in tests)
    pattern = () if usual else ("-p", "*test*.py")
    common = posixpath.commonpath([posixpath.dirname(path) for path in tests]) or "."
    starts = [start for start in above(join(common, "_")) if start == folder or folder in above(start)]
    for start in reversed(starts):
        if reaches(start):
            options = (() if start == folder else ("-s", within(start, folder))) + pattern
            return (*UNITTEST, "discover", *options) if options else UNITTEST
    return (*UNITTEST, *sorted(within(path, folder) for path in tests))
