"""Finding the Pythons that a check may start, and reading their command lines."""

import compileall
import os
import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path

from borneout.languages.projects.trees import folder_of
from borneout.languages.runners.protocol import HOOKS_INSIDE
from borneout.languages.runners.report import ViewedTree
from borneout.sandbox.sandbox import Bind, Mount, Overlay, Sandbox

PYTHON = re.compile(r"(python|pypy)[\d.]*t?")
MANIFESTS = ("pyproject.toml", "setup.py", "requirements.txt", "tox.ini")
SITES = ("python3*/site-packages", "python3/dist-packages")
STARTUP_LINE = (
    f"import os, sys; p = '{HOOKS_INSIDE}/python'; sys.hexversion >= 0x03080000 and os.path.isdir(p) and "
    "(sys.path.insert(0, p), __import__('_borneout.startup'), sys.path.remove(p))\n"
)


def module_arguments(argv: Sequence[str], module: str) -> Sequence[str] | None:
    """Return what follows `python -m module`."""
    if not PYTHON.fullmatch(os.path.basename(argv[0])):
        return None
    index = 1
    while index < len(argv) and argv[index].startswith("-") and argv[index] not in ("-", "-c"):
        if flag := re.fullmatch(r"-[bBdEIOPqsSuv]*m(.*)", argv[index]):
            named = [flag[1], *argv[index + 1 :]] if flag[1] else list(argv[index + 1 :])
            return named[1:] if named[:1] == [module] else None
        index += 2 if argv[index] in ("-W", "-X") else 1
    return None


def startup_mounts(sandbox: Sandbox, copy: Path) -> list[Mount]:
    """Return the mounts that make each Python on the worker's PATH start the hooks, whatever PYTHONPATH says."""
    (copy / "site").mkdir()
    (copy / "site/borneout.pth").write_text(STARTUP_LINE)
    sites = [Overlay((site, copy / "site"), site) for site in installed_sites(sandbox)]
    return [Bind(_compiled_hooks(), HOOKS_INSIDE / "python/_borneout"), *sites]


@cache
def _compiled_hooks() -> Path:
    """Compile the hooks, so that a check whose Python is the worker's version does not do so each time."""
    folder = Path(__file__).parent / "hooks/_borneout"
    compileall.compile_dir(folder, quiet=2)
    return folder


def installed_sites(sandbox: Sandbox) -> list[Path]:
    """Return the site-packages of each Python on the worker's PATH, also behind the shims of pyenv, asdf and mise."""
    libraries = filter(os.path.isdir, {f"{prefix}/lib" for prefix in _prefixes(sandbox)})
    sites = {site for library in libraries for site in _sites_in(library, os.stat(library).st_mtime_ns)}
    return sorted(
        site for site in sites if os.access(site, os.R_OK | os.X_OK) and not site.is_relative_to(sandbox.root)
    )


@lru_cache(maxsize=256)
def _sites_in(library: str, stamp: int) -> list[Path]:
    """List the sites anew only when a Python is added, since the folder may hold thousands of files."""
    return [site.resolve() for pattern in SITES for site in Path(library).glob(pattern)]


def project_folders(tree: ViewedTree, cwd: str) -> list[str]:
    """Return where the repository may keep a virtual environment.

    Those are ignored files, which only the sandbox sees.
    """
    folders = sorted(set(map(folder_of, tree.named(MANIFESTS))), key=lambda folder: (len(folder), folder))
    nearest = (cwd, *map(str, Path(cwd).parents))
    return list(dict.fromkeys(str(tree.root / folder) for folder in (*nearest, *folders[:200])))


def _prefixes(sandbox: Sandbox) -> Iterator[Path]:
    for folder in map(Path, sandbox.env.get("PATH", "").split(os.pathsep)):
        if not folder.is_absolute() or folder.is_relative_to(sandbox.root) or not os.path.exists(folder / "python3"):
            continue
        yield folder.parent
        if folder.name == "shims":
            yield from folder.parent.glob("versions/*")
            yield from folder.parent.glob("installs/python/*")
