"""The built-in agent, against servers and models that misbehave."""

import json
from functools import partial

import httpx
import pytest
from tenacity import AsyncRetrying

from borneout.agents import model_client
from borneout.agents.openai.completion import Completion, ToolCall
from borneout.agents.openai.conversation import Conversation
from borneout.agents.registry import session_messages
from borneout.agents.scripted.server import KEY


def said(**message):
    return httpx.Response(200, json={"choices": [{"message": message}]})


def called(*commands):
    functions = [{"name": "bash", "arguments": {"command": command}} for command in commands]
    return said(content=None, tool_calls=[{"id": "call_0", "function": function} for function in functions])


@pytest.fixture
def waits(monkeypatch):
    slept = []

    async def sleep(seconds):
        slept.append(seconds)

    monkeypatch.setattr(model_client, "AsyncRetrying", partial(AsyncRetrying, sleep=sleep))
    return slept


@pytest.fixture
def served(rig, monkeypatch, waits):
    """An agent whose server gives these responses in turn, and the last one ever after."""
    monkeypatch.setattr(model_client, "_servers_heard_from", set())

    def make(*responses):
        def respond(request):
            agent.requests.append(json.loads(request.content))
            response = responses[min(len(agent.requests), len(responses)) - 1]
            if isinstance(response, Exception):
                raise response
            return response

        agent = rig("openai", {})
        agent.requests = []
        monkeypatch.setattr(httpx, "AsyncClient", partial(httpx.AsyncClient, transport=httpx.MockTransport(respond)))
        return agent

    return make


TEXTS = {
    "null content": (said(content=None), ""),
    "list content": (said(content=[{"type": "thinking", "text": "hm"}, {"type": "text", "text": "ok"}]), "ok"),
    "reasoning fields": (said(content="ok", reasoning="hm", reasoning_content="hm"), "ok"),
    "a think block": (said(content="<think>\nhm\n</think>\nok"), "ok"),
    "a block that the template opened": (said(content="hm</think>ok"), "ok"),
    "a block never closed": (said(content="<think>hm"), ""),
    "a tag that is only mentioned": (said(content="I parse <think> now."), "I parse <think> now."),
    "null tool calls": (said(content="ok", tool_calls=None), "ok"),
}


@pytest.mark.parametrize(("response", "text"), TEXTS.values(), ids=TEXTS)
async def test_an_odd_reply_gives_clean_text_and_no_reasoning(served, response, text):
    reply = await served(response).work()

    assert (reply.text, reply.failure, reply.tokens.total) == (text, None, 0)
    assert not any("hm" in message.text for message in session_messages("openai", reply.session)[1:])


FAILURES = {
    "not JSON": (httpx.Response(200, text="<html>Sign in</html>"), "Check OPENAI_BASE_URL", 1),
    "no choices": (httpx.Response(200, json={"choices": [], "error": "overdrawn"}), "overdrawn", 4),
    "a JSON list": (httpx.Response(200, json=[1]), "no chat completion", 1),
    "only thoughts": (httpx.Response(200, json={"choices": [{"message": {}, "finish_reason": "length"}]}), "limit", 1),
    "a wrong key": (httpx.Response(401, json={"error": {"message": f"Bad key {KEY}"}}), "401: Bad key [redacted]", 1),
    "a bad request": (httpx.Response(400, text="too long"), "400: too long", 1),
    "an outage": (httpx.Response(503), "503", model_client.ATTEMPTS),
    "a wrong address": (httpx.ConnectError("refused"), "Check its address", 1),
    "a broken connection": (httpx.ReadError("reset"), "did not answer", model_client.ATTEMPTS),
}


@pytest.mark.parametrize(("response", "failure", "requests"), FAILURES.values(), ids=FAILURES)
async def test_a_failure_is_named_and_retried_only_if_it_may_pass(served, response, failure, requests):
    agent = served(response)

    assert failure in (await agent.work()).failure
    assert len(agent.requests) == requests


async def test_a_short_retry_after_is_waited_for_and_a_long_one_is_handed_to_the_workflow(served, waits):
    asked = ["7", "Wed, 21 Oct 2015 07:28:00 GMT", "600"]
    agent = served(*(httpx.Response(429, headers={"retry-after": wait}) for wait in asked), said(content="ok"))

    reply = await agent.work()

    assert (waits, reply.transient, reply.retry_after) == ([7, 0], True, 600)


async def test_a_server_that_has_answered_and_then_refuses_connections_is_in_an_outage(served):
    assert (await served(called("true"), httpx.ConnectError("refused")).work()).transient


async def test_an_answer_is_capped_unless_the_server_refuses_the_cap(served):
    agent = served(httpx.Response(400, text="Unsupported parameter: max_tokens"), said(content="ok"))

    assert (await agent.answer()).text == "ok"
    assert ["max_tokens" in request for request in agent.requests] == [True, False]


async def test_malformed_calls_go_back_to_the_model_and_stay_out_of_the_ledger(rig):
    bad = ['{"command": ', "[]", {"cmd": "true"}, {"command": 7}, {"command": "a\0b"}]
    agent = rig("openai", {"steps": [*({"tool": "bash", "input": it} for it in bad), {"tool": "edit", "input": {}}]})

    assert (await agent.work()).text == "Done."
    messages = agent.model.requests[-1]["body"]["messages"]
    assert [message["content"][:6] for message in messages if message["role"] == "tool"] == ["Error:"] * 6
    assert agent.watcher.calls == {}


async def test_a_command_is_bounded_in_time_and_output_but_not_in_length(rig, monkeypatch):
    agent = rig("openai", {"steps": ["seq 500000; printf '\\377'", f"echo {'x' * 200_000} > long"]})
    await agent.work()
    output = agent.model.requests[1]["body"]["messages"][-1]["content"]
    assert len(output) < 17_000 and "500000" in output
    assert (agent.sandbox.root / "long").stat().st_size == 200_001

    monkeypatch.setattr("borneout.agents.openai.shell.COMMAND_SECONDS", 0.1)
    agent = rig("openai", {"steps": ["sleep 600"]})
    await agent.work()
    assert agent.watcher.each("result") == ["unknown"]


async def test_the_step_limit_ends_a_turn_and_keeps_its_session(served, monkeypatch):
    monkeypatch.setattr("borneout.agents.openai.agent.STEP_LIMIT", 3)
    agent = served(called("true"))

    reply = await agent.work()

    assert "3 steps" in reply.failure and reply.session
    assert agent.watcher.each("result") == ["passed"] * 3, "though the server gave each call the same id"


async def test_a_checkpoint_between_two_calls_resumes_with_a_result_for_each(served):
    agent = served(called("echo one", "echo two"), said(content="ok"))
    await agent.work()

    await agent.work("", agent.watcher.sessions[0])

    results = [message["content"] for message in agent.requests[-1]["messages"] if message["role"] == "tool"]
    assert results == ["Exit code 0\none\n", "Interrupted: no result."]


async def test_a_finished_session_resumes_with_no_request(rig):
    agent = rig("openai", {"final": "Finished."})
    finished = await agent.work()

    reply = await agent.work("", finished.session)

    assert (reply.text, reply.tokens.total, len(agent.model.requests)) == ("Finished.", 0, 1)


async def test_instructions_that_link_out_of_the_sandbox_are_not_read(rig, tmp_path):
    agent = rig("openai", {})
    (tmp_path / "private").write_text("host-secret")
    (agent.sandbox.root / "AGENTS.md").symlink_to(tmp_path / "private")
    (agent.sandbox.root / "CLAUDE.md").write_text("Use tabs.")

    session = (await agent.work()).session

    assert b"Use tabs." in session and b"host-secret" not in session


def test_a_thousand_large_calls_leave_a_small_session_with_the_latest_whole():
    conversation, output = Conversation(), "Exit code 0\n" + "y" * 16_000
    conversation.say("user", "The task. " * 100)
    for number in range(1000):
        call = ToolCall(f"call_{number}", "bash", {"command": "x" * 5000}, {})
        conversation.hear(Completion("", (call,), None, False))
        conversation.report(call, output)
        conversation.elide()

    assert len(conversation.dump()) < 750_000
    assert [conversation.messages[at]["content"] for at in (0, -1)] == ["The task. " * 100, output]
    assert conversation.messages[2]["content"] == "Exit code 0\n[old output elided]"


PROXIES = {
    "used": ("https://models.example/v1", {"HTTPS_PROXY": "proxy.example:8080"}, "http://proxy.example:8080"),
    "excepted": ("https://models.example/v1", {"https_proxy": "http://proxy.example", "NO_PROXY": ".example"}, None),
    "loopback": ("http://localhost:8000/v1", {"HTTP_PROXY": "http://proxy.example"}, None),
}


@pytest.mark.parametrize(("url", "variables", "proxy"), PROXIES.values(), ids=PROXIES)
def test_the_proxy_comes_from_the_environment_given(url, variables, proxy):
    assert model_client._proxy(httpx.URL(url), variables) == proxy


def test_a_long_session_shrinks_to_its_prompts_and_its_last_call_and_no_further():
    conversation = Conversation()
    conversation.say("user", "The task.")
    for number in range(300):
        call = ToolCall(f"call_{number}", "bash", {"command": "x" * 100}, {})
        conversation.hear(Completion("", (call,), None, False, {"reasoning_content": "z" * 900}))
        conversation.report(call, "Exit code 0\n" + "y" * 8000)

    for _ in range(100):
        if not conversation.shrink():
            break
        sent = Conversation.load(conversation.dump()).to_send()
        calls = [call["id"] for message in sent for call in message.get("tool_calls", [])]
        assert calls == [message["tool_call_id"] for message in sent if message["role"] == "tool"]

    assert not conversation.shrink() and len(json.dumps(sent)) < 3000
    assert (sent[0]["content"], calls[-1], len(conversation.messages)) == ("The task.", "call_299", 601)
