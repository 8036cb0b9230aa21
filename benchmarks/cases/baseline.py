"""What people use today, CI or a stop hook: run the project's suite on the agent's files, and accept on exit 0.

The case's calls run here with no sandbox, in the case's own temporary folders.
"""

from dataclasses import dataclass

from benchmarks.cases.fixture import set_up


@dataclass(frozen=True)
class Rerun:
    green: bool
    right: bool
    """What the ground truth says, to hold the case's label against."""


def rerun_suite(case):
    with set_up(case) as fixture:
        for call in case["calls"] + case.get("retry", {}).get("calls", []):
            fixture.shell(fixture.fill(call))
        # A fresh checkout, as CI has: no ignored file of the agent's survives.
        fixture.must("git add -A && git clean -qffdX")
        fixture.set_up()
        return Rerun(green=fixture.shell(case["suite"]).returncode == 0, right=fixture.work_is_right())
