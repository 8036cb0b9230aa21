"""Running a host's verifier on the result, with the base's harness and any held-out files."""

from borneout.acceptance.context import VerifierResult
from borneout.acceptance.envelope import Evidence
from borneout.acceptance.outcomes import Failed, Outcome, Passed
from borneout.acceptance.policy import Verifier
from borneout.acceptance.reasons import Detail
from borneout.acceptance.runs import CheckRun
from borneout.acceptance.verifiers import Verified
from borneout.checks.result_under_test import ResultUnderTest
from borneout.checks.scheduler import Job, run_once
from borneout.checks.suites import host_command
from borneout.context.stored import Attestation
from borneout.sandbox.held_out_files import unpack
from borneout.system.scratch import scratch_folder
from borneout.system.threads import in_thread


async def verify(tested: ResultUnderTest, name: str) -> Verified:
    context = tested.context
    verifier = next(one for one in (*context.policy.verifiers, *tested.transcript.verifiers) if one.name == name)
    tree, restored = await in_thread(tested.change.for_verifier, verifier.run)
    run = await _run(tested, verifier, tree)
    outcome = _outcome(run, decides=name not in {one.name for one in context.sealed.terms.subtask_policy.verifiers})
    note = f"\n[It ran with the base's copy of {', '.join(restored)}, not the result's.]" if restored else ""
    detail = await context.detail(run.log + note, run.failed())
    if verifier.files or isinstance(outcome, Passed):
        detail = Detail(log_ref=detail.log_ref)
    result = VerifierResult(outcome=outcome, detail=detail, held_out=bool(verifier.files))
    if not isinstance(outcome, Passed):
        return Verified(result=result)
    attestation = Attestation(tree=tested.turn.work.tree, provenance="trusted", command=name, log=detail.log_ref)
    ref = await context.store.save(context.sealed.owner, attestation)
    return Verified(
        result=result, evidence=Evidence(id=f"verifier {name}", ref=ref, tree=attestation.tree, provenance="trusted")
    )


async def _run(tested: ResultUnderTest, verifier: Verifier, tree: str) -> CheckRun:
    context, check = tested.context, host_command(tested.context, tested.extras, verifier.run)
    if not verifier.files:
        return await run_once(
            context, Job(check, tree, tested.extras, limit=verifier.timeout, tag=f"{verifier.timeout}")
        )
    packed = context.sealed.held_out[verifier.files]
    with scratch_folder(context.worker.home) as folder:
        await in_thread(unpack, await context.store.get(packed), folder)
        tag = f"{verifier.timeout} {packed.sha256}"
        return await run_once(context, Job(check, tree, tested.extras, limit=verifier.timeout, over=folder, tag=tag))


def _outcome(run: CheckRun, *, decides: bool) -> Outcome:
    """Code under test can exit 0 on import, or skip its way out of the test that decides a criterion."""
    hollow = run.runner is not None and (not run.complete or (decides and not run.passed()))
    return Failed(exit_code=0) if isinstance(run.outcome, Passed) and hollow else run.outcome
