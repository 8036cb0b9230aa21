"""What is asked of each kind of criterion, and what a model's plan and review can and cannot do."""

import json

import pytest

from borneout import Policy, Task, accept_result
from borneout.acceptance import HostContext, PolicyWeakened, Ref, Refusal, Report, narrow
from borneout.acceptance.records.context import Approval, CriterionFacts, DiffFacts
from borneout.acceptance.records.policy import KINDS, Budget
from borneout.acceptance.records.reasons import Detail, Reason, repairable
from borneout.acceptance.records.reviews import Challenge, Finding, Objection, Review
from borneout.acceptance.records.sealed_task import SealedCriterion
from borneout.acceptance.records.suites import Named, SuiteFindings
from borneout.acceptance.records.usage import Spend, Usage
from borneout.acceptance.rules.budgets import left_of, overrun
from borneout.acceptance.rules.narrowing import HOST_ONLY
from borneout.acceptance.rules.replies import plan_in, untestable_in
from borneout.acceptance.rules.sealed_task import allowed_kinds, continued, settle, with_kind
from borneout.prompts import agent, judges, reviewer
from tests.unit.acceptance.test_gate import CLAIM, CONTEXT, ENVELOPE, FACTS, POLICY, but
from tests.unit.acceptance.test_policy import WEAKER

CHORE = CriterionFacts(term=SealedCriterion(text="Explain it.", kind="chore"))
MANUAL = CriterionFacts(term=SealedCriterion(text="It looks right.", kind="manual"))
UNPROVED = but(FACTS, proofs={})
PROSE, CODE = DiffFacts(reaches_suite=False), DiffFacts(behaviour=("shop.py",))
MISSING_ONE = SuiteFindings(commands=("pytest",), tests_not_run=("t.py",))
YES = Approval(approved=True, by="host", tree="result")
OBJECTED = Review(objections=(Objection(criterion=1, quote="pass", why="A stub."),))
FOUND = Challenge(
    finding=Finding(program="$ ./p", detail=Detail(), on_base="passes", stored=Ref(owner="run", sha256="b" * 64))
)

CASES = {
    "a chore that is one": ({"criteria": (CHORE,), "diff": PROSE}, {}, "accepted"),
    "a chore that changes code": ({"criteria": (CHORE,), "diff": CODE}, {}, "unproven not_a_chore"),
    "a chore that no test can show": (
        {"criteria": (but(CHORE, untestable="A daemon."),), "diff": CODE},
        {},
        "needs_approval manual_criterion",
    ),
    "the same, where the host allows no person": (
        {"criteria": (but(CHORE, untestable="A daemon."),), "diff": CODE},
        {"task_may": ("refactor", "chore")},
        "unproven not_a_chore",
    ),
    "a chore whose diff nobody read": ({"criteria": (CHORE,)}, {}, "unproven not_a_chore"),
    "a chore beside a change": ({"criteria": (FACTS, CHORE), "diff": CODE}, {}, "accepted"),
    "a chore with a regression": (
        {"criteria": (CHORE,), "diff": PROSE, "suite": SuiteFindings(regressions=Named(tests=("t",), count=1))},
        {},
        "rejected regression",
    ),
    "a bump that no suite judged": (
        {"criteria": (CHORE,), "diff": DiffFacts(changes_dependencies=True)},
        {},
        "unproven no_suite",
    ),
    "an edit to tests that no suite runs": (
        {"criteria": (CHORE,), "diff": PROSE, "suite": MISSING_ONE},
        {},
        "accepted",
    ),
    "an added test that no suite ran": (
        {"criteria": (CHORE,), "diff": DiffFacts(adds_tests=("t.py",)), "suite": MISSING_ONE},
        {},
        "unproven no_suite",
    ),
    "a chore where only verifiers count": (
        {"criteria": (CHORE,), "diff": PROSE},
        {"provenance": ("trusted",)},
        "unproven provenance_insufficient",
    ),
    "a manual criterion": ({"criteria": (MANUAL,)}, {}, "needs_approval manual_criterion"),
    "a manual criterion, approved": ({"criteria": (MANUAL,), "approval": YES}, {}, "accepted"),
    "no test can show it": (
        {"criteria": (but(UNPROVED, untestable="A look."),)},
        {},
        "needs_approval manual_criterion",
    ),
    "no test can show it, and the host wants one": (
        {"criteria": (but(UNPROVED, untestable="A look."),)},
        {"task_may": ()},
        "unproven passes_without_change",
    ),
    "a proof beats the agent's modesty": ({"criteria": (but(FACTS, untestable="A look."),)}, {}, "accepted"),
    "a proof that runs none of the change": (
        {"criteria": (but(UNPROVED, shortfalls=(Reason.of("change_not_exercised", "It greps."),)),)},
        {},
        "unproven change_not_exercised",
    ),
    "an objection never rejects": ({"review": OBJECTED}, {}, "needs_approval review_objected"),
    "an objection, overruled": ({"review": OBJECTED, "approval": YES}, {}, "accepted"),
    "a clean review grants nothing": (
        {"criteria": (UNPROVED,), "review": Review()},
        {},
        "unproven passes_without_change",
    ),
    "a failed review": ({"review": Review(failure="400")}, {}, "error review_failed"),
    "no approval lifts a failed review": (
        {"review": Review(failure="400"), "approval": YES},
        {},
        "error review_failed",
    ),
    "a diff that is too large": ({"review": Review(too_large=True)}, {}, "needs_approval review_incomplete"),
    "two criteria, one test, no reader": (
        {"criteria": (but(FACTS, unread=True),) * 2},
        {},
        "needs_approval criteria_unread",
    ),
    "two criteria, one test, and a reader": ({"criteria": (FACTS, FACTS)}, {}, "accepted"),
    "a source file that no diff shows": ({"review": Review(unread=("a.py",))}, {}, "needs_approval review_incomplete"),
    "tools were asked for, and used": ({"review": Review(with_tools=True)}, {"challenge": True}, "accepted"),
    "tools were asked for, and not given": ({"review": Review()}, {"challenge": True}, "error challenge_pending"),
    "an earlier release's challenge with no review": (
        {},
        {"challenge": True, "review": False},
        "error challenge_pending",
    ),
    "none is due for work at fault": (
        {"criteria": (UNPROVED,), "review": Review()},
        {"challenge": True},
        "unproven passes_without_change",
    ),
    "a challenge that found nothing": ({"review": Review(), "challenge": Challenge()}, {"challenge": True}, "accepted"),
    "a challenge that found a fault": (
        {"challenge": FOUND},
        {"challenge": True},
        "needs_approval challenge_reproduced",
    ),
    "a leftover": ({"diff": DiffFacts(blemishes={"leftovers": ["a.orig"]})}, {}, "needs_approval unfit_to_merge"),
    "a copied secret": ({"diff": DiffFacts(copied_secrets=(".env.example",))}, {}, "rejected secret_copied"),
    "more was asked, and nothing done": ({"accepted_before": "result"}, {}, "unproven no_change"),
}


def decide(context, policy):
    context = but(CONTEXT, **context)
    claims = tuple(but(CLAIM, id=str(n)) for n, facts in enumerate(context.criteria, 1) if facts.proofs)
    envelope = ENVELOPE if claims else but(ENVELOPE, evidence=(), provenance="unresolved")
    return accept_result(but(envelope, claims=claims), but(POLICY, **policy), context)


@pytest.mark.parametrize(("context", "policy", "expected"), CASES.values(), ids=CASES.keys())
def test_the_verdict(context, policy, expected):
    decision = decide(context, policy)
    assert [decision.verdict, *(reason.code for reason in decision.reasons)] == expected.split()


def test_each_criterion_says_what_accepted_it():
    both = {"criteria": (CHORE, MANUAL), "diff": PROSE}
    assert decide(both, {}).accepted_by == ("base_tests", None)
    assert decide(both | {"approval": YES}, {}).accepted_by == ("base_tests", "approval")
    assert decide({"review": OBJECTED}, {}).accepted_by == (None,)


def test_nobody_is_told_to_test_a_readme():
    (of_prose,) = decide({"criteria": (UNPROVED,), "diff": PROSE}, {}).reasons
    (of_code,) = decide({"criteria": (UNPROVED,), "diff": CODE}, {}).reasons
    assert "chore" in of_prose.remedy and "Add a test" not in of_prose.remedy
    assert of_code.remedy.startswith("Add a test")


def test_the_agent_gets_an_objection_but_not_what_only_a_person_can_settle():
    reasons = decide({"criteria": (FACTS, MANUAL), "review": OBJECTED}, {}).reasons
    assert [reason.code for reason in repairable(reasons)] == ["review_objected"]
    assert repairable(decide({"criteria": (MANUAL,)}, {}).reasons) == ()


@pytest.mark.parametrize(
    ("task_may", "kinds"),
    [
        (None, KINDS),
        (["refactor"], ("change", "refactor")),
        (["chore", "manual"], ("change", "manual")),
        ([], ("change",)),
    ],
)
def test_the_host_says_which_kinds_a_task_may_have(task_may, kinds):
    policy = Policy() if task_may is None else Policy(task_may=task_may)
    assert allowed_kinds(policy) == kinds
    for kind in set(KINDS) - set(kinds):
        with pytest.raises(PolicyWeakened, match=kind):
            settle(Task(goal="x", kind=kind), policy)
        with pytest.raises(PolicyWeakened, match=kind):
            with_kind(settle(Task(goal="x"), policy), kind)


def test_no_change_of_kind_drops_a_verifier():
    names = {"a": ["change"], "b": ["refactor"], "c": ["change", "refactor"]}
    policy = Policy(verifiers=[{"name": name, "run": "true", "kinds": kinds} for name, kinds in names.items()])

    def verifiers(task):
        return sorted(verifier.name for verifier in task.policy.verifiers)

    assert verifiers(settle(Task(goal="x", kind="chore"), policy)) == ["b", "c"]
    assert verifiers(settle(Task(goal="x", kind="manual"), policy)) == ["a", "c"]
    assert verifiers(with_kind(settle(Task(goal="x"), policy), "chore")) == ["a", "b", "c"]


def test_a_continued_task_keeps_what_was_asked_before():
    first = settle(Task(goal="Fix it."), Policy())
    answered = continued(first, "Round half up.", ())
    assert "Fix it." in answered.criteria[0].text and "Round half up." in answered.criteria[0].text
    more = Task(goal="x", criteria=["tax() exists."]).criteria
    assert [one.text for one in continued(first, "Add tax.", more).criteria] == ["Fix it.", "tax() exists."]
    with pytest.raises(Refusal, match="verify"):
        continued(first, "x", Task(goal="x", criteria=[{"text": "y", "verify": "true"}]).criteria)


PLANS = {
    "two parts": ([{"text": "A", "kind": "change"}, {"text": "B", "kind": "chore"}], [("A", "change"), ("B", "chore")]),
    "a kind that is not allowed": ([{"text": "A", "kind": "refactor"}], [("A", "change")]),
    "no kind": ([{"text": "A"}], [("A", "change")]),
    "empty": ([], []),
    "one part without words": ([{"text": "A"}, {"text": " "}], None),
    "bare strings": (["A"], None),
    "too many": ([{"text": f"{n}"} for n in range(21)], None),
    "no list": ("A", None),
}


@pytest.mark.parametrize(("plan", "expected"), PLANS.values(), ids=PLANS.keys())
def test_a_plan_is_taken_whole_or_not_at_all(plan, expected):
    criteria = plan_in(f"Here it is:\n```json\n{json.dumps({'plan': plan})}\n```", ("change", "chore"))
    assert (criteria if criteria is None else [(one.text, one.kind) for one in criteria]) == expected


def test_the_agent_can_say_that_no_test_shows_a_criterion():
    assert untestable_in('Done. {"1": {"tests_passed": []}, "2": {"no_test": "It is a colour."}}') == {
        2: "It is a colour."
    }


def test_the_runs_budget_does_not_count_an_earlier_releases_challenge():
    usage = Usage.of([Spend(step="primary", input_tokens=60), Spend(step="challenge", input_tokens=500)], 1)
    assert overrun(Budget(tokens=100), usage) is None
    assert left_of(Budget(tokens=100), usage).tokens == 40


def test_each_judging_prompt_holds_its_own_word_and_no_other_does():
    task = settle(Task(goal="Fix it."), Policy())
    reasons = decide({"review": OBJECTED}, {}).reasons
    prompts = {
        "plan": judges.plan_prompt('Count the "objections".', ["a.py"], "", KINDS),
        "objections": reviewer.review_prompt(reviewer.ReviewRequest(task.criteria, {"Diff": "+x"}), tools=True),
        "veto": judges.veto_prompt("x", [], []),
        "task": agent.task_prompt(task),
        "evidence": agent.evidence_prompt(task, [], 'My "plan" worked.'),
        "repair": agent.repair_prompt(task, reasons),
        "continuation": agent.continuation_prompt(task, "Go on.", reasons),
    }
    for word in ("plan", "objections"):
        assert [name for name, prompt in prompts.items() if f'"{word}"' in prompt] == [word]


@pytest.mark.parametrize("key", HOST_ONLY)
def test_a_repository_cannot_reach_the_workers_machine(key):
    layer = Policy.model_validate(next(layer for layer in WEAKER if key in layer))
    with pytest.raises(PolicyWeakened, match=key):
        narrow(Policy(), layer, "borneout.toml", may_relax_defaults=True)


def test_a_later_releases_field_passes_in_a_report_but_not_where_it_may_be_a_rule():
    assert Report.model_validate({"verdict": "accepted", "added_later": 1}).verdict == "accepted"
    for model, data in ((Policy, {"added_later": 1}), (HostContext, {"added_later": 1}), (Report, {"format": 2})):
        with pytest.raises(ValueError, match=r"added_later|format"):
            model.model_validate({"verdict": "accepted"} | data if model is Report else data)
