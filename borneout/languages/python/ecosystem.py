"""Python: pytest and unittest, doctests, and the manifests of pip, uv and Poetry."""

import ast
import re
import shlex
from collections.abc import Iterable

from borneout.acceptance.records.ledger import Check
from borneout.languages.projects.conventions import in_test_folder, words
from borneout.languages.projects.documents import INI, TOML, load, string
from borneout.languages.projects.manifests import Manifest
from borneout.languages.projects.trees import Tree, TreeDiff, above, decode, ends_in, folder_of, join, matches, name_of
from borneout.languages.protocol import Declared, Definition, Ecosystem, Mixed, Role, ToolVariables
from borneout.languages.python import conftests, doctests, entry_points, installs, requirements, suites
from borneout.languages.python.bytecode import lend_bytecode
from borneout.languages.python.grammar import PythonGrammar
from borneout.languages.python.interpreters import project_folders, startup_mounts
from borneout.languages.python.locks import LOCKS, pins
from borneout.languages.python.pytest import Pytest
from borneout.languages.python.settings import USUAL_NAMES, in_test_path, settings_for
from borneout.languages.python.shadows import is_shadow
from borneout.languages.python.syntax import docstring, parse
from borneout.languages.python.unittest import Unittest, calls_main
from borneout.languages.runners.report import ViewedTree

MANIFESTS = {
    "pyproject.toml": Manifest(
        TOML,
        tests=words("""
            tool/pytest* tool/coverage tool/tox tool/nox tool/hatch/envs tool/poe tool/taskipy tool/pdm/scripts
            project/entry-points/pytest11 tool/poetry/plugins/pytest11 project/scripts/pytest project/scripts/py.test
            project/scripts/python project/scripts/python3
        """),
        lint=words("""
            tool/mypy tool/pydantic-mypy tool/ruff tool/*pyright tool/ty tool/pyrefly tool/pylint* tool/black
            tool/isort tool/flake8 tool/bandit tool/importlinter tool/vulture tool/codespell tool/pydocstyle
            tool/deptry project/scripts/mypy project/scripts/ruff
        """),
        development=words("""
            dependency-groups/* tool/uv/dev-dependencies tool/pdm/dev-dependencies/* tool/poetry/dev-dependencies/*
            tool/poetry/group/*/dependencies/* project/optional-dependencies/test* project/optional-dependencies/dev*
        """),
        targets=words("project tool/poetry"),
    ),
    "setup.cfg": Manifest(
        INI,
        tests=words("tool:pytest pytest coverage:* tox:* testenv* nosetests aliases options.entry_points/pytest11"),
        lint=words("mypy* flake8* pycodestyle pep8 pydocstyle isort tool:isort pylint* importlinter* codespell"),
        development=words("options/tests_require options.extras_require/test* options.extras_require/dev*"),
    ),
}
_DEFINES_TESTS = re.compile(r"^[ \t]*(?:async )?def test|^class \w+\(.*TestCase|^class Test\w*:", re.MULTILINE)
_USES_A_RUNNER = re.compile(r"^(?:import|from) (?:pytest|unittest|doctest|django\.test)\b|^assert ", re.MULTILINE)


class Python(Ecosystem):
    suffixes = (".py",)
    grammar = PythonGrammar()
    manifests = (*installs.MANIFESTS, *words("*requirements*.txt requirements/*.txt constraints*.txt"))
    locks = LOCKS
    harness = words("""
        pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml noxfile.py .coveragerc .coveragerc.toml
        unittest.cfg nose2.cfg
    """)
    lint = words("""
        mypy.ini .mypy.ini ruff.toml .ruff.toml .flake8 pylintrc .pylintrc pylintrc.toml pyrightconfig.json ty.toml
        pyrefly.toml .isort.cfg .bandit .importlinter .pycodestyle
    """)
    has_inline_tests = True
    runners = (Pytest(), Unittest())
    other_names = {"python": "python3"}
    variables = ToolVariables(
        steering=r"PYTEST_\w+|PYTHON(?!(PATH|UNBUFFERED|DONTWRITEBYTECODE|IOENCODING|UTF8|HASHSEED)$)\w+"
        r"|COVERAGE_\w+|COV_CORE_\w+|TOX\w+|NOX\w+|HYPOTHESIS_\w+|UV_\w+|DJANGO_TEST_\w+",
        offline={"UV_OFFLINE": "1", "PIP_RETRIES": "0"},  # tox and nox call pip, which would wait for the network
    )

    inline = staticmethod(doctests.side)
    behaves_alike = staticmethod(entry_points.are_the_same)
    suite = staticmethod(suites.command)
    install = staticmethod(installs.install)
    with_cis_tools = staticmethod(installs.with_cis_tools)
    pins = staticmethod(pins)
    is_installed = staticmethod(installs.is_installed)
    lend_caches = staticmethod(lend_bytecode)
    hook_mounts = staticmethod(startup_mounts)

    def side(self, path: str, change: TreeDiff) -> Role | Mixed | None:
        name = name_of(path)
        if name in MANIFESTS:
            is_sample = in_test_folder(path, change)
            return Role.HARNESS if is_sample else MANIFESTS[name].side(*change.versions(path))
        if is_shadow(path, change) or _is_plugin(path, change):
            return Role.HARNESS
        if ends_in(path, self.manifests):
            return Role.CODE
        among_tests = in_test_folder(path, change) or in_test_path(change.base, path)
        if name == "conftest.py" or (name == "__init__.py" and among_tests):
            return Mixed(*change.versions(path), base_harness=conftests.for_verifiers(path, change))
        if _holds_tests(path, change, among_tests):
            return Role.TESTS
        return Role.DATA if among_tests and not in_test_folder(path, change) else None

    def lend(self, path: str, content: bytes, change: TreeDiff) -> bytes:
        manifest = MANIFESTS.get(name_of(path))
        return manifest.lend(content, change.result.read(path)) if manifest else content

    def paths_named(self, source: str) -> Iterable[str]:
        modules = re.findall(r"""(?m)(?:^[ \t]*(?:from|import) |["'](?=\w+\.[\w.]+["':]))([\w.]+)""", source)
        return [module.replace(".", "/") for module in modules]

    def test_commands(self, tree: Tree, folder: str) -> Iterable[str]:
        sections = load(tree, join(folder, "tox.ini"), INI) or {}
        return [string(section, "commands") for name, section in sections.items() if name.startswith("testenv")]

    def declared(self, tree: Tree, path: str) -> Declared | None:
        return requirements.declared(tree, path)

    def is_leftover(self, tree: Tree, path: str) -> bool:
        return name_of(path).startswith(".testmondata")

    def definitions(self, source: bytes) -> Iterable[Definition]:
        module = parse(source)
        for names, scope in module.scopes() if module else ():
            if module is None or isinstance(scope, ast.Module):
                continue
            found = docstring(scope)
            # A doctest is its docstring: the function around it is the code under test.
            node = found[0] if found and ">>>" in found[1] and not names[-1].startswith("test") else scope
            yield Definition(names[-1], names[:-1], decode(module.margin(node) + module.text(node)))

    def id_of(self, path: str, definition: Definition) -> str | None:
        return "::".join([path, *definition.scopes, definition.name]) if definition.name.startswith("test") else None

    def is_run_by_the_suite(self, definition: Definition) -> bool:
        """A file that is named like a test may hold only helpers."""
        return definition.name.lower().startswith("test") or ">>>" in definition.source

    def script_lines(self, check: Check, tree: ViewedTree) -> Iterable[str]:
        poetrys = '"${XDG_CACHE_HOME:-$HOME/.cache}/pypoetry/virtualenvs"'
        return [f"hook_environments {shlex.join(project_folders(tree, check.cwd))} {poetrys}"]

    def runner_of_script(self, check: Check, tree: ViewedTree) -> str | None:
        return Unittest.name if calls_main(check, tree) else None


def _holds_tests(path: str, change: TreeDiff, among_tests: bool) -> bool:
    name, settings, origin = name_of(path), settings_for(change.base, path), change.origin(path)
    if not name.endswith(".py"):
        return settings.collects_text(path) and ">>>" in origin.text(path)
    if among_tests:
        named = matches(name, USUAL_NAMES + settings.names)
        return named or any(_DEFINES_TESTS.search(decode(version)) for version in change.versions(path))
    if ends_in(path, tuple(pattern for pattern in settings.names if pattern not in USUAL_NAMES)):
        return True
    if not matches(name, (*USUAL_NAMES, "test*.py", "*_tests.py")):
        return False
    # `ab_test.py`, `test_client.py` and `testing.py` may be the product's.
    text = origin.text(path)
    if not matches(name, (*USUAL_NAMES, "test.py", "tests.py")):
        return bool(re.search(r"^[ \t]*def test_", text, re.MULTILINE) and _USES_A_RUNNER.search(text))
    is_loose = name.startswith("test") and not origin.has(join(folder_of(path), "__init__.py"))
    return bool(_DEFINES_TESTS.search(text) or _USES_A_RUNNER.search(text) or (is_loose and "assert" in text))


def _is_plugin(path: str, change: TreeDiff) -> bool:
    """Whether the base loads this module into pytest, or this `setup.py` starts or stops registering one."""
    if name_of(path) == "setup.py":
        old, new = (re.findall(rb"pytest11[^\]]*", version or b"") for version in change.versions(path))
        return old != new
    if not path.endswith(".py"):
        return False
    named = set(settings_for(change.base, path).plugins)
    for folder in above(path):
        text = change.base.text(join(folder, "conftest.py"))
        for value in re.findall(r"^pytest_plugins\b[^=\n]*=\s*(\[[^\]]*\]|\([^)]*\)|.*)", text, re.MULTILINE):
            modules = [module.replace(".", "/") for module in re.findall(r"[\"']([\w.]+)[\"']", value)]
            named |= {join(root, f"{module}.py") for module in modules for root in (folder, folder_of(folder))}
    # A project that publishes a plugin loads its own product.
    is_own = change.base.has(join(folder_of(path), "__init__.py")) and not in_test_folder(path, change)
    return path in named and not is_own
