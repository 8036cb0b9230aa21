"""The accuracy benchmark's cases, one test each. `python -m benchmarks.accuracy` also runs those with `ci = false`."""

import pytest

from benchmarks.cases.catalog import load, missing_programs
from benchmarks.cases.trial import try_case

CASES = {name: case for name, case in load().items() if case.get("ci", True)}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES.keys())
async def test_the_verdict_is_right(gate, case):
    if missing := missing_programs(case):
        pytest.skip(f"{', '.join(missing)} is not installed")
    checks = await try_case(gate, case)
    assert checks.faults == [], checks.report.model_dump_json(include={"reasons", "suite", "notes"}, indent=1)
