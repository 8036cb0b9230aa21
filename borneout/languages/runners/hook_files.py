"""The hooks, laid out for one check and mounted into its sandbox.

Hooks find everything at fixed paths, so a wrapper that clears the environment loses no report.
"""

import compileall
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from borneout.languages.python.interpreters import installed_sites
from borneout.sandbox.sandbox import Bind, Blank, Overlay, Sandbox
from borneout.system.folders import PRIVATE

HOOKS_INSIDE = PRIVATE / "runners"
HOOKS = Path(__file__).parent / "hooks"
PTH = (
    f"import os, sys; p = '{HOOKS_INSIDE}/python'; sys.hexversion >= 0x03080000 and os.path.isdir(p) and "
    "(sys.path.insert(0, p), __import__('_borneout.startup'), sys.path.remove(p))\n"
)


def with_hooks(sandbox: Sandbox, scratch: Path, script: str, narrowing: Mapping[str, Sequence[str]]) -> Sandbox:
    """`sandbox` with the hooks and `HOOKS_INSIDE/check.sh`. What they report lands in `scratch/reports`."""
    hooks = scratch / "kit"
    for folder in ("bin", "javascript", "only", "python/_borneout", "reports", "running", "shims", "site"):
        (hooks / folder).mkdir(parents=True)
    for path, content in _copied().items():
        (hooks / path).write_bytes(content)
        (hooks / path).chmod(0o700)
    texts = {"check.sh": script, "root": f"{sandbox.root}\n", "site/borneout.pth": PTH}
    texts |= {f"only/{name}": "".join(f"{line}\n" for line in lines) for name, lines in narrowing.items() if lines}
    for name, text in texts.items():
        (hooks / name).write_text(text, encoding="utf-8", errors="surrogateescape")
    (scratch / "reports").mkdir()
    return sandbox.plus(
        Bind(hooks, HOOKS_INSIDE),
        Bind(HOOKS / "javascript", HOOKS_INSIDE / "javascript"),
        Bind(_compiled(HOOKS / "python"), HOOKS_INSIDE / "python/_borneout"),
        Bind(scratch / "reports", HOOKS_INSIDE / "reports", writable=True),
        Blank(HOOKS_INSIDE / "bin"),
        Blank(HOOKS_INSIDE / "running"),
        *(Overlay((site, hooks / "site"), site) for site in installed_sites(sandbox)),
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
