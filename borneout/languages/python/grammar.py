"""Python's syntax, read with tree-sitter, since `ast` knows nothing newer than the worker's own version."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from tree_sitter import Node

from borneout.languages.grammar import (
    TRAP_MESSAGE,
    TRAP_NOTES,
    TRAPS_ARMED,
    WORD,
    Grammar,
    Import,
    Part,
    Source,
    descendants,
    field_text,
    text,
)
from borneout.languages.projects.conventions import words
from borneout.languages.projects.documents import INI, TOML
from borneout.languages.projects.splices import Splice
from borneout.languages.projects.trees import name_of
from borneout.shell.python_source import python_expression

TYPING_MODULES = (b"typing", b"typing_extensions", b"collections.abc")
_CODING = re.compile(rb"coding[:=][ \t]*[-\w.]+")
_TYPE_CHECKING = re.compile(rb"(\w+\.)?TYPE_CHECKING")
_TYPE_VARIABLE = re.compile(rb"(\w+\.)?(TypeVar|ParamSpec|TypeVarTuple)\(")
_CAST = re.compile(rb"((t|typing)\.)?cast")
_FOR_CHECKERS = re.compile(rb"@((t|te|typing|typing_extensions)\.)?(override|final|no_type_check)")
_OVERLOAD = re.compile(rb"@(\w+\.)?overload")
_IGNORES_ANNOTATIONS = re.compile(
    rb"""@(\w+\.)*(property|[gs]etter|deleter|staticmethod|classmethod|abstractmethod|override|final|no_type_check
        |cache|lru_cache|cached_property|(async)?contextmanager|wraps|total_ordering|deprecated|runtime_checkable)\b""",
    re.VERBOSE,
)
_PLAIN_BASE = re.compile(
    rb"""(metaclass=)?(\w+\.)*(object|ABC|ABCMeta|Generic|Protocol|\w*Error|\w*Exception|\w*Warning|str|int|dict|list
        |set|tuple|(Mutable)?(Mapping|Sequence|Set)|Iterator|Iterable)(\[.*\])?""",
    re.VERBOSE | re.DOTALL,
)
_TRAP_BODY = f"""
import posix
can_note = posix.access("{TRAP_NOTES}", posix.W_OK)
fires = posix.access("{TRAPS_ARMED}", posix.F_OK) or not can_note
if can_note:
    posix.close(posix.open("{TRAP_NOTES}/" + ("in_check" if fires else "elsewhere"), posix.O_CREAT))
if fires:
    raise BaseException("{TRAP_MESSAGE}")
"""
_TRAP = f'__import__("builtins").exec({_TRAP_BODY!r}, {{}})'.encode()
"""Tests often replace `open` and `os`, and code often catches `Exception`."""


class PythonGrammar(Grammar):
    stubs = ("*.pyi", "py.typed")
    entry_points = {
        "pyproject.toml": (
            TOML,
            words("project/*scripts project/entry-points tool/poetry/scripts tool/poetry/plugins"),
        ),
        "setup.cfg": (INI, ("options.entry_points",)),
    }
    single_tuples = ("subscript", "tuple_pattern", "type_parameter")
    functions = ("function_definition",)
    marks = ("decorator",)

    def language(self, path: str) -> str:
        return "tree_sitter_python:language"

    def is_directive(self, comment: Node, source: Source) -> bool:
        is_shebang = comment.start_byte == 0 and text(comment).startswith(b"#!")
        return is_shebang or (comment.start_point.row < 2 and bool(_CODING.search(text(comment))))

    def parts(self, node: Node, source: Source) -> Sequence[Part] | None:
        match node.type:
            case "line_continuation" | "pass_statement" | ";":
                return []
            case "block" | "module":
                return source.group(node, node.named_children)
            case "expression_statement":
                return _statement(node, source)
            case "string" | "concatenated_string":
                return _string(node)
            case "interpolation" if any(child.type == "=" for child in node.children):
                return [text(node), *node.children]  # f"{a = }" prints its own layout
            case "format_specifier":
                return [text(node), *node.named_children]
            case "parenthesized_expression":
                return node.named_children
            case "tuple" | "expression_list" | "with_clause":  # their parentheses are optional
                return source.group(node, node.named_children, node.type.replace("expression_list", "tuple"))
            case "tuple_pattern" | "pattern_list" if len(node.named_children) > 1:
                return source.group(node, node.named_children, "pattern_list")
            case "import_statement" | "import_from_statement" | "future_import_statement":
                return list(_imports(node, source))
            case "if_statement" if _TYPE_CHECKING.fullmatch(field_text(node, "condition")):
                return None if node.child_by_field_name("alternative") else source.erase(node)
            case "decorated_definition":
                is_overload = any(_OVERLOAD.fullmatch(text(child)) for child in node.children[:-1])
                return source.erase(node) if is_overload else node.children
            case "decorator" if _FOR_CHECKERS.fullmatch(text(node)):
                return source.erase(node)
            case "function_definition":
                return _function(node, source)
            case "call" if _CAST.fullmatch(field_text(node, "function")):
                return _cast(node, source)
        return None

    def names(self, statement: Node) -> Iterable[bytes]:
        node = statement.child_by_field_name("definition") or statement
        if node.type in ("function_definition", "class_definition"):
            return [field_text(node, "name")]
        assignment = _assignment(node)
        if assignment is None:
            return ()
        target = field_text(assignment, "left")
        if target == b"__all__":
            return WORD.findall(field_text(assignment, "right"))
        return [target] if WORD.fullmatch(target) else ()

    def members(self, statement: Node) -> Iterable[Node]:
        node = statement.child_by_field_name("definition") or statement
        body = node.child_by_field_name("body")
        return body.named_children if body and node.type == "class_definition" else ()

    def is_wiring(self, statement: Node) -> bool:
        return "import_" in statement.type or text(statement).startswith(b"__all__")

    def traps(self, bodies: Sequence[Node], source: Source) -> Iterator[Splice]:
        for body in bodies:
            first = next(child for child in body.named_children if not child.is_extra)
            margin = source.content[source.content.rfind(b"\n", 0, first.start_byte) + 1 : first.start_byte]
            if is_docstring(first):  # it must stay first, since it may hold doctests
                yield first.end_byte, first.end_byte, b"; " + _TRAP
            else:
                yield first.start_byte, first.start_byte, _TRAP + (b"; " if margin.strip() else b"\n" + margin)


def _assignment(statement: Node) -> Node | None:
    is_assignment = statement.type == "expression_statement" and statement.children[0].type == "assignment"
    return statement.children[0] if is_assignment else None


def _statement(node: Node, source: Source) -> Sequence[Part] | None:
    if is_docstring(node):
        # docopt makes a program's options from its docstring.
        return None if b"docopt" in source.content else []
    assignment = _assignment(node)
    if assignment is None:
        return None
    target, annotation, value = (assignment.child_by_field_name(name) for name in ("left", "type", "right"))
    if _TYPE_VARIABLE.match(text(value)):
        return source.erase(node)
    if target is None or (annotation and (_runs_code(annotation) or _is_field(node, source))):
        return None
    source.erase(annotation)
    if text(target) == b"__all__":
        return sorted(WORD.findall(text(value))) if value and _lists_strings(value) else None
    return [b"\0=", target, value] if value else []


def is_docstring(statement: Node) -> bool:
    """Whether a statement is a lone string or `...`, which does nothing."""
    if statement.type != "expression_statement" or statement.child_count != 1:
        return False
    is_literal = statement.children[0].type in ("string", "concatenated_string", "ellipsis")
    return is_literal and not any(node.type == "interpolation" for node in descendants(statement))


def _lists_strings(value: Node) -> bool:
    return value.type in ("list", "tuple") and all(each.type in ("string", "comment") for each in value.named_children)


def _runs_code(annotation: Node) -> bool:
    return any(node.type in ("call", "named_expression", "await", "yield") for node in descendants(annotation))


def _is_field(statement: Node, source: Source) -> bool:
    """Whether a statement lies directly in a class that may make fields of its annotations, as a dataclass does."""
    scope = statement.parent
    while scope and scope.type not in ("class_definition", "function_definition"):
        scope = scope.parent
    if scope is None or scope.type != "class_definition":
        return False
    classes = {field_text(node, "name"): node for node in source.root.children if node.type == "class_definition"}
    queue = [scope]
    for each in queue:
        if _may_read_annotations(each) or b"__init_subclass__" in text(each):
            return True
        bases = each.child_by_field_name("superclasses")
        for base in bases.named_children if bases else ():
            known = classes.pop(text(base).partition(b"[")[0], None)
            if known:
                queue.append(known)
            elif not _PLAIN_BASE.fullmatch(text(base)):
                return True
    return False


def _may_read_annotations(definition: Node) -> bool:
    """Whether it has a decorator that is not known to ignore annotations. A web route's reads them."""
    parent = definition.parent
    decorators = parent.children if parent and parent.type == "decorated_definition" else []
    return any(node.type == "decorator" and not _IGNORES_ANNOTATIONS.match(text(node)) for node in decorators)


def _function(node: Node, source: Source) -> Sequence[Part] | None:
    parameters, body = node.child_by_field_name("parameters"), node.child_by_field_name("body")
    if parameters is None or body is None or _may_read_annotations(node):
        return None
    annotations = [each.child_by_field_name("type") for each in parameters.named_children]
    annotations += [node.child_by_field_name("return_type"), node.child_by_field_name("type_parameters")]
    if any(annotation and _runs_code(annotation) for annotation in annotations):
        return None
    source.erase(*annotations)
    parts: list[Part] = [node.children[0], field_text(node, "name")]
    for parameter in (each for each in parameters.named_children if not each.is_extra):
        has_more = parameter.type.startswith(("typed_", "default_"))
        default = parameter.child_by_field_name("value")
        parts += [b",", parameter.children[0] if has_more else parameter]
        if default:
            parts += [b"=", default]
    return [*parts, body]


def _cast(call: Node, source: Source) -> Sequence[Part] | None:
    """`typing.cast` gives back its second argument. SQLAlchemy and ctypes have a `cast` that does more."""
    arguments = call.children[-1].named_children
    is_bare = field_text(call, "function") == b"cast"
    if len(arguments) != 2 or (is_bare and not re.search(rb"from typing import (\([^)]*|.*)\bcast\b", source.content)):
        return None
    source.erase(call.children[0], arguments[0])
    return arguments[1:]


def _string(node: Node) -> list[Part]:
    """A string is its value, whichever quotes it has and however it is split over lines."""
    pieces = [piece for piece in node.children if piece.type == "string"] or [node]
    prefixes = [text(piece.children[0]).rstrip(b"'\"").lower() for piece in pieces]
    if not any(prefix.strip(b"rbu") for prefix in prefixes):
        with suppress(ValueError):  # it is not UTF-8
            if isinstance(string := python_expression(text(node).decode()), ast.Constant):
                return [ascii(string.value).encode()]
        return [text(node)]
    parts: list[Part] = []
    for prefix, piece in zip(prefixes, pieces, strict=True):
        parts.append(prefix + b'"')
        parts += [part if part.type == "interpolation" else b'"' + text(part) for part in piece.children[1:-1]]
    return parts


def _imports(node: Node, source: Source) -> Iterator[Part]:
    module = b"__future__" if node.type == "future_import_statement" else field_text(node, "module_name")
    entries = node.children_by_field_name("name")
    if not entries:
        yield b"* from " + module
    for entry in sorted(entries, key=text) if module else entries:
        imported = field_text(entry, "name") or text(entry)
        name = field_text(entry, "alias") or imported.partition(b".")[0]
        only_types = (module or imported) in TYPING_MODULES or (module, name) == (b"__future__", b"annotations")
        # What a package's `__init__.py` imports, it also exports.
        is_export = name_of(source.path) == "__init__.py" and not only_types and module != b""
        origin = b" ".join((module, imported, name))
        yield origin if is_export else Import(name, origin, only_types)
