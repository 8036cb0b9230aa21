"""One real run of each verdict, from the command line: a real server, sandbox, git and test runner."""

import json

import pytest

from borneout.agents.scripted.server import scripted_model
from tests.support.shop import BEND_THE_TEST, FIX, GOAL, MASKED_TEST, TEST, WRONG, git, script, write

CRASHING = 'verifiers = [{ name = "audit", run = "kill -9 $$" }]'
RUNS = {
    "accepted": (script(FIX, TEST), "", 0, None),
    "rejected": (script(WRONG, MASKED_TEST), "", 1, "replay_failed"),
    "refused": (script(), "protcet = []", 2, "bad_input"),
    "unproven": (script(FIX, "echo the tests pass"), "", 3, "cited_evidence_withheld"),
    "error": (script(FIX, TEST), CRASHING, 4, "verifier_error"),
    "needs_approval": (script(WRONG, BEND_THE_TEST, TEST), "", 5, "tests_changed"),
}


@pytest.mark.parametrize("verdict", RUNS)
def test_a_real_run_ends_in_its_verdict_and_leaves_the_checkout_alone(gate, shop, tmp_path, verdict):
    calls, policy, status, code = RUNS[verdict]
    write(tmp_path, {"policy.toml": policy, "task.toml": f'goal = "{GOAL}"\nattempts = 1\n'})
    files = ("--task", tmp_path / "task.toml", "--policy", tmp_path / "policy.toml")
    with scripted_model(calls) as model:
        done = gate("run", *files, "--agent", "openai", "--model", "mock", "--json", cwd=shop, env=model.environ)

    report = json.loads(done.stdout)
    first_code = report["reasons"][0]["code"] if report["reasons"] else None
    assert (report["verdict"], done.returncode, first_code) == (verdict, status, code), report["reasons"]
    assert git(shop, "status", "--short") == ""
