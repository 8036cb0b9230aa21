"""Reading what a model wrote. A reply only ever chooses what to look at, and within what the policy allows."""

import json
import re
from collections.abc import Collection, Iterator
from typing import get_args

from borneout.acceptance.records.policy import EvidenceField, Kind
from borneout.acceptance.records.sealed_task import SealedCriterion

Cited = dict[int, dict[EvidenceField, list[int | str]]]
"""From criterion number to field to call numbers or command strings."""

DISPUTED = "disputed"
"""The key under which the agent answers the reviewer's objections."""
MAX_REPLY = 200_000
MAX_STARTS = 200
MAX_PLANNED_CRITERIA = 20
MAX_PLANNED_TEXT = 2000
_FIELDS: tuple[EvidenceField, ...] = get_args(EvidenceField)
_NUMBER = re.compile(r"-?[0-9]{1,9}")


def cited_in(text: str) -> Cited | None:
    """The last object in `text` that has the shape of a citation reply, or None."""
    return next((cited for found in reversed(list(_objects(text))) if (cited := _cited(found)) is not None), None)


def blocked_in(text: str) -> str | None:
    """Why the agent says that it cannot go on."""
    whys = [found["blocked"] for found in _objects(text) if "blocked" in found]
    return whys[-1] if whys and isinstance(whys[-1], str) and whys[-1].strip() else None


def untestable_in(text: str) -> dict[int, str]:
    """Return, by criterion, why the agent says that no test can show it."""
    found = next((found for found in reversed(list(_objects(text))) if _cited(found) is not None), {})
    whys = {
        int(key): fields.get("no_test") for key, fields in found.items() if key != DISPUTED and isinstance(fields, dict)
    }
    return {number: why for number, why in whys.items() if isinstance(why, str) and why.strip()}


def value_in(text: str, key: str) -> object:
    """Return the value of `key` in the last object of `text` that has it, or None."""
    return next((found[key] for found in reversed(list(_objects(text))) if key in found), None)


def vetoed_in(text: str) -> set[int] | None:
    """The calls that the judge calls exactly `not_relevant`. None unless the whole reply is one object."""
    try:
        found = json.loads(re.sub(r"\A```[a-z]*|```\Z", "", text[:MAX_REPLY].strip()))
    except (ValueError, RecursionError):
        return None
    if not isinstance(found, dict):
        return None
    return {int(key) for key, value in found.items() if _NUMBER.fullmatch(key) and value == "not_relevant"}


def plan_in(reply: str, allowed: Collection[Kind]) -> tuple[SealedCriterion, ...] | None:
    """Return the planned criteria, or None if any part of the plan is unusable.

    No part is dropped, since that would drop a part of the goal. One of a kind that is not allowed is a change.
    """
    items = value_in(reply, "plan")
    if not isinstance(items, list) or len(items) > MAX_PLANNED_CRITERIA:
        return None
    criteria = []
    for item in items:
        text = item.get("text") if isinstance(item, dict) else None
        if not isinstance(text, str) or not text.strip() or len(text) > MAX_PLANNED_TEXT:
            return None
        kind: Kind = next((kind for kind in allowed if kind == item.get("kind")), "change")
        criteria.append(SealedCriterion(text=" ".join(text.split()), kind=kind))
    return tuple(dict.fromkeys(criteria))


def _cited(found: dict[str, object]) -> Cited | None:
    cited: Cited = {}
    for key, fields in found.items():
        if key == DISPUTED and len(found) > 1:
            continue
        if not (_NUMBER.fullmatch(key) and isinstance(fields, dict)):
            return None
        cited[int(key)] = {}
        for field in _FIELDS:
            calls = fields.get(field) or []
            if not isinstance(calls, list) or not all(type(call) in (int, str) for call in calls):
                return None
            cited[int(key)][field] = [int(call) if _NUMBER.fullmatch(str(call)) else str(call) for call in calls]
    return cited


def _objects(text: str) -> Iterator[dict[str, object]]:
    """The outermost JSON objects near the end of `text`, bare or fenced. An empty one counts only on its own."""
    text, end = text[-MAX_REPLY:], 0
    if re.fullmatch(r"(```[a-z]*)?\{\}(```)?", "".join(text.split())):
        yield {}
    for start in [match.start() for match in re.finditer(r'\{\s*"', text)][-MAX_STARTS:]:
        if start >= end:
            try:
                found, end = json.JSONDecoder().raw_decode(text, start)
            except (ValueError, RecursionError):
                continue
            yield found
