"""Reach every text of a record, whatever fields it has, so that none can be forgotten."""

from collections.abc import Callable
from functools import cache, lru_cache
from itertools import compress, repeat
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin, get_type_hints

from pytest_richtrace.model.records import Frame, Line

R = TypeVar("R", bound=tuple[Any, ...])

KINDS = ("data", "prose", "code", "name")


def texts_in(record: tuple[Any, ...]) -> dict[str, list[str]]:
    """Return all the text of a record by its kind, each kind in the order of the fields."""
    found: dict[str, list[str]] = {kind: [] for kind in KINDS}
    _gather(record, "data", found)
    return found


def _gather(parts: tuple[Any, ...], inherited: str, found: dict[str, list[str]]) -> None:
    for kind, part in compress(
        zip(_kinds(type(parts)) or repeat(inherited), parts, strict=False), parts
    ):
        if isinstance(part, str):
            found[kind].append(part)
        elif type(part) is Frame or type(part) is Line:
            for inner, texts in _texts_of(part):
                found[inner] += texts
        elif isinstance(part, tuple):
            _gather(part, kind, found)


@lru_cache(2048)
def _texts_of(record: tuple[Any, ...]) -> list[tuple[str, list[str]]]:
    """Most frames and lines are the same, failure after failure."""
    return [(kind, texts) for kind, texts in texts_in(record).items() if texts]


def rewrite(record: R, change: Callable[[str, str], str], inherited: str = "data") -> R:
    """Return the record with each text replaced by `change(text, kind)`."""
    kinds = _kinds(type(record))
    parts = [
        change(part, kind)
        if isinstance(part, str)
        else rewrite(part, change, kind)
        if part and isinstance(part, tuple)
        else part
        for kind, part in zip(kinds or repeat(inherited), record, strict=False)
    ]
    cls: Any = type(record)
    return cast(R, cls._make(parts) if kinds else tuple(parts))


@cache
def _kinds(cls: type) -> tuple[str, ...]:
    """Return the kind of text in each field of a record; nothing for a plain tuple."""
    return tuple(map(_kind, get_type_hints(cls, include_extras=True).values()))


def _kind(hint: Any) -> str:
    arguments = get_args(hint)
    if get_origin(hint) is Annotated:
        return str(arguments[1])
    return _kind(arguments[0]) if arguments else "data"
