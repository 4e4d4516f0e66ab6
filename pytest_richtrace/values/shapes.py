"""Sort classes by how their instances can be described without running the user's code."""

import collections
import re
import sys
from types import (
    CodeType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, NamedTuple

from pytest_richtrace.safe import class_attribute, module_of, name_of, objects, package_of
from pytest_richtrace.source import classify

_KNOWN_REPRS: list[tuple[str, type, list[type]]] = [
    ("number", int, [int]),
    ("standard", object, [bool, float, complex, type(None), range, type(...)]),
    ("text", str, [str, bytes, bytearray]),
    ("sequence", list, [list]),
    ("sequence", tuple, [tuple]),
    ("sequence", set, [set]),
    ("sequence", frozenset, [frozenset]),
    ("sequence", collections.deque, [collections.deque]),
    ("sequence", type({}.keys()), [type({}.keys())]),
    ("sequence", type({}.values()), [type({}.values())]),
    ("mapping", dict, [dict, collections.defaultdict, collections.Counter]),
    ("mapping", collections.OrderedDict, [collections.OrderedDict]),
    ("wrapper", object, [collections.UserDict, collections.UserList, collections.ChainMap]),
    ("wrapper", object, [type(vars(object))]),
    ("fields", object, [object, SimpleNamespace]),
    ("exception", object, [BaseException, BaseExceptionGroup]),
]
_BY_REPR_OWNER = {
    id(owner): (kind, base) for kind, base, owners in _KNOWN_REPRS for owner in owners
}
_SELF_DESCRIBING = objects.ids(
    MemberDescriptorType, GetSetDescriptorType, CodeType, memoryview, re.Match
)
_STANDARD = frozenset("datetime decimal pathlib uuid fractions ipaddress zoneinfo re".split())
_ARRAYS = {
    ("numpy", "ndarray"): ("shape", "dtype"),
    ("torch", "Tensor"): ("shape", "dtype"),
    ("pandas", "DataFrame"): ("shape", "columns", "dtypes"),
    ("pandas", "Series"): ("shape", "dtype", "name"),
    ("pandas", "Index"): ("shape", "dtype"),
    ("polars", "DataFrame"): ("shape", "columns", "dtypes"),
    ("polars", "Series"): ("shape", "dtype", "name"),
    ("jaxlib", "ArrayImpl"): ("shape", "dtype"),
    ("tensorflow", "_EagerTensorBase"): ("shape", "dtype"),
}
_LAZY = {("django", "QuerySet"), ("django", "RawQuerySet"), ("django", "LazyObject")}


class Shape(NamedTuple):
    kind: str
    base: Any = None  # the class whose own methods may be used on the value
    fields: tuple[str, ...] | None = None


def shape_of(cls: type) -> Shape:
    known = _shapes_by_repr(cls)
    key = 0 if 0 in known else id(objects.class_attribute(cls, "__repr__"))
    if key not in known:
        key = 0 if objects.is_native(cls) else key
        known[key] = _shape_of(cls)
    return known[key]


@objects.per_class
def _shapes_by_repr(cls: type) -> dict[int, Shape]:
    """By the id of its `__repr__`, which a test may patch; by 0 if the class cannot change."""
    return {}


def _shape_of(cls: type) -> Shape:
    owner: Any = objects.definer(cls, "__repr__")
    if (module_of(cls), name_of(cls)) == ("os", "_Environ"):
        return Shape("environ")
    if id(cls) in objects.ROUTINES or issubclass(cls, (type, ModuleType)):
        return Shape("named")
    for base in objects.mro(cls):
        identity = package_of(base), name_of(base)
        if identity in _ARRAYS:
            return Shape("array", base, _ARRAYS[identity])
        if identity == ("numpy", "generic") and objects.is_native(cls):
            return Shape("opaque" if name_of(cls) == "void" else "standard", owner)
        if identity[1] == "NonCallableMock":
            return Shape("mock")
        if identity in _LAZY:
            return Shape("opaque")
    if objects.definer(cls, "__next__") or objects.definer(cls, "__anext__"):
        return Shape("opaque")

    parameters = class_attribute(cls, "__dataclass_params__")
    if owner is object and objects.attribute(parameters, "repr") is False:
        return Shape("opaque")
    if id(owner) in _BY_REPR_OWNER:
        kind, base = _BY_REPR_OWNER[id(owner)]
        if owner is object and objects.definer(cls, "__attrs_attrs__"):
            return Shape("opaque")  # attrs was told `repr=False`
        return Shape(kind, owner if kind == "standard" else base)
    method = class_attribute(cls, "__repr__")  # `enum` copies its own into a `(str, Enum)`
    if type(method) is FunctionType and method.__globals__.get("__name__") == "enum":
        return Shape("enum")
    if package_of(owner) in _STANDARD and (
        objects.is_native(owner) or package_of(cls) in _STANDARD
    ):
        return Shape("standard", owner)
    if id(cls) in _SELF_DESCRIBING:
        return Shape("standard", owner)
    if module_of(owner) in ("_thread", "_io", "builtins", "weakref"):
        return Shape("opaque")
    fields = _generated_fields(cls, owner)
    return Shape("hand-written") if fields is None else Shape("fields", fields=fields)


def shape_beneath(cls: type) -> Shape | None:
    """Return the shape that a class with a hand-written repr has from a built-in base."""
    if is_enum(cls):
        return Shape("enum")
    for base in objects.mro(cls)[:-1]:
        if id(base) in _BY_REPR_OWNER:
            kind, inner = _BY_REPR_OWNER[id(base)]
            return Shape(kind, base if kind == "standard" else inner)
    is_model = any(
        (package_of(base), name_of(base)) == ("django", "Model") for base in objects.mro(cls)
    )
    return (
        Shape("fields")
        if is_model and package_of(objects.definer(cls, "__repr__") or cls) == "django"
        else None
    )


def is_enum(cls: type) -> bool:
    return any((module_of(base), name_of(base)) == ("enum", "Enum") for base in objects.mro(cls))


@objects.per_class
def is_from_a_library(cls: type) -> bool:
    file = objects.stored(sys.modules.get(module_of(cls))).get("__file__")
    return type(file) is str and classify(file).origin != "project"


def _generated_fields(cls: type, owner: type) -> tuple[str, ...] | None:
    """Return the fields that a generated `__repr__` shows; None for a hand-written one."""
    scope = objects.namespace(owner)
    method = scope["__repr__"]
    if type(method) is not FunctionType:
        return None
    wrapped = method.__dict__.get("__wrapped__")
    file = (wrapped if type(wrapped) is type(method) else method).__code__.co_filename
    if "__dataclass_fields__" in scope and file == "<string>":
        real_field = sys.modules["dataclasses"]._FIELD  # not an InitVar or a ClassVar
        fields = scope["__dataclass_fields__"].values()
        return tuple(
            field.name for field in fields if field.repr and field._field_type is real_field
        )
    if "__attrs_attrs__" in scope and file.startswith("<attrs generated"):
        return tuple(field.name for field in scope["__attrs_attrs__"] if field.repr is True)
    if "_fields" in scope and method.__globals__ is vars(collections):
        return tuple(scope["_fields"])
    customised = (objects.definer(cls, name) or cls for name in ("__repr_args__", "__repr_str__"))
    if package_of(owner) == "pydantic" and all(
        package_of(base) == "pydantic" for base in customised
    ):
        for name in ("__pydantic_fields__", "model_fields", "__fields__"):
            declared: dict[str, Any] = class_attribute(cls, name)
            if type(declared) is dict:
                return tuple(
                    key
                    for key, field in declared.items()
                    if getattr(getattr(field, "field_info", field), "repr", True)
                )
    return None
