"""Go: `_test.go` files, `go.mod` and `go test`."""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from borneout.languages.go.functions import functions_in, main_in
from borneout.languages.go.grammar import GoGrammar
from borneout.languages.go.runner import GoTest
from borneout.languages.projects.conventions import in_test_folder, words
from borneout.languages.projects.locks import Pins
from borneout.languages.projects.trees import Tree, TreeDiff, above, decode, folder_of, join, name_of
from borneout.languages.protocol import (
    Declared,
    Definition,
    Ecosystem,
    Install,
    Mixed,
    Requirement,
    Role,
    ToolVariables,
    WarmCache,
)

_COMPILE_LIBRARY = """cd "$(mktemp -d)" && echo 'module warm' > go.mod &&
printf 'package warm\\nimport "testing"\\nfunc TestA(*testing.T) {}\\n' > a_test.go && go test"""
_COMPILE_TESTS = "GOPROXY=off go test -exec true ./..."


class Go(Ecosystem):
    suffixes = (".go",)
    compiles_folders = True
    grammar = GoGrammar()
    manifests = ("go.mod",)
    locks = ("go.sum",)
    harness = words("go.work go.work.sum")
    lint = words(".golangci.* staticcheck.conf revive.toml .revive.toml")
    runners = (GoTest(),)
    variables = ToolVariables(
        steering=r"GO(FLAGS|ENV|WORK|ROOT|TOOLCHAIN|OS|ARCH|DEBUG|EXPERIMENT|CACHE(PROG)?|MODCACHE|PATH)|CGO_\w+FLAGS",
        offline={"GOPROXY": "off"},
    )

    def side(self, path: str, change: TreeDiff) -> Role | Mixed | None:
        if not path.endswith("_test.go"):
            return None
        old, new = change.versions(path)
        holds_tests = _holds_tests(old) or _holds_tests(new)
        old_main, new_main = main_in(decode(old)), main_in(decode(new))
        if old_main == new_main or _is_plain(new_main):
            return Role.TESTS if holds_tests else Role.DATA
        harness = old if old_main else _with_main_renamed(new or b"")
        return Mixed(old, new, base_harness=harness, holds_tests=holds_tests)

    def lend(self, path: str, content: bytes, change: TreeDiff) -> bytes:
        """Go has no development dependencies, so new modules are lent when a changed test imports one."""
        module = join(folder_of(path), "go.mod")
        known = _required(change.base.text(module))
        added = {name: line for name, line in _required(change.result.text(module)).items() if name not in known}
        tests = (each for each in change.paths if each.endswith(".go") and _is_test(each, change))
        if not added or not any(f'"{name}' in change.result.text(test) for test in tests for name in added):
            return content
        if name_of(path) == "go.sum":
            return b"\n".join(sorted({*content.splitlines(), *(change.result.read(path) or b"").splitlines()})) + b"\n"
        return content + "".join(f"\nrequire {line}\n" for line in added.values()).encode()

    def suite(self, tree: Tree, folder: str) -> tuple[str, ...] | None:
        if not tree.has(join(folder, "go.mod")):
            return None
        files = tree.beneath(folder, prune=lambda inner: tree.has(f"{inner}/go.mod"))
        has_tests = any(path.endswith("_test.go") for path in files)
        return ("go", "test", "./...") if has_tests else None

    def behaves_alike(self, path: str, change: TreeDiff) -> bool | None:
        """Vendored code comes with the bump of its module, and a new `doc.go` holds no code."""
        top, is_vendored, _ = f"/{path}".partition("/vendor/")
        if is_vendored and {f"{top}/go.mod"[1:], f"{top}/vendor/modules.txt"[1:]} <= change.paths:
            return True
        texts = [re.sub(r"(?s)//(?!go:)[^\n]*|/\*.*?\*/", "", decode(version)) for version in change.versions(path)]
        return True if path.endswith(".go") and re.fullmatch(r"\s*package \w+\s*", "".join(texts)) else None

    def paths_named(self, source: str) -> Iterable[str]:
        """A folder is embedded with all that it holds."""
        embedded = [word for line in re.findall(r"//go:embed (.*)", source) for word in line.split()]
        names = [word.strip('"`').removeprefix("all:") for word in embedded]
        return [name if "." in name else f"{name}/*" for name in names]

    def declared(self, tree: Tree, path: str) -> Declared | None:
        directives = list(_directives(tree.text(path)))
        name = next((line for verb, line in directives if verb == "module"), None)
        requirements = frozenset(
            Requirement(line.split()[0], line, "" if verb == "require" else verb)
            for verb, line in directives
            if verb in ("require", "replace", "exclude", "tool")
        )
        siblings = {Requirement(module, module, "workspace") for module in _workspace_modules(tree, path) - {name}}
        return Declared(name, requirements | siblings)

    def install(self, tree: Tree, folder: str) -> Install | None:
        """No check of `go.sum` is needed: Go builds nothing that it lacks."""
        return Install(folder, "go mod download") if tree.has(join(folder, "go.mod")) else None

    def pins(self, name: str, content: bytes | None) -> Pins | None:
        rows = [line.split() for line in decode(content).splitlines()]
        return {(" ".join(row[:2]).removesuffix("/go.mod"), " ".join(row[2:])) for row in rows if row}

    def warm_cache(self, paths: Collection[str], environ: Mapping[str, str]) -> WarmCache | None:
        go = shutil.which("go", path=environ["PATH"])
        if go is None or not any(path.rpartition("/")[2] == "go.mod" for path in paths):
            return None
        caches = environ.get("XDG_CACHE_HOME") or f"{environ['HOME']}/.cache"
        folder = Path(environ.get("GOCACHE") or f"{caches}/go-build")
        toolchain = f"{os.path.realpath(go)} {os.stat(go).st_mtime_ns}"
        return WarmCache(folder, toolchain, _COMPILE_LIBRARY, _COMPILE_TESTS, lock="go.sum")

    def definitions(self, source: bytes) -> Iterable[Definition]:
        return functions_in(decode(source))

    def is_run_by_the_suite(self, definition: Definition) -> bool:
        """`go test` runs no benchmark, and an example only if that states its output."""
        has_output = re.search(r"(?i)//\s*(unordered )?output:", definition.source)
        return definition.name.startswith(("Test", "Fuzz", "Example") if has_output else ("Test", "Fuzz"))


def _is_test(path: str, change: TreeDiff) -> bool:
    return path.endswith("_test.go") or in_test_folder(path, change)


def _workspace_modules(tree: Tree, path: str) -> set[str]:
    """The modules of a `go.work` may import each other without requiring each other."""
    root = next((folder for folder in above(path) if tree.has(join(folder, "go.work"))), ".")
    used = (line for verb, line in _directives(tree.text(join(root, "go.work"))) if verb == "use")
    manifests = [join(root, f"{folder}/go.mod") for folder in used]
    directives = (pair for manifest in manifests if path in manifests for pair in _directives(tree.text(manifest)))
    return {line for verb, line in directives if verb == "module"}


def _directives(text: str) -> Iterator[tuple[str, str]]:
    block: list[str] = []
    for line in text.splitlines():
        match line.partition("//")[0].replace('"', "").replace("(", " ( ").split():
            case [verb, "("]:
                block = [verb]
            case [")"]:
                block = []
            case found if found and len(block + found) > 1:
                verb, *rest = block + found
                yield verb, " ".join(rest)


def _required(text: str) -> dict[str, str]:
    return {line.split()[0]: line for verb, line in _directives(text) if verb == "require"}


def _holds_tests(source: bytes | None) -> bool:
    """Ginkgo's tests are calls of `Describe`."""
    text = decode(source)
    names = (function.name for function in functions_in(text) if function.name != "TestMain")
    has_a_test = any(name.startswith(("Test", "Example", "Fuzz", "Benchmark")) for name in names)
    return has_a_test or bool(re.search(r"\bDescribe\(", text))


def _with_main_renamed(source: bytes) -> bytes:
    """It is not removed, since Go refuses a file whose imports are unused."""
    spans = (function.name_span for function in functions_in(source.decode("latin-1")) if function.name == "TestMain")
    start, end = next(spans, (0, 0))
    return source[:start] + b"_" + source[end:] if end else source


def _is_plain(main: str) -> bool:
    """Whether a `TestMain` runs every test and exits with their status."""
    run = re.search(r"(?:(\w+)\s*:?=\s*)?\b(\w+\.Run\(\))", main)
    if run is None or re.search(r"\b(flag\.(Set|Lookup|CommandLine)|os\.Args|return)\b", main):
        return not main
    exits = re.findall(r"\bExit\((.*)\)", main)
    assigned_once = not run[1] or len(re.findall(rf"\b{run[1]}\s*[-+*&|:]?=(?!=)", main)) == 1
    return assigned_once and all(status in (run[1], run[2], "1", "2") for status in exits)
