"""The folders that the programs on PATH need in order to run."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from borneout.sandbox.caches import folder_named, home_of
from borneout.system.folders import entries_of

IN_THE_HOME = """
    .pyenv .rustup .nvm .volta .asdf .sdkman .rbenv .local/lib .local/pipx .conda/envs .tool-versions
    .python-version .nvmrc .m2/toolchains.xml .config/nvm .config/fontconfig .fonts
""".split()  # noqa: SIM905
IN_THE_DATA_FOLDER = ("uv/tools", "mise", "fnm", "pipx", "virtualenvs", "hatch", "gem", "fonts")
VARIABLES = re.compile(
    r"LD_LIBRARY_PATH|PKG_CONFIG_PATH|SSL_CERT_(FILE|DIR)|\w+_CA_BUNDLE|NODE_EXTRA_CA_CERTS|PIP_CERT|GIT_SSL_CAINFO"
    r"|VIRTUAL_ENV|CONDA_PREFIX|MAMBA_ROOT_PREFIX|PYENV_ROOT|UV_PYTHON_INSTALL_DIR|NVM_DIR|PNPM_HOME|BUN_INSTALL"
    r"|VOLTA_HOME|(ASDF|MISE)_DATA_DIR|(JAVA|MAVEN|GRADLE|RUSTUP)_HOME|GOROOT|CC|CXX"
)
"""Each of these names a part of a toolchain. A sandbox gets the variable, and sees what it names."""
PROGRAM_FOLDERS = ("bin", "sbin", "shims", "condabin")
SIGNS_OF_AN_ENVIRONMENT = ("conda-meta", "pyvenv.cfg")
SIGNS_OF_AN_INSTALLATION = ("lib", "libexec", "versions", "installs", *SIGNS_OF_AN_ENVIRONMENT)
BESIDE_THE_VERSIONS = ("version", "plugins", *PROGRAM_FOLDERS)
PACKAGED = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")
"""The system's own packages link to nothing that is hidden."""


def toolchains(environ: Mapping[str, str], environments: Collection[Path]) -> set[Path]:
    """The toolchains that the variables name, and the interpreters behind the project's own `environments`."""
    home, data = home_of(environ), folder_named(environ, "XDG_DATA_HOME", ".local/share")
    paths = {*(home / name for name in IN_THE_HOME), *(data / name for name in IN_THE_DATA_FOLDER)}
    paths |= {path for name in environ if VARIABLES.fullmatch(name) for path in _listed(environ[name])}
    paths.update(Path(os.path.realpath(environment)) for environment in environments)
    folders = {*_listed(environ.get("PATH", "")), *(environment / "bin" for environment in environments)}
    for folder in (folder for folder in folders if str(folder) not in PACKAGED):
        links_out = [Path(e.path) for e in entries_of(folder) if e.is_symlink() and "/" in os.readlink(e)]
        paths |= {folder, *links_out, *_installation(folder, home, is_linked=False)}
        for linked in {Path(os.path.realpath(link)).parent for link in links_out}:
            paths.update(_installation(linked, home, is_linked=True))
    return {path for path in paths if os.path.exists(path)}


def loose_program_folders(environ: Mapping[str, str]) -> set[Path]:
    """The folders on PATH that belong to no installation, such as `~/bin`."""
    folders = _listed(environ.get("PATH", ""))
    return {folder for folder in folders if not any(_installation(folder, home_of(environ), is_linked=False))}


def _installation(folder: Path, home: Path, *, is_linked: bool) -> Iterator[Path]:
    """The installation that a folder of programs belongs to. For a virtual environment, its Python's too.

    A checkout is none. It shows its libraries if its own folder is on PATH, and nothing for a link into it.
    """
    prefix = folder.parent
    if "node_modules" in folder.parts:
        yield Path(*folder.parts[: folder.parts.index("node_modules") + 1])
    if folder.name not in PROGRAM_FOLDERS or prefix.name == ".local":
        return
    parts = [prefix / name for name in SIGNS_OF_AN_INSTALLATION if os.path.exists(prefix / name)]
    if any(part.name in SIGNS_OF_AN_ENVIRONMENT for part in parts) or (parts and not _is_in_a_checkout(prefix, home)):
        yield prefix
    elif not is_linked:
        yield from [*parts, *(prefix / name for name in BESIDE_THE_VERSIONS if prefix / "versions" in parts)]
    if os.path.exists(prefix / "pyvenv.cfg"):
        yield folder / "python"
        yield Path(os.path.realpath(folder / "python")).parent.parent
        homes = re.findall(r"^home *= *(/.*)/bin$", (prefix / "pyvenv.cfg").read_text(errors="replace"), re.MULTILINE)
        yield from map(Path, homes)


def _is_in_a_checkout(folder: Path, home: Path) -> bool:
    """A version manager is often a checkout, but what it has installed is not part of that. Nor is a whole home."""
    for place in (folder, *folder.parents):
        if home.is_relative_to(place) or (place != folder and place.name in ("versions", "installs")):
            return False
        if os.path.exists(place / ".git"):
            return True
    return False


def _listed(value: str) -> list[Path]:
    return [Path(entry) for entry in value.split(os.pathsep) if os.path.isabs(entry)]
