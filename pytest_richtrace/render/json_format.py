"""Write a trace as JSON and read it back. docs/json.md describes the format."""

import json
from collections.abc import Callable
from functools import cache, lru_cache
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Frame, Gap, Trace, make
from pytest_richtrace.model.text import escape

VERSION = 1

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_decode = json.JSONDecoder().decode

_REQUIRED = object()
_Loader = Callable[[Any, int], Any]


def to_json(trace: Trace, **about: object) -> str:
    """Return one line of ASCII JSON. `about` adds top-level fields."""
    return f"{_encode({'version': VERSION, **about})[:-1]},{_written(trace)[1:]}"


def _written(value: Any, inner: Callable[[Any], str] | None = None) -> str:
    cls: Any = type(value)
    if cls is Frame and not inner:
        return _remembered(value)
    if cls is tuple:
        return f"[{','.join(map(inner or _written, value))}]"
    if isinstance(value, tuple):
        return _template(cls) % tuple(map(inner or _written, value))
    return _encode(value) if cls is str else _scalar(value)


@lru_cache(4096, typed=True)
def _remembered(value: Any) -> str:
    """Frames and their parts are mostly the same, failure after failure."""
    return _written(value, _remembered)


_scalar = lru_cache(1024, typed=True)(_encode)


@cache
def _template(record: Any) -> str:
    return "{" + ",".join(f'"{name}":%s' for name in record._fields) + "}"


def from_json(text: str | bytes) -> Trace:
    """Return the trace that the text holds. Fields that this version does not know are ignored."""
    try:
        data = _decode(text if isinstance(text, str) else text.decode("utf-8-sig"))
    except RecursionError:
        raise ValueError("backtrace JSON is nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"backtrace JSON is malformed: {error}") from None
    version = data.get("version") if type(data) is dict else None
    if type(version) is not int or version < 1:
        raise ValueError("backtrace JSON must be an object with a whole number as its 'version'")
    if version > VERSION:
        raise ValueError(
            f"backtrace JSON has version {version}, newer than this release's {VERSION}: "
            "upgrade pytest-richtrace"
        )
    try:
        trace: Trace = _loader(Trace)(data, 0)
    except _Mismatch as mismatch:
        where = ".".join(reversed(mismatch.path[-8:]))
        raise ValueError(f"backtrace JSON is malformed: {where} {mismatch}") from None
    return trace


class _Mismatch(Exception):
    def __init__(self, problem: str, *path: str) -> None:
        super().__init__(problem)
        self.path = list(path)


@cache
def _loader(kind: Any) -> _Loader:
    """Return a function that checks and converts data to one of the records' annotated types."""
    arguments = get_args(kind)
    if kind == Frame | Gap:
        frame, gap = _loader(Frame), _loader(Gap)
        return lambda data, depth: (gap if type(data) is dict and "omitted" in data else frame)(
            data, depth
        )
    if isinstance(kind, UnionType) or NoneType in arguments:
        present = _loader(arguments[0])
        return lambda data, depth: None if data is None else present(data, depth)
    if get_origin(kind) is tuple:
        return _list_loader(_loader(arguments[0]))
    return _scalar_loader(kind) if kind in (str, int, bool) else _record_loader(kind)


def _scalar_loader(kind: Any) -> _Loader:
    def load(data: Any, depth: int) -> Any:
        if (actual := type(data)) is not kind:
            raise _Mismatch(f"must be {kind.__name__}, not {actual.__name__}")
        if kind is str:
            return data if data.isprintable() else escape(data)
        if not -(1 << 63) < data < 1 << 63:
            raise _Mismatch("is out of range")
        return data

    return load


def _list_loader(load_item: _Loader) -> _Loader:
    def load(data: Any, depth: int) -> Any:
        if type(data) is not list:
            raise _Mismatch(f"must be a list, not {type(data).__name__}")
        return tuple([load_item(item, depth) for item in data])

    return load


def _record_loader(record: Any) -> _Loader:
    @cache  # on first use, as `Error` refers to itself
    def fields() -> list[tuple[str, bool, _Loader, object]]:
        return [
            (
                name,
                kind in (str, str | None),
                _loader(kind),
                record._field_defaults.get(name, _REQUIRED),
            )
            for name, kind in get_type_hints(record).items()
        ]

    def load(data: Any, depth: int) -> Any:
        if type(data) is not dict:
            raise _Mismatch(f"must be an object, not {type(data).__name__}")
        if depth > limits.JSON_DEPTH:
            raise _Mismatch("is nested too deeply")
        values = []
        for name, is_text, load_field, default in fields():
            value = data.get(name, default)
            if value is default:
                if value is _REQUIRED:
                    raise _Mismatch("is missing", name)
            elif not (is_text and type(value) is str and value.isprintable()):
                try:
                    value = load_field(value, depth + 1)
                except _Mismatch as mismatch:
                    mismatch.path.append(name)
                    raise
            values.append(value)
        return make(record, values)

    return load
