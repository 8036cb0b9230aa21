"""The syntax of JavaScript and TypeScript, with JSX."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from tree_sitter import Node

from borneout.languages.grammar import (
    TRAP_MESSAGE,
    TRAP_NOTES,
    TRAPS_ARMED,
    Grammar,
    Import,
    Part,
    Source,
    descendants,
    field_text,
    text,
)
from borneout.languages.projects.conventions import words
from borneout.languages.projects.documents import JSON
from borneout.languages.projects.splices import Splice

TYPESCRIPT = "tree_sitter_typescript:language_typescript"
TSX = "tree_sitter_typescript:language_tsx"
TYPES = words("""
    type_arguments type_parameters type_predicate_annotation asserts_annotation implements_clause interface_declaration
    type_alias_declaration ambient_declaration function_signature method_signature abstract_method_signature
    index_signature override_modifier
""")
_DIRECTIVE = re.compile(rb"@jsx|\bwebpack[A-Z]\w+:|@vite-ignore|[#@]__[A-Z_]+__|@ngInject")
_EXPORTS = re.compile(rb"(?:module\.)?exports(?:\.([\w$]+))?")
_REQUIRES = re.compile(rb"""require\(["'][^"']*["']\)(\.[\w$]+)*""")
_TRAP = (
    "globalThis.Function(\"try { const fs = process.getBuiltinModule?.('fs') ?? process.mainModule.require('fs'); "
    f"if (!fs.existsSync('{TRAPS_ARMED}')) return fs.writeFileSync('{TRAP_NOTES}/elsewhere', ''); "
    f"fs.writeFileSync('{TRAP_NOTES}/in_check', '') }} catch (error) {{}} throw new Error('{TRAP_MESSAGE}')\")()"
).encode()
"""As text, it needs no import and no types, and TypeScript does not take the rest of the function for dead code."""


class JavaScriptGrammar(Grammar):
    stubs = ("*.d.ts", "*.d.cts", "*.d.mts", "*.flow")
    entry_points = {
        "package.json": (JSON, words("main module browser bin exports imports type scripts/start scripts/*install"))
    }
    functions = words("""
        function_declaration function_expression generator_function generator_function_declaration arrow_function
        method_definition
    """)
    marks = ("decorator",)

    def language(self, path: str) -> str:
        if path.endswith(".tsx"):
            return TSX
        if path.endswith("ts"):
            return TYPESCRIPT
        return "tree_sitter_javascript:language"

    def is_directive(self, comment: Node, source: Source) -> bool:
        return bool(_DIRECTIVE.search(text(comment)))

    def parts(self, node: Node, source: Source) -> Sequence[Part] | None:
        match node.type:
            case kind if kind in TYPES:
                return source.erase(node)
            case ";":
                return []
            case "type_annotation":
                return None if _is_reflected(node) else source.erase(node)
            case "as_expression" | "satisfies_expression" | "non_null_expression":
                return [*source.erase(*node.children[1:]), node.children[0]]
            case "type_assertion" | "class_heritage":
                return node.children
            case "parenthesized_expression" if b"?." not in text(node):  # (a?.b).c may throw where a?.b.c does not
                return node.named_children
            case "program":
                return source.group(node, node.children)
            case "formal_parameters":
                return [each for each in node.named_children if field_text(each, "pattern") != b"this"]
            case "required_parameter" | "optional_parameter":
                return [b",", *(child for child in node.children if child.type != "?")]
            case "identifier" if node.parent and node.parent.child_by_field_name("parameter") == node:
                return [b",", text(node)] if source.path.endswith(("ts", "tsx")) else None
            case "public_field_definition" | "method_definition":
                return _member(node, source)
            case "string" if _is_plain_key(node):
                return [text(node)[1:-1]]
            case "new_expression" if field_text(node, "arguments") == b"()":
                return source.group(node, node.children[:-1])
            case "string":
                return [b'"' + re.sub(rb"""\\(["'])|(\\.)""", rb"\1\2", text(node)[1:-1])]
            case "import_statement":
                return list(_imports(node, source))
            case "export_statement" if _exports_only_types(node):
                return source.erase(node)
            case "jsx_element":
                return list(_markup(node, source))
        return None

    def names(self, statement: Node) -> Iterable[bytes]:
        node = statement.child_by_field_name("declaration") or statement
        match node.type:
            case "lexical_declaration" | "variable_declaration":
                targets = (each.child_by_field_name("name") for each in node.named_children if not _requires(each))
                return [text(target) for target in targets if target and target.type == "identifier"]
            case "export_statement":
                specifiers = (each for each in descendants(node) if each.type == "export_specifier")
                return [field_text(each, "alias") or field_text(each, "name") for each in specifiers]
            case "expression_statement":
                return _assigned_exports(node.children[0])
        name = field_text(node, "name") or field_text(node, "property")
        return [name] if name else ()

    def members(self, statement: Node) -> Iterable[Node]:
        body = (statement.child_by_field_name("declaration") or statement).child_by_field_name("body")
        return body.named_children if body and body.type == "class_body" else ()

    def is_wiring(self, statement: Node) -> bool:
        match statement.type:
            case "export_statement":
                value = statement.child_by_field_name("declaration") or statement.child_by_field_name("value")
                return value is None or value.type == "identifier"
            case "lexical_declaration" | "variable_declaration":
                return all(map(_requires, statement.named_children))
            case "expression_statement" if _EXPORTS.fullmatch(field_text(statement.children[0], "left")):
                value = statement.children[0].children[-1]
                entries = value.named_children if value.type == "object" else [value]
                values = (each.child_by_field_name("value") or each for each in entries if not each.is_extra)
                return all(each.type.endswith("identifier") or _REQUIRES.search(text(each)) for each in values)
        return statement.type == "import_statement"

    def traps(self, bodies: Sequence[Node], source: Source) -> Iterator[Splice]:
        for body in bodies:
            if body.type != "statement_block":
                yield body.start_byte, body.start_byte, b"(" + _TRAP + b", "
                yield body.end_byte, body.end_byte, b")"
                continue
            # "use strict" and its like must stay first.
            statements = (each for each in body.named_children if not each.is_extra)
            directives = list(takewhile(_is_string, statements))
            place = directives[-1].end_byte if directives else body.start_byte + 1
            yield place, place, b";" * bool(directives) + _TRAP + b";"


def _is_plain_key(string: Node) -> bool:
    """Whether it is an object's key that needs no quotes."""
    is_key = string.parent is not None and string.parent.child_by_field_name("key") == string
    return is_key and bool(re.fullmatch(rb"[A-Za-z_$][\w$]*", text(string)[1:-1]))


def _is_string(statement: Node) -> bool:
    return statement.type == "expression_statement" and statement.children[0].type == "string"


def _requires(declarator: Node) -> bool:
    return bool(_REQUIRES.fullmatch(field_text(declarator, "value")))


def _is_reflected(annotation: Node) -> bool:
    """Whether it types a member of a class with decorators, which TypeScript can hand to them at run time."""
    node = annotation.parent
    while node and node.type not in ("class_body", "statement_block"):
        node = node.parent
    if node is None or node.parent is None or node.type != "class_body":
        return False
    declaration = node.parent
    around = declaration.parent.children if declaration.parent and declaration.parent.type == "export_statement" else []
    inside = [child for member in node.children for child in (member, *member.children)]
    return any(each.type == "decorator" for each in (*around, *declaration.children, *inside))


def _member(node: Node, source: Source) -> Sequence[Part]:
    if any(child.type in ("declare", "abstract") for child in node.children):
        return source.erase(node)
    for_checkers = ("accessibility_modifier", "readonly", "?", "!")
    return source.group(node, [child for child in node.children if child.type not in for_checkers])


def _exports_only_types(node: Node) -> bool:
    return any(child.type == "type" or child.type in TYPES for child in node.children)


def _imports(node: Node, source: Source) -> Iterator[Part]:
    clause = next((child for child in node.children if child.type == "import_clause"), None)
    if any(child.type == "type" for child in node.children):
        return
    if clause is None:
        yield from node.children
        return
    module = field_text(node, "source")[1:-1] + b"".join(text(c) for c in node.children if c.type == "import_attribute")
    entries = [e for c in clause.named_children for e in (c.named_children if c.type == "named_imports" else [c])]
    for entry in sorted(entries, key=text):
        if entry.is_extra or text(entry).startswith(b"type "):
            continue
        name = text(entry).split()[-1]
        origin = b" ".join((module, entry.type.encode(), *text(entry).split()))
        # JSX may use React without naming it.
        yield origin if name == b"React" and source.path.endswith("x") else Import(name, origin)


def _markup(element: Node, source: Source) -> Iterator[Part]:
    """An element's children, with the text between them as JSX reads it: space around a line break is dropped."""
    position = element.start_byte
    pending = b""
    for child in element.children:
        if child.type in ("jsx_text", "html_character_reference"):
            continue
        between = re.sub(rb"\A\s*\n\s*|(?<!\s)\s*\n\s*\Z", b"", source.content[position : child.start_byte])
        pending += re.sub(rb"(?<!\s)\s*\n\s*", b" ", between)
        position = child.end_byte
        if child.type != "jsx_expression" or not all(inner.is_extra for inner in child.named_children):
            yield from (b'"' + pending, child)
            pending = b""


def _assigned_exports(node: Node) -> list[bytes]:
    """The names in `exports.a = ...` and in `module.exports = {a, b}`."""
    target = _EXPORTS.fullmatch(field_text(node, "left"))
    value = node.child_by_field_name("right")
    if target is None or value is None:
        return []
    if target[1]:
        return [target[1]]
    entries = [each for each in value.named_children if not each.is_extra] if value.type == "object" else []
    return [field_text(each, "key") or field_text(each, "name") or text(each) for each in entries]
