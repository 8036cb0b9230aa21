"""Go's syntax."""

import re
from collections.abc import Iterable, Iterator, Sequence

from tree_sitter import Node

from borneout.languages.grammar import (
    TRAP_MESSAGE,
    TRAP_NOTES,
    TRAPS_ARMED,
    Grammar,
    Part,
    Source,
    descendants,
    field_text,
    text,
)
from borneout.languages.projects.splices import Splice

_DIRECTIVE = re.compile(rb"//(go:|export |extern |line |\s*\+build)|/\*line ")
_TRAP = (
    f'if _, e := borneoutos.Stat("{TRAPS_ARMED}"); e == nil'
    f' || borneoutos.WriteFile("{TRAP_NOTES}/elsewhere", nil, 0600) != nil'
    f' {{ _ = borneoutos.WriteFile("{TRAP_NOTES}/in_check", nil, 0600); panic("{TRAP_MESSAGE}") }};'
).encode()


class GoGrammar(Grammar):
    functions = ("function_declaration", "method_declaration", "func_literal")
    declarations = ("field_declaration", "method_elem", "const_spec", "var_spec", "type_spec")

    def language(self, path: str) -> str:
        return "tree_sitter_go:language"

    def is_directive(self, comment: Node, source: Source) -> bool:
        # The comments above `import "C"` are C code.
        return bool(_DIRECTIVE.match(text(comment))) or source.content.find(b'"C"', comment.end_byte) >= 0

    def parts(self, node: Node, source: Source) -> Sequence[Part] | None:
        match node.type:
            case "statement_list" | "source_file":
                return source.group(node, node.named_children)
            case "interpreted_string_literal" | "raw_string_literal":
                return [text(node)]
            case "parenthesized_expression":
                return node.named_children
            case "import_declaration":
                return sorted(b" ".join(text(each).split()) for each in descendants(node) if each.type == "import_spec")
            case "interface_type" if not node.named_children:
                return [b"any"]
        return None

    def names(self, statement: Node) -> Iterable[bytes]:
        if statement.type == "method_declaration":
            receiver = next((each for each in descendants(statement) if each.type == "type_identifier"), None)
            return [text(receiver) + b"." + field_text(statement, "name")]
        if statement.type == "function_declaration":
            return [field_text(statement, "name")]
        if statement.type not in ("const_declaration", "var_declaration", "type_declaration"):
            return ()
        specs = [s for c in statement.named_children for s in (c.named_children if c.type == "var_spec_list" else [c])]
        return [text(name) for spec in specs for name in spec.children_by_field_name("name") if name.is_named]

    def is_wiring(self, statement: Node) -> bool:
        return statement.type in ("package_clause", "import_declaration")

    def traps(self, bodies: Sequence[Node], source: Source) -> Iterator[Splice]:
        for clause in (each for each in source.root.children if each.type == "package_clause"):
            yield clause.end_byte, clause.end_byte, b'; import borneoutos "os"'
        yield from ((body.start_byte + 1, body.start_byte + 1, _TRAP) for body in bodies)
