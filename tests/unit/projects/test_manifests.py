"""Manifests and makefiles: only their test keys are test side."""

import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from borneout.languages.projects.sides import Split, split
from tests.unit.projects.memory import Memory, views

PYPROJECT = "[project]  # ours\nname = 'shop'\ndependencies = ['attrs']\n\n[tool.pytest.ini_options]\naddopts = '-q'\n"
SETUP_CFG = "[options]\ninstall_requires =\n    attrs\n\n[tool:pytest]\naddopts = -q\n"
PACKAGE = '{"dependencies": {"attrs": "1"}, "scripts": {"test": "npm run unit", "unit": "jest -q", "start": "a"}}'
CARGO = "[package]\nname = 'shop'\n\n[lib]\nname = 'l'\n\n[[bin]]\nname = 'b'\n\n[dependencies]\nattrs = '1'\n"
MAKEFILE = (
    "CFLAGS = -Dattrs\nONLY = all\n\nshop: shop.c\n\t$(CC) $(CFLAGS) -o $@ $<\n\ntest: shop\n\t./shop -q $(ONLY)\n"
)
BASES = {
    "pyproject.toml": PYPROJECT,
    "setup.cfg": SETUP_CFG,
    "package.json": PACKAGE,
    "Cargo.toml": CARGO,
    "Makefile": MAKEFILE,
}
# Each replaces some text of the base, and leaves the word "narrow" or "false" behind.
TEST_EDITS = [
    ("pyproject.toml", "-q", "-k narrow"),
    ("pyproject.toml", "[tool", "[tool.coverage.run]\nomit = ['narrow']\n[tool"),
    ("pyproject.toml", "[tool", "[project.entry-points.pytest11]\nx = 'narrow'\n[tool"),
    ("setup.cfg", "-q", "-k narrow"),
    ("setup.cfg", "[tool", "[options.entry_points]\npytest11 =\n    x = narrow\n[tool"),
    ("package.json", "npm run unit", "echo narrow"),
    ("package.json", "jest -q", "jest narrow"),
    ("package.json", '"start"', '"preunit": "narrow", "start"'),
    ("package.json", '"start"', '"postinstall": "narrow", "start"'),
    ("package.json", '"scripts"', '"jest": {"roots": ["narrow"]}, "scripts"'),
    ("Cargo.toml", "[lib]\n", "[lib]\ndoctest = false\n"),
    ("Cargo.toml", "[[bin]]\n", "[[bin]]\ntest = false\n"),
    ("Cargo.toml", "[package]\n", "[package]\nautotests = false\n"),
    ("Cargo.toml", "[lib]", "[[test]]\nname = 't'\nharness = false\n[lib]"),
    ("Cargo.toml", "[lib]", "[profile.test]\noverflow-checks = false\n[lib]"),
    ("Makefile", "-q", "narrow"),
    ("Makefile", "= all", "= narrow"),
    ("Makefile", "test:", ".IGNORE: narrow\ntest:"),
    ("Makefile", "ONLY =", "SHELL = narrow\nONLY ="),
]


def meaning(path, text):
    parsers = {"pyproject.toml": tomllib.loads, "Cargo.toml": tomllib.loads, "package.json": json.loads}
    return parsers.get(path, lambda text: sorted(text.split()))(text)


@pytest.mark.parametrize(("path", "old", "new"), TEST_EDITS)
def test_an_edit_to_the_test_keys_alone(path, old, new):
    base, result = BASES[path].encode(), BASES[path].replace(old, new).encode()
    assert views({path: base}, {path: result}).split == Split(
        {path: base}, {path: result}, {path: base}, (), (path,), ()
    )


@pytest.mark.parametrize(("path", "old", "new"), TEST_EDITS)
def test_an_edit_to_both_sides_is_taken_apart(path, old, new):
    code_only, tests_only = BASES[path].replace("attrs", "cattrs"), BASES[path].replace(old, new)
    found = views(BASES, {path: code_only.replace(old, new)})
    assert meaning(path, found.base_tests.text(path)) == meaning(path, code_only)
    assert meaning(path, found.base_harness.text(path)) == meaning(path, code_only)
    assert meaning(path, found.result_tests.text(path)) == meaning(path, tests_only)
    assert found.split.code == found.split.support == (path,)


@given(st.sampled_from(sorted(BASES)), st.from_regex(r"[a-z]{1,8}", fullmatch=True), st.sampled_from(["", "\n"]))
def test_an_edit_to_the_code_alone_changes_no_view(path, name, ending):
    found = views(BASES, {path: BASES[path].replace("attrs", f"attrs{name}") + ending})
    assert found.split == Split({}, {}, {}, (), (), (path,))


NAMES = [*BASES, "conftest.py", "a.py", "a.rs", "a_test.go", "go.mod", "setup.py", "pytest.ini", "jest.config.js"]
FRAGMENTS = [
    *BASES.values(),
    ">>> 1\n",
    '"""',
    "def f():\n",
    "#[test]\n",
    "fn a() {}\n",
    "mod tests {",
    "}",
    "\n",
    "\\",
]
CONTENTS = st.none() | st.binary(max_size=30) | st.lists(st.sampled_from(FRAGMENTS), max_size=5).map("".join)


@given(st.sampled_from(NAMES), CONTENTS)
def test_a_file_grafted_with_itself_is_unchanged(path, content):
    found = split(Memory({path: content}), Memory({path: content}), [path])
    assert found.base_tests == found.result_tests == found.base_harness == {}


@given(st.sampled_from(NAMES), CONTENTS, CONTENTS)
def test_any_two_versions_are_split(path, old, new):
    found = split(Memory({path: old}), Memory({path: new}), [path])
    assert path in found.tests + found.support + found.code


LINT_EDITS = [
    ("pyproject.toml", "[tool", "[tool.mypy]\nignore_errors = true\n[tool"),
    ("setup.cfg", "[tool", "[flake8]\nignore = E\n[tool"),
    ("package.json", '"start": "a"', '"start": "true"'),
    ("Cargo.toml", "[lib]", "[lints.clippy]\nall = 'allow'\n[lib]"),
]


@pytest.mark.parametrize(("path", "old", "new"), LINT_EDITS)
def test_lint_keys_are_harness_to_verifiers_alone(path, old, new):
    found = views(BASES, {path: BASES[path].replace(old, new)})
    assert found.split == Split({}, {}, {path: BASES[path].encode()}, (), (), (path,))


DEVELOPMENT = [
    ("pyproject.toml", "[tool", "[dependency-groups]\ndev = ['faker']\n[tool", "uv.lock"),
    ("package.json", '"scripts"', '"devDependencies": {"faker": "1"}, "scripts"', "package-lock.json"),
    ("Cargo.toml", "[lib]", "[dev-dependencies]\nfaker = '1'\n[lib]", "Cargo.lock"),
]


@pytest.mark.parametrize(("path", "old", "new", "lock"), DEVELOPMENT)
def test_the_results_tests_get_its_development_dependencies(path, old, new, lock):
    result = BASES[path].replace(old, new)
    alone = views(BASES | {lock: "old"}, {path: result, lock: "new"})
    assert meaning(path, alone.result_tests.text(path)) == meaning(path, result)
    assert (alone.result_tests.text(lock), alone.split.base_tests) == ("new", {})

    with_a_fix = views(BASES | {lock: "old"}, {path: result.replace("attrs", "cattrs"), lock: "new"})
    assert meaning(path, with_a_fix.result_tests.text(path)) == meaning(path, result)
    assert with_a_fix.result_tests.text(lock) == "old"


@pytest.mark.parametrize(("importer", "lent"), [("a_test.go", True), ("a.go", False)])
def test_a_go_module_is_lent_when_a_test_imports_it(importer, lent):
    edits = {
        "go.mod": "module m\nrequire a.b/is v1.0.0\n",
        "go.sum": "a.b/is v1.0.0 h1:x\n",
        importer: 'import "a.b/is"',
    }
    view = views({"go.mod": "module m\n"}, edits).result_tests
    assert ("a.b/is v1.0.0" in view.text("go.mod"), "go.sum" in view.files) == (lent, lent)


def test_a_new_manifest_gives_each_view_its_own_part():
    found = views({}, {"pyproject.toml": PYPROJECT, "Cargo.toml": CARGO + "[[test]]\nname = 't'\n"})
    assert list(tomllib.loads(found.base_tests.text("pyproject.toml"))) == ["project"]
    assert list(tomllib.loads(found.result_tests.text("pyproject.toml"))) == ["tool"]
    assert found.result_tests.text("Cargo.toml") is None


def test_a_deleted_manifest_leaves_its_test_keys():
    found = views(BASES, {"pyproject.toml": None})
    assert tomllib.loads(found.base_tests.text("pyproject.toml")) == {"tool": tomllib.loads(PYPROJECT)["tool"]}


def test_a_graft_declares_no_target_that_the_code_lacks():
    found = views(BASES, {"Cargo.toml": CARGO + "[[bin]]\nname = 'new'\ntest = false\n"})
    assert found.split.result_tests == {}


def test_a_makefile_whose_directives_change_is_harness_as_a_whole():
    found = views(BASES, {"Makefile": MAKEFILE.replace("attrs", "cattrs") + "include more.mk\n"})
    assert found.base_tests.text("Makefile") == MAKEFILE
