"""The items of a Rust file, each with its attributes and documentation."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from tree_sitter import Node

from borneout.languages.grammar import syntax_tree

Key = tuple[str, ...]
Span = tuple[int, int]

RUST = "tree_sitter_rust:language"
DEEPEST = 32
_CONTAINERS = ("mod_item", "impl_item", "trait_item")
_COMMENTS = ("line_comment", "block_comment")
_TEST_ATTRIBUTE = re.compile(
    rb"#\[\s*(?:\w+::)*(?:test|rstest|test_case|bench|quickcheck|proptest|wasm_bindgen_test)\s*[\](]"
)
_ONLY_IN_TESTS = re.compile(rb"#!?\[\s*cfg\(\s*(?:all\((?:[^()]*,|[^()]*\([^()]*\)\s*,)?\s*)?(?:doc)?test\s*[,)]")
_CONDITION = re.compile(rb"#!?\[\s*cfg\(")
_TEST_MODULE = re.compile(r"tests?|tests?_\w+|\w+_tests?")


@dataclass
class Item:
    """An item, or the file itself, whose key is empty."""

    key: Key
    """Unique in the file, and the same in another version of it."""
    kind: str
    name: str
    start: int
    """Of its first attribute or line of documentation."""
    end: int
    public: bool = False
    attributes: list[bytes] = field(default_factory=list)
    outer_docs: list[Span] = field(default_factory=list)
    inner_docs: list[Span] = field(default_factory=list)
    body: Span | None = None
    """Inside the braces, for an item that holds others."""
    children: list["Item"] = field(default_factory=list)

    def has(self, attribute: re.Pattern[bytes]) -> bool:
        return any(attribute.match(text) for text in self.attributes)

    @property
    def is_test(self) -> bool:
        return self.kind == "function_item" and self.has(_TEST_ATTRIBUTE)

    @property
    def is_test_module(self) -> bool:
        """Whether it is named or shaped as a test module, whatever its `cfg` now says."""
        if self.kind != "mod_item":
            return False
        is_sealed = self.has(_CONDITION) and not any(child.public for child in self.children)
        holds_tests = any(child.is_test for child in self.children)
        return self.name == "tests" or (holds_tests and (is_sealed or bool(_TEST_MODULE.fullmatch(self.name))))

    @property
    def is_test_side(self) -> bool:
        return self.is_test or self.is_test_module or self.has(_ONLY_IN_TESTS) or self.kind == "test_switch"

    def walk(self) -> Iterator["Item"]:
        yield self
        for child in self.children:
            yield from child.walk()


@lru_cache(maxsize=64)
def parse(source: bytes) -> Item:
    file = Item((), "file", "", 0, len(source), body=(0, len(source)))
    _fill(file, syntax_tree(RUST, source), source)
    return file


def _fill(parent: Item, body: Node, source: bytes) -> None:
    seen: Counter[str] = Counter()
    attributes: list[Node] = []
    docs: list[Span] = []
    for node in body.named_children:
        text = source[node.start_byte : node.end_byte]
        if node.type in _COMMENTS:
            span = node.start_byte, node.start_byte + len(text.rstrip(b"\r\n"))
            if text.startswith(b"//!"):
                parent.inner_docs.append(span)
            elif text.startswith(b"///") and not text.startswith(b"////"):
                docs.append(span)
        elif node.type == "attribute_item":
            attributes.append(node)
        elif node.type == "inner_attribute_item" and not re.match(rb"#!\[\s*cfg\(.*not\(\s*test\b", text):
            parent.attributes.append(text)
        else:
            item = _item(node, attributes, docs, source)
            # A helper for tests may have a twin for other builds, and must not take its number.
            label = f"{'test ' * (item.has(_ONLY_IN_TESTS) and not item.is_test)}{item.kind} {item.name}"
            seen[label] += 1
            item.key = (*parent.key, f"{label} {seen[label]}")
            inner = node.child_by_field_name("body")
            if item.kind in _CONTAINERS and inner is not None and len(item.key) < DEEPEST:
                item.body = inner.start_byte + 1, inner.end_byte - 1
                _fill(item, inner, source)
            parent.children.append(item)
            attributes, docs = [], []


def _item(node: Node, attributes: list[Node], docs: list[Span], source: bytes) -> Item:
    text = source[node.start_byte : node.end_byte]
    kind = "test_switch" if node.type == "inner_attribute_item" else node.type
    marks = [source[each.start_byte : each.end_byte] for each in attributes]
    if kind in ("macro_invocation", "expression_statement") and b"#[test]" in text:
        kind, marks = "function_item", [*marks, b"#[test]"]
    start = min([node.start_byte, *(each.start_byte for each in attributes), *(span[0] for span in docs)])
    return Item((), kind, _name(node, source), start, node.end_byte, text.startswith(b"pub"), marks, docs)


def _name(node: Node, source: bytes) -> str:
    """An item with no name is known by its head, or by its whole text."""
    name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
    span = (name.start_byte, name.end_byte) if name else (node.start_byte, body.start_byte if body else node.end_byte)
    return " ".join(source[span[0] : span[1]].decode(errors="replace").split())
