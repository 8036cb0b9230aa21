"""Workers and clients that share nothing but Temporal and the store."""

import asyncio
import json

from borneout.acceptance import Policy
from borneout.activities.artifact_owners import hold
from borneout.activities.contracts import Progress
from borneout.system.folders import remove
from tests.support.fleet import eventually, git_server, home_of
from tests.support.shop import FILES, FIX, TEST, git, make_repo, script, write

SETUP = "mkdir deps && cat /proc/sys/kernel/random/uuid > deps/stamp"


async def test_a_revision_of_a_url_goes_through_s3_to_a_client_that_applies_it(rig, bucket):
    origin = make_repo(rig.folder / "origin" / "shop")
    git(origin, "tag", "v1")
    git(origin, "rm", "-qr", "tests")
    git(origin, "commit", "-qm", "later")
    rig.shared |= bucket
    agents, checks = rig.worker("agents", BORNEOUT_CHECK_SLOTS=0), rig.worker("checks", BORNEOUT_AGENT_SLOTS=0)
    with git_server(origin) as url:
        async with rig.api() as borneout:
            agents.serving(), checks.serving()
            report = await (await borneout.submit(rig.task(url, revision="v1")))
            unknown = await (await borneout.submit(rig.task(url, revision="v2")))
            events = (await borneout.temporal.get_workflow_handle(report.run_id).fetch_history()).events
        git(rig.folder, "clone", "-q", "--branch", "v1", url, "clone")
    assert (report.verdict, report.base) == ("accepted", git(origin, "rev-parse", "v1")), report
    assert unknown.verdict == "refused" and "no revision 'v2'" in unknown.reasons[0].message
    names = {event.event_id: event.activity_task_scheduled_event_attributes.activity_type.name for event in events}
    started = [event.activity_task_started_event_attributes for event in events]
    pids = {names[one.scheduled_event_id]: int(one.identity.partition("@")[0]) for one in started if one.identity}
    assert pids["primary_turn"] == pids["evidence_turn"] == agents.process.pid
    assert pids["first_look"] == pids["all_checks"] == checks.process.pid

    for worker in (agents, checks):
        worker.kill()
        remove(home_of(worker.gate))
    applied = rig.client("apply", report.run_id, cwd=rig.folder / "clone")
    assert applied.returncode == 0, applied.stderr
    assert git(rig.folder / "clone", "status", "--short") == "M shop/pricing.py"

    async with rig.api() as borneout:
        await hold(borneout.store, "forgotten", borneout.temporal, "forgotten")
        await borneout.put_source("forgotten", b"its evidence")
        freed = rig.client.json("gc", "--older-than", 0)["freed"]
        assert [one["name"] for one in freed if one["kind"] == "artifacts of"] == ["forgotten"]
        assert not await borneout.store.holdings("forgotten")
        assert await borneout.store.holdings(report.run_id)

    locked_out = rig.worker("locked-out", AWS_SECRET_ACCESS_KEY="not-the-key")
    assert locked_out.process.wait() == 2
    assert "The artifact store cannot be written" in locked_out.log


async def test_setup_runs_on_the_base_once_for_the_same_inputs(rig):
    files = FILES | {".gitignore": "deps/\n", "requirements.txt": "", "borneout.toml": f'setup = "{SETUP}"'}
    origin = make_repo(rig.folder / "origin" / "shop", files)
    rig.model.script = script(f"{FIX}; cp deps/stamp STAMP", f"test -e deps/stamp && {TEST}")
    worker, stamps = rig.worker().serving(), []
    with git_server(origin) as url:
        async with rig.api() as borneout:
            for changed in ("README", "NEWS", "requirements.txt"):
                write(origin, {changed: "# changed\n"})
                git(origin, "add", "-A")
                git(origin, "commit", "-qm", changed)
                report = await (await borneout.submit(rig.task(url, revision="HEAD")))
                assert (report.verdict, report.base) == ("accepted", git(origin, "rev-parse", "HEAD")), report
                (mirror,) = home_of(worker.gate).glob("repositories/*/mirror")
                stamps.append(git(mirror, "show", f"{report.commit}:STAMP"))
    assert stamps[0] == stamps[1] != stamps[2]


async def test_the_hosts_policy_binds_every_caller(rig, shop):
    other = make_repo(rig.folder / "other")
    rig.worker(policy={"repositories": [str(shop)], "agents": ["openai"], "network": False}).serving()
    refusals = {
        "`repositories`": (rig.task(other), None),
        "`agents`": (rig.task(shop, agent="claude"), None),
        "network": (rig.task(shop), Policy(network=True)),
        "relevance_veto": (rig.task(shop), Policy(relevance_veto=False)),
    }
    async with rig.api() as borneout:
        for key, (task, policy) in refusals.items():
            report = await (await borneout.submit(task, policy=policy))
            assert (report.verdict, report.codes) == ("refused", ("policy_weakened",)), report
            assert key in report.reasons[0].message
    assert not rig.model.requests

    stricter = rig.toml("stricter", {"verifiers": [{"name": "mine", "run": "false"}]})
    report = rig.client.json("run", "--task", rig.toml("task", rig.task(shop)), "--policy", stricter)
    assert [reason["code"] for reason in report["reasons"]] == ["verifier_failed"]


async def test_a_full_agent_slot_holds_up_turns_and_no_checks(rig, shop):
    rig.model.script = script(f"{rig.latch.command}; {FIX}", TEST)
    rig.worker(BORNEOUT_AGENT_SLOTS=1).serving()
    async with rig.api() as borneout:
        first = await borneout.submit(rig.task(shop))
        rig.latch.reached()
        second = await borneout.submit(rig.task(shop), id=rig.run_id)
        await asyncio.to_thread(eventually, lambda: rig.notes("checks/*"), "the second run's suite on the base")
        assert len(rig.model.requests) == 1, json.dumps(rig.model.requests)
        assert Progress(step="primary_turn") in (await second.status()).steps
        rig.latch.open()
        assert [(await run).verdict for run in (first, second)] == ["accepted", "accepted"]
