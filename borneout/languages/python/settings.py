"""What a project's pytest configuration says that its tests are."""

from dataclasses import dataclass
from itertools import pairwise

from borneout.languages.projects.conventions import subject_of
from borneout.languages.projects.documents import INI, TOML, at, load, strings, table
from borneout.languages.projects.trees import Tree, above, join, matches, name_of, per_tree

# In the order in which pytest looks for them.
PLACES = (
    ("pytest.toml", TOML, ("pytest",)),
    (".pytest.toml", TOML, ("pytest",)),
    ("pytest.ini", INI, ("pytest",)),
    (".pytest.ini", INI, ("pytest",)),
    ("pyproject.toml", TOML, ("tool", "pytest", "ini_options")),
    ("pyproject.toml", TOML, ("tool", "pytest")),
    ("tox.ini", INI, ("pytest",)),
    ("setup.cfg", INI, ("tool:pytest",)),
)
USUAL_NAMES = ("test_*.py", "*_test.py")


@dataclass(frozen=True)
class PytestSettings:
    folder: str
    names: tuple[str, ...] = ()
    """`python_files`, less a pattern that every module matches."""
    test_paths: tuple[str, ...] = ()
    import_paths: tuple[str, ...] = ()
    options: tuple[str, ...] = ()

    def values(self, option: str) -> tuple[str, ...]:
        words = [word.strip("'\"") for each in self.options for word in each.split("=", 1)]
        return tuple(value for name, value in pairwise(words) if name == option)

    @property
    def plugins(self) -> set[str]:
        roots = (self.folder, *self.import_paths)
        return {join(root, f"{name.replace('.', '/')}.py") for name in self.values("-p") for root in roots}

    def collects_text(self, path: str) -> bool:
        named = path in self.test_paths and path.endswith((".txt", ".rst"))
        return named or matches(name_of(path), self.values("--doctest-glob") or ("test*.txt",))


@per_tree
def settings_in(tree: Tree, folder: str) -> PytestSettings | None:
    for name, syntax, keys in PLACES:
        if name not in tree.names(folder):
            continue
        document = load(tree, join(folder, name), syntax)
        if at(document, *keys) is not None or "pytest" in name:
            found = table(document, *keys)
            return PytestSettings(
                folder,
                names=tuple(pattern for pattern in strings(found, "python_files") if not matches("a.py", (pattern,))),
                test_paths=tuple(join(folder, path) for path in strings(found, "testpaths")),
                import_paths=tuple(join(folder, path) for path in strings(found, "pythonpath")),
                options=tuple(strings(found, "addopts")),
            )
    return None


def settings_for(tree: Tree, path: str) -> PytestSettings:
    return next((found for folder in above(path) if (found := settings_in(tree, folder))), PytestSettings("."))


def in_test_path(tree: Tree, path: str) -> bool:
    settings = settings_for(tree, path)
    folders = (folder for folder in above(path) if matches(folder, settings.test_paths))
    return any(_holds_only_tests(tree, folder, settings) for folder in folders)


@per_tree
def _holds_only_tests(tree: Tree, folder: str, settings: PytestSettings) -> bool:
    """`testpaths` also names packages, for their doctests or for the tests beside their code."""
    if folder == settings.folder or name_of(folder) in ("src", "lib") or "--doctest-modules" in settings.options:
        return False
    paths = [path for path in tree.beneath(folder) if path.endswith(".py")]
    names = [name_of(path) for path in paths if name_of(path) not in ("__init__.py", "conftest.py")]
    tests = [name for name in names if matches(name, settings.names or USUAL_NAMES)]
    if not tests or any("/tests/" in path[len(folder) :] for path in paths):
        return False
    if tree.has(f"{folder}/__init__.py") and 2 * len(tests) <= len(names):
        return False
    return 2 * len(tests) >= len(names) and {subject_of(name) for name in tests}.isdisjoint(names)
