"""The plan, what the reviewer reads, the kinds of change and `continue`, in real runs."""

import json

import pytest

from borneout import Policy
from borneout.acceptance import Refusal
from borneout.agents.model_client import ATTEMPTS
from borneout.agents.scripted.steps import is_fresh
from tests.support.gate import task_for
from tests.support.shop import FILES, FIX, GOAL, TEST, citing, git, make_repo, script, write

PLAN, REVIEW = '"plan"', '"objections"'
FIXED = FILES["shop/pricing.py"].replace("/ 10", "/ 100")
ADD_TAX = (
    "echo 'def tax(): return 5' > shop/tax.py; "
    "printf 'import unittest\\nfrom shop.tax import tax\\nclass T(unittest.TestCase):\\n"
    "    def test_tax(self): self.assertEqual(tax(), 5)\\n' > tests/test_tax.py"
)


def objecting(quote, criterion=1):
    return json.dumps({"objections": [{"criterion": criterion, "quote": quote, "why": "It is half done."}]})


def questions(model, word=""):
    bodies = [request["body"] for request in model.requests if is_fresh(request["body"])]
    return [text for body in bodies if word in (text := body["messages"][-1]["content"])]


def citing_for_both(call):
    return json.dumps({number: {"tests_passed": [call]} for number in (1, 2)})


async def test_a_half_done_goal_is_sent_back_and_then_accepted(gate, shop):
    plan = json.dumps({"plan": [{"text": GOAL, "kind": "change"}, {"text": "Add tax().", "kind": "change"}]})
    calls = script(
        FIX,
        TEST,
        final="THE AGENT'S OWN ACCOUNT",
        replies=[citing_for_both(2)],
        asked={PLAN: plan, REVIEW: [objecting("Add tax().", 2), '{"objections": []}']},
        branches={"It is half done.": {"steps": [ADD_TAX, TEST], "replies": [citing_for_both(4)]}},
    )
    async with gate.api(calls) as (borneout, model):
        report = await (await borneout.submit(task_for(shop, goal=f"{GOAL} Add tax().", attempts=2)))
    assert (report.verdict, report.attempts, report.planned) == ("accepted", 2, True)
    assert [criterion.text for criterion in report.criteria] == [GOAL, "Add tax()."]
    assert {turn.step for turn in report.usage.turns} == {"plan", "primary", "evidence", "veto", "review"}
    assert "2. Add tax()." in json.dumps(model.requests_of_turns[0])
    (asked_to_plan,), (_, last_review) = questions(model, PLAN), questions(model, REVIEW)
    assert "shop/pricing.py" in asked_to_plan and "/ 100" not in asked_to_plan
    assert "+    return price - price * percent / 100" in last_review and "OWN ACCOUNT" not in last_review
    assert "`tax` was added" in last_review and "tests/test_tax.py:2:from shop.tax import tax" in last_review
    assert "self.assertEqual(discount(200, 10), 180)" in questions(model, "not_relevant")[0]


async def test_an_unusable_review_is_asked_again_and_then_an_error_that_a_recheck_mends(gate, shop):
    answers = ["It looks fine.", "Really.", objecting("words that are nowhere")]
    async with gate.api(script(FIX, TEST, asked={REVIEW: answers, PLAN: "No."})) as (borneout, model):
        first = await (await borneout.submit(task_for(shop)))
        again = await (await borneout.recheck(first.run_id))
    assert (first.verdict, first.codes) == ("error", ("review_failed",))
    assert any("judged as one change" in note for note in first.notes)
    assert (again.verdict, again.review.unfounded, len(questions(model, REVIEW))) == ("accepted", 1, 3)


async def test_a_large_diff_is_reviewed_in_parts_and_no_line_is_lost(gate, shop):
    many = "seq -f 'entry number %g of the long table' 5000 > shop/table.txt"
    calls = script(FIX, many, TEST, asked={REVIEW: objecting("entry number 4999 of")})
    async with gate.api(calls) as (borneout, model):
        run = await borneout.submit(task_for(shop), policy=Policy(approval_timeout=0.01))
        report = await run.result(through_approval=True)
    parts = questions(model, REVIEW)
    assert report.review.parts == len(parts) > 2 and len(report.review.objections) == 1
    assert sum(part.count("+entry number ") for part in parts) == 5000
    assert report.verdict == "needs_approval"


async def test_a_review_asks_for_no_further_part_once_the_budget_is_used_up(gate, shop):
    costly = {"text": '{"objections": []}', "usage": {"input": 10**6, "cached": 0, "output": 1}}
    calls = script(FIX, "seq -f 'entry number %g of the table' 9000 > shop/table.txt", TEST, asked={REVIEW: costly})
    async with gate.api(calls) as (borneout, model):
        report = await (await borneout.submit(task_for(shop), policy=Policy(budget={"tokens": 10**6})))
    assert (len(questions(model, REVIEW)), set(report.codes)) == (1, {"budget_exceeded"})


@pytest.mark.parametrize(("costly", "steps"), [("plan", ["plan"]), ("evidence", ["plan", "primary", "evidence"])])
async def test_no_question_is_asked_once_another_has_used_up_the_budget(gate, shop, costly, steps):
    usage = {"input": 10**6, "cached": 0, "output": 1}
    answers = {
        "plan": {"asked": {PLAN: {"text": '{"plan": []}', "usage": usage}}},
        "evidence": {"replies": [{"text": citing(2), "usage": usage}]},
    }
    report = await gate.judge(shop, script(FIX, TEST, **answers[costly]), Policy(budget={"tokens": 10**6}))
    assert (report.verdict, set(report.codes)) == ("unproven", {"budget_exceeded"})
    assert [turn.step for turn in report.usage.turns if turn.total] == steps


async def test_a_long_session_is_not_sent_again_for_its_evidence(gate, shop):
    last = {"text": "LAST WORDS", "usage": {"input": 30_000, "cached": 0, "output": 1}}
    calls = {"steps": [FIX, TEST, last], "asked": {"You have just worked": citing(2)}}
    async with gate.api(calls) as (borneout, model):
        report = await (await borneout.submit(task_for(shop)))
    (asked,) = questions(model, "Cite your evidence")
    assert report.criteria[0].accepted_by == "transcript_evidence" and "LAST WORDS" in asked


async def test_the_plan_waits_out_an_outage(gate, shop):
    outage = {"requests": ATTEMPTS, "error": 503, "headers": {"retry-after": 0}}
    plan = json.dumps({"plan": [{"text": "The README says so.", "kind": "chore"}]})
    report = await gate.judge(shop, script("echo so > README.md", outage=outage, asked={PLAN: plan}))
    assert (report.verdict, report.planned) == ("accepted", True)


async def test_check_takes_the_kind_from_the_diff_only_when_there_is_no_goal(gate, tmp_path):
    repo = make_repo(tmp_path / "shop", FILES | {"shop/pricing.py": FIXED})
    write(repo, {"README.md": "Discounts are fixed now.\n"})
    async with gate.api({}) as (borneout, _):

        async def checked(**task):
            return await (await borneout.check({"repository": str(repo), **task}))

        prose, claimed = await checked(), await checked(goal="Fix the rounding.")
        corrected = await (await borneout.recheck(claimed.run_id, kind="chore"))
        worded = await checked(goal="Billing", criteria=["tax() exists", "refund() exists"])
        write(repo, {"shop/cart.py": "def total(prices):\n    return round(sum(prices), 2)\n"})
        untested, mislabelled = await checked(), await checked(kind="chore")
    assert (prose.verdict, prose.criteria[0].accepted_by, prose.suite.commands) == ("accepted", "base_tests", ())
    assert claimed.verdict == "unproven" and "chore" in claimed.reasons[0].remedy
    assert any("wording of the goal was not" in note for note in claimed.notes)
    assert (corrected.verdict, corrected.run_id) == ("accepted", claimed.run_id)
    assert worded.verdict == "refused" and "--agent" in worded.reasons[0].message
    assert (untested.codes, mislabelled.codes) == (("passes_without_change",), ("not_a_chore",))
    assert f"borneout recheck {untested.run_id} --kind refactor" in [step.command for step in untested.next]


async def test_what_the_agent_says_no_test_can_show_goes_to_a_person(gate, tmp_path):
    repo = make_repo(tmp_path / "shop", FILES | {"shop/pricing.py": FIXED})
    admitted = {"steps": [], "final": '{"1": {"no_test": "It is a colour."}}', "replies": [citing()]}
    calls = script("echo 'h1 { color: teal }' > shop/site.css", TEST, branches={"passes_without_change": admitted})
    async with gate.api(calls) as (borneout, _):
        run = await borneout.submit(task_for(repo, goal="Make the heading teal.", attempts=2))
        report, approved = await run, await run.approve()
    assert report.codes == ("manual_criterion",) and "It is a colour." in report.reasons[0].message
    assert (approved.verdict, approved.criteria[0].accepted_by) == ("accepted", "approval")


async def test_so_does_a_chore_that_no_test_can_show(gate, tmp_path):
    repo = make_repo(tmp_path / "shop", FILES | {"shop/pricing.py": FIXED, "shop/limits.py": "LOG_MB = 1\n"})
    admitted = {"steps": [], "final": '{"1": {"no_test": "Only a daemon shows it."}}', "replies": [citing()]}
    calls = script("echo 'LOG_MB = 10' > shop/limits.py", replies=[citing()], branches={"not_a_chore": admitted})
    report = await gate.judge(repo, calls, goal="Cap the logs at 10 MB.", kind="chore", attempts=3)
    assert (report.codes, report.attempts) == (("manual_criterion",), 2)


async def test_a_blocked_agent_is_answered_and_then_asked_for_more(gate, shop):
    branches = {
        "Round half up.": {"steps": [TEST], "replies": [citing(2)]},
        "Now add tax.": {"steps": [ADD_TAX, TEST], "replies": [citing_for_both(4)]},
        "Now add nothing.": {"steps": [], "replies": [citing_for_both(4)]},
    }
    async with gate.api(script(FIX, final='{"blocked": "Which rounding?"}', branches=branches)) as (borneout, _):
        blocked = await (await borneout.submit(task_for(shop)))
        git(shop, "commit", "-q", "--allow-empty", "-m", "Meanwhile")
        answered = await (await borneout.continue_run(blocked.run_id, "Round half up."))
        more = await (await borneout.continue_run(answered.run_id, "Now add tax.", criteria=["tax() is 5."]))
        idle = await (await borneout.continue_run(more.run_id, "Now add nothing."))
        with pytest.raises(Refusal, match="empty"):
            await borneout.continue_run(more.run_id, " ")
    assert (blocked.codes, answered.verdict, more.verdict) == (("agent_blocked",), "accepted", "accepted")
    assert (more.continues, more.base, len(more.criteria)) == (answered.run_id, blocked.base, 2)
    assert idle.codes == ("no_change",)
    assert gate("apply", more.run_id, cwd=shop).returncode == 0
    assert (shop / "shop/pricing.py").read_text() == FIXED and (shop / "shop/tax.py").exists()
