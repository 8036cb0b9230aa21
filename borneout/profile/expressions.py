"""The expressions of a CI file, as far as a pull request on Linux decides them. What it does not decide is None."""

import ast
import re
from collections.abc import Callable, Mapping

from borneout.shell.python_source import python_expression

Value = str | bool | None

LONGEST = 2000
_TOKEN = re.compile(r"""'(?:[^']|'')*'|"[^"]*"|\$?[A-Za-z_][\w.-]*|\d[\d.]*|&&|\|\||[!=]=|[!(),]|\S""")
_OPERATORS = {"&&": "and", "||": "or", "!": "not"}
_LITERALS: dict[str, Value] = {"true": True, "false": False, "null": ""}
_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "startswith": lambda text, start: text.lower().startswith(start.lower()),
    "endswith": lambda text, end: text.lower().endswith(end.lower()),
    "contains": lambda text, part: part.lower() in text.lower(),
    "format": lambda text, *values: re.sub(r"\{(\d)\}", lambda found: values[int(found[1])], text),
    "failure": lambda: False,
    "cancelled": lambda: False,
}


def filled_in(text: str, known: Mapping[str, str]) -> str:
    """Replace each `${{ … }}`. What is not known becomes nothing, as a missing value does on GitHub."""
    return re.sub(r"\$\{\{(.{0,2000}?)\}\}", lambda found: _text(value_of(found[1], known)), text, flags=re.DOTALL)


def may_hold(condition: str, known: Mapping[str, str]) -> bool:
    value = value_of(condition.strip().removeprefix("${{").removesuffix("}}"), known)
    return value is None or bool(value)


def value_of(expression: str, known: Mapping[str, str]) -> Value:
    """The expression is respelt as Python, so that Python's parser can read it. It is never run."""
    try:
        source = " ".join(map(_as_python, _TOKEN.findall(expression))) if len(expression) <= LONGEST else ""
        tree = python_expression(source.replace("') (", "')(")) if source else None
        return _value(tree, known) if tree else None
    except (ValueError, TypeError, IndexError, RecursionError):
        return None


def _as_python(token: str) -> str:
    if token[0] in "'\"" and len(token) > 1:
        return repr(token[1:-1].replace("''", "'"))
    if token[0].isdigit():
        return repr(token)
    return f"name({token!r})" if re.match(r"\$?\w", token) else _OPERATORS.get(token, token)


def _value(node: ast.expr, known: Mapping[str, str]) -> Value:
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.Call(func=ast.Name(), args=[ast.Constant(value=str(name))]):
            # The matrix and the inputs are known whole, so a name that they lack is empty.
            missing = "" if name.startswith(("matrix.", "inputs.")) else None
            value = known.get(name, _LITERALS.get(name, missing))
            return _LITERALS[value] if value in ("true", "false") and isinstance(value, str) else value
        case ast.Call(func=ast.Call(args=[ast.Constant(value=str(name))]), args=arguments):
            values = [_value(argument, known) for argument in arguments]
            function = _FUNCTIONS.get(name.lower())
            return function(*map(_text, values)) if function and None not in values else None
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            value = _value(operand, known)
            return None if value is None else not value
        case ast.Compare(left=left, ops=[ast.Eq() | ast.NotEq() as operator], comparators=[right]):
            sides = [_value(side, known) for side in (left, right)]
            are_equal = _text(sides[0]).lower() == _text(sides[1]).lower()
            return None if None in sides else are_equal == isinstance(operator, ast.Eq)
        case ast.BoolOp(op=operator, values=operands):
            values = [_value(operand, known) for operand in operands]
            deciding = (value for value in values if value is not None and bool(value) == isinstance(operator, ast.Or))
            return next(deciding, None if None in values else values[-1])
    return None


def _text(value: Value) -> str:
    return str(value).lower() if isinstance(value, bool) else value or ""
