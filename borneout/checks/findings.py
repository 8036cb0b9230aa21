"""A table's findings as the history may hold them: redacted and bounded, with logs and evidence in the store."""

import json
from typing import Any

from pydantic import BaseModel

from borneout.acceptance.judging import CallFindings, Findings
from borneout.acceptance.records.policy import Kind
from borneout.acceptance.records.reasons import Detail
from borneout.acceptance.records.replays import CallProofs, Checked, Proven
from borneout.acceptance.records.suites import Named, SuiteFindings
from borneout.context.run import RunContext
from borneout.context.stored import Attestation
from borneout.sandbox.machine import hidden_paths
from borneout.store import Model
from borneout.system.threads import in_thread

MAX_KEPT_CASES = 200
LONGEST = {"message": 1200, "notes": 600, "causes": 400, "policy_lines": 4000}
"""The most characters of a text in each of these fields. Any other holds a name."""


async def checked(context: RunContext, tree: str, findings: Findings) -> Checked:
    calls = findings.calls
    return Checked(
        replays={number: await _redacted(context, call.replayed) for number, call in calls.items()},
        proofs={number: await _proofs(context, tree, number, call) for number, call in calls.items() if call.commands},
        suite=await _suite(context, findings.suite),
    )


async def _proofs(context: RunContext, tree: str, number: int, call: CallFindings) -> CallProofs:
    proven: dict[Kind, Proven] = {}
    for kind, (proof, cases) in call.proofs.items():
        attestation = Attestation(
            tree=tree,
            provenance=proof.provenance,
            command=call.commands,
            cases=tuple({case.id: case for case in cases[:MAX_KEPT_CASES]}.values()),
            log=(await context.detail(call.log)).log_ref,
        )
        evidence = await context.evidence(f"call {number} as a {kind}", attestation)
        proven[kind] = Proven(proof=await _redacted(context, proof), evidence=evidence)
    return CallProofs(proven=proven, shortfall=call.shortfall and await _redacted(context, call.shortfall))


async def _suite(context: RunContext, raw: SuiteFindings) -> SuiteFindings:
    """Only the findings that count against the work show the end of their log."""
    if raw.unjudged.count and (hidden := await in_thread(hidden_paths, context.views.machine, raw.unjudged.log)):
        first, *rest = raw.unjudged.policy_lines
        lines = (first, f"readable = {json.dumps(hidden, ensure_ascii=False)}", *rest)
        raw = raw.model_copy(update={"unjudged": raw.unjudged.model_copy(update={"policy_lines": lines})})
    suite = await _redacted(context, raw)
    quiet = {name: one for name, one in suite if isinstance(one, Named) and name not in ("regressions", "changed")}
    return suite.model_copy(update={name: one.model_copy(update={"log": ""}) for name, one in quiet.items() if one.log})


async def _redacted(context: RunContext, record: Model) -> Model:
    async def shown(name: str, value: Any) -> Any:
        if isinstance(value, BaseModel):
            return await _redacted(context, value)
        if isinstance(value, tuple):
            return tuple([await shown(name, item) for item in value])
        is_a_closed_word = name in ("code", "fault", "provenance", "before")
        return (
            context.shown(value, LONGEST.get(name, 300)) if isinstance(value, str) and not is_a_closed_word else value
        )

    update = {name: await shown(name, getattr(record, name)) for name in record.model_fields_set - {"log"}}
    if isinstance(record, Detail) and record.log:
        detail = await context.detail(record.log)
        update |= {"log": detail.log, "log_ref": detail.log_ref}
    return record.model_copy(update=update)
