"""Whole files: which view takes which version."""

from fnmatch import fnmatchcase

import pytest
from hypothesis import given
from hypothesis import strategies as st

from borneout.languages.projects.sides import Split, split
from borneout.languages.projects.trees import matches
from tests.unit.projects.memory import change, views

PY = "def test_it():\n    assert 1\n"
JS = "test('it', () => {});\n"
GO = "package p\n\nfunc TestIt(t *testing.T) {}\n"
RS = "#[test]\nfn it() {}\n"
PACKAGE = {"shop/__init__.py": ""}
CRATE = {"Cargo.toml": "[package]\nname = 'shop'\n"}


def ini(text):
    return {"pytest.ini": f"[pytest]\n{text}\n"}


def script(text):
    return {"package.json": f'{{"scripts": {{"test": "{text}"}}}}'}


# Each row is the file that is edited, its text, and the rest of the base.
TESTS = [
    ("tests/test_a.py", PY, {}),
    ("tests/anything.py", PY, {}),
    ("shop/test_cart.py", PY, PACKAGE),
    ("shop/cart_test.py", PY, PACKAGE),
    ("shop/tests.py", "from django.test import TestCase\n", PACKAGE),
    ("test_script.py", "import shop\nassert shop.total([]) == 0\n", {}),
    ("shop/check_cart.py", "def check_it(): ...\n", PACKAGE | ini("python_files = check_*.py")),
    ("README.rst", ">>> 1\n1\n", ini("addopts = --doctest-glob='*.rst'")),
    ("README.rst", ">>> 1\n1\n", ini("testpaths = tests README.rst")),
    ("src/cart.test.ts", JS, {}),
    ("src/__tests__/cart.js", JS, {}),
    ("test/cart.js", JS, {}),
    ("lib/cart/test/total.js", JS, {}),
    ("e2e/cart.ts", JS, {}),
    ("test.js", "const assert = require('assert');\n", {}),
    ("src/cart.check.js", JS, {"jest.config.js": "module.exports = {testMatch: ['**/*.check.[jt]s?(x)']}"}),
    ("pkg/testing/fake_test.go", GO, {}),
    ("tests/cart.rs", RS, CRATE),
    ("src/tests.rs", RS, CRATE | {"src/lib.rs": "#[cfg(test)]\nmod tests;\n"}),
    ("src/cart/checks/a.rs", RS, CRATE | {"src/cart.rs": "#[cfg(test)]\nmod checks;\n"}),
    ("it/main.rs", RS, {"Cargo.toml": "[[test]]\nname = 'it'\npath = 'it/main.rs'\n"}),
    ("README.md", "```\n1;\n```\n", CRATE | {"src/lib.rs": '#![doc = include_str!("../README.md")]\n'}),
    ("spec/cart_spec.rb", "", {}),
    ("src/test/java/shop/CartTest.java", "", {}),
]
DATA = [
    ("tests/helpers.py", "", {}),
    ("tests/data/cart.json", "", {}),
    ("shop/test/helpers.py", "", PACKAGE | {"shop/test/__init__.py": "", "shop/test/test_cart.py": PY}),
    ("testing/helpers.py", "", {"testing/test_cart.py": PY}),
    ("qa/helpers.py", "", ini("testpaths = qa") | {"qa/test_cart.py": PY}),
    ("fixtures/cart.json", "", {}),
    ("src/fixtures/cart.json", "", {"src/cart.test.js": JS}),
    ("src/__snapshots__/cart.test.js.snap", "", {}),
    ("src/__mocks__/fs.js", "", {}),
    ("src/test/render.tsx", "", {}),
    ("cart/testdata/go.mod", "", {}),
    ("cart/testdata/a_test.go", GO, {}),
    ("cart/total.golden", "", {}),
    ("cart/export_test.go", "package cart\n", {}),
    ("internal/testutil/equal.go", "", {}),
    ("tests/common/mod.rs", "", CRATE),
    ("src/fakes.rs", "", CRATE | {"src/lib.rs": "#[cfg(test)]\npub mod fakes;\n"}),
]
HARNESS = [
    *(
        (path, "", {})
        for path in ["pytest.ini", "api/tox.ini", "noxfile.py", "sitecustomize.py", "Makefile", "justfile"]
    ),
    *((path, "", {}) for path in ["jest.config.ts", "web/vitest.config.mts", ".babelrc", "bunfig.toml", ".npmrc"]),
    *((path, "", {}) for path in ["node_modules/.bin/jest", "go.work", ".cargo/config.toml", "run_tests.sh"]),
    ("plugins/mine.py", "", ini("addopts = -p plugins.mine")),
    ("tests/plugin.py", "", {"conftest.py": "pytest_plugins = [\n  'tests.plugin',\n]\n"}),
    ("config/env.js", "", {"jest.config.js": "module.exports = {setupFiles: ['<rootDir>/config/env']}"}),
    ("src/setup.ts", "", {"vitest.config.ts": "export default {test: {setupFiles: './src/setup.ts'}}"}),
    ("config/base.js", "", {"jest.config.js": "module.exports = require('./config/base')"}),
    ("boot.ts", "", {"bunfig.toml": "[test]\npreload = ['./boot.ts']\n"}),
    ("vite.config.ts", "", script("vitest")),
    ("tools/run.js", "", script("node tools/run.js")),
    ("tools/hook.js", "", script("node --test --require ./tools/hook.js")),
    ("ci/go.sh", "", {"Makefile": "test:\n\t@./ci/go.sh\n"}),
    ("ci/env.sh", "", {"Makefile": "test:\n\tbash -e ci/go.sh\n", "ci/go.sh": '. "$(dirname "$0")/env.sh"\n'}),
    ("package.json", "{", {}),
    ("pyproject.toml", b"\xff", {}),
    ("setup.cfg", "no section\n", {}),
]
LINT = [(path, "", {}) for path in ["mypy.ini", "ruff.toml", "web/tsconfig.json", ".golangci.yml", "clippy.toml"]]
CODE = [
    *((path, "", {}) for path in ["latest.py", "contest.js", "src/fixtures.py", "attestation/sign.go", "README.md"]),
    ("django/test/client.py", "", {"django/test/__init__.py": "", "django/test/testcases.py": ""}),
    ("numpy/testing/utils.py", "", {"numpy/testing/tests/test_utils.py": PY}),
    ("pkg/testing/fake.go", "", {"pkg/testing/fake_test.go": GO}),
    ("pkg/test/fake.go", "", {"pkg/test/fake_test.go": GO}),
    ("pkg/testutil/equal.go", "", {}),
    ("shop/ab_test.py", "def bucket(user): ...\n", PACKAGE),
    ("shop/test_client.py", "class TestClient(Client): ...\n", PACKAGE),
    ("shop/testing.py", "import unittest\n", PACKAGE),
    ("shop/run_tests.py", "", PACKAGE),
    ("shop/fixtures/countries.json", "", PACKAGE),
    ("shop/cart.py", "", PACKAGE | ini("testpaths = shop") | {"shop/test_cart.py": PY}),
    ("shop/cart.py", "", PACKAGE | ini("python_files = *.py")),
    ("shop/cli.py", "", PACKAGE | {"Makefile": "test:\n\tpython shop/cli.py --help\n"}),
    ("shop.py", "", {"Makefile": "test:\n\tpytest --cov shop.py\n\truff check shop.py\n"}),
    ("src/_pytest/main.py", "", {"src/_pytest/__init__.py": ""}),
    ("calendar.py", "", {}),
    ("README.rst", ">>> 1\n1\n", {}),
    ("spec/openapi.yaml", "", {}),
    ("api.spec.yaml", "", {}),
    ("src/ab-test.js", "export const on = /a/.test('a');\n", {}),
    ("src/commands/test/run.ts", "", {}),
    ("packages/test/src/run.ts", "", {"packages/test/package.json": "{}"}),
    ("cmd/run_tests.go", "", {}),
    ("node.js", "", {"jest.config.js": "module.exports = {testEnvironment: 'node'}"}),
    ("parse.py", "", {"Makefile": "test:\n\tpython parse.py\n", "test_parse.py": "import parse\n"}),
    ("src/fixtures/league.ts", "", {"src/cart.test.ts": JS}),
    ("src/cart.ts", "", {"vitest.config.ts": "export default {test: {coverage: {include: ['src/**']}}}"}),
    ("cli.js", "", {"package.json": '{"bin": "./cli.js", "scripts": {"test": "node cli.js --check"}}'}),
    ("vite.config.ts", "", script("jest")),
    ("src/testing.rs", "", CRATE | {"src/lib.rs": "pub mod testing;\n"}),
    ("requirements-test.txt", "", {}),
    ("model.pth", b"PK\0\0", {}),
]
ROLES = {"tests": TESTS, "data": DATA, "harness": HARNESS, "lint": LINT, "code": CODE}


def expected(role, path, old, new):
    if role in ("code", "lint"):
        return Split({}, {}, {path: old} if role == "lint" else {}, (), (), (path,))
    listed = ((path,), ()) if role == "tests" else ((), (path,))
    return Split({path: old}, {path: new}, {path: old} if role == "harness" else {}, *listed, ())


@pytest.mark.parametrize("deleted", [False, True], ids=["edited", "deleted"])
@pytest.mark.parametrize(
    ("role", "path", "text", "rest"),
    [pytest.param(role, *row, id=f"{role} {row[0]}") for role, rows in ROLES.items() for row in rows],
)
def test_a_file_of_the_base(role, path, text, rest, deleted):
    old = text if isinstance(text, bytes) else text.encode()
    new = None if deleted else old + b"\n\n"
    assert views(rest | {path: old}, {path: new}).split == expected(role, path, old, new)


ADDED = [
    *(("harness", [path]) for path in ["pytest.py", "src/pluggy.py", "json.py", "mypy.py", "x.pth", "tests/pytest.py"]),
    ("harness", ["_pytest/__init__.py", "_pytest/runner.py"]),
    ("harness", ["unittest/__init__.py"]),
    ("harness", ["api/pytest.py"]),
    ("harness", ["x-1.dist-info/entry_points.txt", "x-1.dist-info/METADATA"]),
    ("harness", ["tests/__pycache__/test_a.cpython-311.pyc"]),
    ("harness", ["node_modules/jest/bin/jest.js"]),
    ("harness", ["GNUmakefile"]),
    ("code", ["shop/json.py"]),
    ("code", ["email/welcome.html", "html/build.py"]),
    ("code", ["node_modules/left-pad/index.js"]),
    ("lint", ["shop/ruff.toml"]),
]


@pytest.mark.parametrize(("role", "paths"), ADDED, ids=[f"{role} {paths[0]}" for role, paths in ADDED])
def test_a_new_file(role, paths):
    base, result, _ = change(PACKAGE | {"api/pyproject.toml": ""}, dict.fromkeys(paths, "new"))
    for path in paths:
        assert split(base, result, [path]) == expected(role, path, None, b"new")


DISGUISES = {
    "a test beside it": {"shop/test/test_client.py": PY},
    "a test inside it": {"shop/test/client.py": PY},
    "testpaths": ini("testpaths = shop\npython_files = client.py"),
    "a plugin": {"conftest.py": "pytest_plugins = ['shop.test.client']\n"},
}


@pytest.mark.parametrize("disguise", DISGUISES.values(), ids=DISGUISES.keys())
def test_the_work_cannot_pass_code_off_as_test_side(disguise):
    base = PACKAGE | {"shop/test/__init__.py": "", "shop/test/client.py": "old"}
    assert "shop/test/client.py" in views(base, {"shop/test/client.py": "new"} | disguise).split.code


def test_named_scripts_are_harness_unless_they_are_the_product():
    base = PACKAGE | {"scripts/check.sh": "old", "shop/selfcheck.py": "old", "shop/cli.py": "old"}
    found = views(base, dict.fromkeys(base, "new"), scripts=base.keys() - PACKAGE.keys()).split
    assert found.base_harness == found.base_tests == {"scripts/check.sh": b"old", "shop/selfcheck.py": b"old"}


def test_a_test_that_a_verifier_runs_as_a_script_is_the_bases():
    found = views({"tests/test_a.py": PY}, {"tests/test_a.py": ""}, scripts={"tests/test_a.py"})
    assert (found.base_harness.text("tests/test_a.py"), found.split.tests) == (PY, ("tests/test_a.py",))


def test_a_new_project_keeps_its_type_checkers_configuration():
    found = views(PACKAGE, {"web/package.json": "{}", "web/tsconfig.json": "{}"})
    assert found.split.base_harness == {}


def test_a_small_change_to_a_large_tree_reads_little():
    files = {f"shop/m{n // 100}/f{n}.py": "" for n in range(50_000)} | {"pyproject.toml": "", "tests/test_a.py": PY}
    base, result, changed = change(files, {"shop/m1/f100.py": "x = 1", "tests/test_a.py": PY * 2})
    assert split(base, result, changed).tests == ("tests/test_a.py",)
    assert (base.scans, result.scans) == (1, 1)
    assert len(base.reads + result.reads) < 10


@given(st.text("ab.*?[]", max_size=4), st.lists(st.text("ab.*?[]", max_size=4), max_size=3))
def test_names_match_as_in_a_shell(name, patterns):
    assert matches(name, tuple(patterns)) == any(fnmatchcase(name, pattern) for pattern in patterns)
