import json

import pytest

from borneout.languages.projects.builds import rebuilds
from borneout.languages.projects.dependencies import outdated, uninstalls, unmet
from borneout.languages.projects.trees import Tree
from tests.unit.projects.memory import Memory

SITE = ".venv/lib/python3.12/site-packages"


def tree(files):
    return Tree(Memory(files))


def lock(**versions):
    return "".join(f"[[package]]\nname = '{name}'\nversion = '{version}'\n" for name, version in versions.items())


def project(*requirements, **locked):
    manifest = f"[project]\nname = 'shop'\ndependencies = {json.dumps(requirements)}\n"
    return {"pyproject.toml": manifest} | ({"poetry.lock": lock(**locked)} if locked else {})


UNMET = {
    "the same": (project("a"), project("a"), set()),
    "more is installed": (project("a", a=1), project("a", "b", a=1, b=1), set()),
    "another range": (project("a<2"), project("a>=2"), {"pyproject.toml"}),
    "another pin": (project("a", a=1), project("a", a=2), {"poetry.lock"}),
    "a pin in an included file": (
        {"requirements.txt": "-r deps/base.txt", "deps/base.txt": "a==2\n-r ../requirements.txt"},
        {"requirements.txt": "-r deps/base.txt", "deps/base.txt": "a==1\n-r ../requirements.txt"},
        {"requirements.txt"},
    ),
    "a lock file that is not read": ({"yarn.lock": "a"}, {"yarn.lock": "b"}, {"yarn.lock"}),
}


@pytest.mark.parametrize(("wanted", "installed", "paths"), UNMET.values(), ids=UNMET.keys())
def test_what_another_trees_install_leaves_unmet(wanted, installed, paths):
    assert unmet(tree(wanted), tree(installed)) == paths


NPM_LOCK = json.dumps({"packages": {"node_modules/a": {"version": "1.0.0"}}})
NPM = {"package.json": '{"dependencies": {"a": "^1"}}', "package-lock.json": NPM_LOCK}
EDITABLE = '{"dir_info": {"editable": true}}'
OUTDATED = {
    "as pinned": (project("My.A==1"), {f"{SITE}/my_a-1.0.dist-info/METADATA": ""}, False),
    "not as pinned": (project("a==1.0"), {f"{SITE}/a-2.0.dist-info/METADATA": ""}, True),
    "not as locked": (project("a", a="1.0"), {f"{SITE}/a-2.0.dist-info/METADATA": ""}, True),
    "not pinned": (project("a; python_version == '3.12'"), {f"{SITE}/a-2.0.dist-info/METADATA": ""}, False),
    "only a tool differs": (project(ruff="1.0"), {f"{SITE}/ruff-2.0.dist-info/METADATA": ""}, False),
    "a copy of the product": (project(), {f"{SITE}/shop-1.dist-info/METADATA": ""}, True),
    "the product as editable": (project(), {f"{SITE}/shop-1.dist-info/direct_url.json": EDITABLE}, False),
    "Poetry keeps it elsewhere": (project("a", a=1), {".cache/pypoetry/virtualenvs/shop-x1-py3.12/a": ""}, True),
    "as npm locked it": (NPM, {"node_modules/a/package.json": '{"version": "1.0.0"}'}, False),
    "not as npm locked it": (NPM, {"node_modules/a/package.json": '{"version": "1.1.0"}'}, True),
    "nothing is installed": (NPM | project("a==1"), {}, False),
}


@pytest.mark.parametrize(("files", "installed", "expected"), OUTDATED.values(), ids=OUTDATED.keys())
def test_an_environment_that_does_not_fit_its_own_checkout(files, installed, expected, tmp_path):
    Memory(installed).write(tmp_path)
    assert bool(outdated(tree(files), tmp_path, {"HOME": str(tmp_path)})) == expected


@pytest.mark.parametrize(("module", "expected"), [("src/shop.py", True), ("shop.py", False)])
def test_a_copy_of_the_product_in_the_machines_python(module, expected, tmp_path):
    Memory({"conda/bin/python": "", "conda/lib/python3.12/site-packages/shop-1.dist-info/METADATA": ""}).write(tmp_path)
    (tmp_path / "conda/bin/python").chmod(0o755)
    environ = {"HOME": str(tmp_path), "PATH": str(tmp_path / "conda/bin")}
    assert bool(outdated(tree(project() | {module: ""}), tmp_path / "shop", environ)) == expected


def test_what_only_the_other_tree_needs_is_removed_but_never_the_runner():
    before = tree(project("a", "b", "pytest", a=1, b=1, beneath_b=1))
    [removal] = uninstalls(tree(project("a", a=1)), ["pyproject.toml", "poetry.lock"], [before, before])
    assert removal.argv[4:] == ("b", "beneath-b")


def package(name, *dependencies):
    fields = {"main": "./dist/index.js", "scripts": {"build": "tsc"}, "dependencies": dict.fromkeys(dependencies, "*")}
    return json.dumps({"name": name} | fields)


BUILDS = {
    "pure Python": ({"setup.py": "setup()", "a.c": ""}, [], []),
    "setuptools": ({"setup.py": "setup(ext_modules=x)", "a.c": "", "a.py": ""}, [], [("a.c", "setup.py")]),
    "maturin": ({"pyproject.toml": "build-system.build-backend = 'maturin'", "a.rs": ""}, [], [("a.rs",)]),
    "node-gyp": ({"package.json": "{}", "binding.gyp": "", "a.cc": ""}, [], [("a.cc", "binding.gyp")]),
    "a library that make built": ({"Makefile": "L = a.so\n$(L): a.c\n", "a.c": ""}, ["a.so"], [("a.c",)]),
    "a library from elsewhere": ({"Makefile": "test:\n", "a.c": ""}, ["a.so"], []),
    "an output that nothing imports": ({"package.json": package("a"), "a.test.js": "import './src'"}, ["dist"], []),
    "an output that tests import": (
        {"package.json": package("a"), "a.ts": "", "README.md": "", "test/a.test.js": "require('..')"},
        ["dist"],
        [("a.ts", "package.json")],
    ),
    "siblings, in the order of need": (
        {"package.json": package("top", "a"), "a/package.json": package("a", "b"), "b/package.json": package("b")},
        ["a/dist", "b/dist"],
        [("b/package.json",), ("a/package.json",)],
    ),
}


@pytest.mark.parametrize(("files", "ignored", "sources"), BUILDS.values(), ids=BUILDS.keys())
def test_the_builds_that_belong_to_one_tree(files, ignored, sources):
    assert [build.sources for build in rebuilds(tree(files), frozenset(ignored)).values()] == sources
