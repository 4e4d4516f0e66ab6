"""Offer a record as pytest's entries, and read back what a conftest or plugin did to them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pytest_richtrace.format import member_lines, remark_lines, trailing_lines
from pytest_richtrace.internals import ReprEntry, ReprFileLocation, ReprFuncArgs, ReprLocals
from pytest_richtrace.model.records import Detail, Error, Frame, Gap, Step, Trace, level_count
from pytest_richtrace.printable import escape
from pytest_richtrace.render import LAYOUTS, View, shown_path
from pytest_richtrace.reporting.crash_line import headline

_FAILURE = "E   "

Change = tuple[str, str]  # a text before and after it was edited


class _Offered(NamedTuple):
    entry: ReprEntry
    step: int | None
    place: tuple[str, int] | None
    lines: list[str]


class Entries:
    """The entries of one exception: outermost first, with its message in `E` lines at the end."""

    def __init__(self, trace: Trace, view: View) -> None:
        assert trace.exception
        self._trace, self._error = trace, trace.exception
        error = self._error
        beneath, indent = LAYOUTS[view.style].beneath, len(LAYOUTS[view.style].indent)
        self._offered = [
            _offer(
                index, step, trace.root, [f"    {line[indent:]}" for line in beneath(step, view)]
            )
            for index, step in reversed(list(enumerate(error.frames)))
            if isinstance(step, Frame) and step.kind != "native"
        ] or [_Offered(ReprEntry([], None, None, None, "short"), None, None, [])]
        rest = member_lines(error, trace.root, view) + trailing_lines(trace, view)
        self._rest = "".join(f"\n{line}" for line in rest)
        self._text = "\n".join([headline(error), *remark_lines(error, view)]) + self._rest
        last = self._offered[-1].entry
        if last.reprfileloc:  # as in pytest's default form, where pytest-pretty reads it
            last.reprfileloc.message = error.type.rpartition(".")[2]
        last.lines = [*last.lines, *(_FAILURE + line for line in self._text.split("\n"))]
        self.entries = [offered.entry for offered in self._offered]

    def read_back(self, entries: Sequence[Any]) -> tuple[Trace, list[Change]]:
        """Return the trace as these entries now tell it, and the edits that may hide something."""
        steps: list[Step] = list(self._error.frames)
        changes: list[Change] = []
        waiting, text = list(self._offered), None
        for entry in entries:
            lines = [escape(str(line)) for line in entry.lines]
            own = [line for line in lines if not line.startswith(_FAILURE.rstrip())]
            offered = _take(waiting, entry)
            if len(own) < len(lines) or offered is self._offered[-1]:
                text = "\n".join(line[len(_FAILURE) :] for line in lines if line not in own)
            if offered and offered.step is not None:
                steps[offered.step] = _edited(steps[offered.step], offered, entry, own)
                if len(own) == len(offered.lines):
                    changes += zip(offered.lines, own, strict=True)
            elif own:
                text = "\n".join(filter(None, [text, *own]))
        for offered in waiting:
            if offered.step is not None:
                steps[offered.step] = Gap(1, "limit")
        error, trace = self._error._replace(frames=_joined(steps)), self._trace

        if text is not None and text != self._text:
            changes.append((self._text, text))
            if not text.endswith(self._rest):
                error = error._replace(members=(), more_members=0)
                trace = Trace(trace.root, error, fault=trace.fault)
            error = with_message(error, text.removesuffix(self._rest))._replace(hint=None)
        return trace._replace(exception=error), changes


def _offer(index: int, frame: Frame, root: str, lines: list[str]) -> _Offered:
    place = shown_path(frame.path, frame.absolute_path, root), frame.lineno or 0
    location = ReprFileLocation(*place, f"in {frame.label or '<source>'}")
    # Empty, but there to be removed by a conftest that hides arguments and locals that way.
    has_values = frame.detail and (frame.detail.values or frame.detail.variables)
    arguments, variables = (ReprFuncArgs([]), ReprLocals([])) if has_values else (None, None)
    entry = ReprEntry(lines.copy(), arguments, variables, location, "short")
    return _Offered(entry, index, place, lines)


def _place(entry: Any) -> tuple[str, int] | None:
    location = getattr(entry, "reprfileloc", None)
    return location and (location.path, location.lineno)


def _take(waiting: list[_Offered], entry: Any) -> _Offered | None:
    """Remove and return the offer that an entry is, or is a copy of."""
    for matches in (
        lambda offered: offered.entry is entry,
        lambda offered: offered.place == _place(entry),
    ):
        for index, offered in enumerate(waiting):
            if matches(offered):
                return waiting.pop(index)
    return None


def _edited(frame: Any, offered: _Offered, entry: Any, lines: list[str]) -> Step:
    detail = frame.detail
    if lines != offered.lines:
        text = tuple(line.removeprefix("    ") for line in lines)
        frame = frame._replace(marks=(), detail=Detail(edited_text=text))
    elif (
        detail
        and (detail.values or detail.variables)
        and not (entry.reprlocals and entry.reprfuncargs)
    ):
        frame = frame._replace(detail=detail._replace(values=(), variables=(), more_variables=0))
    if (place := _place(entry)) and place != offered.place:
        frame = frame._replace(path=escape(place[0]), lineno=place[1], absolute_path=None)
    return frame  # type: ignore[no-any-return]


def _joined(steps: list[Step]) -> tuple[Step, ...]:
    """Merge the gaps that removed entries leave, and drop the native frames that they called."""
    joined: list[Step] = []
    for step in steps:
        if isinstance(step, Gap) and step.reason == "limit" and joined:
            last = joined[-1]
            if isinstance(last, Gap) and last.reason == "limit":
                step = Gap(level_count([joined.pop(), step]), "limit")
            elif isinstance(last, Frame) and last.kind == "native":
                joined[-1:] = [Gap(1, "limit")]
        joined.append(step)
    while joined and isinstance(joined[0], Gap):
        del joined[0]
    return tuple(joined)


def with_message(error: Error, text: str) -> Error:
    """Return the error with an edited text, which holds its notes too, as its message."""
    message = "" if text == error.type else escape(text).removeprefix(f"{error.type}: ")
    return error._replace(
        message=message, notes=(), suggestion="", difference=None, colours=(), said=()
    )
