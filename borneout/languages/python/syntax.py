"""Python source as a tree, with the byte offsets of its nodes."""

import ast
import io
import tokenize
from collections.abc import Iterator
from itertools import accumulate

from borneout.shell.python_source import python_module

Scope = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
BOM = b"\xef\xbb\xbf"


class Module:
    def __init__(self, source: bytes, tree: ast.Module) -> None:
        self.source = source
        self.tree = tree
        self._starts = [0, *accumulate(map(len, source.splitlines(keepends=True)))]
        self._starts[0] = len(BOM) if source.startswith(BOM) else 0

    def span(self, node: ast.stmt) -> tuple[int, int]:
        """Return where a node starts and ends, with its decorators."""
        start = self._starts[node.lineno - 1] + node.col_offset
        if decorators := getattr(node, "decorator_list", None):
            first = self._starts[decorators[0].lineno - 1] + decorators[0].col_offset
            start = self.source.rfind(b"@", 0, first)
        return start, self._starts[(node.end_lineno or 1) - 1] + (node.end_col_offset or 0)

    def text(self, node: ast.stmt) -> bytes:
        start, end = self.span(node)
        return self.source[start:end]

    def margin(self, node: ast.stmt) -> bytes:
        """Return what stands before a statement on its first line."""
        start = self.span(node)[0]
        return self.source[max(self.source.rfind(b"\n", 0, start) + 1, self._starts[0]) : start]

    def scopes(self) -> Iterator[tuple[tuple[str, ...], Scope]]:
        """Yield the module, and its classes and functions by qualified name, in the order of the source."""
        stack: list[tuple[tuple[str, ...], ast.AST]] = [((), self.tree)]
        while stack:
            names, node = stack.pop()
            if isinstance(node, Scope):
                names = names if isinstance(node, ast.Module) else (*names, node.name)
                yield names, node
            if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                children = [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr)]
                stack += [(names, child) for child in reversed(children)]


def parse(source: bytes | None) -> Module | None:
    source = source or b""
    try:
        # Under another declared encoding, what reads as a comment here could be code to Python.
        if tokenize.detect_encoding(io.BytesIO(source).readline)[0] not in ("utf-8", "utf8", "utf-8-sig", "iso-8859-1"):
            return None
        tree = python_module(source.decode("utf-8-sig"))
    except (SyntaxError, ValueError):
        return None
    return Module(source, tree) if tree else None


def docstring(scope: Scope) -> tuple[ast.stmt, str] | None:
    match scope.body:
        case [ast.Expr(value=ast.Constant(value=str(text))) as statement, *_]:
            return statement, text
    return None
