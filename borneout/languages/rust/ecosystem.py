"""Rust: inline and integration tests, `Cargo.toml` and `cargo test`."""

import re
from collections.abc import Iterable, Iterator

from borneout.languages.projects.conventions import in_test_folder, words
from borneout.languages.projects.documents import TOML, Syntax, Table, at, load, spelt, string, strings, table
from borneout.languages.projects.locks import Pins, fits_if_frozen, toml_pins
from borneout.languages.projects.manifests import Manifest, is_member, places
from borneout.languages.projects.trees import Tree, TreeDiff, above, decode, folder_of, join, name_of, per_tree, within
from borneout.languages.protocol import (
    Declared,
    Definition,
    Ecosystem,
    Install,
    Mixed,
    Requirement,
    Role,
    ToolVariables,
)
from borneout.languages.rust import inline
from borneout.languages.rust.grammar import RustGrammar
from borneout.languages.rust.items import Item, parse
from borneout.languages.rust.runner import Cargo

_NAMED_TARGETS = ("bin", "example", "bench")
GROUPS = {
    "dependencies": "",
    "dev-dependencies": "dev",
    "build-dependencies": "build",
    "target/*/dependencies": "target",
    "target/*/dev-dependencies": "target, dev",
    "target/*/build-dependencies": "target, build",
    "workspace/dependencies": "workspace",
    "patch/*": "patch",
}


def _loads(text: str) -> Table:
    """Parse a manifest with each `[[bin]]` under its name, so that a key can reach into it."""
    document: Table = TOML.loads(text)
    for kind in _NAMED_TARGETS:
        if isinstance(document.get(kind), list):
            document[kind] = {string(target, "name"): target for target in document[kind]}
    return document


def _dumps(document: Table) -> str:
    return TOML.dumps(
        document | {kind: [*table(document, kind).values()] for kind in _NAMED_TARGETS if kind in document}
    )


CARGO = Manifest(
    Syntax(_loads, _dumps),
    tests=words("""
        test lib/test lib/doctest lib/harness bin/*/test bin/*/harness example/*/test example/*/harness bench/*/test
        package/autotests profile/test workspace/default-members workspace/exclude
    """),
    lint=words("lints workspace/lints"),
    development=words("dev-dependencies/* target/*/dev-dependencies/*"),
    targets=words("package workspace lib bin/* example/* bench/*"),
    standalone=False,
)


class Rust(Ecosystem):
    suffixes = (".rs",)
    grammar = RustGrammar()
    manifests = ("Cargo.toml",)
    locks = ("Cargo.lock",)
    harness = words(".cargo/config .cargo/config.toml .config/nextest.toml rust-toolchain rust-toolchain.toml")
    lint = words("clippy.toml .clippy.toml rustfmt.toml .rustfmt.toml deny.toml")
    has_inline_tests = True
    runners = (Cargo(),)
    variables = ToolVariables(
        steering=r"CARGO(_\w+)?|RUST(FLAGS|DOCFLAGS|DOC|C|C_\w+|UP_\w+|_TEST_\w+)|INSTA_\w+|TRYBUILD",
        defaults={"CARGO_TERM_COLOR": "never", "INSTA_UPDATE": "no"},
        offline={"CARGO_NET_OFFLINE": "true"},
    )

    def side(self, path: str, change: TreeDiff) -> Role | Mixed | None:
        if name_of(path) == "Cargo.toml":
            return CARGO.side(*change.versions(path))
        origin = change.origin(path)
        if path.endswith(".md"):
            return Role.TESTS if _is_crate_documentation(change.base, path) and "```" in origin.text(path) else None
        if not path.endswith(".rs"):
            return None
        if not (in_test_folder(path, change) or _is_test_target(origin, path) or _is_test_module(origin, path)):
            return None
        holds_tests = any(item.is_test for version in change.versions(path) for item in parse(version or b"").walk())
        return Role.TESTS if holds_tests else Role.DATA

    def inline(self, base: bytes | None, result: bytes | None) -> Mixed | None:
        return inline.side(base, result)

    def lend(self, path: str, content: bytes, change: TreeDiff) -> bytes:
        if name_of(path) != "Cargo.toml":
            return content
        # A member's development dependency may be defined by the workspace.
        old, new = (table(load(tree, path, TOML), "workspace", "dependencies") for tree in (change.base, change.result))
        shared = Manifest(
            CARGO.syntax, (), development=tuple(f"workspace/dependencies/{name}" for name in new.keys() - old)
        )
        result = change.result.read(path)
        return shared.lend(CARGO.lend(content, result), result)

    def suite(self, tree: Tree, folder: str) -> tuple[str, ...] | None:
        if not tree.has(join(folder, "Cargo.toml")) or _has_no_test_target(tree, folder):
            return None
        is_workspace = "workspace" in table(load(tree, join(folder, "Cargo.toml"), TOML))
        return ("cargo", "test", "--no-fail-fast", *(["--workspace"] if is_workspace else []))

    def covers(self, tree: Tree, folder: str, member: str) -> bool:
        workspace = table(load(tree, join(folder, "Cargo.toml"), TOML), "workspace")
        return is_member(within(member, folder), workspace)

    def declared(self, tree: Tree, path: str) -> Declared | None:
        document = load(tree, path, TOML)
        if document is None:
            return None
        requirements = frozenset(
            _requirement(name, entry, group)
            for key, group in GROUPS.items()
            for place in places(document, [key])
            for name, entry in table(document, *place).items()
        )
        return Declared(string(document, "package", "name") or None, requirements)

    def install(self, tree: Tree, folder: str) -> Install | None:
        if not tree.has(join(folder, "Cargo.toml")):
            return None
        for root in above(join(folder, "_")):
            if tree.has(join(root, "Cargo.lock")) and "workspace" in table(load(tree, join(root, "Cargo.toml"), TOML)):
                folder = folder if tree.has(join(folder, "Cargo.lock")) else root
        lock = "".join(tree.find(folder, self.locks))
        return Install(folder, "cargo fetch", lock=lock, lock_check=fits_if_frozen("cargo fetch", "--locked"))

    def pins(self, name: str, content: bytes | None) -> Pins | None:
        return toml_pins(content, lambda source: source is None)

    def definitions(self, source: bytes) -> Iterable[Definition]:
        return _definitions(parse(source), (), source)


def _requirement(name: str, entry: object, group: str) -> Requirement:
    # The version of a sibling crate moves with the project's own.
    entry = {key: value for key, value in table(entry).items() if key != "version"} if at(entry, "path") else entry
    return Requirement(string(entry, "package") or name, f"{name} {spelt(entry)}", group)


def _definitions(parent: Item, scopes: tuple[str, ...], source: bytes) -> Iterator[Definition]:
    for item in parent.children:
        docs = b"\n".join(source[start:end] for start, end in item.outer_docs)
        if b"```" in docs and not item.is_test:
            yield Definition(item.name, scopes, decode(docs))
        elif item.kind == "function_item" and item.attributes:
            yield Definition(item.name, scopes, decode(source[item.start : item.end]))
        yield from _definitions(item, (*scopes, item.name.rpartition(" ")[2]), source)


def _crate_of(tree: Tree, path: str) -> str | None:
    return next((folder for folder in above(path) if tree.has(join(folder, "Cargo.toml"))), None)


def _is_crate_documentation(tree: Tree, path: str) -> bool:
    crate = _crate_of(tree, path)
    text = "" if crate is None else tree.text(join(crate, "src/lib.rs"))
    included = re.findall(r'doc\s*=\s*include_str!\(\s*"([^"]+)"', text)
    return any(join(f"{crate}/src", name) == path for name in included)


def _has_no_test_target(tree: Tree, folder: str) -> bool:
    """Whether a crate is only programs that say `test = false`, as a fuzz project is. Cargo tests nothing there."""
    manifest = load(tree, join(folder, "Cargo.toml"), TOML)
    programs = at(manifest, "bin")
    return (
        isinstance(programs, list)
        and all(at(program, "test") is False for program in programs)
        and not any(at(manifest, kind) for kind in ("lib", "test", "example", "bench"))
        and not any(join(folder, name) in tree.folders for name in ("src", "tests", "examples", "benches"))
        and set(strings(manifest, "workspace", "members")) <= {"."}
    )


def _is_test_target(tree: Tree, path: str) -> bool:
    crate = _crate_of(tree, path) or "."
    targets = at(load(tree, join(crate, "Cargo.toml"), TOML), "test")
    is_root = name_of(path) in ("lib.rs", "main.rs") and name_of(folder_of(path)) == "src"
    return isinstance(targets, list) and not is_root and any(join(crate, string(t, "path")) == path for t in targets)


def _is_test_module(tree: Tree, path: str) -> bool:
    """Whether the file, or a module around it, is compiled for tests alone."""
    source = tree.read(path) or b""
    if b"#![cfg(" in source and parse(source).is_test_side:
        return True
    module = folder_of(path) if name_of(path) == "mod.rs" else path.removesuffix(".rs")
    return any(name_of(each) in _test_modules(tree, folder_of(each)) for each in (module, *above(module)))


@per_tree
def _test_modules(tree: Tree, folder: str) -> set[str]:
    """Return the modules in a folder that their parent declares for tests alone."""
    parents = [f"{folder}.rs", *(join(folder, name) for name in ("mod.rs", "lib.rs", "main.rs"))]
    sources = [source for path in parents if (source := tree.read(path)) and b"test" in source]
    declared = [item for source in sources for item in parse(source).children if item.kind == "mod_item"]
    names = {item.name for item in declared if item.is_test_side}
    paths = re.findall(
        rb'path\s*=\s*"(\w+)\.rs"', b"".join(a for i in declared if i.is_test_side for a in i.attributes)
    )
    return (names | {decode(path) for path in paths}) - {item.name for item in declared if not item.is_test_side}
