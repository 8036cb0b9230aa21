import asyncio
import base64
import json
from dataclasses import replace

import pytest
from temporalio.client import Client
from temporalio.converter import DataConverter, PayloadCodec
from temporalio.worker import Worker

from borneout import Policy, Refusal
from borneout.client import connect
from borneout.client.settings import Settings
from borneout.worker.plugin import BorneoutPlugin
from borneout.worker.programs import temporal_cli
from tests.support.gate import task_for
from tests.support.shop import FIX, TEST, script
from tests.system.supervising.parts import faults

POLICY = Policy(verifiers=[{"name": "hosts", "run": "true"}])


def address_of(borneout):
    return borneout.temporal.service_client.config.target_host


async def execute(address, kind, *inputs):
    """Through Temporal's own command line, as a client in any language would."""
    flags = ["--address", address, "--type", kind, "--task-queue", "theirs", "--output", "json"]
    flags += ["--no-json-shorthand-payloads"]  # the shorthand prints an empty list as null
    flags += [word for one in inputs for word in ("--input", json.dumps(one))]
    process = await asyncio.create_subprocess_exec(
        temporal_cli(Settings()), "workflow", "execute", *flags, stdout=asyncio.subprocess.PIPE
    )
    ended = json.loads((await process.communicate())[0])["closeEvent"]["workflowExecutionCompletedEventAttributes"]
    return json.loads(base64.b64decode(ended["result"]["payloads"][0]["data"]))


async def test_plain_json_starts_a_run_on_a_worker_with_the_plugin(gate, shop):
    async with gate.api(script(FIX, TEST)) as (local, _):
        address = address_of(local)
        client = await Client.connect(address, plugins=[BorneoutPlugin(POLICY)])
        async with Worker(client, task_queue="theirs"):
            report = await execute(address, "Borneout", task_for(shop))
            malformed = [(), ("Fix it.",), ({"gaol": "Fix it."},), ({"goal": "Fix it."},), (task_for(shop), 2)]
            refused = [await execute(address, "Borneout", *inputs) for inputs in malformed]
            refused += [await execute(address, "BorneoutEnvelope", *inputs) for inputs in [(), ({"envelope": 1},)]]
            looser = await execute(address, "Borneout", task_for(shop, policy={"verifiers": []}))
            remote = await connect(client, task_queue="theirs")
            callers = await (await remote.submit(task_for(shop), policy=Policy(network=True)))
    assert (report["verdict"], [one["name"] for one in report["verifiers"]]) == ("accepted", ["hosts"])
    assert [(one["verdict"], one["reasons"][0]["code"]) for one in refused] == [("refused", "bad_input")] * 7
    assert "Did you mean `goal`?" in refused[2]["reasons"][0]["message"]
    assert looser["reasons"][0]["code"] == callers.codes[0] == "policy_weakened"
    assert faults("report", report) == faults("report", looser) == []


class Codec(PayloadCodec):
    async def encode(self, payloads):
        return list(payloads)

    async def decode(self, payloads):
        return list(payloads)


async def test_the_plugin_keeps_a_codec_and_belongs_on_the_client(gate):
    async with gate.api({}) as (local, _):
        theirs = replace(DataConverter.default, payload_codec=Codec())
        client = await Client.connect(address_of(local), data_converter=theirs, plugins=[BorneoutPlugin()])
        assert client.data_converter.payload_codec is theirs.payload_codec
        with pytest.raises(Refusal, match=r"Give the plugin to `Client\.connect`"):
            Worker(await Client.connect(address_of(local)), task_queue="theirs", plugins=[BorneoutPlugin()])
