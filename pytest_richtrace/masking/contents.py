"""What a container or an object holds, each part under the name that may make it a secret."""

import sys
from collections import deque
from functools import lru_cache
from itertools import islice
from types import ModuleType, NoneType
from typing import Any

from pytest_richtrace.fallback import users_links
from pytest_richtrace.masking.names import Levels
from pytest_richtrace.model import limits
from pytest_richtrace.safe import objects

Parts = list[tuple[Any, Any]]

_NUMBERS = objects.ids(int, float, bool, NoneType)
_CONTAINERS = (list, tuple, set, frozenset, deque)
# Their objects are many and hold none of the user's secrets.
_DULL = frozenset(
    "_pytest pluggy pytest_richtrace logging pathlib asyncio threading unittest numpy pandas "
    "hypothesis enum datetime decimal re os".split()
)


@objects.per_class
def kind_of(cls: type) -> str | None:
    """Return how a value is searched; None if it cannot hold a secret."""
    kinds: dict[str, Any] = {
        "text": (str, bytes, bytearray),
        "dict": dict,
        "sequence": _CONTAINERS,
        "namespace": (type, ModuleType),
    }
    for kind, bases in kinds.items():
        if issubclass(cls, bases):
            return kind
    if objects.name_of(cls) == "DataFrame" and objects.package_of(cls) in ("pandas", "polars"):
        return "table"
    if cls is int:
        return "number"
    dull = id(cls) in objects.SCALARS or id(cls) in objects.ROUTINES
    return None if dull or objects.package_of(cls) in _DULL else "object"


def parts_of(value: Any, kind: str, levels: Levels) -> Parts:
    """Return what the value holds; of a large one, a sample and all that has a secret's name."""
    if kind == "dict":
        return _entries(value, levels)
    if kind == "sequence":
        return _items(value)
    if kind == "table":
        names = [
            name
            for name in islice(value.columns, limits.SEARCH_KEYS)
            if levels[objects.as_text(name)]
        ]
        columns = [(name, value[name]) for name in names if list(value.columns).count(name) == 1]
        rows = limits.SEARCH_ITEMS
        return [
            (name, item)
            for name, column in columns
            for item in (*column.head(rows), *column.tail(rows))
        ]
    cls = type(value)
    if issubclass(cls, ModuleType):
        return secret_entries(objects.stored(value), levels)
    if kind == "namespace":
        scopes = [
            objects.namespace(base)
            for base in objects.mro(value)
            if objects.package_of(base) not in sys.stdlib_module_names
        ]
        return [part for scope in scopes for part in secret_entries(dict(scope), levels)]
    parts = own_parts(value, levels)
    if issubclass(cls, BaseException):
        for link in users_links(objects.traceback_of(value))[: limits.SEARCH_FRAMES]:
            parts += objects.locals_of(link.tb_frame).items()
    return parts


def own_parts(value: Any, levels: Levels) -> Parts:
    """Return an object's attributes and its class; of an exception, its arguments too."""
    parts: Parts = [*islice(objects.stored(value).items(), limits.SEARCH_KEYS), ("", type(value))]
    arguments = objects.args_of(value) if issubclass(type(value), BaseException) else ()
    # As in `Invalid("password", value)`. A weak name, since the value may be "too short".
    telling = len(arguments) > 1 and any(levels[objects.key_name(part)] for part in arguments[:5])
    return parts + [("token" if telling else "", part) for part in arguments[: limits.SEARCH_ITEMS]]


def secret_entries(mapping: dict[Any, Any], levels: Levels) -> Parts:
    keys = _ends(dict.keys(mapping), dict.__len__(mapping), limits.SEARCH_KEYS)
    try:
        names = "\0".join(keys)
    except TypeError:
        names = "\0".join(map(objects.as_text, keys))
    return [(name, dict.get(mapping, name)) for name in _secret_names(names, levels)]


@lru_cache(256)
def _secret_names(names: str, levels: Levels) -> list[str]:
    """The search's one cache. Its key is the names themselves, so it cannot go stale."""
    return [name for name in names.split("\0") if levels[name]]


def _ends(items: Any, size: int, count: int) -> list[Any]:
    if size <= count:
        return list(items)
    return [*islice(items, count // 2), *islice(reversed(items), count // 2)]


def _entries(mapping: dict[Any, Any], levels: Levels) -> Parts:
    size = dict.__len__(mapping)
    entries = _ends(dict.items(mapping), size, limits.SEARCH_ITEMS)
    if size > limits.SEARCH_ITEMS:
        return entries + secret_entries(mapping, levels)
    match entries:
        case [(_, name), (key, value)] if objects.as_text(key) == "value":
            if " " not in objects.as_text(name):  # a name, not a label such as "Forgot password"
                entries.append((name, value))
    return entries


def _items(container: Any) -> Parts:
    """Return a sequence's items, each under its field's name or the item that seems to name it."""
    cls = type(container)
    if cls is list or cls is tuple:
        items = _ends(container, len(container), limits.SEARCH_ITEMS)
    else:
        base: Any = next(base for base in _CONTAINERS if issubclass(cls, base))
        items = list(islice(base.__iter__(container), limits.SEARCH_ITEMS))
    is_tuple = issubclass(cls, tuple)
    if is_tuple and type(fields := objects.class_attribute(cls, "_fields")) is tuple:
        return list(zip(fields, items, strict=False))
    if _NUMBERS.issuperset(map(id, map(type, items))):
        return []
    # A header and its value, or an option and its argument.
    is_pair = len(items) == 2 and (is_tuple or "-" in objects.as_text(items[0]))
    names = [name if is_pair or objects.as_text(name).startswith("--") else "" for name in items]
    return list(zip(["", *names], items, strict=False))
