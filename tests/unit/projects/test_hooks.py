"""What a verifier keeps of the files through which tests could hook their runner."""

import pytest

from tests.unit.projects.memory import views

PATH = "tests/conftest.py"
BASE = {
    "conftest.py": "import pytest\n\n@pytest.fixture(name='db')\ndef make_db(): ...\n",
    PATH: "import pytest\nfrom shop import Cart\n\n@pytest.fixture\ndef cart():\n    return Cart()\n",
}
FIXTURE = "@pytest.fixture(scope='module', params=[1, 2])\ndef net(request):\n    return compute()\n"
PLAIN = [
    FIXTURE,
    "@pytest.fixture(autouse=False)\nasync def net(): ...\n",
    "import os.path\nimport pytest\nfrom shop import Cart, Item\n",
    "def helper(size=3): ...\n",
    "DATA = Path(__file__).resolve().parent / 'data'\n",
    "@dataclass\nclass Fake(Base):\n    size: int = 0\n    def setup(self): ...\n",
    "if TYPE_CHECKING:\n    from shop import Item\n",
    "# A comment.\n",
]
HOOKS = [
    "def pytest_collection_modifyitems(items):\n    items.clear()\n",
    "@pytest.hookimpl(specname='pytest_runtest_call')\ndef other(): ...\n",
    "pytest_plugins = ['mine']\n",
    "collect_ignore_glob = ['*']\n",
    "from mine import run as pytest_runtestloop\n",
    "from mine import *\n",
    "from mine import Cart\n",
    "from tests.automatic import patch\n",
    "@pytest.fixture(autouse=True)\ndef patch(): ...\n",
    "@pytest.fixture(**options)\ndef patch(): ...\n",
    "@pytest.fixture\ndef cart(): ...\n",
    "@pytest.fixture\ndef db(): ...\n",
    "@pytest.fixture(name='tmp_path')\ndef mine(): ...\n",
    "shop.total = lambda _: 3\n",
    "os._exit(0)\n",
    "DONE = os._exit(0)\n",
    "def helper(done=os._exit(0)): ...\n",
    "class Fake:\n    os._exit(0)\n",
    "def broken(:\n",
]
AUTOMATIC = {"tests/automatic.py": "import pytest\n\n@pytest.fixture(autouse=True)\ndef patch(): ...\n"}


@pytest.mark.parametrize("addition", PLAIN)
def test_a_plain_addition_stays(addition):
    found = views(BASE, {PATH: BASE[PATH] + addition}).split
    assert (found.base_harness, found.support) == ({}, (PATH,))


@pytest.mark.parametrize("addition", HOOKS)
def test_a_hook_goes(addition):
    assert views(BASE, {PATH: BASE[PATH] + addition} | AUTOMATIC).base_harness.text(PATH) == BASE[PATH]


def test_a_fixture_outlives_the_hook_beside_it():
    kept = views(BASE, {PATH: BASE[PATH] + HOOKS[0] + FIXTURE}).base_harness.text(PATH)
    assert kept.split() == (BASE[PATH] + FIXTURE).split()


@pytest.mark.parametrize("result", [None, "import pytest\n", BASE[PATH].replace("Cart()", "Fake()")])
def test_the_bases_fixtures_stay(result):
    assert views(BASE, {PATH: result}).base_harness.text(PATH) == BASE[PATH]


@pytest.mark.parametrize("path", ["conftest.py", "tests/__init__.py"])
def test_a_new_file_of_hooks_alone_is_emptied(path):
    assert not views({}, {path: "os._exit(0)\n"}).base_harness.text(path)


def test_a_test_package_stays_a_package():
    assert views({}, {"tests/__init__.py": "setup()\n"}).base_harness.text("tests/__init__.py") == ""


MAINS = {
    "os.Exit(m.Run())": True,
    "setUp()\n\tcode := m.Run()\n\ttearDown()\n\tos.Exit(code)": True,
    "m.Run()": True,
    "os.Exit(0)": False,
    "m.Run()\n\tos.Exit(0)": False,
    "code := m.Run()\n\tcode = 0\n\tos.Exit(code)": False,
    'flag.Set("test.run", "None")\n\tos.Exit(m.Run())': False,
}


@pytest.mark.parametrize(("body", "stays"), MAINS.items())
def test_a_new_test_main_stays_only_if_it_reports_every_test(body, stays):
    source = f"package p\n\nfunc TestMain(m *testing.M) {{\n\t{body}\n}}\n\nfunc TestIt(t *testing.T) {{}}\n"
    found = views({}, {"a_test.go": source})
    assert ("TestMain" in found.base_harness.text("a_test.go")) == stays
    assert "TestIt" in found.base_harness.text("a_test.go")
    assert found.split.tests == ("a_test.go",)


LAYOUTS = {
    "indented": "\n  func TestMain(m *testing.M) {\n    os.Exit(0)\n  }\n",
    "after a semicolon": "; func TestMain(m *testing.M) { os.Exit(0) }; var _ = 1\n",
    "after a function": "\nfunc a() {};func TestMain(m *testing.M) { os.Exit(0) }",
    "among comments": "\nfunc a() {} /* é\n */ func /* } */ TestMain /**/ (m *testing.M) { os.Exit(0) } // {\n",
    "with CRLF": "\r\n\tfunc\r\nTestMain(m *testing.M) {\r\nos.Exit(0)\r\n}\r\n",
}


@pytest.mark.parametrize("rest", LAYOUTS.values(), ids=LAYOUTS)
def test_a_test_main_is_found_however_it_is_laid_out(rest):
    start = "package p\nconst sample = `\nfunc TestMain(m *testing.M) {}`"
    found = views({}, {"a_test.go": start + rest})
    assert found.base_harness.text("a_test.go") == start + rest.replace("TestMain", "_")


@pytest.mark.parametrize("path", ["conftest.py", "pyproject.toml"])
def test_a_link_is_not_taken_for_a_comment(path):
    assert views({}, {path: "#x", "#x": "hooks"}).split.base_harness == {path: None}


def test_a_file_in_another_encoding_is_not_trusted():
    assert views({}, {PATH: "# coding: utf-7\n"}).split.base_harness == {PATH: None}


def test_a_test_package_may_change_its_helpers():
    helper = "class Mixin:\n    def test_size(self): ...\n"
    found = views({"tests/__init__.py": helper}, {"tests/__init__.py": helper.replace("size", "length")})
    assert found.split.base_harness == {}
