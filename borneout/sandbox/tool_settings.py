"""The settings and hooks that lie beside a toolchain, in which people keep keys. A sandbox sees only what runs.

The few settings without which a toolchain would run otherwise are shown as copies, less their secrets.
"""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from borneout.repository.secret_files import has_telling_name, is_key_file, is_secret_file, secret_values
from borneout.sandbox.caches import folder_named, home_of
from borneout.shell.secrets import is_secret_name
from borneout.system.folders import entries_of

DEPTH = 4
MAX_FOLDERS = 1000
_PARTS_THAT_RUN = re.compile(r"lib(32|64|exec)?|share|include|src|pkgs?|man|tests?|node_modules|site-packages|\.git")
"""These are large, and hold no settings of the user's."""
_USERS_HOOKS = re.compile(r".*/(?:(?:pre|post)\w*(?:activate|virtualenv)|conda-meta/state|\.?rbenv[/-]vars)")
_EDITED_BY_SOME = re.compile(r".*/(?:activate(?:\.\w+)?|(?:de)?activate\.d/[^/]+|pip\.conf|uv\.toml|npmrc|\.?condarc)")
"""These come with a toolchain or steer its installs, so they are hidden only if they hold a secret."""
_MODULES = (".py", ".js", ".cjs", ".mjs", ".rb", ".pl", ".pm", ".php")
_USERS_TABLES = ("env", "vars", "hooks", "tasks")
_LOGIN = re.compile(r"(?<=://)(?!git@)[^/@\s]+@")


def settings_in(toolchain: Path) -> Iterator[Path]:
    """Find the files to hide in an installation, or in a folder of installations."""
    level, left = [str(toolchain)], MAX_FOLDERS
    for _ in range(DEPTH + 1):
        entries = [entry for folder in level for entry in entries_of(folder)]
        files = (entry for entry in entries if entry.is_file(follow_symlinks=False))
        yield from (Path(file.path) for file in files if _is_private(file))
        folders = (entry for entry in entries if entry.is_dir(follow_symlinks=False))
        level = [entry.path for entry in folders if not _PARTS_THAT_RUN.fullmatch(entry.name)][:left]
        left -= len(level)


def texts_beside_programs(folder: Path) -> Iterator[Path]:
    """Find the text files that are no programs and no parts of one, in a folder such as `~/bin`."""
    for file in (Path(entry.path) for entry in entries_of(folder) if entry.is_file(follow_symlinks=False)):
        with suppress(OSError):
            if not (file.stat().st_mode & 0o111 or _is_a_part(file)):
                yield file


def _is_a_part(path: Path) -> bool:
    """Say whether a program may load this file. A shell file may as well be there to set a key."""
    if path.suffix == ".sh":
        return not secret_values(path)
    with path.open("rb") as file:
        return path.suffix in _MODULES or b"\0" in file.read(8000)


def cleaned_settings(environ: Mapping[str, str]) -> dict[Path, str]:
    """Return the text to show for each file that chooses a toolchain's version, its linker or its mirrors."""
    config, cargo = home_of(environ) / ".config", folder_named(environ, "CARGO_HOME", ".cargo")
    files = [cargo / "config", cargo / "config.toml", config / "mise/config.toml", *config.glob("mise/conf.d/*.toml")]
    texts = {path: _cleaned_toml(path) for path in files if os.path.isfile(path)}
    with suppress(OSError):
        texts[config / "go/env"] = _LOGIN.sub("", (config / "go/env").read_text(errors="replace"))
    return texts


def _cleaned_toml(path: Path) -> str:
    import tomlkit  # it is slow to import

    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return ""
    return tomlkit.dumps(_without_secrets({key: settings[key] for key in settings if key not in _USERS_TABLES}))


def _without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_secrets(inner) for key, inner in value.items() if not is_secret_name(key)}
    if isinstance(value, list):
        return [_without_secrets(inner) for inner in value]
    return _LOGIN.sub("", value) if isinstance(value, str) else value


def _is_private(file: os.DirEntry[str]) -> bool:
    if _USERS_HOOKS.fullmatch(file.path):
        return True
    if _EDITED_BY_SOME.fullmatch(file.path):
        return bool(secret_values(Path(file.path)))
    if file.name.endswith(".pem"):  # most are long lists of authorities, which are slow to search for values
        with suppress(OSError):
            return b"PRIVATE KEY" in Path(file.path).read_bytes()
    if not (has_telling_name(file.path) and is_secret_file(path := Path(file.path))):
        return False
    return file.name.startswith(".") or is_key_file(path) or bool(secret_values(path))  # Go has a harmless `go.env`
