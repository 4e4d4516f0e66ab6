"""Find where the two sides of a failed `==` part, without calling any `__eq__` of the user's."""

import re
import sys
from collections import OrderedDict
from collections.abc import Callable, Iterator
from itertools import zip_longest
from types import FunctionType, NoneType
from typing import Any
from urllib.parse import unquote

from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Difference
from pytest_richtrace.safe import MISSING, objects
from pytest_richtrace.values.describe import Describer

_ABSENT = object()
_PLAIN = objects.ids(dict, list, tuple, str, int, bytes, NoneType, object)

_Pair = tuple[str, str, Any, Any]  # a step of the path, its name, and the two sides


def first_difference(
    left: object, right: object, describer: Describer, name: str
) -> Difference | None:
    """Return the first place at which plain data certainly differs. `name` is that of the whole."""
    pending: list[Iterator[_Pair]] = [iter([("", name, left, right)])]
    path: list[tuple[str, str]] = []
    for _ in range(limits.COMPARED_ITEMS):
        while pending and (pair := next(pending[-1], None)) is None:
            pending.pop()
        if not pending or pair is None:
            return None
        step, name, left, right = pair
        path[len(pending) - 1 :] = [(step, name)]
        if left is right:
            continue
        if (parts := _parts(left, right, describer)) is not None:
            if len(pending) <= limits.COMPARED_DEPTH:
                pending.append(parts)
        elif _differ(left, right, describer):
            name = next((name for _, name in reversed(path) if name), "")
            texts = [
                "nothing" if side is _ABSENT else describer.describe(side, name)
                for side in (left, right)
            ]
            return Difference(
                "".join(step for step, _ in path), texts[0], texts[1], how=_how(left, right)
            )
    return None


def _parts(left: Any, right: Any, describer: Describer) -> Iterator[_Pair] | None:
    base, other = (_compared_as(type(side)) for side in (left, right))
    if base is not other:
        return None
    if base is dict and objects.has_plain_keys(left) and objects.has_plain_keys(right):
        keys = [
            *dict.keys(left),
            *(key for key in dict.keys(right) if not dict.__contains__(left, key)),
        ]
        return (
            (f"[{describer.describe(key)}]", objects.key_name(key), ours, theirs)
            for key in keys
            if (ours := dict.get(left, key, _ABSENT))
            is not (theirs := dict.get(right, key, _ABSENT))
            and not (objects.all_scalars((ours, theirs)) and ours == theirs)
        )
    if base is list or base is tuple:
        fields = describer.shape(left).fields or ()
        pairs = enumerate(zip_longest(base.__iter__(left), base.__iter__(right), fillvalue=_ABSENT))
        return (
            (f".{fields[at]}", fields[at], *pair) if at < len(fields) else (f"[{at}]", "", *pair)
            for at, pair in pairs
        )
    if type(left) is type(right) and (names := _compared_fields(type(left))):
        shown = describer.shape(left).fields or ()  # not those that its repr leaves out
        return (
            (f".{name}", name, objects.attribute(left, name), objects.attribute(right, name))
            for name in names
            if name in shown
        )
    return None


def _compared_as(cls: type) -> Any:
    owner = objects.definer(cls, "__eq__")
    return dict if owner is OrderedDict else owner


def _compared_fields(cls: type) -> list[str]:
    """Return the fields that a generated `__eq__` compares."""
    scope = objects.namespace(objects.definer(cls, "__eq__") or object)
    method = scope["__eq__"]
    if type(method) is not FunctionType or not method.__code__.co_filename.startswith("<"):
        return []
    if "__attrs_attrs__" in scope:
        return [field.name for field in scope["__attrs_attrs__"] if field.eq and not field.eq_key]
    return [name for name, field in scope.get("__dataclass_fields__", {}).items() if field.compare]


def _differ(left: Any, right: Any, describer: Describer) -> bool:
    """An object with its own `__eq__`, such as `ANY` or `approx`, may well be equal."""
    if left is _ABSENT or right is _ABSENT:
        return True
    if left is MISSING or right is MISSING:
        return False
    if _is_comparable(left, describer) and _is_comparable(right, describer):
        try:
            return bool(left != right)
        except (ArithmeticError, TypeError, ValueError):
            return False
    one, other = _compared_as(type(left)), _compared_as(type(right))
    return id(one) in _PLAIN and id(other) in _PLAIN and (one is not other or one is object)


def _is_comparable(value: Any, describer: Describer) -> bool:
    if type(value) is set:
        return objects.all_scalars(value)
    owners = [objects.definer(type(value), name) or object for name in ("__eq__", "__ne__")]
    return describer.is_immutable(value) and all(
        objects.package_of(owner) in sys.stdlib_module_names for owner in owners
    )


def _how(left: object, right: object) -> str:
    """Say how two texts differ without giving either away, for when they are masked."""
    if not all(type(side) is str or type(side) is bytes for side in (left, right)):
        return ""
    one, other = (
        objects.decoded(objects.plain_text(side, limits.MESSAGE)) for side in (left, right)
    )
    ways: dict[str, Callable[[str], str]] = {
        "type": str,
        "case": str.casefold,
        "white space": lambda text: "".join(text.split()),
        "quotes": lambda text: re.sub(r"""\bb(?=['"])|['"]""", "", text),
        "padding": lambda text: text.rstrip("="),
        "URL quoting": unquote,
    }
    for way, without in ways.items():
        if without(one) == without(other):
            return f"only in {way}"
    at = next(at for at, pair in enumerate(zip_longest(one, other)) if pair[0] != pair[1])
    lengths = (
        f"both have {len(one):,}"
        if len(one) == len(other)
        else f"they have {len(one):,} and {len(other):,}"
    )
    return f"from character {at + 1:,}; {lengths} characters"
