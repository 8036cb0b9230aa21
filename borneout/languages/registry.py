"""The ecosystems that are known. Adding a language takes its folder and its entry in `LANGUAGES`."""

import shutil
from collections.abc import Collection
from pathlib import Path

from borneout.languages.bats.ecosystem import Bats
from borneout.languages.go.ecosystem import Go
from borneout.languages.grammar import Source, parse
from borneout.languages.java.ecosystem import Java
from borneout.languages.javascript.ecosystem import JavaScript
from borneout.languages.make.ecosystem import Make
from borneout.languages.projects.conventions import is_foreign, is_plain_module
from borneout.languages.projects.trees import Tree, ends_in, folder_of, name_of, per_tree
from borneout.languages.protocol import Ecosystem
from borneout.languages.python.ecosystem import Python
from borneout.languages.rust.ecosystem import Rust

LANGUAGES: tuple[Ecosystem, ...] = (Python(), JavaScript(), Go(), Rust(), Java(), Bats())
MAKE = Make()
ECOSYSTEMS: tuple[Ecosystem, ...] = (*LANGUAGES, MAKE)
GRAMMARS = tuple(language.grammar for language in LANGUAGES if language.grammar)


def language_of(path: str) -> Ecosystem | None:
    return next((language for language in LANGUAGES if path.endswith(language.suffixes)), None)


def parsed(path: str, content: bytes) -> Source | None:
    """Parse a file. None means that its language has no parser here, or that it does not parse."""
    language = language_of(path)
    return parse(language.grammar, path, content) if language and language.grammar else None


def installer_of(path: str) -> Ecosystem | None:
    """Return the ecosystem whose manifest or lock file this is."""
    found = next((language for language in LANGUAGES if ends_in(path, language.manifests + language.locks)), None)
    return None if found is None or is_foreign(folder_of(path)) else found


def program_on(path: str, program: str) -> str:
    """Return the name under which a machine with this PATH has a program."""
    other = next((language.other_names[program] for language in LANGUAGES if program in language.other_names), None)
    return other if other and not shutil.which(program, path=path) else program


def lend_caches(checkout: Path, folder: Path, paths: Collection[str]) -> None:
    for language in LANGUAGES:
        language.lend_caches(checkout, folder, paths)


@per_tree
def manifests_and_locks(tree: Tree) -> dict[str, Ecosystem]:
    patterns = [pattern for language in LANGUAGES for pattern in language.manifests + language.locks]
    found = (path for path in tree.named(tuple(map(name_of, patterns))) if not is_plain_module(tree, path))
    return {path: language for path in found if (language := installer_of(path))}
