"""What is proposed from a project's CI, hooks and tasks."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from borneout.acceptance.rules.globs import matches
from borneout.languages.projects.trees import Tree
from borneout.languages.python.tools import fetched_tools
from borneout.profile.commands import as_line, commands_in
from borneout.profile.expressions import filled_in, may_hold
from borneout.profile.proposal import build_tasks, lint_tasks, proposal_of
from borneout.profile.tools import commands_of_ci, tools_of_steps
from borneout.profile.versions import wanted_versions
from tests.unit.projects.memory import Memory

WORKFLOW = ".github/workflows/ci.yml"


def workflow(*steps, on="pull_request", **job):
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    return {WORKFLOW: json.dumps({"on": on, "jobs": {"ci": {"runs-on": "ubuntu-latest", "steps": steps, **job}}})}


def package(**scripts):
    return {"package.json": json.dumps({"scripts": scripts})}


def proposed(files):
    proposal = proposal_of(Tree(Memory(files)))
    return [f"{step.check.kind}: {as_line(step.check)}" for step in (*proposal.suites, *proposal.verifiers)]


TOX = """
[testenv]
commands = {envpython} -m pytest --basetemp={envtmpdir} {posargs:tests}
[testenv:types]
commands = mypy src
"""
GITLAB = """
.python: &python
  before_script: [pip install -e .]
  variables: {MODE: test}
unit: {<<: *python, script: [cd api, pytest]}
lint:
  extends: .python
  script: [!reference [.steps, script]]
  rules: [{if: '$CI_PIPELINE_SOURCE == "merge_request_event"'}]
.steps: {script: [ruff check .]}
tagged: {script: [pytest --release], rules: [{if: $CI_COMMIT_TAG}]}
by-hand: {script: [pytest slow], when: manual}
tolerated: {script: [mypy .], allow_failure: true}
live: {script: ['pytest --token "$API_TOKEN"']}
staging: {script: [pytest smoke], environment: staging}
"""
CASES = {
    "each kind": (
        workflow("npm ci", "npx eslint .", "npx jest", "npx tsc", "echo done"),
        ["test: npx jest", "lint: npx eslint .", "build: npx tsc"],
    ),
    "the lines of one step": (
        workflow("pip install ruff\ncd api\nexport MODE=ci\nruff check . && pytest") | {"api/a.py": ""},
        ["test: (cd api && MODE=ci pytest)", "lint: (cd api && MODE=ci ruff check .)"],
    ),
    "a line that needs its shell": (workflow('test -z "$(gofmt -l .)"'), ['lint: test -z "$(gofmt -l .)"']),
    "a program that only compares": (
        workflow("python manage.py makemigrations --check", "alembic check", "uv lock --check"),
        ["lint: python manage.py makemigrations --check", "lint: alembic check", "lint: uv lock --check"],
    ),
    "Django's own checks": (
        workflow("python manage.py check --deploy", "python manage.py test upload") | {"manage.py": ""},
        ["test: python manage.py test upload", "lint: python manage.py check --deploy"],
    ),
    "a task runner behind its package manager": (
        workflow("pnpm turbo run lint test"),
        ["test: pnpm turbo run lint test"],
    ),
    "a tree that must stay clean": (
        workflow("git status", 'test -z "$(git status --porcelain)"'),
        ['lint: test -z "$(git status --porcelain)"'],
    ),
    "a pipe that may fail": (
        workflow({"run": "ruff check . | tee log\nmypy .", "shell": "bash"}),
        ["lint: set -e\nset -o pipefail\nruff check . | tee log", "lint: mypy ."],
    ),
    "the runner's own places": (
        workflow('echo "MODE=ci" >> "$GITHUB_ENV"', "pytest --junitxml=$RUNNER_TEMP/a.xml"),
        ["test: MODE=ci pytest --junitxml=/tmp/a.xml"],
    ),
    "a secret of the whole job": (
        workflow("npm test", "npm run lint", "./check.sh", env={"KEY": "${{ secrets.KEY }}"})
        | package(test="jest", lint="eslint ."),
        ["lint: npm run lint"],
    ),
    "a task is what it runs": (
        workflow("npm run ci", "make check") | package(ci="jest") | {"Makefile": "check:\n\truff check .\n"},
        ["test: npm run ci", "lint: make check"],
    ),
    "tox gives its commands": (
        workflow("tox -e py312,types") | {"tox.ini": TOX},
        ["test: python -m pytest tests", "lint: mypy src"],
    ),
    "a just recipe": (workflow("just ci") | {"justfile": "ci: lint\nlint:\n  @ruff check .\n"}, ["lint: just ci"]),
    "a task that also publishes": (workflow("npm run ci") | package(ci="jest && npm publish"), ["test: jest"]),
    "a task named for a release": (workflow("make release-check", "./scripts/deploy.sh --check"), []),
    "a secret": (workflow({"run": "pytest live", "env": {"KEY": "${{ secrets.KEY }}"}}, "pytest"), ["test: pytest"]),
    "a job that deploys": (workflow("pytest", environment="production"), []),
    "a step that may fail": (workflow({"run": "mypy .", "continue-on-error": True}), []),
    "a step for tags": (workflow({"run": "pytest", "if": "startsWith(github.ref, 'refs/tags/')"}), []),
    "a workflow for one branch": (workflow("pytest", on={"push": {"branches": ["main"]}}), []),
    "a workflow for every branch": (workflow("pytest", on="push"), ["test: pytest"]),
    "a workflow for closed requests": (workflow("pytest", on={"pull_request": {"types": ["closed"]}}), []),
    "a matrix": (
        workflow(
            {"run": "npm test", "working-directory": "${{ matrix.part }}"},
            {"run": "pytest windows", "if": "matrix.os == 'windows-latest'"},
            strategy={"matrix": {"part": ["a", "b"], "os": ["ubuntu-latest", "windows-latest"], "node": [20, 22]}},
            **{"runs-on": "${{ matrix.os }}"},
        )
        | {"a/x": "", "b/x": ""},
        ["test: (cd a && npm test)", "test: (cd b && npm test)"],
    ),
    "an action of its own": (
        workflow({"uses": "./.github/lint", "with": {"path": "src"}})
        | {".github/lint/action.yml": "runs: {steps: [{run: 'mypy ${{ inputs.path }}', shell: bash}]}"},
        ["lint: mypy src"],
    ),
    "GitLab": ({".gitlab-ci.yml": GITLAB}, ["test: (cd api && MODE=test pytest)", "lint: MODE=test ruff check ."]),
    "a file as Windows saves it": (
        {WORKFLOW: "\ufeffon: pull_request\r\njobs:\r\n  a:\r\n    steps:\r\n      - run: |\r\n          pytest\r\n"},
        ["test: pytest"],
    ),
    "a file that is no YAML": ({WORKFLOW: "on: [unclosed"}, []),
    "a file nested without end": ({WORKFLOW: "[" * 200_000 + "]" * 200_000}, []),
    "a hook that formats": (
        {
            "a.py": "",
            ".pre-commit-config.yaml": "repos: [{repo: local, hooks: [{id: f, entry: black, types: [python]}]}]",
        },
        ["lint: git grep -zIl '' -- '*.py' | xargs -0r black && git diff --exit-code"],
    ),
}


@pytest.mark.parametrize(("files", "expected"), CASES.values(), ids=CASES.keys())
def test_what_is_proposed(files, expected):
    assert proposed(files) == expected


def test_a_check_that_is_not_proposed_is_named():
    secret = {"run": "pytest live", "env": {"KEY": "${{ secrets.KEY }}"}}
    files = workflow(secret, "docker compose run web pytest", {"uses": "golangci/golangci-lint-action@v8"}, "ls")
    assert [(one.what, one.why) for one in proposal_of(Tree(Memory(files))).left_out] == [
        ("pytest live", "it needs a secret"),
        ("docker compose run web pytest", "it runs in a container"),
        ("golangci/golangci-lint-action", "it is an action, which only GitHub runs"),
    ]


def test_a_workflow_of_another_repository_is_named():
    [called] = proposal_of(Tree(Memory(workflow(uses="org/ci/.github/workflows/python.yml@v1")))).left_out
    assert called.what == "org/ci/.github/workflows/python.yml"


def test_a_step_that_may_be_a_check_is_named_and_a_set_up_is_not():
    steps = ("nvm use", "pnpm i", "pnpm seed", "pnpm test", "pnpm size", "coverage report --fail-under=90", "echo done")
    left_out = proposal_of(Tree(Memory(workflow(*steps) | package(seed="a", test="jest", size="b")))).left_out
    assert [one.what for one in left_out] == ["pnpm size", "coverage report --fail-under=90"]


def test_the_tools_that_ci_fetches_for_its_checks_are_found():
    install = "python -m pip install -U pip twine django==4.2 'flake8<8' pytest pytest-cov -r requirements.txt"
    files = workflow(install, "flake8 .", "uvx ruff check", "uvx zensical", "python -m pytest")
    tree = Tree(Memory(files))
    assert list(fetched_tools(commands_of_ci(tree), tools_of_steps(tree)).values()) == [
        "flake8<8",
        "pytest",
        "pytest-cov",
        "ruff",
    ]


@pytest.mark.parametrize(
    ("changed", "starts"), [("a/b.py", True), ("api/uv.lock", True), ("mypy.ini", True), ("a.ts", False)]
)
def test_a_hook_starts_for_its_types_and_for_what_steers_it(changed, starts):
    hooks = "repos: [{repo: local, hooks: [{id: t, entry: mypy ., types: [python], pass_filenames: false}]}]"
    [step] = proposal_of(Tree(Memory({".pre-commit-config.yaml": hooks}))).verifiers
    assert matches(changed, step.paths) is starts


def test_tests_are_prepared_as_their_job_prepares_them():
    files = workflow("npm ci", "docker compose up -d", "npx prisma generate", "npm run build", "npm test", "npx seed")
    migrated = workflow("pnpm prisma migrate deploy", "pnpm vercel deploy", "pnpm test")
    assert list(map(as_line, proposal_of(Tree(Memory(migrated))).suites[0].before)) == ["pnpm prisma migrate deploy"]
    [suite] = proposal_of(Tree(Memory(files))).suites
    assert list(map(as_line, suite.before)) == ["npx prisma generate", "npm run build"]


def test_the_policys_variable_wins_over_cis():
    tree = Tree(Memory(workflow({"run": "pytest", "env": {"DATABASE_URL": "db", "MODE": "ci"}})))
    assert as_line(proposal_of(tree, ("DATABASE_URL",)).suites[0].check) == "MODE=ci pytest"


def test_tasks_give_the_lints_once_and_the_builds_that_git_ignores():
    makefile = "gen: a_pb.py\na_pb.py: a.proto\n\tprotoc a.proto\nREADME.md: a.proto\n\tdocs\n"
    scripts = {"check": "npm run lint && tsc", "lint": "eslint .", "lint:fix": "eslint --fix .", "build": "tsc"}
    tree = Tree(Memory(package(**scripts) | {"Makefile": makefile, ".gitignore": "*_pb.py", "README.md": ""}))
    assert [as_line(step.check) for step in lint_tasks(tree, ".")] == ["npm run check"]
    assert list(map(as_line, build_tasks(tree, "."))) == ["npm run build", "make --always-make a_pb.py"]


def test_versions_are_read_as_typed():
    setup = "{uses: actions/setup-python@v5, with: {python-version: '${{ matrix.v }}'}}"
    files = {WORKFLOW: f"on: push\njobs: {{a: {{strategy: {{matrix: {{v: [3.9, 3.10]}}}}, steps: [{setup}]}}}}"}
    wanted = wanted_versions(Tree(Memory(files | {".nvmrc": "v22\n"})), with_services=False)
    assert {program: one.versions for program, one in wanted.items()} == {"node": ["v22"], "python": ["3.9", "3.10"]}


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("needs.changes.outputs.src == 'true'", True),
        ("needs.a.result && github.event_name == 'push'", False),
        ("${{ !cancelled() }}", True),
        ("!(runner.os == 'Linux')", False),
        ("matrix.experimental", False),
    ],
)
def test_a_condition_holds_unless_it_surely_does_not(condition, holds):
    assert may_hold(condition, {"github.event_name": "pull_request", "runner.os": "Linux"}) is holds


WORDS = st.sampled_from(
    [
        *[
            "(",
            ")",
            "!",
            "&&",
            "||",
            "==",
            ",",
            "'",
            '"',
            "$",
            ";",
            "|",
            "\n",
            "cd",
            "a=b",
            "x",
            "1",
            "format",
            "contains",
            "matrix.a",
        ],
        " ",
    ]
)


@given(st.lists(WORDS, max_size=12).map(" ".join))
def test_no_text_breaks_the_readers(text):
    assert isinstance(filled_in(f"${{{{ {text} }}}}", {}), str)
    assert all(command.check.argv for command in commands_in(text))
