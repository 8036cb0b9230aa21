"""The hooks, laid out for one check and mounted into its sandbox.

Hooks find everything at fixed paths, so a wrapper that clears the environment loses no report.
"""

import compileall
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from borneout.activities.runners.interpreters import installed_sites
from borneout.activities.workspace.sandbox import PRIVATE, Bind, Blank, Overlay, Sandbox

KIT = PRIVATE / "runners"
HOOKS = Path(__file__).parent / "hooks"
PTH = (
    f"import os, sys; p = '{KIT}/python'; sys.hexversion >= 0x03080000 and os.path.isdir(p) and "
    "(sys.path.insert(0, p), __import__('_borneout.startup'), sys.path.remove(p))\n"
)


def equip(sandbox: Sandbox, scratch: Path, script: str, narrowing: Mapping[str, Sequence[str]]) -> Sandbox:
    """`sandbox` with the hooks and `KIT/check.sh`. What they report lands in `scratch/reports`."""
    kit = scratch / "kit"
    for folder in ("bin", "javascript", "only", "python/_borneout", "reports", "running", "shims", "site"):
        (kit / folder).mkdir(parents=True)
    for path, content in _copied().items():
        (kit / path).write_bytes(content)
        (kit / path).chmod(0o700)
    texts = {"check.sh": script, "root": f"{sandbox.root}\n", "site/borneout.pth": PTH}
    texts |= {f"only/{name}": "".join(f"{line}\n" for line in lines) for name, lines in narrowing.items() if lines}
    for name, text in texts.items():
        (kit / name).write_text(text, encoding="utf-8", errors="surrogateescape")
    (scratch / "reports").mkdir()
    return sandbox.plus(
        Bind(kit, KIT),
        Bind(HOOKS / "javascript", KIT / "javascript"),
        Bind(_compiled(HOOKS / "python"), KIT / "python/_borneout"),
        Bind(scratch / "reports", KIT / "reports", writable=True),
        Blank(KIT / "bin"),
        Blank(KIT / "running"),
        *(Overlay((site, kit / "site"), site) for site in installed_sites(sandbox)),
    )


@cache
def _copied() -> dict[Path, bytes]:
    """Scripts are not mounted where they are, since an installed package's data files have no execute bit."""
    files = (*HOOKS.glob("*.sh"), *HOOKS.glob("shims/*.sh"), HOOKS / "python/sitecustomize.py")
    return {file.relative_to(HOOKS): file.read_bytes() for file in files}


@cache
def _compiled(folder: Path) -> Path:
    """So that a check whose Python is the worker's version does not compile the hooks each time."""
    compileall.compile_dir(folder, quiet=2)
    return folder
