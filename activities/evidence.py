"""Asking the agent for its evidence, and asking a judge whether that is to the point. Each answer is paid for once."""

import hashlib

from borneout.acceptance.citations import Citation, resolve_citations
from borneout.acceptance.ordering import ranked
from borneout.acceptance.records import Ref
from borneout.acceptance.replies import Cited, cited_in, vetoed_in
from borneout.activities.agents.prompts import evidence_prompt, veto_prompt
from borneout.activities.agents.protocol import Reply
from borneout.activities.checks.bench import change_of, transcript_of
from borneout.activities.checks.change import Change
from borneout.activities.checks.site import Site
from borneout.activities.checks.stored import Attestation, Transcript
from borneout.activities.contracts import Citations, OfTurn, Veto, VetoOrder
from borneout.activities.execution import Execution
from borneout.activities.models import ask
from borneout.activities.projects.sources import source_of
from borneout.activities.shell.redaction import outline, show_check
from borneout.activities.workspace.threads import in_thread

NAMED_TESTS, QUOTED_TESTS, QUOTED_CHARACTERS = 30, 6, 1500


async def evidence_turn(execution: Execution, of: OfTurn) -> Citations:
    site = await execution.site(of.sealed)
    name = site.note_name(f"evidence-{of.attempt}")
    if answered := await site.store.noted(site.sealed.owner, name, Citations):
        return answered
    change, transcript = await change_of(site, of.turn), await transcript_of(site, of.turn)
    prompt = evidence_prompt(site.sealed.terms, ranked(transcript.ledger, change.paths, site.policy.weights))
    reply = Reply(failure="There is no session to resume.")
    if transcript.session:
        reply = await ask(site, prompt, site.sealed.model, await site.store.get(transcript.session))
    unusable = reply.failure or ("it used a tool." if reply.used_tool else None)
    numbers = None if unusable else cited_in(reply.text)
    strings = cited_in(transcript.final) if numbers is None else None
    why = site.shown(unusable or "its reply was not a JSON object of citations.")
    citations = Citations(
        by_criterion=await in_thread(resolved, site, change, transcript, numbers or strings or {}),
        cited_by="command_strings" if numbers is None else "transcript_evidence",
        prompt_sha256=hashlib.sha256(prompt.encode()).hexdigest(),
        tokens=reply.tokens,
        note=f"The final message's commands were used in place of the evidence turn: {why}" if numbers is None else "",
        failure=why if reply.failure and strings is None else None,
    )
    await site.store.note(site.sealed.owner, name, citations)
    return citations


def resolved(site: Site, change: Change, transcript: Transcript, cited: Cited) -> tuple[tuple[Citation, ...], ...]:
    criteria = len(site.sealed.terms.criteria)
    return resolve_citations(cited, criteria, transcript.ledger, change.result_files.paths, site.read)


async def relevance_veto(execution: Execution, order: VetoOrder) -> Veto:
    site = await execution.site(order.sealed)
    if site.sealed.agent is None:
        return Veto(note="No agent was named, so no model judged the relevance of the evidence.")
    name = site.note_name(f"veto-{order.attempt}-{order.criterion}")
    if answered := await site.store.noted(site.sealed.owner, name, Veto):
        return answered
    calls = [await _described(site, order, number, ref) for number, ref in order.calls.items()]
    reply = await ask(
        site, veto_prompt(order.text, calls, order.still_failing), site.policy.veto_model or site.sealed.model
    )
    vetoed = None if reply.failure or reply.used_tool else vetoed_in(reply.text)
    why = site.shown(reply.failure or "its answer was not a JSON object.")
    veto = Veto(
        calls=tuple(sorted(order.calls.keys() & (vetoed or set()))),
        tokens=reply.tokens,
        note=f"The relevance veto for criterion {order.criterion} changed nothing: {why}" if vetoed is None else "",
    )
    await site.store.note(site.sealed.owner, name, veto)
    return veto


async def _described(site: Site, order: VetoOrder, number: int, evidence: Ref | None) -> dict[str, object]:
    change, call = await change_of(site, order.turn), (await transcript_of(site, order.turn)).ledger.calls[number - 1]
    cases = (await site.store.load(evidence, Attestation)).cases if evidence else ()

    def sources() -> list[str]:
        functions = list({(case.file, case.name): case for case in cases}.values())[:QUOTED_TESTS]
        whole = (change.result_files.read(case.file) or b"" for case in functions)
        found = [
            source_of(case, change.result_files) or text.decode(errors="replace")
            for case, text in zip(functions, whole, strict=True)
        ]
        found += [outline(check.program, site.secrets) for check in call.reading.checks if check.program]
        return [site.shown(source, QUOTED_CHARACTERS) for source in dict.fromkeys(found) if source][:QUOTED_TESTS]

    return {
        "call": number,
        "checks": [show_check(check, site.secrets)[:300] for check in call.reading.checks[:10]],
        "tests": [site.shown(case.id) for case in cases[:NAMED_TESTS]],
        "source": await in_thread(sources),
    }
