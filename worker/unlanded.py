"""The accepted work that only borneout still has."""

import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from borneout.acceptance.records.report import Report
from borneout.client.kept import verdicts_of
from borneout.context.snapshots import PublishedRef
from borneout.context.stored import Sealed
from borneout.repository.git import Git
from borneout.repository.landed import is_landed
from borneout.repository.origin import mirror_of
from borneout.store import Store
from borneout.system.threads import in_thread

USERS_REFS = ("--branches", "--remotes", "--tags")


async def unlanded_runs(store: Store, owner: str, refs: Collection[PublishedRef], home: Path) -> set[str]:
    """Name an owner's accepted runs that were not landed, nor became part of a later run that was accepted.

    `refs` tell of the checkouts in which to look.
    """
    records = await verdicts_of(store, owner)
    reports = {record.report.run_id or "": record.report for record in records}
    accepted, settled = set[str](), set[str]()
    for record in records:
        report, run_id = record.report, record.report.run_id or ""
        if report.verdict == "accepted" and record.sealed and report.commit and report.changes and report.changes.files:
            sealed = await store.peek(record.sealed, Sealed)
            origins = sealed.origin.git_folder or str(mirror_of(sealed.origin.location, home))
            folders = {origins, *(ref.git_folder for ref in refs)}
            accepted.add(run_id)
            settled.update(_parts_of(report, reports))
            is_a_copy = bool(sealed.existing_work or sealed.joint)  # of the user's files, or of a batch's runs
            if is_a_copy or any([await in_thread(has_landed, folder, run_id, report.commit) for folder in folders]):
                settled.add(run_id)
    return accepted - settled


def has_landed(git_folder: str, run_id: str, commit: str) -> bool:
    """Say whether a commit's change is on one of a repository's own refs, or was applied to its working files."""
    folder = Path(git_folder)
    lists = (*folder.glob("borneout-applied"), *folder.glob("worktrees/*/borneout-applied"))
    if any(f"{run_id} {commit}" in file.read_text(errors="replace").splitlines() for file in lists):
        return True
    return is_landed(Git.of_user(folder, os.environ).with_env(GIT_DIR=folder), commit, *USERS_REFS)


def _parts_of(report: Report, reports: Mapping[str, Report]) -> Iterator[str]:
    """Name the runs whose work a run took up: its accepted subtasks, the run that it continues, and theirs."""
    waiting, seen = [report], {report.run_id}
    for one in waiting:
        for run_id in {one.continues, *(part.run_id for part in one.subtasks if part.verdict == "accepted")} - seen:
            seen.add(run_id)
            if run_id is not None and run_id in reports:
                waiting.append(reports[run_id])
                yield run_id
