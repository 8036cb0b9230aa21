"""Running installs in a sandbox, and keeping what they wrote as a layer over an environment.

The layer is the controller's own, so no check runs in an environment that the agent made. It is kept between runs
under a digest of its inputs.
"""

import asyncio
import hashlib
import json
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from borneout.acceptance.records.outcomes import Passed
from borneout.context.run import RunContext
from borneout.installs.dependencies import Project
from borneout.installs.projects import is_installed_outside
from borneout.languages.registry import installer_of
from borneout.sandbox.caches import cache_layers
from borneout.sandbox.extras import Extras
from borneout.sandbox.mounts import writable_layer
from borneout.sandbox.sandbox import Finished
from borneout.system.folders import remove, rename_unless_there
from borneout.system.scratch import scratch_folder
from borneout.system.threads import in_thread

INSTALLED = "installed.json"
"""The file in a layer that names the projects whose install passed."""
FILE_CLOCK_LAG = 0.02
"""The times of files come from a coarser clock, which is up to this many seconds behind."""


@dataclass(frozen=True)
class Installed:
    extras: Extras
    failures: dict[str, Finished]
    """By project."""


async def install(
    context: RunContext, below: Extras, tree: str, projects: Sequence[Project], *, afresh: str = ""
) -> Installed:
    """Install `projects`, as `tree` has them, over `below`. A new word for `afresh` keeps any layer from being reused.

    A failure is never kept. Where a kept layer lacks some of the projects, those alone are tried again over it.
    """
    failures: dict[str, Finished] = {}
    while due := [project for project in projects if project.name not in failures]:
        with_caches, folder = await in_thread(_place, context, below, tree, due, afresh)
        async with context.lock(folder):
            failures |= {} if folder.exists() else await _make(context, with_caches, tree, due, folder)
        if not folder.exists():
            break
        os.utime(folder)
        below = await in_thread(_extras_of, context, folder, with_caches, tree)
        installed = json.loads((folder / INSTALLED).read_text())
        projects = [project for project in due if project.name not in installed]
    return Installed(below, failures)


def digest_of(facts: object) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:24]


def _place(context: RunContext, below: Extras, tree: str, due: Sequence[Project], afresh: str) -> tuple[Extras, Path]:
    """Return `below` with the caches that package managers download into, and the folder of the layer over it."""
    layers = context.repository.folder / "installs"
    (layers / "empty").mkdir(parents=True, exist_ok=True)
    caches = cache_layers(context.worker.environ, layers / "empty")
    stamps = [(str(target), _stamp(found[0])) for target, found in below.folders.items() if target not in caches]
    below = replace(below, folders={**caches, **below.folders})
    machine = [context.views.machine.env["PATH"], context.policy.env, *map(str, below.folders)]
    machine += [context.worker.image.id] if context.worker.image else []
    entries = context.repository.files(tree).entries
    inputs = [
        [one.install.script, sorted(map(repr, one.needs)), [(path, entries.get(path)) for path in one.inputs]]
        for one in due
    ]
    submodules = [(path, entries.get(path)) for path in context.views.submodules]
    # What the base's code made is never taken from a layer that the work's code made.
    is_base = tree == context.views.base_tree
    return below, layers / digest_of([inputs, submodules, is_base, below.key, stamps, machine, afresh])


async def _make(
    context: RunContext, below: Extras, tree: str, due: Sequence[Project], folder: Path
) -> dict[str, Finished]:
    """Run each install, and return the failures. The layer is kept if any passed."""
    failures: dict[str, Finished] = {}
    day = await in_thread(context.repository.day_of_head)
    await _until_the_next_second()
    with scratch_folder(context.worker.home) as scratch:
        writable_layer(scratch / "kept" / "root")
        async with context.views.disposable(tree, below, kept=scratch / "kept") as view:
            env = context.activated(view.sandbox, below).env
            sandbox = replace(view.sandbox, env=env, network="host" if context.policy.network else "internet")
            for project in due:
                argv = ["bash", "-c", project.install.script]
                outside = await in_thread(is_installed_outside, context, project)
                equipped = sandbox.plus(env={"INSTALLED_OUTSIDE": "1" if outside else "", "BASE_DATE": day})
                done = await equipped.run(argv, cwd=project.install.folder, limit=context.policy.check_timeout)
                failures |= {} if isinstance(done.outcome, Passed) else {project.name: done}
        if installed := [project.name for project in due if project.name not in failures]:
            for work in scratch.glob("kept/*/work"):
                remove(work)
            (scratch / "kept" / INSTALLED).write_text(json.dumps(installed))
            rename_unless_there(scratch / "kept", folder)
    return failures


async def _until_the_next_second() -> None:
    """Python keeps a file's old bytecode if the new file has the same size and was written in the same second."""
    await asyncio.sleep(1 + FILE_CLOCK_LAG - time.time() % 1)


def _extras_of(context: RunContext, folder: Path, below: Extras, tree: str) -> Extras:
    paths = context.repository.files(tree).paths
    folders = dict(below.folders)
    files = dict(below.files)
    for number, (target, layers) in enumerate(below.folders.items()):
        if (upper := folder / str(number) / "upper").is_dir() and any(upper.iterdir()):
            folders[target] = (*layers, upper)
    tracked = {str(parent) for path in paths for parent in Path(path).parents}
    for path, source in _untracked(folder / "root" / "upper", "", tracked):
        # No extra file can become part of a result, and the work may be meant to add this lock file.
        is_a_new_lock = installer_of(path) is not None and path not in below.files
        if source.is_dir() and not source.is_symlink():
            folders.setdefault(context.root / path, (source,))
        elif path not in paths and not is_a_new_lock:
            files[path] = source
    return Extras(folder.name, folders, files)


def _untracked(folder: Path, prefix: str, tracked: set[str]) -> Iterator[tuple[str, Path]]:
    for entry in sorted(folder.iterdir()):
        path = prefix + entry.name
        if path in tracked and entry.is_dir() and not entry.is_symlink():
            yield from _untracked(entry, f"{path}/", tracked)
        elif entry.name not in (".git", "__pycache__"):
            yield path, entry


def _stamp(folder: Path) -> int:
    """Return a time that changes when the user installs into their own environment."""
    return max(
        (path.stat().st_mtime_ns for path in (folder, *folder.glob("lib/*/site-packages")) if path.exists()), default=0
    )
