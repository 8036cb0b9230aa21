"""How the criteria stand, given what the controller saw.

Each kind of criterion is asked for what it can show. A change and a refactor need cited tests. A chore needs a diff
that leaves the product's behaviour alone. A manual criterion needs a person.
"""

from collections.abc import Iterator, Sequence

from borneout.acceptance.records.citations import EXPLANATIONS, Citation
from borneout.acceptance.records.context import CriterionFacts, HostContext, Path
from borneout.acceptance.records.policy import PROVENANCES, EvidenceField, Policy
from borneout.acceptance.records.reasons import Code, Reason, some
from borneout.acceptance.records.replays import Proof
from borneout.acceptance.rules.sealed_task import allowed_kinds

_CODES: dict[str, Code] = {
    "unknown_call": "fabrication_suspected",
    "failed_call": "fabrication_suspected",
    "replay_failed": "replay_failed",
    "check_timeout": "check_timeout",
}


def path_of(facts: CriterionFacts, policy: Policy) -> Path:
    """Return what decides a criterion."""
    if facts.term.verifier:
        return "check_package" if facts.term.held_out else "verify_command"
    handed_over = facts.untestable and best_proof(facts) is None and "manual" in allowed_kinds(policy)
    if facts.term.kind == "chore":
        return "approval" if handed_over else "base_tests"
    if facts.term.kind == "manual" or (handed_over and "tests_passed" in policy.require):
        return "approval"
    return facts.cited_by if policy.require else "no_evidence"


def best_proof(facts: CriterionFacts) -> tuple[int, Proof] | None:
    """Return the call with the best class of proof, among those that are still proven."""
    calls = [c.call for c in facts.citations if c.field == "tests_passed" and c.status == "proven" and c.call]
    proofs = [(call, facts.proofs[call]) for call in calls if call in facts.proofs]
    return min(proofs, key=lambda pair: PROVENANCES.index(pair[1].provenance), default=None)


def shortfalls(number: int, facts: CriterionFacts, policy: Policy, context: HostContext) -> Iterator[Reason]:
    """Give all that keeps one criterion from being met.

    A fabricated citation or a failed replay counts whatever else decides the criterion.
    """
    for citation in facts.citations:
        if code := _CODES.get(citation.reason or ""):
            yield Reason.of(code, f"{_sentence(citation)}.", context.replays.get(citation.call or 0))
    if facts.term.verifier:
        return
    path = path_of(facts, policy)
    if path == "base_tests":
        yield from _as_a_chore(number, policy, context)
    if path == "approval":
        why = f" The agent says: {facts.untestable}" if facts.untestable else ""
        yield Reason.of("manual_criterion", f"No test shows criterion {number}: {facts.term.text[:200]}{why}")
    for field in policy.require:
        if field != "tests_passed" or path not in ("base_tests", "approval"):
            yield from _unproven(number, facts, field, context, _advice(facts, policy, context))


def unread(criteria: Sequence[CriterionFacts]) -> Iterator[Reason]:
    """Several worded criteria are never all ticked by the same tests with nobody having read them."""
    by_tests: dict[tuple[str, ...], list[str]] = {}
    for number, facts in enumerate(criteria, 1):
        best = best_proof(facts)
        if facts.unread and not facts.term.verifier:
            if best:
                by_tests.setdefault(best[1].tests, []).append(str(number))
            elif facts.term.kind == "chore" and len(criteria) > 1:
                yield Reason.of("criteria_unread", f"No test shows criterion {number}, and no model read it.")
    for numbers in (numbers for numbers in by_tests.values() if len(numbers) > 1):
        message = f"Criteria {some(numbers)} rest on the same tests, and no model matched those to them."
        yield Reason.of("criteria_unread", message)


def _as_a_chore(number: int, policy: Policy, context: HostContext) -> Iterator[Reason]:
    diff, suite = context.diff, context.suite
    if diff is None:
        yield Reason.of("not_a_chore", f"Criterion {number} is a chore, but the diff was not read.")
        return
    # Beside a criterion of another kind, that one answers for the code.
    if diff.behaviour and all(facts.term.kind == "chore" for facts in context.criteria or ()):
        yield Reason.of(
            "not_a_chore", f"The task is a chore, but it changes what the code does: {some(diff.behaviour)}."
        )
    if suite and not (suite.commands or suite.postponed) and (diff.changes_dependencies or diff.adds_tests):
        yield Reason.of("no_suite", "Tests were added or dependencies changed, and no suite ran that could judge them.")
    elif suite and (unrun := [path for path in suite.tests_not_run if path in diff.adds_tests]):
        yield Reason.of("no_suite", f"No suite ran the tests that were added in {some(unrun)}.")
    if "observed" not in policy.provenance:
        yield Reason.of("provenance_insufficient", "A chore rests on the base's tests, but `observed` is not accepted.")


def _unproven(
    number: int, facts: CriterionFacts, field: EvidenceField, context: HostContext, advice: str
) -> Iterator[Reason]:
    citations = [citation for citation in facts.citations if citation.field == field]
    if not any(citation.status == "proven" for citation in citations):
        whys = "; ".join(f"{_sentence(citation)} ({citation.reason})" for citation in citations[:5])
        message = f"Criterion {number} has nothing proven under {field}. {whys or 'No call was cited'}."
        details = (context.replays.get(citation.call or 0) for citation in citations)
        yield Reason.of("cited_evidence_withheld", message, next(filter(None, details), None), advice)
    elif field == "tests_passed" and best_proof(facts) is None:
        message = f"No test cited for criterion {number} fails without the change and passes with it."
        yield from facts.shortfalls or [Reason.of("passes_without_change", message, advice=advice)]


def _advice(facts: CriterionFacts, policy: Policy, context: HostContext) -> str:
    """Asking for a test is no help where the diff holds nothing that a test could show."""
    if context.diff is None or context.diff.behaviour or context.tree == context.base_tree:
        return ""
    if not facts.term.rests_on_tests or (facts.term.kind == "refactor" and context.diff.reaches_suite):
        return ""
    how = "the task's kind to chore" if "chore" in allowed_kinds(policy) else "`task_may`, so that it allows a chore"
    return (
        "The diff changes no behaviour. If the goal asks for some, change the code and test it. "
        f"If not, whoever set the task should change {how}."
    )


def _sentence(citation: Citation) -> str:
    call = f"Call {citation.call}" if citation.call is not None else "A citation"
    command = f", `{citation.command.splitlines()[0][:120]}`," if citation.command.strip() else ""
    note = f": {citation.note}" if citation.note else ""
    return f"{call}{command} {EXPLANATIONS[citation.reason] if citation.reason else 'is proven'}{note}"
