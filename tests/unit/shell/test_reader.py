import shlex

import pytest

from borneout.shell.reader import named_scripts, read_command

ENVIRON = {"PATH": "/usr/bin", "HOME": "/home/ann", "INHERITED": "yes"}


def read(command, **options):
    return read_command(command, root="/repo", environ=ENVIRON, **options)


def spelt(command):
    """Each check as `folder: variables words`."""
    return [
        f"{check.cwd}: " + shlex.join([*(f"{name}={value}" for name, value in check.variables.items()), *check.argv])
        for check in read(command).checks
    ]


CHECKS = {
    "pytest -q 2>&1 | tail -5": [".: pytest -q"],
    "sed -i s/a/b/ x.py && pytest && git push": [".: pytest"],
    "pytest > log -q 2>&1 -x": [".: pytest -q -x"],
    "pytest \\ a \\;#b c\r": [".: pytest ' a' ';#b' 'c\r'"],
    "echo == tests ==\npytest": [".: pytest"],
    "[[ $X == a\\ b || $X =~ ^a\\.b$ ]] && [ a == b ] && pytest": [".: pytest"],
    "find . -name '*.pyc' -exec rm {} \\; && \\\n  # why\n  pytest": [".: pytest"],
    'pytest; echo "exit $? ${PIPESTATUS[0]} ${#A} $$"': [".: pytest"],
    "pytest -k " + "é" * 999: [".: pytest -k " + shlex.quote("é" * 999)],
    "pytest 2>&- -q": [".: pytest -q"],
    "py\\\ntest \\\n  -q # -x": [".: pytest -q"],
    "pytest a#b 'c\\\nd'": [".: pytest 'a#b' 'c\\\nd'"],
    'pytest -k "a\n b" "" $\'x\\ty\'': [".: pytest -k 'a\n b' '' 'x\ty'"],
    'go test -run ^TestA$ -skip "B$|C$" .': [".: go test -run '^TestA$' -skip 'B$|C$' ."],
    "ls | sort | head -3\npytest -q\ntox": [".: pytest -q", ".: tox"],
    "ls | sort | head -3 2>&1\npytest -q | tail": [".: pytest -q"],
    "cd a && pytest 2>&1 | tail; tox": ["a: pytest", "a: tox"],
    "cd /repo/a/../b; pytest": ["b: pytest"],
    "cd /repository; pytest": ["/repository: pytest"],
    "cd ../repo/a; pytest": ["a: pytest"],
    "cd ~/x && pytest": ["/home/ann/x: pytest"],
    "cd a; cd -; pytest": [".: pytest"],
    "cd a || exit 1; pytest": ["a: pytest"],
    "cd a | cat; cd b & pytest": [".: pytest"],
    "(cd a; pytest); { cd b; }; tox": ["a: pytest", "b: tox"],
    "pushd a >/dev/null && pytest && popd; tox": ["a: pytest", ".: tox"],
    'cd a; cd "$(git rev-parse --show-toplevel)" && A=$(pwd)/x B=$PWD pytest': [".: A=/repo/x B=/repo pytest"],
    "if [ -d a ]; then cd a; pytest; else tox; fi": ["a: pytest", ".: tox"],
    "[ -d a ] && cd a && pytest": ["a: pytest"],
    "[ -d a ] || exit 1; cd a; pytest": ["a: pytest"],
    "export A=1 B; B=2; C=3; pytest": [".: A=1 B=2 pytest"],
    "set -a; A=1; set +a; B=2; pytest": [".: A=1 pytest"],
    "INHERITED=no; pytest": [".: INHERITED=no pytest"],
    "export PYTHONPATH=src:$PYTHONPATH; pytest": [".: PYTHONPATH=src: pytest"],
    "A=1 B=$A pytest": [".: A=1 B=1 pytest"],
    "T='a b'; pytest $T \"$T\" ${U:-c} ${T%b}d": [".: pytest a b 'a b' c a d"],
    "PY='python -m'; $PY pytest": [".: python -m pytest"],
    "pytest t/{a,b{1..2}}.py '{c,d}' {e}": [".: pytest t/a.py t/b1.py t/b2.py '{c,d}' '{e}'"],
    "for d in a b; do (cd $d && pytest); done": ["a: pytest", "b: pytest"],
    "for i in 1 2 3; do pytest $i; break; done": [".: pytest 1"],
    "for i in $(seq 5); do pytest; done": [".: pytest"],
    "for ((i=0; i<3; i++)); do pytest; done": [".: pytest"],
    "while true; do pytest || break; done": [".: pytest"],
    "case $X in a) pytest;; *) tox;; esac": [".: pytest", ".: tox"],
    "source .venv/bin/activate && pytest": [".: VIRTUAL_ENV=/repo/.venv PATH=/repo/.venv/bin:/usr/bin pytest"],
    "[ -d v ] && . v/bin/activate; pytest": [".: VIRTUAL_ENV=/repo/v PATH=/repo/v/bin:/usr/bin pytest"],
    ". v/bin/activate; deactivate; pytest": [".: PATH=/usr/bin pytest"],
    "time A=1 pytest; time (cd a; tox)": [".: A=1 pytest", "a: tox"],
    'out=$(pytest 2>&1); echo "$out"; echo `tox`': [".: pytest", ".: tox"],
    "A=1; B=2 bash -lc 'cd a && pytest $A $B $1' _ c; tox": ["a: B=2 pytest 2 c", ".: tox"],
    "timeout 9 env A=1 sh -c 'A=2 pytest'": [".: A=2 timeout 9 pytest"],
    "bash <<'EOF'\ncd a\npytest\nEOF": ["a: pytest"],
    'eval "cd a"; exec pytest; tox': ["a: pytest"],
    'run() { pytest "$@"; }; run -k "a b"': [".: pytest -k 'a b'"],
    "cat > t.py <<EOF; pytest\ntox\nEOF\nnox": [".: pytest", ".: nox"],
    "git commit -m \"$(cat <<'EOF'\nit's pytest (\nEOF\n)\" && tox": [".: tox"],
    "echo $((1 << 2))\npytest": [".: pytest"],
    'echo "$WHO" $(date) > $LOG; N=$RANDOM; pytest; cd $ELSEWHERE': [".: pytest"],
    "pytest() { true; }; pytest": [],
    "false && pytest; exit; tox": [],
    "echo pytest; which pytest; command -v pytest # pytest": [],
    "": [],
}


@pytest.mark.parametrize(("command", "expected"), CHECKS.items(), ids=[ascii(text[:40]) for text in CHECKS])
def test_checks_are_cut_out(command, expected):
    assert spelt(command) == expected
    assert read(command).unreadable is None


UNREADABLE = {
    "pytest $FILES": "arguments",
    "pytest $(git diff --name-only)": "arguments",
    "cd $DIR && pytest": "folder",
    "cd build-* && pytest": "folder",
    "[ -d a ] && cd a; pytest": "folder",
    "cd a || cd b; pytest": "folder",
    "if grep -q x y; then export A=1; fi; pytest": "variables",
    "while read d; do pytest; cd $d; done": "folder",
    "for f in t/*.py; do pytest $f; done": "arguments",
    "i=0; while true; do pytest $i; ((i++)); done": "arguments",
    "A=1; printf -v A %s 2; pytest $A": "arguments",
    "IFS=,; A=a,b; pytest $A": "arguments",
    "export A=$(date); pytest": "variables",
    "export $(cat .env); pytest": "variables",
    "source .env && pytest": "sourced",
    "conda activate x && pytest": "environment manager",
    'eval "$(direnv export bash)"; pytest': "evaluated",
    "$PYTHON -m pytest": "expansion",
    'bash -c "$CMD"': "expansion",
    "python - <<EOF\nassert $N\nEOF": "input",
    "python test_*.py": "pattern",
    "pytest {1..999999999}": "arguments",
    "pytest " + "{a,b}" * 40: "arguments",
    "pytest 'open": "not valid",
    "pytest &&": "not valid",
    "pytest -n -2>&1": "not valid",
    "<a>" * 40_000: "not valid",
    "pytest \0": "not text",
    "pytest \ud800": "not text",
    "a=aaaa;" + "a=$a$a;" * 60 + "pytest": "too much",
    "for a in {1..99}; do " * 5 + "ls; " + "done; " * 5: "too much",
    "f() { f; }; f": "nested",
    "(" * 1000 + "pytest" + ")" * 1000: "nested",
    "echo " + "$(" * 1000 + "pytest" + ")" * 1000: "nested",
    "{ " * 1000 + "pytest" + "; }" * 1000: "nested",
    "pytest " + "x" * 2**20: "128 KiB",
}


@pytest.mark.parametrize(("command", "why"), UNREADABLE.items(), ids=[ascii(text[:40]) for text in UNREADABLE])
def test_what_is_not_understood_is_not_guessed(command, why):
    reading = read(command)
    assert reading.checks == ()
    assert why in reading.unreadable


@pytest.mark.parametrize(
    ("command", "flags"),
    {
        "pytest": "bare",
        "cd /repo && export A=1 && pytest 2>&1 && echo ok": "bare",
        "ruff check && pytest": "bare",
        "bash -c 'pytest'": "bare",
        "cd a && pytest": "",
        "pytest && git commit": "",
        "pytest || exit 1": "",
        "pytest || { echo no; exit 1; }; ls": "",
        "ls; pytest": "",
        "set -e; pytest; ls": "",
        "set -o pipefail; pytest | tail": "",
        "pytest | tail": "masked",
        "pytest; ls": "masked",
        "pytest || ls": "masked",
        "! pytest": "masked",
        "set -e; pytest && ls; ls": "masked",
        "if pytest; then ls; fi": "masked",
        "ls || pytest": "masked",
        "ls && pytest | tail && ls": "masked",
        "(pytest; ls) &": "masked background",
        "sleep 9 & pytest": "",
        "echo x >> a.py; pytest": "edits",
        "sed -i s/a/b/ x": "edits",
        "ruff format": "edits",
        "python -c \"open('a', 'w').write('')\"": "edits",
        "ls > /tmp/out 2>/dev/null": "",
    }.items(),
)
def test_what_the_exit_status_tells(command, flags):
    reading = read(command)
    assert [flag for flag in ("masked", "bare", "background", "edits") if getattr(reading, flag)] == flags.split()


def test_a_readable_check_is_kept_beside_one_that_is_not():
    reading = read("pytest; tox $WHAT")
    assert [check.argv for check in reading.checks] == [("pytest",)]
    assert reading.unreadable and "WHAT" not in reading.unreadable


def test_globs_are_left_for_the_replay():
    (check,) = read("pytest 'a b'/t_*.py '*.py'").checks
    assert check.argv == ("pytest", "a b/t_*.py", "*.py")
    assert check.globs == {1: "'a b'/t_*.py"}


def test_unset_variables_are_named():
    (check,) = read("export A=1; unset A INHERITED; pytest").checks
    assert (check.exported, check.unset) == ({}, ("A", "INHERITED"))


@pytest.mark.parametrize(
    ("command", "program", "stdin"),
    [
        ("python -c 'assert 1'", "assert 1", None),
        ("python - <<'E' 2>&1 | tail\nassert '$x'\nE", "assert '$x'\n", "assert '$x'\n"),
        ("N=1; python <<-E\n\tassert $N, '\\$'\n\tE", "assert 1, '$'\n", "assert 1, '$'\n"),
        ("node <<< 'f()'", "f()\n", "f()\n"),
        ("cat <<'E' | python\nassert 1\nE", "assert 1\n", "assert 1\n"),
    ],
)
def test_an_inline_program_is_kept(command, program, stdin):
    (check,) = read(command).checks
    assert (check.kind, check.program, check.stdin) == ("script", program, stdin)


def test_paths_start_from_the_folder_of_the_call():
    (check,) = read("cd b && python ../test_x.py", cwd="/repo/a").checks
    assert (check.cwd, check.script) == ("a/b", "a/test_x.py")
    assert read("cd ../..; pytest", cwd="/repo/a").checks[0].outside


@pytest.mark.parametrize("command", ["./ci all -v", "timeout 5 ./ci all", "mise run everything", "sh ops/go.sh"])
def test_the_policy_adds_runners(command):
    runners = ["./ci all", "mise run everything", "sh ops/go.sh", "", "'"]
    assert [check.kind for check in read(command, runners=runners).checks] == ["test"]
    assert read(command).checks == read("./ci other", runners=runners).checks == ()


@pytest.mark.parametrize(
    ("command", "expected"),
    {
        "sh scripts/gate.sh && ./x --flag y": ("scripts/gate.sh", "x"),
        "cd tools && uv run python -u y.py data.json": ("tools/y.py",),
        "env -C tools python y.py": ("tools/y.py",),
        "source z; . /etc/profile; bash -c 'node a.js $X'": ("z", "a.js"),
        "make -C sub -f F all": ("sub/F",),
        "python -m a.b": ("a/b.py", "a/b/__main__.py"),
        "bash -eu ./gate --help": ("gate",),
        "python < gate.py; sh < gate.sh": ("gate.py", "gate.sh"),
        "scripts/pytest -q; tools/make all": ("scripts/pytest", "tools/make"),
        ".venv/bin/python gate.py": ("gate.py",),
        "mypy src; python ../other.py; /usr/bin/true": (),
        "'": (),
    }.items(),
)
def test_a_verifier_names_its_scripts(command, expected):
    assert named_scripts(command, root="/repo") == expected


@pytest.mark.parametrize(
    ("command", "fallbacks"),
    [
        ("pytest || python -m pytest; jest", [False, True, False]),
        ("(pytest) || (cd a && jest)", [False, True]),
        ("pytest || exit 1; jest", [False, False]),
        ("pytest && jest", [False, False]),
    ],
)
def test_a_check_that_needs_another_to_fail_is_a_fallback(command, fallbacks):
    assert [check.fallback for check in read_command(command, root="/repo").checks] == fallbacks


@pytest.mark.parametrize("command", ["make -C /copy test", "npm --prefix ../copy test", "env -C /copy pytest"])
def test_an_option_can_send_a_check_outside(command):
    assert [check.cwd for check in read_command(command, root="/repo").checks] == ["/copy"]
