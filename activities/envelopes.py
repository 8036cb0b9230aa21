"""The steps for an envelope that is not code. Its evidence is whatever its sender stored."""

import json
from contextlib import suppress
from pathlib import Path

from borneout.acceptance.context import Resolved, VerifierResult
from borneout.acceptance.envelope import Envelope
from borneout.acceptance.narrowing import narrow
from borneout.acceptance.parsing import validated
from borneout.acceptance.policy import Policy
from borneout.acceptance.reasons import Detail
from borneout.acceptance.records import Record, Ref, Refusal
from borneout.acceptance.report import Report
from borneout.acceptance.request import plain
from borneout.acceptance.verifiers import Verified
from borneout.activities.contracts import EnvelopeCase, EnvelopeSeal, EnvelopeSealing, EnvelopeVerifierInput
from borneout.activities.execution import Execution
from borneout.activities.judging import unless_passed
from borneout.context.redacted import redacted
from borneout.redaction import redact, secrets_in
from borneout.sandbox.held_out_files import pack_folder, unpack
from borneout.sandbox.sandbox import Bind
from borneout.store import ArtifactLost
from borneout.system.folders import PRIVATE
from borneout.system.scratch import scratch_folder
from borneout.system.threads import in_thread

ROOT = PRIVATE / "envelope"
MAX_EVIDENCE = 1000


class SealedEnvelope(Record):
    envelope: Envelope
    policy: Policy
    held_out: dict[str, Ref] = {}


async def seal_envelope(execution: Execution, case: EnvelopeCase) -> EnvelopeSealing:
    worker, owner = execution.worker, plain(execution.run_id)
    try:
        layer = validated(Policy, case.policy or {}, "The caller's policy")
        if any(verifier.files for verifier in layer.verifiers):
            raise Refusal("Only the host's verifiers may name `files` here. Store yours as evidence.")
        policy = narrow(worker.policy, layer, "The caller's policy")
        envelope = validated(Envelope, case.envelope, "The envelope")
        if len(envelope.evidence) > MAX_EVIDENCE:
            raise Refusal(f"The envelope has more than {MAX_EVIDENCE} pieces of evidence. Split it.")
        folders = {verifier.files for verifier in policy.verifiers if verifier.files}
        packed = {name: await worker.store.put(owner, await in_thread(pack_folder, Path(name))) for name in folders}
    except Refusal as refusal:
        return EnvelopeSealing(refused=Report.refused(refusal, execution.run_id))
    references = {}
    for piece in envelope.evidence:
        # The host sees only that these bytes are in this run's store. What they show is for its verifiers to say.
        with suppress(ArtifactLost):
            if piece.ref.owner == owner and await worker.store.get(piece.ref) is not None:
                references[piece.ref.sha256] = Resolved(supports="observed" if policy.verifiers else "model_claim")
    ref = await worker.store.save(owner, SealedEnvelope(envelope=envelope, policy=policy, held_out=packed))
    seal = EnvelopeSeal(
        ref=ref, envelope=envelope, policy=redacted(policy), references=references, routing=worker.routing
    )
    return EnvelopeSealing(seal=seal)


async def verify_envelope(execution: Execution, order: EnvelopeVerifierInput) -> Verified:
    """In a folder that holds `envelope.json`, and each piece of evidence as `sources/SHA256`."""
    store, owner = execution.worker.store, order.sealed.owner
    sealed = await store.load(order.sealed, SealedEnvelope)
    verifier = next(verifier for verifier in sealed.policy.verifiers if verifier.name == order.name)
    with scratch_folder(execution.worker.home) as folder:
        (folder / "sources").mkdir()
        (folder / "envelope.json").write_text(json.dumps(sealed.envelope.model_dump(mode="json")))
        for piece in (piece for piece in sealed.envelope.evidence if piece.ref.owner == owner):
            with suppress(ArtifactLost):  # the gate names it
                (folder / "sources" / piece.ref.sha256).write_bytes(await store.get(piece.ref))
        if verifier.files:
            await in_thread(unpack, await store.get(sealed.held_out[verifier.files]), folder)
        sandbox = execution.worker.machine(ROOT).plus(Bind(folder, ROOT, writable=True))
        done = await sandbox.run(["bash", "-c", verifier.run], limit=verifier.timeout)
    log = redact(done.output, execution.worker.secrets | secrets_in(verifier.run))
    detail = Detail(log="" if verifier.files else log[-1500:].strip(), log_ref=await store.put(owner, log.encode()))
    result = VerifierResult(outcome=done.outcome, detail=detail, held_out=bool(verifier.files))
    return unless_passed(order.name, Verified(result=result))
