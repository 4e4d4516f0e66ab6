"""Find in a function's syntax the secrets that its variables' names do not give away."""

import ast
from collections.abc import Iterator

from pytest_richtrace.masking.names import Levels

_TIDYING = ("strip", "rstrip", "lstrip", "encode", "decode")


def assigned_secrets(function: ast.AST | None, levels: Levels) -> tuple[tuple[str, int], ...]:
    """Return the variables that are given a value fetched by a secret's name, with its secrecy."""
    pairs = _assignments(function) if function else ()
    return tuple((name, level) for name, value in pairs if (level := levels[_fetched(value)]))


def fetched_names(statement: ast.AST) -> list[str]:
    """Return the names under which an assertion gets its operands."""
    return [getattr(operand, "id", None) or _fetched(operand) for operand in _operands(statement)]


def _assignments(function: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    for node in ast.walk(function):
        match node:
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
                pairs = zip(targets, values, strict=False)
                yield from ((name.id, value) for name, value in pairs if type(name) is ast.Name)
            case (
                ast.Assign(targets=[ast.Name(id=name), *_], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
                | ast.NamedExpr(target=ast.Name(id=name), value=value)
            ):
                yield name, value


def _operands(statement: ast.AST) -> list[ast.expr]:
    match statement:
        case ast.Assert(test=ast.Compare(left=left, comparators=others)):
            return [left, *others]
        case ast.Assert(test=ast.Call(func=ast.Attribute(value=receiver))):
            return [receiver]
        case ast.Expr(value=ast.Call(func=ast.Attribute(attr=name), args=arguments)):
            return arguments[:2] if name.startswith("assert") else []
    return []


def _fetched(node: ast.expr) -> str:
    """Return the name under which an expression gets its value, or nothing."""
    match node:
        case ast.Attribute(attr=name) | ast.Subscript(slice=ast.Constant(value=str(name))):
            return name
        case ast.Await(value=inner) | ast.BoolOp(values=[inner, *_]):
            return _fetched(inner)
        case ast.Call(func=ast.Attribute(attr=name, value=inner)) if name in _TIDYING:
            return _fetched(inner)
        case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name), args=arguments):
            if name in ("get", "getenv", "pop") and arguments:
                key = getattr(arguments[0], "value", None)
                return key if type(key) is str else ""
            return name if name.startswith("get_") else ""
    return ""
