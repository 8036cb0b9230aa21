"""Whether a diff is a chore, and whether it can bear on a test.

A chore leaves the product's behaviour as it was. What cannot be told apart from a change of behaviour is no chore.
All files are the product's, except prose and some paths: the usual ones here, and those in the policy's `not_product`.
The policy is believed. A usual path, like prose, is the product's after all when the product is seen to use it.
"""

from collections.abc import Iterable, Sequence
from typing import Literal

from borneout.acceptance.records.base import Record
from borneout.acceptance.rules.globs import matches

USUALLY_NOT_PRODUCT = (
    *("/docs/", "/doc/", "/examples/", "/benchmarks/", "/benches/", ".*"),
    *("/mkdocs.y*ml", "/codecov.y*ml", "/renovate.json*", "/lefthook.y*ml", "MANIFEST.in"),
)
READ_WHEN_IT_RUNS = (".env", ".env.production", ".htaccess", ".well-known/", ".streamlit/")
"""The dot files that belong to no tool."""
CI = ("/.github/", "/.circleci/", "/.gitlab-ci.yml")


class ChangedFile(Record):
    """What the two trees and the languages' parsers tell about one changed file."""

    path: str
    kind: Literal["test side", "settings", "prose", "other"]
    """`settings` are manifests, lock files and lint configuration. `prose` includes pictures."""
    behaves_alike: bool = False
    """Only comments, layout, annotations, dependencies, tools' settings or the package's own version differ."""
    used_by_product: bool = False
    """The product's code loads it, or it is source in a project that stands by itself."""
    seen_by_tests: bool = False
    """It is gone or is source, or some source or test command names it."""


def is_beside_the_product(path: str, not_product: Sequence[str] = ()) -> bool:
    is_usual = matches(path, USUALLY_NOT_PRODUCT) and not matches(path, READ_WHEN_IT_RUNS)
    return is_usual or matches(path, not_product)


def changes_of_behaviour(files: Iterable[ChangedFile], not_product: Sequence[str]) -> list[str]:
    """Return the paths that keep a diff from being a chore."""
    return [file.path for file in files if _is_product(file, not_product) and not file.behaves_alike]


def reaches_a_suite(files: Iterable[ChangedFile]) -> bool:
    """Only prose and CI's files that nothing names cannot affect a test."""
    return not all(map(is_inert, files))


def is_inert(file: ChangedFile) -> bool:
    only_describes = file.kind == "prose" or (file.kind == "other" and matches(file.path, CI))
    return only_describes and not (file.used_by_product or file.seen_by_tests)


def _is_product(file: ChangedFile, not_product: Sequence[str]) -> bool:
    if file.kind == "test side" or matches(file.path, not_product):
        return False
    return file.used_by_product or not (file.kind == "prose" or is_beside_the_product(file.path))
