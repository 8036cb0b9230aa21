"""Which agent does a task, and which model plans and reviews it. A choice that cannot work is refused at the seal."""

from borneout.acceptance.records.base import Refusal
from borneout.acceptance.records.policy import Policy
from borneout.acceptance.records.request import plain
from borneout.acceptance.records.sealed_task import SealedTask
from borneout.acceptance.records.task import Task
from borneout.acceptance.rules.allowed import check_allowed
from borneout.agents.registry import AGENTS, DECLARATIONS, agent_named, default_agent
from borneout.agents.settings_files import Project
from borneout.context.stored import Reviewer, Sealed
from borneout.context.worker import WorkerContext


def models_after(worker: WorkerContext, before: Sealed, task: Task, terms: SealedTask) -> dict[str, object]:
    """Return the fields of `Sealed` for a subtask or a continuation, which inherits what it does not name."""
    agent = agent_for(worker, task, terms.policy, before.agent, before.model)
    model = model_for(task, before.agent, before.model)
    if (reviewer := reviewer_for(worker, terms.policy, agent, model)) is None:
        require_no_need_of_a_model(task, terms)
    return {"agent": agent, "model": model, "reviewer": reviewer}


def agent_for(worker: WorkerContext, task: Task, policy: Policy, inherited: str | None, model: str | None) -> str:
    """Name the task's agent. Its subtasks' are checked too, so that no turn is paid for before another is refused."""
    name = task.agent or inherited or (policy.agents[0] if policy.agents else default_agent(worker.environ))
    check_allowed(name, policy.agents, "agents")
    model = model_for(task, inherited, model)
    _require_usable(worker, policy, name, model)
    for subtask in task.subtasks:
        agent_for(worker, subtask, policy, name, model)
    return name


def model_for(task: Task, agent: str | None, inherited: str | None) -> str | None:
    return task.model or (inherited if task.agent in (None, agent) else None)


def reviewer_for(worker: WorkerContext, policy: Policy, agent: str | None, model: str | None) -> Reviewer | None:
    """Return the policy's `review_model`, which may be `AGENT:MODEL`, or else the agent's own model."""
    agent = agent if has_a_model(agent) else None
    if policy.review_model is None:
        return Reviewer(agent=agent, model=model) if agent else None
    prefix, _, rest = policy.review_model.partition(":")
    if prefix in (*AGENTS, *(one.name for one in policy.acp_agents)) and has_a_model(prefix):
        reviewer = Reviewer(agent=prefix, model=rest or None)
    else:
        reviewer = Reviewer(
            agent=agent or next(filter(has_a_model, policy.agents or ()), None) or default_agent(worker.environ),
            model=policy.review_model,
        )
    _require_usable(worker, policy, reviewer.agent, reviewer.model)
    return reviewer


def has_real_calls(sealed: Sealed) -> bool:
    """Say whether the ledger holds what an agent ran. If not, the project's suites stand in for its calls."""
    return bool(sealed.existing_transcript) if sealed.existing_work else has_a_model(sealed.agent)


def has_a_model(agent: str | None) -> bool:
    return agent is not None and not (agent in DECLARATIONS and DECLARATIONS[agent].is_opaque)


def require_no_need_of_a_model(task: Task, terms: SealedTask) -> None:
    """Refuse what only a model could judge, in a run that has none."""
    remedy = "Pass --agent with one that has a model, or set `review_model` in the policy"
    if task.criteria and any(one.kind != "manual" and not one.verifier for one in terms.criteria):
        raise Refusal(
            f"Criteria in words need a model to read them, and none was named. {remedy}, "
            "or give each criterion a `verify` command."
        )
    if terms.subtask_policy.asks_for_challenge:
        raise Refusal(f"The policy asks for a `challenge`, which needs a model, and none was named. {remedy}.")


def require_no_route_in_checkout(worker: WorkerContext, sealed: Sealed) -> None:
    """Refuse a checkout whose own settings would take the agent's or the reviewer's program to another server."""
    if not worker.takes_turns:
        return
    project, policy = Project(sealed.origin.root), sealed.terms.policy
    is_topmost = sealed.owner == plain(sealed.run_id)
    if sealed.agent and is_topmost and not (sealed.task.agent or policy.agents):
        default_agent(worker.environ, project)  # one that was passed over may have its key there
    if sealed.agent:
        agent_named(sealed.agent, worker.environ, policy.acp_agents).ready(sealed.model, project)
    if reviewer := sealed.reviewer:
        agent_named(reviewer.agent, worker.environ, policy.acp_agents).ready(reviewer.model, project)


def _require_usable(worker: WorkerContext, policy: Policy, name: str, model: str | None) -> None:
    agent = agent_named(name, worker.environ, policy.acp_agents)
    if worker.takes_turns:
        agent.ready(model)
    if not has_a_model(name):
        if not policy.agent_command:
            raise Refusal("The agent `command` has no command. Pass --command, or have the host set `agent_command`.")
        if policy.budget.limits_spending:
            raise Refusal(
                "What a command spends cannot be counted, so its `budget` can hold only `seconds`. Change it."
            )
    has_a_cost_limit = policy.budget.cost is not None or policy.challenge_budget.cost is not None
    if has_a_cost_limit and not (agent.reports_cost or policy.prices):
        raise Refusal(f"The {name} agent reports no cost, so `budget.cost` cannot be kept. Set `prices` in the policy.")
