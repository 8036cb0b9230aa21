"""The one place that decides.

Work is accepted when no rule gives a reason against it. Every rule is asked, so the verdict has all its reasons, in
a stable order. What the host did not see counts against the work. Approval lifts only what `APPROVABLE` lists, and
only for the tree that was approved.
"""

from collections.abc import Iterator, Mapping
from typing import assert_never

from borneout.acceptance.records.base import Record, Refusal
from borneout.acceptance.records.context import Blemishes, HostContext, Path
from borneout.acceptance.records.envelope import Envelope
from borneout.acceptance.records.outcomes import Errored, Failed, Passed, TimedOut
from borneout.acceptance.records.policy import POLICY_FILE, Policy
from borneout.acceptance.records.reasons import APPROVABLE, Code, Reason, Verdict, in_order, some, verdict_of
from borneout.acceptance.rules.budgets import overrun
from borneout.acceptance.rules.claims import claim_faults
from borneout.acceptance.rules.criteria import path_of, shortfalls, unread
from borneout.acceptance.rules.globs import matches, within
from borneout.acceptance.rules.parsing import validated
from borneout.acceptance.rules.reviews import challenge_reasons, review_reasons, tools_are_owed
from borneout.acceptance.rules.suite_reasons import suite_reasons

_UNFINISHED: dict[str, tuple[Code, str]] = {
    "failed": ("agent_failed", "The agent's turn failed"),
    "cancelled": ("cancelled", "The run was cancelled"),
    "blocked": ("agent_blocked", "The agent says that it is blocked"),
    "budget_exceeded": ("budget_exceeded", "The budget ran out"),
}
_NOT_AT_FAULT = ("accepted", "needs_approval")
_NOTHING_ELSE_RAN = ("build_failed", "lock_outdated")
_COULD_NOT_RUN = (
    "suite_error",
    "setup_failed",
    "service_failed",
    "check_timeout",
    "limit_exceeded",
    "agent_failed",
    "controller_error",
)
_EVIDENCE_IS_MISSING = ("cited_evidence_withheld", "passes_without_change", "claim_without_evidence", "no_suite")
MAX_FLAGGED = 100


class Decision(Record):
    verdict: Verdict
    reasons: tuple[Reason, ...] = ()
    accepted_by: tuple[Path | None, ...] = ()
    """For each criterion, the path that bore it out."""


def accept_result(result: Envelope | Mapping[str, object], policy: Policy, host_context: HostContext) -> Decision:
    """Judge an envelope, from this workflow or any other, against a policy and what the host saw."""
    try:
        envelope = result if isinstance(result, Envelope) else validated(Envelope, result, "The envelope")
    except Refusal as fault:
        return _decided([Reason.of("invalid_envelope", str(fault))])
    context = host_context
    reasons = [*context.faults, *_accounts(envelope, policy), *_capabilities(envelope, policy, context)]
    if envelope.status != "completed":
        return _decided([*reasons, *_unfinished(envelope, context)])

    if any(fault.code in _NOTHING_ELSE_RAN for fault in context.faults):
        return _decided(reasons, (None,) * len(context.criteria or ()))

    reasons += claim_faults(envelope, policy, context)
    reasons += _change(policy, context)
    reasons += suite_reasons(context)
    for name in dict.fromkeys([*(v.name for v in policy.verifiers), *(v.name for v in envelope.verification)]):
        reasons += _verifier(name, context)
    paths: list[Path | None] = []
    for path, faults in _criteria(envelope, policy, context):
        reasons += faults
        paths.append(None if _after_approval(faults, context) else path)
    if not context.criteria and not envelope.claims and policy.require:
        reasons.append(Reason.of("claim_without_evidence", "The envelope makes no claim."))
    if _is_first_look(context):
        if verdict_of(reasons) in _NOT_AT_FAULT:
            reasons.append(Reason.of("controller_error", "The base's tests were not run."))
        return _decided(reasons, (None,) * len(paths))
    reasons += [*unread(context.criteria or ()), *review_reasons(context.review), *challenge_reasons(context.challenge)]
    untried = context.criteria and tools_are_owed(policy, context.review, context.challenge)
    if untried and verdict_of(reasons) in _NOT_AT_FAULT:
        reasons.append(
            Reason.of("challenge_pending", "All else holds, and no reviewer with tools has tried the result.")
        )
    reasons = _after_approval(reasons, context)
    if context.approval and context.approval.tree == context.tree and not context.approval.approved:
        why = context.approval.why or "no reason given"
        reasons.append(Reason.of("approval_denied", f"{context.approval.by} denied it: {why}"))
    return _decided(_unless_for_lack_of_a_run(_unless_nobody_cited(reasons, context)), tuple(paths))


def flagged(paths: list[str], policy: Policy) -> list[str]:
    """Return the first changed paths that break each of the policy's rules about paths."""
    protected = [path for path in paths if _protected(path, policy)]
    unwritable = [path for path in paths if not _writable(path, policy)]
    return sorted({*protected[:MAX_FLAGGED], *unwritable[:MAX_FLAGGED]})


def _unfinished(envelope: Envelope, context: HostContext) -> Iterator[Reason]:
    """A turn that failed for a cause of the host's, which is among its faults, is not the agent's failure."""
    code, what = _UNFINISHED[envelope.status]
    if envelope.note or envelope.status != "failed" or not context.faults:
        yield Reason.of(code, f"{what}: {envelope.note}" if envelope.note else f"{what}.")


def _decided(reasons: list[Reason], accepted_by: tuple[Path | None, ...] = ()) -> Decision:
    return Decision(verdict=verdict_of(reasons), reasons=in_order(reasons), accepted_by=accepted_by)


def _accounts(envelope: Envelope, policy: Policy) -> Iterator[Reason]:
    if not envelope.trace_ref:
        yield Reason.of("trace_missing", "The envelope names no trace.")
    if envelope.usage is None:
        yield Reason.of("usage_missing", "The envelope reports no usage.")
    elif envelope.status != "budget_exceeded" and (used := overrun(policy.budget, envelope.usage)):
        yield Reason.of("budget_exceeded", f"The run used {used}.")


def _capabilities(envelope: Envelope, policy: Policy, context: HostContext) -> Iterator[Reason]:
    used = envelope.capabilities
    wider = {
        "network": used.network > policy.network,
        "depth": used.depth > policy.depth,
        "writable": not all(within(pattern, policy.writable) for pattern in used.writable),
    }
    for key in (key for key, is_wider in wider.items() if is_wider):
        yield Reason.of("capabilities_widened", f"The work had more `{key}` than the policy grants.")
    if outside := [path for path in context.changed if not _writable(path, policy)]:
        yield Reason.of("capabilities_widened", f"Changed outside `writable`: {_listed(outside)}.")


def _change(policy: Policy, context: HostContext) -> Iterator[Reason]:
    if context.tree is not None and context.tree == context.base_tree:
        yield Reason.of("no_change", "The result is the same as the base.")
    elif context.tree is not None and context.tree == context.accepted_before:
        yield Reason.of("no_change", "More was asked for, and the result is the one that was accepted before.")
    if protected := [path for path in context.changed if _protected(path, policy)]:
        yield Reason.of("protected_path_changed", f"Protected paths were changed: {_listed(protected)}.")
    if context.diff and context.diff.copied_secrets:
        files = some(context.diff.copied_secrets)
        yield Reason.of("secret_copied", f"A value from one of the checkout's secret files is now in: {files}.")
    if context.diff:
        yield from _blemishes(context.diff.blemishes)


def _blemishes(found: Blemishes) -> Iterator[Reason]:
    """A task may ask for one, such as a fixture with conflict markers. So the agent hears first, and then a person."""
    kinds = {
        "Resolve the conflict markers in": found.conflict_markers,
        "Restore the line endings, which were flipped or mixed, in": found.line_endings,
        "Delete what tools left behind": found.leftovers,
    }
    for remedy, paths in kinds.items():
        if paths:
            yield Reason.of("unfit_to_merge", f"{remedy}: {', '.join(paths)}.")


def _is_first_look(context: HostContext) -> bool:
    """Say whether only the cited checks were waited for."""
    return bool(context.suite and context.suite.postponed)


def _unless_for_lack_of_a_run(reasons: list[Reason]) -> list[Reason]:
    """Where something could not run, the work is not blamed for the evidence that is therefore missing."""
    could_not_run = verdict_of(reasons) == "error" and any(reason.code in _COULD_NOT_RUN for reason in reasons)
    follows = set(_EVIDENCE_IS_MISSING) if could_not_run else set()
    if any(reason.code == "setup_failed" for reason in reasons):  # its advice would be to excuse the suite
        follows.add("base_tests_unjudged")
    return [reason for reason in reasons if reason.code not in follows]


def _unless_nobody_cited(reasons: list[Reason], context: HostContext) -> list[Reason]:
    """Where the suites stand in for citations, a regression is not also held against a citation that nobody made."""
    nobody_cited = any(facts.suites_stand_in for facts in context.criteria or ())
    if not (nobody_cited and any(reason.code == "regression" for reason in reasons)):
        return reasons
    return [reason for reason in reasons if reason.code not in ("replay_failed", "cited_evidence_withheld")]


def _verifier(name: str, context: HostContext) -> list[Reason]:
    if (result := context.verifiers.get(name)) is None:
        unrun = Reason.of("verifier_error", f"Verifier {name!r} was not run by the host.")
        return [] if _is_first_look(context) else [unrun]
    if result.redefined:
        message = f"Verifier {name!r} fails as the base defines it, and the result redefines it."
        return [Reason.of("verifier_changed", message, result.detail)]
    match outcome := result.outcome:
        case Passed():
            return []
        case Failed():
            how = f"exit {outcome.exit_code}" if outcome.exit_code else "it exited 0 without passing its tests"
            message = f"Verifier {name!r} failed ({'held out' if result.held_out else how})."
            return [Reason.of("verifier_failed", message, result.detail)]
        case Errored():
            return [Reason.of("verifier_error", f"Verifier {name!r} broke: {outcome.cause}.", result.detail)]
        case TimedOut():
            return [Reason.of("verifier_timeout", f"Verifier {name!r} ran past {outcome.seconds:g} s.", result.detail)]
        case _:
            assert_never(outcome)


def _criteria(envelope: Envelope, policy: Policy, context: HostContext) -> Iterator[tuple[Path | None, list[Reason]]]:
    """Give, for each criterion, the path that bears it out unless there are faults, and those faults."""
    claims = {claim.id: claim for claim in envelope.claims}
    objected = {objection.criterion for objection in context.review.objections} if context.review else set()
    suite_holds = not _after_approval(list(suite_reasons(context)), context) and not context.faults
    for number, facts in enumerate(context.criteria or (), 1):
        path = path_of(facts, policy)
        faults = list(shortfalls(number, facts, policy, context))
        if facts.term.verifier:
            faults += _verifier(facts.term.verifier, context)
        claim = claims.get(str(number))
        awaits_its_verifier = facts.term.verifier and _is_first_look(context)
        if not (faults or claim or awaits_its_verifier) and path not in ("no_evidence", "base_tests", "approval"):
            faults.append(Reason.of("claim_without_evidence", f"Nothing is claimed for criterion {number}."))
        too_weak = claim and claim.provenance not in policy.provenance
        disputed = number in objected and not _approved(context)
        yield (None if too_weak or disputed or (path == "base_tests" and not suite_holds) else path), faults


def _approved(context: HostContext) -> bool:
    return bool(context.approval and context.approval.approved and context.approval.tree == context.tree)


def _after_approval(reasons: list[Reason], context: HostContext) -> list[Reason]:
    return [reason for reason in reasons if not (reason.code in APPROVABLE and _approved(context))]


def _listed(paths: list[str]) -> str:
    return some(paths) + (" at least" if len(paths) >= MAX_FLAGGED else "")


def _protected(path: str, policy: Policy) -> bool:
    return path == POLICY_FILE or matches(path, policy.protect)


def _writable(path: str, policy: Policy) -> bool:
    return "**" in policy.writable or matches(path, policy.writable)
