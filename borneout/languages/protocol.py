"""What an ecosystem knows about its own files. Every answer is optional."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Protocol

from borneout.acceptance.records.ledger import Check
from borneout.languages.grammar import Grammar
from borneout.languages.projects.locks import Pins
from borneout.languages.projects.trees import Tree, TreeDiff
from borneout.languages.runners.protocol import Runner
from borneout.languages.runners.report import ViewedTree
from borneout.sandbox.sandbox import Mount, Sandbox


class Role(Enum):
    """What a whole file is."""

    CODE = auto()
    LINT = auto()
    """Code to a test run, and harness to a verifier."""
    TESTS = auto()
    DATA = auto()
    """What tests read or import."""
    HARNESS = auto()


@dataclass(frozen=True)
class Mixed:
    """A file that no one role describes, as each view has it."""

    base_tests: bytes | None
    result_tests: bytes | None
    base_harness: bytes | None
    holds_tests: bool = False
    tests_lost: bool = False
    """Its tests changed even if no view shows it, as when they belong to code that only one tree has."""


@dataclass(frozen=True, order=True)
class Requirement:
    name: str
    """The package, spelt as its own manifest would be compared."""
    line: str
    """As a person would read it."""
    group: str = ""


@dataclass(frozen=True)
class Declared:
    """What a manifest asks for, and the name by which others ask for it."""

    name: str | None = None
    requirements: frozenset[Requirement] = frozenset()


@dataclass(frozen=True)
class Definition:
    """One test in a source file."""

    name: str
    scopes: tuple[str, ...]
    """The classes, suites or modules around it, outermost first."""
    source: str
    pattern: str | None = None
    """For a title that is filled in when the test runs, a glob of what it may become."""


@dataclass(frozen=True)
class Install:
    """How a project, or the workspace that it belongs to, gets its dependencies. Paths are from the root."""

    folder: str
    script: str
    """For bash, in that folder."""
    environments: tuple[str, ...] = ()
    """The ignored paths that it fills. A checkout that has one of them has an environment."""
    compiled: tuple[str, ...] = ()
    """The native sources that it compiles. A tree with other ones needs an install of its own."""
    reads: tuple[str, ...] = ()
    """The other files that steer it, beside manifests and lock files."""
    lock: str = ""
    lock_check: str = ""
    """The package manager's own command that fails where `lock` does not fit its manifests."""


@dataclass(frozen=True)
class ToolVariables:
    """The variables of an ecosystem's tools. None that a test might read, such as `CI`, is set here."""

    steering: str = ""
    """A pattern for those that steer a runner or inject code, and that a check must not choose for a suite."""
    defaults: Mapping[str, str] = field(default_factory=dict)
    offline: Mapping[str, str] = field(default_factory=dict)
    forced: Mapping[str, str] = field(default_factory=dict)
    """They keep results from coming out of a cache, whatever the check says."""


@dataclass(frozen=True)
class WarmCache:
    """A compiler's cache, and the scripts that fill it on the base."""

    folder: Path
    toolchain: str
    """It changes when the compiler does."""
    for_library: str
    for_base: str
    lock: str
    """The file that pins the base's dependencies. Without it, the base is too small to be worth a layer."""


class Ecosystem(Protocol):
    suffixes: tuple[str, ...] = ()
    """Of its source files."""
    grammar: Grammar | None = None
    """Its parser. Without one, no change to its sources is a chore, and no proof is made to show that it runs them."""
    manifests: tuple[str, ...] = ()
    locks: tuple[str, ...] = ()
    harness: tuple[str, ...] = ()
    lint: tuple[str, ...] = ()
    has_inline_tests: bool = False
    compiles_folders: bool = False
    """The files of tests in one folder share their names, with no import."""
    runners: tuple[Runner, ...] = ()
    """The test runners whose reports can be read. Their hooks are the files in `hooks/`, beside the ecosystem."""
    variables: ToolVariables = ToolVariables()
    other_names: Mapping[str, str] = {}
    """The name under which a machine may have a program, if it lacks the usual one."""

    def side(self, path: str, change: TreeDiff) -> Role | Mixed | None:
        """Return what a changed file is, where the ecosystem knows better than the conventions."""
        return None

    def inline(self, base: bytes | None, result: bytes | None) -> Mixed | None:
        """Return the tests inside a source file that is otherwise code."""
        return None

    def lend(self, path: str, content: bytes, change: TreeDiff) -> bytes:
        """Return the base's manifest, with what the result's tests need in order to build."""
        return content

    def behaves_alike(self, path: str, change: TreeDiff) -> bool | None:
        """Whether an edit leaves the product as it was, where the ecosystem knows better than a parser."""
        return None

    def paths_named(self, source: str) -> Iterable[str]:
        """Return the paths and patterns that a source file loads without quoting them."""
        return ()

    def test_commands(self, tree: Tree, folder: str) -> Iterable[str]:
        """Return the shell text that a test run in this folder goes through."""
        return ()

    def suite(self, tree: Tree, folder: str) -> tuple[str, ...] | None:
        """Return the usual command that runs all the tests of the project in this folder."""
        return None

    def covers(self, tree: Tree, folder: str, member: str) -> bool:
        """Whether the suite of a workspace runs that of a project inside it."""
        return False

    def declared(self, tree: Tree, path: str) -> Declared | None:
        """Return what a manifest declares, or None where it cannot be understood."""
        return Declared()

    def install(self, tree: Tree, folder: str) -> Install | None:
        """Return the install that covers the manifests and lock files in this folder."""
        return None

    def with_cis_tools(self, script: str, commands: Iterable[Sequence[str]], programs: Collection[str]) -> str:
        """Return an install's script that also brings those of `programs` which CI's `commands` fetch by name."""
        return script

    def pins(self, name: str, content: bytes | None) -> Pins | None:
        """Return what a lock file pins, or None if it cannot be read."""
        return None

    def is_installed(
        self, tree: Tree, install: Install, checkout: Path | None, environ: Mapping[str, str]
    ) -> bool | None:
        """Whether the user has an environment for it, where `install.environments` does not tell."""
        return None

    def is_leftover(self, tree: Tree, path: str) -> bool:
        """Whether checks must not see this ignored path, since a tool would trust what another tree left there."""
        return False

    def lend_caches(self, checkout: Path, folder: Path, paths: Collection[str]) -> None:
        """Copy what the checkout has compiled of `paths` into `folder`, which holds them too, where that is safe."""
        return

    def warm_cache(self, paths: Collection[str], environ: Mapping[str, str]) -> WarmCache | None:
        """Return the cache without which each check of a tree with these `paths` would compile everything."""
        return None

    def definitions(self, source: bytes) -> Iterable[Definition]:
        return ()

    def id_of(self, path: str, definition: Definition) -> str | None:
        """Return the id under which runners report a test, where its source alone tells that."""
        return None

    def is_run_by_the_suite(self, definition: Definition) -> bool:
        """Whether the usual suite is expected to run this part of a file of tests."""
        return True

    def hook_mounts(self, sandbox: Sandbox, copy: Path) -> Iterable[Mount]:
        """Return the mounts that the hooks need beyond `copy`, which is one check's own copy of them."""
        return ()

    def script_lines(self, check: Check, tree: ViewedTree) -> Iterable[str]:
        """Return the lines with which a check's script begins. They may call what `hooks/steps.sh` defines."""
        return ()

    def runner_of_script(self, check: Check, tree: ViewedTree) -> str | None:
        """Return the runner that the check's script starts by itself, and that so owes a report."""
        return None
