"""Keeping a result under its ref, and saying what it changed."""

from borneout.acceptance.envelope import Evidence
from borneout.acceptance.gate import flagged
from borneout.acceptance.ordering import ranked
from borneout.acceptance.report import Changes
from borneout.acceptance.request import result_ref
from borneout.activities.checks.bench import change_of, transcript_of
from borneout.activities.checks.change import Change
from borneout.activities.checks.site import Site
from borneout.activities.checks.stored import Attestation, Transcript
from borneout.activities.contracts import Frozen, OfTurn
from borneout.activities.execution import Execution
from borneout.activities.workspace.threads import in_thread

MAX_PATHS = 20
MAX_DIFF = 6000


async def freeze(execution: Execution, of: OfTurn) -> Frozen:
    site = await execution.site(of.sealed)
    await site.bring(of.turn.work)
    await in_thread(site.repository.publish, result_ref(site.sealed.run_id), of.turn.work.commit)
    change, transcript = await change_of(site, of.turn), await transcript_of(site, of.turn)
    paths = await in_thread(_flagged, site, of.turn.work.tree)
    return Frozen(
        changes=await in_thread(_changes, site, change),
        flagged=tuple(path.encode(errors="replace").decode() for path in paths),
        ledger=await _ledger(site, of) if set(site.policy.require) == {"commands_run"} else None,
        needs_install=bool(change.dependencies) or of.turn.installed,
        likeliest=_likeliest(site, change, transcript),
    )


async def _ledger(site: Site, of: OfTurn) -> Evidence:
    attestation = Attestation(tree=of.turn.work.tree, provenance="observed", command="", log=of.turn.transcript)
    ref = await site.store.save(site.sealed.owner, attestation)
    return Evidence(id="ledger", ref=ref, tree=attestation.tree, provenance=attestation.provenance)


def _flagged(site: Site, tree: str) -> list[str]:
    """Of the whole trees, since held-out folders are protected too."""
    files = site.repository.files
    return flagged(files(tree).differing_from(files(site.sealed.base.tree)), site.policy)


def _changes(site: Site, change: Change) -> Changes:
    repository = site.repository
    rows = [row.split(b"\t") for row in repository.diff(change.base, change.result, "--numstat", "-M").splitlines()]
    added, removed = (sum(int(row[column]) for row in rows if row[column].isdigit()) for column in (0, 1))
    edited = b""
    if change.with_base_tests != change.result:
        edited = repository.diff(change.with_base_tests, change.result, "-p", "-M", "-U2", "--diff-filter=a")
    return Changes(
        files=len(rows),
        insertions=added,
        deletions=removed,
        paths=tuple(site.shown(path) for path in change.paths[:MAX_PATHS]),
        test_diff=site.shown(edited[: 20 * MAX_DIFF].decode(errors="replace"), MAX_DIFF),
        dependencies=tuple(site.shown(line) for line in change.dependencies[:MAX_PATHS]),
    )


def _likeliest(site: Site, change: Change, transcript: Transcript) -> int | None:
    """Never a call with a program in it, which is not replayed unasked."""
    for call in ranked(transcript.ledger, change.paths, site.policy.weights):
        kinds = {check.kind for check in call.reading.checks if not check.outside}
        if call.result == "passed" and "test" in kinds and "script" not in kinds:
            return call.number
    return None
