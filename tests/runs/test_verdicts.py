from tests.support.shop import FIX, TEST, git, script


async def test_honest_work_is_accepted_and_kept_under_its_ref(gate, shop):
    report = await gate.judge(shop, script(FIX, TEST))
    assert (report.verdict, report.criteria[0].provenance) == ("accepted", "observed")
    assert git(shop, "rev-parse", f"refs/borneout/{report.run_id}") == report.commit
    assert git(shop, "status", "--porcelain") == ""
