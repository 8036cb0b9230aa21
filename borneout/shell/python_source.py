"""Python's own parser, for any thread."""

import ast
import threading
import warnings

_ONE_AT_A_TIME = threading.Lock()
"""Before 3.11.8 and 3.12.2, two parses at once can end in a SystemError. Warning filters are shared as well."""


def python_module(source: str) -> ast.Module | None:
    """Return None where the source does not parse."""
    with _ONE_AT_A_TIME, warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None


def python_expression(source: str) -> ast.expr | None:
    match python_module(f"({source})"):
        case ast.Module(body=[ast.Expr(value=expression)]):
            return expression
    return None
