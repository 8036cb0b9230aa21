"""The doctests of a module, grafted by qualified name. A change to the prose alone is a change to the code."""

import re
from collections import Counter

from borneout.languages.projects.splices import Splice, spliced, without
from borneout.languages.protocol import Mixed
from borneout.languages.python.syntax import Module, Scope, docstring, parse

_EXAMPLE = re.compile(r"^[ \t]*>>>.*(?:\n[ \t]*\S.*)*", re.MULTILINE)

Scopes = dict[tuple[tuple[str, ...], int], Scope]


def side(base: bytes | None, result: bytes | None) -> Mixed | None:
    if b">>>" not in (base or b"") + (result or b""):
        return None
    old, new = parse(base), parse(result)
    if old is None or new is None:
        return None
    before, after = _scopes(old), _scopes(new)
    if all(_examples(before.get(key)) == _examples(after.get(key)) for key in before | after):
        return None
    base_tests = None if result is None else _graft(new, old, base is not None)
    result_tests = None if base is None else _graft(old, new, result is not None)
    return Mixed(base_tests, result_tests, base_harness=result, holds_tests=True, tests_lost=True)


def _scopes(module: Module) -> Scopes:
    """Number the scopes, since a property's getter and setter share a name."""
    seen: Counter[tuple[str, ...]] = Counter()
    scopes = {}
    for names, scope in module.scopes():
        seen[names] += 1
        scopes[names, seen[names]] = scope
    return scopes


def _examples(scope: Scope | None) -> list[str]:
    found = docstring(scope) if scope else None
    return _EXAMPLE.findall(found[1]) if found else []


def _graft(code: Module, tests: Module, tests_exist: bool) -> bytes:
    ours, theirs = _scopes(code), _scopes(tests)
    keys = [key for key in ours if _examples(ours[key]) != _examples(theirs.get(key))]

    def rest(module: Module, scopes: Scopes) -> list[bytes]:
        docstrings = [docstring(scopes[key]) for key in keys if key in scopes]
        return without(module.source, [module.span(found[0]) for found in docstrings if found])

    if keys and tests_exist and rest(code, ours) == rest(tests, theirs):
        return tests.source
    return spliced(code.source, [_splice(code, ours[key], tests, theirs.get(key)) for key in keys])


def _splice(code: Module, scope: Scope, tests: Module, source: Scope | None) -> Splice:
    present, wanted = docstring(scope), docstring(source) if source else None
    text = tests.text(wanted[0]) if wanted else ascii(_EXAMPLE.sub("", present[1] if present else "")).encode()
    if present:
        return *code.span(present[0]), text
    if not scope.body:
        return len(code.source), len(code.source), b"\n" + text + b"\n"
    start, margin = code.span(scope.body[0])[0], code.margin(scope.body[0])
    return start, start, text + (b"; " if margin.strip() else b"\n" + margin)
