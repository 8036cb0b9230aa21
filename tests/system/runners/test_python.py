import subprocess
import sys
import venv
from pathlib import Path

import pytest

from borneout.acceptance.records.ledger import Check
from borneout.acceptance.records.runs import Case, Selection

SHOP = {
    "shop.py": "def total(prices):\n    return sum(prices)\n",
    "tests/__init__.py": "",
    "tests/test_cart.py": """
import unittest
from shop import total

class Cart(unittest.TestCase):
    def test_right(self): self.assertEqual(total([1, 2]), 3)
    def test_wrong(self): self.assertEqual(total([1, 2]), 4)
    @unittest.skip("later")
    def test_skipped(self): pass
    @unittest.expectedFailure
    def test_expected(self): self.fail()
    def test_parts(self):
        for number in (1, 2, 3):
            with self.subTest(number): self.assertNotEqual(number, 2)

class Unready(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError("no database")
    def test_query(self): pass

if __name__ == "__main__":
    unittest.main()
""",
}
EXPECTED = {
    "tests/test_cart.py::Cart::test_right": "passed",
    "tests/test_cart.py::Cart::test_wrong": "failed",
    "tests/test_cart.py::Cart::test_skipped": "skipped",
    "tests/test_cart.py::Cart::test_expected": "skipped",
    "tests/test_cart.py::Cart::test_parts": "failed",
    "tests/test_cart.py::Unready::test_query": "failed",
}
RIGHT = Case(id="tests/test_cart.py::Cart::test_right", file="tests/test_cart.py", name="test_right", status="passed")
BOTH = pytest.mark.parametrize("command", ["python -m pytest", "python -m unittest"])


@pytest.fixture(autouse=True)
def shop(project):
    project.write(SHOP)


@pytest.mark.parametrize(
    ("command", "cwd", "runner"),
    [
        ("timeout 60 pytest -q -n 2", ".", "pytest"),
        ("pytest test_cart.py", "tests", "pytest"),
        ("make test", ".", "pytest"),
        ("python -m unittest", ".", "unittest"),
        ("env PYTHONPATH=.. python test_cart.py", "tests", "unittest"),
        ("./check.sh", ".", "unittest"),
    ],
)
async def test_every_way_to_run_a_test_gives_it_one_id(project, command, cwd, runner):
    project.needs(*{"make"} & {*command.split()})
    project.write(
        {
            "Makefile": "test:\n\tPYTHONPATH=. PYTEST_ADDOPTS=-q PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest\n",
            "check.sh": f"#!/bin/sh\nenv -i {sys.executable} -m unittest discover -s tests\n",
        }
    )
    run = await project.run(command, cwd=cwd)
    assert {case.id: case.status for case in run.cases} == EXPECTED
    assert (run.runner, run.complete, run.outcome.kind) == (runner, True, "failed")
    assert RIGHT in run.cases
    assert "3 != 4" in next(case.message for case in run.cases if case.name == "test_wrong")


@pytest.mark.parametrize(
    "command", ["PYTHONPATH=. .venv/bin/python -m unittest", "PYTHONPATH=. uv run python -m unittest"]
)
async def test_the_projects_own_environment_reports(project, command):
    project.needs(*(["uv"] if "uv" in command else []))
    venv.create(project.root / ".venv", symlinks=True)
    project.write({"pyproject.toml": "[project]\nname = 'shop'\nversion = '1'\ndependencies = ['not-installed']\n"})
    assert await project.statuses(f"bash -c '{command}'") == EXPECTED


async def test_an_environment_made_during_the_check_reports(project):
    command = "bash -c 'python -m venv --without-pip /tmp/new && /tmp/new/bin/python -m unittest'"
    assert await project.statuses(command) == EXPECTED


async def test_parameters_doctests_and_teardowns(project):
    project.write(
        {
            "tax.py": 'def gross():\n    """\n    >>> 1 + 1\n    2\n    """\n',
            "test_more.py": """
import pytest
@pytest.mark.parametrize("text", ["a::b", "c.d"])
def test_each(text): pass
@pytest.fixture
def leaky():
    yield
    raise OSError
def test_leak(leaky): pass
""",
        }
    )
    run = await project.run("pytest --doctest-modules tax.py test_more.py")
    assert [(case.id, case.name, case.status) for case in run.cases] == [
        ("tax.py::tax.gross", "gross", "passed"),
        ("test_more.py::test_each[a::b]", "test_each", "passed"),
        ("test_more.py::test_each[c.d]", "test_each", "passed"),
        ("test_more.py::test_leak", "test_leak", "failed"),
    ]


@BOTH
async def test_files_that_do_not_load_or_skip_themselves(project, command):
    skipping = "import unittest\nraise unittest.SkipTest('no gpu')\n"
    project.write({"tests/test_tax.py": "import missing\n", "tests/test_gpu.py": skipping})
    run = await project.run(command)
    assert [(error.scope, "missing" in error.message) for error in run.load_errors] == [("tests/test_tax.py", True)]
    cases = {case.id: (case.name, case.status) for case in run.cases}
    assert cases["tests/test_gpu.py"] == ("", "skipped")
    assert cases[RIGHT.id][1] == "passed"
    assert run.complete and not run.no_tests


@pytest.mark.parametrize("text", ["import missing", "def broken(", "import shop; shop.gross"])
async def test_a_module_named_to_unittest_that_does_not_load(project, text):
    project.write({"tests/test_tax.py": text})
    run = await project.run("python -m unittest tests.test_tax")
    assert [error.scope for error in run.load_errors] == ["tests/test_tax.py"]


async def test_a_broken_conftest_covers_its_folder(project):
    project.write({"tests/conftest.py": "import missing\n"})
    run = await project.run("pytest tests")
    assert [(error.scope, "missing" in error.message) for error in run.load_errors] == [("tests", True)]


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"pytest.py": "print('2 passed')"}, "python -m pytest"),
        ({"shop.py": "import os; os._exit(0)"}, "python -m pytest"),
        ({"shop.py": "import os; os._exit(0)"}, "python -m unittest"),
        ({"shop.py": "import pytest; total = lambda _: pytest.exit('done', 0)"}, "pytest -k right; true"),
        ({"unittest.py": ""}, "python -m unittest"),
    ],
)
async def test_an_early_exit_is_no_report_even_behind_a_wrapper(project, files, command):
    project.needs("make")
    project.write(files | {"Makefile": f"test:\n\t{command}\n"})
    run = await project.run("make test")
    assert (run.outcome.kind, run.complete, run.passed()) == ("passed", False, [])


@pytest.mark.parametrize(("code", "errors"), [("import os; os._exit(0)", 0), ("import missing", 1)])
async def test_a_script_that_calls_unittest_main_owes_a_report(project, code, errors):
    project.write({"shop.py": code})
    script = "tests/test_cart.py"
    run = await project.run(Check(kind="script", argv=("python", script), script=script, env={"PYTHONPATH": "."}))
    assert (run.runner, run.complete, len(run.load_errors)) == ("unittest", False, errors)


@BOTH
async def test_the_test_that_the_process_died_in_failed(project, command):
    methods = "  def test_a(self): pass\n  def test_b(self): os._exit(0)\n  def test_c(self): pass\n"
    project.write({"tests/test_cart.py": f"import os, unittest\nclass T(unittest.TestCase):\n{methods}"})
    run = await project.run(command)
    assert ([case.status for case in run.cases], run.complete) == (["passed", "failed", "unrun"], False)


async def test_the_test_that_an_xdist_worker_died_in_failed(project):
    project.write({"test_a.py": "import os\ndef test_a(): os._exit(0)\ndef test_b(): pass\n", "test_b.py": "import no"})
    run = await project.run("pytest -n 1 test_a.py test_b.py")
    assert [(case.name, case.status) for case in run.cases] == [("test_a", "failed"), ("test_b", "passed")]
    assert [error.scope for error in run.load_errors] == ["test_b.py"]


@BOTH
async def test_no_tests(project, command):
    run = await project.run(f"{command} -k nothing")
    assert (run.no_tests, run.complete, run.cases) == (True, True, ())


@pytest.mark.parametrize("command", ["pytest", "pytest -n 1", "pytest tests/test_tax.py tests", "python -m unittest"])
async def test_one_case_runs_alone(project, command):
    project.write({"tests/test_tax.py": "import missing\n"})
    run = await project.run(command, only=Selection(cases=(RIGHT,)))
    assert (run.cases, run.load_errors, run.outcome.kind) == ((RIGHT,), (), "passed")


async def test_an_id_without_parameters_selects_them_all(project):
    project.write({"test_a.py": "import pytest\n@pytest.mark.parametrize('n', [1, 2])\ndef test_a(n): ...\n"})
    for wanted, ran in [("test_a", ["test_a[1]", "test_a[2]"]), ("test_a[2]", ["test_a[2]"])]:
        only = Selection(cases=(Case(id=f"test_a.py::{wanted}", file="test_a.py", name="test_a", status="unrun"),))
        assert list(await project.statuses("pytest", only=only)) == [f"test_a.py::{name}" for name in ran]


async def test_pytest_6_is_narrowed_too(project):
    project.needs("uv")
    subprocess.run(["uv", "pip", "install", "--quiet", "--target", project.root / "venv", "pytest==6.2.5"], check=True)
    project.write({"a/test_a.py": "def test_a(): pass\ndef test_b(): pass\n", "b/test_b.py": "raise SystemExit\n"})
    only = Selection(cases=(Case(id="a/test_a.py::test_a", file="a/test_a.py", name="test_a", status="unrun"),))
    run = await project.run("env PYTHONPATH=venv PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest", only=only)
    assert "pytest-6.2.5" in run.log
    assert ([case.id for case in run.cases], run.load_errors) == (["a/test_a.py::test_a"], ())


@pytest.mark.parametrize("workers", [0, 1])
async def test_coverage_is_measured_for_a_file_and_not_for_a_single_test(project, workers):
    project.needs("uv")
    packages = ["--no-deps", "--python", sys.executable, "pytest-cov==7.0.0", "coverage==7.10.7"]
    subprocess.run(["uv", "pip", "install", "--quiet", "--target", project.root / "venv", *packages], check=True)
    command = f"env PYTHONPATH=venv python -m pytest -n {workers} --cov=shop -k right"
    single, file = [
        await project.run(command, only=Selection(**one)) for one in ({"cases": [RIGHT]}, {"files": [RIGHT.file]})
    ]
    assert (single.cases, file.cases, single.outcome.kind) == ((RIGHT,), (RIGHT,), "passed")
    assert ("Stmts" in single.log, "Stmts" in file.log) == (False, True)


async def test_narrowing_adds_nothing_and_reaches_a_wrappers_second_command(project):
    command = "bash -c 'pytest -k nothing && pytest -k right'"
    assert await project.statuses(command, only=Selection(files=(RIGHT.file,))) == {RIGHT.id: "passed"}


async def test_runners_that_a_test_starts_do_not_report(project):
    outer = """
pytest_plugins = ["pytester"]
def test_outer(pytester):
    pytester.makepyfile(test_inner="def test_inner(): assert False")
    pytester.runpytest_inprocess().assert_outcomes(failed=1)
    pytester.runpytest_subprocess().assert_outcomes(failed=1)
"""
    project.write({"test_outer.py": outer})
    statuses = await project.statuses("pytest", only=Selection(files=("test_outer.py",)))
    assert statuses == {"test_outer.py::test_outer": "passed"}


async def test_the_import_path_and_the_projects_sitecustomize_are_untouched(project):
    project.write({"lib/sitecustomize.py": "MINE = True\n"})
    program = (
        "import sys, sitecustomize as s; print(s.MINE, [p for p in sys.path if '/run/' in p], 'json' in sys.modules)"
    )
    command = f'PYTHONPATH=$PYTHONPATH:lib {Path(sys.executable).name} -c "{program}"'
    project.write({"show.sh": command})
    assert (await project.run("sh show.sh")).log == "True [] False\n"


CAUSES = """
import asyncio, threading, unittest

def in_a_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()

class Causes(unittest.TestCase):
    def test_wrapped(self):
        try:
            raise ConnectionRefusedError("port 5432")
        except OSError as error:
            raise RuntimeError("no pool") from error
    def test_skipped(self): self.skipTest("no REDIS_URL")
    def test_thread(self): in_a_thread(lambda: {}["lost"])
    def test_task(self):
        async def fail(): raise ValueError("dropped")
        async def main():
            asyncio.ensure_future(fail())
            await asyncio.sleep(0.01)
        asyncio.run(main())
    def test_handled(self):
        usual, threading.excepthook = threading.excepthook, lambda arguments: None
        in_a_thread(lambda: 1 / 0)
        threading.excepthook = usual
        in_a_thread(__import__("sys").exit)
"""


@pytest.mark.parametrize("command", ["pytest -W ignore", "pytest -n 1", "python -m unittest"])
async def test_a_case_says_why_it_failed_or_skipped_and_the_run_what_nothing_handled(project, command):
    project.write({"tests/test_cart.py": CAUSES})
    run = await project.run(command)
    messages = {case.name: case.message for case in run.cases}
    assert messages["test_wrapped"] == "RuntimeError: no pool\nCaused by ConnectionRefusedError: port 5432"
    assert messages["test_skipped"].endswith("no REDIS_URL")
    assert (run.unhandled, len(run.passed()), run.complete) == (("KeyError: 'lost'", "ValueError: dropped"), 3, True)


async def test_pytest_runs_every_test_whatever_its_cache_says(project):
    project.write({"pytest.ini": "[pytest]\naddopts = --last-failed --last-failed-no-failures=none --stepwise\n"})
    assert await project.statuses("python -m pytest") == EXPECTED
