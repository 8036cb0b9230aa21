"""The command that installs a Python project and what its tests need, and whether the checkout has that already.

A new environment sees the packages of the Python on PATH if that is the checkout's environment, or if the project
does not declare pytest. A result that drops one of those packages still has it.
"""

import re
import shlex
import shutil
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from borneout.languages.projects.conventions import NATIVE_SOURCES, sources_under
from borneout.languages.projects.documents import JSON, TOML, Table, at, load, table
from borneout.languages.projects.manifests import is_member
from borneout.languages.projects.trees import Tree, above, join, name_of, per_tree, within
from borneout.languages.protocol import Install, Requirement
from borneout.languages.python.locks import LOCK_CHECKS, locked_versions
from borneout.languages.python.requirements import SOURCES, declared, normal
from borneout.languages.python.tools import fetched_tools

MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py", "Pipfile")
LISTS = ("*requirements*.txt",)
_ENVIRONMENTS = (".venv", "venv")
_BUILD_HOOKS = ("hatch_build.py", "pdm_build.py", "build.py")
_FOR_TESTS = re.compile(r"test|dev|check|lint|typ|\bci\b")
_FOR_OTHER_WORK = re.compile(r"(?<![a-z])(docs?|release|publish|gpu|cuda|bench\w*|min|lowest|oldest)(?![a-z])")
_COMPILES = re.compile(
    r"\bext[-_]modules\b(?!\s*=\s*\[\s*\])|cythonize|rust_extensions|cffi_modules|setuptools-rust|tool\.poetry\.build\]"
    r"|hooks\.cython|build-backend\W+(maturin|mesonpy|scikit_build_core)|\bskbuild\b"
)
_BUILD_FILES = ("setup.py", "build.py", ".rs", "Cargo.toml", "Cargo.lock")

# A build may pass over a compiler's error, and trusts a product that is newer than its source.
_WITHOUT_OLD_PRODUCTS = """\
find . \\( -name '.?*' -o -name venv -o -name node_modules \\) -prune -o -type f \\( \\
  \\( -name '*.cpython-*.so' -o -name '*.abi3.so' \\) -exec rm {} + -o \\
  \\( -name '*.c' -o -name '*.c[cp]*' -o -name '*.pyx' -o -name '*.rs' \\) -exec touch {} + \\)
"""
# pip compiles what it installs, and uv only if asked. A check's writes are discarded, so each would compile it anew.
_IN_THE_PROJECTS_ENVIRONMENT = """\
export UV_COMPILE_BYTECODE=1
env=.venv
[ -x $env/bin/python ] || [ ! -x venv/bin/python ] || env=venv
"""
# A lock file that its manifest has outgrown is brought up to date, as uv and npm do. Poetry 1 needs `--no-update`.
_POETRY = """\
if command -v poetry > /dev/null; then
  unset VIRTUAL_ENV CONDA_PREFIX
  [ $env = .venv ] || export VIRTUAL_ENV=$PWD/$env
  export POETRY_VIRTUALENVS_IN_PROJECT=true POETRY_VIRTUALENVS_CREATE=true POETRY_VIRTUALENVS_PATH=/tmp/none
  poetry check --lock || poetry lock --no-update 2> /dev/null || poetry lock || exit
  poetry install --no-interaction --all-extras --compile || poetry install --no-interaction
  exit
fi
"""
# A new environment also sees the packages of the Python that made it, where the tests are known to rest on those.
# Otherwise it must not, since pytest would load that Python's plugins. One that uv made has no pip.
# `INSTALLED_OUTSIDE` is set where the user's environment is not in the checkout.
# What nothing pins comes into a new environment as it was on `BASE_DATE`, when the base's CI passed, if the index can
# tell. That day is moved on to the spring after this Python's release, before which few packages had wheels for it.
_WITH_PIP = """\
if [ ! -x $env/bin/python ]; then
  [ -n "$INSTALLED_OUTSIDE" ] || as_of=$BASE_DATE
  python=$(uv python find --python-preference system 2> /dev/null || command -v python || command -v python3)
  "$python" -m venv --without-pip $env || exit
  [ -n "$declares_its_runner" -a -z "$INSTALLED_OUTSIDE" ] || "$python" -c 'import site, sys
for path in sys.path:
    if path.endswith("-packages"): print(f"import site; site.addsitedir({path!r})")
' > "$(echo $env/lib/*/site-packages)/inherited.pth"
fi
export VIRTUAL_ENV=$PWD/$env PATH=$PWD/$env/bin:$PATH
if python -m pip --version > /dev/null 2>&1; then pip="python -m pip"
elif command -v uv > /dev/null; then pip="uv pip" again=--reinstall
else python -m ensurepip && pip="python -m pip" || exit
fi
if [ -n "$as_of" -a -n "$again" ]; then
  as_of=$(python -c 'import sys; print(max(sys.argv[1], "%d-04-01" % (2012 + sys.version_info[1])))' $as_of)
  dated() { uv pip "$@" --exclude-newer $as_of || uv pip "$@"; }
  pip=dated
fi
"""
_UNLESS_INSTALLED = "python -c 'import importlib.metadata as m, sys; m.version(sys.argv[1])' {} || $pip install {}"


def install(tree: Tree, folder: str) -> Install:
    folder = _project(tree, folder)
    return _install_at(tree, _uv_root(tree, folder) or folder)


def with_cis_tools(script: str, commands: Iterable[Sequence[str]], programs: Collection[str]) -> str:
    """Return an install that also tries each of CI's tools whose name the project's own did not bring."""
    lines = [_UNLESS_INSTALLED.format(*map(shlex.quote, tool)) for tool in fetched_tools(commands, programs).items()]
    before = [f"(\n{script}\n) || exit", "as_of=$BASE_DATE", _IN_THE_PROJECTS_ENVIRONMENT + _WITH_PIP]
    return "\n".join([*before, *lines, "true"]) if lines else script


def is_installed(tree: Tree, install: Install, checkout: Path | None, environ: Mapping[str, str]) -> bool:
    """Whether the project has a virtual environment in the checkout, or the Python on PATH has all that it needs.

    One that holds a copy of the product does not count, since the tests of every tree would import that copy.
    """
    folder = install.folder
    places = [checkout / place / name for place in above(join(folder, "_")) for name in _ENVIRONMENTS if checkout]
    own = next(filter(Path.is_dir, places), None)
    python = shutil.which("python", path=environ["PATH"]) or shutil.which("python3", path=environ["PATH"])
    prefix = own or (Path(python).parent.parent if python else None)
    found = prefix.glob("lib/*/*-packages/*.dist-info") if prefix else ()
    installed = {normal(path.name.partition("-")[0]): path for path in found}
    if product := next((installed[name] for name in _own_names(tree, folder) if name in installed), None):
        return _is_editable(product) and (checkout is not None)
    if own:
        return True
    if install.lock or install.compiled or _lies_in_src(tree, folder):
        return False
    required, has_hidden_needs = _required(tree, folder), _has_hidden_needs(tree, folder)
    if prefix and _was_activated(prefix) and (required or has_hidden_needs):
        # The user chose it, and so chose to do without the extras that it lacks.
        return all(_is_there(line, installed) for line in required)
    return not has_hidden_needs and all(_is_there(line, installed) for line in _lines_for_tests(tree, folder))


def _was_activated(prefix: Path) -> bool:
    """Whether a Python is a virtual or a conda environment, and not the one that borneout itself was started from."""
    is_an_environment = (prefix / "pyvenv.cfg").exists() or (prefix / "conda-meta").exists()
    return is_an_environment and prefix.resolve() != Path(sys.prefix).resolve()


def _required(tree: Tree, folder: str) -> list[str]:
    """Return what the product itself needs on every platform."""
    needs = _needs(tree, tree.find(folder, (*MANIFESTS, "requirements.txt")))
    return [need.line for need in needs if not need.group and ";" not in need.line]


def _needs(tree: Tree, paths: list[str]) -> list[Requirement]:
    return [need for path in paths if (found := declared(tree, path)) for need in found.requirements if need.name]


@per_tree
def _install_at(tree: Tree, root: str) -> Install:
    folders = [root, *_members(tree, root)]
    compiling = [one for one in folders if any(_COMPILES.search(tree.text(path)) for path in tree.find(one, MANIFESTS))]
    script = (_WITHOUT_OLD_PRODUCTS if compiling else "") + _IN_THE_PROJECTS_ENVIRONMENT
    if _uv_root(tree, root):
        sync = _uv_sync(tree, folders, compiling)
        script += f"if command -v uv > /dev/null; then\n  export UV_PROJECT_ENVIRONMENT=$env\n  {sync}\n  exit\nfi\n"
    script += _POETRY if tree.has(join(root, "poetry.lock")) else ""
    declares_its_runner = any(normal(line).startswith("pytest") for line in _lines_for_tests(tree, root))
    script += "declares_its_runner=yes\n" if declares_its_runner else ""
    lock = next((name for name in LOCK_CHECKS if tree.has(join(root, name))), None)
    return Install(
        folder=root,
        script=script + _WITH_PIP + _pip_install(tree, root, compiles=bool(compiling)),
        environments=tuple(join(root, name) for name in _ENVIRONMENTS),
        compiled=tuple(path for one in compiling for path in sources_under(tree, one, NATIVE_SOURCES + _BUILD_FILES)),
        reads=tuple(path for one in folders for path in tree.find(one, _BUILD_HOOKS)),
        lock=join(root, lock) if lock else "",
        lock_check=LOCK_CHECKS[lock] if lock else "",
    )


def _uv_sync(tree: Tree, folders: list[str], compiling: list[str]) -> str:
    documents = [load(tree, join(folder, "pyproject.toml"), TOML) for folder in folders]
    least = ["uv", "sync", "--inexact", *(["--all-packages"] if _workspace(tree, folders[0]) else [])]
    least += [f"--reinstall-package={name}" for folder in compiling for name in _own_names(tree, folder)]
    options = [
        f"{flag}={name}"
        for flag, keys in (("--extra", ("project", "optional-dependencies")), ("--group", ("dependency-groups",)))
        for name in sorted({name for document in documents for name in table(document, *keys)})
        if not _FOR_OTHER_WORK.search(name)
    ]
    # Extras may conflict, or need a library that the machine lacks.
    attempts = ([*least, *options], [*least, *(option for option in options if re.search("test|dev", option))])
    return " || ".join(dict.fromkeys(map(shlex.join, attempts)))


def _pip_install(tree: Tree, folder: str, *, compiles: bool) -> str:
    """Install all that tests could need, or else the least, and then the project itself."""
    locked = sorted(locked_versions(tree, folder).items())
    pinned = [f"{name}=={min(versions)}" for name, versions in locked if len(versions) == 1]
    lines = [f"printf '%s\\n' {shlex.join(pinned)} > /tmp/locked.txt"] if pinned else []
    command = "$pip install -c /tmp/locked.txt" if pinned else "$pip install"
    command += " -c constraints.txt" if tree.has(join(folder, "constraints.txt")) else ""
    most, least = (_arguments(tree, folder, only_for_tests=only) for only in (False, True))
    if most:
        attempts = dict.fromkeys(f"{command} {shlex.join(words)}" if words else "true" for words in (most, least))
        lines.append(" || ".join([*attempts, "exit"]))
    if compiles:
        itself = "$pip install $again --no-deps -e ."
        lines.append(f"{itself} --no-build-isolation || {itself} || exit")
    elif _is_a_package(tree, folder):
        # Many applications name themselves and cannot be packaged. Their tests import them from where they lie.
        lines.append(f"{command} -e . || {'exit' if _imports_need_an_install(tree, folder) else 'true'}")
    if tree.find(folder, ("conftest.py", "pytest.ini")) or "tool.pytest" in tree.text(join(folder, "pyproject.toml")):
        lines.append("python -c 'import pytest' 2> /dev/null || $pip install pytest")
    return "\n".join(lines)


def _arguments(tree: Tree, folder: str, *, only_for_tests: bool) -> list[str]:
    lists = _lists(tree, folder, only_for_tests=only_for_tests)
    return [*_lines(tree, folder, only_for_tests=only_for_tests), *(f"-r{within(path, folder)}" for path in lists)]


def _lines(tree: Tree, folder: str, *, only_for_tests: bool) -> list[str]:
    """Return the manifests' requirements. A package of this repository must not be fetched from a registry."""
    own = {name for place in tree.folders for name in _own_names(tree, place)}
    needs = sorted(need for need in _needs(tree, tree.find(folder, MANIFESTS)) if need.name not in own)
    needs = [need for need in needs if need.group != SOURCES and not _FOR_OTHER_WORK.search(need.group)]
    wanted = (need for need in needs if not (only_for_tests and need.group) or _FOR_TESTS.search(need.group))
    return list(dict.fromkeys(need.line for need in wanted))


def _lists(tree: Tree, folder: str, *, only_for_tests: bool) -> list[str]:
    lists = tree.find(folder, LISTS) + tree.find(join(folder, "requirements"), ("*.txt",))
    lists += [path for tests in ("tests", "test") for path in tree.find(join(folder, tests), LISTS)]
    lists = [path for path in lists if not _FOR_OTHER_WORK.search(name_of(path))]
    least = [path for path in lists if path == join(folder, "requirements.txt") or _FOR_TESTS.search(path)]
    return least if only_for_tests and least else lists


def _lines_for_tests(tree: Tree, folder: str) -> list[str]:
    listed = [need.line for need in _needs(tree, _lists(tree, folder, only_for_tests=True))]
    return [*_lines(tree, folder, only_for_tests=True), *listed]


def _is_there(line: str, installed: Mapping[str, Path]) -> bool:
    """Whether a requirement is installed, and if it names one version, in that one."""
    exact = re.search(r"==\s*([\w.]+)", line.partition(";")[0])
    found = installed.get(normal(line))
    return found is not None and (exact is None or found.stem.partition("-")[2] == exact[1])


def _is_editable(distribution: Path) -> bool:
    with suppress(OSError):
        return at(JSON.parse((distribution / "direct_url.json").read_bytes()), "dir_info", "editable") is True
    return False


def _own_names(tree: Tree, folder: str) -> list[str]:
    return [each.name for path in tree.find(folder, MANIFESTS) if (each := declared(tree, path)) and each.name]


def _is_a_package(tree: Tree, folder: str) -> bool:
    return bool(_own_names(tree, folder)) or tree.has(join(folder, "setup.py"))


def _imports_need_an_install(tree: Tree, folder: str) -> bool:
    return _lies_in_src(tree, folder) or _has_hidden_needs(tree, folder)


def _lies_in_src(tree: Tree, folder: str) -> bool:
    in_src = join(folder, "src") in tree.folders and not tree.has(join(folder, "src/__init__.py"))
    return _is_a_package(tree, folder) and in_src and "pythonpath" not in _manifests_text(tree, folder)


def _has_hidden_needs(tree: Tree, folder: str) -> bool:
    """Whether the package takes its requirements from where only its build can read them."""
    names_some = "install_requires" in _manifests_text(tree, folder)
    return _is_a_package(tree, folder) and names_some and not _lines(tree, folder, only_for_tests=True)


def _manifests_text(tree: Tree, folder: str) -> str:
    return "".join(map(tree.text, tree.find(folder, MANIFESTS)))


def _project(tree: Tree, folder: str) -> str:
    is_part = name_of(folder) in ("requirements", "tests", "test") and not tree.find(folder, MANIFESTS)
    return next(above(folder)) if is_part else folder


def _workspace(tree: Tree, folder: str) -> Table:
    return table(load(tree, join(folder, "pyproject.toml"), TOML), "tool", "uv", "workspace")


def _members(tree: Tree, root: str) -> list[str]:
    workspace = _workspace(tree, root)
    inside = (folder for folder in tree.folders if root in above(folder)) if workspace else ()
    return sorted(folder for folder in inside if is_member(within(folder, root), workspace))


def _uv_root(tree: Tree, folder: str) -> str | None:
    for root in above(folder):
        if is_member(within(folder, root), _workspace(tree, root)):
            return root
    document = load(tree, join(folder, "pyproject.toml"), TOML)
    is_uv = tree.has(join(folder, "uv.lock")) or at(document, "tool", "uv") is not None
    return folder if is_uv and (table(document, "project") or _workspace(tree, folder)) else None
