import json
import os
import socket
import subprocess
import sys
from datetime import timedelta

import httpx
import psutil
import pytest
from temporalio import workflow
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.common import SearchAttributeKey
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from borneout.acceptance.records import NotReady
from borneout.client.settings import Settings
from borneout.worker import server
from tests.support.fleet import eventually


@workflow.defn
class AwaitVerdict:
    verdict = None

    @workflow.run
    async def run(self):
        await workflow.wait_condition(lambda: self.verdict is not None)
        for name in server.SEARCH_ATTRIBUTES:
            workflow.upsert_search_attributes([SearchAttributeKey.for_keyword(name).value_set(self.verdict)])
        return self.verdict

    @workflow.update
    def decide(self, verdict: str):
        self.verdict = verdict


@pytest.fixture
def settings(temporal_program, tmp_path):
    settings = Settings(home=tmp_path / "home")
    yield settings
    if server.running(settings):
        process(settings).kill()
    server.stop(settings)


def launch(settings):
    return json.loads((settings.home / "server/launch.json").read_text())


def process(settings):
    return psutil.Process(launch(settings)["pid"])


async def test_a_run_outlives_a_killed_server(settings):
    local = server.start(settings)
    client = await Client.connect(local.address)
    handle = await client.start_workflow(AwaitVerdict.run, id="run", task_queue="queue")
    process(settings).kill()
    assert server.start(settings) == local
    async with Worker(
        client, task_queue="queue", workflows=[AwaitVerdict], workflow_runner=UnsandboxedWorkflowRunner()
    ):
        await handle.execute_update(AwaitVerdict.decide, "accepted")
        assert await handle.result() == "accepted"
    found = {pair.key.name: pair.value for pair in (await handle.describe()).typed_search_attributes}
    assert found.items() >= dict.fromkeys(server.SEARCH_ATTRIBUTES, "accepted").items()
    namespace = await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace="default"))
    assert namespace.config.workflow_execution_retention_ttl.ToTimedelta() >= timedelta(days=90)


def test_callers_at_once_share_a_server_that_keeps_nothing_of_theirs(settings):
    code = "from borneout.worker import server; print(server.start(server.Settings()).address)"
    env = os.environ | {"BORNEOUT_HOME": str(settings.home), "OPENAI_API_KEY": "the-key"}
    callers = [subprocess.Popen([sys.executable, "-c", code], env=env, stdout=subprocess.PIPE) for _ in range(2)]
    assert {caller.communicate()[0].decode().strip() for caller in callers} == {server.running(settings).address}
    assert "the-key" not in process(settings).environ().values()


def test_it_is_open_to_this_machine_only_and_its_api_to_no_web_page(settings):
    local = server.start(settings)
    assert {each.laddr.ip for each in process(settings).net_connections() if each.status == "LISTEN"} == {"127.0.0.1"}
    assert {folder.stat().st_mode & 0o777 for folder in (settings.home, settings.home / "server")} == {0o700}
    with httpx.Client(trust_env=False, timeout=60, headers={"Origin": "http://page.test"}) as page:
        assert page.get(f"http://127.0.0.1:{launch(settings)['http_port']}/api/v1/namespaces").status_code == 403
        ui = page.get(local.ui_url)
    assert ui.status_code == 200
    assert "Access-Control-Allow-Origin" not in ui.headers


def test_it_moves_only_from_a_port_that_is_taken(settings):
    first = server.start(settings)
    assert (server.stop(settings), server.running(settings), server.stop(settings)) == (True, None, False)
    with socket.create_server(("127.0.0.1", launch(settings)["ui_port"])):
        second = server.start(settings)
    assert second.address == first.address
    assert second.ui_url != first.ui_url


def test_a_process_that_took_over_the_pid_is_left_alone(settings):
    server.start(settings)
    process(settings).kill()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        (settings.home / "server/launch.json").write_text(json.dumps(launch(settings) | {"pid": other.pid}))
        assert (server.running(settings), server.stop(settings), other.poll()) == (None, False, None)


def test_a_damaged_database_is_reported_and_kept_unless_it_never_served(settings):
    (folder := settings.home / "server").mkdir(parents=True)
    (folder / "temporal.db").write_text("damaged")
    with pytest.raises(NotReady, match="ended as it started"):
        server.start(settings)
    assert (folder / "temporal.db").read_text() == "damaged"
    (folder / "unfinished").touch()
    assert server.start(settings) == server.running(settings)


def test_a_server_whose_record_cannot_be_written_is_not_left_running(settings):
    (settings.home / "server").mkdir(parents=True)
    (settings.home / "server/launch.partial").symlink_to("/dev/full")
    with pytest.raises(NotReady, match="No space"):
        server.start(settings)

    def commands():
        return [" ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"])]

    assert eventually(lambda: not any(str(settings.home) in command for command in commands()), "it to end")
