"""What a change does to the product, as far as the files and the languages' parsers can tell.

A chore leaves the product's behaviour as it was. What cannot be told apart from a change of behaviour is no chore.
"""

import re
from collections.abc import Iterator, Sequence

from borneout.languages.grammar import behave_alike, defined_names
from borneout.languages.parsing import GRAMMARS, parsed
from borneout.languages.projects.conventions import PROJECT_FILES, PYTHON_MANIFESTS, SOURCES, in_test_folder, own_files
from borneout.languages.projects.documents import JSON, TOML, at, table
from borneout.languages.projects.manifests import places
from borneout.languages.projects.product import NOTICES, PICTURES, PROSE, belongs_to_product, is_beside_product
from borneout.languages.projects.sides import HARNESS, split
from borneout.languages.projects.trees import Tree, TreeDiff, ends_in, folder_of, join, matches, name_of
from borneout.repository.files import Files
from borneout.repository.repository import TreeFiles

_VERSION = re.compile(
    rb"""(?<![\w-])(_*(?:(?:app|lib|package|pkg|sdk|cli)_?)?version(?:_info|_tuple|_string)?_*["']?
        (?:[ ]*:[ &'\w]{1,20}=|[ ]string[ ]*=|[ ]*[:=]|(?<=(?-i:\.version))\()[ ]*)
        (?:["']?v?\d+\.\d+\.\d+[\w.+-]*["']?|\(\d+,[ ]\d+,[ ]\d+[^()\n]{0,30}\))
      |^((?:__version__|VERSION)(?::[ ]str)?[ ]*=[ ]*)["']v?\d+\.\d+[\w.+-]*["']
      |\Av?\d+\.\d+\.\d+[\w.+-]*\s*\Z""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
"""The product's own version: a name that says no more than that, with a dotted number."""
_HOLDING_ENTRY_POINTS = {*PYTHON_MANIFESTS, *(name for grammar in GRAMMARS for name in grammar.entry_points)}
_PYTHON_ENTRY = re.compile(r"""([\w.-]++)["']? ?= ?["']?([\w.]++:[\w.]++)""")
_IMAGE_VERSION = re.compile(rb"(?m)^(FROM (?:--\S+ )?[\w./-]+)[:@]\S+")
"""The tag of a base image, whose bump is a dependency's."""
_READS_PROSE = re.compile(r"doctest|sybil|markdown|codeblocks|prettier|remark|mdbook|spell|sphinx-build|actionlint")
_CI_FILES = (".github/*", ".circleci/*", ".gitlab-ci.yml", ".travis.yml", ".readthedocs.y*ml")


def behaviour_changed(base: Files, result: Files, paths: Sequence[str]) -> list[str]:
    """The changed paths that keep a change from being a chore."""
    change = TreeDiff(Tree(base), Tree(result), frozenset(paths))
    stubs = tuple(pattern for grammar in GRAMMARS for pattern in grammar.stubs)
    code = (path for path in split(base, result, paths).code if not matches(name_of(path), stubs))
    product = {path for path in code if belongs_to_product(path, change)}
    for files in (base, result):
        files.preload(product)

    def changes_behaviour(path: str) -> bool:
        if name_of(path) not in _HOLDING_ENTRY_POINTS and path not in product:
            return False
        old, new = change.versions(path)
        if _entry_points(path, old) != _entry_points(path, new) and _is_products_manifest(path, change):
            return not _only_moved(path, change)
        if path not in product:
            return False
        return old == new or _mode(base, path) != _mode(result, path) or not _are_alike(path, old, new)

    return list(filter(changes_behaviour, sorted(paths)))


def reaches_a_suite(base: Files, result: Files, paths: Sequence[str]) -> bool:
    """Whether a touched file can affect a test. Only prose, pictures and CI files that no code names cannot."""
    tree = Tree(result)
    for path in paths:
        is_inert = matches(name_of(path), NOTICES + PROSE + PICTURES) or matches(path, _CI_FILES)
        if not is_inert or path.endswith(SOURCES) or not tree.has(path):
            return True
    if len(split(base, result, paths).code) < len(set(paths)) or behaviour_changed(base, result, paths):
        return True
    files = list(own_files(tree, "."))
    settings = [path for path in files if ends_in(path, PROJECT_FILES + HARNESS + ("Makefile", "conftest.py"))]
    if any(map(_READS_PROSE.search, tree.texts(settings).values())):
        return True
    code = "\n".join(tree.texts([path for path in files if path.endswith(SOURCES)]).values())
    return any(mention in code for mention in {each for path in paths for each in _mentions(path)})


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


def _are_alike(path: str, old: bytes | None, new: bytes | None) -> bool:
    """Whether two versions differ only in comments, docstrings, annotations, layout or a version number."""
    before, after = (_VERSION.sub(rb"\1\2'0'", content or b"") for content in (old, new))
    if old is None or new is None:
        # Even an empty module can be imported, or hide another. Go's `doc.go` and a file of types cannot.
        return path.endswith((".go", ".ts")) and _is_empty(path, old or new or b"")
    if before == after:
        return True
    if matches(name_of(path), ("Dockerfile*", "*.Dockerfile", "Containerfile")):
        return _IMAGE_VERSION.sub(rb"\1", before) == _IMAGE_VERSION.sub(rb"\1", after)
    if path.endswith((".json", ".toml")):
        documents = [(JSON if path.endswith(".json") else TOML).parse(content) for content in (before, after)]
        return documents[0] is not None and repr(documents[0]) == repr(documents[1])
    first, second = parsed(path, before), parsed(path, after)
    return first is not None and second is not None and behave_alike(first, second)


def _is_empty(path: str, content: bytes) -> bool:
    package = re.search(rb"(?m)^package \w+", content)
    source, empty = parsed(path, content), parsed(path, package[0] + b"\n" if package else b"")
    return source is not None and empty is not None and behave_alike(source, empty)


def _mode(files: Files, path: str) -> str:
    entry = files.entries.get(path) if isinstance(files, TreeFiles) else None
    return entry.mode if entry else "100644"


def _is_products_manifest(path: str, change: TreeDiff) -> bool:
    return not in_test_folder(path, change) and not is_beside_product(change.origin(path), path)


def _only_moved(path: str, change: TreeDiff) -> bool:
    """Whether a Python project has the same entry points as before, though one of its manifests is gone."""
    manifests = [join(folder_of(path), name) for name in PYTHON_MANIFESTS]
    before, after = (
        set(_PYTHON_ENTRY.findall(re.sub("#.*", "", "\n".join(map(tree.text, manifests)))))
        for tree in (change.base, change.result)
    )
    one_is_gone = any(change.base.has(each) and not change.result.has(each) for each in manifests)
    return path in manifests and one_is_gone and bool(before) and before == after


def _entry_points(path: str, content: bytes | None) -> object:
    """The part of a manifest that decides which code runs. The rest is metadata, dependencies and tools' settings."""
    if name_of(path) == "setup.py":
        return re.findall(rb"[\w.-]+ ?= ?[\w.]+:[\w.]+", content or b"")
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
            # Node takes the first condition that fits, so their order counts.
            return [each for each in entries if each[0] != "types"] if syntax is JSON else set(entries)
    return None


def _without_types(value: object) -> object:
    """Leave out the conditions of a package's `exports` that only a type checker reads."""
    if not isinstance(value, dict):
        return value
    return {name: _without_types(inner) for name, inner in value.items() if name != "types"}


def _mentions(path: str) -> Iterator[str]:
    """The ways in which a test would name a file: by its name, its ending or one of its folders."""
    *folders, name = path.split("/")
    yield name
    yield from (f"{start}.{name.rpartition('.')[2]}{quote}" for start in "*\"'\\" for quote in "\"'$")
    yield from (f"{start}{folder}{end}" for folder in folders for start in "\"'/" for end in ('"', "'", "/*"))
