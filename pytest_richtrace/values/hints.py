"""Suggest the name or key that was probably meant."""

import re
import sys
from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice
from types import FrameType
from typing import Any

from pytest_richtrace.model import limits
from pytest_richtrace.safe import objects
from pytest_richtrace.source import is_local
from pytest_richtrace.values.describe import Describer

_LONGEST = 60


def name_hint(error: BaseException, message: str, frame: FrameType | None) -> str | None:
    """Return what to write in place of a missing variable, attribute or imported name."""
    cls = type(error)
    if issubclass(cls, AttributeError):
        name, owner = (objects.field(AttributeError, part)(error) for part in ("name", "obj"))
        return _closest(name, _attributes(owner)) if type(name) is str and name in message else None
    if issubclass(cls, ImportError):
        found = re.match(r"cannot import name '(\w+)' from '([\w.]+)'", message)
        return found and _closest(found[1], objects.stored(sys.modules.get(found[2])))
    if cls is NameError and frame:
        name = objects.field(NameError, "name")(error)
        scope = objects.locals_of(frame)
        if type(name) is not str or is_local(name, frame.f_code):
            return None
        if "self" in scope and name in _attributes(scope["self"]):
            return f"self.{name}"
        if name in sys.stdlib_module_names:
            return f"import {name}"
        builtins, module = objects.as_dict(frame.f_builtins), objects.as_dict(frame.f_globals)
        return _closest(name, [*scope, *builtins, *module])
    return None


def key_hint(key: object, container: Any, describer: Describer) -> str | None:
    """Return the key of a dict, or the column of a data frame, that is closest to a missing one."""
    if issubclass(type(container), dict):
        keys = list(islice(dict.keys(container), limits.HINT_CANDIDATES))
    elif "columns" in (describer.shape(container).fields or ()) and (
        describer.shape(container).kind == "array"
        and type(columns := describer.array_field(container, "columns")) is tuple
    ):
        keys = columns[1]
    else:
        return None
    if type(key) is str:
        if found := _closest(key, keys):
            return repr(found)
        numbers = {str(other) for other in keys if type(other) is int and abs(other) < 1 << 64}
        return key if key in numbers else None
    if type(key) is int and abs(key) < 1 << 64:
        return (
            repr(str(key)) if str(key) in {other for other in keys if type(other) is str} else None
        )
    return None


def _attributes(value: object) -> list[Any]:
    classes = objects.mro(value if issubclass(type(value), type) else type(value))  # type: ignore[arg-type]
    names = [*objects.stored(value), *(name for cls in classes for name in objects.namespace(cls))]
    return [name for name in names if type(name) is str]


def _closest(wanted: str, candidates: Iterable[Any]) -> str | None:
    if len(wanted) > _LONGEST:
        return None
    private = wanted.startswith("_")
    names = tuple(
        name
        for name in islice(candidates, limits.HINT_CANDIDATES)
        if type(name) is str
        and abs(len(name) - len(wanted)) <= 2 + len(wanted) // 3
        and (private or not name.startswith(("_", "@")))
    )
    return None if wanted in names else _best_match(wanted, names)


@lru_cache(64)
def _best_match(wanted: str, names: tuple[str, ...]) -> str | None:
    folded = wanted.strip().casefold()
    for name in names:
        if name.strip().casefold() == folded:
            return name
    # A date, an id or `row_b` is not a misspelling of its neighbour.
    names = tuple(name for name in names if _marks(name) == _marks(wanted))
    # Comparing is slow, so only names made of nearly the same letters get that far.
    letters = set(wanted)
    similar = sorted(names, key=lambda name: len(letters.symmetric_difference(name)))[:20]
    return next(iter(get_close_matches(wanted, similar, n=1, cutoff=0.74)), None)


def _marks(name: str) -> list[str]:
    """Return the numbers and single letters that tell similar names apart."""
    return re.findall(r"\d+|(?<=[\W_])[^\W\d_](?![^\W\d_])", name)
