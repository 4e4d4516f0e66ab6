"""Markers on frames, and what is left of them once an exception has passed through."""

import sys
from types import FrameType, TracebackType
from typing import Self

from pytest_richtrace.model import limits

# By the id of a frame, which its markers keep alive. Only the frame's own thread writes its entry.
active: dict[int, tuple["trace_mark", ...]] = {}
# Neither exceptions nor tracebacks take weak references, a strong one would keep the test's
# objects alive, and an attribute would show. So this holds nothing but numbers and text.
passed: dict[tuple[int, ...], tuple[str, ...]] = {}


class trace_mark:
    """Set a marker on the frame that enters this context manager.

    Backtraces show the text on that frame, and `caller_locations(until=marker)` ends there.
    """

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError(f"text must be a str, not {type(text).__name__}")
        self.text = str.__str__(text)
        self._entered: list[tuple[FrameType, int]] = []
        self._recorded: dict[int, tuple[int, ...]] = {}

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
        recorded = self._recorded.pop(id(frame), None)
        if entry and error is not None and recorded != (key := _key(error, entry)):
            if len(passed) >= limits.CACHE_ENTRIES:
                passed.clear()
            passed[key] = tuple(marker.text for marker in markers)
            for outer in markers:
                if outer is not self:
                    outer._recorded[id(frame)] = key  # so that it keeps this longer list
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


def _key(error: BaseException, entry: TracebackType) -> tuple[int, ...]:
    frame = entry.tb_frame
    arguments = vars(BaseException)["args"].__get__(error)
    text = hash(tuple(part for part in arguments[:4] if type(part) is str))
    return id(error), id(type(error)), text, id(entry), id(frame), id(frame.f_code), entry.tb_lasti


def in_force() -> dict[int, tuple[str, ...]]:
    """Return the texts now set, by the id of their frame."""
    return {key: tuple(mark.text for mark in markers) for key, markers in active.copy().items()}


def on_entry(error: BaseException, entry: TracebackType) -> tuple[str, ...]:
    """Return the texts that were set on a traceback entry's frame when the error reached it."""
    found = passed.get(_key(error, entry))
    if found is None and error is sys.exception():
        frame = entry.tb_frame
        found = tuple(
            marker.text
            for marker in active.get(id(frame), ())
            if marker._own_entry(frame)[1] < entry.tb_lasti
        )
    return found or ()
