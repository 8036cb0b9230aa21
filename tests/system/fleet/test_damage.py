"""A full disk, and artifacts that are not what they were."""

import errno
import json
import os
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.fleet import eventually, free_ports, home_of, status_of, workspaces
from tests.support.gate import COMMAND
from tests.support.shop import FIX, TEST, script

OWN_DISK = 'mount -t tmpfs -o size=32m small "$BORNEOUT_HOME" && exec "$@"'


def fill(file):
    with pytest.raises(OSError) as full, file.open("wb", buffering=0) as filler:
        for _ in range(64):
            filler.write(bytes(2**20))
    assert full.value.errno == errno.ENOSPC


@pytest.fixture
def on_a_small_disk(tmp_path):
    """Runs a command with a tmpfs as its state folder, in a mount namespace that ends with it."""
    alone = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"]), "sh", "-c", OWN_DISK, "sh"]
    with suppress(FileNotFoundError):
        if (
            subprocess.run(
                [*alone, "true"], env={"PATH": os.environ["PATH"], "BORNEOUT_HOME": str(tmp_path)}
            ).returncode
            == 0
        ):
            return alone
    pytest.skip("`unshare` cannot mount a tmpfs here.")


async def test_a_check_on_a_full_disk_is_an_error_and_passes_once_there_is_room(rig, shop, on_a_small_disk):
    (port,) = free_ports(1)
    (rig.folder / "worker" / "state").mkdir(parents=True)
    worker = rig.worker(under=on_a_small_disk, BORNEOUT_HEALTH_PORT=port).serving()
    filler = Path(f"/proc/{worker.process.pid}/root{home_of(worker.gate)}/filler")
    task = rig.task(
        shop, policy={"verifiers": [{"name": "writes", "run": f"{rig.latch.command}; test -e {rig.latch.folder}/room"}]}
    )
    async with rig.api() as borneout:
        run = await borneout.submit(task, id=rig.run_id)
        rig.latch.reached()
        await rig.until_only_the_verifier_is_at_work()
        fill(filler)
        assert status_of(port, "/readyz") == 503
        rig.latch.open()
        report = await run
        assert (report.verdict, report.codes) == ("error", ("verifier_error",)), report
        assert "No space is left" in report.reasons[0].message

        filler.unlink()
        (rig.latch.folder / "room").touch()
        assert (await (await borneout.recheck(run.id))).verdict == "accepted"
    assert len(rig.requests(tools=True)) == 3


async def test_a_corrupt_or_missing_artifact_is_an_error_until_it_is_restored(rig, shop):
    worker = rig.worker().serving()
    async with rig.api() as borneout:
        for damage in (Path.unlink, lambda file: file.write_text("{}")):
            rig.run_id += "x"
            run = await borneout.submit(rig.task(shop, latched=True), id=rig.run_id)
            eventually(lambda: rig.notes("veto-1-1"), "the evidence")
            files = [file for file in (rig.store / "default" / run.id).iterdir() if file.is_file()]
            kept = {file: content for file in files if b'"provenance": "observed"' in (content := file.read_bytes())}
            assert kept
            for file in kept:
                damage(file)
            rig.latch.open()
            report = await run
            assert report.verdict == "error", report
            assert (await (await borneout.recheck(run.id))).verdict == "accepted"
            rig.latch.close()
    assert len(rig.requests(tools=True)) == 6
    eventually(lambda: not workspaces(worker.gate), "the workspaces to go")


async def test_a_result_whose_objects_are_corrupt_is_an_error_on_the_next_worker(rig, shop):
    first = rig.worker("first", BORNEOUT_DRAIN_SECONDS=0).serving()
    async with rig.api() as borneout:
        run = await borneout.submit(rig.task(shop, latched=True), id=rig.run_id)
        eventually(lambda: rig.notes("veto-1-1"), "the evidence")
        first.process.terminate()
        first.process.wait()
        files = [file for file in (rig.store / "default" / run.id).iterdir() if file.is_file()]
        packs = {file: content for file in files if (content := file.read_bytes()).startswith(b"PACK")}
        for file, content in packs.items():
            file.write_bytes(content[:-1])
        rig.latch.open()
        rig.worker("second")
        report = await run
        assert report.verdict == "error", report
        assert "is corrupt" in report.reasons[0].message

        for file, content in packs.items():
            file.write_bytes(content)
        assert (await (await borneout.recheck(run.id))).verdict == "accepted"
    assert len(rig.requests(tools=True)) == 3


def test_a_local_run_ends_in_error_when_its_server_shares_the_full_disk(rig, shop, on_a_small_disk):
    home = rig.folder / "small"
    home.mkdir()
    env = rig.local.environ | {"BORNEOUT_HOME": str(home)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": env, "text": True}
    with subprocess.Popen([*on_a_small_disk, "sh", "-c", "echo; read _"], **pipes) as disk:
        disk.stdout.readline()
        inside = ["nsenter", f"--target={disk.pid}", "--mount"]
        inside += [] if os.geteuid() == 0 else ["--user", "--preserve-credentials"]
        filler = Path(f"/proc/{disk.pid}/root{home}/filler")

        def start(*args):
            return subprocess.Popen([*inside, COMMAND, *map(str, args)], **pipes)

        def status_after(*args):
            command = start(*args, rig.run_id)
            command.communicate()
            return command.returncode

        rig.model.script = script(FIX, f"{rig.latch.command}; {TEST}")
        running = start("run", "--task", rig.toml("task", rig.task(shop)), "--id", rig.run_id, "--json")
        try:
            rig.latch.reached()
            fill(filler)
            rig.latch.open()
            report = json.loads(running.communicate()[0])
            assert report["verdict"] == "error", report
            assert "No space is left" in report["reasons"][0]["message"]
            filler.unlink()
            assert status_after("wait") == 0
        finally:
            running.kill()
            start("down").communicate()
