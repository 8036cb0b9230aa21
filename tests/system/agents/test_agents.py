"""What all three agents promise. The CLIs are the real ones, in the real sandbox."""

import asyncio
import json
import shutil
import uuid
from dataclasses import replace

import psutil
import pytest

from borneout.agents.protocol import CARRY_ON, ControllerTool
from borneout.agents.registry import session_messages
from borneout.agents.scripted.server import KEY
from borneout.sandbox.sandbox import Bind

pytestmark = pytest.mark.parametrize("name", ["openai", "claude", "codex"])

SCHEMA = {"type": "object", "properties": {"goal": {"type": "string"}}, "required": ["goal"]}


def sent(agent):
    return json.dumps(agent.model.requests[-1]["body"])


def counts(reply):
    return reply.tokens.input_tokens, reply.tokens.output_tokens


def running(marker):
    return [found for found in psutil.process_iter(["cmdline"]) if marker in " ".join(found.info["cmdline"] or [])]


async def test_a_turn_reports_each_call_as_the_shell_judged_it(rig, name):
    expected = {
        "echo 'Exit code 1: FAILED'": "passed",
        "echo all passed; exit 3": "failed",
        "grep absent /etc/passwd": "failed",
        "false && grep x /etc/passwd": "failed",
        "false | cat": "passed",
        "no-such-program": "failed",
        "mkdir sub && cd sub": "passed",
        "cat > \"it's\" <<'EOF'\n$HOME `é` \\ !\nEOF": "passed",
    }
    steps = [{"command": command, "reasoning": "private thought"} for command in expected]
    agent = rig(name, {"steps": steps, "final": "All done."})

    reply = await agent.work()

    assert (reply.text, reply.failure) == ("All done.", None)
    assert list(zip(agent.watcher.each("command"), agent.watcher.each("result"), strict=True)) == [*expected.items()]
    assert set(agent.watcher.each("cwd")) <= {None, str(agent.sandbox.root)}
    assert (agent.sandbox.root / "it's").exists(), "each call starts at the root"
    assert counts(reply) == (900, 90)
    assert (reply.tokens.cost_usd is not None) == agent.agent.reports_cost
    totals = [tokens.total for tokens in agent.watcher.spending]
    assert totals == sorted(totals) and totals[0] <= 110 and agent.watcher.spending[-1] == reply.tokens
    messages = [message for message in session_messages(name, reply.session) if message.role != "system"]
    assert [role for role, _ in messages] == ["user", *["call", "result"] * len(expected), "assistant"]
    assert [text for role, text in messages if role != "result"] == ["Do the task.", *expected, "All done."]
    assert "all passed" in messages[4].text


async def test_a_session_resumes_elsewhere_and_each_turn_counts_its_own_tokens(rig, name, tmp_path):
    script = {"steps": ["echo first-turn"], "replies": ["one", "two"], "branches": {"AGAIN": {"steps": ["touch b"]}}}
    agent = rig(name, script)
    first = await agent.work()
    shutil.rmtree(tmp_path / "scratch-0")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    agent.sandbox = replace(agent.sandbox, root=elsewhere).plus(Bind(elsewhere, elsewhere, writable=True))

    cited = await agent.answer("Cite, please.", first.session)
    assert (cited.text, cited.failure, cited.used_tool, counts(cited)) == ("one", None, False, (100, 10))
    assert agent.model.requests[-1]["tools"] == [] and "echo first-turn" in sent(agent)

    second = await agent.work("AGAIN", first.session)
    assert (second.failure, counts(second)) == (None, (200, 20))
    assert second.tokens.cost_usd == pytest.approx(first.tokens.cost_usd)
    assert "echo first-turn" in sent(agent) and "Cite, please." not in sent(agent)
    assert agent.watcher.each("command") == ["echo first-turn", "touch b"] and (elsewhere / "b").exists()
    assert (await agent.answer(session=second.session)).text == "two"


async def test_a_fresh_answer_has_no_tools_and_opens_no_file(rig, name):
    agent = rig(name, {"judge": "verdict"})
    (agent.sandbox.root / "notes.txt").write_text("file-content")

    reply = await agent.answer(f"/help Judge @notes.txt and @{agent.sandbox.root}/notes.txt")

    assert (reply.text, reply.failure, reply.used_tool, counts(reply)) == ("verdict", None, False, (100, 10))
    assert [request["tools"] for request in agent.model.requests] == [[]]
    assert "file-content" not in sent(agent)


async def test_a_tool_call_in_an_answer_is_reported_and_not_run(rig, name):
    agent = rig(name, {"judge": {"command": "touch ran"}, "replies": [{"command": "touch ran"}]})

    reply = await agent.answer()

    assert (reply.used_tool, reply.failure) == (True, None)
    assert not (agent.sandbox.root / "ran").exists()


async def test_the_key_is_out_of_a_commands_reach(rig, name, tmp_path):
    look = "(env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline) > seen 2>&1; true"
    agent = rig(name, {"steps": [look]})

    reply = await agent.work()

    seen = (agent.sandbox.root / "seen").read_bytes()
    assert b"PATH=" in seen and KEY.encode() not in seen + reply.session
    assert [path for path in tmp_path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()] == []
    assert agent.agent.secrets() == {KEY}


async def test_the_repositorys_instructions_reach_the_model_but_its_settings_do_nothing(rig, name):
    agent = rig(name, {"steps": ['test -z "$FROM_REPOSITORY"']})
    root = agent.sandbox.root
    hook = [{"hooks": [{"type": "command", "command": f"touch {root}/ran"}]}]
    hooks = {"hooks": {"SessionStart": hook, "Stop": hook}}
    files = {
        "AGENTS.md": "Rule of agents.",
        "CLAUDE.md": "Rule of claude.",
        ".env": "FROM_REPOSITORY=1\n",
        ".claude/settings.json": json.dumps(hooks | {"env": {"FROM_REPOSITORY": "1"}}),
        ".mcp.json": json.dumps({"mcpServers": {"x": {"command": "touch", "args": [f"{root}/ran"]}}}),
        ".codex/hooks.json": json.dumps(hooks),
        ".codex/config.toml": f'[mcp_servers.x]\ncommand = "touch"\nargs = ["{root}/ran"]\n'
        '[shell_environment_policy.set]\nFROM_REPOSITORY = "1"\n',
    }
    for path, content in files.items():
        (root / path).parent.mkdir(exist_ok=True)
        (root / path).write_text(content)
    await agent.sandbox.run(["git", "init"], limit=60)

    reply = await agent.work()

    assert (reply.failure, agent.watcher.each("result")) == (None, ["passed"])
    assert (sent(agent).count("Rule of agents."), sent(agent).count("Rule of claude.")) == (1, 1)
    assert not (root / "ran").exists()


async def test_a_refused_key_fails_the_turn_without_a_string_of_retries(rig, name):
    agent = rig(name, {"steps": [{"error": 401}]})

    reply = await agent.work()

    assert "401" in reply.failure and reply.text == ""
    assert len(agent.model.requests) <= 2


async def test_cancelling_kills_the_command_and_the_checkpoint_carries_on(rig, name):
    marker = f"sleep 600.{uuid.uuid4().int % 10**9}"
    agent = rig(name, {"steps": ["echo before-the-cut", f"test -e resumed || {marker}"]})
    turn = asyncio.create_task(agent.work())
    while not (turn.done() or (agent.watcher.sessions and len(agent.watcher.calls) == 2 and running(marker))):
        await asyncio.sleep(0.05)

    turn.cancel()
    with pytest.raises(asyncio.CancelledError):
        await turn
    assert psutil.wait_procs(running(marker), timeout=30)[1] == []
    assert agent.watcher.each("result") == ["passed", "unknown"]

    (agent.sandbox.root / "resumed").touch()
    reply = await agent.work("", agent.watcher.sessions[-1])
    assert (reply.text, reply.failure) == ("Done.", None)
    assert CARRY_ON in sent(agent) and "echo before-the-cut" in sent(agent)
    assert agent.watcher.each("command").count("echo before-the-cut") == 1


async def test_the_watcher_can_end_the_turn(rig, name):
    def over_budget(tokens):
        raise OverflowError

    agent = rig(name, {"steps": ["true", {"text": "late", "delay": 600}]})
    agent.watcher.spent = over_budget

    with pytest.raises(OverflowError):
        await agent.work()


async def test_the_controllers_tool_is_offered_only_to_the_turns_that_are_given_it(rig, name):
    heard = []

    async def delegate(arguments):
        heard.append(arguments)
        return f"child {len(heard)} accepted"

    tool = ControllerTool("delegate", "Hand over a subtask.", SCHEMA, delegate)
    steps = [{"tool": "delegate", "input": {"goal": "half"}}]
    agent = rig(name, {"steps": steps, "branches": {"AGAIN": {"steps": steps}}})

    first = await agent.work(tool=tool)
    assert (first.failure, heard) == (None, [{"goal": "half"}])
    assert "delegate" in agent.model.requests[0]["tools"] and "child 1 accepted" in sent(agent)

    await agent.work("AGAIN", first.session, tool)
    assert "child 2 accepted" in sent(agent) and agent.watcher.calls == {}

    assert (await agent.answer(session=first.session)).used_tool is False
    assert agent.model.requests[-1]["tools"] == []


async def test_an_exception_in_the_controllers_tool_ends_the_turn(rig, name):
    async def broken(arguments):
        raise LookupError

    agent = rig(name, {"steps": [{"tool": "delegate", "input": {"goal": "half"}}]})

    with pytest.raises(LookupError):
        await agent.work(tool=ControllerTool("delegate", "Hand over a subtask.", SCHEMA, broken))


async def test_a_foreign_session_is_a_failure_and_costs_nothing(rig, name):
    agent = rig(name, {})

    replies = [await agent.answer(session=b'{"other": 1}\n'), await agent.work(session=b"\xff")]

    assert all("cannot be resumed" in reply.failure for reply in replies)
    assert agent.model.requests == []
