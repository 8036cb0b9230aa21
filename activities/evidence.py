"""Asking the agent for its evidence, and asking a judge whether that is to the point. Each answer is paid for once."""

import hashlib

from borneout.acceptance.records.attempts import Citations, summary_of
from borneout.acceptance.records.base import Ref
from borneout.acceptance.records.citations import Citation
from borneout.acceptance.records.observations import Veto
from borneout.acceptance.records.usage import Usage
from borneout.acceptance.rules.budgets import overrun
from borneout.acceptance.rules.citations import resolve_citations
from borneout.acceptance.rules.ordering import ranked
from borneout.acceptance.rules.replies import Cited, cited_in, untestable_in, vetoed_in
from borneout.activities.contracts import TurnResultInput, VetoInput
from borneout.activities.execution import Execution
from borneout.activities.models import ModelUnavailable, ask
from borneout.agents.protocol import Reply
from borneout.checks.change import Change
from borneout.checks.excerpts import TEST_CHARACTERS, sources_of_tests
from borneout.checks.result_under_test import change_of, transcript_of
from borneout.context.model_choice import has_a_model
from borneout.context.run import RunContext
from borneout.context.stored import Attestation, Reviewer, Transcript
from borneout.prompts.agent import evidence_prompt
from borneout.prompts.judges import veto_prompt
from borneout.redaction import outline, redact, show_check
from borneout.system.threads import in_thread

NAMED_TESTS = 30
RESUMED_UP_TO_TOKENS = 20_000
"""Turning the tools off voids the prompt cache, so a longer session would be paid for in full again."""


async def evidence_turn(execution: Execution, of: TurnResultInput) -> Citations:
    context = await execution.context(of.sealed)
    name = f"evidence-{of.attempt}"
    if answered := await context.noted(name, Citations):
        return answered
    change, transcript = await change_of(context, of.turn), await transcript_of(context, of.turn)
    calls = ranked(transcript.ledger, change.paths, context.policy.weights)
    afresh = transcript.session_tokens > RESUMED_UP_TO_TOKENS
    prompt = evidence_prompt(
        context.sealed.terms, calls, summary_of(redact(transcript.final, context.secrets)) if afresh else None
    )
    reply = Reply(failure="There is no session to resume.")
    if transcript.session:
        session = None if afresh else await context.store.get(transcript.session)
        reply = await ask(context, prompt, context.sealed.model, session)
    unusable = reply.failure or ("it used a tool." if reply.used_tool else None)
    numbers = None if unusable else cited_in(reply.text)
    strings = cited_in(transcript.final) if numbers is None else None
    if reply.transient and strings is None:
        raise ModelUnavailable("agent_failed", reply)
    untestable = untestable_in(transcript.final) | ({} if unusable else untestable_in(reply.text))
    why = context.shown(unusable or "its reply was not a JSON object of citations.")
    citations = Citations(
        by_criterion=await in_thread(resolved, context, change, transcript, numbers or strings or {}),
        cited_by="command_strings" if numbers is None else "transcript_evidence",
        prompt_sha256=hashlib.sha256(prompt.encode()).hexdigest(),
        tokens=reply.tokens,
        note=f"The agent named no calls as proof, so its last message's commands count: {why}"
        if numbers is None
        else "",
        failure=why if reply.failure and strings is None else None,
        untestable={
            n: context.shown(text) for n, text in untestable.items() if 0 < n <= len(context.sealed.terms.criteria)
        },
    )
    await context.note(name, citations)
    return citations


def resolved(
    context: RunContext, change: Change, transcript: Transcript, cited: Cited
) -> tuple[tuple[Citation, ...], ...]:
    criteria = len(context.sealed.terms.criteria)
    return resolve_citations(cited, criteria, transcript.ledger, change.result_files.paths, context.read)


async def relevance_veto(execution: Execution, order: VetoInput) -> Veto:
    context = await execution.context(order.sealed)
    sealed = context.sealed
    own = Reviewer(agent=sealed.agent, model=sealed.model) if sealed.agent else None
    judge = own if has_a_model(sealed.agent) else sealed.reviewer
    if judge is None:
        return Veto(note="No agent was named, so no model matched the tests to the goal.")
    name = f"veto-{order.attempt}-{order.criterion}"
    if answered := await context.noted(name, Veto):
        return answered
    if overrun(context.policy.budget, Usage(**dict(order.spent))):
        return Veto()
    calls = [await _described(context, order, number, ref) for number, ref in order.calls.items()]
    text = order.text or context.shown(sealed.terms.criteria[order.criterion - 1].text, 20_000)
    prompt = veto_prompt(text, calls, order.still_failing)
    reply = await ask(context, prompt, context.policy.veto_model or judge.model, agent=judge.agent)
    vetoed = None if reply.failure or reply.used_tool else vetoed_in(reply.text)
    why = context.shown(reply.failure or "its answer was not a JSON object.")
    veto = Veto(
        calls=tuple(sorted(order.calls.keys() & (vetoed or set()))),
        tokens=reply.tokens,
        note=f"No model matched the tests to criterion {order.criterion}: {why}" if vetoed is None else "",
    )
    await context.note(name, veto)
    return veto


async def _described(context: RunContext, order: VetoInput, number: int, evidence: Ref | None) -> dict[str, object]:
    change = await change_of(context, order.turn)
    checks = (await transcript_of(context, order.turn)).ledger.calls[number - 1].reading.checks[:10]
    cases = (await context.store.load(evidence, Attestation)).cases if evidence else ()
    programs = [outline(check.program, context.secrets) for check in checks if check.program]
    return {
        "call": number,
        "checks": [show_check(check, context.secrets)[:300] for check in checks],
        "tests": [context.shown(case.id) for case in cases[:NAMED_TESTS]],
        "source": [
            *await in_thread(sources_of_tests, context, change, cases),
            *(context.shown(program, TEST_CHARACTERS) for program in programs),
        ],
    }
