"""A report in words, for the terminal, Markdown and supervising agents alike."""

import re
from collections.abc import Iterator

from borneout.acceptance.records.citations import EXPLANATIONS
from borneout.acceptance.records.policy import Kind
from borneout.acceptance.records.replays import Proof
from borneout.acceptance.records.report import Changes, CriterionReport, Report
from borneout.acceptance.records.reviews import Review
from borneout.acceptance.records.suites import SuiteFindings
from borneout.acceptance.records.usage import Usage
from borneout.display import one_line

LAST_MESSAGE = "The agent's last message (its own words, not verified)"

_FINAL_OBJECTS = re.compile(r'(```\w*\s*)?\{\s*"(\d+|subject|blocked|disputed)"\s*:.*', re.DOTALL)
_BEFORE = {
    "failed": "failed without the change",
    "exit_status": "exited with a failure without the change",
    "timed_out": "timed out without the change",
    "skipped": "skipped without the change",
    "load_error": "could not load without the change, which is weaker than a failed assertion",
    None: "passed",
}
_CLASSES = {
    "observed": ("an existing test", "existing tests"),
    "derived": ("a new test or an edited one", "new or edited tests"),
}
_PATHS = {
    "check_package": "its held-out checks",
    "verify_command": "its own command",
    "base_tests": "the base's tests, as a chore is",
    "approval": "a person, since no test shows it",
    "no_evidence": "no evidence, since the policy asks for none",
}


def headline(report: Report) -> str:
    return report.verdict.replace("_", " ").upper()


def criterion_line(text: str, kind: Kind, limit: int) -> str:
    """Return a criterion's words, with its kind unless that is the usual one."""
    return one_line(text, limit) + ("" if kind == "change" else f" [{kind}]")


def grounds(criterion: CriterionReport) -> list[str]:
    """Say what proved a criterion, or what became of each citation."""
    if criterion.decided_by in _PATHS:
        return [f"decided by {_PATHS[criterion.decided_by]}"]
    lines = []
    for citation in (c for c in criterion.citations if c.field == "tests_passed" or c.reason):
        call = f"call {citation.call}" if citation.call is not None else "a citation"
        command = f" `{one_line(citation.command, 70)}`" if citation.command else ""
        passes = ", ".join(filter(None, ["passes on the result", citation.note]))
        lines.append(f"{call}{command} {EXPLANATIONS[citation.reason] if citation.reason else passes}")
    if proof := criterion.proof:
        lines.append(f"{some(proof.tests, proof.count)} {_BEFORE[proof.before]} ({_class_in_words(proof)})")
        if proof.not_checked:
            lines.append(f"not checked that this runs the changed code: {one_line(proof.not_checked, 200)}")
        if criterion.kind == "refactor" and criterion.accepted_by:
            lines.append("behaviour unchanged, speed not measured")
    return lines


def _class_in_words(proof: Proof) -> str:
    if proof.provenance not in _CLASSES:
        return proof.provenance
    one, several = _CLASSES[proof.provenance]
    return f"{one if proof.count == 1 else several}: {proof.provenance}"


def facts(report: Report) -> list[tuple[str, str]]:
    """Return labelled lines for all but the criteria and the reasons. A line with no label continues the last."""
    lines = [("Continues", report.continues)] if report.continues else []
    if report.image:
        lines.append(("Image", one_line(report.image, 300)))
    if report.planned:
        lines.append(("Plan", "A model drew these criteria from the goal, before the work began."))
    lines += [("Verifier", f"{verifier.name}: {verifier.outcome}") for verifier in report.verifiers]
    lines += [("Subtask", f"{s.name}: {s.verdict} {', '.join(s.codes)}".strip()) for s in report.subtasks]
    if report.suite and report.suite.commands:
        lines += [("" if place else "Suite", line) for place, line in enumerate(_suite_lines(report.suite))]
    lines += [("Not run", f"`{one.what}`: {one.why}") for one in report.not_run]
    if report.review and not (report.review.failure or report.review.too_large or report.review.over_budget):
        lines += [("" if place else "Review", line) for place, line in enumerate(_review_lines(report.review))]
    if report.challenge and not report.challenge.failure:
        nothing = f"A second agent showed no fault. {report.challenge.note}".strip()
        lines.append(
            ("Challenge", "A second agent's program fails on the result." if report.challenge.finding else nothing)
        )
    if report.changes and report.changes.files:
        lines.append(("Changes", changes_line(report.changes)))
        lines += [("Installed", line) for line in report.changes.dependencies]
    if approval := report.approval:
        lines.append(("Approved" if approval.approved else "Denied", f"by {approval.by}. {approval.why}".strip()))
    lines += [("Note", note) for note in report.notes]
    if report.attempts:
        lines.append(("Usage", _usage_line(report)))
    if report.trace_url:
        lines.append(("Trace", report.trace_url))
    return lines


def agents_words(report: Report) -> str:
    """Return the agent's last message without the objects that it wrote for borneout."""
    return _FINAL_OBJECTS.sub("", report.summary).strip()


def changes_line(changes: Changes) -> str:
    size = f"{counted_as(changes.files, 'file')}, +{changes.insertions} -{changes.deletions}"
    return f"{size}: {some(changes.paths, changes.files)}"


def _suite_lines(suite: SuiteFindings) -> Iterator[str]:
    outcome = f"{counted_as(suite.passed, 'base test')} passed" if suite.passed else "ran"
    yield f"{outcome} on the new code: {', '.join(f'`{one_line(command, 60)}`' for command in suite.commands)}"
    against = {"did not pass": suite.regressions, "changed or removed by the work": suite.changed}
    yield from (f"{what}: {counted_as(named.count, 'test')}" for what, named in against.items() if named.count)
    kinds = {
        "failed on the base too": suite.inherited,
        "flaky": suite.flaky,
        "changed, as allowed": suite.allowed,
        "could not run, so not judged": suite.unjudged,
        "listed under known_failures": suite.known,
    }
    yield from (f"{kind}: {some(named.tests, named.count)}" for kind, named in kinds.items() if named.count)
    if suite.skipped:
        yield f"skipped on both trees: {counted_as(suite.skipped, 'test')}"


def _review_lines(review: Review) -> Iterator[str]:
    ran = f", ran {counted_as(review.calls, 'command')}" if review.calls else ""
    objections = counted_as(len(review.objections), "objection") if review.objections else "no objection"
    yield f"A model read the diff{ran}, and has {objections}."
    if review.ran_out:
        yield f"Its budget ran out at {review.ran_out}, so it gave what it had found by then."
    counts = {
        "met by this attempt": review.met,
        "dropped, since the program did not fail": review.unreproduced,
        "dropped, since the quote is not real": review.unfounded,
    }
    yield from (f"{counted_as(count, 'objection')} {what}" for what, count in counts.items() if count)
    yield from (f"withdrawn when the agent disputed it: {why}" for why in review.withdrawn)


def gate_share(usage: Usage) -> float | None:
    """Return the part of a run's tokens that went on judging the agent, or None if no agent worked."""
    if not (usage.total and any(turn.step == "primary" for turn in usage.turns)):
        return None
    return sum(turn.total for turn in usage.turns if turn.step not in ("primary", "subtask")) / usage.total


def _usage_line(report: Report) -> str:
    usage = report.usage
    parts = [f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"]
    share = gate_share(usage)
    if share is not None:
        parts[0] += f" ({share:.1%} for judging)"
    challenge = sum(turn.cost_usd or 0 for turn in usage.turns if turn.step == "challenge")
    if usage.cost_usd:
        parts.append(f"${usage.cost_usd:.2f}" + (f" (${challenge:.2f} for the challenge)" if challenge else ""))
    return ", ".join([*parts, counted_as(report.attempts, "attempt"), f"{usage.seconds:.0f} s"])


def some(names: tuple[str, ...], count: int, shown: int = 3) -> str:
    more = count - len(names[:shown])
    return ", ".join(one_line(name, 100) for name in names[:shown]) + (f" and {more} more" if more > 0 else "")


def counted_as(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
