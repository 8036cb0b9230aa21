"""Each case alters one thing about an envelope that is accepted."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from borneout import accept_result
from borneout.acceptance import (
    Claim,
    Envelope,
    Errored,
    Evidence,
    Failed,
    HostContext,
    Passed,
    Policy,
    PolicyWeakened,
    Ref,
    Resolved,
    TimedOut,
    Usage,
    VerifierResult,
    narrow,
)
from borneout.acceptance.records.citations import Citation
from borneout.acceptance.records.context import Approval, CriterionFacts
from borneout.acceptance.records.envelope import Capabilities, Proposed
from borneout.acceptance.records.reasons import CODES, Detail, Reason, repairable
from borneout.acceptance.records.replays import Proof
from borneout.acceptance.records.sealed_task import SealedCriterion
from borneout.acceptance.records.suites import Named, SuiteFindings
from tests.support.policies import layers

SHA = "a" * 64
EVIDENCE = Evidence(id="e", ref=Ref(owner="run", sha256=SHA), tree="result", provenance="observed")
CLAIM = Claim(id="1", text="It works.", provenance="observed", evidence=("e",))
CITATION = Citation(call=2, field="tests_passed", status="proven", command="pytest")
FACTS = CriterionFacts(
    term=SealedCriterion(text="It works."),
    citations=(CITATION,),
    proofs={2: Proof(provenance="observed", tests=("t",), count=1)},
)
ENVELOPE = Envelope(
    task="run",
    status="completed",
    claims=(CLAIM,),
    evidence=(EVIDENCE,),
    provenance="observed",
    usage=Usage(input_tokens=100),
    trace_ref="trace",
)
POLICY = Policy(verifiers=[{"name": "types", "run": "mypy"}], protect=["migrations/**"])
CONTEXT = HostContext(
    tree="result",
    base_tree="base",
    references={SHA: Resolved(supports="observed", tree="result")},
    verifiers={"types": VerifierResult(outcome=Passed())},
    criteria=(FACTS,),
    suite=SuiteFindings(),
)
ONE_TEST = Named(tests=("t",), count=1)


def but(record, **changes):
    return record.model_copy(update=changes)


def verifier(outcome):
    return {"context": {"verifiers": {"types": VerifierResult(outcome=outcome)}}}


def cited(*citations, **facts):
    return {"context": {"criteria": (but(FACTS, citations=citations, **facts),)}}


def decide(envelope=None, policy=None, context=None):
    return accept_result(but(ENVELOPE, **envelope or {}), but(POLICY, **policy or {}), but(CONTEXT, **context or {}))


HEARSAY = Claim(id="0", text="Trust me.", provenance="model_claim", evidence=("e",))
FABRICATED = but(CITATION, call=9, status="fabricated", reason="unknown_call")
CASES = {
    "the child failed": ({"envelope": {"status": "failed"}}, "error", "agent_failed"),
    "the child was cancelled": ({"envelope": {"status": "cancelled"}}, "error", "cancelled"),
    "the child is blocked": ({"envelope": {"status": "blocked"}}, "unproven", "agent_blocked"),
    "the child ran out": ({"envelope": {"status": "budget_exceeded"}}, "unproven", "budget_exceeded"),
    "usage is past the budget": (
        {"policy": {"budget": Policy(budget={"tokens": 99}).budget}},
        "unproven",
        "budget_exceeded",
    ),
    "no usage": ({"envelope": {"usage": None}}, "error", "usage_missing"),
    "no trace": ({"envelope": {"trace_ref": None}}, "error", "trace_missing"),
    "a claim without evidence": (
        {"envelope": {"claims": (but(CLAIM, evidence=()),)}},
        "unproven",
        "claim_without_evidence",
    ),
    "no claim": ({"envelope": {"claims": (), "provenance": "unresolved"}}, "unproven", "claim_without_evidence"),
    "undeclared evidence": ({"envelope": {"evidence": ()}}, "unproven", "reference_undeclared"),
    "a claim is its own premise": (
        {"envelope": {"claims": (but(CLAIM, premises=("1",)),)}},
        "unproven",
        "reference_undeclared",
    ),
    "a missing artifact": ({"context": {"references": {}}}, "error", "reference_missing"),
    "evidence from another tree": (
        {"context": {"references": {SHA: Resolved(supports="observed", tree="older")}}},
        "unproven",
        "reference_stale",
    ),
    "evidence that the host calls stale": (
        {"context": {"references": {SHA: Resolved(supports="observed", tree="result", fresh=False)}}},
        "unproven",
        "reference_stale",
    ),
    "a model's claim offered as observed": (
        {"context": {"references": {SHA: Resolved(supports="model_claim", tree="result")}}},
        "rejected",
        "provenance_unsupported",
    ),
    "a claim stronger than its evidence": (
        {"envelope": {"claims": (but(CLAIM, provenance="trusted"),)}},
        "rejected",
        "provenance_unsupported",
    ),
    "a derived claim on a model's premise": (
        {
            "envelope": {
                "claims": (HEARSAY, but(CLAIM, provenance="derived", premises=("0",))),
                "provenance": "model_claim",
            },
            "policy": {"provenance": ("derived", "model_claim")},
        },
        "rejected",
        "provenance_unsupported",
    ),
    "an envelope stronger than its claims": (
        {"envelope": {"provenance": "trusted"}},
        "rejected",
        "provenance_unsupported",
    ),
    "a class that the host does not take": (
        {"policy": {"provenance": ("trusted",)}},
        "unproven",
        "provenance_insufficient",
    ),
    "one claim id twice": ({"envelope": {"claims": (CLAIM, CLAIM)}}, "error", "duplicate_id"),
    "one evidence id twice": ({"envelope": {"evidence": (EVIDENCE, EVIDENCE)}}, "error", "duplicate_id"),
    "the child vouches for a verifier": (
        {"envelope": {"verification": (Proposed(name="types", outcome="passed"),)}, "context": {"verifiers": {}}},
        "error",
        "verifier_error",
    ),
    "the child adds a check": (
        {"envelope": {"verification": (Proposed(name="more", outcome="passed"),)}},
        "error",
        "verifier_error",
    ),
    "a verifier failed": (verifier(Failed(exit_code=1)), "rejected", "verifier_failed"),
    "a verifier broke": (verifier(Errored(cause="killed")), "error", "verifier_error"),
    "a verifier timed out": (verifier(TimedOut(seconds=2)), "error", "verifier_timeout"),
    "network was used": (
        {"envelope": {"capabilities": Capabilities(network=True)}},
        "rejected",
        "capabilities_widened",
    ),
    "depth was used": ({"envelope": {"capabilities": Capabilities(depth=1)}}, "rejected", "capabilities_widened"),
    "more paths were writable": (
        {"envelope": {"capabilities": Capabilities(writable=("**",))}, "policy": {"writable": ("src/**",)}},
        "rejected",
        "capabilities_widened",
    ),
    "a path outside was written": (
        {"context": {"changed": ("docs/a.md",)}, "policy": {"writable": ("src/**",)}},
        "rejected",
        "capabilities_widened",
    ),
    "a fabrication beside a proof": (cited(CITATION, FABRICATED), "rejected", "fabrication_suspected"),
    "a failed replay beside a proof": (
        cited(CITATION, but(CITATION, call=3).withheld("replay_failed")),
        "rejected",
        "replay_failed",
    ),
    "a vetoed citation": (cited(CITATION.withheld("not_relevant")), "unproven", "cited_evidence_withheld"),
    "a citation never replayed": (cited(CITATION.withheld("not_replayed")), "unproven", "cited_evidence_withheld"),
    "a required field is empty": (
        {"policy": {"require": ("tests_passed", "commands_run")}},
        "unproven",
        "cited_evidence_withheld",
    ),
    "no test needs the change": (cited(CITATION, proofs={}), "unproven", "passes_without_change"),
    "the result is the base": ({"context": {"base_tree": "result"}}, "unproven", "no_change"),
    "a regression": ({"context": {"suite": SuiteFindings(regressions=ONE_TEST)}}, "rejected", "regression"),
    "a changed test": ({"context": {"suite": SuiteFindings(changed=ONE_TEST)}}, "needs_approval", "tests_changed"),
    "the suite timed out": ({"context": {"suite": SuiteFindings(timed_out=Detail())}}, "error", "check_timeout"),
    "the suite cannot run": ({"context": {"suite": SuiteFindings(broken=Detail())}}, "error", "suite_error"),
    "the suite was not run": ({"context": {"suite": None}}, "error", "controller_error"),
    "a protected path": ({"context": {"changed": ("migrations/1.sql",)}}, "needs_approval", "protected_path_changed"),
    "the policy's own file": ({"context": {"changed": ("borneout.toml",)}}, "needs_approval", "protected_path_changed"),
}


def test_sound_work_is_accepted():
    decision = decide()
    assert (decision.verdict, decision.reasons, decision.accepted_by) == ("accepted", (), ("transcript_evidence",))


@pytest.mark.parametrize(("changes", "verdict", "code"), CASES.values(), ids=CASES.keys())
def test_one_fault_gives_one_reason(changes, verdict, code):
    decision = decide(**changes)
    assert (decision.verdict, {reason.code for reason in decision.reasons}) == (verdict, {code})


@pytest.mark.parametrize(
    "data", [{}, {**ENVELOPE.model_dump(), "verdict": "accepted"}, {**ENVELOPE.model_dump(), "format": 2}]
)
def test_an_envelope_is_closed(data):
    assert [reason.code for reason in accept_result(data, POLICY, CONTEXT).reasons] == ["invalid_envelope"]


def test_nobody_is_told_to_excuse_a_suite_whose_install_failed():
    context = {"suite": SuiteFindings(unjudged={"count": 1}), "faults": (Reason.of("setup_failed", "It failed."),)}
    assert [reason.code for reason in decide(context=context).reasons] == ["setup_failed"]


@pytest.mark.parametrize(
    ("suites_stand_in", "suite", "codes"),
    [
        (True, SuiteFindings(regressions=ONE_TEST), ["regression"]),
        (True, SuiteFindings(), ["replay_failed", "cited_evidence_withheld"]),
        (False, SuiteFindings(regressions=ONE_TEST), ["replay_failed", "regression", "cited_evidence_withheld"]),
    ],
)
def test_a_regression_is_not_also_held_against_a_citation_that_nobody_made(suites_stand_in, suite, codes):
    failing = cited(CITATION.withheld("replay_failed"), suites_stand_in=suites_stand_in)["context"]
    decision = decide(context=failing | {"suite": suite})
    assert (decision.verdict, [reason.code for reason in decision.reasons]) == ("rejected", codes)
    assert decision.accepted_by == (None,)


def test_plain_data_is_judged_like_a_record():
    assert accept_result(ENVELOPE.model_dump(mode="json"), POLICY, CONTEXT).verdict == "accepted"


def test_every_reason_is_given_with_the_deciding_one_first():
    context = {
        **verifier(TimedOut(seconds=1))["context"],
        "suite": SuiteFindings(changed=ONE_TEST, regressions=ONE_TEST),
    }
    decision = decide(policy={"provenance": ()}, context=context)
    assert decision.verdict == "rejected"
    assert [r.code for r in decision.reasons] == [
        "regression",
        "verifier_timeout",
        "provenance_insufficient",
        "tests_changed",
    ]


@pytest.mark.parametrize(
    ("approval", "suite", "verdict"),
    [
        (Approval(approved=True, by="ann", tree="result"), SuiteFindings(changed=ONE_TEST), "accepted"),
        (Approval(approved=True, by="ann", tree="another"), SuiteFindings(changed=ONE_TEST), "needs_approval"),
        (Approval(approved=False, by="ann", tree="result"), SuiteFindings(changed=ONE_TEST), "rejected"),
        (Approval(approved=True, by="ann", tree="result"), SuiteFindings(regressions=ONE_TEST), "rejected"),
        (Approval(approved=True, by="ann", tree="result"), None, "error"),
    ],
)
def test_approval_lifts_only_what_needs_it_and_only_for_its_tree(approval, suite, verdict):
    assert decide(context={"approval": approval, "suite": suite}).verdict == verdict


@pytest.mark.parametrize(
    ("codes", "sent_back"),
    [
        (["replay_failed", "verifier_timeout"], ["replay_failed"]),
        (["passes_without_change", "tests_changed"], ["passes_without_change", "tests_changed"]),
        (["verifier_error", "no_change"], []),
        (["tests_changed"], []),
        (["regression", "budget_exceeded"], []),
    ],
)
def test_an_agent_repairs_only_its_own_faults(codes, sent_back):
    assert [reason.code for reason in repairable([Reason.of(code, "") for code in codes])] == sent_back


def test_codes_are_listed_in_the_order_of_their_verdicts():
    verdicts = list(dict.fromkeys(meaning.verdict for meaning in CODES.values()))
    assert verdicts == ["refused", "rejected", "error", "unproven", "needs_approval"]


@st.composite
def situations(draw):
    changes = {"envelope": {}, "policy": {}, "context": {}}
    for case in draw(st.lists(st.sampled_from(list(CASES)), max_size=3)):
        for part, values in CASES[case][0].items():
            changes[part] |= values
    records = zip((ENVELOPE, POLICY, CONTEXT), changes.values(), strict=True)
    return tuple(but(record, **values) for record, values in records)


def accepted(*situation):
    return accept_result(*situation).verdict == "accepted"


@given(situations(), layers)
def test_a_stricter_policy_accepts_no_more(situation, layer):
    envelope, policy, context = situation
    try:
        stricter = narrow(policy, layer, "The layer")
    except PolicyWeakened:
        stricter = policy
    assert accepted(envelope, stricter, context) <= accepted(*situation)


@given(situations(), st.sets(st.sampled_from([2, 3, 9])))
def test_a_veto_accepts_no_more(situation, vetoed):
    envelope, policy, context = situation
    facts = context.criteria[0]
    left = [c.withheld("not_relevant") if c.status == "proven" and c.call in vetoed else c for c in facts.citations]
    assert accepted(envelope, policy, but(context, criteria=(but(facts, citations=left),))) <= accepted(*situation)


@given(situations(), st.sampled_from(["references", "verifiers", "suite", "proofs", "evidence", "claims"]))
def test_lost_evidence_is_never_accepted(situation, lost):
    envelope, policy, context = situation
    if lost in ("evidence", "claims"):
        envelope = but(envelope, **{lost: ()})
    elif lost == "proofs":
        context = but(context, criteria=(but(context.criteria[0], proofs={}),))
    else:
        context = but(context, **{lost: None if lost == "suite" else {}})
    assert not accepted(envelope, policy, context)
