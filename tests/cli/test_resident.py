"""After `borneout up`, a command runs in a copy of the resident, and nobody can tell but by the time."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

import borneout
from borneout.cli.resident import control
from borneout.cli.scripted_model import scripted_model
from tests.support.fleet import eventually
from tests.support.gate import COMMAND, Gate
from tests.support.shop import FIX, GOAL, TEST, WRONG, script

RUN = ("run", "--agent", "openai", "--model", "mock", "--json")


@pytest.fixture(scope="module")
def warm(gate, tmp_path_factory):
    warm = Gate(gate.environ | {"BORNEOUT_HOME": str(tmp_path_factory.mktemp("warm"))})
    assert "keeps borneout loaded" in warm("up", env={"OPENAI_API_KEY": "the-key-of-up"}).stdout
    yield warm
    warm("down")


@pytest.fixture
def resident(warm):
    process = psutil.Process(control.running(Path(warm.environ["BORNEOUT_HOME"])))
    eventually(lambda: not process.children(), "the last test's copy to end")
    return process


@contextmanager
def reading_its_task(gate, folder, *prefix, env=None):
    """A command that is under way, and that is refused once the context ends."""
    os.mkfifo(fifo := folder / "task.toml")
    argv = [*map(str, prefix), COMMAND, "run", "--task", str(fifo)]
    with subprocess.Popen(argv, env=gate.environ | (env or {}), cwd=folder, stderr=subprocess.PIPE) as command:
        with fifo.open("w") as task:
            yield command
            task.write("gaol = 1")
        assert (b"gaol" in command.stderr.read(), command.wait()) == (True, 2)


@contextmanager
def at_work(warm, resident, shop, run_id):
    """A run whose agent sleeps after its fix, with its command and its copy."""

    def sleeps():
        with suppress(psutil.NoSuchProcess):
            return "sleep" in [child.name() for child in resident.children(recursive=True)]

    with scripted_model(script(FIX, "sleep 60", TEST)) as model:
        command = warm.start(*RUN, GOAL, "--id", run_id, cwd=shop, env=model.environ)
        eventually(sleeps, "the agent")
        yield command, resident.children()[0]
        command.communicate()


def test_each_command_has_its_own_key_folder_output_and_status(warm, resident, shop):
    for calls, status in [(script(FIX, TEST), 0), (script(WRONG, "true"), 3)]:
        with scripted_model(calls) as model:
            task = f'goal = "{GOAL}"\nattempts = 1'
            done = warm(*RUN, "--task", "/dev/stdin", stdin=task, cwd=shop, env=model.environ)
        report = json.loads(done.stdout)
        assert (done.returncode, report["repository"], done.stderr.split()[0]) == (status, str(shop), "Run")
    assert "Set OPENAI_API_KEY" in warm(*RUN, GOAL, cwd=shop).stdout
    assert (resident.num_threads(), "OPENAI_API_KEY" in resident.environ()) == (1, False)


def test_a_copy_has_its_callers_files_and_limits(warm, resident, tmp_path):
    limited = ("bash", "-c", 'umask 027; ulimit -Sn 500; exec nice -n 3 "$@" 63</dev/zero', "-")
    with reading_its_task(warm, tmp_path, *limited) as command:
        (copy,) = resident.children()
        assert (copy.cwd(), os.readlink(f"/proc/{copy.pid}/fd/63")) == (str(tmp_path), "/dev/zero")
        assert (copy.rlimit(psutil.RLIMIT_NOFILE)[0], copy.nice()) == (500, psutil.Process(command.pid).nice())
        assert "Umask:\t0027" in Path(f"/proc/{copy.pid}/status").read_text()


def test_a_confined_caller_cannot_leave_its_sandbox_by_it(warm, resident, bwrap, tmp_path):
    with reading_its_task(warm, tmp_path, bwrap, "--dev-bind", "/", "/"):
        assert resident.children() == []


def test_a_caller_whose_python_starts_differently_is_declined(warm, resident, tmp_path):
    with reading_its_task(warm, tmp_path, env={"PYTHONPATH": str(tmp_path)}):
        assert resident.children() == []


def test_a_resident_that_does_not_answer_only_costs_time(warm, resident, tmp_path):
    resident.suspend()
    try:
        with reading_its_task(warm, tmp_path):
            resident.resume()
            eventually(lambda: not resident.children(), "the late copy to end")
    finally:
        resident.resume()


def test_ctrl_z_stops_the_copy_and_ctrl_c_cancels_the_run(warm, resident, shop):
    with at_work(warm, resident, shop, "interrupted") as (command, copy):
        command.send_signal(signal.SIGTSTP)
        stopped = [copy, psutil.Process(command.pid)]
        eventually(lambda: all(process.status() == psutil.STATUS_STOPPED for process in stopped), "both to stop")
        command.send_signal(signal.SIGCONT)
        command.send_signal(signal.SIGINT)
        assert [reason["code"] for reason in json.load(command.stdout)["reasons"]] == ["cancelled"]
    assert command.returncode == 4


@pytest.mark.parametrize("victim", ["command", "copy"])
def test_a_kill_of_either_ends_both_and_the_sandbox(warm, resident, shop, victim):
    with at_work(warm, resident, shop, victim) as (command, copy):
        family = [copy, *copy.children(recursive=True)]
        {"command": command, "copy": copy}[victim].kill()
    assert command.returncode == -signal.SIGKILL
    eventually(lambda: not any(map(_lives, family)), "the sandbox to end")
    assert warm.json("cancel", victim)["commit"]


def test_it_ends_when_its_code_changes_and_with_down(gate, tmp_path):
    shutil.copytree(Path(borneout.__file__).parent, tmp_path / "code/borneout")
    own = Gate(gate.environ | {"BORNEOUT_HOME": str(tmp_path / "h"), "PYTHONPATH": str(tmp_path / "code")})
    try:
        own("up").check_returncode()
        first = psutil.Process(control.running(tmp_path / "h"))
        handle = tmp_path / "code/borneout/client/handle.py"
        handle.write_text(handle.read_text().replace("There is no run", "Upgraded"))
        assert "Upgraded" in own("show", "none").stderr
        own("up").check_returncode()
        second = psutil.Process(control.running(tmp_path / "h"))
    finally:
        own("down")
    eventually(lambda: not (_lives(first) or _lives(second)), "both to end")


def test_a_home_too_deep_for_a_socket_does_without(gate, tmp_path):
    own = Gate(gate.environ | {"BORNEOUT_HOME": str(tmp_path / ("deep" * 30))})
    try:
        assert "path too long" in own("up").stdout
        assert own("list").returncode == 0
    finally:
        own("down")


def test_loading_leaves_nothing_that_a_command_would_inherit():
    program = (
        "import sys, tempfile; from borneout.cli.resident.loading import load; load();"
        "print(tempfile.tempdir, [name for name in sys.modules if name.startswith('opentelemetry')])"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "None []\n"


def _lives(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
