"""List the variables of a frame with their roles."""

from collections.abc import Collection
from functools import lru_cache
from inspect import CO_OPTIMIZED
from typing import NamedTuple

from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Variable
from pytest_richtrace.safe import MISSING, objects
from pytest_richtrace.source import Scope, Site, parameter_names
from pytest_richtrace.stack import HIDE
from pytest_richtrace.values.annotations import Declaration, contradicts, declarations
from pytest_richtrace.values.describe import Describer

_SHORT = 40
_UNSHOWN = (HIDE, "__class__")


class _Slot(NamedTuple):
    name: str
    role: str
    declared: Declaration | None = None


class Shown(NamedTuple):
    """An object that one stack's variables have already described."""

    value: object  # kept so that its id is not reused
    text: str
    where: str


def receiver_class(site: Site, scope: Scope) -> type | None:
    """Return the class of a method's `self`, or its `cls`; None if the frame has no receiver."""
    code, class_name = site.owner.code, site.owner.class_name
    if class_name is None or not code.co_argcount:
        return None
    first = scope.locals.get(code.co_varnames[0], MISSING)
    for cls in (type(first), first) if issubclass(type(first), type) else (type(first),):
        for base in objects.mro(cls):
            if objects.name_of(base) == class_name:
                static = type(objects.namespace(base).get(code.co_name)) is staticmethod
                return None if static and code.co_name != "__new__" else cls
    return None


def variables_of(
    site: Site,
    scope: Scope,
    fixtures: Collection[str],
    describer: Describer,
    shown: dict[int, Shown],
    level: int,
) -> tuple[tuple[Variable, ...], int]:
    """Return the bound variables and how many more there are, adding to `shown`."""
    slots = _slots(site, scope)
    code, values, unknown = site.owner.code, scope.locals, scope.unknown
    if not code.co_flags & CO_OPTIMIZED and values is not scope.frame.f_globals:
        own = [name for name in list(values) if type(name) is str and name[:2] != "__"]
        slots = [_Slot(name, "local") for name in own] + [
            slot for slot in slots if slot.name not in values
        ]
    owner = receiver_class(site, scope) if site.owner.class_name else None
    call_reprs = site.origin != "runner"

    variables: list[Variable] = []
    more = 0
    for name, role, declared in slots:
        if role == "global":
            value = dict.get(scope.frame.f_globals, name, MISSING)
            if objects.is_obvious(type(value)):
                continue
        else:
            value = values.get(name, MISSING)
        if value is MISSING or name in unknown:
            continue
        if len(variables) == limits.VARIABLES:
            more += 1
            continue
        if role == "param":
            if owner is not None and name == code.co_varnames[0]:
                role = "self"
            elif name in fixtures:
                role = "fixture"
        cls, earlier = type(value), shown.get(id(value))
        if earlier and not describer.levels[name]:
            text, same_as = earlier.text, earlier.where
        else:
            text, same_as = describer.describe(value, name, call_reprs=call_reprs), None
            shared_by_all = id(cls) in objects.SCALARS or text == "()" or objects.is_obvious(cls)
            if len(text) > _SHORT or not shared_by_all:
                shown[id(value)] = Shown(value, text, f"{name} in #{level}")
        wrong = declared.text if declared and contradicts(value, declared, scope, owner) else None
        kind = objects.printable_name(cls)
        variables.append(Variable(name, role, kind, text, declared=wrong, same_as=same_as))
    return tuple(variables), more


def _slots(site: Site, scope: Scope) -> list[_Slot]:
    slots, statement = _undeclared_slots(site), site.origin == "project" and site.statement
    declared = declarations(statement, scope) if statement else {}
    return (
        [slot._replace(declared=declared.get(slot.name)) for slot in slots] if declared else slots
    )


@lru_cache(limits.CACHED_CODE)
def _undeclared_slots(site: Site) -> list[_Slot]:
    code, statement = site.owner.code, site.statement if site.origin != "runner" else None
    roles = dict.fromkeys(code.co_varnames, "local")
    roles |= dict.fromkeys(code.co_cellvars, "cell") | dict.fromkeys(code.co_freevars, "free")
    roles |= dict.fromkeys(parameter_names(code), "param")
    for read in statement.reads if statement else ():
        for name in read.names():
            roles.setdefault(name, "global")
    # The compiler's and pytest's temporaries are not identifiers.
    return [
        _Slot(name, role)
        for name, role in roles.items()
        if name.isidentifier() and name not in _UNSHOWN
    ]
