"""List the variables of a frame with their roles."""

from collections.abc import Collection, Iterator
from inspect import CO_OPTIMIZED, CO_VARARGS, CO_VARKEYWORDS
from types import BuiltinFunctionType, CodeType, ModuleType

from pytest_richtrace.capture import objects
from pytest_richtrace.capture.objects import MISSING
from pytest_richtrace.capture.reads import Scope
from pytest_richtrace.capture.sites import HIDE, Site


def receiver_class(site: Site, scope: Scope) -> type | None:
    """Return the class of a method's `self`, or its `cls`; None if the frame has no receiver."""
    code, class_name = scope.code, site.owner.names.class_name
    if class_name is None or not code.co_argcount:
        return None
    first = scope.locals.get(code.co_varnames[0], MISSING)
    for cls in (type(first), first) if issubclass(type(first), type) else (type(first),):
        for base in objects.mro(cls):
            if objects.name_of(base) == class_name:
                static = type(objects.namespace(base).get(code.co_name)) is staticmethod
                return None if static and code.co_name != "__new__" else cls
    return None


def each_variable(
    site: Site, scope: Scope, fixtures: Collection[str], has_receiver: bool
) -> Iterator[tuple[str, str, object]]:
    """Yield the name, role and value of each bound variable."""
    code = scope.code
    roles = site.owner.roles
    if roles is None:
        roles = site.owner.roles = _roles(code)
    if not code.co_flags & CO_OPTIMIZED and scope.locals is not scope.globals:
        roles = {name: "local" for name in scope.locals if type(name) is str and name[:2] != "__"}
    values, unknown = scope.locals, scope.unknown
    for name, role in roles.items():
        if name in values and name not in unknown:
            if role == "param":
                if has_receiver and name == code.co_varnames[0]:
                    role = "self"
                elif name in fixtures:
                    role = "fixture"
            yield name, role, values[name]

    read = (
        dict.fromkeys(name for read in site.statement.reads for name in read.names())
        if site.statement
        else {}
    )
    for name in read:
        if name not in roles and name not in unknown and not scope.is_local(name):
            value = scope.globals.get(name, MISSING)
            if value is not MISSING and not is_obvious(value):
                yield name, "global", value


def _roles(code: CodeType) -> dict[str, str]:
    count = code.co_argcount + code.co_kwonlyargcount
    count += bool(code.co_flags & CO_VARARGS) + bool(code.co_flags & CO_VARKEYWORDS)
    roles = dict.fromkeys(code.co_varnames, "local")
    roles |= dict.fromkeys(code.co_cellvars, "cell") | dict.fromkeys(code.co_freevars, "free")
    roles |= dict.fromkeys(code.co_varnames[:count], "param")
    # The compiler's and pytest's temporaries are not identifiers.
    return {
        name: role
        for name, role in roles.items()
        if name.isidentifier() and name not in (HIDE, "__class__")
    }


def is_obvious(value: object) -> bool:
    """Tell whether the source already says what this is: a module, class or function."""
    cls = type(value)
    return (
        id(cls) in objects.ROUTINES
        or issubclass(cls, (type, ModuleType, BuiltinFunctionType))
        or objects.name_of(cls) in _ALSO_OBVIOUS
    )


_ALSO_OBVIOUS = frozenset(
    "ufunc _ArrayFunctionDispatcher cython_function_or_method _lru_cache_wrapper _Environ".split()
)
