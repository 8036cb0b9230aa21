"""Which files make up the product, and which only describe, check, build or publish it.

A file is the product's unless its name or its folder is known to be for something else.
Even then it is the product's when the product's code loads it.
"""

import re
from collections.abc import Iterator

from borneout.languages.javascript.ecosystem import JavaScript
from borneout.languages.projects import conventions
from borneout.languages.projects.conventions import SOURCES, TEST_FILES, own_files, top_of, words
from borneout.languages.projects.scripts import is_product, is_tooling, is_under_test
from borneout.languages.projects.sides import HARNESS, LINT
from borneout.languages.projects.trees import (
    Tree,
    TreeDiff,
    above,
    ends_in,
    folder_of,
    join,
    matches,
    name_of,
    per_tree,
    within,
)
from borneout.languages.registry import installer_of

NOTICES = words("""
    README* readme* Readme* LICEN[CS]E* licen[cs]e licen[cs]e.txt COPYING* COPYRIGHT* CHANGE* [Cc]hangelog* HISTORY*
    History.md NEWS* AUTHORS* NOTICE* CONTRIBUT* CODE_OF_CONDUCT* SECURITY.md MAINTAINERS* CODEOWNERS CITATION* TODO*
    THANKS* CREDITS* FUNDING*
""")
PROSE = words("*.md *.mdx *.markdown *.rst *.adoc *.org *.[1-8] *.ronn *.scd")
PICTURES = words("*.png *.jpg *.jpeg *.gif *.svg *.webp *.ico *.pdf *.mp4 *.ai *.sketch")
SIDE_FOLDERS = words("""
    doc docs documentation [_.]docs doc[-_]* docs[-_]* guide guides book website site man example examples _examples
    sample samples demo demos bench benches benchmark benchmarks fuzz media changelog* changes news newsfragments
    releasenotes licenses LICENSES test-d xtask
""")
"""At the top of a project, these hold what shows or tries the product."""
_ALSO_PACKAGES = words("site website news media book demo sample samples changes guide")
CONTENT_FOLDERS = words("""
    src lib app pkg internal cmd templates template prompts prompt skills content pages posts public static data
    resources locales views
""")
"""In these, even prose and pictures may be what the product shows or sends."""
TOOL_FILES = words("""
    Makefile GNUmakefile makefile *.mk Jenkinsfile appveyor.yml azure-pipelines* bitbucket-pipelines.yml codecov.y*ml
    mkdocs.y*ml book.toml readthedocs.y*ml renovate.json* MANIFEST.in hatch.toml uv.toml poetry.toml towncrier.toml
    cliff.toml release.toml release-plz.toml release-please* dist-workspace.toml Cross.toml *typos.toml taplo.toml
    lefthook.y*ml lychee.toml goreleaser.y*ml sonar-project.properties lerna.json nx.json turbo.json typedoc.json
    knip.json* cspell.json* tslint.json dprint.json jsr.json flake.nix shell.nix Brewfile Vagrantfile
    *requirements*.in *.code-workspace *.lock *.lockb *.lockfile Gemfile *.gemspec gradlew* mvnw* gradle-wrapper.*
    [gG]ulpfile.* Gruntfile.* dangerfile.* magefile.go pixi.toml *.stories.* asv.conf.json package-support.json
""")
TOOL_SETTINGS = tuple(
    f"{tool}.config.*"
    for tool in words("""
        rollup rolldown webpack tsup tsdown esbuild build commitlint lint-staged release knip xo cspell typedoc
    """)
)
READ_BY_THE_PRODUCT = words(".env .env.* .htaccess .well-known .streamlit")
"""The dot files that belong to no tool."""
_EXAMPLE_SETTINGS = words("*.example *.sample *.template")
_ENTRY_POINT = re.compile(r"""=[ "']*([\w.]+):[\w.]+["'\n]""")
_COMMENT_LINE = re.compile(r"^[ \t]*(?:#|//(?!go:embed)|\*|/\*).*", re.MULTILINE)


def belongs_to_product(path: str, change: TreeDiff) -> bool:
    """Whether a file that is not on the test side is the product's code, or something that it may load."""
    tree = change.origin(path)
    if _is_tool_file(tree, path) or _comes_with_a_module(path, change):
        return False
    return not is_beside_product(tree, path) or any(_is_loaded(each, path) for each in (change.base, change.result))


def is_beside_product(tree: Tree, path: str) -> bool:
    """Whether a file's name or folder says that it is documentation, an example or a tool's."""
    name, parts = name_of(path), path.split("/")
    is_source = path.endswith(SOURCES)
    if (
        matches(name, NOTICES)
        and not is_source
        and ("." not in name or matches(name, (*PROSE, "*.txt", "*.cff", "FUNDING.json")))
    ):
        return not _in_content(tree, path) or not {"templates", "template"}.intersection(parts)
    if in_side_folder(tree, path):
        return not _is_go_library(tree, path)
    if is_tooling(tree, path):
        return not is_under_test(tree, path)
    if _in_content(tree, path):
        return matches(name, PROSE) and bool(tree.find(folder_of(path), ("*.go",)))  # Go must name what it embeds
    if any(part.startswith(".") and not matches(part, READ_BY_THE_PRODUCT) for part in parts):
        return True
    is_at_top = folder_of(path) == top_of(tree, path)
    is_example = name.startswith(".env") and matches(name, _EXAMPLE_SETTINGS)
    is_picture = matches(name, PICTURES) and (is_at_top or _is_shown_in_readme(tree, path))
    return (
        _only_tries_the_product(tree, path)
        or matches(name, PROSE)
        or is_example
        or is_picture
        or conventions.is_documentation(path)
    )


def _only_tries_the_product(tree: Tree, path: str) -> bool:
    """Whether it is a script at the top of a project that tests or times it."""
    is_named_so = matches(name_of(path), ("test[-_]*", "bench.*", "benchmark.*", "benchmarks.*"))
    is_at_top = folder_of(path) == top_of(tree, path)
    return is_named_so and is_at_top and path.endswith(SOURCES) and not is_under_test(tree, path)


def _is_tool_file(tree: Tree, path: str) -> bool:
    is_known = installer_of(path) or ends_in(path, HARNESS + LINT + TOOL_FILES + TOOL_SETTINGS + (".git*",))
    is_template = not {"templates", "template"}.isdisjoint(path.split("/"))
    return bool(is_known) and not is_template and not conventions.is_plain_module(tree, path)


def _comes_with_a_module(path: str, change: TreeDiff) -> bool:
    """Whether it is part of a Go dependency that is vendored, and whose version changed."""
    top, found, _ = f"/{path}".partition("/vendor/")
    return bool(found) and {f"{top}/go.mod"[1:], f"{top}/vendor/modules.txt"[1:]} <= change.paths


def in_side_folder(tree: Tree, path: str) -> bool:
    for folder in above(path):
        is_side = folder != "." and matches(name_of(folder), SIDE_FOLDERS)
        if is_side and conventions.is_top(tree, folder_of(folder)):
            # A package of that name may be the product, and so may all that a repository has.
            is_package = tree.has(f"{folder}/__init__.py") and name_of(folder) in _ALSO_PACKAGES
            return not is_package and any(not each.startswith(f"{folder}/") for each in _sources(tree))
    return False


def _is_go_library(tree: Tree, path: str) -> bool:
    """Whether other projects can import it, as they can a package named `doc`."""
    is_example = re.search(r"example|sample|demo|bench|fuzz", folder_of(path))
    return path.endswith(".go") and not is_example and not re.search(r"(?m)^package main\b", tree.text(path))


def _in_content(tree: Tree, path: str) -> bool:
    folders = within(path, top_of(tree, path)).split("/")[:-1]
    if folders and folders[0].startswith("."):
        return False
    in_package = any(tree.has(f"{folder}/__init__.py") for folder in above(path))
    return in_package or any(folder in CONTENT_FOLDERS for folder in folders)


def _is_shown_in_readme(tree: Tree, path: str) -> bool:
    return any(path in tree.text(readme) for readme in tree.find(".", ("README*", "readme*", "Readme*")))


@per_tree
def _sources(tree: Tree) -> list[str]:
    return [path for path in own_files(tree, ".") if path.endswith((*SOURCES, ".html"))]


@per_tree
def _product_code(tree: Tree) -> str:
    """The text of the product's sources, less the lines that are comments, and an import of each entry point."""
    change = TreeDiff(tree, tree, frozenset())

    def is_own(path: str) -> bool:
        if matches(name_of(path), (*TEST_FILES, "conftest.py")) or conventions.in_test_folder(path, change):
            return False
        if _is_tool_file(tree, path) or in_side_folder(tree, path) or _only_tries_the_product(tree, path):
            return False
        return is_product(tree, path) or not is_tooling(tree, path)

    code = _COMMENT_LINE.sub("", "\n".join(tree.texts(list(filter(is_own, _sources(tree)))).values()))
    manifests = "".join(map(tree.text, tree.find(".", conventions.PYTHON_MANIFESTS)))
    return "\n".join([code, *(f"import {module}" for module in _ENTRY_POINT.findall(manifests))])


def _is_loaded(tree: Tree, path: str) -> bool:
    code = _product_code(tree)
    if "//go:embed" in code and _is_embedded(tree, path):
        return True
    return any(word in code and re.search(pattern, code) for word, pattern in _uses(tree, path))


def _is_embedded(tree: Tree, path: str) -> bool:
    """Whether a Go file in a folder above it has a pattern for it, or for a folder that holds it."""
    for folder in above(path):
        files = [file for file in tree.find(folder, ("*.go",)) if not file.endswith("_test.go")]
        lines = re.findall(r"//go:embed (.*)", "\n".join(tree.texts(files).values()))
        patterns = [word.strip('"`').removeprefix("all:") for line in lines for word in line.split()]
        if matches(within(path, folder), (*patterns, *(f"{pattern}/*" for pattern in patterns))):
            return True
    return False


def _uses(tree: Tree, path: str) -> Iterator[tuple[str, str]]:
    """The ways in which code would load a file. Each is a pattern, beside a word that it needs."""
    *folders, name = within(path, top_of(tree, path)).split("/")
    yield name, rf"""(?<!doc = )include_(?:str|bytes)!\(\s*"(?:[^"\n]*/)?{re.escape(name)}"""
    if matches(name, NOTICES) or path.startswith("."):
        return  # many programs name such files, and mean those of their users
    stem = name.partition(".")[0] if name.endswith(SOURCES) else name
    spelling = r"""["'/, ]+""".join(map(re.escape, [*folders, stem]))
    yield stem, rf"""["'`][./]*{spelling}(?:\.\w+)?["'`?]"""
    if not folders and name.endswith(".py"):
        yield stem, rf"(?m)^[ \t]*(?:from|import) {re.escape(stem)}\b"
    elif name.endswith(".py"):
        above_it = re.escape(top_of(tree, path).replace("/", "."))
        package = rf"(?:{above_it}\.)?{re.escape(folders[0])}"
        yield folders[0], rf"(?m)^[ \t]*(?:from|import) {package}\b"
        if tree.has(join(top_of(tree, path), f"{folders[0]}/__init__.py")):
            yield folders[0], rf"""["']{package}\.[\w.]+["']"""  # as Django names an app's modules
    elif folders and name.endswith(JavaScript.suffixes):
        yield folders[0], rf"""\b(?:from|import|require)[ (]*["'](?:[.@~#]+/)+{re.escape(folders[0])}["'/]"""
    elif folders and name.endswith(".go"):
        yield f'/{folder_of(path)}"', ""
    elif folders and not name.endswith(SOURCES) and not matches(folders[0], SIDE_FOLDERS):
        yield folders[0], rf"""["'`][./]*{re.escape(folders[0])}[/"'`]"""
