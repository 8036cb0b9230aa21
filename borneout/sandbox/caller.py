"""A sandbox that is as like the caller's own shell as is safe, to find out what a test lacks in the usual one.

It has the caller's variables and home folder. It has no network and keeps no write. The folders of the home are
overlays, through which no socket can be reached.
"""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from borneout.repository.git import LOCATING
from borneout.sandbox.mounts import Link, Mask, Mount, Overlay, Shown
from borneout.sandbox.sandbox import Sandbox
from borneout.sandbox.volumes import folders_above_mounts

PLACES_OF_THE_SHELL = ("PWD", "OLDPWD", "TMPDIR", "TMP", "TEMP", *LOCATING)
"""A sandbox has its own working folder, temporary folder and `.git`."""


def as_caller(usual: Sandbox, variables: Mapping[str, str], hidden: Collection[Path]) -> Sandbox:
    """Open the home folder to the `usual` sandbox, but for the `hidden` paths, and add `variables` to its own."""
    env = {name: value for name, value in variables.items() if name not in PLACES_OF_THE_SHELL}
    sandbox = replace(usual, env={**env, **usual.env}, network="none")
    home = Path(usual.env["HOME"])
    if home == home.parent or not home.is_dir():
        return sandbox
    hidden = {Path(os.path.realpath(path)) for path in hidden}
    hidden = {path for path in hidden if path.is_relative_to(home) and path != home}
    # The kernel takes no folder as a layer that holds another mount, or the overlay's own writes.
    unlayered = folders_above_mounts().union(usual.state.parents if usual.state else ())
    mounts = (
        *(mount for mount in usual.mounts if home not in mount.target.parents),
        *_entries(home, unlayered, hidden),
        *(Mask(path) for path in hidden if not path.is_relative_to(usual.root)),
    )
    return replace(sandbox, mounts=mounts)


def _entries(folder: Path, unlayered: Collection[Path], hidden: Collection[Path]) -> Iterator[Mount]:
    for path in sorted(set(folder.glob("*")).difference(hidden)):
        if path.is_symlink():
            yield Link(os.readlink(path), path)
        elif os.path.isfile(path):
            yield Shown(path)
        elif path in unlayered:
            yield from _entries(path, unlayered, hidden)
        elif os.path.isdir(path) and os.access(path, os.R_OK | os.X_OK):
            yield Overlay((path,), path, optional=True)
