"""Turn the entries of one stack into frame records, annotating those that the style shows."""

from collections.abc import Collection, Sequence
from itertools import takewhile
from operator import itemgetter

from pytest_richtrace.capture.describe import Shown
from pytest_richtrace.capture.details import Annotator
from pytest_richtrace.capture.entries import Entry
from pytest_richtrace.capture.labels import name_native
from pytest_richtrace.capture.reads import Scope
from pytest_richtrace.model import limits
from pytest_richtrace.model.outline import fold_recursion, keep_ends
from pytest_richtrace.model.records import Detail, Frame, Gap, Step, make
from pytest_richtrace.model.settings import RunningTest
from pytest_richtrace.model.text import bounded, one_line

_site = itemgetter(0)


class FrameRecorder:
    """Records the stacks of one report. `style` is None for frames without annotations."""

    def __init__(
        self, annotator: Annotator, test: RunningTest, style: str | None, natives: bool
    ) -> None:
        self._annotator, self._test, self._style, self._natives = annotator, test, style, natives
        self._frames_left, self._annotations_left = (
            limits.FRAMES_PER_REPORT,
            limits.ANNOTATED_FRAMES,
        )
        self._ran_on: set[int] = set()

    def note_catcher(self, entry: Entry | Gap) -> None:
        """Note that a frame went on running after an exception, if it can have caught it."""
        if self._style and type(entry) is not Gap and entry[0].origin == "project":
            statement = entry[0].statement
            if statement and statement.catchers:
                self._ran_on.add(id(entry[1]))

    def record(
        self,
        entries: Sequence[Entry | Gap],
        every: Sequence[Entry | Gap],
        *,
        raised: bool,
        focus: bool = True,
    ) -> tuple[Step, ...]:
        """Return the steps of a stack. `every` holds its entries before any was dropped."""
        if len(entries) > limits.RECURSION_REPEATS:
            entries = self._shortened(entries)
        self._frames_left -= len(entries)
        style, kinds = self._style, self._test.kinds
        unwound_to = self._unwound_to(entries, every) if raised and style and entries else -1
        steps: list[Step] = []
        shown: Shown = {}
        hidden_levels, callee = 0, None
        for index, entry in enumerate(entries):
            if type(entry) is Gap:
                steps.append(entry)
                hidden_levels += entry.omitted - 1
                continue
            site, _, marks = entry
            record = site.record
            if marks or site.code_id in kinds or site.event == "raise":
                record = self.plain(entry, reraised=raised and entry is not every[0])
            if style and ((in_project := record.origin == "project") or not index):
                scope, unwound = None, index <= unwound_to
                if (
                    site.event == "call"
                    and self._natives
                    and (callee is None or callee != site.called_name)
                    # A patch that is undone by now may have been the callee,
                    # and a native frame would upset the count of a cycle.
                    and (entry is every[0] or not (unwound or Gap in map(type, entries)))
                ):
                    scope = self.scope(entry, raised=raised)
                    steps += _native(entry, scope, raised and entry is every[0], unwound)
                if (focus and in_project) or style == "verbose" or site.origin == "generated":
                    level, is_focus = len(steps) + hidden_levels, focus and in_project
                    detail = self._detail(
                        entry, record, scope, is_focus, raised, unwound, shown, level
                    )
                    record, focus = make(Frame, (*record[:-1], detail)), focus and not in_project
            steps.append(record)
            callee = site.code_name
        return tuple(steps)

    def _shortened(self, entries: Sequence[Entry | Gap]) -> Sequence[Entry | Gap]:
        if len(set(map(_site, entries))) <= len(entries) - limits.RECURSION_REPEATS:
            keys = [entry if type(entry) is Gap else entry[0] for entry in entries]
            entries = fold_recursion(entries, keys)
        room = limits.FRAMES if self._frames_left > 0 else limits.FRAMES_PAST_BUDGET
        return keep_ends(entries, room)

    def _unwound_to(self, entries: Sequence[Entry | Gap], every: Sequence[Entry | Gap]) -> int:
        """Return the index of the outermost frame that ran code after the exception came."""
        if self._test.cleaned_up:
            return len(entries)
        last = -1
        for index, entry in enumerate(entries):
            if type(entry) is not Gap:
                if index and entry[0].event == "raise":  # caught, kept, raised again
                    self.note_catcher(catcher := entries[index - 1])
                    elsewhere = type(catcher) is Gap or catcher[1] is not entry[1]
                    if elsewhere or self._ran_since(catcher):
                        last = index - 1
                if entry[0].has_handlers and self._ran_since(entry):
                    last = index
        if entries[-1] is not every[-1]:  # there may be a decorator, such as `@patch`
            outer = takewhile(lambda entry: entry is not entries[-1], reversed(every))
            if any(map(self._ran_since, outer)):
                return len(entries)
        return last

    def _ran_since(self, entry: Entry | Gap) -> bool:
        return type(entry) is not Gap and (id(entry[1]) in self._ran_on or entry[0].cleans_up)

    def plain(self, entry: Entry, *, reraised: bool = False) -> Frame:
        """Return an entry's record without annotations."""
        site, _, marks = entry
        record = site.record
        kind = self._test.kinds.get(site.code_id)
        event = site.exact_event(reraised=reraised) if self._style else site.event
        if marks:
            marks = tuple(
                one_line(bounded(mark, limits.VALUE_EXPANDED)) for mark in marks[-limits.NOTES :]
            )
            self._annotator.texts += marks
        elif not kind and event == site.event:
            return record
        # An installed package whose own tests are being run is the project.
        origin = "project" if kind == "test" and site.origin == "library" else site.origin
        return make(
            Frame, (*record[:7], kind or record.kind, event, origin, record.package, marks, None)
        )

    def scope(self, entry: Entry, *, raised: bool) -> Scope:
        statement, frame = entry[0].statement, entry[1]
        if statement is None or not raised:
            return Scope(frame)
        ran_on = id(frame) in self._ran_on
        return Scope(frame, statement.shadowed_once_caught if ran_on else statement.shadowed)

    def _detail(
        self,
        entry: Entry,
        record: Frame,
        scope: Scope | None,
        focus: bool,
        raised: bool,
        unwound: bool,
        shown: Shown,
        level: int,
    ) -> Detail | None:
        site = entry[0]
        if self._style == "ruby" and site.is_explained_assert:
            return self._annotator.brief(site, None, unwound=False)
        if raised and not unwound and record.origin != "project":
            unwound = bool(site.statement and site.statement.cleans_up)
        if self._style == "ruby":
            scope = scope or self.scope(entry, raised=raised)
            return self._annotator.brief(site, scope, unwound=unwound)
        self._annotations_left -= 1
        if self._annotations_left < 0 and not (focus or record.kind == "test"):
            return None
        return self._annotator.full(
            site,
            scope or self.scope(entry, raised=raised),
            focus=focus or record.origin == "generated",
            unwound=unwound,
            fixtures=self.fixtures_of(record),
            shown=shown,
            level=level,
        )

    def fixtures_of(self, record: Frame) -> Collection[str]:
        return self._test.fixtures if record.kind in ("test", "fixture") else ()


def _native(entry: Entry, scope: Scope, raised: bool, unwound: bool) -> list[Frame]:
    """Return the frame of the function written in C that the entry called, if it called one."""
    site = entry[0]
    callee = site.statement and site.statement.callee
    labels = callee and name_native(scope.look_up(callee))
    if not (callee and labels) or (unwound and labels[1] != callee.operand):
        return []
    path, lineno, _, _, *place, _, _, origin, package, _, _ = site.record
    event = "raise" if raised else "call"
    fields = (
        path,
        lineno,
        *map(one_line, labels),
        *place,
        "native",
        event,
        origin,
        package,
        (),
        None,
    )
    return [make(Frame, fields)]
