"""Local runs that nobody waits for: the standing worker, `--detach`, `down` and notices."""

import asyncio
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import psutil
import pytest

import borneout
from borneout.agents.scripted.server import KEY
from borneout.client.connection import temporal_client
from borneout.worker.local.detached import detached_work
from tests.support.fleet import PATIENCE, eventually, home_of, kill_detached, processes_with
from tests.support.gate import decoded
from tests.support.shop import FIX, TEST, git, script, write

FIXED = {"shop/pricing.py": "def discount(price, percent):\n    return price - price * percent / 100\n"}


def waiting_run(rig, shop, **policy):
    """Leave a run waiting for approval, with its command gone."""
    write(shop, FIXED)
    file = rig.toml("policy", {"protect": ["shop/**"], **policy})
    report = rig.local.json("check", "--repo", shop, "--policy", file, "--id", rig.run_id)
    assert report["verdict"] == "needs_approval", report
    return report


def standing_worker(rig):
    children = rig.temporal.process.children()
    return next((child for child in children if "borneout.worker.local.standing" in child.cmdline()), None)


async def test_an_approval_needs_no_command_even_after_down_and_up(rig, shop):
    report = waiting_run(rig, shop)
    assert f"again after `borneout up`: {rig.run_id}." in rig.local("down").stdout
    assert rig.local("up").returncode == 0
    run = await rig.handle()
    await asyncio.wait_for(run.execute_update("approve", {"by": "ann"}), PATIENCE)
    assert (await run.result()).verdict == "accepted"
    assert KEY in rig.local.environ.values()
    assert KEY not in standing_worker(rig).environ().values()

    standing_worker(rig).kill()
    await asyncio.to_thread(httpx.get, report["trace_url"], trust_env=False, timeout=PATIENCE)
    assert await asyncio.wait_for(run.query("__temporal_workflow_metadata"), PATIENCE), "an ended run's page shows"


async def test_an_upgrade_replaces_the_standing_worker_and_a_denial_counts(rig, shop, tmp_path):
    waiting_run(rig, shop)
    before = eventually(lambda: standing_worker(rig), "the standing worker")
    upgraded = tmp_path / "upgraded"
    shutil.copytree(Path(borneout.__file__).parent, upgraded / "borneout")
    assert rig.local("list", env={"PYTHONPATH": str(upgraded)}).returncode == 0
    before.wait(PATIENCE)
    run = await rig.handle()
    await asyncio.wait_for(run.execute_update("deny", {"by": "ann"}), PATIENCE)
    assert (await run.result()).verdict == "rejected"
    assert standing_worker(rig).environ()["PYTHONPATH"] == str(upgraded)


class Webhook(BaseHTTPRequestHandler):
    """It is down for the first request."""

    def do_POST(self):
        self.server.heard.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(503 if len(self.server.heard) == 1 else 204)
        self.end_headers()

    def log_message(self, *_):
        """Keep standard error quiet."""


@pytest.fixture
def webhook():
    with ThreadingHTTPServer(("127.0.0.1", 0), Webhook) as server:
        server.heard, server.url = [], f"http://127.0.0.1:{server.server_port}/hooks/private-part"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


async def test_an_approval_expires_with_no_command_and_the_host_is_told(rig, shop, webhook):
    told = rig.folder / "told"
    waiting_run(
        rig, shop, approval_timeout=5, notify={"webhook": webhook.url, "command": f"cat >>{told}; env >{told}.env"}
    )
    run = await rig.handle()
    assert "approval_expired" in (await asyncio.wait_for(run.result(), PATIENCE)).codes

    eventually(lambda: len(webhook.heard) >= 3 and told.read_text().count("\n") >= 2, "the notices")
    notices = {notice["event"]: notice for notice in webhook.heard}
    assert webhook.heard.count(webhook.heard[0]) >= 2, "the refused one came again"
    assert notices == {notice["event"]: notice for notice in map(json.loads, told.read_text().splitlines())}
    assert {event: (notice["run_id"], notice["needs_person"]) for event, notice in notices.items()} == {
        "run_needs_approval": (rig.run_id, True),
        "run_ended": (rig.run_id, False),
    }
    assert KEY not in Path(f"{told}.env").read_text()
    client = await temporal_client({"target_host": rig.temporal.address})
    for workflow_id in (rig.run_id, *(notice["id"] for notice in notices.values())):
        history = await client.get_workflow_handle(workflow_id).fetch_history()
        assert "private-part" not in decoded(history.to_json())


def detach(rig, shop, **keys):
    return rig.local("run", "--task", rig.toml("task", rig.task(shop, **keys)), "--id", rig.run_id, "--detach")


def test_a_detached_run_ends_by_itself_though_its_worker_is_killed(rig, shop):
    rig.model.script = script(f"{rig.latch.command}; {FIX}", TEST)
    done = detach(rig, shop)
    assert (done.returncode, done.stdout) == (0, f"{rig.run_id}\n"), done.stderr
    rig.latch.reached()
    assert kill_detached(rig.local) == 1
    rig.latch.open()
    eventually(lambda: not list((home_of(rig.local) / "detached").iterdir()), "the run to end")
    assert "/ 100" in git(shop, "show", f"refs/borneout/{rig.run_id}:shop/pricing.py")
    assert rig.local.json("show", rig.run_id)["verdict"] == "accepted"
    files = [file for file in home_of(rig.local).rglob("*") if file.is_file()]
    assert not [file for file in files if KEY.encode() in file.read_bytes()]


def test_a_detached_run_ends_by_itself_though_the_first_to_take_over_fails(rig, shop):
    rig.model.script = script(f"{rig.latch.command}; {FIX}", "false")
    queues = home_of(rig.local) / "queues"
    others = set(queues.glob("*.json"))
    detach(rig, shop, attempts=1)
    rig.latch.reached()
    (group,) = detached_work(home_of(rig.local))
    (shell,) = processes_with(str(home_of(rig.local) / "detached" / str(group)))
    (policy,) = set(queues.glob("*.json")) - others
    whole = policy.read_bytes()
    policy.write_text("unreadable for now")
    assert kill_detached(rig.local) == 1
    eventually(shell.children, "a command to take over")[0].wait(PATIENCE)
    policy.write_bytes(whole)
    rig.latch.open()
    eventually(lambda: not detached_work(home_of(rig.local)), "the run to end")
    assert rig.local.json("show", rig.run_id)["verdict"] == "rejected"


def test_down_names_detached_work_and_interrupts_it_only_when_forced(rig, shop):
    rig.model.script = script(f"{rig.latch.command}; {FIX}", TEST)
    detach(rig, shop)
    rig.latch.reached()
    refused = rig.local("down")
    assert (refused.returncode, rig.run_id in refused.stderr, bool(rig.temporal.process)) == (2, True, True)
    assert f"Interrupted, until `borneout wait ID`: {rig.run_id}." in rig.local("down", "--force").stdout
    eventually(lambda: not rig.latch.waiting(), "the agent's command to end")
    assert rig.temporal.process is None
    rig.latch.open()
    assert rig.local.json("wait", rig.run_id)["verdict"] == "accepted"


def test_a_refusal_is_printed_and_not_detached(rig, shop):
    done = detach(rig, shop, revision="no-such-branch")
    assert (done.returncode, done.stdout) == (2, "")
    assert "no-such-branch" in done.stderr
    assert not [
        process for process in psutil.process_iter(["cmdline"]) if rig.run_id in (process.info["cmdline"] or ())
    ]
