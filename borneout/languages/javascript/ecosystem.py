"""JavaScript and TypeScript: Node's own runner, Jest, Vitest, Mocha and Bun, through any package manager."""

import re
from collections.abc import Iterable

from borneout.languages.grammar import behave_alike, parse
from borneout.languages.javascript import calls, installs, packages, settings
from borneout.languages.javascript.bun import Bun
from borneout.languages.javascript.grammar import JavaScriptGrammar
from borneout.languages.javascript.jest import Jest
from borneout.languages.javascript.mocha import Mocha
from borneout.languages.javascript.node import Node
from borneout.languages.javascript.packages import package_in
from borneout.languages.javascript.playwright import Playwright
from borneout.languages.javascript.vitest import Vitest
from borneout.languages.projects.conventions import CALLS_A_TEST, FOREIGN, in_test_folder, is_top, words
from borneout.languages.projects.documents import JSON, load, spelt, string, table
from borneout.languages.projects.scripts import is_product
from borneout.languages.projects.trees import Tree, TreeDiff, above, decode, folder_of, join, matches, name_of, within
from borneout.languages.protocol import Declared, Ecosystem, Install, Mixed, Requirement, Role, ToolVariables

TEST_NAMES = words("*.test.* *.spec.* *.test-d.* *.cy.* *.e2e.* *.e2e-spec.*")
POSSIBLE_TEST_NAMES = words("test.* tests.* test[-_]* *[-_]test.* *[-_]spec.* *Spec.* *Test.*")
TOOLS = words("""
    .bin jest jest-* @jest babel-jest ts-jest vitest @vitest vite vite-node mocha chai expect ava tap tsx ts-node
    eslint typescript prettier
""")
GROUPS = {
    "dependencies": "",
    "devDependencies": "dev",
    "optionalDependencies": "optional",
    "peerDependencies": "peer",
    "overrides": "override",
    "resolutions": "override",
}
RUNNERS = {"vitest": ("vitest", "run"), "jest": ("jest",), "mocha": ("mocha",), "ava": ("ava",)}
EXECUTORS = {"npm": ("npx", "--no-install"), "pnpm": ("pnpm", "exec"), "yarn": ("yarn",), "bun": ("bun", "run")}
_ASSERTS = re.compile(r"""["'](?:node:test|bun:test|(?:node:)?assert(?:/strict)?)["']""")
_PLACEHOLDER = re.compile(r"""\s*(echo\b[^&|;]*)?((&&|;)?\s*(exit \d+|true))?\s*""")


class JavaScript(Ecosystem):
    suffixes = words(".js .cjs .mjs .jsx .ts .cts .mts .tsx")
    grammar = JavaScriptGrammar()
    manifests = ("package.json",)
    locks = (*packages.LOCKS, "pnpm-workspace.yaml")
    harness = (
        *settings.CONFIGURATIONS,
        *words("""
            jest.setup.* jest.preset.* vitest.setup.* setupTests.* test-setup.* babel.config.* .babelrc* .swcrc .npmrc
            .yarnrc .yarnrc.yml .pnpmfile.cjs .nycrc* .c8rc* tsconfig.spec.json tsconfig.test.json
        """),
    )
    lint = words("""
        eslint.config.* .eslintrc* .eslintignore tsconfig*.json jsconfig.json .prettierrc* .prettierignore
        prettier.config.* biome.json* .oxlintrc* .stylelintrc* stylelint.config.* .flowconfig
    """)
    runners = (Jest(), Vitest(), Mocha(), Node(), Bun(), Playwright())
    variables = ToolVariables(
        steering=r"NODE_(OPTIONS|PATH|TEST_\w+|COMPILE_CACHE)|(?i:p?npm_config_\w+)|VITEST\w*"
        r"|(YARN|BUN|TS_NODE|JEST|MOCHA|PW_TEST|TURBO|NX)_\w+",
        defaults={
            "npm_config_update_notifier": "false",
            "COREPACK_ENABLE_DOWNLOAD_PROMPT": "0",
            "pnpm_config_verify_deps_before_run": "false",
        },
        offline={"npm_config_offline": "true", "pnpm_config_offline": "true"},  # else pnpm retries for a minute
        forced={
            "TURBO_FORCE": "true",
            "TURBO_ENV_MODE": "loose",  # else turbo hides the hooks' variables from its tasks
            "NX_SKIP_NX_CACHE": "true",
            "NX_DAEMON": "false",
            "WIREIT_CACHE": "none",
        },
    )

    pins = staticmethod(installs.pins)
    definitions = staticmethod(calls.definitions)

    def side(self, path: str, change: TreeDiff) -> Role | Mixed | None:
        name, folder = name_of(path), folder_of(path)
        if "node_modules" in path.split("/"):
            package = path.rpartition("node_modules/")[2].partition("/")[0]
            is_tool = matches(package, TOOLS) or matches(package.partition(".")[0], TOOLS)
            return Role.HARNESS if is_tool or in_test_folder(path, change) else Role.CODE
        if name == "package.json":
            if in_test_folder(folder, change):
                return Role.DATA
            manifest = packages.manifest(package_in(change.base, folder), package_in(change.result, folder))
            return manifest.side(*change.versions(path))
        if name.startswith("vite.config.") and _configures_vitest(change.base, folder):
            return Role.HARNESS
        if not path.endswith(self.suffixes) or matches(name, self.harness):
            return None
        if _holds_tests(path, change):
            return Role.TESTS
        return Role.HARNESS if _is_setup_file(path, change) else None

    def lend(self, path: str, content: bytes, change: TreeDiff) -> bytes:
        is_manifest = name_of(path) == "package.json"
        return packages.manifest({}, {}).lend(content, change.result.read(path)) if is_manifest else content

    def behaves_alike(self, path: str, change: TreeDiff) -> bool | None:
        """A file of nothing but types may come or go."""
        if not path.endswith(".ts") or None not in change.versions(path):
            return None
        old, new = (parse(self.grammar, path, content or b"") for content in change.versions(path))
        return (old is not None and new is not None and behave_alike(old, new)) or None

    def test_commands(self, tree: Tree, folder: str) -> Iterable[str]:
        package = package_in(tree, folder)
        # What a build script runs makes the product.
        return [string(package, "scripts", name) for name in packages.test_scripts(package) if "build" not in name]

    def suite(self, tree: Tree, folder: str) -> tuple[str, ...] | None:
        has_manifest = tree.has(join(folder, "package.json"))
        if not has_manifest and folder != ".":
            return None
        manager = packages.manager(tree, folder)
        if _PLACEHOLDER.fullmatch(string(package_in(tree, folder), "scripts", "test")):
            return self._runner(tree, folder, manager)
        return ("bun", "run", "test") if manager == "bun" else (manager, "test")

    def _runner(self, tree: Tree, folder: str, manager: str) -> tuple[str, ...] | None:
        def is_apart(inner: str) -> bool:
            return matches(name_of(inner), FOREIGN) or is_top(tree, inner)

        for name, argv in RUNNERS.items():
            if name in package_in(tree, folder) or tree.find(folder, (f"{name}.config.*", f".{name}rc*")):
                return (*EXECUTORS[manager], *argv)
        sources = (path for path in tree.beneath(folder, is_apart) if path.endswith(self.suffixes))
        tests = [path for path in sources if matches(name_of(path), TEST_NAMES) or "test" in path.split("/")]
        text = "".join(tree.texts(tests[:10]).values())
        if "node:test" in text:
            return ("node", "--test")
        for name, argv in RUNNERS.items():
            if tests and name in table(package_in(tree, folder), "devDependencies"):
                return (*EXECUTORS[manager], *argv)
        return ("bun", "test") if "bun:test" in text or (tests and manager == "bun") else None

    def declared(self, tree: Tree, path: str) -> Declared | None:
        package = load(tree, path, JSON)
        if package is None:
            return None
        tables = [(table(package, key), group) for key, group in GROUPS.items()]
        tables.append((table(package, "pnpm", "overrides"), "override"))
        requirements = frozenset(
            Requirement(name, f"{name} {spelt(version)}", group)
            for entries, group in tables
            for name, version in entries.items()
        )
        return Declared(string(package, "name") or None, requirements)

    def install(self, tree: Tree, folder: str) -> Install | None:
        return installs.install(tree, folder) if tree.has(join(folder, "package.json")) else None

    def is_leftover(self, tree: Tree, path: str) -> bool:
        return name_of(path) == ".wireit"


def _configures_vitest(tree: Tree, folder: str) -> bool:
    """Vitest falls back on Vite's configuration, whose plugins may rewrite any test."""
    return "vitest" in tree.text(join(folder, "package.json")) and not tree.find(folder, ("vitest.config.*",))


def _holds_tests(path: str, change: TreeDiff) -> bool:
    name = name_of(path)
    if matches(name, TEST_NAMES):
        return True
    if in_test_folder(path, change):
        return any(CALLS_A_TEST.search(decode(version)) for version in change.versions(path))
    if matches(name, POSSIBLE_TEST_NAMES):
        text = change.origin(path).text(path)
        is_script = name.startswith("test") and _ASSERTS.search(text) and not re.search(r"\bexports?\b", text)
        return bool(CALLS_A_TEST.search(text) or is_script)
    patterns = ((within(path, folder), settings.test_patterns(change.base, folder)) for folder in above(path))
    return any(matches(*pair) for pair in patterns) and bool(CALLS_A_TEST.search(change.origin(path).text(path)))


def _is_setup_file(path: str, change: TreeDiff) -> bool:
    """The result's configuration can name only a new file: else it could pass code off as harness."""
    origin = change.origin(path)
    if not any(path in settings.setup_files(origin, folder) for folder in above(path)):
        return False
    return (
        bool(re.search("(?i)setup|teardown|preload", path))
        or in_test_folder(path, change)
        or not is_product(origin, path)
    )
