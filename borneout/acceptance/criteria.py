"""How one criterion stands, given what the controller saw."""

from collections.abc import Iterator, Mapping

from borneout.acceptance.citations import EXPLANATIONS, Citation
from borneout.acceptance.context import CriterionFacts, Path
from borneout.acceptance.policy import PROVENANCES, Policy
from borneout.acceptance.proof import Proof
from borneout.acceptance.reasons import Code, Detail, Reason

_CODES: dict[str, Code] = {
    "unknown_call": "fabrication_suspected",
    "failed_call": "fabrication_suspected",
    "replay_failed": "replay_failed",
    "check_timeout": "check_timeout",
}


def path_of(facts: CriterionFacts, policy: Policy) -> Path:
    if facts.term.verifier:
        return "check_package" if facts.term.held_out else "verify_command"
    return facts.cited_by if policy.require else "no_evidence"


def best_proof(facts: CriterionFacts) -> tuple[int, Proof] | None:
    """Of the calls that are still proven, the one with the best class."""
    calls = [c.call for c in facts.citations if c.field == "tests_passed" and c.status == "proven" and c.call]
    proofs = [(call, facts.proofs[call]) for call in calls if call in facts.proofs]
    return min(proofs, key=lambda pair: PROVENANCES.index(pair[1].provenance), default=None)


def shortfalls(number: int, facts: CriterionFacts, policy: Policy, replays: Mapping[int, Detail]) -> Iterator[Reason]:
    """A fabricated citation or a failed replay counts whatever else decides the criterion."""
    for citation in facts.citations:
        if code := _CODES.get(citation.reason or ""):
            yield Reason.of(code, f"{_sentence(citation)}.", replays.get(citation.call or 0))
    if facts.term.verifier:
        return
    for field in policy.require:
        citations = [citation for citation in facts.citations if citation.field == field]
        if not any(citation.status == "proven" for citation in citations):
            whys = "; ".join(f"{_sentence(citation)} ({citation.reason})" for citation in citations[:5])
            message = f"Criterion {number} has nothing proven under {field}. {whys or 'No call was cited'}."
            yield Reason.of("cited_evidence_withheld", message)
        elif field == "tests_passed" and best_proof(facts) is None:
            message = f"No test cited for criterion {number} fails without the change and passes with it."
            yield Reason.of("passes_without_change", message)


def _sentence(citation: Citation) -> str:
    call = f"Call {citation.call}" if citation.call is not None else "A citation"
    command = f", `{citation.command.splitlines()[0][:120]}`," if citation.command.strip() else ""
    note = f": {citation.note}" if citation.note else ""
    return f"{call}{command} {EXPLANATIONS[citation.reason] if citation.reason else 'is proven'}{note}"
