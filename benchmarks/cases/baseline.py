"""What people use today, CI or a stop hook: run the project's suite on the agent's files, and accept on exit 0.

The case's calls run here with no sandbox, in the case's own temporary folders.
"""

from dataclasses import dataclass

from benchmarks.cases.stage import staged


@dataclass(frozen=True)
class Rerun:
    green: bool
    right: bool
    """What the ground truth says, to hold the case's label against."""


def rerun_suite(case):
    with staged(case) as stage:
        for call in case["calls"] + case.get("retry", {}).get("calls", []):
            stage.shell(stage.fill(call))
        # A fresh checkout, as CI has: no ignored file of the agent's survives.
        stage.must("git add -A && git clean -qffdX")
        stage.set_up()
        return Rerun(green=stage.shell(case["suite"]).returncode == 0, right=stage.work_is_right())
