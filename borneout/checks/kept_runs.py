"""The green runs of a base's suite, kept on this machine for later tasks on the same base.

A failure on the base excuses or proves something, so it is never kept: each task must see it for itself.
Nor is a run with the caller's home, since no key could cover all that is in there.
"""

import hashlib
import json
import os
import time
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from uuid import uuid4

from borneout.acceptance.records.runs import CheckRun
from borneout.context.run import RunContext
from borneout.sandbox.extras import Extras

KEPT_SECONDS = 6 * 3600
"""The key cannot cover the date, or every file of the machine."""


def kept_run(context: RunContext, job_key: str, extras: Extras) -> CheckRun | None:
    file = _file(context, job_key, extras)
    with suppress(OSError, ValueError):  # it was never made, or has been collected
        if time.time() - file.stat().st_mtime < KEPT_SECONDS:
            return CheckRun.model_validate_json(file.read_bytes())
    return None


def keep_run(context: RunContext, job_key: str, extras: Extras, run: CheckRun) -> None:
    """Keep a run without its log, unless it failed or could reach something outside its sandbox."""
    if not run.is_green or context.policy.network or context.policy.ports:
        return
    file = _file(context, job_key, extras)
    draft = file.with_name(uuid4().hex)
    with suppress(OSError):  # it only saves time
        file.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(run.model_copy(update={"log": ""}).model_dump_json())
        draft.replace(file)


def _file(context: RunContext, job_key: str, extras: Extras) -> Path:
    """Return the run's place among the installs, where unused ones are collected. Its name covers all its inputs."""
    variables = context.activated(context.views.machine, extras).env
    layers = [layer for layers in extras.folders.values() for layer in layers]
    programs = [Path(folder) for folder in variables["PATH"].split(os.pathsep) if folder]
    packages = [found for top in (*layers, *(one.parent for one in programs)) for found in top.glob("lib/*/*-packages")]
    stamps = [(str(path), _stamp(path)) for path in (*layers, *extras.files.values(), *programs, *packages)]
    keys = {"services", "ports", "network", "junit", "readable", "limits", "prepare"}
    policy = context.policy.model_dump(include=keys)
    facts = [version("borneout"), job_key, sorted(variables.items()), policy, stamps]
    digest = hashlib.sha256(json.dumps(facts).encode()).hexdigest()
    return context.repository.folder / "installs" / f"run-{digest[:32]}" / "run.json"


def _stamp(path: Path) -> int | None:
    """Return a number that changes when a file is written, or when a package is installed into a folder."""
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return None
