"""Offer a record as pytest's entries, and read back what a conftest or plugin did to them."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from _pytest._code.code import ReprEntry, ReprFileLocation, ReprFuncArgs, ReprLocals

from pytest_richtrace.format import beside_lines, member_lines, remark_lines
from pytest_richtrace.model.records import Detail, Error, Frame, Gap, Step, Trace, rewrite_text
from pytest_richtrace.model.text import escape
from pytest_richtrace.render import ruby, verbose
from pytest_richtrace.render.pieces import shown_path
from pytest_richtrace.render.view import View
from pytest_richtrace.session.crash_line import headline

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
        style = ruby if view.style == "ruby" else verbose
        beneath, indent = style.beneath, len(style.INDENT)
        self._offered = [
            _offer(
                index, step, trace.root, [f"    {line[indent:]}" for line in beneath(step, view)]
            )
            for index, step in reversed(list(enumerate(error.frames)))
            if isinstance(step, Frame) and step.kind != "native"
        ] or [_Offered(ReprEntry([], None, None, None, "short"), None, None, [])]
        rest = member_lines(error, trace.root, view) + beside_lines(trace, view)
        self._rest = "".join(f"\n{line}" for line in rest)
        self._text = "\n".join([headline(error), *remark_lines(error, view)]) + self._rest
        last = self._offered[-1].entry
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
                trace = trace._replace(threads=(), more_threads=0, deadlocks=())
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
                step = Gap(joined.pop()[0] + step.omitted, "limit")  # type: ignore[operator]
            elif isinstance(last, Frame) and last.kind == "native":
                joined[-1:] = [Gap(1, "limit")]
        joined.append(step)
    while joined and isinstance(joined[0], Gap):
        del joined[0]
    return tuple(joined)


def with_message(error: Error, text: str) -> Error:
    """Return the error with an edited text, which holds its notes too, as its message."""
    message = "" if text == error.type else escape(text).removeprefix(f"{error.type}: ")
    return error._replace(message=message, notes=())


def hide_removed(trace: Trace, changes: list[Change]) -> Trace:
    """Hide the words that were edited out of one place wherever else the trace shows them."""
    words = {
        word
        for before, after in changes
        if before != after
        for pattern in (r"[^\s'\"(),=:\[\]{}<>]{4,}", r"\w{4,}")
        for word in re.findall(pattern, before)
        if word not in after
    }
    if not words:
        return trace
    removed = re.compile(
        rf"(?<!\w)(?:{'|'.join(map(re.escape, sorted(words, key=len)[::-1]))})(?!\w)"
    )

    def hide(text: str) -> str:
        return removed.sub("<hidden>", text)

    # A message that was shortened or rewritten says nothing against the source.
    if not any(_is_substitution(*change) for change in changes):
        return rewrite_text(trace, hide)
    return rewrite_text(
        trace, hide, lambda code: re.sub(r"(['\"]).*?\1", lambda s: hide(s[0]), code)
    )


def _is_substitution(before: str, after: str) -> bool:
    same_shape = before.count("\n") == after.count("\n") and before[:4] == after[:4]
    return same_shape and not before.startswith(after)
