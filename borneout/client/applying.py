"""Bringing a result into a checkout, from the artifact store if the checkout has never seen it."""

import os
from pathlib import Path

from borneout.acceptance.records import Refusal
from borneout.acceptance.report import Report
from borneout.acceptance.request import result_ref
from borneout.activities.contracts import VerdictRecord
from borneout.client.supervisor import Borneout
from borneout.context.stored import Sealed
from borneout.redaction import redact
from borneout.repository.git import Git, GitError
from borneout.repository.origin import checkout_root
from borneout.store import ArtifactLost


async def apply_result(borneout: Borneout, run_id: str, folder: Path, *, force: bool = False) -> str:
    """All of the change goes into the working files, or none of it. Returns what was done, in words."""
    git, report = Git.of_user(checkout_root(folder, os.environ), os.environ), await borneout.run(run_id).report()
    if report is None or not (report.base and report.commit):
        raise Refusal(f"Run {run_id} has no result{' yet' if report is None else ''}. See `borneout wait {run_id}`.")
    if report.verdict != "accepted" and not force:
        raise Refusal(f"Run {run_id} is {report.verdict}, not accepted. Pass --force to apply it all the same.")
    if not git.has(report.commit):
        await _receive(borneout, git, report)
        git("update-ref", result_ref(run_id), report.commit)
    diff = ("diff-tree", "-r", "--no-ext-diff", "--no-textconv", report.base, report.commit)
    if not (patch := git(*diff, "-p", "--binary")):
        return "The result is the same as its base, so there is nothing to apply."
    applying = ("apply", "--whitespace=nowarn", "--no-ignore-whitespace")
    try:
        if _fits(git, *applying, "--reverse", patch=patch) and not _fits(git, *applying, patch=patch):
            return "The checkout has these changes already."
        if not git("diff", "--name-only", report.commit, "--"):
            return "The checkout has these changes already."
        git(*applying, stdin=patch)
    except GitError as error:
        raise Refusal(
            f"The result collides with changes in the checkout, so nothing was applied:\n{error}\n"
            f"Commit or stash yours, then run `git cherry-pick {report.commit[:12]}` to merge the two."
        ) from None
    return f"{redact(git.text(*diff, '--stat'))}\nApplied to the working files. Nothing is staged or committed."


def _fits(git: Git, *applying: str, patch: bytes) -> bool:
    try:
        git(*applying, "--check", stdin=patch)
    except GitError:
        return False
    return True


async def _receive(borneout: Borneout, git: Git, report: Report) -> None:
    try:
        if report.dossier is None:
            raise ArtifactLost(
                f"The result was not recorded. It is at {result_ref(report.run_id or '')} on its worker."
            )
        dossier = await borneout.store.load(report.dossier, VerdictRecord)
        assert dossier.sealed and dossier.attempt
        head = (await borneout.store.load(dossier.sealed, Sealed)).origin.head
        if not git.has(head):
            raise Refusal(f"This checkout lacks commit {head[:12]} of {report.repository}. Fetch it, or pass --repo.")
        if pack := dossier.attempt.turn.work.pack:
            git("unpack-objects", "-q", stdin=await borneout.store.get(pack))
    except ArtifactLost as lost:
        raise Refusal(str(lost)) from None
