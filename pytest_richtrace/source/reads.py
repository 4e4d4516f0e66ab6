"""Find the names, attributes and subscripts that an expression reads, and look them up."""

import ast
from collections.abc import Iterator
from inspect import CO_OPTIMIZED, CO_VARARGS, CO_VARKEYWORDS
from types import CodeType, FrameType
from typing import Any

from pytest_richtrace.safe import MISSING, objects
from pytest_richtrace.source.syntax import children

_LONGEST = 20  # look-ups in one read
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Read:
    """A `local`, another `name`, a `constant`, or an `attribute` or `item` of another read."""

    def __init__(self, text: str, kind: str, operand: Any, base: "Read | None" = None) -> None:
        self.text, self.kind, self.operand, self.base = text, kind, operand, base
        self.is_literal: bool = kind == "constant" or (base is not None and base.kind == "constant")

    def names(self) -> Iterator[str]:
        if self.kind in ("local", "name"):
            yield self.operand
        if self.base:
            yield from self.base.names()
        if self.kind == "item":
            yield from self.operand.names()


def as_read(node: ast.AST | None, code: CodeType, depth: int = 0) -> Read | None:
    """Return the node as a read, if it is nothing but look-ups."""
    if type(node) is ast.Name:  # most are, and class patterns are slow
        spelt = mangled(node.id, code)
        return Read(node.id, "local" if is_local(spelt, code) else "name", spelt)
    if depth > _LONGEST:
        return None
    match node:
        case ast.Attribute(value=value, attr=name) if base := as_read(value, code, depth + 1):
            return Read(f"{base.text}.{name}", "attribute", mangled(name, code), base)
        case ast.Constant(value=value) if type(value) is not int or abs(value) < 1 << 64:
            return Read(repr(value), "constant", value)
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(value))) if value < 1 << 64:
            return Read(repr(-value), "constant", -value)
        case ast.Subscript(value=value, slice=index) if base := as_read(value, code, depth + 1):
            key = as_read(index, code, depth + 1)
            return key and Read(f"{base.text}[{key.text}]", "item", key, base)
    return None


def is_local(name: str, code: CodeType) -> bool:
    return name in code.co_varnames or name in code.co_cellvars or name in code.co_freevars


def parameter_names(code: CodeType) -> tuple[str, ...]:
    starred = bool(code.co_flags & CO_VARARGS) + bool(code.co_flags & CO_VARKEYWORDS)
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + starred]


def mangled(name: str, code: CodeType) -> str:
    """Return the name as the compiler spelt it: `__x` is `_Cart__x` inside class Cart."""
    if not name.startswith("__") or name.endswith("__"):
        return name
    used = code.co_names + code.co_varnames + code.co_cellvars + code.co_freevars
    for part in reversed(code.co_qualname.split(".")):
        if (candidate := f"_{part.lstrip('_')}{name}") in used:
            return candidate
    return name


def reads_in(node: ast.AST, code: CodeType) -> list[Read]:
    """Return the longest reads within an expression, in source order."""
    found = []
    pending: list[tuple[ast.AST, frozenset[str]]] = [(node, frozenset())]
    while pending:
        node, unknown = pending.pop()
        if type(node) is ast.Name and type(node.ctx) is not ast.Load:
            continue
        stored = type(getattr(node, "ctx", None)) in (ast.Store, ast.Del)
        read = None if stored else as_read(node, code)
        if read and unknown.isdisjoint(read.names()):
            found.append(read)
        elif not isinstance(node, (ast.Lambda, ast.stmt)):
            if isinstance(node, COMPREHENSIONS):
                unknown |= comprehension_variables(node)
            pending += [(child, unknown) for child in reversed(children(node))]
    return found


def comprehension_variables(node: Any) -> frozenset[str]:
    return frozenset(
        name.id
        for generator in node.generators
        for name in ast.walk(generator.target)
        if type(name) is ast.Name
    )


class Scope:
    """The names that a frame can see, less those whose value at the failure is not known."""

    def __init__(self, frame: FrameType, unknown: frozenset[str] = frozenset()) -> None:
        self.frame, self.locals, self.unknown = frame, objects.locals_of(frame), unknown

    def look_up(self, read: Read) -> Any:
        """Return the value of a read, or MISSING. None of the user's code runs."""
        kind, operand = read.kind, read.operand
        if read.base is None:
            if kind == "constant":
                return operand
            if operand in self.unknown:
                return MISSING
            return self.locals.get(operand, MISSING) if kind == "local" else self._name(operand)
        owner = self.look_up(read.base)
        if owner is MISSING or read.text in self.unknown:
            return MISSING
        if kind == "attribute":
            return objects.attribute(owner, operand)
        key = self.look_up(operand)
        return MISSING if key is MISSING else objects.item(owner, key)

    def temporaries(self) -> list[object]:
        """Return the unnamed parts of an `assert`, which pytest keeps to explain it."""
        named = self.locals.items()
        return [value for name, value in named if objects.as_text(name).startswith("@py_assert")]

    def _name(self, name: str) -> Any:
        if not self.frame.f_code.co_flags & CO_OPTIMIZED:
            if name in self.locals:
                return self.locals[name]
            if type(self.frame.f_locals) is not dict:
                return MISSING  # a custom namespace may have answered for it
        return self.global_name(name)

    def global_name(self, name: str) -> Any:
        scope = objects.as_dict(self.frame.f_globals)
        if name not in scope:
            scope = objects.as_dict(self.frame.f_builtins)
        return scope.get(name, MISSING)
