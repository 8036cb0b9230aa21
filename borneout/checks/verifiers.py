"""Running a host's verifier on the result, with the base's harness and any held-out files."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from borneout.acceptance.records.outcomes import Passed
from borneout.acceptance.records.policy import Policy, Verifier
from borneout.acceptance.records.runs import CheckRun
from borneout.acceptance.records.verifiers import Verified
from borneout.acceptance.rules.verifiers import verifier_result
from borneout.checks.result_under_test import ResultUnderTest
from borneout.checks.scheduler import Job, run_once
from borneout.context.stored import Attestation
from borneout.context.worker import WorkerContext
from borneout.languages.runners.running import run_check
from borneout.profile.commands import as_line, in_a_shell
from borneout.sandbox.held_out_files import unpack
from borneout.sandbox.sandbox import Bind
from borneout.system.folders import PRIVATE
from borneout.system.scratch import scratch_folder
from borneout.system.threads import in_thread


async def verify(tested: ResultUnderTest, name: str) -> Verified:
    context = tested.context
    verifier = next(one for one in (*context.policy.verifiers, *tested.transcript.verifiers) if one.name == name)
    tree, restored = await in_thread(tested.change.for_verifier, as_line(in_a_shell(verifier.run, verifier.folder)))
    run = await _run(tested, verifier, tree)
    note = f"\n[It ran with the base's copy of {', '.join(restored)}, not the result's.]" if restored else ""
    detail = await context.detail(run.log + note, run.failed())
    decides = name not in {one.name for one in context.sealed.terms.subtask_policy.verifiers}
    result = verifier_result(verifier, run, detail, decides=decides)
    if not isinstance(result.outcome, Passed):
        return Verified(result=result)
    attestation = Attestation(tree=tested.turn.work.tree, provenance="trusted", command=name, log=detail.log_ref)
    return Verified(result=result, evidence=await context.evidence(f"verifier {name}", attestation))


async def _run(tested: ResultUnderTest, verifier: Verifier, tree: str) -> CheckRun:
    context, check = tested.context, in_a_shell(verifier.run, verifier.folder)
    job = Job(check, tree, tested.extras, limit=verifier.timeout, tag=f"{verifier.timeout}")
    if not verifier.files:
        return await run_once(context, job)
    packed = context.sealed.held_out[verifier.files]
    with scratch_folder(context.worker.home) as folder:
        await in_thread(unpack, await context.store.get(packed), folder)
        return await run_once(context, replace(job, over=folder, tag=f"{job.tag} {packed.sha256}"))


async def run_in_folder(worker: WorkerContext, policy: Policy, verifier: Verifier, folder: Path) -> CheckRun:
    """Run a verifier on a folder that is no repository, with the same hooks as any other check."""
    root = PRIVATE / "envelope"
    sandbox = worker.machine(root, policy=policy).plus(Bind(folder, root, writable=True))
    sandbox = replace(sandbox, services=policy.services, ports=policy.ports)
    check = in_a_shell(verifier.run, verifier.folder)
    with scratch_folder(worker.home) as scratch:
        return await run_check(check, sandbox, scratch, _FolderFiles(folder), limit=verifier.timeout)


class _FolderFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.paths = {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}

    def read(self, path: str) -> bytes | None:
        file = self._folder / path
        return file.read_bytes() if path in self.paths and file.is_file() and not file.is_symlink() else None

    def preload(self, paths: Iterable[str]) -> None:
        """Reading a file from a folder is quick enough."""
