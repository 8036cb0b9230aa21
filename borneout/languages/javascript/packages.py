"""What a `package.json` says: its scripts, its test keys and its package manager."""

import glob
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from borneout.languages.projects.conventions import words
from borneout.languages.projects.documents import JSON, Table, load, string, table
from borneout.languages.projects.manifests import Manifest
from borneout.languages.projects.trees import Tree, above, join, matches
from borneout.shell.kinds import task_kind

LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}
TEST_SCRIPTS = words("test[:_-]* *:test e2e:* coverage")
"""Besides those that a cited command would count as tests."""
LIFECYCLE = words("install prepare prepublish dependencies")
TEST_KEYS = words("""
    jest jest-junit vitest mocha ava tap nyc c8 jasmine babel bin/jest bin/vitest bin/mocha bin/node wireit/test*
""")
LINT_KEYS = words("eslintConfig eslintIgnore prettier xo standard stylelint typeCoverage bin/eslint bin/tsc")


def package_in(tree: Tree, folder: str) -> Table:
    return load(tree, join(folder, "package.json"), JSON) or {}


def with_hooks(names: Iterable[str]) -> set[str]:
    return {f"{hook}{name}" for name in names for hook in ("pre", "", "post")}


def test_scripts(package: Table) -> set[str]:
    """Return the test scripts, their hooks, and the scripts that they call."""
    scripts = table(package, "scripts")
    found = with_hooks(name for name in scripts if matches(name, TEST_SCRIPTS) or task_kind(name) == "test")
    queue = list(found)
    for name in queue:
        text = string(scripts, name)
        calls = re.findall(r"\b(?:npm|pnpm|yarn|bun|run-[sp]|npm-run-all|concurrently|node --run)\b([^&|;]*)", text)
        patterns = [word for call in calls for word in re.findall(r"\w[\w:.*-]*", call)]
        called = with_hooks(each for each in scripts if any(fnmatchcase(each, pattern) for pattern in patterns))
        queue += called - found
        found |= called
    return found


def manifest(base: Table, result: Table) -> Manifest:
    """A verifier may run any script of the base's, so to a verifier they are all harness."""

    def keys(names: set[str]) -> tuple[str, ...]:
        return tuple(f"scripts/{glob.escape(name).replace('/', '?')}" for name in sorted(names))

    tests = test_scripts(base) | test_scripts(result) | with_hooks(("test", *LIFECYCLE))
    others = with_hooks(table(base, "scripts")) - tests
    return Manifest(JSON, TEST_KEYS + keys(tests), LINT_KEYS + keys(others), development=("devDependencies/*",))


def manager(tree: Tree, folder: str) -> str:
    for root in above(join(folder, "_")):
        stated = string(package_in(tree, root), "packageManager").partition("@")[0]
        if stated in LOCKS.values():
            return stated
        for lock, name in (*LOCKS.items(), ("pnpm-workspace.yaml", "pnpm")):
            if lock in tree.names(root):
                return name
    return "npm"


def workspace_root(tree: Tree, folder: str) -> str:
    if tree.find(folder, tuple(LOCKS)):
        return folder
    for root in above(folder):
        if package_in(tree, root).get("workspaces") or "pnpm-workspace.yaml" in tree.names(root):
            return root
    return folder
