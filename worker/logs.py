"""A worker's logs: one JSON object a line, on standard error, with the run's id where there is one."""

import logging
from collections.abc import MutableMapping
from typing import Any

import structlog

from borneout.activities.shell.redaction import redact


def log_as_json() -> None:
    steps: list[Any] = [structlog.stdlib.add_log_level, structlog.processors.TimeStamper(fmt="iso"), _with_run_id]
    handler = logging.StreamHandler()
    rendering: list[Any] = [
        structlog.stdlib.ProcessorFormatter.remove_processors_meta,
        structlog.processors.JSONRenderer(),
    ]
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[*steps, structlog.stdlib.ExtraAdder(EXTRAS)], processors=rendering
        )
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("borneout").setLevel(logging.INFO)


EXTRAS = ("run_id", "verdict", "codes", "step", "seconds", "queues", "address", "names")


def _with_run_id(logger: object, method: str, event: MutableMapping[str, Any]) -> MutableMapping[str, Any]:
    """Temporal's own records name the workflow. Their exceptions may quote a command, so only the gist is kept."""
    record = event["_record"]
    context = getattr(record, "temporal_activity", None) or getattr(record, "temporal_workflow", None) or {}
    if "workflow_id" in context:
        event["run_id"] = context["workflow_id"]
    if error := event.pop("exc_info", None):
        event["error"] = redact(f"{error[0].__name__}: {error[1]}")[:600]
    event["event"] = redact(str(event["event"]).partition(" ({'")[0])
    return event
