"""TOML, JSON and INI files as plain tables. What cannot be parsed is None."""

import configparser
import io
import json
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from borneout.languages.projects.trees import Tree, per_tree

Table = dict[str, Any]


@dataclass(frozen=True)
class Syntax:
    loads: Callable[[str], Any]
    dumps: Callable[[Table], str]

    def parse(self, content: bytes | None) -> Table | None:
        if content is None:
            return {}
        try:
            parsed = self.loads(content.decode("utf-8-sig"))
        except (ValueError, RecursionError, configparser.Error):
            return None
        return parsed if isinstance(parsed, dict) and _is_shallow(parsed) else None


def _is_shallow(document: Table, limit: int = 64) -> bool:
    """Dotted keys nest without limit, and copying or writing a table recurses."""
    level: list[Any] = [document]
    for _ in range(limit):
        containers = [value for value in level if isinstance(value, dict | list)]
        level = [child for value in containers for child in (value.values() if isinstance(value, dict) else value)]
        if not level:
            return True
    return False


def _dump_toml(document: Table) -> str:
    import tomlkit

    return tomlkit.dumps(document)


class _Ini(configparser.ConfigParser):
    def __init__(self) -> None:
        super().__init__(interpolation=None, default_section="\n", strict=False)

    def optionxform(self, optionstr: str) -> str:
        return optionstr


def _load_ini(text: str) -> Table:
    parser = _Ini()
    try:
        parser.read_string(text)
    except AttributeError as error:  # How configparser meets a continuation of a line that it rejected.
        raise ValueError from error
    return {section: dict(parser[section]) for section in parser.sections()}


def _dump_ini(document: Table) -> str:
    parser, text = _Ini(), io.StringIO()
    parser.read_dict(document)
    parser.write(text)
    return text.getvalue()


TOML = Syntax(tomllib.loads, _dump_toml)
JSON = Syntax(json.loads, lambda document: json.dumps(document, indent=2) + "\n")
INI = Syntax(_load_ini, _dump_ini)


@per_tree
def load(tree: Tree, path: str, syntax: Syntax) -> Table | None:
    return syntax.parse(tree.read(path))


def at(document: Any, *keys: str) -> Any:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def table(document: Any, *keys: str) -> Table:
    found = at(document, *keys)
    return found if isinstance(found, dict) else {}


def string(document: Any, *keys: str) -> str:
    found = at(document, *keys)
    return found if isinstance(found, str) else ""


def strings(document: Any, *keys: str) -> list[str]:
    """Return a list of strings, which INI files write as one string of words."""
    found = at(document, *keys)
    if isinstance(found, str):
        return found.split()
    return [item for item in found if isinstance(item, str)] if isinstance(found, list) else []


def spelt(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True, default=str)
