"""Installing dependencies in a layer of the controller's own, so that no check runs in an environment the agent made.

The base is installed when it has no environment to borrow; the result, when it changes what it declares. A layer is
kept between runs under a digest of its inputs.
"""

import hashlib
import json
import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from borneout.acceptance.ledger import Check
from borneout.acceptance.outcomes import Passed
from borneout.acceptance.reasons import CannotJudge
from borneout.checks.change import Change
from borneout.checks.warming import warmed
from borneout.context.run import RunContext
from borneout.languages.projects.dependencies import inputs, usual_installs
from borneout.repository.repository import TreeFiles
from borneout.sandbox.caches import cache_layers
from borneout.sandbox.extras import Extras
from borneout.sandbox.mounts import writable_layer
from borneout.shell.reader import named_scripts
from borneout.system.folders import rename_unless_there
from borneout.system.scratch import remove, scratch_folder
from borneout.system.threads import in_thread


class InstallFailed(CannotJudge):
    def __init__(self, log: str) -> None:
        super().__init__("setup_failed", "The dependencies could not be installed.", log)


async def base_environment(context: RunContext, *, agent_installed: bool = False) -> Extras:
    """With `agent_installed`, the agent found no environment and made its own, so the checks need one too."""

    async def make() -> Extras:
        return await warmed(context, await _base_dependencies(context, agent_installed))

    return await context.once(("environment", agent_installed), make)


async def _base_dependencies(context: RunContext, agent_installed: bool) -> Extras:
    checkout = await in_thread(lambda: context.views.extras)
    lacking = context.policy.setup and not checkout.dependency_folders(context.root)
    if not (lacking or agent_installed):
        return checkout
    files, setup = context.repository.files(context.views.base_tree), context.policy.setup
    read = [*inputs(files), *(named_scripts(setup, root=str(context.root)) if setup else ())]
    facts = [(path, files.entries.get(path)) for path in read]
    return await _installed(context, context.views.base_tree, checkout, _script(context, files, None), facts)


async def result_environment(context: RunContext, change: Change, base: Extras) -> Extras:
    if not change.dependencies:
        return base
    # On the base's harness, so that the agent's install hooks do not run.
    files = await in_thread(context.repository.files, change.with_base_tests)
    return await _installed(
        context, change.with_base_tests, base, _script(context, files, change.paths), change.with_base_tests
    )


def _script(context: RunContext, files: TreeFiles, changed: Sequence[str] | None) -> str:
    return context.policy.setup or " && ".join(map(_line, usual_installs(files, changed)))


def _line(check: Check) -> str:
    assigned = [f"{name}={value}" for name, value in check.variables.items()]
    return f"(cd {shlex.quote(f'./{check.cwd}')} && {shlex.join(['env', *assigned, *check.argv])})"


async def _installed(context: RunContext, tree: str, below: Extras, script: str, facts: object) -> Extras:
    if not script:
        return below
    stamps = [(str(target), _stamp(layers[0])) for target, layers in below.folders.items()]
    digest = json.dumps([script, facts, below.key, stamps, context.views.machine.env["PATH"]])
    folder = context.repository.folder / "installs" / hashlib.sha256(digest.encode()).hexdigest()[:24]
    # Package managers download into their caches, and Go and Rust build from there.
    layered = replace(below, folders={**cache_layers(context.worker.environ, folder.parent / "empty"), **below.folders})

    async def install() -> Extras:
        if not folder.exists():
            (folder.parent / "empty").mkdir(parents=True, exist_ok=True)
            await _install(context, tree, layered, script, folder)
        os.utime(folder)
        return await in_thread(_extras_of, folder, layered, context.root, context.repository.files(tree))

    return await context.once(folder, install)


async def _install(context: RunContext, tree: str, below: Extras, script: str, folder: Path) -> None:
    with scratch_folder(context.worker.home) as scratch:
        writable_layer(scratch / "kept" / "root")
        async with context.views.disposable(tree, below, kept=scratch / "kept") as view:
            sandbox = replace(view.sandbox, network="host" if context.policy.network else "internet")
            done = await sandbox.plus(env={"CI": "1"}).run(["bash", "-c", script], limit=context.policy.check_timeout)
        if not isinstance(done.outcome, Passed):
            raise InstallFailed(done.output)
        for work in scratch.glob("kept/*/work"):
            remove(work)
        rename_unless_there(scratch / "kept", folder)


def _extras_of(folder: Path, below: Extras, root: Path, files: TreeFiles) -> Extras:
    folders, added = dict(below.folders), dict(below.files)
    for number, (target, layers) in enumerate(below.folders.items()):
        if (upper := folder / str(number) / "upper").is_dir():
            folders[target] = (*layers, upper)
    tracked = {str(parent) for path in files.paths for parent in Path(path).parents}
    for path, source in _untracked(folder / "root" / "upper", "", tracked):
        if source.is_dir() and not source.is_symlink():
            folders.setdefault(root / path, (source,))
        elif path not in files.paths:
            added[path] = source
    return Extras(folder.name, folders, added)


def _untracked(folder: Path, prefix: str, tracked: set[str]) -> Iterator[tuple[str, Path]]:
    for entry in folder.iterdir():
        path = prefix + entry.name
        if path in tracked and entry.is_dir() and not entry.is_symlink():
            yield from _untracked(entry, f"{path}/", tracked)
        elif entry.name not in (".git", "__pycache__"):
            yield path, entry


def _stamp(folder: Path) -> int:
    """Changes when the user installs into their own environment."""
    return max(
        (path.stat().st_mtime_ns for path in (folder, *folder.glob("lib/*/site-packages")) if path.exists()), default=0
    )
