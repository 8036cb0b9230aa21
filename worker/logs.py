"""A worker's logs: one JSON object a line, on standard error, with the run's id where there is one.

An exception's text may quote a command, so a line has only its type and its place. The run's history has the rest.
"""

import logging
import os
import re
import traceback
from collections.abc import Collection, MutableMapping
from pathlib import Path
from typing import Any

import structlog
from temporalio.exceptions import ApplicationError

from borneout.agents.registry import all_secrets
from borneout.redaction import redact

EXTRAS = ("run_id", "verdict", "codes", "step", "seconds", "queues", "address", "names")
_CONTEXT = {"workflow_id": "run_id", "activity_type": "step", "attempt": "try"}
"""Our names for what Temporal's records say of a workflow or an activity."""
_APPENDED = re.compile(r" \(?\{'.*", re.DOTALL)
"""Temporal also appends that, and whole failures, to the message as a dictionary."""

Event = MutableMapping[str, Any]


def log_as_json() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(json_formatter(all_secrets(os.environ)))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("borneout").setLevel(logging.INFO)


def json_formatter(secrets: Collection[str]) -> logging.Formatter:
    def redacted(logger: object, method: str, event: Event) -> Event:
        event["event"] = redact(_APPENDED.sub("", str(event["event"])), secrets)[:1000]
        return event

    return structlog.stdlib.ProcessorFormatter(
        foreign_pre_chain=[
            structlog.stdlib.add_log_level,
            structlog.stdlib.add_logger_name,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.stdlib.ExtraAdder(EXTRAS),
            _with_context,
            _with_error,
            redacted,
        ],
        processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, structlog.processors.JSONRenderer()],
    )


def _with_context(logger: object, method: str, event: Event) -> Event:
    record = event["_record"]
    context = getattr(record, "temporal_activity", None) or getattr(record, "temporal_workflow", None) or {}
    event.update({ours: context[theirs] for theirs, ours in _CONTEXT.items() if theirs in context})
    return event


def _with_error(logger: object, method: str, event: Event) -> Event:
    event.pop("stack_info", None)
    _, error, _ = event.pop("exc_info", None) or (None, None, None)
    if error:
        event["error"] = (isinstance(error, ApplicationError) and error.type) or type(error).__name__
        # A step's fault is raised anew, redacted. The first one knows where it happened.
        frames = traceback.extract_tb((error.__context__ or error).__traceback__)
        event["at"] = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames[-5:]]
    return event
