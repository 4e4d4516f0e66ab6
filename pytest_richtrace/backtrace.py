"""Backtraces of the running stack, of exceptions, of threads and of tasks."""

import sys
import threading
from collections.abc import Iterator, Sequence
from types import FrameType, TracebackType
from typing import TYPE_CHECKING, Any, Self, final, overload

from pytest_richtrace.capture import ErrorRecorder, Recorder
from pytest_richtrace.current import current
from pytest_richtrace.format import format_trace
from pytest_richtrace.location import Location
from pytest_richtrace.model.records import Trace, own_frames
from pytest_richtrace.model.settings import STYLES, VERBOSE, Style
from pytest_richtrace.render import View, json_format
from pytest_richtrace.safe import objects
from pytest_richtrace.source import site_of
from pytest_richtrace.stack import (
    Point,
    entry_of,
    links_from,
    marks,
    running,
    stack_points,
    trace_mark,
)

if TYPE_CHECKING:
    import asyncio


@final
class Backtrace(Sequence[Location]):
    """An immutable sequence of locations, innermost first."""

    __slots__ = ("_items", "_marks", "_raised", "_trace")

    def __init__(self, items: list[Any]) -> None:
        # A point or a link becomes a Location when it is first asked for.
        self._items: list[Point | TracebackType | Location] = items
        self._marks = marks.in_force() if marks.active else None
        self._raised: tuple[BaseException, list[TracebackType]] | None = None
        self._trace: Trace | None = None

    @classmethod
    def from_exception(cls, error: BaseException) -> Self:
        """Return the frames that the exception has passed through."""
        if not issubclass(type(error), BaseException):
            raise TypeError(f"error must be an exception, not {type(error).__name__}")
        links = links_from(objects.traceback_of(error))
        backtrace = cls(links[::-1])
        backtrace._raised = error, links
        return backtrace

    @classmethod
    def from_thread(cls, thread: threading.Thread) -> Self | None:
        """Return where the thread is now; None if it is not running."""
        if not isinstance(thread, threading.Thread):
            raise TypeError(f"thread must be a threading.Thread, not {type(thread).__name__}")
        return cls._without_own_frames(running.thread_points(thread))

    @classmethod
    def from_task(cls, task: "asyncio.Task[Any]") -> Self | None:
        """Return the task's whole `await` chain; None if it is done."""
        if not (hasattr(task, "get_coro") and hasattr(task, "done")):
            raise TypeError(f"task must be an asyncio.Task, not {type(task).__name__}")
        return cls._without_own_frames(running.awaited_points(task))

    @classmethod
    def _without_own_frames(cls, points: list[Point] | None) -> Self | None:
        while points and points[0][0].f_globals.get("__name__") in (__name__, running.__name__):
            del points[0]
        return None if points is None else cls(points)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Return the frozen backtrace in the output of `to_json`, or a line of `--trace-json`."""
        if not isinstance(text, (str, bytes)):
            raise TypeError(f"text must be str or bytes, not {type(text).__name__}")
        return cls._from_trace(json_format.from_json(text))

    @classmethod
    def _from_trace(cls, trace: Trace) -> Self:
        frames = trace.locations
        if frames is None:
            frames = tuple(own_frames(trace.exception.frames if trace.exception else trace.frames))
        backtrace = cls([Location._frozen(frame) for frame in frames])
        backtrace._trace = trace
        return backtrace

    def format(self, style: str = "ruby") -> str:
        """Return the text that a report in this style would show, without colour."""
        if style not in STYLES:
            raise ValueError(f"style must be {' or '.join(map(repr, STYLES))}, not {style!r}")
        return format_trace(self._trace or self._record(STYLES[style]), View(style))

    def freeze(self) -> "Backtrace":
        """Return a copy that holds only text: no frame and none of your objects."""
        if self._trace:
            return self
        return Backtrace._from_trace(self._record(VERBOSE, locations=True))

    def to_json(self) -> str:
        return json_format.to_json(self._trace or self._record(VERBOSE, locations=True))

    def _record(self, style: Style, *, locations: bool = False) -> Trace:
        settings = current.settings
        recorder = Recorder(settings, current.test(), style)
        if self._raised:
            error, links = self._raised
            stored = error is not sys.exception()
            trace = Trace(
                settings.root, ErrorRecorder(recorder).record(error, links, stored=stored)
            )
        else:
            stack = [location._entry() for location in self]
            trace = Trace(settings.root, frames=recorder.stack(stack, focus=False))
        if locations:
            trace = trace._replace(locations=tuple(each._described(recorder) for each in self))
        return recorder.finish(trace)

    def __len__(self) -> int:
        return len(self._items)

    @overload
    def __getitem__(self, index: int) -> Location: ...
    @overload
    def __getitem__(self, index: slice) -> "Backtrace": ...
    def __getitem__(self, index: int | slice) -> "Location | Backtrace":
        if isinstance(index, slice):
            part = [self[each] for each in range(len(self))[index]]
            if self._trace:
                frames = tuple(location._freeze() for location in part)
                shown = tuple(frame for frame in frames if frame.origin != "runner") or frames
                return Backtrace._from_trace(Trace(self._trace.root, None, shown, locations=frames))
            return Backtrace(part)
        try:
            item = self._items[index]
        except IndexError:
            raise IndexError("backtrace index out of range") from None
        except TypeError:
            raise TypeError(
                f"index must be an int or a slice, not {type(index).__name__}"
            ) from None
        if isinstance(item, tuple):
            texts = self._marks.get(id(item[0]), ()) if self._marks else ()
            item = self._items[index] = Location(*item, texts)
        elif isinstance(item, TracebackType):
            assert self._raised
            error, links = self._raised
            entry = entry_of(error, item)
            item = self._items[index] = Location._in_traceback(entry, first=item is links[-1])
        return item

    def __iter__(self) -> Iterator[Location]:
        return map(self.__getitem__, range(len(self._items)))

    def __eq__(self, other: object) -> bool:
        return list(self) == list(other) if isinstance(other, Backtrace) else NotImplemented

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __str__(self) -> str:
        return "\n".join(map(str, self))

    def __repr__(self) -> str:
        return f"<Backtrace of {len(self)}{f' from {self[0]}' if self else ''}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Backtrace.from_json, (self.to_json(),)


def caller_locations(
    start: int | slice | range = 1, length: int | None = None, *, until: trace_mark | None = None
) -> Backtrace | None:
    """Return the running stack from `start` outwards; None if it is not that deep.

    Frame 0 is the one that calls this function.
    """
    points = _select(sys._getframe(1), start, length, until)
    return None if points is None else Backtrace(points)


def caller(
    start: int | slice | range = 1, length: int | None = None, *, until: trace_mark | None = None
) -> list[str] | None:
    """Return the same as `caller_locations`, as strings."""
    points = _select(sys._getframe(1), start, length, until)
    return None if points is None else [site_of(frame, lasti).text for frame, lasti in points]


def each_caller_location(start: int = 1) -> Iterator[Location]:
    """Yield the running stack's locations, walking no further than they are asked for."""
    _check_count("start", start)
    frame: FrameType | None = sys._getframe(1)
    # The calling frame has moved on by the time it asks for the first location.
    return _each_location(frame, frame.f_lasti if frame else 0, start)


def _each_location(frame: FrameType | None, lasti: int, skip: int) -> Iterator[Location]:
    while frame is not None:
        if skip:
            skip -= 1
        else:
            yield Location(
                frame, lasti, tuple(mark.text for mark in marks.active.get(id(frame), ()))
            )
        frame = frame.f_back
        lasti = frame.f_lasti if frame else 0


def _select(top: FrameType, start: Any, length: Any, until: Any) -> list[Point] | None:
    if type(start) is not int or start < 0:
        if isinstance(start, (slice, range)):
            return _sliced(_stack(top, until), start, length)
        _check_count("start", start)
    if length is not None:
        _check_count("length", length)
        if length == 0:
            return []
    if length is None or until is not None:
        points = _stack(top, until)
        return None if start > len(points) else points[start:][:length]

    frame: FrameType | None = top
    for _ in range(start):
        if frame is None:
            return None
        frame = frame.f_back
    points = []
    while frame is not None and len(points) < length:
        points.append((frame, frame.f_lasti))
        frame = frame.f_back
    return points


def _stack(top: FrameType, until: Any) -> list[Point]:
    points = stack_points(top)
    if until is None:
        return points
    if not isinstance(until, trace_mark):
        raise TypeError(f"until must be a trace_mark, not {type(until).__name__}")
    for depth, (frame, _) in enumerate(points):
        if until in marks.active.get(id(frame), ()):
            return points[: depth + 1]
    raise ValueError(f"until is {until!r}, which is not set on any frame of this stack")


def _sliced(points: list[Point], part: slice | range, length: object) -> list[Point] | None:
    if length is not None:
        raise TypeError("length cannot be given when start is a slice or a range")
    if part.step not in (None, 1):
        raise ValueError(f"start must have a step of 1, not {part.step!r}")
    if not all(bound is None or type(bound) is int for bound in (part.start, part.stop)):
        raise TypeError(f"start must be a slice of ints, not {part!r}")
    return None if abs(part.start or 0) > len(points) else points[part.start : part.stop]


def _check_count(name: str, value: object) -> None:
    if not isinstance(value, int) or isinstance(value, bool):
        raise TypeError(f"{name} must be an int, not {type(value).__name__}")
    if value < 0:
        raise ValueError(f"{name} must not be negative, got {value}")
