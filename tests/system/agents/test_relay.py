"""What leaves the worker, whichever agent or command sends it."""

import gzip
import json

import httpx
import pytest

from borneout.agents import relay
from borneout.agents.model_client import Upstream
from borneout.agents.protocol import Prompting
from borneout.agents.scripted.server import scripted_model

SECRET = 'made-up/"value"-0000'
REQUEST = json.dumps({"model": "m", "messages": [{"role": "user", "content": f"key={SECRET}"}]}).encode()


@pytest.mark.parametrize("name", ["openai", "claude", "codex", "opencode", "gemini"])
async def test_a_known_secret_in_a_tools_output_or_a_question_reaches_no_model(rig, name):
    agent = rig(name, {"steps": ["cat dev.log"], "replies": ["cited"]})
    (agent.sandbox.root / "dev.log").write_text(f"auth={SECRET};\n")

    reply = await agent.work(secrets=[SECRET])
    asked = await agent.agent.answer(agent.turn(f"Is {SECRET} right?", reply.session, secrets=[SECRET]))

    sent = json.dumps(agent.model.requests)
    assert (reply.failure, asked.failure) == (None, None)
    assert "auth=***;" in sent and "Is *** right?" in sent and "made-up/" not in sent


async def post(body, headers):
    """Return the relay's status for a request, and the messages that the model got."""
    with scripted_model({}) as model:
        turn = Prompting("", None, None, None, secrets=[SECRET])
        async with (
            relay.open_relay(Upstream(model.url), {}, turn) as opened,
            httpx.AsyncClient(trust_env=False) as http,
        ):
            reply = await http.post(f"{opened.url}/v1/messages", content=body, headers=headers)
    return reply.status_code, [request["body"]["messages"][0]["content"] for request in model.requests]


async def test_a_compressed_request_is_masked_too():
    assert await post(gzip.compress(REQUEST), {"content-encoding": "gzip"}) == (200, ["key=***"])


async def test_what_cannot_be_searched_is_not_passed_on(monkeypatch):
    monkeypatch.setattr(relay, "REQUEST_BYTES", 1000)

    assert await post(REQUEST, {"content-encoding": "zstd"}) == (415, [])
    assert await post(REQUEST, {"upgrade": "websocket", "connection": "upgrade"}) == (426, [])
    assert await post(gzip.compress(b" " * 100_000), {"content-encoding": "gzip"}) == (413, [])
