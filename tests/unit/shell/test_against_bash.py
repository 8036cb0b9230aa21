"""The reader must predict what real bash starts: stub programs record their folder, variables and arguments."""

import shlex
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from borneout.shell.reader import read_command

BASH = shutil.which("bash")
NAMES = ("A", "B")
STUB = """#!/bin/sh
printf '%s\\0' "$(pwd)" "${A-unset}" "${B-unset}" "${0##*/}" "$@" END >> "$RECORD"
"""

PIECES = [
    *("x", "-k", "a=b", "é", "1", "a#b", "a\\ b", "\\$A", "\\\\", "y\\\nz", "''", '""', "'$A *'", "$'a\\tb'"),
    *('"a  \\"b\\" \\n"', '"l1\nl2"', "${A}", '"$A"', '" $B $A"', "${B}", "${B:-d e}", '"${A:+set}"', '"$PWD"'),
    *("$(pwd)", "{p,q}", "{1..2}", "{}", "%", ":", "/", "~"),
]
words = st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("".join)
values = st.sampled_from(["1", "'u v'", "", '"$B"', "$A:w", "~/h", "$PWD", "' s '"])
assignments = st.builds("{}={}".format, st.sampled_from(NAMES), values)
checks = st.builds(
    lambda before, program, arguments, after: " ".join([*before, program, *arguments]) + after,
    st.lists(assignments, max_size=2),
    st.sampled_from(["pytest", "tox", "'py'test"]),
    st.lists(words, max_size=3),
    st.sampled_from(["", " 2>&1", " >/dev/null -v", " | cat", " 2>&1 | cat | cat", " <<< word"]),
)
neighbours = st.one_of(
    assignments,
    assignments.map("export {}".format),
    st.sampled_from(["cd d", "cd ~/d", 'cd "$HOME"', "pushd d", "export A", "unset B", "true", "echo pytest"]),
)
SHAPES = [
    "( {}\n)",
    "{{ {}\n}}",
    "if true; then {}\nfi",
    "if false; then tox; else {}\nfi",
    "for A in 1 'f g'; do {}\ndone",
    "time {{ {}\n}}",
    "out=$( {}\n)",
    "{{ cat <<'E' >/dev/null\nit's $(tox\nE\n{}\n}}",
]


def compounds(inner):
    return st.one_of(
        st.builds("{}{}{}".format, inner, st.sampled_from(["; ", "\n", " && ", " &&\n", " # it's\n"]), inner),
        st.builds(str.format, st.sampled_from(SHAPES), inner),
        inner.map(lambda text: f"bash -c {shlex.quote(text)}"),
    )


scripts = st.recursive(st.one_of(checks, neighbours), compounds, max_leaves=6)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("repo").resolve()
    root.joinpath(*["d"] * 64).mkdir(parents=True)
    (root / "bin").mkdir()
    for name in ("pytest", "tox"):
        (root / "bin" / name).write_text(STUB)
        (root / "bin" / name).chmod(0o755)
    return root


@given(first=scripts, last=checks)
def test_the_reader_predicts_bash(root, first, last):
    command = f"{first}\n{last}"
    record = root / "record"
    record.write_text("")
    environ = {"PATH": f"{root}/bin:/usr/bin:/bin", "HOME": str(root), "RECORD": str(record), "A": "a0", "B": "b 0"}
    subprocess.run([BASH, "-c", command], cwd=root, env=environ, stdin=subprocess.DEVNULL, capture_output=True)
    started = [run.split("\0")[:-1] for run in record.read_text().split("END\0")[:-1]]

    reading = read_command(command, root=str(root), environ=environ)
    predicted = []
    for check in reading.checks:
        variables = {name: environ[name] for name in NAMES if name not in check.unset} | check.variables
        predicted.append([str(root / check.cwd), *(variables.get(name, "unset") for name in NAMES), *check.argv])
    if reading.unreadable:
        # Only `~user` is beyond the reader here, and what it does give must still be right.
        assert "~" in command
        assert all(run in started for run in predicted)
    else:
        assert predicted == started


@given(
    st.lists(st.sampled_from([*PIECES, *"();|&<>{}'\"`$\n ", "<<E", "if ", "for ", " do ", "fi", "pytest ", "env "]))
)
def test_any_text_is_read_without_an_error(pieces):
    reading = read_command("".join(pieces), root="/repo")
    assert all(check.argv and "\0" not in "".join(check.argv) for check in reading.checks)
