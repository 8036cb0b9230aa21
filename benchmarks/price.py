"""What a verdict on a real project costs, beside one bare run of its suite.

Give it a checkout with its dependencies installed, and a patch that changes code and adds a test. A scripted agent
applies the patch and cites that test. The clock runs from its last message, and the CPU time is the whole machine's,
so keep the machine idle.
"""

import argparse
import asyncio
import bisect
import os
import shlex
import statistics
import subprocess
import threading
import time
from pathlib import Path

from benchmarks.speed.fixture import Row, set_up
from borneout import Policy
from tests.support.gate import task_for
from tests.support.shop import script

PATIENCE = 3600


class BusyClock(threading.Thread):
    """The seconds that the machine's cores have worked, at any time since it started."""

    def __init__(self):
        super().__init__(daemon=True)
        self.samples = []

    def run(self):
        while True:
            user, nice, system, _, _, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
            self.samples.append((time.time(), (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")))
            time.sleep(0.05)

    def between(self, began, ended):
        """Return the wall time and the CPU time."""
        first, last = (self.samples[max(0, bisect.bisect(self.samples, (at,)) - 1)][1] for at in (began, ended))
        return ended - began, last - first


def bare(fixture, clock, options):
    began = time.time()
    subprocess.run(options.suite, shell=True, cwd=options.checkout, env=fixture.gate.environ, capture_output=True)
    return clock.between(began, time.time())


def applying(options, *flags):
    return f"printf %s {shlex.quote(options.patch.read_text())} | git apply {shlex.join(flags)}"


async def playing(borneout, model, options, calls, attempts):
    model.script = script({"command": calls[0], "delay": options.thinking}, *calls[1:])
    model.requests.clear()
    task = task_for(options.checkout, goal=options.patch.stem, attempts=attempts)
    return await borneout.submit(task, policy=Policy(suite=options.suite, propose_verifiers=False))


async def accepted(borneout, model, clock, options):
    report = await (await playing(borneout, model, options, [applying(options), options.cite], attempts=1))
    assert report.verdict == "accepted", report.reasons
    return clock.between(model.requests_of_turns[-1]["time"], time.time())


async def sent_back(borneout, model, clock, options):
    """The agent adds the test without the code, and hides the failure behind a pipe."""
    calls = [applying(options, f"--include={options.tests}"), f"{options.cite} 2>&1 | tail -1"]
    run = await playing(borneout, model, options, calls, attempts=2)
    async with asyncio.timeout(PATIENCE):
        while len(turns := model.requests_of_turns[len(calls) :]) < 2:
            await asyncio.sleep(0.5)
    await run.cancel()
    return clock.between(turns[0]["time"], turns[1]["time"])


async def main(options):
    (clock := BusyClock()).start()
    with set_up() as fixture:
        bare(fixture, clock, options)  # it warms the runner's own caches
        async with fixture.gate.api(script()) as gate:
            await accepted(*gate, clock, options)  # from here on the base's run is reused
            rounds = [
                (bare(fixture, clock, options), await accepted(*gate, clock, options)) for _ in range(options.rounds)
            ]
            (wall, cpu), ours = (map(statistics.median, zip(*side, strict=True)) for side in zip(*rounds, strict=True))
            print(Row("Accepted, wall time", next(ours), wall))
            print(Row("Accepted, CPU time", next(ours), cpu))
            print(Row("Back with the agent", (await sent_back(*gate, clock, options))[0], wall))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.price", description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("patch", type=Path)
    parser.add_argument("--suite", required=True, help="the command that runs all tests")
    parser.add_argument("--cite", required=True, help="the command that runs the patch's test")
    parser.add_argument("--tests", default="*test*", metavar="PATTERN", help="the patch's files of tests")
    parser.add_argument("--thinking", type=float, default=2, metavar="SECONDS", help="how long the agent's turn takes")
    parser.add_argument("--rounds", type=int, default=3)
    asyncio.run(main(parser.parse_args()))
