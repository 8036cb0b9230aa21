import subprocess
import sys

from borneout.agents.scripted.server import scripted_model
from tests.support.shop import GOAL, git
from tests.system.supervising.parts import BILL, DISCOUNT, ROOT, TAX


def example(gate, name, script, *args, env=None):
    with scripted_model(script) as model:
        argv = [sys.executable, ROOT / "examples" / name, *args, "openai", "mock"]
        done = subprocess.run(argv, env=gate.environ | model.environ | (env or {}), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def only_result(repo):
    return git(repo, "for-each-ref", "--format=%(objectname)", "refs/borneout")


def test_the_python_api(gate, shop):
    said = example(gate, "python_api.py", DISCOUNT, shop, GOAL)
    assert said == f"accepted after 1 attempt(s)\n  the work is commit {only_result(shop)}\n"


async def test_a_parent_workflow_in_the_default_sandbox(gate, shop):
    async with gate.api({}) as (local, _):
        env = {"TEMPORAL_ADDRESS": local.temporal.service_client.config.target_host}
    said = example(gate, "parent_workflow.py", DISCOUNT, shop, GOAL, env=env)
    assert said.splitlines()[-1] == f"ready for review: {only_result(shop)}"


def test_delegation(gate, shop):
    branches = {"Fix discount()": DISCOUNT, "Add tax()": TAX, "Add bill()": BILL}
    lines = example(gate, "delegation.py", {"branches": branches}, shop).splitlines()
    assert sorted(lines[:2]) + lines[2:] == [f"{name}: accepted" for name in ("discount", "tax", "bill", "together")]
