"""Tell whether running some code can have changed an object. In doubt, it can."""

import ast
from collections.abc import Iterable
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from pytest_richtrace.safe import MISSING, objects
from pytest_richtrace.source.instructions import writes_anything
from pytest_richtrace.source.reads import Read, Scope, as_read
from pytest_richtrace.source.syntax import FUNCTIONS, children

MUTATORS = frozenset(
    "add append clear discard extend insert pop popitem popleft remove reverse setdefault sort "
    "update".split()
)
_HARMLESS_BUILT_INS = frozenset(
    "abs all any ascii bin bool bytes callable chr complex dict divmod enumerate float format "
    "frozenset getattr hasattr hash hex id int isinstance issubclass len list max min open ord pow "
    "print range repr reversed round set slice sorted str sum super tuple type zip".split()
)
_HARMLESS_MODULES = (
    "math",
    "json",
    "re",
    "posixpath",
    "ntpath",
    "genericpath",
    "decimal",
    "datetime",
)
# Methods that only text has, for when the receiver cannot be looked up.
_OF_TEXT = frozenset(
    "decode encode endswith format join lower lstrip partition rstrip split splitlines startswith "
    "strip upper".split()
)
_PLAIN_RECEIVERS = objects.SCALARS | objects.ids(list, tuple, dict, set, frozenset)
_HARMLESS_BLOCKS = frozenset(
    "open raises warns deprecated_call assertRaises assertRaisesRegex assertWarns "
    "assertLogs subTest "
    "suppress nullcontext trace_mark catch_warnings TemporaryDirectory NamedTemporaryFile".split()
)
_HARMLESS_MANAGERS = ("_thread", "_io", "threading", "_pytest")
_SUSPENSIONS = (ast.Await, ast.Yield, ast.YieldFrom, ast.AsyncFor, ast.AsyncWith)


class Call(NamedTuple):
    callee: Read | None
    name: str
    arguments: tuple[Read, ...]


class Effects(NamedTuple):
    """What syntax alone can tell. The rest depends on what the names stand for."""

    writes: bool = False
    calls: tuple[Call, ...] = ()
    attributes: tuple[Read, ...] = ()  # any may be a property
    iterated: tuple[Read, ...] = ()  # any may be a generator
    managers: tuple[ast.expr, ...] = ()


def effects_of(roots: Iterable[ast.AST], code: CodeType, *, consumes: bool = True) -> Effects:
    calls, attributes, iterated, managers = [], [], [], []
    pending: list[Any] = list(roots)
    for node in pending:
        cls = type(node)
        if cls is ast.Constant or cls in FUNCTIONS:
            continue
        if _writes(node, code):
            return Effects(writes=True)
        if cls is ast.Name:
            continue
        if cls is ast.Call:
            given = [*node.args, *(keyword.value for keyword in node.keywords)]
            reads = [
                as_read(getattr(each, "value", None) if type(each) is ast.Starred else each, code)
                for each in given
            ]
            name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
            calls.append(Call(as_read(node.func, code), name, tuple(filter(None, reads))))
        elif cls is ast.Attribute:
            attributes.append(as_read(node, code))
        elif cls is ast.withitem:
            managers.append(node.context_expr)
        elif consumes and (cls is ast.For or cls is ast.comprehension):
            iterated.append(as_read(node.iter, code))
        pending += children(node)
    return Effects(
        False,
        tuple(calls),
        tuple(filter(None, attributes)),
        tuple(filter(None, iterated)),
        tuple(managers),
    )


def _writes(node: Any, code: CodeType) -> bool:
    if type(node) is ast.AugAssign:  # which changes a list in place
        return type(node.value) is not ast.Constant
    if type(getattr(node, "ctx", None)) in (ast.Store, ast.Del):
        if type(node) is ast.Name:
            return (
                node.id in code.co_names
                or node.id in code.co_freevars
                or node.id in code.co_cellvars
            )
        return type(node) is ast.Attribute or type(node) is ast.Subscript
    return isinstance(node, _SUSPENSIONS)


def may_change_objects(effects: Effects, scope: Scope, failed: Read | None = None) -> bool:
    """`failed` is the callee that the exception came out of, whose own frames tell what it did."""
    calls = list(effects.calls)
    if failed and id(type(scope.look_up(failed))) in objects.ids(FunctionType, MethodType):
        calls = _without_last(calls, failed)
    return (
        effects.writes
        or not all(_is_harmless_call(call, scope) for call in calls)
        or any(_is_computed(read, scope) for read in effects.attributes)
        or any(_runs_code(scope.look_up(read)) for read in effects.iterated)
        or not all(_is_harmless_block(manager, scope) for manager in effects.managers)
    )


def _without_last(calls: list[Call], failed: Read) -> list[Call]:
    """Another call of the same function has run to its end."""
    others = [call for call in calls if not call.callee or call.callee.text != failed.text]
    return others if len(others) == len(calls) - 1 else calls


def _is_harmless_call(call: Call, scope: Scope) -> bool:
    callee = scope.look_up(call.callee) if call.callee else MISSING
    cls = type(callee)
    if issubclass(cls, type) and issubclass(callee, BaseException):
        return True
    base = call.callee and call.callee.base
    receiver = scope.look_up(base) if base else MISSING
    if call.name.startswith("assert") or call.name in _HARMLESS_BLOCKS:
        return not any(callable(scope.look_up(read)) for read in call.arguments[1:2])
    if call.callee and not base:
        known = call.name in _HARMLESS_BUILT_INS and (cls is BuiltinFunctionType or cls is type)
    elif type(receiver) is ModuleType:
        known = objects.as_text(vars(receiver).get("__name__")) in _HARMLESS_MODULES
    elif id(type(receiver)) in _PLAIN_RECEIVERS:
        known = call.name not in MUTATORS and not call.name.endswith(("_update", "__"))
    else:
        known = receiver is MISSING and call.name in _OF_TEXT
    return known and not any(_runs_code(scope.look_up(read)) for read in call.arguments)


def _runs_code(value: object) -> bool:
    """Tell whether a built-in that is given this value may run the user's code."""
    cls = type(value)
    if value is MISSING or id(cls) in _PLAIN_RECEIVERS or objects.package_of(cls) == "_io":
        return False
    if cls is FunctionType or cls is MethodType or objects.definer(cls, "__next__"):
        return True
    return type(objects.class_attribute(cls, "__iter__")) is FunctionType


def _is_computed(read: Read, scope: Scope) -> bool:
    """Tell whether the attribute comes from a property that does more than read."""
    owner = scope.look_up(read.base) if read.base else MISSING
    found = objects.class_attribute(type(owner), read.operand)
    if type(found) is not property or type(found.fget) is not FunctionType:
        return False
    code = found.fget.__code__
    return writes_anything(code) or not all(
        name in _HARMLESS_BUILT_INS or name in objects.stored(owner) for name in code.co_names
    )


def _is_harmless_block(manager: ast.expr, scope: Scope) -> bool:
    if type(manager) is ast.Call:
        name = getattr(manager.func, "attr", None) or getattr(manager.func, "id", "")
        if name in _HARMLESS_BLOCKS:
            return True
        manager = getattr(manager.func, "value", manager)  # `subtests.test()`
    read = as_read(manager, scope.frame.f_code)
    value = scope.look_up(read) if read else MISSING
    is_patch = objects.name_of(type(value)) == "MonkeyPatch"
    return objects.package_of(type(value)) in _HARMLESS_MANAGERS and not is_patch
