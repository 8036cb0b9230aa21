import shlex

import pytest

from borneout.acceptance.records.ledger import Check
from borneout.languages.runners.registry import canonical, runner_named, without_selectors
from borneout.languages.runners.variables import neutral_variables


def check(command, **fields):
    return Check(kind="test", argv=shlex.split(command), **fields)


SUITES = [
    ("pytest -q tests/a.py::b -k 'x or y' --sw --lf -p evil -c o.ini -o a=b --ignore=t -qk a", "pytest", "pytest -q"),
    ("timeout 1 .venv/bin/python -O -W error -mpytest -n 2 @args", "pytest", ".venv/bin/python -m pytest -n 2"),
    ("uv run --env-file .env --extra test pytest --tb short t", "pytest", "uv run --extra test pytest --tb short"),
    ("uv run --with ./plugin --with pytest pytest", "pytest", "uv run --with pytest pytest"),
    (
        "python3 -m unittest discover -v -s tests -p 'a*.py' -f",
        "unittest",
        "python3 -m unittest discover -v -s tests -f",
    ),
    ("python manage.py test shop --tag fast", "unittest", "python manage.py test"),
    ("node -r ./evil.js --test --test-only a.test.js", "node", "node --test"),
    ("node --import tsx --test a.test.ts", "node", "node --import tsx --test"),
    ("npx jest -t adds -u --config other.js -i", "jest", "npx jest -i"),
    ("node --experimental-vm-modules bin/jest.js a", "jest", "node --experimental-vm-modules bin/jest.js"),
    ("pnpm exec vitest run --changed a", "vitest", "pnpm exec vitest --run"),
    ("bun test --bail -t adds a", "bun", "bun test"),
    ("go test -v -short -run TestA -exec true ./tax -args -v", "go", "go test -v ./..."),
    ("cargo +nightly test --offline --lib adds -- --skip b", "cargo", "cargo +nightly test --offline"),
]


@pytest.mark.parametrize(("command", "runner", "suite"), SUITES)
def test_a_runners_whole_suite(command, runner, suite):
    assert runner_named(check(command)) == runner
    assert without_selectors(check(command, cwd="app", globs={1: "*"}, stdin="x")) == check(suite, cwd="app")


@pytest.mark.parametrize(
    "command",
    ["", "make test", "npm test", "go vet", "cargo build", "bun run test", "python a.py -m pytest", "node a.js --test"],
)
def test_commands_that_name_no_runner(command):
    assert runner_named(check(command)) is None
    assert without_selectors(check(command)) is None
    assert canonical(check(command)) == check(command)


def test_steering_variables_are_dropped_wherever_they_are_set():
    steering = "PYTEST_ADDOPTS PYTHONOPTIMIZE NODE_OPTIONS NPM_CONFIG_SCRIPT_SHELL GOFLAGS CARGO_TARGET_X_RUNNER "
    dropped = dict.fromkeys(f"{steering} RUSTFLAGS MAKEFLAGS BASH_ENV LD_PRELOAD ENV".split(), "./x")
    kept = dict.fromkeys(["SHOP_MODE", "PYTHONPATH", "PATH", "VIRTUAL_ENV", "NODE_ENV", "GOOGLE_PROJECT"], "x")
    assert neutral_variables(dropped | kept) == kept
    suite = without_selectors(check("env PYTEST_PLUGINS=evil ENV=test pytest", exported=dropped | kept))
    assert (suite.argv, suite.variables) == (("pytest",), kept | {"ENV": "test"})


@pytest.mark.parametrize(
    ("one", "other", "equal"),
    [
        ("python -m pytest -q --tb=short --no-header --color yes -rA t", "python -m pytest t", True),
        ("go test -v ./...", "go test ./...", True),
        ("pytest -xq --maxfail 2", "pytest", True),
        ("pytest --lf", "pytest", False),
        ("pytest -k a", "pytest -k b", False),
        ("pytest -- -q", "pytest --", False),
        ("python -O -m pytest", "python -m pytest", False),
    ],
)
def test_checks_that_differ_only_in_what_they_print_are_equal(one, other, equal):
    assert (canonical(check(one)) == canonical(check(other))) is equal
