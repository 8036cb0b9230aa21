"""SIGKILL, at chosen points. `test_benchmarks` has the random ones."""

import asyncio
import json
import subprocess

import pytest

from borneout.acceptance.records.base import NotReady
from borneout.agents.registry import agent_named
from borneout.client.kept import UnknownRun
from borneout.system.processes import MAKER, own_mark
from borneout.system.scratch import scratch_folder, sweep
from borneout.worker.local import server
from tests.support.fleet import PATIENCE, eventually, workspaces
from tests.support.shop import FIX, TEST, citing, git, script

ONCE = f"{FIX}; echo once >> CHANGES"
NEVER = 3000


def needs(agent, rig):
    try:
        agent_named(agent, rig.local.environ).ready("any")
    except NotReady as lack:
        pytest.skip(str(lack))


def report_of(process):
    output, said = process.communicate()
    assert output, said
    return json.loads(output)


def kill(process):
    process.kill()
    process.wait()


@pytest.mark.parametrize("agent", ["openai", "claude", "codex"])
def test_an_interrupted_turn_goes_on_and_an_interrupted_question_is_asked_again(rig, shop, agent):
    needs(agent, rig)
    rig.model.script = script(ONCE, {"command": TEST, "delay": NEVER})
    running = rig.run_locally(shop, agent=agent)
    eventually(lambda: len(rig.requests(tools=True)) == 2 and rig.notes("checkpoint-1"), "the second request")
    kill(running)

    rig.model.script = script(ONCE, TEST, replies=[{"text": "", "delay": NEVER}])
    waiting = rig.start("wait", rig.run_id)
    eventually(rig.evidence_requests, "the evidence turn")
    frozen = git(shop, "rev-parse", f"refs/borneout/{rig.run_id}")
    kill(waiting)

    rig.model.script = script(ONCE, TEST, replies=[citing(2)])
    report = report_of(rig.start("wait", rig.run_id))
    assert (report["verdict"], report["commit"]) == ("accepted", frozen), report
    assert git(shop, "show", f"{frozen}:CHANGES") == "once"
    assert len(rig.requests(tools=True)) == 4, "two calls and the last word, and the request that was cut off"
    assert len(rig.evidence_requests()) == 2, "the one that was cut off, and the one that was answered"
    assert not workspaces(rig.local)


def test_a_check_that_loses_its_worker_on_every_try_is_an_error_and_can_be_checked_again(rig, shop):
    running, tries = rig.run_locally(shop, latched=True), 0
    while eventually(lambda: rig.latch.waiting() or running.poll() is not None, "a try") and running.poll() is None:  # noqa: B023
        asyncio.run(rig.until_only_the_verifier_is_at_work())
        kill(running)
        eventually(lambda: not rig.latch.waiting(), "the check to die with its worker")
        running, tries = rig.start("wait", rig.run_id), tries + 1
    report = report_of(running)
    assert (tries, report["verdict"], report["verifiers"][0]["outcome"]) == (5, "error", "error"), report
    assert [reason["code"] for reason in report["reasons"]] == ["verifier_error"]

    rig.latch.open()
    assert report_of(rig.start("recheck", rig.run_id))["verdict"] == "accepted"
    assert len(rig.requests(tools=True)) == 3
    assert not workspaces(rig.local)


def test_a_local_run_brings_its_server_back(rig, shop):
    rig.model.script = script(f"{rig.latch.command}; {ONCE}", TEST)
    running = rig.run_locally(shop)
    rig.latch.reached()
    assert rig.temporal.kill()
    rig.latch.open()
    assert report_of(running)["verdict"] == "accepted"
    assert len(rig.model.requests) == 6, "three in the turn, the evidence turn, the veto and the review"


async def test_a_client_that_hosts_no_run_brings_its_server_back_unless_that_was_stopped(rig):
    async with rig.local.api(script()) as (borneout, _):
        assert rig.temporal.kill()
        with pytest.raises(UnknownRun):
            await asyncio.wait_for(borneout.run(rig.run_id).describe(), PATIENCE)
        await asyncio.to_thread(rig.local, "down")
        await asyncio.sleep(3)
        assert rig.temporal.process is None


async def test_a_server_that_dies_just_before_a_client_connects_is_brought_back(rig, monkeypatch):
    start = server.start

    def start_and_kill(settings):
        monkeypatch.setattr(server, "start", start)
        local = start(settings)
        assert rig.temporal.kill()
        eventually(lambda: rig.temporal.process is None, "the server to die")
        return local

    monkeypatch.setattr(server, "start", start_and_kill)
    async with rig.local.api(script()) as (borneout, _):
        with pytest.raises(UnknownRun):
            await borneout.run(rig.run_id).describe()


async def test_a_turn_that_ended_unknown_to_temporal_is_not_taken_again(rig, shop):
    needs("codex", rig)  # which would call the model again if its finished session were resumed
    rig.model.script = script(f"{rig.latch.command}; {ONCE}", TEST)
    first = rig.worker("first", BORNEOUT_HEARTBEAT_SECONDS=8).serving()
    async with rig.api() as borneout:
        run = await borneout.submit(rig.task(shop, agent="codex"), id=rig.run_id)
        rig.latch.reached()
        rig.temporal.kill()
        rig.latch.open()
        eventually(lambda: rig.notes("turn-1"), "the turn's end")
        first.kill()
        rig.temporal.start()
        rig.worker("second")
        report = await run
    assert report.verdict == "accepted", report
    assert len(rig.requests(tools=True)) == 3


def test_a_sandbox_that_outlived_its_worker_is_swept_up_with_its_folder(bwrap, tmp_path):
    def sandbox_of(mark):
        argv = [bwrap, "--ro-bind", "/", "/", "--unshare-all", "--die-with-parent", "/bin/sh", "-c", "echo; read _"]
        process = subprocess.Popen(argv, env={MAKER: mark}, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        process.stdout.readline()
        return process

    dead = f"{own_mark()}0"  # this process's id, with another's time of birth
    (tmp_path / "work" / f"{dead}-left").mkdir(parents=True)
    with scratch_folder(tmp_path) as mine, sandbox_of(dead) as orphan, sandbox_of(own_mark()) as living:
        assert sweep(tmp_path) == 1
        assert (orphan.wait(), living.poll()) == (-9, None)
        assert list((tmp_path / "work").iterdir()) == [mine]
