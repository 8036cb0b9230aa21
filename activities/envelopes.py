"""The steps for an envelope that is not code. Its evidence is whatever its sender stored."""

import json
from contextlib import suppress
from pathlib import Path

from borneout.acceptance.records.base import Record, Ref, Refusal
from borneout.acceptance.records.context import HostContext, Resolved
from borneout.acceptance.records.envelope import Envelope
from borneout.acceptance.records.policy import Policy
from borneout.acceptance.records.reasons import Detail
from borneout.acceptance.records.report import Report
from borneout.acceptance.records.request import plain
from borneout.acceptance.records.verifiers import Verified
from borneout.acceptance.rules.narrowing import narrow
from borneout.acceptance.rules.parsing import validated
from borneout.acceptance.rules.verifiers import verifier_result
from borneout.activities.contracts import (
    EnvelopeCase,
    EnvelopeSeal,
    EnvelopeSealing,
    EnvelopeVerifierInput,
    VerdictInput,
    VerdictRecord,
)
from borneout.activities.execution import Execution
from borneout.activities.verifying import unless_passed
from borneout.checks.verifiers import run_in_folder
from borneout.context.redacted import policy_for_history
from borneout.context.worker import WorkerContext
from borneout.redaction import redact, secrets_in
from borneout.sandbox.held_out_files import pack_folder, unpack
from borneout.store import ArtifactLost
from borneout.system.scratch import scratch_folder
from borneout.system.threads import in_thread

MAX_EVIDENCE = 1000


class SealedEnvelope(Record):
    envelope: Envelope
    policy: Policy
    held_out: dict[str, Ref] = {}


async def seal_envelope(execution: Execution, case: EnvelopeCase) -> EnvelopeSealing:
    worker, owner = execution.worker, plain(execution.run_id)
    try:
        if case.recheck and case.recheck.owner != owner:
            raise Refusal(f"A recheck keeps its run's id, {case.recheck.owner!r}. Start it under that one.")
        ref = case.recheck or await worker.store.save(owner, await _sealed(worker, owner, case))
        policy = (await worker.store.load(ref, SealedEnvelope)).policy
    except (Refusal, ArtifactLost) as fault:
        refusal = fault if isinstance(fault, Refusal) else Refusal(str(fault))
        return EnvelopeSealing(refused=Report.refused(refusal, execution.run_id))
    seal = EnvelopeSeal(ref=ref, policy=policy_for_history(policy, worker.secrets), routing=worker.routing)
    return EnvelopeSealing(seal=seal)


async def verify_envelope(execution: Execution, order: EnvelopeVerifierInput) -> Verified:
    """Run a verifier in a folder that holds `envelope.json`, and each piece of evidence as `sources/SHA256`."""
    worker, store, owner = execution.worker, execution.worker.store, order.sealed.owner
    sealed = await store.load(order.sealed, SealedEnvelope)
    verifier = next(verifier for verifier in sealed.policy.verifiers if verifier.name == order.name)
    with scratch_folder(worker.home) as folder:
        (folder / "sources").mkdir()
        (folder / "envelope.json").write_text(json.dumps(sealed.envelope.model_dump(mode="json")))
        for piece in (piece for piece in sealed.envelope.evidence if piece.ref.owner == owner):
            with suppress(ArtifactLost):  # the gate names it
                (folder / "sources" / piece.ref.sha256).write_bytes(await store.get(piece.ref))
        if verifier.files:
            await in_thread(unpack, await store.get(sealed.held_out[verifier.files]), folder)
        run = await run_in_folder(worker, sealed.policy, verifier, folder)
    log = redact(run.log, worker.secrets | secrets_in(verifier.run))
    detail = Detail(log=log[-1500:].strip(), log_ref=await store.put(owner, log.encode()))
    return unless_passed(order.name, Verified(result=verifier_result(verifier, run, detail, decides=False)))


async def to_be_judged(execution: Execution, order: VerdictInput) -> tuple[VerdictRecord, Policy]:
    """The host sees only that the sources are in this run's store. What they show is for its verifiers to say."""
    assert order.sealed
    store = execution.worker.store
    sealed = await store.load(order.sealed, SealedEnvelope)
    references = {}
    for piece in (piece for piece in sealed.envelope.evidence if piece.ref.owner == order.sealed.owner):
        with suppress(ArtifactLost):
            await store.get(piece.ref)
            references[piece.ref.sha256] = Resolved(supports="observed" if sealed.policy.verifiers else "model_claim")
    context = HostContext(references=references, verifiers=order.verifiers)
    outline = Report(verdict="error", run_id=execution.run_id)
    return VerdictRecord(envelope=sealed.envelope, context=context, report=outline), sealed.policy


async def _sealed(worker: WorkerContext, owner: str, case: EnvelopeCase) -> SealedEnvelope:
    layer = validated(Policy, case.policy or {}, "The caller's policy")
    if any(verifier.files for verifier in layer.verifiers):
        raise Refusal("Only the host's verifiers may name `files` here. Store yours as evidence.")
    policy = narrow(worker.policy, layer, "The caller's policy")
    envelope = validated(Envelope, case.envelope, "The envelope")
    if len(envelope.evidence) > MAX_EVIDENCE:
        raise Refusal(f"The envelope has more than {MAX_EVIDENCE} pieces of evidence. Split it.")
    folders = {verifier.files for verifier in policy.verifiers if verifier.files}
    packed = {name: await worker.store.put(owner, await in_thread(pack_folder, Path(name))) for name in folders}
    return SealedEnvelope(envelope=envelope, policy=policy, held_out=packed)
