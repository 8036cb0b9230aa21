"""The packages that a lock file pins, less the repository's own, whose versions are no dependency."""

from collections.abc import Callable

from borneout.languages.projects.documents import JSON, TOML, at, spelt, string, table
from borneout.languages.projects.trees import decode

Pins = set[tuple[str, str]]
"""Each a name and version, with where it comes from."""


def _toml(content: bytes | None, is_own: Callable[[object], bool]) -> Pins | None:
    document = TOML.parse(content)
    packages = None if document is None else document.get("package", [])
    if not isinstance(packages, list):
        return None
    return {
        (
            f"{string(package, 'name')} {string(package, 'version')}",
            spelt([at(package, key) for key in ("source", "checksum", "sdist", "wheels", "files")]),
        )
        for package in packages
        if not is_own(at(package, "source"))
    }


def _cargo(content: bytes | None) -> Pins | None:
    return _toml(content, lambda source: source is None)


def _python(content: bytes | None) -> Pins | None:
    return _toml(content, lambda source: not table(source).keys().isdisjoint({"editable", "virtual"}))


def _npm(content: bytes | None) -> Pins | None:
    document = JSON.parse(content)
    if document is None:
        return None
    installed = {path: entry for path, entry in table(document, "packages").items() if "node_modules/" in path}
    return {
        (
            f"{path.rpartition('node_modules/')[2]} {string(entry, 'version')}",
            spelt([at(entry, key) for key in ("resolved", "integrity", "dependencies")]),
        )
        for path, entry in (installed or table(document, "dependencies")).items()
    }


def _go(content: bytes | None) -> Pins | None:
    rows = [line.split() for line in decode(content).splitlines()]
    return {(" ".join(row[:2]).removesuffix("/go.mod"), " ".join(row[2:])) for row in rows if row}


READERS: dict[str, Callable[[bytes | None], Pins | None]] = {
    "Cargo.lock": _cargo,
    "uv.lock": _python,
    "poetry.lock": _python,
    "pdm.lock": _python,
    "package-lock.json": _npm,
    "npm-shrinkwrap.json": _npm,
    "go.sum": _go,
}


def pins(name: str, content: bytes | None) -> Pins | None:
    """None for a lock file that cannot be read."""
    return READERS[name](content) if name in READERS else None
