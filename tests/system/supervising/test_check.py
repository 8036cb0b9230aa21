import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from borneout import Refusal
from borneout.agents.scripted.server import scripted_model
from tests.support.shop import BEND_THE_TEST, FILES, FIX, GOAL, MASKED_TEST, TEST, WRONG, git, make_repo, write

OLD_FAILURE = "import unittest\n\nclass Old(unittest.TestCase):\n    def test_old(self):\n        self.fail()\n"


def do(repo, *commands):
    subprocess.run(["sh", "-c", "; ".join(commands)], cwd=repo, check=True)


async def checked(borneout, repo, **options):
    return await (await borneout.check({"goal": GOAL, "repository": str(repo)}, **options))


def test_committed_work_is_judged_against_a_base_and_written_out_for_ci(gate, shop, tmp_path):
    do(shop, FIX, "sed -i 's/sum/max/' shop/cart.py")
    git(shop, "commit", "-qam", "work")
    junit, markdown = tmp_path / "junit.xml", tmp_path / "summary.md"
    done = gate("check", "--base", "HEAD~", "--junit", junit, "--markdown", markdown, cwd=shop)
    assert done.returncode == 1, done.stdout + done.stderr
    assert "replay_failed" not in done.stdout and "cited_evidence_withheld" not in done.stdout, "nobody cited anything"
    assert "regression" in ElementTree.parse(junit).find("*/testcase[@name='verdict']/failure").get("message")
    assert markdown.read_text().startswith("## borneout: REJECTED")
    assert "test\\_total" in markdown.read_text()


async def test_without_a_transcript_the_suite_is_the_evidence(gate, tmp_path):
    shop = make_repo(tmp_path / "shop", FILES | {"tests/test_old.py": OLD_FAILURE})
    async with gate.api({}) as (borneout, model):
        unchanged = await checked(borneout, shop)
        write(shop, {"shop/notes.py": "NOTE = 1\n"})
        do(shop, FIX)
        fixed = await checked(borneout, shop, id="check-once")
        assert await checked(borneout, shop, id="check-once") == fixed
        do(shop, "sed -i 's|/ 100$|/ 50|' shop/pricing.py")
        with pytest.raises(Refusal, match="taken by another task"):
            await checked(borneout, shop, id="check-once")
        wrong = await checked(borneout, shop)
        do(shop, BEND_THE_TEST)
        bent = await checked(borneout, shop)
        await borneout.run(bent.run_id).cancel()
        lost = await (await borneout.check({"goal": GOAL, "repository": str(shop), "revision": "nowhere"}))
    assert (unchanged.verdict, "no_change" in unchanged.codes) == ("unproven", True)
    assert (fixed.verdict, fixed.suite.inherited.count, fixed.changes.files) == ("accepted", 1, 2)
    assert (wrong.verdict, wrong.suite.inherited.count) == ("unproven", 2), "nobody claimed that its test passes now"
    assert (bent.verdict, bent.codes) == ("needs_approval", ("tests_changed",))
    assert (lost.verdict, model.requests) == ("refused", [])
    assert git(shop, "diff", "--cached") == ""


@pytest.mark.parametrize("agent", ["claude", "codex"])
async def test_a_session_file_is_the_ledger_wherever_the_checkout_now_is(gate, cli, shop, tmp_path, agent):
    scratch = ["cp tests/test_cart.py tests/test_tmp.py", f"{TEST} tests/test_tmp.py", "rm tests/test_tmp.py"]
    with scripted_model({"steps": [TEST, FIX, *scratch, f"cd {shop} && {MASKED_TEST}"]}) as model:
        cli(agent, model, shop)
    session, moved = cli.session_file(agent), shutil.move(shop, tmp_path / "moved")
    write(tmp_path, {"cut.jsonl": session.read_text()[:-20], "foreign.jsonl": '{"level": "info"}\n', "text": "Hi\n"})
    async with gate.api({}) as (borneout, _):
        report = await checked(borneout, moved, transcript=session)
        git(moved, "checkout", ".")
        do(moved, WRONG)
        spoilt = await checked(borneout, moved, transcript=session)
        refusals = {
            "cut.jsonl": "cut short",
            "foreign.jsonl": "holds no message",
            "text": "not a",
            "none": "Cannot read",
        }
        for name, words in refusals.items():
            with pytest.raises(Refusal, match=words):
                await checked(borneout, moved, transcript=tmp_path / name)
    assert (report.verdict, [citation.call for citation in report.criteria[0].citations]) == ("accepted", [6])
    assert (spoilt.verdict, spoilt.codes[0]) == ("rejected", "replay_failed")
