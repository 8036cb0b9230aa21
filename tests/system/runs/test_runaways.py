"""Whole runs in which a sandbox passes a limit, or a service does not start."""

from borneout.agents.scripted.server import scripted_model
from tests.support.shop import FILES, FIX, GOAL, TEST, git, make_repo, script, write

HOG = "python -c 'import time; hog = b\"x\" * 600 * 2**20; time.sleep(300)'"
HOST = "limits = { memory_mb = 400 }\n"


def verdict_of(report):
    return report["verdict"], report["reasons"][0]["code"]


def test_a_check_that_runs_away_is_an_error_that_names_the_key(gate, shop, tmp_path):
    write(tmp_path, {"host.toml": HOST})
    write(shop, {"shop/pricing.py": "import time\n\nhog = b'x' * 600 * 2**20\ntime.sleep(300)\n"})
    report = gate.json("check", "--policy", tmp_path / "host.toml", cwd=shop)
    assert verdict_of(report) == ("error", "limit_exceeded")
    assert "`limits.memory_mb`" in report["reasons"][0]["message"]


def test_an_agent_that_runs_away_keeps_its_work(gate, shop, tmp_path):
    write(tmp_path, {"host.toml": HOST})
    with scripted_model(script(FIX, HOG)) as model:
        options = ("--agent", "openai", "--model", "mock", "--policy", tmp_path / "host.toml")
        report = gate.json("run", GOAL, *options, cwd=shop, env=model.environ)
    assert verdict_of(report) == ("error", "limit_exceeded")
    assert git(shop, "show", f"{report['commit']}:shop/pricing.py").endswith("/ 100")


async def test_a_service_that_does_not_start_is_an_error_before_the_agent_works(gate, tmp_path):
    policy = '[[services]]\nname = "db"\nrun = "echo no licence; exit 1"\nready = "false"\n'
    shop = make_repo(tmp_path / "shop", FILES | {"borneout.toml": policy})
    report = await gate.judge(shop, script(FIX, TEST))
    assert verdict_of(report.model_dump()) == ("error", "service_failed")
    assert "no licence" in report.reasons[0].log
    assert "primary" not in [turn.step for turn in report.usage.turns if turn.input_tokens]
