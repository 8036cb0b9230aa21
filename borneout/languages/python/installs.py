"""The command that installs a Python project and what its tests need, over the environment that is there."""

import re
import shlex

from borneout.acceptance.ledger import Check
from borneout.languages.projects.documents import TOML, Table, at, load, table
from borneout.languages.projects.manifests import is_member
from borneout.languages.projects.trees import Tree, above, folder_of, join, name_of, per_tree, within
from borneout.languages.python.requirements import SOURCES, declared

MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py", "Pipfile")
LISTS = ("*requirements*.txt",)
_FOR_TESTS = re.compile(r"test|dev|check|lint|typ|\bci\b")
_FOR_OTHER_WORK = re.compile(r"(?<![a-z])(docs?|release|publish|gpu|cuda|bench\w*)(?![a-z])")

# An environment that uv made has no pip. A new one also sees the packages of the Python that made it, since the
# user ran the tests with those.
_PREPARE = """\
env=.venv
[ -x $env/bin/python ] || [ ! -x venv/bin/python ] || env=venv
if [ ! -x $env/bin/python ]; then
  python=$(command -v python || command -v python3)
  "$python" -m venv --without-pip $env || exit
  "$python" -c 'import site, sys
for path in sys.path:
    if path.endswith("-packages"): print(f"import site; site.addsitedir({path!r})")
' > "$(echo $env/lib/*/site-packages)/inherited.pth"
fi
install() {
  if $env/bin/python -m pip --version > /dev/null 2>&1; then $env/bin/python -m pip install "$@"
  elif command -v uv > /dev/null; then uv pip install --python $env/bin/python "$@"
  else $env/bin/python -m ensurepip && $env/bin/python -m pip install "$@"
  fi
}
"""


def install(tree: Tree, folder: str) -> Check | None:
    folder = _project(tree, folder)
    if name_of(folder) in ("doc", "docs"):
        return None
    if (root := _uv_root(tree, folder)) is not None:
        return _uv(tree, root)
    attempts = list(dict.fromkeys(shlex.join(["install", *words]) for words in _attempts(tree, folder) if words))
    return Check(kind="build", argv=("bash", "-c", _PREPARE + " || ".join(attempts)), cwd=folder) if attempts else None


def _project(tree: Tree, folder: str) -> str:
    is_part = name_of(folder) in ("requirements", "tests", "test") and not tree.find(folder, MANIFESTS)
    return folder_of(folder) if is_part else folder


def _workspace(tree: Tree, folder: str) -> Table:
    return table(load(tree, join(folder, "pyproject.toml"), TOML), "tool", "uv", "workspace")


def _uv_root(tree: Tree, folder: str) -> str | None:
    for root in above(folder):
        if is_member(within(folder, root), _workspace(tree, root)):
            return root
    document = load(tree, join(folder, "pyproject.toml"), TOML)
    is_uv = tree.has(join(folder, "uv.lock")) or at(document, "tool", "uv") is not None
    return folder if is_uv and (table(document, "project") or _workspace(tree, folder)) else None


@per_tree
def _uv(tree: Tree, root: str) -> Check:
    workspace = _workspace(tree, root)
    inside = (folder for folder in tree.folders if root in above(folder)) if workspace else ()
    members = sorted(folder for folder in inside if is_member(within(folder, root), workspace))
    documents = [load(tree, join(folder, "pyproject.toml"), TOML) for folder in (root, *members)]
    has_conflicts = any(at(document, "tool", "uv", "conflicts") for document in documents)
    argv = ["uv", "sync", "--inexact", *(["--all-packages"] if workspace else [])]
    for flag, keys in (("--extra", ("project", "optional-dependencies")), ("--group", ("dependency-groups",))):
        names = {name for document in documents for name in table(document, *keys) if not _FOR_OTHER_WORK.search(name)}
        argv += [f"{flag}={name}" for name in sorted(names) if not has_conflicts or _FOR_TESTS.search(name)]
    return Check(kind="build", argv=tuple(argv), cwd=root)


def _attempts(tree: Tree, folder: str) -> list[list[str]]:
    """From all that tests could need down to the least, since extras may conflict and a project may not build."""
    found = [each for path in tree.find(folder, MANIFESTS) if (each := declared(tree, path))]
    own = {each.name for each in found}
    # A project that names itself, for its extras, must not be fetched from a registry.
    needs = sorted(need for each in found for need in each.requirements if need.name and need.name not in own)
    needs = [need for need in needs if need.group != SOURCES and not _FOR_OTHER_WORK.search(need.group)]
    lists = tree.find(folder, LISTS) + tree.find(join(folder, "requirements"), ("*.txt",))
    lists += [path for tests in ("tests", "test") for path in tree.find(join(folder, tests), LISTS)]
    files = [within(path, folder) for path in lists if not _FOR_OTHER_WORK.search(name_of(path))]
    least = [name for name in files if name == "requirements.txt" or _FOR_TESTS.search(name)] or files
    everything = [*dict.fromkeys(need.line for need in needs), *(f"-r{name}" for name in files)]
    for_tests = [need.line for need in needs if not need.group or _FOR_TESTS.search(need.group)]
    for_tests = [*dict.fromkeys(for_tests), *(f"-r{name}" for name in least)]
    if not any(own) and not tree.has(join(folder, "setup.py")):
        return [everything, for_tests]
    return [["-e", ".", *everything], ["-e", ".", *for_tests], everything, for_tests]
