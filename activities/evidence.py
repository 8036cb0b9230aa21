"""Asking the agent for its evidence, and asking a judge whether that is to the point. Each answer is paid for once."""

import hashlib

from borneout.acceptance.attempts import Citations
from borneout.acceptance.citations import Citation, resolve_citations
from borneout.acceptance.ordering import ranked
from borneout.acceptance.records import Ref
from borneout.acceptance.replies import Cited, cited_in, vetoed_in
from borneout.activities.contracts import TurnResultInput, Veto, VetoInput
from borneout.activities.execution import Execution
from borneout.activities.models import ask
from borneout.agents.protocol import Reply
from borneout.checks.change import Change
from borneout.checks.result_under_test import change_of, transcript_of
from borneout.context.run import RunContext
from borneout.context.stored import Attestation, Transcript
from borneout.languages.projects.sources import source_of
from borneout.prompts import evidence_prompt, veto_prompt
from borneout.redaction import outline, show_check
from borneout.system.threads import in_thread

NAMED_TESTS, QUOTED_TESTS, QUOTED_CHARACTERS = 30, 6, 1500


async def evidence_turn(execution: Execution, of: TurnResultInput) -> Citations:
    context = await execution.context(of.sealed)
    name = context.cache_key(f"evidence-{of.attempt}")
    if answered := await context.store.cache_get(context.sealed.owner, name, Citations):
        return answered
    change, transcript = await change_of(context, of.turn), await transcript_of(context, of.turn)
    prompt = evidence_prompt(context.sealed.terms, ranked(transcript.ledger, change.paths, context.policy.weights))
    reply = Reply(failure="There is no session to resume.")
    if transcript.session:
        reply = await ask(context, prompt, context.sealed.model, await context.store.get(transcript.session))
    unusable = reply.failure or ("it used a tool." if reply.used_tool else None)
    numbers = None if unusable else cited_in(reply.text)
    strings = cited_in(transcript.final) if numbers is None else None
    why = context.shown(unusable or "its reply was not a JSON object of citations.")
    citations = Citations(
        by_criterion=await in_thread(resolved, context, change, transcript, numbers or strings or {}),
        cited_by="command_strings" if numbers is None else "transcript_evidence",
        prompt_sha256=hashlib.sha256(prompt.encode()).hexdigest(),
        tokens=reply.tokens,
        note=f"The final message's commands were used in place of the evidence turn: {why}" if numbers is None else "",
        failure=why if reply.failure and strings is None else None,
    )
    await context.store.cache_put(context.sealed.owner, name, citations)
    return citations


def resolved(
    context: RunContext, change: Change, transcript: Transcript, cited: Cited
) -> tuple[tuple[Citation, ...], ...]:
    criteria = len(context.sealed.terms.criteria)
    return resolve_citations(cited, criteria, transcript.ledger, change.result_files.paths, context.read)


async def relevance_veto(execution: Execution, order: VetoInput) -> Veto:
    context = await execution.context(order.sealed)
    if context.sealed.agent is None:
        return Veto(note="No agent was named, so no model judged the relevance of the evidence.")
    name = context.cache_key(f"veto-{order.attempt}-{order.criterion}")
    if answered := await context.store.cache_get(context.sealed.owner, name, Veto):
        return answered
    calls = [await _described(context, order, number, ref) for number, ref in order.calls.items()]
    reply = await ask(
        context, veto_prompt(order.text, calls, order.still_failing), context.policy.veto_model or context.sealed.model
    )
    vetoed = None if reply.failure or reply.used_tool else vetoed_in(reply.text)
    why = context.shown(reply.failure or "its answer was not a JSON object.")
    veto = Veto(
        calls=tuple(sorted(order.calls.keys() & (vetoed or set()))),
        tokens=reply.tokens,
        note=f"The relevance veto for criterion {order.criterion} changed nothing: {why}" if vetoed is None else "",
    )
    await context.store.cache_put(context.sealed.owner, name, veto)
    return veto


async def _described(context: RunContext, order: VetoInput, number: int, evidence: Ref | None) -> dict[str, object]:
    change, call = (
        await change_of(context, order.turn),
        (await transcript_of(context, order.turn)).ledger.calls[number - 1],
    )
    cases = (await context.store.load(evidence, Attestation)).cases if evidence else ()

    def sources() -> list[str]:
        functions = list({(case.file, case.name): case for case in cases}.values())[:QUOTED_TESTS]
        whole = (change.result_files.read(case.file) or b"" for case in functions)
        found = [
            source_of(case, change.result_files) or text.decode(errors="replace")
            for case, text in zip(functions, whole, strict=True)
        ]
        found += [outline(check.program, context.secrets) for check in call.reading.checks if check.program]
        return [context.shown(source, QUOTED_CHARACTERS) for source in dict.fromkeys(found) if source][:QUOTED_TESTS]

    return {
        "call": number,
        "checks": [show_check(check, context.secrets)[:300] for check in call.reading.checks[:10]],
        "tests": [context.shown(case.id) for case in cases[:NAMED_TESTS]],
        "source": await in_thread(sources),
    }
