"""Where compilers and package managers keep what they can make again. Sandboxes read it, and write to a layer.

Each cache is named, since ~/.cache and ~/go also hold other checkouts.
"""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

IN_THE_CACHE_FOLDER = """
    pip uv pypoetry pipenv pdm hatch pre-commit go-build golangci-lint node node-gyp yarn pnpm deno prisma ms-playwright
    Cypress puppeteer ccache sccache zig composer coursier
""".split()  # noqa: SIM905
IN_THE_HOME = """
    .npm .bun .yarn/berry .cargo .m2/repository .m2/wrapper .nuget/packages .ivy2/cache
""".split()  # noqa: SIM905
IN_THE_DATA_FOLDER = ("pnpm", "uv/python")
IN_GRADLES_HOME = ("caches", "wrapper", "jdks")
IN_GOPATH = ("pkg", "bin")
VARIABLES = ("CARGO_HOME", "GOMODCACHE", "GOCACHE", "UV_CACHE_DIR", "PIP_CACHE_DIR", "PLAYWRIGHT_BROWSERS_PATH")


def caches(environ: Mapping[str, str]) -> list[Path]:
    """The caches that exist, spelt as their tools look for them."""
    environ = _with_go_settings(environ)
    paths = [folder / name for folder, names in _cache_folders(environ).items() for name in names]
    paths += [Path(environ[name]) for name in VARIABLES if os.path.isabs(environ.get(name, ""))]
    return sorted({path for path in paths if os.path.isdir(path)})


def cache_layers(environ: Mapping[str, str], empty: Path) -> dict[Path, tuple[Path, ...]]:
    """The layers of each folder in which an install's downloads are to be kept. `empty` is an empty folder."""
    home = home_of(environ)
    around = [*_cache_folders(_with_go_settings(environ)), home / ".cargo", home / ".m2"]
    # An empty layer hides the rest of its folder. A missing folder can be made only in the sandbox's own home.
    fresh = {path.resolve() for path in around if not path.is_symlink()} - {home, *home.parents}
    fresh = {path for path in fresh if path.is_relative_to(home) or (path.is_dir() and not (path / "lib").exists())}
    existing = {path.resolve() for path in caches(environ)}
    layers: dict[Path, tuple[Path, ...]] = dict.fromkeys(sorted(fresh), (empty,))
    return layers | {path: (path,) for path in sorted(existing) if existing.isdisjoint(path.parents)}


def home_of(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("HOME") or Path.home()).resolve()


def folder_named(environ: Mapping[str, str], variable: str, default: str) -> Path:
    """The folder that a variable names, else `default` in the home folder."""
    named = environ.get(variable, "").partition(os.pathsep)[0]
    return Path(named) if os.path.isabs(named) else home_of(environ) / default


def _cache_folders(environ: Mapping[str, str]) -> dict[Path, list[str]]:
    """From each folder that holds caches among other things, to the names of those caches."""
    folders = {home_of(environ): [*IN_THE_HOME]}
    for variable, default, names in (
        ("XDG_CACHE_HOME", ".cache", IN_THE_CACHE_FOLDER),
        ("XDG_DATA_HOME", ".local/share", IN_THE_DATA_FOLDER),
        ("GRADLE_USER_HOME", ".gradle", IN_GRADLES_HOME),
        ("GOPATH", "go", IN_GOPATH),
    ):
        folders.setdefault(folder_named(environ, variable, default), []).extend(names)
    return folders


def _with_go_settings(environ: Mapping[str, str]) -> Mapping[str, str]:
    """`go env -w` keeps variables in a file."""
    with suppress(OSError):
        saved = (home_of(environ) / ".config/go/env").read_text(errors="replace")
        return {**dict(re.findall(r"^(GO\w+)=(.*)$", saved, re.MULTILINE)), **environ}
    return environ
