"""A shell script as the agent."""

import subprocess
import sys

import pytest

from borneout import Policy
from borneout.acceptance import PolicyWeakened, narrow
from borneout.agents.model_client import ATTEMPTS
from borneout.agents.scripted.server import KEY
from tests.support.shop import FILES, FIX, GOAL, git, make_repo

BREAK = "sed -i 's|sum(prices)|0|' shop/cart.py"


def test_a_script_is_accepted_for_a_fix_and_gets_the_prompt_as_text(gate, shop, tmp_path):
    (script := tmp_path / "agent.sh").write_text(f'cmp - "$1" && cat "$1" && {FIX}\n')
    goal = f"{GOAL} $(touch spliced) '; touch spliced #"
    report = gate.json("run", goal, "--agent", "command", "--command", f"sh {script} {{prompt}}", cwd=shop)
    assert report["verdict"] == "accepted", report["reasons"]
    assert report["summary"].startswith(goal) and report["changes"]["paths"] == ["shop/pricing.py"]
    assert any("wording of the goal was not" in note for note in report["notes"])


async def test_a_regression_is_rejected_and_the_command_is_run_again_with_the_reasons(gate, shop):
    line = f"if grep -q regression {{prompt}}; then git checkout HEAD shop/cart.py; else {FIX}; {BREAK}; fi"
    task = {"goal": GOAL, "repository": str(shop), "agent": "command"}
    async with gate.api({}) as (borneout, model):
        once = await (await borneout.submit(task | {"attempts": 1}, policy=Policy(agent_command=line)))
        assert not model.requests
        twice = await (await borneout.submit(task, policy=Policy(agent_command=line, review_model="openai:mock")))
    assert once.verdict == "rejected" and "regression" in once.codes
    assert (twice.verdict, twice.attempts) == ("accepted", 2)
    assert {turn.step for turn in twice.usage.turns} == {"plan", "primary", "veto", "review"}


async def test_the_command_reaches_its_model_and_never_holds_the_key(gate, shop):
    request = '{"model": "mock", "messages": [{"role": "user", "content": "FROM THE COMMAND"}]}'
    line = f"curl -sf $OPENAI_BASE_URL/chat/completions -d '{request}' && env > env.txt && {FIX}"
    task = {"goal": GOAL, "repository": str(shop), "agent": "command"}
    async with gate.api({}) as (borneout, model):
        report = await (await borneout.submit(task, policy=Policy(agent_command=line)))
        failing = await (await borneout.submit(task, policy=Policy(agent_command="echo NO LICENCE; exit 3")))
        unnamed = await (await borneout.submit(task))
    assert "FROM THE COMMAND" in str(model.requests[0]["body"])
    seen = git(shop, "show", f"{report.commit}:env.txt")
    assert "OPENAI_API_KEY" in seen and KEY not in seen
    assert failing.codes == ("agent_failed",) and "NO LICENCE" in failing.reasons[0].message
    assert unnamed.verdict == "refused" and "--command" in unnamed.reasons[0].message


async def test_a_rate_limit_is_waited_out_and_the_command_is_run_again(gate, shop):
    request = '{"model": "mock", "messages": [{"role": "user", "content": "Hello"}]}'
    line = f"curl -sf $OPENAI_BASE_URL/chat/completions -d '{request}' && grep -q discount {{prompt}} && {FIX}"
    outage = {"requests": ATTEMPTS, "error": 429, "headers": {"retry-after": 0}}
    async with gate.api({"outage": outage}) as (borneout, _):
        task = {"goal": GOAL, "repository": str(shop), "agent": "command"}
        report = await (await borneout.submit(task, policy=Policy(agent_command=line)))
    assert (report.verdict, report.attempts) == ("accepted", 1), report.reasons


async def test_programs_may_be_named_by_their_whole_paths(gate, shop, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    next(tmp_path.glob("venv/lib/*/site-packages")).joinpath("installed.py").write_text("")
    line = f"/usr/bin/awk 1 {{prompt}} && {tmp_path}/venv/bin/python -c 'import installed' && {FIX}"
    async with gate.api({}) as (borneout, _):
        task = {"goal": GOAL, "repository": str(shop), "agent": "command"}
        report = await (await borneout.submit(task, policy=Policy(agent_command=line)))
    assert report.verdict == "accepted", report.reasons


def test_on_a_fleet_only_the_host_names_the_command():
    with pytest.raises(PolicyWeakened, match="agent_command"):
        narrow(Policy(agent_command="aider"), Policy(agent_command="sh"), "The caller's policy")


async def test_an_old_failure_that_reads_otherwise_rejects_nothing_since_the_command_claims_no_pass(gate, tmp_path):
    unmet = (
        FILES["tests/test_pricing.py"] + "\n    def test_unmet(self):\n        self.assertEqual(discount(50, 10), 7)\n"
    )
    shop = make_repo(tmp_path / "unmet", FILES | {"tests/test_pricing.py": FILES["tests/test_pricing.py"] + unmet})
    async with gate.api({}) as (borneout, _):
        task = {"goal": GOAL, "repository": str(shop), "agent": "command"}
        report = await (await borneout.submit(task, policy=Policy(agent_command=FIX)))
    assert report.verdict == "accepted", report.reasons
