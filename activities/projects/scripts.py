"""The files that a project's own test commands run."""

import re
from collections.abc import Iterable
from itertools import islice

from borneout.activities.projects.conventions import FOREIGN, SOURCES, TEST_FILES, is_top
from borneout.activities.projects.documents import JSON, load, spelt, table
from borneout.activities.projects.trees import Tree, above, folder_of, join, matches, name_of, per_tree, within

MOST_READ = 30
"""How many test files are searched for a use of a script."""

_NAMED_AS_A_CHECK = re.compile(r"(?<![a-z])(self|run)?(tests?|checks?|verify|lint|smoke|accept\w*)(?![a-z])")
_INTERPRETER = r"(?:ba|z|da)?sh|source|\.|python[\d.]*|node|tsx|ts-node|bun|ruby|perl|\$[({]?[A-Z_]+[)}]?"
_LOADER = r"--(?:require|import|loader|experimental-loader|preload|config|test-reporter|env-file|setupFiles\w*)|-[rc]"
# Recipes are not shell until make has expanded them, so this looks for paths in the positions where they are run.
_RUN = re.compile(
    rf"""(?:(?:^|[;&|(])[ \t@+-]*(?:\w+=\S*[ \t]+)*(?:exec[ \t]+)?
          |(?<![\w.-])(?:{_INTERPRETER})(?:[ \t]+-[\w=-]+)*[ \t]+
          |(?<!\S)(?:{_LOADER})[ =])
        ["']?(?:\$\([^()\n]{{0,80}}\)/|\$\{{?\w+\}}?/)?(?=([\w./-]+))""",
    re.MULTILINE | re.VERBOSE,
)
_SHELL = re.compile(r"#!.*\b(?:ba|z|da)?sh\b")


def run_by(tree: Tree, folder: str, commands: Iterable[str]) -> set[str]:
    """What the commands run, and what the shell scripts among those run in turn."""
    found: set[str] = set()
    queue = [(command, folder) for command in commands]
    for text, home in queue:
        for word in _RUN.findall(text):
            for path in {join(folder, word), join(home, word)} - found:
                if tree.has(path):
                    found.add(path)
                    if path.endswith((".sh", ".bash")) or _SHELL.match(tree.text(path)):
                        queue.append((tree.text(path), folder_of(path)))
    return found


def is_product(tree: Tree, path: str) -> bool:
    """Whether a file that a command runs is a module of the product."""
    if path.endswith(".py") and tree.has(join(folder_of(path), "__init__.py")):
        return True
    in_sources = not {"src", "lib"}.isdisjoint(path.split("/")[:-1])
    if path.endswith((".go", ".rs")) or (in_sources and path.endswith(SOURCES) and not path.endswith(".sh")):
        return True
    for folder in above(path):
        package = table(load(tree, join(folder, "package.json"), JSON))
        published = spelt([package.get(key) for key in ("main", "module", "bin", "exports")])
        if re.search(rf'"(\./)?{re.escape(within(path, folder))}"', published):
            return True
    return False


def is_under_test(tree: Tree, path: str) -> bool:
    """Whether a command that runs this file tries the product out, so that the file is no part of the judge."""
    if _NAMED_AS_A_CHECK.search(name_of(path)):
        return False
    top = next(folder for folder in above(path) if is_top(tree, folder))
    name, stem = re.escape(name_of(path)), re.escape(name_of(path).partition(".")[0])
    use = re.compile(rf"""(?:import|from)\s+{stem}\b|/{stem}["']|["'/]{name}["']""")
    return is_product(tree, path) or any(use.search(tree.text(test)) for test in _some_tests(tree, top))


@per_tree
def _some_tests(tree: Tree, folder: str) -> list[str]:
    paths = tree.beneath(folder, prune=lambda inner: matches(name_of(inner), FOREIGN))
    return list(islice((path for path in paths if matches(name_of(path), TEST_FILES)), MOST_READ))
