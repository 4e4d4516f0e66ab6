"""Turn the entries of one stack into frame records, annotating those that the style shows."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from pytest_richtrace.capture.details import Subject, brief_detail, full_detail
from pytest_richtrace.capture.unwinding import Unwinding
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Detail, Frame, Gap, Step, level_count
from pytest_richtrace.model.settings import RunningTest, Style
from pytest_richtrace.printable import bounded
from pytest_richtrace.safe import MISSING
from pytest_richtrace.source import Scope, name_native
from pytest_richtrace.stack import Entry, fold_recursion, keep_ends, without_gaps
from pytest_richtrace.values import Describer, Shown, variables_of


class Stack(NamedTuple):
    entries: Sequence[Entry | Gap]  # those to report
    whole: Sequence[Entry | Gap]  # before any was dropped
    raised: bool = False
    focus: bool = True
    message: object = MISSING


class FrameRecorder:
    """Records the stacks of one report. `style` is None for frames without annotations."""

    def __init__(
        self, describer: Describer, test: RunningTest, style: Style | None, natives: bool
    ) -> None:
        self._describer, self._test, self._style, self._natives = describer, test, style, natives
        self._frames_left = limits.FRAMES_PER_REPORT
        self._annotations_left = limits.ANNOTATED_FRAMES
        self.unwinding = Unwinding(test)

    def record(self, stack: Stack) -> tuple[Step, ...]:
        stack = stack._replace(entries=self._shortened(stack.entries))
        annotated = self._style and stack.entries and stack.raised
        reach = self.unwinding.reach(stack.entries, stack.whole) if annotated else -1
        steps: list[Step] = []
        shown: dict[int, Shown] = {}
        focus = stack.focus
        for index, entry in enumerate(stack.entries):
            if isinstance(entry, Gap):
                steps.append(entry)
                continue
            frame = self.plain(entry, reraised=stack.raised and entry is not stack.whole[0])
            in_project, unwound = frame.origin == "project", index <= reach
            if self._style and (in_project or not index):
                steps += self._native(stack, index, unwound)
                if (focus and in_project) or self._style.every_frame or frame.origin == "generated":
                    subject = self._subject(stack, entry, frame, focus and in_project, unwound)
                    frame = frame._replace(
                        detail=self._detail(subject, frame, shown, level_count(steps))
                    )
                    focus = focus and not in_project
            steps.append(frame)
        return tuple(steps)

    def plain(self, entry: Entry, *, reraised: bool = False) -> Frame:
        """Return an entry's record without annotations."""
        site, frame = entry.site, entry.site.record
        kind = self._test.kinds.get(site.code_id)
        event = site.exact_event(reraised=reraised) if self._style else site.event
        if not (entry.marks or kind or event != site.event):
            return frame
        marks = tuple(bounded(mark, limits.VALUE_EXPANDED) for mark in entry.marks[-limits.NOTES :])
        # An installed package whose own tests are being run is the project.
        origin = "project" if kind == "test" and site.origin == "library" else site.origin
        return frame._replace(kind=kind or frame.kind, event=event, origin=origin, marks=marks)

    def location(self, entry: Entry, *, raised: bool, reraised: bool) -> Frame:
        """Return one frame with its variables, whether or not a report would show it."""
        frame = self.plain(entry, reraised=reraised)
        if frame.origin == "project":
            subject = Subject(entry.site, self.scope(entry, raised), fixtures=self._fixtures(frame))
            return frame._replace(detail=full_detail(subject, self._describer, {}, 0))
        scope, fixtures = Scope(entry.frame), self._fixtures(frame)
        variables, more = variables_of(entry.site, scope, fixtures, self._describer, {}, 0)
        return frame._replace(detail=Detail(variables=variables, more_variables=more))

    def scope(self, entry: Entry, raised: bool) -> Scope:
        return self.unwinding.scope(entry) if raised else Scope(entry.frame)

    def _shortened(self, entries: Sequence[Entry | Gap]) -> Sequence[Entry | Gap]:
        places = [entry if isinstance(entry, Gap) else entry.site for entry in entries]
        if len(set(places)) <= len(entries) - limits.RECURSION_REPEATS:
            entries = fold_recursion(entries, places)
        entries = keep_ends(
            entries, limits.FRAMES if self._frames_left > 0 else limits.FRAMES_PAST_BUDGET
        )
        self._frames_left -= len(entries)
        return entries

    def _native(self, stack: Stack, index: int, unwound: bool) -> list[Frame]:
        """Return the frame of the built-in that an entry called, if that is certain."""
        entry, inner = stack.entries[index], without_gaps(stack.entries[max(index - 1, 0) : index])
        assert isinstance(entry, Entry)
        site, innermost = entry.site, entry is stack.whole[0]
        if not self._natives or site.event != "call":
            return []
        if inner and inner[0].site.code_name == site.called_name:
            return []
        # A patch that is undone by now may have been the callee, and a native frame would upset
        # the count of a cycle.
        if not innermost and (unwound or Gap in map(type, stack.entries)):
            return []
        callee = site.statement and site.statement.callee
        names = callee and name_native(self.scope(entry, stack.raised).look_up(callee))
        if not (callee and names) or (unwound and names.base_label != callee.operand):
            return []
        event = "raise" if stack.raised and innermost else "call"
        return [
            site.record._replace(
                label=names.label, base_label=names.base_label, kind=names.kind, event=event
            )
        ]

    def _subject(
        self, stack: Stack, entry: Entry, frame: Frame, focus: bool, unwound: bool
    ) -> Subject:
        site = entry.site
        if stack.raised and frame.origin != "project":
            unwound = unwound or bool(site.statement and site.statement.cleans_up)
        focus = focus or frame.origin == "generated"
        return Subject(
            site,
            self.scope(entry, stack.raised),
            focus,
            unwound,
            self._fixtures(frame),
            stack.message,
        )

    def _detail(
        self, subject: Subject, frame: Frame, shown: dict[int, Shown], level: int
    ) -> Detail | None:
        if not (self._style and self._style.every_frame):
            return brief_detail(subject, self._describer)
        self._annotations_left -= 1
        if self._annotations_left < 0 and not (subject.focus or frame.kind == "test"):
            return None
        return full_detail(subject, self._describer, shown, level)

    def _fixtures(self, frame: Frame) -> Collection[str]:
        return self._test.fixtures if frame.kind in ("test", "fixture") else ()
