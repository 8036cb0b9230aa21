"""The files that a project's own test commands run."""

import re
from collections.abc import Iterable
from itertools import islice

from borneout.languages.projects.conventions import PROJECT_FILES, SOURCES, TEST_FILES, own_files, top_of, words
from borneout.languages.projects.documents import JSON, load, spelt, table
from borneout.languages.projects.trees import Tree, above, folder_of, join, matches, name_of, per_tree, within

MOST_READ = 30
"""How many test files are searched for a use of a script."""
TOOLING = words("tools tooling scripts script ci .ci .github dev devtools hack checks qa lint linters verifiers")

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
_SHELL_TEST = re.compile(r"test.*\.(ba)?sh$|\.bats$|(^|/)test$")
_FUNCTION = re.compile(r"^(?:function +)?([\w-]+) *\(\) *\{", re.MULTILINE)
_SHELL = re.compile(r"#!.*\b(?:ba|z|da)?sh\b")


def run_by(tree: Tree, folder: str, commands: Iterable[str]) -> set[str]:
    """Return what the commands run, and what the shell scripts among those run in turn."""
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
    return _is_published(tree, path)


def _is_published(tree: Tree, path: str) -> bool:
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
    if is_tooling(tree, path):
        return not tree.has(join(folder_of(path), "__init__.py")) and _is_tested(tree, path)
    return is_product(tree, path) or _is_tested(tree, path)


def is_tooling(tree: Tree, path: str) -> bool:
    """In a folder of the project's own helpers, which does not become the product by being a package."""
    top = top_of(tree, path)
    folder, _, rest = within(path, top).partition("/")
    manifests = "".join(map(tree.text, tree.find(top, PROJECT_FILES)))
    declared = re.search(rf"""name["']?\s*[:=]\s*["']?{re.escape(folder)}["'\n]""", manifests)
    return bool(rest) and matches(folder, TOOLING) and not declared and not _is_published(tree, path)


def _is_tested(tree: Tree, path: str) -> bool:
    name, stem = re.escape(name_of(path)), re.escape(name_of(path).partition(".")[0])
    use = re.compile(rf"""(?:import|from)\s+{stem}\b|/{stem}["']|["'/]{name}["']""")
    top = top_of(tree, path)
    return any(map(use.search, tree.texts(some_tests(tree, top)).values())) or _is_examined(tree, top, path)


def _is_examined(tree: Tree, top: str, path: str) -> bool:
    """Whether a shell test looks at what the file, or a function in it, prints. A helper it would only run."""
    names = "|".join(map(re.escape, [name_of(path), *_FUNCTION.findall(tree.text(path))]))
    call = rf"(?<![\w-])(?:{names})(?![\w.-])"
    use = re.compile(rf"(?:\$\(|`|^\s*run )[^\n()`]*{call}|{call}[^\n|]*\|\s*(?:grep|diff|cmp)\b", re.MULTILINE)
    return any(use.search(tree.text(test)) for test in _shell_tests(tree, top) if test != path)


@per_tree
def _shell_tests(tree: Tree, folder: str) -> list[str]:
    paths = own_files(tree, folder)
    return list(islice((path for path in paths if _SHELL_TEST.search(within(path, folder))), MOST_READ))


@per_tree
def some_tests(tree: Tree, folder: str) -> list[str]:
    paths = own_files(tree, folder)
    return list(islice((path for path in paths if matches(name_of(path), TEST_FILES)), MOST_READ))
