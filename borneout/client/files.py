"""Task and policy files. A path in one is relative to the file."""

import os
from pathlib import Path
from typing import Any

from borneout.acceptance.records.base import Refusal
from borneout.acceptance.records.policy import Policy
from borneout.acceptance.records.task import Task
from borneout.acceptance.rules.allowed import is_url
from borneout.acceptance.rules.parsing import MAX_BYTES, Model, parse_toml, validated


def load_task(path: str | Path, **overrides: object) -> Task:
    return _load(Task, Path(path), overrides)


def load_policy(path: str | Path) -> Policy:
    return _load(Policy, Path(path), {})


def anchored(record: Model, folder: Path) -> Model:
    """With each relative `files` and `repository` made absolute."""
    return record.model_validate(_anchored(record.model_dump(), "", folder))


def read_limited(path: Path) -> bytes:
    """Read one byte more than a file may hold, so that a larger one can be told."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Refusal(f"{path} cannot be read: {error.strerror}. Check the path.") from None


def _load(model: type[Model], path: Path, overrides: dict[str, object]) -> Model:
    keys = parse_toml(read_limited(path), str(path)) | overrides
    return anchored(validated(model, keys, str(path)), path.absolute().parent)


def _anchored(value: Any, key: str, folder: Path) -> Any:
    if isinstance(value, dict):
        return {name: _anchored(inner, name, folder) for name, inner in value.items()}
    if isinstance(value, tuple):
        return [_anchored(inner, key, folder) for inner in value]
    if value and key in ("files", "repository") and not is_url(value):
        return os.path.realpath(folder / os.path.expanduser(value))
    return value
