import pytest

from borneout.shell.programs import asserts, rewrites, unwrap
from borneout.shell.reader import read_command

KINDS = {
    "test": """
        .venv/bin/python3.12 -X dev -m pytest -q
        python -Bm unittest discover
        python -m coverage run --source shop -m pytest
        uv run --with pytest --frozen pytest
        poetry run tox -e py311
        conda run -n shop --no-capture-output nox
        xvfb-run -a timeout -k 1 60 env -u A B=1 pytest
        hatch run test:cov
        python manage.py test shop
        python tests/runtests.py forms
        node --import tsx --test src
        node node_modules/jest/bin/jest.js
        npx -y vitest@3 run
        pnpm -F web exec jest
        pnpm vitest run
        yarn workspace web test
        yarn test --watchAll=false
        npm t
        npm --prefix web run test:unit -- --bail
        bun test
        deno task test
        go -C api test ./...
        cargo +nightly test
        cargo nextest run
        cargo test list
        ./gradlew :app:testDebugUnitTest
        mvn -q clean verify
        bundle exec rspec
        make -j 4 -C sub lint check
        just e2e
        mise exec node@22 -- npm test
        """,
    "script": """
        ./run_tests.sh
        bash -x scripts/test.sh
        python check_prices.py
        uv run repro.py
        python -m tests.test_cart
        node verifyFix.mjs
        bun run cart.test.ts
        node -e 'f()'
        python -c 'import tempfile; p = tempfile.mktemp(); open(p, "w").write("1"); assert load(p) == 1'
        """,
    "lint": """
        ruff check .
        tox -e lint,mypy
        ruff format --check
        python -m mypy src
        npx tsc --noEmit
        cargo fmt --check
        cargo clippy
        gofmt -l .
        npm run format:check
        """,
    "build": """
        make
        npm run build:test
        cargo check
        python -m py_compile a.py
        node --check a.js
        bash -n test.sh
        """,
    None: """
        pytest --version
        pytest --co -q
        go test -list . ./...
        cargo test --no-run
        cargo nextest list
        make -n test
        make clean-test
        npm install jest
        npm run test:watch
        uv add pytest
        uv tool install pytest
        python -m pip install pytest
        ruff check --fix
        cargo fmt
        python server.py
        python latest.py
        python generate_test_data.py
        cat test_cart.py
        /usr/bin/test -f x
        cat a.json | python -c 'import sys; assert sys.stdin.read()'
        python -c 'assert input()' < a.txt
        python -c 'open("shop.py", "w").write("")'
        """,
}


@pytest.mark.parametrize(
    ("command", "kind"), [(line.strip(), kind) for kind, lines in KINDS.items() for line in lines.strip().splitlines()]
)
def test_kind(command, kind):
    assert [check.kind for check in read_command(command, root="/repo").checks] == ([kind] if kind else [])


@pytest.mark.parametrize(
    ("command", "expected"),
    {
        "uv run --frozen python -m pytest -q": "python -m pytest -q",
        "uv tool run --from x pytest": "pytest",
        "env A=1 timeout 5 npx --no-install jest a=b": "jest a=b",
        "corepack pnpm test": "pnpm test",
        "coverage run -m pytest": "pytest",
        "uv sync": "uv sync",
        "env": "env",
        "": "",
    }.items(),
)
def test_unwrap(command, expected):
    assert unwrap(command.split()) == tuple(expected.split())


@pytest.mark.parametrize(
    "source",
    [
        "x = 7 // 2; assert x == 3",
        "# it's wrong otherwise\nif f() != 1:\n    raise SystemExit('no')",
        "import sys; sys.exit(f() != 1)",
        "np.testing.assert_allclose(a, b)",
        "self.assertEqual(a, b)",
        "subprocess.run(['x'], check=True)",
        "subprocess.call(['python', '-m', 'pytest']) and exit(1)",
        "require('node:assert').strictEqual(f(), 1)",
        "require('assert').ok(f())",
        "const a = require('node:assert/strict'); a.equal(f(), 1)",
        "if (f() !== 1) process.exit(1) // it's bad",
        "s.replace(/'/g, '');\nassert.equal(s, 1)",
        "expect(f()).toBe(1)",
        '#!/bin/sh\n[ "$(./shop 200)" = 180 ]',
        "[ -f out ]",
        "./shop | grep -q 180",
        "./shop > got && diff want got",
        "set -e\nA=1 python -m pytest -q",
        '"$PYTHON" -m pytest "$@"',
        "python -c 'assert f() == 1'",
        "python - <<'E'\nassert f()\nE",
    ],
)
def test_a_program_that_can_fail(source):
    assert asserts(source)


@pytest.mark.parametrize(
    "source",
    [
        "print(f())  # assert f() == 1",
        "print('assert', \"raise\")",
        '"""\nassert 1\n"""',
        "import sys; print(f()); sys.exit(0)",
        "import pytest\ntest = 1\ndiff = test - 1\nprint(diff)",
        "const assert = require('assert'); console.log(f())",
        "import assert from 'node:assert'; console.assert(f())",
        "f() // throw if it is wrong\n/* assert(x) */",
        "echo 'pytest passed'; exit 0",
        "",
    ],
)
def test_a_program_that_cannot(source):
    assert not asserts(source)


@pytest.mark.parametrize(
    ("source", "expected"),
    {
        "s = open('a.py').read(); assert 'x' in s; open('a.py', 'w').write(s)": True,
        "p = Path('a.py'); assert p.exists(); p.write_text('')": True,
        "fs.writeFileSync('a.js', s)": True,
        "import tempfile\nopen('a.py', 'w').write('')\nassert 1": True,
        "open('/tmp/x', 'w').write('')": True,
        "open('/tmp/x', 'w').write(''); assert load('/tmp/x')": False,
        "d = tempfile.mkdtemp()\nPath(d, 'x').write_text('1')\nassert load(d)": False,
        "assert open('a').read().replace('a', 'w')": False,
        "sys.stdout.write('w')": False,
        "df.dropna(inplace=True)\nassert len(df)": False,
    }.items(),
)
def test_a_program_that_writes(source, expected):
    assert rewrites(source) is expected
