import asyncio

import pytest

from borneout import Policy, Refusal
from tests.support.gate import task_for
from tests.support.shop import FIX, TEST, git, script
from tests.system.supervising.parts import HANG, until


async def test_the_same_id_joins_and_never_pays_twice(gate, shop):
    async with gate.api(script(FIX, TEST)) as (borneout, model):
        runs = await asyncio.gather(*(borneout.submit(task_for(shop), id="api-once") for _ in range(2)))
        first, second = await asyncio.gather(*(run.result() for run in runs))
        later = await (await borneout.submit(task_for(shop), id="api-once"))
        for task, policy in [(task_for(shop, goal="Another."), None), (task_for(shop), Policy(require=()))]:
            with pytest.raises(Refusal, match="taken by another task"):
                await borneout.submit(task, id="api-once", policy=policy)
        status = await runs[0].status()
        with pytest.raises(Refusal, match="not waiting for approval: its verdict is accepted"):
            await runs[0].approve()
        with pytest.raises(Refusal, match="There is no run"):
            await borneout.run("api-nothing").status()
    assert first == second == later
    assert (status.state, status.verdict, status.repository) == ("finished", "accepted", str(shop))
    assert len(model.requests) == 7  # the plan, two calls and the last word, the evidence turn, the veto, the review


async def test_a_refused_run_gives_up_its_id_and_a_cancelled_one_keeps_its_work(gate, shop):
    async with gate.api({"steps": [FIX, HANG]}) as (borneout, model):
        refused = await (await borneout.submit(task_for(shop, policy={"network": True}), id="api-cancel"))
        run = await borneout.submit(task_for(shop), id="api-cancel")
        await until(lambda: len(model.requests) == 3)  # the plan, the fix, and the call that hangs
        status, early = await run.status(), await run.report()
        report = await run.cancel()
        assert await run.cancel() == report
    assert (refused.codes, report.codes) == (("policy_weakened",), ("cancelled",))
    assert (status.state, status.verdict, early) == ("running", None, None)
    assert "primary_turn" in [step.step for step in status.steps]
    assert git(shop, "show", "refs/borneout/api-cancel:shop/pricing.py").endswith("/ 100")


async def test_cancelling_at_once_pays_for_nothing(gate, shop):
    async with gate.api(script(FIX, TEST)) as (borneout, model):
        run = await borneout.submit(task_for(shop))
        await asyncio.sleep(0)
        report = await run.cancel()
    assert report.codes == ("cancelled",)
    assert not [request for request in model.requests if not request["tools"]]


async def test_approval_is_for_one_tree_and_is_recorded(gate, shop):
    async with gate.api(script(FIX, TEST)) as (borneout, _):
        run = await borneout.submit(task_for(shop), policy=Policy(protect=("shop/**",)))
        waiting, status = await run, await run.status()
        with pytest.raises(Refusal, match="Look at it again"):
            await run.approve(tree="0" * 40)
        report = await run.approve("Read it.", by="ada", tree=waiting.tree)
    assert (waiting.codes, status.state) == (("protected_path_changed",), "waiting")
    assert (report.verdict, report.approval.by, report.approval.tree) == ("accepted", "ada", waiting.tree)


async def test_a_task_that_a_model_wrote_cannot_have_a_folder_read(gate, shop, tmp_path):
    verifier = {"name": "peek", "run": "true", "files": str(tmp_path)}
    async with gate.api({}) as (borneout, _):
        with pytest.raises(Refusal, match="cannot name held-out `files`"):
            await borneout.submit(task_for(shop, policy={"verifiers": [verifier]}), by_model=True)
