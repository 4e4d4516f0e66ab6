"""Find in a function's source the secrets that its variables' names do not give away."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from pytest_richtrace.capture.patterns import find_in_source, has_stem
from pytest_richtrace.capture.secret_names import NO, Levels
from pytest_richtrace.capture.sites import Site

_LINES = 200
_TIDYING = ("strip", "rstrip", "lstrip", "encode", "decode")


class Aliases(NamedTuple):
    literals: tuple[str, ...] = ()  # as in `patch.dict(os.environ, {"API_KEY": "..."})`
    variables: tuple[tuple[str, int], ...] = ()  # as in `key = os.environ["API_KEY"]`
    asserted: int = NO  # the secrecy of an operand, as in `assert load()["password"] == ...`


NONE = Aliases()


def aliases_at(site: Site, levels: Levels, extra_names: tuple[str, ...]) -> Aliases:
    """Return what the source says, from the top of the function to the failing statement."""
    _, _, lineno, span = site.instruction
    if isinstance(site.source, str) or lineno is None:
        return NONE
    first = max(site.owner.code.co_firstlineno, lineno - _LINES)
    lines = site.source.lines[first - 1 : span.end_line if span else lineno]
    text = "\n".join([line[:2000] for line in lines])
    if not has_stem(text.lower(), extra_names):
        return NONE
    literals = tuple(secret for _, _, secret in find_in_source(text, extra_names))
    statement = site.statement
    if statement is None:
        return Aliases(literals)
    assigned = _assignments(statement.function) if statement.function else ()
    return Aliases(
        literals,
        tuple((name, level) for name, value in assigned if (level := levels[_fetched(value)])),
        max((levels[_fetched(operand)] for operand in _operands(statement.node)), default=NO),
    )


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
