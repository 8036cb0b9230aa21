"""The hooks, laid out for one check and mounted into its sandbox.

Hooks find everything at fixed paths, so a wrapper that clears the environment loses no report.
"""

import shutil
from collections.abc import Mapping, Sequence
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
    shutil.copytree(HOOKS, kit, ignore=shutil.ignore_patterns("__pycache__", "*.py"), copy_function=_copy_runnable)
    for folder in ("bin", "only", "python/_borneout", "reports", "running", "site"):
        (kit / folder).mkdir(parents=True, exist_ok=True)
    for module in (HOOKS / "python").glob("*.py"):
        shutil.copyfile(
            module, kit / ("python" if module.stem == "sitecustomize" else "python/_borneout") / module.name
        )
    texts = {"check.sh": script, "root": f"{sandbox.root}\n", "site/borneout.pth": PTH}
    texts |= {f"only/{name}": "".join(f"{line}\n" for line in lines) for name, lines in narrowing.items() if lines}
    for name, text in texts.items():
        (kit / name).write_text(text, encoding="utf-8", errors="surrogateescape")
    (scratch / "reports").mkdir()
    return sandbox.plus(
        Bind(kit, KIT),
        Bind(scratch / "reports", KIT / "reports", writable=True),
        Blank(KIT / "bin"),
        Blank(KIT / "running"),
        *(Overlay((site, kit / "site"), site) for site in installed_sites(sandbox)),
    )


def _copy_runnable(source: str, target: str) -> None:
    """An installed package's data files have no execute bit."""
    Path(shutil.copyfile(source, target)).chmod(0o700)
