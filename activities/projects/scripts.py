"""The files that a project's own test commands run."""

import re
from collections.abc import Iterable

from borneout.activities.projects.documents import JSON, load, spelt, table
from borneout.activities.projects.trees import Tree, above, folder_of, join, name_of, within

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
    """Whether a file that a command runs is also a module of the product, which running it does not change."""
    if path.endswith(".py") and tree.has(join(folder_of(path), "__init__.py")):
        return True
    if not {"src", "lib"}.isdisjoint(path.split("/")[:-1]) and "test" not in name_of(path).lower():
        return True
    for folder in above(path):
        package = table(load(tree, join(folder, "package.json"), JSON))
        published = spelt([package.get(key) for key in ("main", "module", "bin", "exports")])
        if re.search(rf'"(\./)?{re.escape(within(path, folder))}"', published):
            return True
    return False
