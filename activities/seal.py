"""The first step: snapshot the base and merge the policy. Nothing reads a setting after this."""

import glob
import time
from urllib.parse import quote

from borneout.acceptance.allowed import check_allowed
from borneout.acceptance.narrowing import narrow
from borneout.acceptance.parsing import parse_toml, validated
from borneout.acceptance.policy import POLICY_FILE, Budget, Policy
from borneout.acceptance.records import NotReady, Refusal
from borneout.acceptance.report import Report
from borneout.acceptance.request import Parent, Request, Submission, plain
from borneout.acceptance.sealed_task import SealedTask, settle
from borneout.acceptance.task import Task
from borneout.activities.contracts import Brief, Seal, Sealing, SealInput, VerdictRecord
from borneout.activities.execution import Execution
from borneout.activities.held_out import seal_held_out
from borneout.agents.registry import agent_named, default_agent
from borneout.context.redacted import commands_of, redacted_task
from borneout.context.starting_point import starting_point
from borneout.context.stored import Sealed
from borneout.context.worker import WorkerContext
from borneout.redaction import redact, secrets_in
from borneout.repository.origin import (
    Origin,
)
from borneout.repository.repository import Repository
from borneout.sandbox.secret_files import secret_values
from borneout.store import ArtifactLost
from borneout.system.threads import in_thread


async def seal(execution: Execution, opening: SealInput) -> Sealing:
    worker, earlier = execution.worker, None
    try:
        request = validated(Request, opening.request, "The request")
        if request.recheck:
            earlier = await worker.store.load(request.recheck, VerdictRecord)
            sealed = await _as_before(execution, earlier)
        elif request.parent:
            sealed = await _child(execution, request, request.parent)
        else:
            sealed = await _topmost(execution, request)
    except (Refusal, ArtifactLost) as fault:
        kind = type(fault) if isinstance(fault, Refusal) else NotReady
        refused = Report.refused(kind(redact(str(fault), worker.secrets)), execution.run_id)
        return Sealing(refused=refused, searchable=worker.routing.searchable)
    known, waves = {*sealed.secrets, *worker.secrets}, sealed.task.waves()
    path = "/".join(quote(part, safe="") for part in (execution.namespace, "workflows", execution.run_id, execution.id))
    return Sealing(
        seal=Seal(
            ref=await worker.store.save(sealed.owner, sealed),
            terms=redacted_task(sealed.terms, known),
            base=sealed.base,
            repository=redact(sealed.origin.location, known),
            agent=sealed.agent or "none",
            trace_url=f"{worker.ui_url.rstrip('/')}/namespaces/{path}/timeline"
            if worker.ui_url
            else f"temporal:{path}",
            routing=worker.routing,
            waves=tuple(tuple(Brief(name=s.name, goal=redact(s.goal, known), after=s.after) for s in w) for w in waves),
            existing_work=sealed.existing_work is not None,
            delegated=sealed.delegated,
            is_child=request.parent is not None,
            earlier=earlier.attempt if earlier else None,
            earlier_usage=earlier.report.usage if earlier else None,
        )
    )


async def _topmost(execution: Execution, request: Request) -> Sealed:
    worker, owner, started = execution.worker, plain(execution.run_id), int(time.time())
    submission = await _submission(worker, request)
    task = submission.task
    start = await starting_point(worker, task, execution.run_id, started, of_existing_work=bool(request.existing_work))
    repository, origin, base = start.repository, start.repository.origin, start.base
    own = await in_thread(_repositorys_policy, repository, base.tree, worked_in=request.existing_work is not None)
    policy = narrow(worker.policy, own, POLICY_FILE, may_relax_defaults=True)
    policy = narrow(policy, submission.policy or Policy(), "The caller's policy")
    terms = settle(task, policy, by_model=request.by_model)
    check_allowed(origin.location, terms.policy.repositories, "repositories")
    held_out = await seal_held_out(worker, owner, submission, own, terms, repository, base.tree)
    return Sealed(
        run_id=execution.run_id,
        owner=owner,
        started=started,
        task=task,
        terms=_protecting(terms, held_out.inside),
        by_model=request.by_model,
        agent=None if request.existing_work and not task.agent else _agent(worker, task, terms.policy, None, None),
        model=task.model,
        origin=origin,
        base=base,
        held_out=held_out.packed,
        hidden_inside=held_out.inside,
        hidden_outside=held_out.outside,
        secrets=_secrets(task, policy, origin),
        existing_work=start.existing_work,
        existing_transcript=request.existing_work.transcript if request.existing_work else None,
    )


async def _child(execution: Execution, request: Request, parent: Parent) -> Sealed:
    worker = execution.worker
    above = await worker.store.load(parent.sealed, Sealed)
    listed = [subtask for subtask in above.task.subtasks if subtask.name == parent.subtask]
    task = listed[0] if listed else (await _submission(worker, request)).task
    by_model = above.by_model or not listed
    policy = narrow(worker.policy, above.terms.subtask_policy, "The parent's policy", may_relax_defaults=True)
    terms = settle(task, policy, by_model=by_model, parent=above.terms)
    if any(one.files and one.files not in above.held_out for one in terms.policy.verifiers):
        raise Refusal("A delegated task cannot name held-out `files`. Remove them.")
    update = {
        "run_id": execution.run_id,
        "task": task,
        "terms": _within(terms, parent.budget),
        "by_model": by_model,
        "delegated": above.delegated or not listed,
        "agent": _agent(worker, task, terms.policy, above.agent, above.model),
        "model": _model(task, above.agent, above.model),
        "base": parent.base,
        "secrets": (*above.secrets, *_secrets(task, policy, None)),
    }
    return above.model_copy(update=update)


async def _as_before(execution: Execution, earlier: VerdictRecord) -> Sealed:
    if not (earlier.sealed and earlier.attempt):
        raise Refusal("That run left no result to judge again. Start a new run.")
    sealed = await execution.worker.store.load(earlier.sealed, Sealed)
    if sealed.run_id != execution.run_id:
        raise Refusal(f"A recheck keeps its run's id, {sealed.run_id!r}. Start it under that one.")
    return sealed


async def _submission(worker: WorkerContext, request: Request) -> Submission:
    return (
        await worker.store.load(request.submission, Submission) if request.submission else Submission(task=request.task)
    )


def _repositorys_policy(repository: Repository, tree: str, *, worked_in: bool) -> Policy:
    """One that the user keeps out of git counts too, unless the agent has `worked_in` the checkout and could have."""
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


def _agent(worker: WorkerContext, task: Task, policy: Policy, inherited: str | None, model: str | None) -> str:
    """Checked for the whole family, so that no subtask's turn is paid for before another's is refused."""
    name = task.agent or inherited or (policy.agents[0] if policy.agents else default_agent(worker.environ))
    check_allowed(name, policy.agents, "agents")
    agent, model = agent_named(name, worker.environ), _model(task, inherited, model)
    if worker.takes_turns:
        agent.ready(model)
    if policy.budget.cost is not None and not (agent.reports_cost or policy.prices):
        raise Refusal(f"The {name} agent reports no cost, so `budget.cost` cannot be kept. Set `prices` in the policy.")
    for subtask in task.subtasks:
        _agent(worker, subtask, policy, name, model)
    return name


def _model(task: Task, agent: str | None, inherited: str | None) -> str | None:
    return task.model or (inherited if task.agent in (None, agent) else None)


def _protecting(terms: SealedTask, folders: tuple[str, ...]) -> SealedTask:
    if not folders:
        return terms
    layer = Policy(protect=tuple(f"/{glob.escape(folder)}/**" for folder in folders))
    return terms.model_copy(
        update={key: narrow(getattr(terms, key), layer, "") for key in ("policy", "subtask_policy")}
    )


def _within(terms: SealedTask, share: Budget) -> SealedTask:
    limits = {key: [limit for limit in (own, getattr(share, key)) if limit] for key, own in terms.policy.budget}
    budget = Budget.model_validate({key: min(given) for key, given in limits.items() if given})
    return terms.model_copy(update={"policy": terms.policy.model_copy(update={"budget": budget})})


def _secrets(task: Task, policy: Policy, origin: Origin | None) -> tuple[str, ...]:
    in_commands = {secret for command in commands_of(task, policy) for secret in secrets_in(command)}
    return tuple(sorted(in_commands | (secret_values(origin) if origin else set())))
