"""Read what objects have stored without running any of their code.

`isinstance` reads `__class__`, and hashing or comparing a class runs its metaclass, so this stage
asks `issubclass(type(value), ...)` and keys its tables by `id`.
"""

import collections
import gc
import sys
import weakref
from collections.abc import Callable, Iterable, Mapping
from inspect import CO_OPTIMIZED
from types import (
    BuiltinFunctionType,
    ClassMethodDescriptorType,
    FrameType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
    SimpleNamespace,
    WrapperDescriptorType,
)
from typing import Any, TypeVar

from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Span
from pytest_richtrace.printable import one_line

T = TypeVar("T")

MISSING: Any = object()

mro: Callable[[type], tuple[type, ...]] = vars(type)["__mro__"].__get__
namespace: Callable[[type], Mapping[str, Any]] = vars(type)["__dict__"].__get__
name_of: Callable[[type], str] = vars(type)["__name__"].__get__
qualname_of: Callable[[type], str] = vars(type)["__qualname__"].__get__
_module: Callable[[type], object] = vars(type)["__module__"].__get__
_flags: Callable[[type], int] = vars(type)["__flags__"].__get__
_IMMUTABLE_TYPE = 1 << 8


def field(base: type, name: str) -> Callable[[BaseException], Any]:
    """Return a reader of one of the interpreter's own fields of an exception, past any override."""
    return vars(base)[name].__get__  # type: ignore[no-any-return]


args_of = field(BaseException, "args")
traceback_of = field(BaseException, "__traceback__")


def ids(*classes: type) -> frozenset[int]:
    return frozenset(map(id, classes))


SCALARS = ids(str, bytes, int, float, complex, bool, type(None))
ROUTINES = ids(
    FunctionType,
    BuiltinFunctionType,
    MethodType,
    MethodDescriptorType,
    MethodWrapperType,
    WrapperDescriptorType,
    ClassMethodDescriptorType,
    classmethod,
    staticmethod,
)
_STORED_DESCRIPTORS = ids(MemberDescriptorType, type(vars(Span)["line"]))  # slots, named tuples
_PLAIN_LOOKUP = ids(
    *(object, type, ModuleType, SimpleNamespace, BaseException, FunctionType),
    *(dict, list, tuple, set, frozenset, str, bytes, bytearray, int, float),
    *(collections.deque, collections.defaultdict, collections.OrderedDict),
)
_SEQUENCES = ids(list, tuple, str, bytes, collections.deque)
_COMMON_NAMES = {id(cls): cls.__name__ for cls in (str, int, float, bool, list, dict, tuple)}
_HASHERS = ("builtins", "enum")
_ALSO_OBVIOUS = (
    "ufunc _ArrayFunctionDispatcher cython_function_or_method _lru_cache_wrapper _Environ".split()
)
_OWN_DICT = ids(BaseException, FunctionType, collections.OrderedDict)


def module_of(cls: type) -> str:
    try:
        module = _module(cls)
    except AttributeError:
        return ""
    return module if type(module) is str else ""


def package_of(cls: type) -> str:
    return module_of(cls).partition(".")[0]


def is_native(cls: type) -> bool:
    """Tell whether a class is written in C."""
    return bool(_flags(cls) & _IMMUTABLE_TYPE)


def definer(cls: type, name: str) -> type | None:
    """Return the class from which `cls` has the attribute."""
    for base in mro(cls):
        if name in namespace(base):
            return base
    return None


def class_attribute(cls: type, name: str) -> Any:
    for base in mro(cls):
        if name in (scope := namespace(base)):
            return scope[name]
    return MISSING


def per_class(compute: Callable[[type], T]) -> Callable[[type], T]:
    """Cache a fact about classes without hashing them or keeping them alive."""
    known: dict[int, T] = {}
    watchers: dict[int, object] = {}

    def look_up(cls: type) -> T:
        key = id(cls)
        if key not in known:
            known[key] = compute(cls)
            watchers[key] = weakref.ref(cls, lambda _: (known.pop(key), watchers.pop(key)))
        return known[key]

    return look_up


def printable_name(cls: type) -> str:
    return _COMMON_NAMES.get(id(cls)) or one_line(name_of(cls)[:100])


@per_class
def is_obvious(cls: type) -> bool:
    """Tell whether the source already says what such a value is: a module, class or function."""
    return (
        id(cls) in ROUTINES
        or issubclass(cls, (type, ModuleType, BuiltinFunctionType))
        or name_of(cls) in _ALSO_OBVIOUS
        or module_of(cls) == "_pytest.outcomes"  # `pytest.fail` is an object
    )


def thread_name(state: dict[str, Any], fallback: str) -> str:
    """Return the printable name in a thread's stored state."""
    name = state.get("_name")
    return one_line(name[:200]) if type(name) is str else fallback


def as_text(value: object) -> str:
    return value if type(value) is str else ""


def plain_text(value: Any, limit: int) -> str | bytes:
    """Return the start of a str, bytes or bytearray as an exact str or bytes."""
    cls = type(value)
    if issubclass(cls, str):
        return str.__str__(str.__getitem__(value, slice(limit)))
    base: Any = bytes if issubclass(cls, bytes) else bytearray
    return bytes(base.__getitem__(value, slice(limit)))


def decoded(text: str | bytes) -> str:
    return text if isinstance(text, str) else text.decode("latin-1")


def key_name(key: object) -> str:
    """Return the start of a key that is any kind of text; nothing for other keys."""
    return decoded(plain_text(key, 101)) if issubclass(type(key), (str, bytes)) else ""


@per_class
def _storage(cls: type) -> tuple[bool, tuple[str, ...]]:
    """Return whether instances have a `__dict__` that is safe to read, and their slots."""
    accessor = class_attribute(cls, "__dict__")
    # A proxy written in C may define a `__dict__` that wakes the object behind it.
    has_dict = type(accessor) is MemberDescriptorType or (
        type(accessor) is GetSetDescriptorType
        and (
            id(accessor.__objclass__) in _OWN_DICT
            or (accessor.__doc__ or "").startswith("dictionary for instance variables")
        )
    )
    slots = tuple(
        name
        for base in reversed(mro(cls))
        if "__slots__" in namespace(base)
        for name, member in namespace(base).items()
        if type(member) is MemberDescriptorType and class_attribute(cls, name) is member
    )
    return has_dict, slots


def stored(value: object) -> dict[str, Any]:
    """Return an object's attributes from its `__dict__` and slots. Do not change the result."""
    has_dict, slots = _storage(type(value))
    state = as_dict(object.__getattribute__(value, "__dict__")) if has_dict else {}
    if not slots:
        return state
    filled = {}
    for name in slots:
        try:
            filled[name] = object.__getattribute__(value, name)
        except AttributeError:
            continue
    return filled | state


def as_dict(scope: Any) -> dict[str, Any]:
    """Return a namespace as an exact dict; an empty one if reading it would run its code."""
    if type(scope) is dict:
        return scope
    if issubclass(type(scope), dict):
        return {name: value for name, value in list(dict.items(scope)) if type(name) is str}
    return {}


_LocalsProxy: Any = type((lambda: sys._getframe().f_locals)())  # a dict before Python 3.13


def locals_of(frame: FrameType) -> dict[str, Any]:
    """Return a frame's variables, leaving it as it was. Do not change the result."""
    # Only a frame that has ended is known to the collector.
    is_function, has_ended = frame.f_code.co_flags & CO_OPTIMIZED, gc.is_tracked(frame)
    if is_function and not has_ended and has_no_gil() and not _is_on_this_stack(frame):
        return {}  # another thread may be running it, and reading them could crash
    scope: Any = frame.f_locals
    if type(scope) is not dict:
        return scope.copy() if type(scope) is _LocalsProxy else as_dict(scope)
    if has_ended or not is_function:
        return scope
    # Before 3.13 the frame keeps this snapshot, and so whatever it later deletes. A debugger, or
    # someone who holds the dict from `locals()`, needs it to stay.
    values, code = scope.copy(), frame.f_code
    if frame.f_trace is None and sys.getrefcount(scope) <= 3:
        for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            scope.pop(name, None)
    return values


def has_no_gil() -> bool:
    return not getattr(sys, "_is_gil_enabled", lambda: True)()


def _is_on_this_stack(wanted: FrameType) -> bool:
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame is not wanted:
        frame = frame.f_back
    return frame is not None


def attribute(value: object, name: str) -> Any:
    """Return what `value.name` gives if that is stored data, else MISSING.

    A method comes back unbound.
    """
    cls = type(value)
    if cls is ModuleType and name[:2] != "__":
        return vars(value).get(name, MISSING)
    lookup = definer(cls, "__getattribute__")
    inherited = class_attribute(cls, name)
    kind = type(inherited)
    if id(lookup) not in _PLAIN_LOOKUP:
        sealed = is_native(cls) and kind is MethodDescriptorType
        return inherited if sealed else MISSING
    if definer(kind, "__set__") or definer(kind, "__delete__"):
        if id(kind) not in _STORED_DESCRIPTORS:
            return MISSING
        try:
            return inherited.__get__(value)
        except (AttributeError, IndexError, TypeError):
            return MISSING
    if issubclass(cls, type):
        found = class_attribute(value, name)  # type: ignore[arg-type]
    elif _storage(cls)[0] or definer(cls, "__dict__") is None:
        own = stored(value).get(name, MISSING)
        if own is not MISSING:
            return own
        found = inherited
    else:
        return MISSING
    computed = definer(type(found), "__get__") and id(type(found)) not in ROUTINES
    return MISSING if computed else found


def is_plain_key(key: object) -> bool:
    """Tell whether hashing and comparing the key runs only the interpreter's code."""
    if type(key) is tuple:
        return all_scalars(key)
    cls = type(key)
    return id(cls) in SCALARS or (
        definer(cls, "__eq__") is object and package_of(definer(cls, "__hash__") or cls) in _HASHERS
    )


def all_scalars(values: Iterable[object]) -> bool:
    return SCALARS.issuperset(map(id, map(type, values)))


def has_plain_keys(mapping: dict[Any, Any]) -> bool:
    if dict.__len__(mapping) > limits.LOOKUP_KEYS:
        return False
    keys = list(dict.keys(mapping))
    return all_scalars(keys) or all(map(is_plain_key, keys))


def item(container: Any, key: Any) -> Any:
    """Return what `container[key]` gives if a built-in container stores it, else MISSING."""
    base: Any = dict if type(container) is dict else definer(type(container), "__getitem__")
    if base is dict:
        usable = (type(key) is str or is_plain_key(key)) and has_plain_keys(container)
        return dict.get(container, key, MISSING) if usable else MISSING
    if id(base) in _SEQUENCES and type(key) is int:
        size = base.__len__(container)
        return base.__getitem__(container, key) if -size <= key < size else MISSING
    return MISSING
