"""Checks that the shell itself makes, and the helpers that a call starts for its tests."""

import subprocess

import pytest

from borneout.shell.reader import read_command


def checks(command):
    return read_command(command, root="/repo", environ={"PATH": "/usr/bin"}).checks


def whole(command):
    return [check.argv[-1] if check.argv[0] == "bash" else check.argv[0] for check in checks(command)]


WHOLE = {
    "python -m app x; test $? -eq 2": ["python -m app x; { test $? -eq 2 || exit 1; }"],
    "./app x 2>/dev/null\n[ $? -ne 0 ] && echo ok": ["./app x 2>/dev/null; { [ $? -ne 0 ] || exit 1; }"],
    "app x; s=$?; [[ $s == 2 ]]": ["app x; s=$?; { [[ $s == 2 ]] || exit 1; }"],
    "! node app.js x": ["{ ! node app.js x || exit 1; }"],
    'test "$(go run . 2)" = 4': ['{ test "$(go run . 2)" = 4 || exit 1; }'],
    "cargo run -q | grep -q x": ["{ cargo run -q | grep -q x || exit 1; }"],
    "python -c 'import a; a.f()'; test $? -eq 1": ["python -c 'import a; a.f()'; { test $? -eq 1 || exit 1; }"],
    "./app <<'E'\na b\nE\ntest $? -eq 2": ["./app <<<'a b'; { test $? -eq 2 || exit 1; }"],
    "echo a > /tmp/a; ! ./app /tmp/a": ["echo a > /tmp/a; { ! ./app /tmp/a || exit 1; }"],
    "sed -i s/a/b/ a.py && ! ./app && git push": ["{ ! ./app || exit 1; }"],
    "echo a > a.py; ! ./app": ["{ ! ./app || exit 1; }"],
    "pytest && ! ./app": ["pytest", "{ ! ./app || exit 1; }"],
    "python test_a.py; ! ./app": ["python", "{ ! ./app || exit 1; }"],
    "pytest; test $? -eq 0": ["pytest"],
    "python verify.py; test $? -eq 0": ["python"],
    '[ "$(tool env)" = x ] && pytest': ["pytest"],
    "./app | grep -q x || ./setup.sh": [],
    "./app; [ $? -ne 2 ] && exit 1": [],
    "./app | grep x": [],
    "./app; echo $?": [],
    "./app; echo; test $? -eq 0": [],
    "grep -q x a.py; test $? -eq 0": [],
    "cat a.py | grep -q x": [],
    'test "$(git log -1)" = x': [],
    "! test -f a.py": [],
}


@pytest.mark.parametrize(("command", "expected"), WHOLE.items())
def test_what_the_shell_asserts_of_a_program_is_one_check(command, expected):
    assert whole(command) == expected


def test_it_has_the_folder_the_variables_and_the_files_of_its_program():
    (check,) = checks("cd lib; N=2; git status; python -m app $N; test $? -eq $N")
    assert (check.cwd, check.variables, check.subjects) == ("lib", {"N": "2"}, ("lib/app.py", "lib/app/__main__.py"))


@pytest.mark.parametrize(("first", "second", "status"), [(2, 3, 0), (0, 3, 1), (2, 0, 1)])
def test_each_assertion_decides_its_exit_status(tmp_path, first, second, status):
    (tmp_path / "app.sh").write_text("exit $1")
    (check,) = checks(f"sh app.sh {first}; test $? -eq 2 && echo ok; sh app.sh {second}; test $? -eq 3; echo done")
    assert subprocess.run(check.argv, cwd=tmp_path, capture_output=True, check=False).returncode == status


LOOP = "until test -S a.sock; do sleep 0.1; done"
PROBE = "for i in 1 2; do python -c 'import a; a.ping()' && break; sleep 1; done"
HELPERS = {
    f"python a.py & {LOOP}; pytest; kill $!": ["python a.py", f"wait: bash -c {LOOP}"],
    f"python a.py & {PROBE}; pytest": ["python a.py", f"wait: bash -c {PROBE}"],
    "nohup npm start > a.log 2>&1 & sleep 2 && pytest": ["nohup npm start", "wait: sleep 2"],
    "python tests/mock_server.py & pytest": ["python tests/mock_server.py"],
    "redis-server --daemonize yes; pytest": ["redis-server --daemonize yes"],
    "sleep 2; pytest; python a.py &": [],
    "python a.py & kill $!; pytest": [],
    "cp good.py a.py & git push & echo a > a.py & pytest": [],
    "python a.py & while true; do cp good.py a.py; sleep $T; done; pytest": ["python a.py"],
}


@pytest.mark.parametrize(("command", "expected"), HELPERS.items())
def test_what_runs_in_the_background_before_a_check_goes_with_it(command, expected):
    (check,) = checks(command)
    assert ["wait: " * helper.waits + " ".join(helper.argv) for helper in check.helpers] == expected


def test_a_helper_has_its_folder_and_variables_and_writes_no_file_but_a_log():
    (check,) = checks("(cd api && PORT=1 ./serve > a.log) & ./serve > a.py & pytest")
    assert [(h.cwd, h.variables, h.log) for h in check.helpers] == [("api", {"PORT": "1"}, "a.log"), (".", {}, None)]
