"""Getting at a run's result: from the checkout's ref, or else from the artifact store."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from obstore.exceptions import BaseError

from borneout.acceptance.records.base import Ref, Refusal
from borneout.acceptance.records.report import Report
from borneout.acceptance.records.request import Snapshot, result_ref
from borneout.activities.contracts import VerdictRecord
from borneout.client.checkouts import differing
from borneout.client.settings import Settings
from borneout.context.kept_runs import beside, kept_work
from borneout.context.packs import bring_pack
from borneout.context.snapshots import PublishedRef, bring_base, commit_message, note_ref
from borneout.context.stored import Sealed
from borneout.repository.git import Git, GitError
from borneout.repository.origin import AS_FOUND
from borneout.repository.publishing import published_form, run_named_in
from borneout.repository.repository import HeadMissing, Repository
from borneout.store import ArtifactLost, Store
from borneout.system.threads import in_thread


class StoredResult(NamedTuple):
    sealed: Sealed
    work: Snapshot
    transcript: Ref | None
    """None for a run that was ended from outside before its verdict."""


class ResultInCheckout(NamedTuple):
    git: Git
    """The user's git in the checkout, which can read the result."""
    commit: str
    """Its parent is its base."""
    is_complete: bool = True
    """The checkout has the commit's history. Without it, the files can be applied but no ref can name the commit."""


class RunCommit(NamedTuple):
    commit: str
    run_id: str


class Footing(NamedTuple):
    """What a run's change stands on."""

    base: str
    committed: str
    """The user's own commit: the base, without what was uncommitted."""
    uncommitted: tuple[str, ...]
    """The user's uncommitted and untracked files, which were there when the work was judged."""
    branch: str | None
    """The one that the checkout was on, if that is still known."""
    sealed: Sealed | None
    """None where the run's ref has outlived its artifacts."""


async def stored_result(store: Store, report: Report) -> StoredResult:
    try:
        record = await store.peek(report.dossier, VerdictRecord) if report.dossier else None
        if record is None and report.commit and (kept := await kept_work(store, report.run_id or "")):
            return StoredResult(await store.peek(kept.sealed, Sealed), kept.work, None)
        if not (record and record.sealed and record.attempt):
            raise Refusal(f"Run {report.run_id} left no result. `borneout show {report.run_id}` says why.")
        turn = record.attempt.turn
        return StoredResult(await store.peek(record.sealed, Sealed), turn.work, turn.transcript)
    except ArtifactLost as lost:
        raise Refusal(str(lost)) from None


async def repository_with(store: Store, result: StoredResult, checkout: Path | None) -> Repository:
    """Open this machine's copy of the repository, with the result's objects. `checkout` stands in for the origin."""
    origin = result.sealed.origin
    try:
        repository = await in_thread(Repository, origin, Settings.load().home, os.environ, checkout)
        await bring_base(store, repository, result.sealed)
        await bring_pack(store, repository, result.work.pack, set())
    except HeadMissing:
        raise _lacks_head(result) from None
    except (ArtifactLost, GitError) as error:
        raise Refusal(f"The result could not be read: {error}") from None
    return repository


async def result_in_checkout(store: Store, report: Report, root: Path) -> ResultInCheckout:
    """Find the result in a checkout. One that has never seen it gets it under the run's ref."""
    git = Git.of_user(root, os.environ)
    run_id = report.run_id or ""
    ref = result_ref(run_id)
    named = git.text("rev-parse", ref, f"{ref}^", "--", ok=(0, 128)).split()
    if report.commit and named[:2] == [report.commit, report.base]:
        return ResultInCheckout(git, report.commit)
    result = await stored_result(store, report)
    sealed, commit = result.sealed, result.work.commit
    if not _is_related(git, sealed):
        raise _lacks_head(result)
    repository = await repository_with(store, result, root)
    if commit == sealed.base.commit:
        commit = repository.commit(result.work.tree, commit, commit_message("No change", run_id), sealed.started)
    commit = await in_thread(published_form, repository, commit)
    if repository.origin_has_head():
        if git.has(ref) and named[0] != commit:  # that is another result of the run's, which must not be lost
            ref = beside(ref, commit)
        await in_thread(repository.publish, ref, commit)
        with suppress(BaseError, OSError):  # a client need not be able to write to the store
            note = PublishedRef(git_folder=str(repository.origins_folder), ref=ref, commit=commit)
            await note_ref(store, sealed.owner, note)
        return ResultInCheckout(git, commit)
    return ResultInCheckout(git.also_reading(repository.objects), commit, is_complete=False)


def earlier_runs(result: ResultInCheckout, *unless_in: str) -> list[RunCommit]:
    """Return the results of other runs that this one was built on, oldest first, but for those in certain history."""
    found: list[RunCommit] = []
    commit = f"{result.commit}^"
    while True:
        commit = result.git.text("rev-parse", "-q", "--verify", f"{commit}^{{commit}}", ok=(0, 1, 128))
        run_id = commit and run_named_in(message_of(result.git, commit))
        if not (run_id and result.git.text("rev-list", "-1", commit, "--not", *unless_in, ok=(0, 128))):
            return found
        found.insert(0, RunCommit(commit, run_id))
        commit = f"{commit}^"


async def footing_of(store: Store, report: Report, git: Git, first_commit: str) -> Footing:
    base = git.text("rev-parse", f"{first_commit}^")
    committed = git.text("rev-parse", f"{base}^") if message_of(git, base).strip() == AS_FOUND else base
    uncommitted = differing(git, committed, base)
    branch = sealed = None
    with suppress(Refusal):
        sealed = (await stored_result(store, report)).sealed
        uncommitted.update(sealed.origin.untracked)
        branch = sealed.origin.branch if sealed.origin.git_folder else None
    return Footing(base, committed, tuple(sorted(uncommitted)), branch, sealed)


def message_of(git: Git, commit: str) -> str:
    return git.text("cat-file", "commit", commit).partition("\n\n")[2]


def _is_related(git: Git, sealed: Sealed) -> bool:
    """Say whether a checkout is the run's own, wherever it is now, or has one of its commits."""
    origin = sealed.origin
    commits = [origin.head, *(line.split()[0] for line in origin.refs.splitlines())]
    found = git("cat-file", "--batch-check=%(objecttype)", stdin="\n".join(commits).encode()).splitlines()
    return git.cwd == origin.root or b"commit" in found


def _lacks_head(result: StoredResult) -> Refusal:
    origin = result.sealed.origin
    return Refusal(f"This checkout lacks commit {origin.head[:12]} of {origin.location}. Fetch it, or pass --repo.")
