"""The parser for each source file."""

from borneout.languages.go.grammar import GoGrammar
from borneout.languages.grammar import Grammar, Source, parse
from borneout.languages.javascript.grammar import JavaScriptGrammar
from borneout.languages.python.grammar import PythonGrammar
from borneout.languages.registry import LANGUAGES
from borneout.languages.rust.grammar import RustGrammar

GRAMMARS: tuple[Grammar, ...] = (PythonGrammar(), JavaScriptGrammar(), GoGrammar(), RustGrammar())
_SUFFIXES = (".py", ".js", ".go", ".rs")


def parsed(path: str, content: bytes) -> Source | None:
    """None where the language has no parser here, or the file does not parse."""
    for suffix, grammar in zip(_SUFFIXES, GRAMMARS, strict=True):
        if any(suffix in language.suffixes and path.endswith(language.suffixes) for language in LANGUAGES):
            return parse(grammar, path, content)
    return None
