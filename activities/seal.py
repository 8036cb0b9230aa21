"""The first step: snapshot the base and merge the policy. Nothing reads a setting after this."""

import glob
import os
import re
import time
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import quote

from borneout.acceptance.narrowing import narrow
from borneout.acceptance.parsing import parse_toml, validated
from borneout.acceptance.policy import POLICY_FILE, Budget, Policy
from borneout.acceptance.records import NotReady, PolicyWeakened, Refusal
from borneout.acceptance.report import Report
from borneout.acceptance.request import Parent, Request, Snapshot, Submission, plain, result_ref
from borneout.acceptance.task import Task
from borneout.acceptance.terms import Terms, settle
from borneout.activities.agents.registry import agent_named, default_agent
from borneout.activities.checks.host import Host
from borneout.activities.checks.stored import Sealed
from borneout.activities.contracts import Brief, Dossier, Opening, Seal, Sealing
from borneout.activities.execution import Execution
from borneout.activities.held_out import seal_held_out
from borneout.activities.shell.redaction import redact, secrets_in
from borneout.activities.showing import commands_of, shown_terms
from borneout.activities.workspace.origin import (
    Origin,
    checkout_root,
    folder_name,
    survey_checkout,
    survey_url,
)
from borneout.activities.workspace.repository import Repository
from borneout.activities.workspace.scratch import scratch_folder
from borneout.activities.workspace.store import ArtifactLost
from borneout.activities.workspace.threads import in_thread
from borneout.activities.workspace.urls import is_url


async def seal(execution: Execution, opening: Opening) -> Sealing:
    host, earlier = execution.host, None
    try:
        request = validated(Request, opening.request, "The request")
        if request.recheck:
            earlier = await host.store.load(request.recheck, Dossier)
            sealed = await _as_before(execution, earlier)
        elif request.parent:
            sealed = await _child(execution, request, request.parent)
        else:
            sealed = await _topmost(execution, request)
    except (Refusal, ArtifactLost) as fault:
        kind = type(fault) if isinstance(fault, Refusal) else NotReady
        refused = Report.refused(kind(redact(str(fault), host.secrets)), execution.run_id)
        return Sealing(refused=refused, searchable=host.routing.searchable)
    known, waves = {*sealed.secrets, *host.secrets}, sealed.task.waves()
    path = "/".join(quote(part, safe="") for part in (execution.namespace, "workflows", execution.run_id, execution.id))
    return Sealing(
        seal=Seal(
            ref=await host.store.save(sealed.owner, sealed),
            terms=shown_terms(sealed.terms, known),
            base=sealed.base,
            repository=redact(sealed.origin.location, known),
            agent=sealed.agent or "none",
            trace_url=f"{host.ui_url.rstrip('/')}/namespaces/{path}/timeline" if host.ui_url else f"temporal:{path}",
            routing=host.routing,
            waves=tuple(tuple(Brief(name=s.name, goal=redact(s.goal, known), after=s.after) for s in w) for w in waves),
            given=sealed.given is not None,
            delegated=sealed.delegated,
            is_child=request.parent is not None,
            earlier=earlier.attempt if earlier else None,
            earlier_usage=earlier.report.usage if earlier else None,
        )
    )


async def _topmost(execution: Execution, request: Request) -> Sealed:
    host, owner, started = execution.host, plain(execution.run_id), int(time.time())
    submission = await _submission(host, request)
    task, message = submission.task, "The checkout as the run found it"
    origin, standing = await in_thread(_survey, host, task)
    repository = await in_thread(Repository, origin, host.home, host.environ)
    if await in_thread(repository.has_ref, result_ref(execution.run_id)):
        raise Refusal(f"The run id {execution.run_id!r} is taken: {result_ref(execution.run_id)} exists. Use another.")
    if request.given and (standing is None or task.subtasks):
        raise Refusal("Only a checkout's changes can be checked, and with no subtasks. Clone the repository first.")

    async def snapshot(tree: str) -> Snapshot:
        commit = await in_thread(repository.commit, tree, origin.head, message, started)
        return Snapshot(
            commit=commit, tree=tree, pack=await host.store.put(owner, await in_thread(repository.pack, commit))
        )

    base = Snapshot(commit=origin.head, tree=await in_thread(repository.tree_of, origin.head))
    if standing and standing != base.tree and not (task.revision or request.given):
        base = await snapshot(standing)
    own = await in_thread(_repositorys_policy, repository, base.tree, worked_in=request.given is not None)
    policy = narrow(host.policy, own, POLICY_FILE, may_relax_defaults=True)
    policy = narrow(policy, submission.policy or Policy(), "The caller's policy")
    terms = settle(task, policy, by_model=request.by_model)
    _check_allowed(origin.location, terms.policy.repositories, "repositories")
    held_out = await seal_held_out(host, owner, submission, own, terms, repository, base.tree)
    return Sealed(
        run_id=execution.run_id,
        owner=owner,
        started=started,
        task=task,
        terms=_protecting(terms, held_out.inside),
        by_model=request.by_model,
        agent=None if request.given and not task.agent else _agent(host, task, terms.policy, None, None),
        model=task.model,
        origin=origin,
        base=base,
        held_out=held_out.packed,
        hidden_inside=held_out.inside,
        hidden_outside=held_out.outside,
        secrets=_secrets(task, policy, origin),
        given=await snapshot(standing) if request.given and standing else None,
        given_transcript=request.given.transcript if request.given else None,
    )


async def _child(execution: Execution, request: Request, parent: Parent) -> Sealed:
    host = execution.host
    above = await host.store.load(parent.sealed, Sealed)
    listed = [subtask for subtask in above.task.subtasks if subtask.name == parent.subtask]
    task = listed[0] if listed else (await _submission(host, request)).task
    by_model = above.by_model or not listed
    policy = narrow(host.policy, above.terms.bequest, "The parent's policy", may_relax_defaults=True)
    terms = settle(task, policy, by_model=by_model, parent=above.terms)
    if any(one.files and one.files not in above.held_out for one in terms.policy.verifiers):
        raise Refusal("A delegated task cannot name held-out `files`. Remove them.")
    update = {
        "run_id": execution.run_id,
        "task": task,
        "terms": _within(terms, parent.budget),
        "by_model": by_model,
        "delegated": above.delegated or not listed,
        "agent": _agent(host, task, terms.policy, above.agent, above.model),
        "model": _model(task, above.agent, above.model),
        "base": parent.base,
        "secrets": (*above.secrets, *_secrets(task, policy, None)),
    }
    return above.model_copy(update=update)


async def _as_before(execution: Execution, earlier: Dossier) -> Sealed:
    if not (earlier.sealed and earlier.attempt):
        raise Refusal("That run left no result to judge again. Start a new run.")
    sealed = await execution.host.store.load(earlier.sealed, Sealed)
    if sealed.run_id != execution.run_id:
        raise Refusal(f"A recheck keeps its run's id, {sealed.run_id!r}. Start it under that one.")
    return sealed


async def _submission(host: Host, request: Request) -> Submission:
    return (
        await host.store.load(request.submission, Submission) if request.submission else Submission(task=request.task)
    )


def _survey(host: Host, task: Task) -> tuple[Origin, str | None]:
    """The origin, and for a checkout its tree as it stands."""
    if (location := task.repository) is None:
        raise Refusal("The task names no `repository`. Give a git URL, or a checkout's absolute path on the worker.")
    if is_url(location):
        _check_allowed(location, host.policy.repositories, "repositories")
        mirror = host.home / "repositories" / folder_name(location) / "mirror"
        return survey_url(location, task.revision, mirror, host.environ), None
    if not os.path.isabs(location):
        raise Refusal(f"The repository {location!r} is neither a git URL nor an absolute path. Give one of those.")
    _check_allowed(os.path.realpath(location), host.policy.repositories, "repositories")
    root = checkout_root(Path(location), host.environ)
    with scratch_folder(host.home) as scratch:
        return survey_checkout(root, task.revision, host.environ, scratch)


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


def _check_allowed(name: str, allowed: tuple[str, ...] | None, key: str) -> None:
    climbs = re.search(r"(^|[/:])\.\.(/|$)|%2e|[?#\\]", name, re.IGNORECASE) and is_url(name)
    if allowed is not None and (climbs or not any(fnmatchcase(name, pattern) for pattern in allowed)):
        raise PolicyWeakened(f"{name} is not among the policy's `{key}`. Name one that is, or have the host add it.")


def _agent(host: Host, task: Task, policy: Policy, inherited: str | None, model: str | None) -> str:
    """Checked for the whole family, so that no subtask's turn is paid for before another's is refused."""
    name = task.agent or inherited or (policy.agents[0] if policy.agents else default_agent(host.environ))
    _check_allowed(name, policy.agents, "agents")
    agent, model = agent_named(name, host.environ), _model(task, inherited, model)
    if host.takes_turns:
        agent.ready(model)
    if policy.budget.cost is not None and not (agent.reports_cost or policy.prices):
        raise Refusal(f"The {name} agent reports no cost, so `budget.cost` cannot be kept. Set `prices` in the policy.")
    for subtask in task.subtasks:
        _agent(host, subtask, policy, name, model)
    return name


def _model(task: Task, agent: str | None, inherited: str | None) -> str | None:
    return task.model or (inherited if task.agent in (None, agent) else None)


def _protecting(terms: Terms, folders: tuple[str, ...]) -> Terms:
    if not folders:
        return terms
    layer = Policy(protect=tuple(f"/{glob.escape(folder)}/**" for folder in folders))
    return terms.model_copy(update={key: narrow(getattr(terms, key), layer, "") for key in ("policy", "bequest")})


def _within(terms: Terms, share: Budget) -> Terms:
    limits = {key: [limit for limit in (own, getattr(share, key)) if limit] for key, own in terms.policy.budget}
    budget = Budget.model_validate({key: min(given) for key, given in limits.items() if given})
    return terms.model_copy(update={"policy": terms.policy.model_copy(update={"budget": budget})})


def _secrets(task: Task, policy: Policy, origin: Origin | None) -> tuple[str, ...]:
    texts = list(commands_of(task, policy))
    for path in origin.ignored_files if origin else ():
        if origin and re.search(r"(^|/)\.env(\.\w+)*$", path) and (origin.root / path).is_file():
            texts += (origin.root / path).read_text(errors="replace")[:65536].splitlines()
    return tuple(sorted({secret for text in texts for secret in secrets_in(text)}))
