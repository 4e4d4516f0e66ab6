"""Notice a parameter whose value plainly contradicts its annotation, without evaluating either."""

import ast
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from pytest_richtrace.safe import objects
from pytest_richtrace.source import Bindings, Read, Scope, Statement, as_read, parse

_NONE = Read("None", "constant", type(None))
_SCALARS = objects.ids(int, float, complex, str, bytes, bool, type(None))
_BUILT_IN = _SCALARS | objects.ids(list, tuple, dict, set, frozenset, bytearray)
# What type checkers accept in place of a declared class.
_PROMOTIONS: dict[int, tuple[type, ...]] = {
    id(float): (int,),
    id(complex): (int, float),
    id(bytes): (bytearray, memoryview),
}
_STAND_IN_HOOKS = ("__getattr__", "__index__", "__array_interface__")


class Declaration(NamedTuple):
    text: str
    alternatives: tuple[Read, ...]
    has_odd_default: bool


def declarations(statement: Statement, scope: Scope) -> dict[str, Declaration]:
    """Return the annotations that can be checked, of parameters that the body never rebinds."""
    function = statement.function
    if function is None:
        return {}
    signature = function.args
    positional = signature.posonlyargs + signature.args
    defaults = [None] * (len(positional) - len(signature.defaults)) + signature.defaults
    annotated = [
        (parameter, parameter.annotation, default)
        for parameter, default in zip(
            positional + signature.kwonlyargs, defaults + signature.kw_defaults, strict=True
        )
        if parameter.annotation
    ]
    if not annotated:
        return {}
    rebound = Bindings(statement).bound_in(function.body)
    generic = Bindings(statement).bound_in(getattr(function, "type_params", ()))
    found = {}
    for parameter, annotation, default in annotated:
        alternatives = list(_alternatives(annotation, scope))
        reads = tuple(read for read in alternatives if read and generic.isdisjoint(read.names()))
        if parameter.arg not in rebound and len(reads) == len(alternatives):
            text = " | ".join(read.text for read in reads)
            if isinstance(default, ast.Constant) and default.value is None:
                reads += (_NONE,)
            odd = default is not None and not isinstance(default, ast.Constant)
            found[parameter.arg] = Declaration(text, reads, odd)
    return found


def _alternatives(node: ast.expr, scope: Scope) -> Iterator[Read | None]:
    """Yield the members of a union; None stands for one that is not a plain class name."""
    match node:
        case ast.Constant(value=None):
            yield _NONE
        case ast.Constant(value=str(text)):
            match parse(text):
                case ast.Module(body=[ast.Expr(value=inner)]):
                    yield from _alternatives(inner, scope)
                case _:
                    yield None
        case ast.BinOp(left=left, op=ast.BitOr(), right=right):
            yield from _alternatives(left, scope)
            yield from _alternatives(right, scope)
        case ast.Subscript(value=generic, slice=arguments):
            read = as_read(generic, scope.frame.f_code)
            if read and read.operand in ("Optional", "Union"):
                for member in arguments.elts if isinstance(arguments, ast.Tuple) else [arguments]:
                    yield from _alternatives(member, scope)
                if read.operand == "Optional":
                    yield _NONE
            else:
                yield read
        case _:
            yield as_read(node, scope.frame.f_code)


def contradicts(value: object, declared: Declaration, scope: Scope, owner: type | None) -> bool:
    actual = type(value)
    classes = []
    for read in declared.alternatives:
        cls = _resolve(read, scope, owner)
        # A metaclass may accept anything: ABCs, protocols, typed dicts.
        if type(cls) is not type:
            return False
        if issubclass(actual, (cls, *_PROMOTIONS.get(id(cls), ()))):
            return False
        classes.append(cls)
    if id(actual) in _BUILT_IN:
        return not (declared.has_odd_default and value is None)
    # Any other object may be a fake or a proxy, unless a mere number or text was asked for.
    return (
        _SCALARS.issuperset(map(id, classes))
        and not declared.has_odd_default
        and objects.package_of(actual) not in ("unittest", "mock", "_pytest")  # ANY, a sentinel
        and not any(
            re.search("Lazy|Proxy|Promise", objects.name_of(base)) for base in objects.mro(actual)
        )
        and objects.definer(actual, "__class__") is object
        and not any(objects.definer(actual, hook) for hook in _STAND_IN_HOOKS)
    )


def _resolve(read: Read, scope: Scope, owner: type | None) -> Any:
    """Return the class that a name stood for when the function was defined, if that is certain."""
    if read.kind == "constant":
        return read.operand
    cls = _global(read, scope)
    if type(cls) is not type or objects.name_of(cls) != read.operand:
        return None  # an alias, or a name that the test has patched
    if owner and any(objects.definer(owner, name) for name in read.names()):
        return None
    nested = (
        "<locals>" in scope.frame.f_code.co_qualname
    )  # the enclosing function may define the name
    return cls if id(cls) in _BUILT_IN or not nested else None


def _global(read: Read, scope: Scope) -> Any:
    if read.kind == "attribute" and read.base:
        return objects.attribute(_global(read.base, scope), read.operand)
    return scope.global_name(read.operand) if read.kind in ("local", "name") else None
