"""What the responses and results of well-known libraries have stored. None of them is imported."""

import gc
from itertools import islice
from typing import Any, NamedTuple

from pytest_richtrace.model import limits
from pytest_richtrace.safe import MISSING, objects


class _Speaker(NamedTuple):
    noun: str
    summary: tuple[str, ...]  # each a path through stored attributes; `|` parts alternatives
    text: str
    from_the_end: bool = False


_PROCESS = _Speaker("process", (), "stderr", from_the_end=True)
_COMMAND = _Speaker("command", (), "output_bytes|stdout_bytes", from_the_end=True)
_SPEAKERS = {
    ("requests", "Response"): _Speaker(
        "response", ("status_code", "request.method", "url"), "_content"
    ),
    ("httpx", "Response"): _Speaker(
        "response",
        ("status_code", "_request.method", "_request.url._uri_reference.path"),
        "_content",
    ),
    ("werkzeug", "Response"): _Speaker(
        "response", ("_status_code", "request.method", "request.path"), "response"
    ),
    ("django", "HttpResponseBase"): _Speaker(
        "response", ("status_code", "request.REQUEST_METHOD", "request.PATH_INFO"), "_container"
    ),
    ("click", "Result"): _COMMAND,
    ("typer", "Result"): _COMMAND,
    ("subprocess", "CompletedProcess"): _PROCESS,
    ("subprocess", "CalledProcessError"): _PROCESS,
    ("subprocess", "TimeoutExpired"): _PROCESS,
}


class Speech(NamedTuple):
    noun: str
    summary: str
    text: str
    from_the_end: bool


def speech_of(value: object) -> Speech | None:
    speaker = _speaker(type(value))
    if speaker is None:
        return None
    parts = [_follow(value, path) for path in speaker.summary]
    summary = " ".join(
        f"{part}"[:300] for part in parts if issubclass(type(part), int) or type(part) is str
    )
    return Speech(
        speaker.noun,
        summary,
        _text(_follow(value, speaker.text), speaker.from_the_end),
        speaker.from_the_end,
    )


@objects.per_class
def _speaker(cls: type) -> _Speaker | None:
    # A fork such as `httpx2` keeps its parent's fields.
    known = (
        (objects.package_of(base).rstrip("0123456789"), objects.name_of(base))
        for base in objects.mro(cls)
    )
    return next(filter(None, map(_SPEAKERS.get, known)), None)


def _follow(start: object, paths: str) -> Any:
    for path in paths.split("|"):
        value = start
        for name in path.split("."):
            value = (
                objects.item(value, name) if type(value) is dict else objects.attribute(value, name)
            )
        if value is not MISSING:
            return int.__index__(value) if issubclass(type(value), int) else value  # type: ignore[arg-type]
    return None


def _text(value: Any, from_the_end: bool) -> str:
    if type(value) is not str and type(value) is not bytes:
        value = b"".join(chunk[: limits.MESSAGE] for chunk in _chunks(value)[:20])
    part = value[-limits.PRINTED_TEXT :] if from_the_end else value[: limits.MESSAGE]
    return str(part if type(part) is str else part.decode(errors="replace")).replace("\r\n", "\n")


def _chunks(body: object) -> list[bytes]:
    """Return the chunks of a body that are in memory, perhaps behind iterators that stay unread."""
    pending = [body]
    for value in islice(pending, 40):
        cls = type(value)
        if type(value) is list and value and all(type(chunk) is bytes for chunk in value[:20]):
            return value
        if objects.name_of(cls) == "ClosingIterator":
            pending.append(objects.stored(value).get("_next"))
        elif objects.name_of(cls) in (
            "partial",
            "tuple",
            "chain",
            "tuple_iterator",
            "list_iterator",
            "method-wrapper",
        ):
            pending += gc.get_referents(value)[:5]
    return []
