"""Markers on frames, and what is left of them once an exception has passed through."""

import sys
from types import FrameType, TracebackType
from typing import Any, Self

# By the id of a frame, which its markers keep alive. Only the frame's own thread writes its entry.
active: dict[int, tuple["trace_mark", ...]] = {}
_Key = tuple[int, int, int]
_STATE = vars(BaseException)["__dict__"]


class _MarkedState(dict[str, Any]):
    """Takes the place of an exception's `__dict__`, to carry its marks where no test looks.

    An attribute or a note would show, and a table elsewhere could not tell when the exception is
    gone: neither exceptions nor tracebacks take weak references.
    """

    marks: dict[_Key, tuple[str, ...]]

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class trace_mark:
    """Set a marker on the frame that enters this context manager.

    Backtraces show the text on that frame, and `caller_locations(until=marker)` ends there.
    """

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError(f"text must be a str, not {type(text).__name__}")
        self.text = str.__str__(text)
        self._entered: list[tuple[FrameType, int]] = []

    def __repr__(self) -> str:
        return f"trace_mark({self.text!r})"

    def __enter__(self) -> Self:
        frame = _users_frame(sys._getframe(1))
        self._entered.append((frame, frame.f_lasti))
        active[id(frame)] = (*active.get(id(frame), ()), self)
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, entry: TracebackType | None
    ) -> None:
        entered = self._own_entry(_users_frame(sys._getframe(1)))
        self._entered.remove(entered)
        frame = entered[0]
        markers = list(active.pop(id(frame)))
        while entry and entry.tb_frame is not frame:
            entry = entry.tb_next
        if entry and error is not None:
            # The innermost marker leaves first, and knows them all.
            _carried_by(error).setdefault(_key(entry), tuple(marker.text for marker in markers))
        markers.reverse()
        markers.remove(self)
        if markers:
            active[id(frame)] = tuple(reversed(markers))

    def _own_entry(self, leaving: FrameType) -> tuple[FrameType, int]:
        """One marker may be in use on several threads, or be left from another frame."""
        entries = self._entered[::-1]
        return next((entry for entry in entries if entry[0] is leaving), entries[0])


def _users_frame(frame: FrameType) -> FrameType:
    """Look past `ExitStack` and `@contextmanager` to the frame whose `with` it is."""
    while outer := frame.f_back:
        wrapped = outer.f_code.co_qualname.startswith(("_GeneratorCon", "_AsyncGeneratorCon"))
        if not wrapped and dict.get(frame.f_globals, "__name__") != "contextlib":
            break
        frame = outer
    return frame


def _key(entry: TracebackType) -> _Key:
    return id(entry), id(entry.tb_frame), entry.tb_lasti


def _carried_by(error: BaseException) -> dict[_Key, tuple[str, ...]]:
    state = _STATE.__get__(error)
    if type(state) is dict:
        state = _MarkedState(state)
        state.marks = {}
        _STATE.__set__(error, state)
    return state.marks if type(state) is _MarkedState else {}


def in_force() -> dict[int, tuple[str, ...]]:
    """Return the texts now set, by the id of their frame."""
    return {key: tuple(mark.text for mark in markers) for key, markers in active.copy().items()}


def on_entry(error: BaseException, entry: TracebackType) -> tuple[str, ...]:
    """Return the texts that were set on a traceback entry's frame when the error reached it."""
    state = _STATE.__get__(error)
    found = state.marks.get(_key(entry)) if type(state) is _MarkedState else None
    if found is None and error is sys.exception():
        frame = entry.tb_frame
        found = tuple(
            marker.text
            for marker in active.get(id(frame), ())
            if marker._own_entry(frame)[1] < entry.tb_lasti
        )
    return found or ()
