"""Markers on frames, and what is left of them once an exception has passed through."""

import sys
from itertools import count
from types import FrameType, TracebackType
from typing import Any, NamedTuple, Self

from pytest_richtrace.model import limits

# By the id of a frame, which its markers keep alive. Only the frame's own thread writes its entry.
active: dict[int, tuple["trace_mark", ...]] = {}
_STATE = vars(BaseException)["__dict__"]


class _Entered(NamedTuple):
    frame: FrameType
    lasti: int
    serial: int


class _Passage(NamedTuple):
    """The markers that an exception passed in one frame.

    They are kept in a table, since anything put on the exception would show. Neither it nor its
    traceback takes a weak reference, so the table goes by ids, which a later exception may reuse.
    Holding on to its `__dict__`, if that is empty, keeps the id of the dict from being reused.
    """

    texts: tuple[str, ...]
    entries: tuple[int, ...]  # the serial numbers of the `with` blocks
    state: dict[str, Any] | None


_passages: dict[tuple[int, ...], _Passage] = {}
_serials = count()


class trace_mark:
    """Set a marker on the frame that enters this context manager.

    Backtraces show the text on that frame, and `caller_locations(until=marker)` ends there.
    """

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError(f"text must be a str, not {type(text).__name__}")
        self.text = str.__str__(text)
        self._entered: list[_Entered] = []

    def __repr__(self) -> str:
        return f"trace_mark({self.text!r})"

    def __enter__(self) -> Self:
        frame = _users_frame(sys._getframe(1))
        self._entered.append(_Entered(frame, frame.f_lasti, next(_serials)))
        active[id(frame)] = (*active.get(id(frame), ()), self)
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, entry: TracebackType | None
    ) -> None:
        entered = self._own_entry(_users_frame(sys._getframe(1)))
        frame = entered.frame
        markers = list(active.pop(id(frame)))
        while entry and entry.tb_frame is not frame:
            entry = entry.tb_next
        if entry and error is not None:
            _note_passage(error, entry, markers, entered)
        self._entered.remove(entered)
        markers.reverse()
        markers.remove(self)
        if markers:
            active[id(frame)] = tuple(reversed(markers))

    def _own_entry(self, leaving: FrameType) -> "_Entered":
        """One marker may be in use on several threads, or be left from another frame."""
        entries = self._entered[::-1]
        return next((entry for entry in entries if entry.frame is leaving), entries[0])


def _users_frame(frame: FrameType) -> FrameType:
    """Look past `ExitStack` and `@contextmanager` to the frame whose `with` it is."""
    while outer := frame.f_back:
        wrapped = outer.f_code.co_qualname.startswith(("_GeneratorCon", "_AsyncGeneratorCon"))
        if not wrapped and dict.get(frame.f_globals, "__name__") != "contextlib":
            break
        frame = outer
    return frame


def _key(error: BaseException, entry: TracebackType) -> tuple[int, ...]:
    frame = entry.tb_frame
    return (
        id(error),
        id(_STATE.__get__(error)),
        id(entry),
        id(frame),
        id(frame.f_code),
        entry.tb_lasti,
    )


def _note_passage(
    error: BaseException, entry: TracebackType, markers: list[trace_mark], leaving: _Entered
) -> None:
    key, state = _key(error, entry), _STATE.__get__(error)
    known = _passages.get(key)
    if known and leaving.serial in known.entries:
        return  # the innermost marker left first, and knew them all
    for old, passage in list(_passages.items()):
        is_gone = passage.state is not None and sys.getrefcount(passage.state) <= 2
        if is_gone or len(_passages) > limits.MARKED_EXCEPTIONS:
            _passages.pop(old, None)
    serials = tuple(marker._own_entry(leaving.frame).serial for marker in markers)
    _passages[key] = _Passage(
        tuple(marker.text for marker in markers), serials, None if state else state
    )


def in_force() -> dict[int, tuple[str, ...]]:
    """Return the texts now set, by the id of their frame."""
    return {key: tuple(mark.text for mark in markers) for key, markers in active.copy().items()}


def on_entry(error: BaseException, entry: TracebackType) -> tuple[str, ...]:
    """Return the texts that were set on a traceback entry's frame when the error reached it."""
    passage = _passages.get(_key(error, entry)) if _passages else None
    found = passage and passage.texts
    if found is None and active and error is sys.exception():
        frame = entry.tb_frame
        found = tuple(
            marker.text
            for marker in active.get(id(frame), ())
            if marker._own_entry(frame).lasti < entry.tb_lasti
        )
    return found or ()
