"""A task and its policy, settled into the terms that a run is held to."""

from typing import Annotated

from borneout.acceptance.globs import within
from borneout.acceptance.narrowing import narrow
from borneout.acceptance.policy import Budget, Kind, Policy, TaskPermission, Verifier
from borneout.acceptance.records import PolicyWeakened, Record, Refusal, renamed
from borneout.acceptance.task import Criterion, Subtask, Task
from borneout.acceptance.usage import Usage


class SealedCriterion(Record):
    """One criterion, settled."""

    text: str
    kind: Kind = "change"
    verifier: str | None = None
    """The verifier that decides it, in place of cited evidence."""
    held_out: bool = False


class SealedTask(Record):
    goal: str
    kind: Kind
    criteria: tuple[SealedCriterion, ...]
    attempts: int
    may_change_tests: tuple[str, ...]
    policy: Policy
    """It holds every verifier that applies to this run, the criteria's own among them."""
    subtask_policy: Annotated[Policy, renamed("subtask_policy", "bequest")]
    """What subtasks inherit."""


def settle(task: Task, policy: Policy, *, by_model: bool = False, parent: SealedTask | None = None) -> SealedTask:
    """Hold `task` to `policy`, the merge of all earlier layers, and refuse what it or a subtask may not ask."""
    source = f"Subtask {task.name!r}" if isinstance(task, Subtask) else "The task"
    if by_model and "task_may" not in policy.model_fields_set:
        policy = policy.model_copy(update={"task_may": ("refactor",)})
    policy = narrow(policy, task.policy, source)
    kind = parent.kind if parent and "kind" not in task.model_fields_set else task.kind
    criteria = task.criteria or (Criterion(text=task.goal),)
    kinds = [criterion.kind or kind for criterion in criteria]
    _check_permissions(task, {kind, *kinds}, policy, parent, source)

    own = {
        number: Verifier(name=f"criterion {number}", run=c.verify, timeout=c.timeout, files=c.files)
        for number, c in enumerate(criteria, 1)
        if c.verify
    }
    if clash := {verifier.name for verifier in own.values()} & {verifier.name for verifier in policy.verifiers}:
        raise Refusal(f"A verifier is named {min(clash)!r}, as a criterion's own command is. Rename the verifier.")
    hosts = [verifier for verifier in policy.verifiers if set(verifier.kinds) & set(kinds)]
    deciding = own if "verify" in policy.task_may else {}
    terms = SealedTask(
        goal=task.goal,
        kind=kind,
        criteria=tuple(
            SealedCriterion(
                text=c.text, kind=k, verifier=deciding[n].name if n in deciding else None, held_out=bool(c.files)
            )
            for n, (c, k) in enumerate(zip(criteria, kinds, strict=True), 1)
        ),
        attempts=min(task.attempts, policy.max_attempts),
        may_change_tests=task.may_change_tests,
        policy=policy.model_copy(update={"verifiers": (*hosts, *own.values())}).fully_stated(),
        subtask_policy=policy.model_copy(update={"depth": max(0, policy.depth - 1)}),
    )
    for subtask in task.subtasks:
        settle(subtask, terms.subtask_policy, by_model=by_model, parent=terms)
    return terms


def _check_permissions(task: Task, kinds: set[Kind], policy: Policy, parent: SealedTask | None, source: str) -> None:
    asked: dict[TaskPermission, bool] = {
        "refactor": "refactor" in kinds,
        "may_change_tests": bool(task.may_change_tests),
    }
    for permission, wanted in asked.items():
        if wanted and permission not in policy.task_may:
            raise PolicyWeakened(
                f"{source} asks for `{permission}`, which `task_may` does not list. "
                "Leave it out, or have the host add it."
            )
    if "attempts" in task.model_fields_set and task.attempts > policy.max_attempts:
        raise PolicyWeakened(f"{source} asks for more `attempts` than `max_attempts`, {policy.max_attempts}. Lower it.")
    if parent and parent.kind == "change" and "refactor" in kinds:
        raise PolicyWeakened(f"{source} weakens `kind`: its parent is a change, so it cannot be a refactor. Remove it.")
    if parent and not all(within(pattern, parent.may_change_tests) for pattern in task.may_change_tests):
        raise PolicyWeakened(f"{source} widens `may_change_tests`. List those paths in its parent too, or remove them.")


def left_of(budget: Budget, usage: Usage, shares: int = 1) -> Budget | None:
    """What remains for each of `shares` runs side by side, or None when a limit is used up."""
    left = {
        "tokens": None if budget.tokens is None else (budget.tokens - usage.total) // shares,
        "cost": None if budget.cost is None else (budget.cost - (usage.cost_usd or 0)) / shares,
        "seconds": None if budget.seconds is None else budget.seconds - usage.seconds,
    }
    limits = {key: value for key, value in left.items() if value is not None}
    return None if any(value <= 0 for value in limits.values()) else Budget.model_validate(limits)


def overrun(budget: Budget, usage: Usage) -> str | None:
    """The first limit that `usage` has reached, in words."""
    limits = [
        (usage.total, budget.tokens, "tokens"),
        (usage.cost_usd or 0, budget.cost, "US dollars"),
        (usage.seconds, budget.seconds, "seconds"),
    ]
    passed = (
        f"{used:,.10g} {unit} of {limit:,.10g}" for used, limit, unit in limits if limit is not None and used >= limit
    )
    return next(passed, None)
