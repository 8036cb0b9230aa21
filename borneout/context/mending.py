"""Bringing a sealed run up to date with its host's policy and its user's checkout, for `recheck` and `continue`.

A policy is taken only from the host, or from the user's own `borneout.toml` once that has changed since the seal. It is
never taken from the result, nor at a model's request. The caller's and the task's layers still tighten it.
"""

from pathlib import Path

from borneout.acceptance.records.base import Refusal
from borneout.acceptance.records.policy import POLICY_FILE, Policy
from borneout.acceptance.records.reasons import some
from borneout.acceptance.records.request import Snapshot
from borneout.acceptance.rules.allowed import check_allowed
from borneout.acceptance.rules.parsing import parse_toml, validated
from borneout.acceptance.rules.sealed_task import under_policy
from borneout.context.model_choice import reviewer_for
from borneout.context.sealing import protecting, secrets_of, users_policy_file
from borneout.context.snapshots import open_repository
from borneout.context.starting_point import survey
from borneout.context.stored import RULES_VERSION, Layers, Sealed
from borneout.context.worker import WorkerContext
from borneout.repository.capture import DEPENDENCY_FOLDERS
from borneout.repository.git import GitError
from borneout.repository.origin import Origin
from borneout.repository.repository import Repository
from borneout.system.threads import in_thread

MOST_NOTES = 6


async def mended(worker: WorkerContext, sealed: Sealed, work: Snapshot, *, by_model: bool) -> Sealed:
    layers = sealed.layers
    origin: Origin | None
    try:
        revision = None if sealed.origin.git_folder or not layers else layers.revision
        origin, standing = await in_thread(survey, worker, sealed.origin.location, revision)
    except (Refusal, GitError):  # the repository has moved or is out of reach, and the store has all that is needed
        origin = standing = None
    if origin and standing:
        sealed = _with_checkout(sealed, origin, standing)
    if by_model or layers is None:
        return sealed
    # A local worker states nothing once the file of the run's own host policy has been collected.
    host = worker.policy if worker.policy.model_fields_set else layers.host
    layers_now = layers.model_copy(update={"host": host})
    if origin and (text := await _mended_file(worker, sealed, layers, origin, work)):
        own = validated(Policy, parse_toml(text.encode(), POLICY_FILE), POLICY_FILE)
        layers_now = layers_now.model_copy(update={"repository": own, "users_file": text})
    return _with_layers(worker, sealed, layers, layers_now)


def _with_checkout(sealed: Sealed, now: Origin, standing: str) -> Sealed:
    """Take up what the user has installed or made in the checkout since."""
    before = sealed.origin
    left_out = [file.path for file in before.filtered if file.real is None]
    new = sorted({*now.ignored_folders, *now.ignored_files}.difference(before.ignored_folders, before.ignored_files))
    # The checkout's files alone do not say what is installed in it: `apply` changes a manifest and installs nothing.
    has_a_new_install = any(Path(path).name in DEPENDENCY_FOLDERS for path in new)
    update = {
        "ignored_folders": now.ignored_folders,
        "ignored_files": tuple(dict.fromkeys([*now.ignored_files, *left_out])),
        "submodule_secrets": now.submodule_secrets,
        "checkout_tree": standing if has_a_new_install else before.checkout_tree,
    }
    origin = before.model_copy(update=update)
    secrets = tuple(sorted({*sealed.secrets, *secrets_of(sealed.task, sealed.terms.policy, origin)}))
    sealed = sealed.model_copy(update={"origin": origin, "secrets": secrets})
    return (
        _noting(sealed, f"The checkout has gained ignored files, which the checks saw: {some(new)}.") if new else sealed
    )


async def _mended_file(
    worker: WorkerContext, sealed: Sealed, layers: Layers, origin: Origin, work: Snapshot
) -> str | None:
    """Return the user's `borneout.toml` if it has changed, unless it is the result's, which `apply` may bring."""
    now = await in_thread(Repository, origin, worker.home, worker.environ)
    text = await in_thread(users_policy_file, now, worked_in=layers.worked_in)
    if text is None or text == layers.users_file:
        return None
    repository = await open_repository(worker, sealed, work)
    bases, results = [await in_thread(_words_of_policy, repository, one.tree) for one in (sealed.base, work)]
    return None if results != bases and results == text.split() else text


def _words_of_policy(repository: Repository, tree: str) -> list[str]:
    """Line endings may differ between a tree and a checkout."""
    return (repository.files(tree).read(POLICY_FILE) or b"").decode(errors="replace").split()


def _with_layers(worker: WorkerContext, sealed: Sealed, before: Layers, now: Layers) -> Sealed:
    old, new = before.merged(), now.merged()
    keys = [key for key in Policy.model_fields if _plain(old, key) != _plain(new, key)]
    sealed = sealed.model_copy(update={"layers": now})
    if not keys:
        return sealed
    if any(verifier.files and verifier.files not in sealed.held_out for verifier in new.verifiers):
        raise Refusal(
            "The policy now names held-out `files` that were not hidden from this run's agent. Start a new run."
        )
    check_allowed(sealed.origin.location, new.repositories, "repositories")
    terms = protecting(under_policy(sealed.terms, new, keys), sealed.hidden_inside)
    update = {
        "rules_version": RULES_VERSION,
        "terms": terms,
        "secrets": tuple(sorted({*sealed.secrets, *secrets_of(sealed.task, new, None)})),
    }
    if "review_model" in keys:
        update["reviewer"] = reviewer_for(worker, terms.policy, sealed.agent, sealed.model)
    changed = ", ".join(f"`{key}`" for key in keys)
    return _noting(sealed.model_copy(update=update), f"The policy has been mended since the work began, in {changed}.")


def _plain(policy: Policy, key: str) -> object:
    return policy.fully_stated().model_dump(include={key})


def _noting(sealed: Sealed, note: str) -> Sealed:
    return sealed.model_copy(update={"notes": (*sealed.notes, note)[-MOST_NOTES:]})
