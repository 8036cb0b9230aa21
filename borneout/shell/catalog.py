"""Which programs are checks, and of what kind. To teach the reader a tool, add a row."""

import re
from dataclasses import dataclass, field

from borneout.acceptance.records.ledger import CheckKind


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


@dataclass(frozen=True)
class Tool:
    kind: CheckKind | None = None
    """Its kind when no verb says otherwise."""
    verbs: dict[str, CheckKind | None] = field(default_factory=dict)
    valued: frozenset[str] = frozenset()
    """Options that take the next word, and may come before the verb."""
    idle: frozenset[str] = frozenset()
    """Options with which it checks nothing."""
    checking: frozenset[str] = frozenset()
    """Options that make a lint check of what would otherwise rewrite or emit files."""
    selects: frozenset[str] = frozenset()
    """Options whose value names a task, which may be no test: `tox -e lint`."""


def _verbs(test: str = "", lint: str = "", build: str = "", none: str = "") -> dict[str, CheckKind | None]:
    kinds: dict[CheckKind | None, str] = {"test": test, "lint": lint, "build": build, None: none}
    return {verb: kind for kind, verbs in kinds.items() for verb in verbs.split()}


IDLE = words("--version --help -h -help --dry-run --list --watch --watchAll")
REWRITING = words("--fix --write --apply --fix-only --autocorrect --in-place --allow-dirty")

_PYTEST = Tool(
    "test", idle=words("--collect-only --co --collectonly --fixtures --fixtures-per-test --markers --setup-plan -V")
)
_FORMATTER = Tool(checking=words("--check --check-only --diff --list-different"))
_GO_FORMATTER = Tool(checking=words("-l -d"), idle=words("-w"))
_TSC = Tool("build", checking=words("--noEmit"), idle=words("--init -v --showConfig"))

TOOLS: dict[str, Tool] = {
    **dict.fromkeys(
        words("""unittest doctest nose nose2 nosetests trial ward behave mocha _mocha ava tap tape uvu jasmine rspec
        cucumber cucumber-js phpunit pest bats prove busted gotestsum testthat"""),
        Tool("test"),
    ),
    **dict.fromkeys(
        words("""mypy pyright basedpyright pylint flake8 pyflakes pycodestyle pydocstyle bandit eslint oxlint stylelint
        staticcheck shellcheck hadolint yamllint actionlint markdownlint rubocop phpstan lint-imports svelte-check
        codespell cspell deptry vulture knip markdownlint-cli2"""),
        Tool("lint"),
    ),
    **dict.fromkeys(words("py_compile compileall sphinx-build javac rustc gcc g++ cc clang clang++"), Tool("build")),
    **dict.fromkeys(words("black isort prettier oxfmt rustfmt yapf"), _FORMATTER),
    **dict.fromkeys(words("gofmt gofumpt goimports"), _GO_FORMATTER),
    **dict.fromkeys(words("pytest py.test"), _PYTEST),
    **dict.fromkeys(words("tsc vue-tsc tsgo"), _TSC),
    **dict.fromkeys(words("django django-admin manage.py setup.py rails artisan karma"), Tool(verbs=_verbs("test"))),
    **dict.fromkeys(words("ty pyrefly"), Tool(verbs=_verbs(lint="check"))),
    **dict.fromkeys(words("flutter dart"), Tool(verbs=_verbs("test", "analyze", "build compile"))),
    **dict.fromkeys(
        words("dotnet swift mix zig bazel bazelisk meson stack cabal sbt lein forge dune ng react-scripts hatch"),
        Tool(verbs=_verbs("test", build="build compile")),
    ),
    **dict.fromkeys(words("vite next nuxt astro"), Tool(verbs=_verbs(lint="lint check", build="build"))),
    "tox": Tool(
        "test",
        _verbs(none="list config devenv"),
        idle=words("-l -a --listenvs --notest --showconfig"),
        selects=words("-e"),
    ),
    "nox": Tool("test", idle=words("-l --list-sessions --install-only"), selects=words("-s -e --session")),
    "jest": Tool("test", idle=words("--listTests --showConfig --clearCache --init")),
    "vitest": Tool("test", _verbs(none="list init watch dev bench")),
    "playwright": Tool(verbs=_verbs("test")),
    "cypress": Tool(verbs=_verbs("run")),
    "ginkgo": Tool("test", _verbs(none="bootstrap generate version help")),
    "ctest": Tool("test", idle=words("-N --show-only")),
    "go": Tool(verbs=_verbs("test", "vet", "build"), valued=words("-C"), idle=words("-list -c -n")),
    "cargo": Tool(
        verbs=_verbs("test t nextest llvm-cov tarpaulin", "clippy", "build b check c") | {"nextest list": None},
        valued=words("-C -Z --config --color --manifest-path"),
        idle=words("--no-run"),
        checking=words("--check"),
    ),
    "deno": Tool(verbs=_verbs("test", "lint check"), checking=words("--check")),
    "ruff": Tool(verbs=_verbs(lint="check"), valued=words("--config"), checking=words("--check --diff")),
    "biome": Tool(verbs=_verbs(lint="check lint ci format")),
    "golangci-lint": Tool(verbs=_verbs(lint="run")),
}


@dataclass(frozen=True)
class TaskRunner:
    valued: frozenset[str] = frozenset()
    verbs: frozenset[str] = words("run")
    """Words that may stand before the task's name."""
    many: bool = False
    """Every operand is a task. Otherwise only the first is."""
    idle: frozenset[str] = frozenset()
    default: CheckKind | None = None
    aliases: dict[str, str] = field(default_factory=dict)


_MAKE = TaskRunner(
    words("-C --directory -f --file --makefile -I -o -W"),
    many=True,
    idle=words("-n --just-print --recon -q --question -t --touch"),
    default="build",
    aliases={"check": "test", "all": "build"},
)
_MAVEN = TaskRunner(
    words("-f --file -pl --projects -P -s --settings -T -D"),
    many=True,
    idle=words("-DskipTests -DskipTests=true -Dmaven.test.skip -Dmaven.test.skip=true"),
    aliases={"verify": "test", "package": "build", "install": "build", "test-compile": "build"},
)
_GRADLE = TaskRunner(
    words("-p --project-dir -x --exclude-task --tests -b"),
    many=True,
    idle=words("-m"),
    aliases={"check": "test", "assemble": "build", "testClasses": "build"},
)

TASK_RUNNERS: dict[str, TaskRunner] = {
    "npm": TaskRunner(words("--prefix -w --workspace -C --loglevel"), words("run run-script"), aliases={"t": "test"}),
    "pnpm": TaskRunner(
        words("--filter -F -C --dir --reporter"), words("run run-script recursive"), aliases={"t": "test"}
    ),
    "yarn": TaskRunner(words("--cwd workspace"), words("run workspaces foreach")),
    "bun": TaskRunner(words("--cwd --filter -F --config --env-file")),
    "mise": TaskRunner(words("-C --cd -E --env -j"), words("run r tasks"), idle=words("-n")),
    "just": TaskRunner(words("-f --justfile -d --working-directory"), idle=words("-n -l -s --show")),
    "task": TaskRunner(words("-d --dir -t --taskfile"), many=True, idle=words("-n --dry")),
    "turbo": TaskRunner(words("--filter -F"), many=True),
    "nx": TaskRunner(verbs=words("run run-many affected")),
    "deno": TaskRunner(verbs=words("task")),
    **dict.fromkeys(("rake", "poe", "invoke", "composer", "lerna", "pdm"), TaskRunner()),
    **dict.fromkeys(("make", "gmake"), _MAKE),
    **dict.fromkeys(("mvn", "mvnw"), _MAVEN),
    **dict.fromkeys(("gradle", "gradlew"), _GRADLE),
}

TASK_WORDS: dict[CheckKind, frozenset[str]] = {
    "test": words("test tests e2e spec unittest unittests pytest jest vitest"),
    "lint": words("lint typecheck tsc vet clippy mypy flake8 ruff check"),
    "build": words("build compile"),
}
IDLE_TASK_WORDS = words("fix write watch clean install setup deps generate gen seed")
FORMAT_WORDS = words("fmt format")


@dataclass(frozen=True)
class Interpreter:
    inline: frozenset[str] = frozenset()
    """Options whose value is the program."""
    valued: frozenset[str] = frozenset()
    verbs: frozenset[str] = frozenset()
    compiles: frozenset[str] = frozenset()
    """Options with which it only checks the syntax."""


_NODE = Interpreter(
    words("-e --eval -p --print -pe"),
    words("-r --require --import --loader --experimental-loader --env-file -C --conditions --input-type --tsconfig")
    | words("--test-reporter --test-reporter-destination --test-name-pattern --test-concurrency --test-timeout"),
    compiles=words("-c --check"),
)
SHELLS = words("sh bash dash zsh ksh")
INTERPRETERS: dict[str, Interpreter] = {
    "python": Interpreter(words("-c"), words("-W -X")),
    **dict.fromkeys(("node", "nodejs", "tsx", "ts-node"), _NODE),
    **dict.fromkeys(SHELLS, Interpreter(valued=words("-o -O -eo -euo"), compiles=words("-n"))),
    "bun": Interpreter(words("-e --eval -p --print"), TASK_RUNNERS["bun"].valued, words("run")),
    "deno": Interpreter(words("eval"), verbs=words("run")),
    "ruby": Interpreter(words("-e"), words("-I -r"), compiles=words("-c")),
    "php": Interpreter(words("-r"), words("-d"), compiles=words("-l")),
    "perl": Interpreter(valued=words("-I -e -E -pe -ne"), compiles=words("-c")),
}

SCRIPT_SUFFIXES = (".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".mts", ".tsx", ".rb", ".pl", ".php", ".t")
SCRIPT_WORD = re.compile(
    r"(run|unit|self|smoke|doc)?tests?\d*|repro(duc\w+)?\d*|(verif(y|ication)|check|validate)s?\d*|spec|e2e|smoke"
)
CHORE_WORDS = words("generate gen create make add update fix patch apply edit setup install clean")
"""A script whose name starts with one does something to the tests: `generate_test_data.py`."""
INSTALLED = re.compile(r"(^|/)(node_modules/|(\.?v?env[^/]*|\.[tn]ox/[^/]+)/bin/)")
"""Where a repository's dependencies put their programs."""
TEST_FOLDERS = words("test tests __tests__ spec e2e")
OWN_RUNNER = re.compile(r"(^|/)(runtests\.py|bin/(doc)?test)$")
"""Django's and SymPy's own runners."""

UTILITIES = words("""
    awk basename bc cat cd chmod cmp column comm command curl cut date declare df diff dirname du echo egrep env export
    expr fd file find getent grep hash head hostname id jq less local locale ls lsof md5sum mkdir mktemp nc netstat nl
    nproc od paste pgrep ping popd printenv printf ps pushd pwd read readlink realpath rg sed seq set sha1sum sha256sum
    sleep sort ss stat strings tail tar test tr trap tree type ulimit umask uname uniq unset unzip wc wget which whoami
    xargs xxd yes yq [ psql pg_isready redis-cli mysql sqlite3
""")
"""Programs that are surely not the project's own."""
NOT_REPEATED = words("git gh pip pip3 uv apt apt-get brew sudo ssh scp docker podman kubectl kill pkill killall wait")
"""Programs that a replay never runs beside a check."""
LOG_FILE = re.compile(r"^/tmp/|\.(log|out|err)$|(^|/)(out|output|err|stdout|stderr|log)(\.txt)?$")
"""Where a replayed command may still send its output. Any other file could be a part of the result."""

EDITORS = words("tee mv cp rm touch patch truncate ln install rsync")
GIT_EDITS = words("apply checkout restore stash reset revert merge rebase cherry-pick mv rm clean pull switch am")
