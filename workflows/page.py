"""What a run's page in the Temporal UI shows, and what `borneout list` reads."""

import re

from temporalio import workflow
from temporalio.common import SearchAttributeKey

from borneout.acceptance.report import Report
from borneout.activities.contracts import AGENT, REPOSITORY, VERDICT, Seal

INHERITED_TURNS = "inherited_turns"
"""In a recheck's memo, how many of its report's turns the earlier run paid for."""

_MARKUP = re.compile(r"[\\`*_\[\]<>#|~&!$^+{]|^[-:]|(?<=\d)[.)](?= |$)|:(?=\S)|-(?=-)")
"""Beyond emphasis, links and HTML, the UI makes formulas of dollars, lists of leading marks and links of bare URLs."""


def escaped(text: str, limit: int) -> str:
    """One line, which the UI's Markdown shows as it is."""
    line = " ".join(text.split())
    line = line if len(line) <= limit else f"{line[: limit - 1]}…"
    return _MARKUP.sub(r"\\\g<0>", line)


def show_start(seal: Seal) -> None:
    inherited = {INHERITED_TURNS: len(seal.earlier_usage.turns)} if seal.earlier_usage else {}
    workflow.upsert_memo(
        {"goal": seal.terms.goal[:200], "repository": seal.repository, "agent": seal.agent, **inherited}
    )
    if seal.routing.searchable:
        _index({REPOSITORY: seal.repository[-250:], AGENT: seal.agent})


def show_status(status: str) -> None:
    workflow.set_current_details(status)


def show_verdict(report: Report, *, searchable: bool, whole: bool = False) -> None:
    """A run that waits, or was cancelled, has no result: `whole` puts its report where a client needs no worker."""
    workflow.upsert_memo({"verdict": report.verdict, **({"report": report} if whole else {})})
    if searchable:
        _index({VERDICT: report.verdict})
    lines = [f"**{report.verdict.replace('_', ' ').upper()}**", ""]
    lines += (f"- `{reason.code}` {escaped(reason.message, 300)}" for reason in report.reasons[:10])
    if whole and report.verdict == "needs_approval":
        run_id = escaped(workflow.info().workflow_id, 200)
        lines += ("", f"Answer with: borneout approve {run_id}, or: borneout deny {run_id}")
    show_status("\n".join(lines))


def _index(values: dict[str, str]) -> None:
    workflow.upsert_search_attributes([SearchAttributeKey.for_keyword(k).value_set(v) for k, v in values.items()])
