"""Loading all that a command would, and noticing when it is out of date.

Nothing here may start a thread or open a connection, since neither survives a fork.
"""

import gc
import os
import pkgutil
import sys
from collections.abc import Iterator
from importlib import import_module

from pydantic import BaseModel

import borneout

LEFT_OUT = (
    "borneout.activities.runners.hooks",  # they run in sandboxes
    "borneout.cli.mcp.",
    "borneout.cli.resident.__main__",
    # With OpenTelemetry loaded, a command would take it for a program that has a provider of its own.
    "borneout.client.providers",
    "borneout.client.tracing",
    "borneout.worker.fleet",
    "borneout.worker.logs",
    "borneout.worker.plugin",
)
LOADED_LATE = ("anyio._backends._asyncio", "encodings.idna", "httpcore", "rich.progress")
"""By libraries, on first use."""


def load() -> None:
    for module in pkgutil.walk_packages(borneout.__path__, "borneout."):
        if not module.name.startswith(LEFT_OUT):
            import_module(module.name)
    for name in LOADED_LATE:
        import_module(name)
    for model in list(_models(BaseModel)):
        model.model_rebuild()
    gc.collect()
    gc.freeze()  # so that a copy's collector leaves the shared pages alone


def sources() -> list[str]:
    """borneout's own files, and the folders that packages are installed into."""
    own = (module for name, module in sys.modules.items() if name.partition(".")[0] == "borneout")
    return [sys.executable, *filter(os.path.isdir, sys.path), *filter(None, (module.__file__ for module in own))]


def stamps(paths: list[str]) -> list[tuple[int, int]] | None:
    try:
        return [(facts.st_ino, facts.st_mtime_ns) for facts in map(os.stat, paths)]
    except OSError:
        return None


def _models(base: type[BaseModel]) -> Iterator[type[BaseModel]]:
    for model in base.__subclasses__():
        if model.__module__.startswith("borneout."):
            yield model
        yield from _models(model)
