"""A run in about 2 KB: the verdict, what to do next, and then as much of the why as fits."""

import json

from borneout.acceptance.reasons import CODES, Reason
from borneout.acceptance.report import Report
from borneout.display import one_line, printable

MAX_BYTES = 2048
_SCALES = ((8, 300), (5, 200), (3, 150), (2, 80), (1, 40))
"""Items in a list and characters in a text, from the most generous."""

Answer = dict[str, object]


def encoded(answer: Answer) -> str:
    return printable(json.dumps(answer, ensure_ascii=False))


def finished(report: Report) -> Answer:
    for items, width in _SCALES:
        answer = _result(report, items, width)
        if len(encoded(answer).encode()) <= MAX_BYTES:
            break
    return answer


def unfinished(run_id: str, steps: list[str]) -> Answer:
    doing = list(dict.fromkeys(steps))[:8]
    return {"verdict": None, "next": "It is still running. Call wait_task.", "run_id": run_id, "doing": doing}


def _result(report: Report, items: int, width: int) -> Answer:
    unmet = [number for number, criterion in enumerate(report.criteria, 1) if not criterion.accepted_by]
    subtasks = sorted(report.subtasks, key=lambda subtask: subtask.verdict == "accepted")[:items]
    answer: Answer = {
        "verdict": report.verdict,
        "next": _next(report),
        "run_id": report.run_id,
        "codes": report.codes,
        "reasons": [_reason(reason, width) for reason in report.reasons[:items]],
        "more_reasons": len(report.reasons[items:]),
        "unmet_criteria": unmet,
        "provenance": sorted({criterion.provenance for criterion in report.criteria if criterion.accepted_by}),
        "subtasks": {subtask.run_id or subtask.name: subtask.verdict for subtask in subtasks},
        "commit": report.commit,
        "files_changed": report.changes and report.changes.files,
        "paths": report.changes and [one_line(path, width) for path in report.changes.paths[:items]],
        "notes": [one_line(note, width) for note in report.notes[: items // 2]],
        "attempts": report.attempts,
        "tokens": report.usage.total,
        "cost_usd": report.usage.cost_usd and round(report.usage.cost_usd, 4),
    }
    return {key: value for key, value in answer.items() if value}


def _reason(reason: Reason, width: int) -> Answer:
    end = {"end_of_log": reason.log[-width:]} if reason.log else {}
    return {"code": reason.code, "message": one_line(reason.message, 2 * width), **end}


def _next(report: Report) -> str:
    if report.verdict == "accepted":
        return f"The checkout is unchanged. To bring the work in, run `borneout apply {report.run_id}`."
    if report.verdict == "needs_approval" and "approval_expired" not in report.codes:
        return f"Only a person may approve this. Ask them to read `borneout show {report.run_id}`, and to answer it."
    advice = next((CODES[code].advice for code in report.codes if code in CODES), "")
    if report.verdict == "refused":
        return f"Nothing was run. {advice}"
    if report.verdict in ("error", "needs_approval"):
        return f"The work is neither accepted nor rejected. Tell the person: {advice}"
    return f"Do not use this work. Start a new task that deals with the reasons (get_log has more): {advice}"
