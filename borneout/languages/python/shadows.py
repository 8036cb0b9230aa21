"""Files that Python would load in place of, or along with, a test runner or a linter."""

import sys

from borneout.languages.projects.conventions import in_test_folder, is_top, words
from borneout.languages.projects.trees import TreeDiff, above, folder_of, join, matches, name_of, within
from borneout.languages.python.settings import settings_for

TOOLS = words("""
    pytest _pytest pytest_* py pluggy iniconfig packaging pygments exceptiongroup tomli xdist execnet coverage
    hypothesis nose2 tox nox pip mypy mypy_extensions typing_extensions ruff flake8 pyflakes pycodestyle pylint
    astroid black isort pyright bandit
""")
START_UP = words("sitecustomize usercustomize")
MODULES = (".py", ".pyc", ".so", ".pyd")
ENVIRONMENT = words(".venv site-packages __pycache__")


def is_shadow(path: str, change: TreeDiff) -> bool:
    *folders, name = path.split("/")
    if name == "pyvenv.cfg" or not set(folders).isdisjoint(ENVIRONMENT):
        return True
    if name.endswith(".pth"):
        # PyTorch gives its weights the same suffix.
        return any(version and b"\0" not in version[:512] for version in change.versions(path))
    if folders and folders[-1].endswith((".dist-info", ".egg-info")):
        return any(tree.has(join(folder_of(path), "entry_points.txt")) for tree in (change.base, change.result))
    return name.endswith(MODULES) and any(_shadows_from(root, path, change) for root in above(path))


def _shadows_from(root: str, path: str, change: TreeDiff) -> bool:
    first, _, rest = within(path, root).partition("/")
    module = first if rest else first.partition(".")[0]
    if module not in START_UP and module not in sys.stdlib_module_names and not matches(module, TOOLS):
        return False
    if not _is_import_root(root, change):
        return False
    if module in START_UP:
        return True
    location = join(root, module)
    # A folder with no `__init__` yields to any installed package.
    if rest and not change.result.find(location, ("__init__.*", "__main__.py")):
        return False
    return not change.base.has(f"{location}.py") and not change.base.find(location, ("*.py",))


def _is_import_root(folder: str, change: TreeDiff) -> bool:
    inside = join(folder, "_")
    if is_top(change.base, folder) or folder in settings_for(change.base, inside).import_paths:
        return True
    if change.base.has(join(folder, "__init__.py")):
        return False
    if name_of(folder) == "src":
        return is_top(change.base, folder_of(folder))
    return in_test_folder(inside, change) and not change.result.has(join(folder, "__init__.py"))
