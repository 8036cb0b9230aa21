"""What each changed file is, and whether its edit can matter. `acceptance/rules/chores.py` judges these facts."""

import re
from collections.abc import Sequence

from borneout.acceptance.rules.chores import ChangedFile, is_beside_the_product
from borneout.languages.grammar import behave_alike, defined_names
from borneout.languages.projects.conventions import SOURCES, is_documentation, is_plain_module
from borneout.languages.projects.documents import JSON, TOML, at, table
from borneout.languages.projects.manifests import places
from borneout.languages.projects.sides import LINT, split
from borneout.languages.projects.trees import Tree, TreeDiff, ends_in, matches, name_of
from borneout.languages.registry import GRAMMARS, LANGUAGES, installer_of, parsed
from borneout.profile.uses import is_named_by_code, is_used_by_product
from borneout.repository.files import Files
from borneout.repository.repository import TreeFiles

_VERSION = re.compile(
    rb"""(?<![\w-])(_*(?:(?:app|lib|package|pkg|sdk|cli)_?)?version(?:_info|_tuple|_string)?_*)["']?
        (?:[ ]*:[ &'\w]{1,20}=|[ ]string[ ]*=|[ ]*[:=]|(?<=(?-i:\.version))\()[ ]*
        (["']?v?\d+\.\d+[\w.+-]*["']?|\(\d+,[ ]\d+,[ ]\d+[^()\n]{0,30}\))
      |\A()(v?\d+\.\d+\.\d+[\w.+-]*)\s*\Z""",
    re.VERBOSE | re.IGNORECASE,
)
"""A name that says no more than "version", and its number."""
_MANIFESTS_VERSION = re.compile(r"""^[ \t{]*"?version"?\s*[:=]\s*["']?([\w.+-]+)""", re.MULTILINE)
_IMAGE_VERSION = re.compile(rb"(?m)^(FROM (?:--\S+ )?[\w./-]+)[:@]\S+")
"""The tag of a base image, whose bump is a dependency's."""


def changed_files(base: Files, result: Files, paths: Sequence[str]) -> list[ChangedFile]:
    change = TreeDiff(Tree(base), Tree(result), frozenset(paths))
    code = set(split(base, result, paths).code)
    for files in (base, result):
        files.preload(code)
    bumps = {bump for path in paths if installer_of(path) and (bump := _bump_in(path, change))}

    def observed(path: str) -> ChangedFile:
        is_manifest = installer_of(path) and not is_plain_module(change.origin(path), path)
        if is_manifest and (path in code or _entry_points_differ(path, change)):
            return ChangedFile(path=path, kind="settings", behaves_alike=_behaves_alike(path, change, bumps, True))
        if path not in code:
            return ChangedFile(path=path, kind="test side")
        if ends_in(path, LINT):
            return ChangedFile(path=path, kind="settings", behaves_alike=True)
        # Reading all the sources is slow, and tells something only of what may be no part of the product.
        is_in_doubt = is_documentation(path) or is_beside_the_product(path)
        is_gone_or_source = not change.result.has(path) or path.endswith(SOURCES)
        return ChangedFile(
            path=path,
            kind="prose" if is_documentation(path) else "other",
            behaves_alike=_mode(base, path) == _mode(result, path) and _behaves_alike(path, change, bumps, False),
            used_by_product=is_in_doubt and any(is_used_by_product(one, path) for one in (change.base, change.result)),
            seen_by_tests=is_gone_or_source or (is_in_doubt and is_named_by_code(change.result, path)),
        )

    return list(map(observed, sorted(paths)))


def changed_names(base: Files, result: Files, paths: Sequence[str]) -> tuple[list[str], list[str]]:
    """The names of functions, classes, exports and constants that the product's code gained, and those that it lost.

    A method is given without its class, as its callers spell it. A name that only moved is in neither list.
    """
    added: set[str] = set()
    removed: set[str] = set()
    for path in split(base, result, paths).code:
        old, new = (parsed(path, files.read(path) or b"") for files in (base, result))
        if old and new:
            before, after = defined_names(old), defined_names(new)
            added |= after - before
            removed |= before - after
    gained, lost = ({name.rpartition(".")[2] for name in names} for names in (added - removed, removed - added))
    return sorted(gained), sorted(lost)


def _behaves_alike(path: str, change: TreeDiff, bumps: set[tuple[str, ...]], is_manifest: bool) -> bool:
    for language in LANGUAGES:
        if (known := language.behaves_alike(path, change)) is not None:
            return known
    if is_manifest:
        return not _entry_points_differ(path, change)
    if any(matches(name_of(path), grammar.stubs) for grammar in GRAMMARS):
        return True
    old, new = change.versions(path)
    if old is None or new is None or old == new:  # even an empty module can be imported, or hide another
        return False
    new = _with_the_old_version(path, old, new, bumps)
    if old == new:
        return True
    if matches(name_of(path), ("Dockerfile*", "*.Dockerfile", "Containerfile")):
        return _IMAGE_VERSION.sub(rb"\1", old) == _IMAGE_VERSION.sub(rb"\1", new)
    if path.endswith((".json", ".toml")):
        documents = [(JSON if path.endswith(".json") else TOML).parse(content) for content in (old, new)]
        return documents[0] is not None and repr(documents[0]) == repr(documents[1])
    before, after = parsed(path, old), parsed(path, new)
    return before is not None and after is not None and behave_alike(before, after)


def _bump_in(manifest: str, change: TreeDiff) -> tuple[str, ...]:
    """Return the package's own version before and after, if the manifest changes it."""
    old, new = (_MANIFESTS_VERSION.search(tree.text(manifest)) for tree in (change.base, change.result))
    return (old[1], new[1]) if old and new and old[1] != new[1] else ()


def _with_the_old_version(path: str, old: bytes, new: bytes, bumps: set[tuple[str, ...]]) -> bytes:
    """Take back the bumps of the package's own version.

    That is one which a manifest makes too, one under a name such as `__version__`, or one in a file of that name.
    """
    before, after = list(_VERSION.finditer(old)), list(_VERSION.finditer(new))
    is_its_file = name_of(path).partition(".")[0].strip("_").lower() == "version"
    for was, now in reversed(list(zip(before, after, strict=False))):
        number = now.lastindex or 0
        bump = tuple(found[found.lastindex or 0].decode(errors="replace").strip("\"'v") for found in (was, now))
        if is_its_file or bump in bumps or now[number - 1].startswith(b"__"):
            new = new[: now.start(number)] + was[was.lastindex or 0] + new[now.end(number) :]
    return new


def _mode(files: Files, path: str) -> str:
    entry = files.entries.get(path) if isinstance(files, TreeFiles) else None
    return entry.mode if entry else "100644"


def _entry_points_differ(path: str, change: TreeDiff) -> bool:
    old, new = (_entry_points(path, content) for content in change.versions(path))
    return old != new


def _entry_points(path: str, content: bytes | None) -> object:
    """The part of a manifest that decides which code runs. The rest is metadata, dependencies and tools' settings."""
    for grammar in GRAMMARS:
        if name_of(path) in grammar.entry_points:
            syntax, keys = grammar.entry_points[name_of(path)]
            document = syntax.parse(content)
            if document is None:
                return content
            # An entry stays the same when its table moves, as from Poetry's own keys to the standard ones.
            tables = (
                table(document, *place) or {"/".join(place): at(document, *place)} for place in places(document, keys)
            )
            entries = [(name, repr(_without_types(value))) for each in tables for name, value in each.items()]
            # In JSON the first condition that fits is taken, so their order counts.
            return [each for each in entries if each[0] != "types"] if syntax is JSON else set(entries)
    return None


def _without_types(value: object) -> object:
    """Leave out the conditions of an export that only a type checker reads."""
    if not isinstance(value, dict):
        return value
    return {name: _without_types(inner) for name, inner in value.items() if name != "types"}
