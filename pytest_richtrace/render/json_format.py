"""Write a trace as JSON and read it back. docs/json.md describes the format."""

import json
from functools import cache
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Frame, Gap, Trace
from pytest_richtrace.model.texts import rewrite
from pytest_richtrace.printable import printable

VERSION = 2

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_decode = json.JSONDecoder().decode


def to_json(trace: Trace, **about: object) -> str:
    """Return one line of ASCII JSON. `about` adds top-level fields."""
    return _encode({"version": VERSION, **about, **_as_data(trace)})


def _as_data(parts: Any) -> Any:
    items = [_as_data(part) if part and isinstance(part, tuple) else part for part in parts]
    return items if type(parts) is tuple else dict(zip(parts._fields, items, strict=True))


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
    if version == 1:
        data = _from_version_1(data)
    try:
        trace: Trace = _load(data, Trace, 0)
    except _Mismatch as mismatch:
        where = ".".join(reversed(mismatch.path[-8:]))
        raise ValueError(f"backtrace JSON is malformed: {where} {mismatch}") from None
    return rewrite(trace, printable)


def _from_version_1(data: dict[str, Any]) -> dict[str, Any]:
    """A thread's exception was among the `threads`."""
    if type(data.get("threads")) is not list:
        return data
    threads, related = [], []
    for thread in data["threads"]:
        if type(thread) is dict and thread.get("exception") and type(thread.get("names")) is list:
            name = ", ".join(map(str, thread["names"]))
            related.append({"kind": "thread", "source": name, "exception": thread["exception"]})
        else:
            threads.append(thread)
    return data | {"threads": threads, "related": related}


class _Mismatch(Exception):
    def __init__(self, problem: str, *path: str) -> None:
        super().__init__(problem)
        self.path = list(path)


def _load(data: Any, kind: Any, depth: int) -> Any:
    """Check data against one of the records' annotated types, and convert it."""
    form, inner = _form(kind)
    if form is UnionType:
        if NoneType in inner:
            return None if data is None else _load(data, inner[0], depth)
        return _load(data, Gap if type(data) is dict and "omitted" in data else Frame, depth)
    if type(data) is not form:
        raise _Mismatch(f"must be {form.__name__}, not {type(data).__name__}")
    if form is list:
        return tuple([_load(item, inner[0], depth) for item in data])
    if form is int and not -(1 << 63) < data < 1 << 63:
        raise _Mismatch("is out of range")
    return _load_record(data, kind, inner, depth) if form is dict else data


def _load_record(data: dict[str, Any], record: Any, kinds: dict[str, Any], depth: int) -> Any:
    if depth > limits.JSON_DEPTH:
        raise _Mismatch("is nested too deeply")
    fields = {}
    for name, kind in kinds.items():
        if name not in data:
            if name not in record._field_defaults:
                raise _Mismatch("is missing", name)
            continue
        try:
            fields[name] = _load(data[name], kind, depth + 1)
        except _Mismatch as mismatch:
            mismatch.path.append(name)
            raise
    return record(**fields)


@cache
def _form(kind: Any) -> tuple[Any, Any]:
    """Return the type that JSON gives for an annotation, and the annotations inside it."""
    if get_origin(kind) is tuple:
        return list, get_args(kind)
    if get_args(kind):
        return UnionType, get_args(kind)
    return (kind, ()) if kind in (str, int, bool) else (dict, get_type_hints(kind))
