"""What a run changed, as text that a person or a model may be shown."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from borneout.acceptance.records.base import Refusal
from borneout.acceptance.records.report import Report
from borneout.client.results import StoredResult, repository_with, stored_result
from borneout.context.stored import Transcript
from borneout.redaction import KnownSecrets, random_words, redact_source
from borneout.repository.origin import checkout_root
from borneout.repository.repository import Repository
from borneout.store import ArtifactLost, Store
from borneout.system.threads import in_thread


async def result_diff(
    store: Store, report: Report, paths: Sequence[str] = (), *, stat: bool = False, folder: Path = Path()
) -> str:
    """Return the change from a run's base to its result, redacted and without held-out files.

    `paths` are git's pathspecs, from the repository's root. The checkout at `folder`, or else the current one, is
    needed only where the run's repository cannot be reached from this machine.
    """
    result = await stored_result(store, report)
    sealed = result.sealed
    repository = await _repository(store, result, folder)
    git = repository.git.with_env(GIT_LITERAL_PATHSPECS="0")
    if outside := [path for path in paths if os.path.normpath(path).split("/")[0] in ("", "..")]:
        raise Refusal(f"{outside[0]} is not in the repository. Name paths from its root.")
    options = ("-r", "-M", "--no-ext-diff", "--no-textconv", "--stat=120" if stat else "-p")
    held_out = (f":(exclude,literal){path}" for path in sealed.hidden_inside)
    wanted = (*map(os.path.normpath, paths), *held_out)
    patch = await in_thread(git, "diff-tree", *options, sealed.base.tree, result.work.tree, "--", *wanted)
    secrets = KnownSecrets(sealed.secrets)
    with suppress(ArtifactLost):
        secrets |= random_words((await store.peek(result.transcript, Transcript)).secrets if result.transcript else ())
    return await in_thread(redact_source, patch.decode(errors="replace"), secrets)


async def _repository(store: Store, result: StoredResult, folder: Path) -> Repository:
    """Prefer a checkout that is at hand to a fetch."""
    with suppress(Refusal):
        return await repository_with(store, result, checkout_root(folder.absolute(), os.environ))
    return await repository_with(store, result, None)
