import asyncio
import json
import subprocess
import uuid
from unittest import mock

import pytest

from borneout import Refusal
from borneout.agents.scripted.server import scripted_model
from borneout.cli.hook.events import answer
from borneout.cli.hook.installer import install_hook, settings_file
from tests.support.shop import FIX, MASKED_TEST, TEST, WRONG, git, write
from tests.system.supervising.parts import said_to

COMMIT = "git -c user.name=a -c user.email=a@example.invalid commit -qam work"


@pytest.fixture
def send(gate, shop):
    """Sends one event of a session in the shop to the hook."""
    session = str(uuid.uuid4())

    def send(name, policy=None, **fields):
        event = {"hook_event_name": name, "session_id": session, "cwd": str(shop), "transcript_path": None, **fields}
        with mock.patch.dict("os.environ", gate.environ, clear=True):
            return answer(json.dumps(event).encode(), policy, None)

    return send


def do(repo, command):
    subprocess.run(["sh", "-c", command], cwd=repo, check=True)


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_real_cli_that_commits_wrong_work_is_sent_back_and_then_let_go(gate, cli, shop, agent):
    installed = gate("hook", "install", agent, cwd=shop, env=cli.environ)
    assert ("trust" in installed.stdout) == (agent == "codex"), installed.stderr
    assert git(shop, "status", "--porcelain") == ""
    write(cli.folders["CODEX_HOME"], {"config.toml": f'[projects."{shop}"]\ntrust_level = "trusted"\n'})
    repair = {"steps": ["sed -i 's|/ 50$|/ 100|' shop/pricing.py", TEST]}
    with scripted_model({"steps": [WRONG, COMMIT, MASKED_TEST], "branches": {"did not accept": repair}}) as model:
        done = cli(agent, model, shop, *(["--dangerously-bypass-hook-trust"] if agent == "codex" else []))
    assert "160.0 != 180" in said_to(model)
    assert len([request for request in model.requests if request["tools"]]) == 7
    runs = [run for run in gate.json("list")["runs"] if run["repository"] == str(shop)]
    assert [run["verdict"] for run in runs] == ["accepted", "rejected"]
    assert agent == "codex" or "borneout: ACCEPTED after the agent was sent back 1 time." in done.stdout


def test_it_is_silent_until_the_session_changes_something(send, shop, tmp_path):
    do(shop, WRONG)
    write(shop, {"draft.txt": "The person's own."})
    assert send("SessionStart") == send("Stop") == {}
    git(shop, "commit", "-qam", "the same files")
    assert send("Stop") == send("Stop", session_id="no repository", cwd=str(tmp_path)) == {}
    do(shop, "sed -i 's|/ 50$|/ 100|' shop/pricing.py")
    assert send("SessionStart", source="compact") == {}
    assert send("Stop", cwd=str(tmp_path))["systemMessage"].startswith("borneout: ACCEPTED.")
    assert send("Stop") == {}


def test_it_sends_back_three_times_and_hides_a_held_out_check(send, shop, tmp_path):
    files = {"held/check.sh": "echo the-hidden-answer; exit 1"}
    write(tmp_path, files | {"policy.toml": 'verifiers = [{name = "exam", run = "sh check.sh", files = "held"}]'})
    do(shop, FIX)
    policy = tmp_path / "policy.toml"
    said = [send("Stop", policy, stop_hook_active=again) for again in (False, True, True, True)]
    assert [one.get("decision") for one in said] == ["block", "block", "block", None]
    assert "Verifier 'exam' failed (held out)" in said[0]["reason"]
    assert "the-hidden-answer" not in str(said)
    assert said[3]["systemMessage"].startswith("borneout: REJECTED after the agent was sent back 3 times.")
    assert send("Stop", policy) == {}
    write(shop, {"shop/more.py": ""})
    assert send("Stop", policy)["decision"] == "block"


async def test_what_the_agent_cannot_repair_goes_to_the_person(gate, send, shop, tmp_path):
    write(tmp_path, {"protect.toml": 'protect = ["shop/**"]', "broken.toml": 'verifiers = [{name = "v", run = "nil"}]'})
    do(shop, FIX)
    said = [
        await asyncio.to_thread(send, "Stop", tmp_path / name, transcript_path=str(tmp_path / "none"))
        for name in ("missing.toml", "broken.toml", "protect.toml")
    ]
    assert [list(one) for one in said] == [["systemMessage"]] * 3
    beginnings = [
        "borneout could not check",
        "borneout: ERROR.\nverifier_error",
        "borneout: NEEDS APPROVAL.\nprotected",
    ]
    assert all(map(str.startswith, (one["systemMessage"] for one in said), beginnings)), said
    async with gate.api({}) as (borneout, _):
        assert [run.state async for run in borneout.runs() if run.repository == str(shop)] == ["finished"] * 2


def test_bad_input_never_has_the_status_that_blocks(gate):
    garbled, mistyped = gate("hook", stdin="[1,"), gate("hook", "--polcy")
    assert (garbled.returncode, list(json.loads(garbled.stdout)), mistyped.returncode) == (0, ["systemMessage"], 1)


def test_installing_keeps_other_settings_and_replaces_its_own(tmp_path):
    theirs = {"hooks": [{"type": "command", "command": "notify-send done"}]}
    settings = {"model": "opus", "hooks": {"Stop": [theirs], "PreToolUse": [theirs]}}
    write(tmp_path, {"dotfiles/settings.json": json.dumps(settings)})
    (file := tmp_path / "settings.json").symlink_to(tmp_path / "dotfiles/settings.json")
    old, new = ["/old place/borneout", "hook", "--kind", "refactor"], ["/bin/borneout", "hook"]
    assert [install_hook(file, command) for command in (old, old, new, new)] == [True, False, True, False]
    ours = {"type": "command", "command": "/bin/borneout hook"}
    added = {
        "Stop": [theirs, {"hooks": [ours | {"timeout": 3600}]}],
        "SessionStart": [{"hooks": [ours | {"timeout": 600}]}],
    }
    assert json.loads(file.read_text()) == {"model": "opus", "hooks": {"PreToolUse": [theirs], **added}}
    assert file.is_symlink()


def test_a_users_settings_are_where_the_cli_reads_them(tmp_path):
    with mock.patch.dict("os.environ", {"HOME": str(tmp_path), "CODEX_HOME": str(tmp_path / "moved")}, clear=True):
        files = [settings_file(agent, user=True) for agent in ("claude", "codex")]
    assert files == [tmp_path / ".claude/settings.json", tmp_path / "moved/hooks.json"]


@pytest.mark.parametrize("text", ['{"hooks": ', "[]", '{"hooks": []}', '{"hooks": {"Stop": [{"command": "x"}]}}'])
def test_malformed_settings_are_left_alone(tmp_path, text):
    write(tmp_path, {"settings.json": text})
    with pytest.raises(Refusal, match="left alone"):
        install_hook(tmp_path / "settings.json", ["borneout", "hook"])
    assert (tmp_path / "settings.json").read_text() == text
