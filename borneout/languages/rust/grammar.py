"""Rust's syntax."""

import re
from collections.abc import Iterable, Iterator, Sequence

from tree_sitter import Node

from borneout.languages.grammar import (
    TRAP_MESSAGE,
    TRAP_NOTES,
    TRAPS_ARMED,
    WORD,
    Grammar,
    Part,
    Source,
    field_text,
    text,
)
from borneout.languages.projects.documents import TOML
from borneout.languages.projects.splices import Splice
from borneout.languages.rust.items import RUST, parse

_FOR_READERS = re.compile(
    rb"""\#!?\[\s*(cfg_attr\(\s*(docsrs|doc|doc_cfg)\s*,
        |(cfg_attr\([^,]*,\s*)?(doc|allow|warn|deny|forbid|expect|must_use|deprecated|rustfmt::skip)\b(?![^"]*\)\s*,))""",
    re.VERBOSE,
)
"""Attributes that only the documentation, the formatter and the lints read."""
_TRAP = (
    f' {{ extern crate std as borneout_std; if borneout_std::path::Path::new("{TRAPS_ARMED}").exists()'
    f' || borneout_std::fs::write("{TRAP_NOTES}/elsewhere", "").is_err()'
    f' {{ borneout_std::fs::write("{TRAP_NOTES}/in_check", "").ok(); panic!("{TRAP_MESSAGE}") }} }} '
).encode()
"""The crate may be `no_std`."""
_CONST_TRAP = f' if true {{ panic!("{TRAP_MESSAGE}") }} '.encode()
"""A `const fn` can touch no file. Under `if`, the rest is not dead code, which a crate may deny."""


class RustGrammar(Grammar):
    entry_points = {"Cargo.toml": (TOML, ("features", "lib/path", "profile/*/panic", "profile/*/overflow-checks"))}
    single_tuples = ("tuple_pattern", "tuple_type", "token_tree")
    functions = ("function_item",)
    marks = ("attribute_item",)
    declarations = ("field_declaration", "enum_variant", "const_item", "function_signature_item")

    def language(self, path: str) -> str:
        return RUST

    def product_part(self, content: bytes) -> bytes:
        blanked = bytearray(content)
        for item in parse(content).walk():
            if item.key and item.is_test_side and item.kind != "test_switch":
                blanked[item.start : item.end] = b" " * (item.end - item.start)
        return bytes(blanked)

    def parts(self, node: Node, source: Source) -> Sequence[Part] | None:
        match node.type:
            case "source_file":
                return source.group(node, _with_sorted_uses(node.children))
            case "attribute_item" | "inner_attribute_item" if _FOR_READERS.match(text(node)):
                return []
            case "type_arguments" | "type_parameters" if all("lifetime" in each.type for each in node.named_children):
                return []
            case "generic_type":
                return node.children
            case "lifetime":
                return []
            case "string_literal" | "raw_string_literal":
                return [text(node)]
            case "parenthesized_expression":
                return node.named_children
            case "match_arm":
                return source.group(node, node.named_children)  # its comma is optional
            case "block" if _only_wraps_an_expression(node):
                return node.named_children
            case "use_list":
                return source.group(node, sorted(node.named_children, key=text))
            case "token_tree" if node.parent and node.parent.type != "token_tree":
                return source.group(node.parent, node.children)  # a macro's own brackets make no tuple
            case "token_repetition" | "token_repetition_pattern":
                return [b" ".join(text(node).split()), *node.named_children]  # its separator is no node
        return None

    def names(self, statement: Node) -> Iterable[bytes]:
        if statement.type == "use_declaration":
            is_export = text(statement).startswith(b"pub")
            return re.findall(rb"(\w+)\s*[,;}]", text(statement)) if is_export else ()
        if statement.type == "impl_item":
            return WORD.findall(field_text(statement, "type"))[:1]
        name = field_text(statement, "name")
        return [name] if name else ()

    def members(self, statement: Node) -> Iterable[Node]:
        body = statement.child_by_field_name("body")
        return body.named_children if body and body.type in ("declaration_list", "enum_variant_list") else ()

    def scope(self, node: Node) -> bytes:
        return field_text(node, "type") if node.type == "impl_item" else super().scope(node)

    def is_wiring(self, statement: Node) -> bool:
        is_module = statement.type == "mod_item" and statement.child_by_field_name("body") is None
        return is_module or statement.type in ("use_declaration", "extern_crate_declaration")

    def traps(self, bodies: Sequence[Node], source: Source) -> Iterator[Splice]:
        for body in bodies:
            head = body.parent.children if body.parent else []
            is_const = any(each.type == "function_modifiers" and b"const" in text(each) for each in head)
            inner = [each.end_byte for each in body.children if _is_inner(each)]
            place = max([body.start_byte + 1, *inner])
            yield place, place, _CONST_TRAP if is_const else _TRAP


def _only_wraps_an_expression(block: Node) -> bool:
    """Whether it is the body of a match arm or a closure, whose braces rustfmt adds and removes."""
    code = [child for child in block.children[1:-1] if not child.is_extra]
    is_body = block.parent is not None and block.parent.type in ("match_arm", "closure_expression")
    return is_body and len(code) == 1 and not code[0].type.endswith(("_statement", "_declaration", "_item"))


def _is_inner(node: Node) -> bool:
    """Whether it is an attribute or documentation of the block around it, and so must come first."""
    return node.type == "inner_attribute_item" or text(node).startswith((b"//!", b"/*!"))


def _with_sorted_uses(items: list[Node]) -> list[Node]:
    """The order of `use` lines means nothing. One that has an attribute stays behind it."""
    code = [item for item in items if not item.type.endswith("comment")]
    marked = {code[place + 1] for place, item in enumerate(code[:-1]) if item.type == "attribute_item"}
    uses = {item for item in code if item.type == "use_declaration"} - marked
    return [*sorted(uses, key=text), *(item for item in code if item not in uses)]
