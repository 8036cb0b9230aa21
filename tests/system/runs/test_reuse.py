"""What one task saw of a base serves the next, but for what it saw with the caller's home."""

from borneout.acceptance.records.table import Table
from borneout.activities.contracts import VerdictRecord
from borneout.checks.scheduler import Scheduler
from tests.support.gate import task_for
from tests.support.shop import FILES, FIX, TEST, make_repo, script

NEEDS_THE_HOME = """
import os
import unittest

class Prices(unittest.TestCase):
    @unittest.skipUnless(os.path.exists(os.path.expanduser("~/.config/shop/prices")), "")
    def test_prices(self): pass
"""


async def test_each_task_tries_a_skipped_test_as_the_caller_once(gate, tmp_path, monkeypatch):
    (data := tmp_path / "home/.config/shop").mkdir(parents=True)
    green = {name: text for name, text in FILES.items() if name != "tests/test_pricing.py"}
    repo = make_repo(tmp_path / "shop", green | {"tests/test_prices.py": NEEDS_THE_HOME})
    adding = f"cat > tests/test_pricing.py <<'END'\n{FILES['tests/test_pricing.py']}END"
    jobs, run_in_a_slot = [], Scheduler._run_in_a_slot
    monkeypatch.setattr(Scheduler, "_run_in_a_slot", lambda *given: jobs.append(given[1]) or run_in_a_slot(*given))
    calls = script({"command": FIX, "delay": 1}, adding, TEST)

    async with gate.api(calls, {"HOME": str(tmp_path / "home")}) as (borneout, _):

        async def judged():
            jobs.clear()
            report = await (await borneout.submit(task_for(repo)))
            table = await borneout.store.load((await borneout.store.load(report.dossier, VerdictRecord)).table, Table)
            assert sum(job.as_caller for job in jobs) == 1
            return list(report.codes), [row.way.how for row in table.rows if row.from_earlier_task]

        assert (await judged())[0] == []
        (data / "prices").touch()
        codes, reused = await judged()
        assert "base_tests_unjudged" in codes and "as_caller" not in reused
