"""Projects that are tested through make or through a script of their own."""

import re
from collections.abc import Iterable

from borneout.acceptance.records.ledger import Check
from borneout.languages.make import makefiles
from borneout.languages.make.makefiles import Block
from borneout.languages.projects.conventions import in_test_folder, is_top, words
from borneout.languages.projects.trees import Tree, TreeDiff, folder_of, join, name_of, per_tree
from borneout.languages.protocol import Ecosystem, Mixed, Role

MAKEFILES = words("GNUmakefile makefile Makefile")
JUSTFILES = words("justfile Justfile .justfile")
TEST_SCRIPTS = words("""
    test.sh tests.sh run_tests.sh run-tests.sh runtests.sh script/test scripts/test scripts/test.sh bin/test
    tests/run.sh test/run.sh
""")


class Make(Ecosystem):
    def side(self, path: str, change: TreeDiff) -> Role | Mixed | None:
        if name_of(path) not in MAKEFILES and not path.endswith(".mk"):
            return None
        old, new = change.versions(path)
        if in_test_folder(path, change):
            return Role.HARNESS
        if old is None or new is None:
            # Beside another makefile, or beside a manifest, a new one could take over `make test`.
            folder = folder_of(path)
            stands_alone = not change.base.find(folder, MAKEFILES) and not is_top(change.base, folder)
            builds = makefiles.compiles(change.origin(path).text(path))
            return Role.CODE if builds and stands_alone else Role.HARNESS
        # Latin-1 gives every byte back as it was.
        before, after = old.decode("latin-1"), new.decode("latin-1")
        if not makefiles.compiles(before):
            return Role.HARNESS
        base_tests, result_tests = makefiles.graft(after, before), makefiles.graft(before, after)
        if base_tests is None or result_tests is None:
            return Role.HARNESS
        return Mixed(base_tests.encode("latin-1"), result_tests.encode("latin-1"), base_tests.encode("latin-1"))

    def test_commands(self, tree: Tree, folder: str) -> Iterable[str]:
        yield from recipes(tree, folder, makefiles.check_targets(make_blocks(tree, folder)))
        for path in tree.find(folder, JUSTFILES):
            yield from re.findall(r"(?m)^@?(?:test|check).*:.*\n((?:[ \t]+.*\n?)+)", tree.text(path))
        yield from (f"./{script}" for script in TEST_SCRIPTS if tree.has(join(folder, script)))

    def fallback_suite(self, tree: Tree, folder: str) -> Check | None:
        """Return the suite of a folder in which no language finds one."""
        blocks = make_blocks(tree, folder)
        # Below the top, a makefile whose parent has the same target is one step of a recursive build.
        for target in ("test", "check"):
            is_step = folder != "." and not is_top(tree, folder) and _has(make_blocks(tree, folder_of(folder)), target)
            if _has(blocks, target) and not is_step:
                return Check(kind="test", argv=("make", target), cwd=folder)
        script = next((script for script in TEST_SCRIPTS if tree.has(join(folder, script))), None)
        if script is None or not is_top(tree, folder):
            return None
        shebang = re.match(r"#!(.*\S)", tree.text(join(folder, script)))
        interpreter = shebang[1].removeprefix("/usr/bin/env ").split() if shebang else ["sh"]
        return Check(kind="test", argv=(*interpreter, script), cwd=folder, script=join(folder, script))


def recipes(tree: Tree, folder: str, targets: Iterable[str]) -> Iterable[str]:
    blocks = make_blocks(tree, folder)
    for rule in makefiles.reached(blocks, targets):
        # A rule that makes a file runs the product's generators, which are code.
        if not re.search(r"[.%$/]", " ".join(rule.targets)):
            yield from (makefiles.expand(blocks, line) for line in rule.recipe)


@per_tree
def make_blocks(tree: Tree, folder: str) -> list[Block]:
    name = next((name for name in MAKEFILES if name in tree.names(folder)), None)
    return makefiles.parse(tree.text(join(folder, name))) if name else []


def _has(blocks: list[Block], target: str) -> bool:
    return any(rule.recipe or rule.prerequisites for rule in blocks if target in rule.targets)
