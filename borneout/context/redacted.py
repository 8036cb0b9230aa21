"""Tasks and policies in the form that the history may hold."""

from collections.abc import Collection, Iterator
from typing import Any, TypeVar

from pydantic import BaseModel

from borneout.acceptance.policy import Policy
from borneout.acceptance.sealed_task import SealedTask
from borneout.acceptance.task import Task
from borneout.redaction import redact

COMMAND_KEYS = ("run", "verify", "suite", "setup", "runners")
PROSE_KEYS = ("goal", "text", "repository", "repositories")

Model = TypeVar("Model", bound=BaseModel)


def redacted(record: Model, known: Collection[str] = ()) -> Model:
    return record.model_validate(_redacted(record.model_dump(), "", known))


def redacted_task(terms: SealedTask, known: Collection[str]) -> SealedTask:
    return redacted(terms.model_copy(update={"subtask_policy": Policy()}), known)


def commands_of(task: Task, policy: Policy) -> Iterator[str]:
    for layer in (policy, *(member.policy for member in task.family())):
        yield from filter(None, (layer.suite, layer.setup, *(verifier.run for verifier in layer.verifiers)))
    yield from (criterion.verify for member in task.family() for criterion in member.criteria if criterion.verify)


def _redacted(value: Any, key: str, known: Collection[str]) -> Any:
    if isinstance(value, dict):
        return {name: _redacted(inner, name, known) for name, inner in value.items()}
    if isinstance(value, tuple | list):
        return [_redacted(inner, key, known) for inner in value]
    if isinstance(value, str) and key in COMMAND_KEYS + PROSE_KEYS:
        return redact(value, known, command=key in COMMAND_KEYS)[:20_000].strip() or "…"
    return value
