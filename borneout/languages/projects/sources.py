"""The source of one test."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache

from borneout.acceptance.records.runs import Case
from borneout.languages.protocol import Definition
from borneout.languages.registry import language_of
from borneout.repository.files import Files


def source_of(case: Case, files: Files) -> str | None:
    """Return the source of a test, with its decorators or attributes.

    Where the id cannot tell same-named tests apart, all of them are given, so that an edit to any one shows.
    """
    content = files.read(case.file) if language_of(case.file) else None
    if content is None:
        return None
    by_name, templates = _definitions(case.file, content)
    name = case.name if case.name in by_name else re.split(r"::|\.", case.name)[-1]
    filled = (each for each in templates if fnmatchcase(case.name, each.pattern or ""))
    found = by_name.get(case.name) or list(filled) or by_name.get(name, [])
    if len(found) > 1:
        place = case.id.replace(case.file, "", 1)
        title = re.split(rf"(?<!\w){re.escape(name)}(?:\[|$)", place)[0]
        best = max(_fit(definition, title) for definition in found)
        found = [definition for definition in found if _fit(definition, title) == best]
    return "\n\n".join(definition.source for definition in found) or None


def edited_functions(path: str, base: Files, result: Files) -> list[Case]:
    """Return the test functions that a file of the base's has gained, or that were edited in it."""
    if not (language := language_of(path)) or (old := base.read(path)) is None or (new := result.read(path)) is None:
        return []
    known = _definitions(path, old)[0]
    return [
        Case(id=test, file=path, name=name, status="unrun")
        for name, definitions in _definitions(path, new)[0].items()
        for definition in definitions
        if definition not in known.get(name, ()) and (test := language.id_of(path, definition))
    ]


def _fit(definition: Definition, title: str) -> tuple[bool, int]:
    named = [scope for scope in definition.scopes if re.search(rf"(?<!\w){re.escape(scope)}(?!\w)", title)]
    return len(named) == len(definition.scopes), sum(map(len, named))


@lru_cache(maxsize=1024)
def _definitions(path: str, content: bytes) -> tuple[dict[str, list[Definition]], list[Definition]]:
    """Return the file's tests by name, and those whose titles are templates."""
    language = language_of(path)
    definitions = list(language.definitions(content)) if language else []
    by_name: dict[str, list[Definition]] = {}
    for definition in definitions:
        by_name.setdefault(definition.name, []).append(definition)
    return by_name, [definition for definition in definitions if definition.pattern]
