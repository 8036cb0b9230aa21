"""Sealing a new run: its base is snapshotted and its policy merged. Nothing reads a setting after this."""

import glob
import time

from borneout.acceptance.records.base import Refusal
from borneout.acceptance.records.policy import POLICY_FILE, Policy
from borneout.acceptance.records.request import Parent, Request, Submission, plain
from borneout.acceptance.records.sealed_task import SealedTask
from borneout.acceptance.records.task import NO_GOAL, Task
from borneout.acceptance.rules.allowed import check_allowed
from borneout.acceptance.rules.chores import changes_of_behaviour
from borneout.acceptance.rules.narrowing import narrow
from borneout.acceptance.rules.parsing import parse_toml, validated
from borneout.acceptance.rules.sealed_task import allowed_kinds, settle, with_kind, within_budget
from borneout.context.held_out import seal_held_out
from borneout.context.model_choice import agent_for, models_after, require_no_need_of_a_model, reviewer_for
from borneout.context.redacted import commands_of
from borneout.context.starting_point import StartingPoint, starting_point
from borneout.context.stored import RULES_VERSION, Layers, Sealed
from borneout.context.worker import WorkerContext
from borneout.profile.chores import changed_files
from borneout.redaction import secrets_in
from borneout.repository.git import Git
from borneout.repository.origin import Origin
from borneout.repository.repository import Repository
from borneout.sandbox.secret_files import secret_values
from borneout.system.threads import in_thread


async def seal_topmost(worker: WorkerContext, run_id: str, request: Request, *, has_work: bool = True) -> Sealed:
    """A rehearsal may have no work to do, and so no agent."""
    owner, started = plain(run_id), int(time.time())
    submission = await submission_of(worker, request)
    task, existing = submission.task, request.existing_work
    start = await starting_point(worker, task, run_id, started, of_existing_work=bool(existing))
    repository, base = start.repository, start.base
    origin = repository.origin.model_copy(update={"branch": request.branch or repository.origin.branch})
    own = await in_thread(_repositorys_policy, repository, base.tree, worked_in=existing is not None)
    layers = Layers(
        host=worker.policy,
        repository=own,
        caller=submission.policy or Policy(),
        task=task.policy,
        users_file=await in_thread(users_policy_file, repository, worked_in=existing is not None),
        worked_in=existing is not None,
        revision=task.revision,
    )
    policy = layers.above_the_task()
    terms = settle(task, policy, by_model=request.by_model)
    terms = within_budget(terms, request.budget) if request.budget else terms
    check_allowed(origin.location, terms.policy.repositories, "repositories")
    kind_is_open = task.goal == NO_GOAL and task.is_bare and "chore" in allowed_kinds(terms.policy)
    if kind_is_open and await in_thread(_is_a_chore, start, terms.policy):
        terms = with_kind(terms, "chore")
    held_out = await seal_held_out(worker, owner, submission, own, terms, repository, base.tree)
    agent = None if (existing or not has_work) and not task.agent else agent_for(worker, task, terms.policy, None, None)
    reviewer = reviewer_for(worker, terms.policy, agent, task.model) if has_work else None
    if has_work and reviewer is None:
        require_no_need_of_a_model(task, terms)
    return Sealed(
        rules_version=RULES_VERSION,
        run_id=run_id,
        owner=owner,
        started=started,
        task=task,
        terms=protecting(terms, held_out.inside),
        by_model=request.by_model,
        agent=agent,
        model=task.model,
        reviewer=reviewer,
        layers=layers,
        origin=origin,
        base=base,
        held_out=held_out.packed,
        hidden_inside=held_out.inside,
        hidden_outside=held_out.outside,
        secrets=secrets_of(task, policy, origin),
        existing_work=start.existing_work,
        existing_transcript=existing.transcript if existing else None,
    )


async def seal_child(worker: WorkerContext, run_id: str, request: Request, parent: Parent, above: Sealed) -> Sealed:
    listed = [subtask for subtask in above.task.subtasks if subtask.name == parent.subtask]
    task = listed[0] if listed else (await submission_of(worker, request)).task
    by_model = above.by_model or not listed
    policy = narrow(worker.policy, above.terms.subtask_policy, "The parent's policy", may_relax_defaults=True)
    terms = settle(task, policy, by_model=by_model, parent=above.terms)
    if any(one.files and one.files not in above.held_out for one in terms.policy.verifiers):
        raise Refusal("A delegated task cannot name held-out `files`. Remove them.")
    update = {
        "rules_version": RULES_VERSION,
        "run_id": run_id,
        "task": task,
        "terms": within_budget(terms, parent.budget),
        "by_model": by_model,
        "delegated": above.delegated or not listed,
        **models_after(worker, above, task, terms),
        "continues": None,
        "layers": None,
        "notes": (),
        "accepted_before": None,
        "base": parent.base,
        "secrets": (*above.secrets, *secrets_of(task, policy, None)),
    }
    return above.model_copy(update=update)


async def submission_of(worker: WorkerContext, request: Request) -> Submission:
    if request.submission:
        return await worker.store.load(request.submission, Submission)
    return Submission(task=request.task)


def users_policy_file(repository: Repository, *, worked_in: bool) -> str | None:
    """Return the `borneout.toml` that the user has now. Where an agent has `worked_in`, only a committed one counts."""
    origin, file = repository.origin, repository.origin.root / POLICY_FILE
    content: bytes | None
    if origin.git_folder is None:
        content = repository.files(origin.head).read(POLICY_FILE)
    elif worked_in:
        content = Git.of_user(origin.root, repository.environ)("cat-file", "blob", f"HEAD:{POLICY_FILE}", ok=(0, 128))
    else:
        content = file.read_bytes() if file.is_file() and not file.is_symlink() else None
    return content.decode(errors="replace") if content else None


def _is_a_chore(start: StartingPoint, policy: Policy) -> bool:
    if start.existing_work is None:
        return False
    base, result = start.repository.files(start.base.tree), start.repository.files(start.existing_work.tree)
    paths = result.differing_from(base)
    return bool(paths) and not changes_of_behaviour(changed_files(base, result, paths), policy.not_product)


def _repositorys_policy(repository: Repository, tree: str, *, worked_in: bool) -> Policy:
    """Read borneout.toml. One that git ignores counts too, unless an agent has `worked_in` the checkout."""
    origin = repository.origin
    if not (listed := repository.git.text("ls-tree", tree, POLICY_FILE)):
        if POLICY_FILE not in origin.ignored_files:
            return Policy()
        if worked_in:
            raise Refusal(
                f"git ignores {POLICY_FILE}, so it is no part of the base. Commit it, or move it out and pass --policy."
            )
        return validated(Policy, parse_toml((origin.root / POLICY_FILE).read_bytes(), POLICY_FILE), POLICY_FILE)
    if not listed.startswith("100"):
        raise Refusal(f"{POLICY_FILE} is a link or a folder, which is not followed. Make it a plain file.")
    content = repository.git("cat-file", "blob", f"{tree}:{POLICY_FILE}")
    return validated(Policy, parse_toml(content, POLICY_FILE), POLICY_FILE)


def protecting(terms: SealedTask, folders: tuple[str, ...]) -> SealedTask:
    if not folders:
        return terms
    layer = Policy(protect=tuple(f"/{glob.escape(folder)}/**" for folder in folders))
    return terms.model_copy(
        update={key: narrow(getattr(terms, key), layer, "") for key in ("policy", "subtask_policy")}
    )


def secrets_of(task: Task, policy: Policy, origin: Origin | None) -> tuple[str, ...]:
    in_commands = {secret for command in commands_of(task, policy) for secret in secrets_in(command)}
    return tuple(sorted(in_commands | (secret_values(origin) if origin else set())))
