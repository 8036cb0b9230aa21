"""Turning the observations of an attempt into the gate's two inputs.

The envelope holds what is claimed for the result. The `HostContext` holds what borneout saw for itself, on the host's
behalf. A call is named by its number in the agent's ledger.
"""

from collections.abc import Iterator, Mapping, Sequence

from borneout.acceptance.records.citations import Citation, Why
from borneout.acceptance.records.context import CriterionFacts, HostContext
from borneout.acceptance.records.envelope import Capabilities, Claim, Envelope, Evidence, Proposed
from borneout.acceptance.records.observations import Observations
from borneout.acceptance.records.policy import Policy
from borneout.acceptance.records.reasons import Reason
from borneout.acceptance.records.sealed_task import SealedCriterion
from borneout.acceptance.records.suites import SuiteFindings
from borneout.acceptance.records.usage import Usage
from borneout.acceptance.records.verifiers import Verified
from borneout.acceptance.rules.builds import build_reasons
from borneout.acceptance.rules.citations import after_replay
from borneout.acceptance.rules.claims import weakest
from borneout.acceptance.rules.criteria import best_proof, path_of
from borneout.acceptance.rules.suite_findings import NO_SUITE_NEEDED
from borneout.acceptance.rules.wanted_proofs import needs_suites


def context_of(
    seen: Observations, criteria: Sequence[SealedCriterion], policy: Policy, base_tree: str, *, review_due: bool
) -> HostContext:
    """Build the context. The caller adds `references`, which say whether the evidence is really in the store."""
    replay_faults = {call: _replay_fault(seen, call) for call in seen.replays}
    tree = seen.attempt.turn.work.tree
    diff = seen.frozen.diff if seen.frozen else None
    faults = [
        *seen.attempt.faults,
        *seen.faults,
        *build_reasons(seen.builds, seen.suite),
        *_evidence_turn_faults(seen, criteria, policy),
    ]
    finished = seen.attempt.turn.status == "completed" and not (seen.cut_short or (seen.suite and seen.suite.postponed))
    if review_due and finished and tree != base_tree and seen.review is None and not faults:
        faults.append(Reason.of("review_failed", "The diff was not reviewed."))
    return HostContext(
        tree=tree,
        base_tree=base_tree,
        verifiers={name: verified.result for name, verified in (seen.verified | _proposed(seen)).items()},
        criteria=tuple(_facts(seen, number, one, replay_faults) for number, one in enumerate(criteria, 1)),
        replays={call: seen.replays[call].detail for call, fault in replay_faults.items() if fault},
        suite=seen.suite or (None if needs_suites(seen, criteria) else SuiteFindings(notes=(NO_SUITE_NEEDED,))),
        changed=seen.frozen.flagged if seen.frozen else (),
        faults=tuple(faults),
        diff=diff,
        review=seen.review,
        challenge=seen.challenge,
        approval=seen.approval,
    )


def envelope_of(
    seen: Observations, context: HostContext, policy: Policy, run_id: str, usage: Usage, trace_url: str | None
) -> Envelope:
    """Build an envelope with one claim for each criterion that has evidence, under the criterion's number."""
    claims, evidence = [], {}
    for number, facts in enumerate(context.criteria or (), 1):
        if piece := _evidence_for(facts, seen, policy):
            text = facts.term.text[:200]
            claims.append(Claim(id=str(number), text=text, provenance=piece.provenance, evidence=(piece.id,)))
            evidence[piece.id] = piece
    turn = seen.attempt.turn
    status, note = seen.cut_short or (turn.status, turn.note)
    return Envelope(
        task=run_id,
        status=status,
        note=note,
        value={"commit": (seen.frozen and seen.frozen.commit) or turn.work.commit, "tree": turn.work.tree},
        claims=tuple(claims),
        evidence=tuple(evidence.values()),
        provenance=weakest(claim.provenance for claim in claims),
        verification=tuple(Proposed(name=name) for name in (*seen.attempt.verifiers, *_proposed(seen))),
        capabilities=Capabilities(network=policy.network, depth=policy.depth, writable=policy.writable),
        usage=usage,
        trace_ref=trace_url,
    )


def _replay_fault(seen: Observations, call: int) -> Why | None:
    """Return why a replay proves nothing. An earlier release recorded its excuse apart from it."""
    fault = seen.replays[call].fault
    chosen = seen.attempt.citations and seen.attempt.citations.chosen_by_controller
    excused = fault == "replay_failed" and chosen and call in seen.proofs and seen.proofs[call].excused
    return None if excused else fault


def _proposed(seen: Observations) -> dict[str, Verified]:
    return seen.project.verified if seen.project else {}


def _evidence_turn_faults(seen: Observations, criteria: Sequence[SealedCriterion], policy: Policy) -> Iterator[Reason]:
    """A failed evidence turn is a fault only where a criterion needs citations."""
    failure = seen.attempt.citations.failure if seen.attempt.citations else None
    needs_tests = "tests_passed" in policy.require and any(one.rests_on_tests for one in criteria)
    needs_commands = "commands_run" in policy.require and not all(one.verifier for one in criteria)
    if failure and (needs_tests or needs_commands):
        yield Reason.of("agent_failed", f"The agent could not be asked which calls prove its work: {failure}")


def _facts(
    seen: Observations, number: int, criterion: SealedCriterion, replay_faults: Mapping[int, Why | None]
) -> CriterionFacts:
    cited = seen.attempt.citations
    veto = seen.vetoes.get(number)
    vetoed = veto.calls if veto and criterion.rests_on_tests else ()
    as_cited: Sequence[Citation] = cited.by_criterion[number - 1] if cited else ()
    citations = tuple(_noted(after_replay(citation, replay_faults, vetoed), seen) for citation in as_cited)
    proofs = {c.call: seen.proofs[c.call] for c in citations if c.call and c.call in seen.proofs}
    # A call that was vetoed or that failed has its own reason, so only the others say why they prove nothing.
    standing = [proofs[c.call] for c in citations if c.status == "proven" and c.call and c.call in proofs]
    diff = seen.frozen.diff if seen.frozen else None
    stands_as_a_chore = criterion.kind == "chore" and not (diff and diff.behaviour)
    return CriterionFacts(
        term=criterion,
        cited_by=cited.cited_by if cited else "transcript_evidence",
        citations=citations,
        suites_stand_in=bool(cited and cited.are_the_suites),
        proofs={call: one.proven[criterion.kind].proof for call, one in proofs.items() if criterion.kind in one.proven},
        shortfalls=tuple(one.shortfall for one in standing if one.shortfall and _bears_on(one.shortfall, criterion)),
        untestable=cited.untestable.get(number) if cited and not stands_as_a_chore else None,
        # A veto with a note gave no usable answer. A review stands in only where no veto was asked for.
        unread=bool(veto.note) if veto else seen.review is None,
    )


def _noted(citation: Citation, seen: Observations) -> Citation:
    replayed = seen.replays.get(citation.call or 0)
    if not (replayed and citation.field == "tests_passed" and citation.status == "proven"):
        return citation
    count = replayed.old_failures
    notes = [f"but for {count} old or flaky failure{'s' * (count > 1)}"] if count else []
    notes += ["by its exit status, since it gives no per-test report"] if replayed.by_exit_status else []
    return citation.model_copy(update={"note": ", ".join(notes)})


def _evidence_for(facts: CriterionFacts, seen: Observations, policy: Policy) -> Evidence | None:
    if facts.term.verifier:
        verified = seen.verified.get(facts.term.verifier)
        return verified.evidence if verified else None
    if path_of(facts, policy) in ("base_tests", "approval", "no_evidence"):
        return None
    if "tests_passed" in policy.require:
        call, _ = best_proof(facts) or (None, None)
        return seen.proofs[call].proven[facts.term.kind].evidence if call else None
    # This policy asks only which commands were run, and the stored ledger shows that.
    ran = any(citation.status == "proven" for citation in facts.citations)
    return seen.frozen.ledger if ran and seen.frozen else None


def _bears_on(shortfall: Reason, criterion: SealedCriterion) -> bool:
    """A refactor needs no test that fails before, so only an unhandled error counts against its proof."""
    return criterion.kind == "change" or shortfall.code == "unhandled_error"
