"""Tasks and policies in the form that the history may hold: redacted, and small."""

import os
import re
import shlex
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from borneout.acceptance.records.policy import Policy
from borneout.acceptance.records.sealed_task import SealedTask
from borneout.acceptance.records.task import Task
from borneout.acceptance.rules.sealed_task import shortened
from borneout.redaction import MASK, redact
from borneout.repository.git import Git
from borneout.repository.secret_files import secret_files_under, secret_values
from borneout.store import Model

COMMAND_KEYS = ("run", "ready", "verify", "suite", "setup", "runners", "command", "agent_command")
PROSE_KEYS = ("goal", "text", "repository", "repositories")
WITHHELD_KEYS = ("env", "notify")
"""Any value under these may be a secret, so the history has none of them."""
MAX_TASK_BYTES = 100_000
"""A larger task travels through the store, and the history has only its goal."""


def redacted(record: Model, known: Collection[str] = ()) -> Model:
    return record.model_validate(_redacted(record.model_dump(), "", known))


def without_checkout_secrets(task: Task) -> Task:
    """Mask the values of the checkout's secret files in a task's goals and criteria, as in an error that was pasted."""
    folder = Path(task.repository or "")
    files = {str(file.relative_to(folder)) for file in secret_files_under(folder)} if folder.is_absolute() else set()
    if files:
        files -= set(Git.of_user(folder, os.environ).fields("ls-files", "-z", ok=(0, 128)))
    values = sorted({value for file in files for value in secret_values(folder / file)}, key=len, reverse=True)
    return _masked(task, re.compile("|".join(map(re.escape, values)))) if values else task


def _masked(task: Task, secrets: re.Pattern[str]) -> Task:
    update = {
        "goal": secrets.sub(MASK, task.goal),
        "criteria": tuple(one.model_copy(update={"text": secrets.sub(MASK, one.text)}) for one in task.criteria),
        "subtasks": tuple(_masked(subtask, secrets) for subtask in task.subtasks),
    }
    return task.model_copy(update={key: value for key, value in update.items() if value != getattr(task, key)})


def task_for_history(task: Task) -> Task:
    if len(task.model_dump_json().encode(errors="replace")) > MAX_TASK_BYTES:
        task = Task(goal=task.goal, repository=task.repository)
    return redacted(task)


def policy_for_history(policy: Policy, known: Collection[str]) -> Policy:
    """Keep what the workflow reads, and the numbers and switches. Each step loads the whole policy from the store."""
    plain = {key: value for key, value in policy if isinstance(value, bool | int | float)}
    verifiers = [
        {"name": verifier.name, "timeout": verifier.timeout, "run": redact(verifier.run, known, command=True)[:200]}
        for verifier in policy.verifiers
    ]
    return Policy.model_validate(plain | {"require": policy.require, "budget": policy.budget, "verifiers": verifiers})


def redacted_task(task: SealedTask, known: Collection[str]) -> SealedTask:
    criteria = [one.model_copy(update={"text": redact(one.text, known)}) for one in task.criteria]
    update = {
        "goal": redact(task.goal, known)[:2000],
        "criteria": shortened(criteria),
        "may_change_tests": task.may_change_tests[:20],
        "policy": policy_for_history(task.policy, known),
        "subtask_policy": Policy(),
    }
    return task.model_copy(update=update)


def commands_of(task: Task, policy: Policy) -> Iterator[str]:
    """Give every shell text of a task and its policy, so that the secrets in them can be found."""
    for layer in (policy, *(member.policy for member in task.family())):
        yield from filter(None, (layer.suite, layer.setup, layer.agent_command))
        yield from (verifier.run for verifier in layer.verifiers)
        yield from (suite.run for suite in layer.suites)
        yield from (command for service in layer.services for command in (service.run, service.ready))
        yield from (f"{name}={shlex.quote(value)}" for name, value in layer.env.items())
    yield from (criterion.verify for member in task.family() for criterion in member.criteria if criterion.verify)


def _redacted(value: Any, key: str, known: Collection[str]) -> Any:
    if isinstance(value, dict):
        return {name: _redacted(inner, name, known) for name, inner in value.items() if name not in WITHHELD_KEYS}
    if isinstance(value, tuple | list):
        return [_redacted(inner, key, known) for inner in value]
    if isinstance(value, str) and key in COMMAND_KEYS + PROSE_KEYS:
        return redact(value, known, command=key in COMMAND_KEYS)[:20_000].strip() or "…"
    return value
