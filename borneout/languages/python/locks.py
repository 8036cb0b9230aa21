"""What Python's lock files pin, and whether an environment has those versions."""

import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from borneout.languages.projects.documents import JSON, at, string, table
from borneout.languages.projects.locks import Pins, toml_pins, versions_by_name
from borneout.languages.projects.trees import Tree, join, name_of
from borneout.languages.python.requirements import declared, normal
from borneout.sandbox.caches import folder_named

LOCKS = ("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock")
PRODUCT_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py", "Pipfile", "requirements.txt")


def pins(name: str, content: bytes | None) -> Pins | None:
    if name != "Pipfile.lock":
        return toml_pins(content, lambda source: not table(source).keys().isdisjoint({"editable", "virtual"}))
    document = JSON.parse(content)
    if document is None:
        return None
    entries = (entry for group in document.keys() - {"_meta"} for entry in table(document, group).items())
    return {(f"{name} {string(entry, 'version').lstrip('=')}", string(entry, "ref")) for name, entry in entries}


def locked_versions(tree: Tree, folder: str) -> dict[str, set[str]]:
    """Return each locked package's versions. It has several where they depend on the platform."""
    found = {pin for path in tree.find(folder, LOCKS) for pin in pins(name_of(path), tree.read(path)) or ()}
    return {normal(name): versions - {""} for name, versions in versions_by_name(found).items()}


def product_requirements(tree: Tree, folder: str) -> list[str]:
    """Return the lines of the requirements that are in no extra or group."""
    manifests = filter(None, (declared(tree, path) for path in tree.find(folder, PRODUCT_MANIFESTS)))
    return sorted(need.line for each in manifests for need in each.requirements if need.name and not need.group)


def is_outdated(tree: Tree, folder: str, checkout: Path, environ: Mapping[str, str]) -> bool:
    """Whether the environment has a dependency of the product in an unpinned version, or a copy of the product.

    Tests would import such a copy on every tree. An environment that Poetry keeps outside the checkout never fits,
    since checks do not find it.
    """
    places = [checkout / join(folder, name) for name in (".venv", "venv")]
    places += [Path(environ["VIRTUAL_ENV"])] if folder == "." and environ.get("VIRTUAL_ENV") else []
    installed = _distributions(places)
    if not installed:
        return folder == "." and (_has_poetry_environment(tree, environ) or _machine_has_a_copy(tree, environ))
    if _has_a_copy(tree, folder, installed):
        return True
    locked = locked_versions(tree, folder)
    wanted: dict[str, set[str]] = {}
    for line in product_requirements(tree, folder):
        exact = re.search(r"^[^;]*?==\s*(\d[\w.]*)(?:$|[\s;)])", line)
        wanted.setdefault(normal(line), set()).update([exact[1]] if exact else locked.get(normal(line), ()))
    return any(
        _plain(installed[name].stem.partition("-")[2]) not in map(_plain, versions)
        for name, versions in wanted.items()
        if versions and name in installed
    )


def _has_a_copy(tree: Tree, folder: str, installed: Mapping[str, Path]) -> bool:
    manifests = filter(None, (declared(tree, path) for path in tree.find(folder, PRODUCT_MANIFESTS)))
    return any(each.name and each.name in installed and not _is_editable(installed[each.name]) for each in manifests)


def _machine_has_a_copy(tree: Tree, environ: Mapping[str, str]) -> bool:
    """Whether the Python on PATH, such as conda's, has one. It would be imported in place of code in `src`."""
    found = (shutil.which(name, path=environ.get("PATH", "")) for name in ("python", "python3"))
    prefixes = [Path(python).parent.parent for python in found if python and "src" in tree.folders]
    return _has_a_copy(tree, ".", _distributions(prefixes))


def _distributions(places: Sequence[Path]) -> dict[str, Path]:
    """Return the `.dist-info` folder of each package in the first of these environments that exists."""
    found = (
        path for place in [*filter(Path.is_dir, places)][:1] for path in place.glob("lib/*/site-packages/*.dist-info")
    )
    return {normal(path.name.partition("-")[0]): path for path in found}


def _has_poetry_environment(tree: Tree, environ: Mapping[str, str]) -> bool:
    manifest = declared(tree, "pyproject.toml") if tree.has("poetry.lock") else None
    environments = (folder_named(environ, "XDG_CACHE_HOME", ".cache") / "pypoetry/virtualenvs").glob("*-py3*")
    return manifest is not None and any(normal(path.name).startswith(f"{manifest.name}-") for path in environments)


def _is_editable(distribution: Path) -> bool:
    with suppress(OSError):
        return at(JSON.parse((distribution / "direct_url.json").read_bytes()), "dir_info", "editable") is True
    return False


def _plain(version: str) -> str:
    return re.sub(r"(\.0)+$", "", version.partition("+")[0])
