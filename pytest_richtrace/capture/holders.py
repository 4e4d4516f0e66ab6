"""Look inside containers and objects for the search for secrets, taking a sample of large ones."""

from collections import deque
from collections.abc import Callable
from itertools import islice
from types import ModuleType
from typing import Any

from pytest_richtrace.capture import objects
from pytest_richtrace.capture.secret_names import Levels
from pytest_richtrace.model import limits
from pytest_richtrace.pristine import real

# From the cheapest to look into to the dearest.
SKIP, TEXT, NUMBER, DICT, SEQUENCE, OBJECT, NAMESPACE = range(7)
_CONTAINERS = (list, tuple, set, frozenset, deque)
# Their objects are many and hold none of the user's secrets.
_DULL = frozenset(
    "_pytest pluggy pytest_richtrace logging pathlib asyncio threading unittest numpy pandas "
    "hypothesis enum datetime decimal re".split()
)
_KEYS_COMPARED = 300  # to tell whether a big dict is the one that an earlier report searched

Pairs = list[tuple[Any, Any]]


@objects.per_class
def kind_of(cls: type) -> int:
    if issubclass(cls, (str, bytes, bytearray)):
        return TEXT
    if issubclass(cls, dict):
        return DICT
    if issubclass(cls, _CONTAINERS):
        return SEQUENCE
    if issubclass(cls, (type, ModuleType)):
        return NAMESPACE
    if cls is int:
        return NUMBER
    dull = id(cls) in objects.SCALARS or id(cls) in objects.ROUTINES or cls is type(real.environ)
    return SKIP if dull or objects.package_of(cls) in _DULL else OBJECT


def ends(items: Any, size: int, count: int) -> list[Any]:
    if size <= count:
        return list(items)
    return [*islice(items, count // 2), *islice(reversed(items), count // 2)]


def entries_of(mapping: dict[Any, Any], levels: Levels) -> Pairs:
    """Return a few entries of a dict, and of many more those that have a secret's name."""
    size = dict.__len__(mapping)
    entries = ends(dict.items(mapping), size, limits.SEARCH_ITEMS)
    if size > limits.SEARCH_ITEMS:
        keys = ends(dict.keys(mapping), size, _KEYS_COMPARED)
        sign = size, hash(tuple([key for key in keys if type(key) is str]))
        names = _remembered(secret_keys, mapping, sign, levels)
        entries += [(name, dict.get(mapping, name)) for name in names]
    elif size == 2 and objects.as_text(entries[1][0]) == "value":
        (_, name), (_, value) = entries
        if " " not in objects.as_text(name):  # a name, not a label such as "Forgot password"
            entries.append((name, value))
    return entries


def items_of(container: Any) -> list[Any]:
    cls = type(container)
    if cls is list or cls is tuple:
        return ends(container, len(container), limits.SEARCH_ITEMS)
    base: Any = next(base for base in _CONTAINERS if issubclass(cls, base))
    return list(islice(base.__iter__(container), limits.SEARCH_ITEMS))


def named_items(container: Any) -> Pairs:
    """Return a sequence's items, each under its field's name or the item that seems to name it."""
    items, cls = items_of(container), type(container)
    is_tuple = issubclass(cls, tuple)
    if is_tuple and type(fields := objects.class_attribute(cls, "_fields")) is tuple:
        return list(zip(fields, items, strict=False))
    # A header and its value, or an option and its argument.
    is_pair = len(items) == 2 and (is_tuple or "-" in objects.as_text(items[0]))
    names = [name if is_pair or objects.as_text(name).startswith("--") else "" for name in items]
    return list(zip(["", *names], items, strict=False))


def plain_data(scope: dict[str, Any], levels: Levels) -> list[Any]:
    """Return a frame's texts and containers, and whatever has a secret's name."""
    return [
        value
        for name, value in list(scope.items())
        if kind_of(type(value)) <= SEQUENCE or (type(name) is str and levels[name])
    ]


def attributes_of(value: object) -> dict[str, Any]:
    state = objects.stored(value)
    if len(state) > limits.SEARCH_KEYS:
        return {
            objects.key_name(name): item for name, item in islice(state.items(), limits.SEARCH_KEYS)
        }
    return state


def secret_attributes(owner: Any, levels: Levels) -> dict[str, Any]:
    """Return what a module or a class holds under a secret's name."""
    if issubclass(type(owner), ModuleType):
        scope = objects.stored(owner)
        return {name: scope.get(name) for name in of_module(secret_keys, scope, levels)}
    size = sum(map(len, map(objects.namespace, objects.mro(owner))))
    key = levels, size, _latest_name(objects.namespace(owner))
    known = _names_by_class(owner)
    if key not in known:
        known[key] = [
            name
            for base in objects.mro(owner)
            if not objects.is_native(base)
            for name in list(objects.namespace(base))
            if type(name) is str and levels[name]
        ]
    return {
        name: value
        for name in known[key]
        if kind_of(type(value := objects.class_attribute(owner, name)))
    }


@objects.per_class
def _names_by_class(cls: type) -> dict[object, list[str]]:
    return {}


def secret_keys(mapping: dict[Any, Any], levels: Levels) -> list[str]:
    keys = ends(dict.keys(mapping), dict.__len__(mapping), limits.SEARCH_KEYS)
    names = [name for name in keys if type(name) is str]
    if levels.stems.search(" ".join(names).lower()):
        return list(filter(levels.__getitem__, names))
    return []


_Chooser = Callable[[dict[Any, Any], Levels], list[str]]
_chosen: dict[object, list[str]] = {}


def of_module(choose: _Chooser, module: dict[str, Any], levels: Levels) -> list[str]:
    sign = objects.as_text(module.get("__name__")), len(module), _latest_name(module)
    return _remembered(choose, module, sign, levels)


def _latest_name(scope: Any) -> str:
    """A new name goes last, so this shows a change that leaves the size as it was."""
    return objects.as_text(next(reversed(scope), None))


def _remembered(
    choose: _Chooser, mapping: dict[Any, Any], sign: object, levels: Levels
) -> list[str]:
    """Choose among a big mapping's names again only when its `sign` has changed."""
    key = choose, id(mapping), sign, levels
    if key not in _chosen:
        if len(_chosen) >= limits.CACHE_ENTRIES:
            _chosen.clear()
        _chosen[key] = choose(mapping, levels)
    return _chosen[key]
