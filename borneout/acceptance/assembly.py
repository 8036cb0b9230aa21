"""Putting what the controller saw into the claims of an envelope."""

from collections.abc import Mapping, Sequence

from borneout.acceptance.context import CriterionFacts
from borneout.acceptance.criteria import best_proof
from borneout.acceptance.envelope import Claim, Evidence
from borneout.acceptance.policy import Kind, Policy


def claims_of(
    criteria: Sequence[CriterionFacts],
    policy: Policy,
    of_calls: Mapping[tuple[int, Kind], Evidence],
    of_verifiers: Mapping[str, Evidence],
    of_ledger: Evidence | None,
) -> tuple[tuple[Claim, ...], tuple[Evidence, ...]]:
    """One claim for each criterion that has evidence, under the criterion's number, and the evidence that they name."""
    claims, used = [], {}
    for number, facts in enumerate(criteria, 1):
        if facts.term.verifier:
            piece = of_verifiers.get(facts.term.verifier)
        elif "tests_passed" in policy.require:
            piece = of_calls[best[0], facts.term.kind] if (best := best_proof(facts)) else None
        else:
            ran = any(citation.status == "proven" for citation in facts.citations)
            piece = of_ledger if policy.require and ran else None
        if piece:
            claims.append(
                Claim(id=str(number), text=facts.term.text[:200], provenance=piece.provenance, evidence=(piece.id,))
            )
            used[piece.id] = piece
    return tuple(claims), tuple(used.values())
