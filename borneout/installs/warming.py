"""Warm build caches. Views discard their writes, so with a cold one every check would compile everything.

Their layers are made from the toolchain's own library and from the base's code, never from the agent's.
"""

import os
from dataclasses import replace
from pathlib import Path

from borneout.context.run import RunContext
from borneout.installs.layers import digest_of
from borneout.languages.protocol import WarmCache
from borneout.languages.registry import LANGUAGES
from borneout.repository.repository import Entry
from borneout.sandbox.extras import Extras
from borneout.sandbox.mounts import writable_layer
from borneout.system.folders import rename_unless_there
from borneout.system.scratch import scratch_folder
from borneout.system.threads import in_thread


async def warmed(context: RunContext, extras: Extras) -> Extras:
    files = await in_thread(context.repository.files, context.views.base_tree)
    for language in LANGUAGES:
        if warm := language.warm_cache(files.paths, context.views.machine.env):
            extras = await _with_cache(context, extras, warm, files.entries.get(warm.lock))
    return extras


async def _with_cache(context: RunContext, extras: Extras, warm: WarmCache, lock: Entry | None) -> Extras:
    cache, home = warm.folder, context.views.machine.env["HOME"]
    if not (cache.is_absolute() and (cache.parent.is_dir() or cache.is_relative_to(home))):
        return extras
    steps = [(context.worker.home / "toolchains" / f"warm-{digest_of(warm.toolchain)}", warm.for_library)]
    if lock:
        name = f"warm-{digest_of([warm.toolchain, lock])}"
        steps.append((context.repository.folder / "installs" / name, warm.for_base))
    (empty := context.worker.home / "toolchains" / "empty").mkdir(parents=True, exist_ok=True)
    layers: tuple[Path, ...] = (cache if cache.is_dir() else empty,)
    for folder, script in steps:
        if not folder.exists():
            await _fill(context, replace(extras, folders={cache: layers, **extras.folders}), script, folder)
        os.utime(folder)
        layers += (folder,)
    return replace(extras, folders={**extras.folders, cache: layers})


async def _fill(context: RunContext, extras: Extras, script: str, folder: Path) -> None:
    """Keep what `script` writes to the first of `extras`' folders. What it compiled before failing is as good."""
    with scratch_folder(context.worker.home) as scratch:
        writable_layer(scratch / "root")
        async with context.views.disposable(context.views.base_tree, extras, kept=scratch) as view:
            await view.sandbox.run(["bash", "-c", script], limit=context.policy.check_timeout)
        folder.parent.mkdir(parents=True, exist_ok=True)
        rename_unless_there(scratch / "0" / "upper", folder)
