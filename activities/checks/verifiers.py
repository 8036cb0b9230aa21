"""Running a host's verifier on the result, with the base's harness and any held-out files."""

from borneout.acceptance.context import VerifierResult
from borneout.acceptance.envelope import Evidence
from borneout.acceptance.outcomes import Failed, Outcome, Passed
from borneout.acceptance.policy import Verifier
from borneout.acceptance.reasons import Detail
from borneout.acceptance.runs import CheckRun
from borneout.activities.checks.bench import Bench
from borneout.activities.checks.runs import Job, run_once
from borneout.activities.checks.stored import Attestation
from borneout.activities.checks.suites import host_command
from borneout.activities.contracts import Verified
from borneout.activities.workspace.held_out import unpack
from borneout.activities.workspace.scratch import scratch_folder
from borneout.activities.workspace.threads import in_thread


async def verify(bench: Bench, name: str) -> Verified:
    site = bench.site
    verifier = next(one for one in (*site.policy.verifiers, *bench.transcript.verifiers) if one.name == name)
    tree, restored = await in_thread(bench.change.for_verifier, verifier.run)
    run = await _run(bench, verifier, tree)
    outcome = _outcome(run, decides=name not in {one.name for one in site.sealed.terms.bequest.verifiers})
    note = f"\n[It ran with the base's copy of {', '.join(restored)}, not the result's.]" if restored else ""
    detail = await site.detail(run.log + note, run.failed())
    if verifier.files or isinstance(outcome, Passed):
        detail = Detail(log_ref=detail.log_ref)
    result = VerifierResult(outcome=outcome, detail=detail, held_out=bool(verifier.files))
    if not isinstance(outcome, Passed):
        return Verified(result=result)
    attestation = Attestation(tree=bench.turn.work.tree, provenance="trusted", command=name, log=detail.log_ref)
    ref = await site.store.save(site.sealed.owner, attestation)
    return Verified(
        result=result, evidence=Evidence(id=f"verifier {name}", ref=ref, tree=attestation.tree, provenance="trusted")
    )


async def _run(bench: Bench, verifier: Verifier, tree: str) -> CheckRun:
    site, check = bench.site, host_command(bench.site, bench.extras, verifier.run)
    if not verifier.files:
        return await run_once(site, Job(check, tree, bench.extras, limit=verifier.timeout, tag=f"{verifier.timeout}"))
    packed = site.sealed.held_out[verifier.files]
    with scratch_folder(site.host.home) as folder:
        await in_thread(unpack, await site.store.get(packed), folder)
        tag = f"{verifier.timeout} {packed.sha256}"
        return await run_once(site, Job(check, tree, bench.extras, limit=verifier.timeout, over=folder, tag=tag))


def _outcome(run: CheckRun, *, decides: bool) -> Outcome:
    """Code under test can exit 0 on import, or skip its way out of the test that decides a criterion."""
    hollow = run.runner is not None and (not run.complete or (decides and not run.passed()))
    return Failed(exit_code=0) if isinstance(run.outcome, Passed) and hollow else run.outcome
