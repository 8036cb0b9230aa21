"""Where projects keep their tests, whatever the language.

A name that product code also uses (`test`, `testing`, `spec`, `fixtures`) decides nothing by itself.
"""

import re
from collections.abc import Iterator
from itertools import islice

from borneout.languages.projects.trees import Tree, TreeDiff, above, folder_of, matches, name_of, per_tree
from borneout.languages.protocol import Role


def words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


PROJECT_FILES = words("""
    pyproject.toml setup.py setup.cfg manage.py package.json go.mod Cargo.toml Gemfile pom.xml build.gradle*
    composer.json mix.exs pubspec.yaml Package.swift CMakeLists.txt meson.build deno.json* *.csproj *.cabal
""")
TEST_FILES = words("""
    test_*.py *_test.py tests.py *.test.[jt]s *.test.[cm][jt]s *.test.[jt]sx *.spec.[jt]s *.spec.[cm][jt]s
    *.spec.[jt]sx *.cy.[jt]s *.e2e*.[jt]s *_test.go
""")
OTHER_TEST_FILES = words("""
    *_spec.rb *_test.rb test_*.rb *Test.php *_test.exs *_test.dart *_spec.lua *_test.c *_test.cc *_test.cpp
    *_unittest.cc test_*.c test_*.cc test_*.cpp *Tests.cs *Tests.swift *_test.clj *.bats *.feature *.t
    test_*.sh *_test.sh *.test.sh *_spec.sh
""")
TESTS_IN_A_TEST_FOLDER = words("*Test.* *Tests.* *Spec.* *IT.java test[-_]*.R")
SOURCES = words("""
    .py .pyi .js .cjs .mjs .jsx .ts .cts .mts .tsx .vue .svelte .go .rs .rb .php .java .kt .scala .cs .swift .c .h
    .cc .cpp .hpp .ex .exs .dart .lua .clj .sh .R
""")
NATIVE_SOURCES = words("""
    .c .h .cc .cpp .cxx .hh .hpp .hxx .inc .cu .f .f90 .zig .pyx .pxd .pxi .pyx.in meson.build CMakeLists.txt
""")
DATA_FILES = words("*.snap *.snap.new *.snapshot *.golden *.ambr *.approved.* *.verified.*")
EXPECTATIONS = words("*.expected *.expected.* expected.* expected[-_]* *[-_]expected.*")
HELPER_FILES = words("test[-_]util* test[-_]helper* test[-_]support.* testutil* testhelper* testUtil* testHelper*")
MOST_READ = 300
"""How many sources are searched for a use of a helper."""
HARNESS = words("""
    .env.test* .rspec spec_helper.rb phpunit.xml* [jJ]ustfile .justfile Taskfile.y*ml Rakefile mise.toml .mise.toml
    Makefile.toml
""")
TEST_SCRIPTS = words("test.sh tests.sh runtests* run[-_]tests* run[-_]test.sh script/test scripts/test bin/test")
LINT = words("""
    .editorconfig .pre-commit-config.yaml .shellcheckrc .rubocop*.yml .clang-tidy .clang-format .yamllint*
    .markdownlint* phpstan.neon* .semgrepignore .ignore .gitignore
""")
PROSE = words("*.md *.mdx *.markdown *.rst *.adoc *.[1-8] *.png *.jpg *.jpeg *.gif *.svg *.webp *.ico *.pdf *.mp4")
NOTICES = words("README* LICEN[CS]E* COPYING* CHANGE* NEWS* AUTHORS* NOTICE* CONTRIBUT* CODEOWNERS AGENTS.md CLAUDE.md")

ALWAYS = words("""
    tests Tests __tests__ __test__ __mocks__ __snapshots__ __fixtures__ __image_snapshots__ testdata test[-_]data
    test[-_]fixtures *.Tests *.ts-snapshots proptest-regressions
""")
WITH_TESTS = words("test spec specs e2e *[-_]tests tests[-_]* unittests testsuite")
AT_THE_TOP_WITH_TESTS = words("testing t cypress features")
FOR_DATA = words("fixtures golden goldens snapshots cassettes expected baselines")
HELPERS = words("testutil testutils testhelper testhelpers test[-_]utils test[-_]helpers test[-_]support")
FOREIGN = words("node_modules site-packages vendor third_party .*")
SAMPLES = words("testdata test[-_]data fixtures __fixtures__ test[-_]fixtures")

CALLS_A_TEST = re.compile(r"""(?<![\w.$])(?:test|it|describe|suite)(?:\.each\b|(?:\.\w+)*\s*\(\s*["'`])""")


def is_top(tree: Tree, folder: str) -> bool:
    return folder == "." or any(not is_plain_module(tree, path) for path in tree.find(folder, PROJECT_FILES))


def is_plain_module(tree: Tree, path: str) -> bool:
    """Whether a file that is named like a project's `setup.py` is only a module that packages nothing."""
    if name_of(path) != "setup.py" or folder_of(path) == ".":
        return False
    return tree.has(path) and not re.search(r"setuptools|distutils|skbuild", tree.text(path))


def top_of(tree: Tree, path: str) -> str:
    return next(folder for folder in above(path) if is_top(tree, folder))


def own_files(tree: Tree, folder: str) -> Iterator[str]:
    """Yield the files under a folder that are no dependency's, shallowest first."""
    return tree.beneath(folder, prune=lambda inner: matches(name_of(inner), FOREIGN))


def sources_under(tree: Tree, folder: str, endings: tuple[str, ...]) -> tuple[str, ...]:
    """Return the files with these endings, also those that the project has vendored."""
    return tuple(path for path in tree.beneath(folder) if path.endswith(endings))


def is_documentation(path: str) -> bool:
    """Whether a file is text or a picture for people. Its folder says nothing of that."""
    stem, _, ending = name_of(path).partition(".")
    return matches(name_of(path), PROSE) or (matches(stem, NOTICES) and ending in ("", "txt"))


def is_sample(folder: str) -> bool:
    """Whether what looks like a test or a manifest here is only the input of a test."""
    return any(matches(part, ("testdata", "__fixtures__")) for part in folder.split("/"))


def is_foreign(folder: str) -> bool:
    """Whether a manifest here belongs to a dependency or to a test's sample, and so makes no project."""
    if folder == ".":
        return False
    return any(matches(part, FOREIGN + SAMPLES) for part in folder.split("/"))


def in_test_folder(path: str, change: TreeDiff) -> bool:
    is_source = path.endswith(SOURCES)
    return any(_is_test_folder(change.origin(folder), folder, is_source) for folder in above(path) if folder != ".")


@per_tree
def _is_test_folder(tree: Tree, folder: str, for_source: bool) -> bool:
    name, parent = name_of(folder), folder_of(folder)
    if matches(name, ALWAYS):
        return True
    if name in ("test", "e2e") and (is_top(tree, parent) or _is_loose_test_folder(tree, folder)):
        return True
    if matches(name, WITH_TESTS) or (name in AT_THE_TOP_WITH_TESTS and is_top(tree, parent)):
        return _is_all_about_tests(tree, folder)
    if matches(name, HELPERS):
        # Only what cannot be published as part of the product.
        return "internal" in parent.split("/") or (is_top(tree, parent) and not _is_package(tree, folder))
    return name in FOR_DATA and not for_source and (is_top(tree, parent) or bool(tree.find(parent, TEST_FILES)))


def _is_package(tree: Tree, folder: str) -> bool:
    return bool(tree.find(folder, ("__init__.py", "*.go", "mod.rs", "package.json", "Cargo.toml")))


def _is_loose_test_folder(tree: Tree, folder: str) -> bool:
    """Whether it is `src/test`, or holds data or tests with plain names. A `commands/test` is none of these."""
    if _is_package(tree, folder):
        return False
    parent = folder_of(folder)
    sources = [path for path in tree.beneath(folder) if path.endswith((*SOURCES, ".html"))]
    if not sources or (name_of(parent) == "src" and is_top(tree, folder_of(parent))):
        return True
    return any(CALLS_A_TEST.search(tree.text(path)) for path in sources[:10] if not matches(name_of(path), TEST_FILES))


def _is_all_about_tests(tree: Tree, folder: str) -> bool:
    """Whether it holds tests, and nothing that they are the tests of."""
    names = [name_of(path) for path in tree.beneath(folder)]
    subjects = {subject_of(name) for name in names if matches(name, TEST_FILES + OTHER_TEST_FILES)}
    return bool(subjects) and subjects.isdisjoint(name for name in names if not matches(name, OTHER_TEST_FILES))


def subject_of(test: str) -> str:
    """Return the file that a test file is named after."""
    for mark in ("test_", "_test", ".test", ".spec", "_spec"):
        if mark in test:
            return test.replace(mark, "", 1)
    return ""


def role_of(path: str, change: TreeDiff) -> Role:
    """Return the role of a file that no ecosystem claimed."""
    name = name_of(path)
    if in_test_folder(path, change):
        is_test = matches(name, OTHER_TEST_FILES) or (name.endswith(SOURCES) and matches(name, TESTS_IN_A_TEST_FOLDER))
        return Role.TESTS if is_test else Role.DATA
    if matches(name, OTHER_TEST_FILES):
        return Role.TESTS
    if name.endswith(SOURCES):
        is_data = matches(name, HELPER_FILES) and _only_tests_use(change.origin(path), path)
    else:
        is_data = matches(name, EXPECTATIONS) and _only_tests_use(change.origin(path), path, word="expected")
    return Role.DATA if is_data or matches(name, DATA_FILES) else Role.CODE


def _only_tests_use(tree: Tree, path: str, word: str = "") -> bool:
    word = word or name_of(path).partition(".")[0]
    paths = own_files(tree, top_of(tree, path))
    sources = islice((each for each in paths if each.endswith((*SOURCES, "package.json")) and each != path), MOST_READ)
    users = [each for each, text in tree.texts(list(sources)).items() if word in text]
    return bool(users) and all(matches(name_of(user), TEST_FILES) or "/test" in f"/{user}" for user in users)
