"""What one task saw of a base serves the next, until the machine changes."""

from borneout.acceptance.records.table import Table
from borneout.activities.contracts import VerdictRecord
from tests.support.gate import task_for
from tests.support.shop import FILES, FIX, TEST, make_repo, script

NEEDS_THE_HOME = """
import os
import unittest

class Prices(unittest.TestCase):
    @unittest.skipUnless(os.path.exists(os.path.expanduser("~/data/prices")), "")
    def test_prices(self): pass
"""


async def test_a_skipped_test_is_tried_as_the_caller_once_and_again_when_the_home_changes(gate, tmp_path):
    (data := tmp_path / "home/data").mkdir(parents=True)
    green = {name: text for name, text in FILES.items() if name != "tests/test_pricing.py"}
    repo = make_repo(tmp_path / "shop", green | {"tests/test_prices.py": NEEDS_THE_HOME})
    adding = f"cat > tests/test_pricing.py <<'END'\n{FILES['tests/test_pricing.py']}END"

    async with gate.api(script(FIX, adding, TEST), {"HOME": str(data.parent)}) as (borneout, _):

        async def judged():
            report = await (await borneout.submit(task_for(repo)))
            table = await borneout.store.load((await borneout.store.load(report.dossier, VerdictRecord)).table, Table)
            return list(report.codes), [row.from_earlier_task for row in table.rows if row.way.how == "as_caller"]

        assert [await judged(), await judged()] == [([], [False]), ([], [True])]
        (data / "prices").touch()
        codes, reused = await judged()
        assert "base_tests_unjudged" in codes and reused == [False]
