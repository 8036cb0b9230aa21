"""How much longer a person waits than for the suite alone. The suites keep a core busy."""

import shutil
import statistics
import sys
import time

from benchmarks.speed.fixture import Row
from borneout.agents.scripted.server import scripted_model
from tests.support.gate import COMMAND
from tests.support.shop import FILES, FIX, GOAL, citing, git, make_repo, script

PYTEST = "python -m pytest -q"
THREE_RUNS = f"{PYTEST}; {PYTEST} & {PYTEST} & {PYTEST} & wait"
ADD_A_TEST = (
    "printf 'from shop.pricing import discount\\n\\n\\ndef test_half():\\n    assert discount(50, 50) == 25\\n'"
    " >> tests/test_busy.py"
)
WORK = {"no test changed": FIX, "a test added": f"{FIX} && {ADD_A_TEST}"}
BUSY = """\
import time

import pytest


@pytest.mark.parametrize("n", range(100))
def test_busy(n):
    until = time.process_time() + {seconds}
    while time.process_time() < until:
        pass
"""


def busy_shop(fixture, seconds):
    """The repository, and the time of one bare run of its suite."""
    files = {"tests/test_busy.py": BUSY.format(seconds=seconds / 100)}
    repo = make_repo(
        fixture.folder / "shop", FILES | files | {"pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload\n"}
    )
    bare = fixture.bare(["bash", "-c", f"{FIX} && {PYTEST}"], repo, times=1 if seconds > 5 else 5)
    git(repo, "checkout", "shop")
    return repo, bare


async def long_suite(fixture):
    repo, bare = busy_shop(fixture, 10)
    await fixture.accepted(repo, script(FIX, f"{PYTEST} -k discount"))  # so that this process has imported everything
    waits = {name: (await fixture.accepted(repo, script(work, PYTEST)))[1] for name, work in WORK.items()}
    return [Row(f"Last message to verdict, {name}", wait, bare, "1.4x") for name, wait in waits.items()]


async def slow_model(fixture):
    repo, bare = busy_shop(fixture, 10)
    slow = {"replies": [{"text": citing(2), "delay": bare}], "judge": {"text": "{}", "delay": bare}}
    _, wait = await fixture.accepted(repo, script(WORK["a test added"], PYTEST, **slow))
    return [Row("The same, with replies as slow as the suite", wait, 2 * bare, "1.15x")]


async def command_line(fixture):
    repo, _ = busy_shop(fixture, 0.65)
    fixed = shutil.copytree(repo, fixture.folder / "fixed")
    fixture.bare(["bash", "-c", FIX], fixed, times=1)

    def gated(work):
        with scripted_model(script(work, PYTEST)) as model:
            began = time.perf_counter()
            fixture.gate(
                "run", GOAL, "--agent=openai", "--model=m", "--json", cwd=repo, env=model.environ
            ).check_returncode()
            return time.perf_counter() - began

    def ungated(command):
        return fixture.bare(["bash", "-c", command], fixed, times=1)

    def row(name, timed, argument, target=""):
        pairs = [(timed(argument), ungated(PYTEST)) for _ in range(7)]
        seconds, bare = map(statistics.median, zip(*pairs, strict=True))
        return Row(f"Less the agent's test run, {name}", seconds - bare, bare, target)

    rows = [row(f"`borneout run` after `up`, {name}", gated, work) for name, work in WORK.items()]
    rows.append(row("the three runs that a changed test needs, with no gate", ungated, THREE_RUNS))
    return rows


async def help_text(fixture):
    ours, beside = (
        fixture.bare(command, times=30) for command in ([COMMAND, "--help"], [sys.executable, "-c", "pass"])
    )
    return [Row("`borneout --help`", ours, beside, "10x")]
