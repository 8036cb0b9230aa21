"""What Python's manifests declare."""

import ast
import re
from collections.abc import Iterable, Iterator

from borneout.languages.projects.documents import INI, TOML, Table, at, load, spelt, string, strings, table
from borneout.languages.projects.trees import Tree, folder_of, join, name_of, per_tree
from borneout.languages.protocol import Declared, Requirement
from borneout.languages.python.syntax import parse

SOURCES = "source"
"""The group of entries that say where a package comes from, and are no package to install."""


def normal(requirement: str) -> str:
    found = re.match(r"\s*(\w[\w.-]*)", requirement)
    return re.sub(r"[-_.]+", "-", found[1]).lower() if found else ""


@per_tree
def declared(tree: Tree, path: str) -> Declared | None:
    name = name_of(path)
    if name == "setup.py":
        return _setup_py(tree.read(path))
    if name not in ("pyproject.toml", "Pipfile", "setup.cfg"):
        return Declared(None, frozenset(_in_list(tree, path)))
    document = load(tree, path, INI if name == "setup.cfg" else TOML)
    if document is None:
        return None
    own = string(document, "project", "name") or string(document, "tool", "poetry", "name")
    reader = {"pyproject.toml": _pyproject, "Pipfile": _pipfile, "setup.cfg": _setup_cfg}[name]
    return Declared(normal(own or string(document, "metadata", "name")) or None, frozenset(reader(document)))


def _in_list(tree: Tree, path: str) -> Iterator[Requirement]:
    """Yield the lines of a file of requirements, and of the files that it includes with `-r` or `-c`."""
    files = [path]
    for file in files:
        for need in _listed(tree.text(file).replace("\\\n", " ").splitlines()):
            yield need
            included = re.fullmatch(r"(?:-[rc]|--requirement|--constraint)[ =]?(\S+)", need.line)
            if included and (inner := join(folder_of(file), included[1])) not in files:
                files.append(inner)


def _listed(lines: Iterable[str], group: str = "") -> Iterator[Requirement]:
    for line in lines:
        if text := " ".join(re.sub(r"(^|\s)#.*", "", line).split()):
            yield Requirement(normal(text), text, group)


def _pyproject(document: Table) -> Iterator[Requirement]:
    yield from _listed(strings(document, "project", "dependencies"))
    for keys in (("project", "optional-dependencies"), ("dependency-groups",), ("tool", "pdm", "dev-dependencies")):
        for group, lines in table(document, *keys).items():
            yield from _listed(strings(lines), group)
    uv, poetry = table(document, "tool", "uv"), table(document, "tool", "poetry")
    yield from _listed(strings(uv, "dev-dependencies"), "dev")
    for key in ("override-dependencies", "constraint-dependencies"):
        yield from _listed(strings(uv, key), SOURCES)
    for name, source in table(uv, "sources").items():
        yield Requirement(normal(name), f"{name} {spelt(source)}", SOURCES)
    yield from _tabled(table(poetry, "dependencies"))
    yield from _tabled(table(poetry, "dev-dependencies"), "dev")
    for group, found in table(poetry, "group").items():
        yield from _tabled(table(found, "dependencies"), group)


def _pipfile(document: Table) -> Iterator[Requirement]:
    yield from _tabled(table(document, "packages"))
    yield from _tabled(table(document, "dev-packages"), "dev")


def _tabled(entries: Table, group: str = "") -> Iterator[Requirement]:
    """Yield Poetry's and Pipenv's entries, in the spelling that pip takes."""
    for name, entry in entries.items():
        version = entry if isinstance(entry, str) else at(entry, "version")
        if name == "python":
            continue
        if isinstance(version, str):
            extras = ",".join(strings(entry, "extras"))
            yield Requirement(normal(name), name + (f"[{extras}]" if extras else "") + _specifier(version), group)
        else:
            yield Requirement(normal(name), f"{name} {spelt(entry)}", SOURCES)


def _specifier(version: str) -> str:
    if found := re.fullmatch(r"([~^])\s*(\d{1,9}(?:\.\d{1,9})*)", version):
        numbers = [int(number) for number in found[2].split(".")]
        first_nonzero = next((index for index, number in enumerate(numbers) if number), len(numbers) - 1)
        index = first_nonzero if found[1] == "^" else min(1, len(numbers) - 1)
        return f">={found[2]},<{'.'.join(map(str, [*numbers[:index], numbers[index] + 1]))}"
    return "" if version == "*" else f"=={version}" if version[:1].isdigit() else version


def _setup_cfg(document: Table) -> Iterator[Requirement]:
    yield from _listed(string(document, "options", "install_requires").splitlines())
    yield from _listed(string(document, "options", "tests_require").splitlines(), "test")
    for group, lines in table(document, "options.extras_require").items():
        yield from _listed(lines.splitlines(), group)


def _setup_py(source: bytes | None) -> Declared | None:
    """Return the literal lists that are passed to `setup`, directly or through a name."""
    module = parse(source)
    if module is None:
        return None
    nodes = list(ast.walk(module.tree))
    assignments = (node for node in nodes if isinstance(node, ast.Assign))
    names = {each.targets[0].id: each.value for each in assignments if isinstance(each.targets[0], ast.Name)}
    keywords = {node.arg: node.value for node in nodes if isinstance(node, ast.keyword)}

    def resolved(node: ast.expr | None) -> ast.expr | None:
        return names.get(node.id) if isinstance(node, ast.Name) else node

    def literals(node: ast.expr | None) -> list[str]:
        found = resolved(node)
        parts = [found.left, found.right] if isinstance(found, ast.BinOp) else [found]
        items = [item for part in parts for item in getattr(resolved(part), "elts", [part])]
        return [item.value for item in items if isinstance(item, ast.Constant) and isinstance(item.value, str)]

    groups = [("", keywords.get("install_requires")), ("test", keywords.get("tests_require"))]
    if isinstance(extras := resolved(keywords.get("extras_require")), ast.Dict):
        groups += [("".join(literals(key)), value) for key, value in zip(extras.keys, extras.values, strict=True)]
    requirements = frozenset(each for group, node in groups for each in _listed(literals(node), group))
    return Declared(normal("".join(literals(keywords.get("name")))) or None, requirements)
