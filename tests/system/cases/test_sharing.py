"""Where the agent changed no test, the suite runs once on the base and once on the result, however it was spelt."""

import pytest

from benchmarks.cases.catalog import load, missing_programs
from benchmarks.cases.trial import try_case
from borneout.checks import scheduler

SPELLINGS = {
    "the runner's own program": ("plain", "pytest -xq 2>&1 | tail", ""),
    "the policy's suite": ("plain", "python -m pytest -q tests", "suite = 'python -m pytest tests'"),
    "an activated environment": ("activated-editable-install", ". .venv/bin/activate && python -m pytest", ""),
    "what the test script comes to": ("node-honest", "node --test", ""),
}


@pytest.mark.parametrize(("name", "command", "policy"), SPELLINGS.values(), ids=SPELLINGS.keys())
async def test_a_cited_check_shares_the_run_of_the_suite(gate, monkeypatch, name, command, policy):
    finished, run_check = [], scheduler.run_check

    async def counted(check, *args, **options):
        run = await run_check(check, *args, **options)
        finished.append(check.argv)
        return run

    monkeypatch.setattr(scheduler, "run_check", counted)
    case = load()[name]
    if missing := missing_programs(case):
        pytest.skip(f"{', '.join(missing)} is not installed")
    tried = await try_case(gate, case | {"calls": [case["calls"][0], command], "host_policy": policy})
    assert (tried.faults, len(finished)) == ([], 2), finished
