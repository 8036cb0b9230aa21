"""The parser for each source file."""

from borneout.languages.grammar import Source, parse
from borneout.languages.registry import LANGUAGES, language_of

GRAMMARS = tuple(language.grammar for language in LANGUAGES if language.grammar)


def parsed(path: str, content: bytes) -> Source | None:
    """Parse a file. None means that its language has no parser here, or that it does not parse."""
    language = language_of(path)
    return parse(language.grammar, path, content) if language and language.grammar else None
