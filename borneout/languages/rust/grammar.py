"""Rust's syntax."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from borneout.languages.grammar import WORD, Grammar, Part, Source, field_text, load_language, text
from borneout.languages.projects.documents import TOML
from borneout.languages.rust.items import parse

if TYPE_CHECKING:
    from tree_sitter import Language, Node

_FOR_READERS = re.compile(
    rb"""\#!?\[\s*(cfg_attr\(\s*(docsrs|doc|doc_cfg)\s*,
        |(cfg_attr\([^,]*,\s*)?(doc|allow|warn|deny|forbid|expect|must_use|deprecated|rustfmt::skip)\b(?![^"]*\)\s*,))""",
    re.VERBOSE,
)
"""Attributes that only the documentation, the formatter and the lints read."""


class RustGrammar(Grammar):
    entry_points = {"Cargo.toml": (TOML, ("features", "lib/path", "profile/*/panic", "profile/*/overflow-checks"))}
    single_tuples = ("tuple_pattern", "tuple_type", "token_tree")

    def language(self, path: str) -> "Language":
        return load_language("tree_sitter_rust")

    def product_part(self, content: bytes) -> bytes:
        blanked = bytearray(content)
        for item in parse(content).walk():
            if item.key and item.is_test_side and item.kind != "test_switch":
                blanked[item.start : item.end] = b" " * (item.end - item.start)
        return bytes(blanked)

    def parts(self, node: "Node", source: Source) -> Sequence[Part] | None:
        match node.type:
            case "source_file":
                return source.group(node, _with_sorted_uses(node.children))
            case "attribute_item" | "inner_attribute_item" if _FOR_READERS.match(text(node)):
                return []
            case "string_literal" | "raw_string_literal":
                return [text(node)]
            case "parenthesized_expression":
                return node.named_children
            case "use_list":
                return source.group(node, sorted(node.named_children, key=text))
            case "token_tree" if node.parent and node.parent.type != "token_tree":
                return source.group(node.parent, node.children)  # a macro's own brackets make no tuple
            case "token_repetition" | "token_repetition_pattern":
                return [b" ".join(text(node).split()), *node.named_children]  # its separator is no node
        return None

    def names(self, statement: "Node") -> Iterable[bytes]:
        if statement.type == "use_declaration":
            is_export = text(statement).startswith(b"pub")
            return re.findall(rb"(\w+)\s*[,;}]", text(statement)) if is_export else ()
        if statement.type == "impl_item":
            return WORD.findall(field_text(statement, "type"))[:1]
        name = field_text(statement, "name")
        return [name] if name else ()

    def members(self, statement: "Node") -> "Iterable[Node]":
        body = statement.child_by_field_name("body")
        return body.named_children if body and body.type in ("declaration_list", "enum_variant_list") else ()


def _with_sorted_uses(items: "list[Node]") -> "list[Node]":
    """The order of `use` lines means nothing. One that has an attribute stays behind it."""
    code = [item for item in items if not item.type.endswith("comment")]
    marked = {code[place + 1] for place, item in enumerate(code[:-1]) if item.type == "attribute_item"}
    uses = {item for item in code if item.type == "use_declaration"} - marked
    return [*sorted(uses, key=text), *(item for item in code if item not in uses)]
