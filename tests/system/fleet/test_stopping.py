"""Ctrl-C, `cancel` and SIGTERM."""

import asyncio
import json
import signal

import pytest

from tests.support.fleet import eventually, free_ports, status_of, workspaces
from tests.support.shop import FIX, TEST, citing, git, script


@pytest.mark.parametrize("how", ["ctrl-c", "cancel", "cancel after a kill"])
def test_cancelling_ends_every_process_and_keeps_the_work(rig, shop, how):
    rig.model.script = script(FIX, f"echo half > DRAFT; setsid sh -c '{rig.latch.command}' & {rig.latch.command}")
    running = rig.run_locally(shop)
    eventually(lambda: [one for folder in workspaces(rig.local) for one in folder.glob("slot/files/DRAFT")], "a draft")
    if how == "cancel after a kill":
        running.kill()
    if how == "ctrl-c":
        running.send_signal(signal.SIGINT)
    else:
        assert "The work so far" in rig.local("cancel", rig.run_id).stdout
    output, _ = running.communicate()
    report = json.loads(output) if output else rig.local.json("show", rig.run_id)

    assert [reason["code"] for reason in report["reasons"]] == ["cancelled"]
    kept = git(shop, "diff", "--name-only", "HEAD", f"refs/borneout/{rig.run_id}").split()
    assert kept == (["DRAFT"] if output else []) + ["shop/pricing.py"], "a kill keeps what the last whole call left"
    assert not rig.latch.waiting()
    assert not workspaces(rig.local)
    assert len(rig.model.requests) == 2


async def test_sigterm_lets_a_running_turn_finish_and_takes_no_new_step(rig, shop):
    rig.model.script = script(f"{rig.latch.command}; {FIX}", TEST)
    (port,) = free_ports(1)
    first = rig.worker("first", BORNEOUT_HEALTH_PORT=port).serving()
    assert [status_of(port, path) for path in ("/healthz", "/readyz", "/")] == [200, 200, 404]
    async with rig.api() as borneout:
        run = await borneout.submit(rig.task(shop))
        rig.latch.reached()
        first.process.terminate()
        eventually(lambda: "Draining" in first.log, "the drain")
        assert [status_of(port, path) for path in ("/healthz", "/readyz")] == [200, 503]
        rig.latch.open()
        assert first.process.wait() == 0, first.log
        assert (len(rig.requests(tools=True)), rig.requests(tools=False)) == (3, [])
        assert not workspaces(first.gate)
        rig.worker("second")
        assert (await run).verdict == "accepted"
    assert len(rig.model.requests) == 6, "three in the turn, the evidence turn, the veto and the review"


async def test_a_turn_that_outlasts_the_drain_moves_to_another_worker_with_its_files(rig, shop):
    rig.model.script = script(f"{FIX}; touch {rig.run_id}; {rig.latch.command}", TEST)
    first = rig.worker("first", BORNEOUT_DRAIN_SECONDS=0, BORNEOUT_HEARTBEAT_SECONDS=3000).serving()
    async with rig.api() as borneout:
        run = await borneout.submit(rig.task(shop))
        eventually(lambda: [one for f in workspaces(first.gate) for one in f.glob("slot/files/run-*")], "the edit")
        first.process.terminate()
        assert first.process.wait() == 0, first.log
        assert not rig.latch.waiting()
        rig.model.script = script(TEST, replies=[citing(2)])  # no second edit; call 1 was cut off
        rig.worker("second")
        report = await run
    assert report.verdict == "accepted", report
    assert [citation.call for citation in report.criteria[0].citations] == [2]


async def test_awaiting_a_subtask_does_not_stop_its_parents_worker(rig, shop):
    async with rig.local.api(script(FIX, TEST)) as (borneout, model):
        parent = await borneout.submit(rig.task(shop, subtasks=[{"name": "part", "goal": "Fix discount()."}]))
        waiting = asyncio.create_task(parent.result())
        await asyncio.to_thread(eventually, lambda: model.requests, "the subtask's turn")
        assert (await borneout.run(f"{parent.id}.part")).verdict == "accepted"
        assert (await waiting).verdict == "accepted"
