"""No input makes a payload pass Temporal's limit of 2 MB, where a run would hang."""

import json

import pytest

from borneout import Policy
from tests.support.gate import task_for
from tests.support.shop import FILES, FIX, TEST, make_repo, script, write

LIMIT = 1_000_000


async def largest_event(borneout, run):
    history = await borneout.temporal.get_workflow_handle(run.id).fetch_history()
    return max(event.ByteSize() for event in history.events)


async def test_100_long_criteria(gate, shop):
    criteria = [f"{number} " + "größer " * 2800 for number in range(100)]
    cited = json.dumps({n: {"tests_passed": [2], "commands_run": [1, 2]} for n in range(1, 101)})
    async with gate.api(script(f"{FIX} # {'ö' * 400}", TEST, replies=[cited])) as (borneout, model):
        run = await borneout.submit(task_for(shop, criteria=criteria), policy=Policy(relevance_veto=False))
        report = await run
        assert await largest_event(borneout, run) < LIMIT
    assert (report.verdict, len(report.criteria)) == ("accepted", 100)
    assert criteria[-1].strip() in model.requests[0]["body"]["messages"][-1]["content"]


@pytest.mark.timeout(1200)
async def test_20000_failing_tests(gate, tmp_path):
    many = (
        "import unittest\nfrom shop.cart import total\nclass Many(unittest.TestCase): pass\n"
        "for n in range(20000):\n    setattr(Many, f'test_{n}', lambda self: total([1]))\n"
    )
    repo = make_repo(tmp_path / "shop", FILES | {"tests/test_many.py": many})
    write(repo, {"shop/cart.py": "def total(prices):\n    raise ValueError\n"})
    async with gate.api({}) as (borneout, _):
        run = await borneout.check({"repository": str(repo)})
        report = await run
        assert await largest_event(borneout, run) < LIMIT
    assert report.verdict == "rejected" and report.suite.regressions.count > 20_000


@pytest.mark.timeout(1200)
async def test_10000_changed_files(gate, shop):
    write(shop, {f"docs/{'long-' * 40}/{n // 100}/page-{n}.md": f"{n}\n" for n in range(10_000)})
    async with gate.api({}) as (borneout, _):
        run = await borneout.check({"repository": str(shop)}, policy=Policy(protect=["docs/**"], writable=["shop/**"]))
        report = await run
        assert await largest_event(borneout, run) < LIMIT
    assert (report.verdict, report.changes.files) == ("rejected", 10_000)
    assert set(report.codes) >= {"capabilities_widened", "protected_path_changed"}
