"""Turn the entries of one stack into frame records, annotating those that the style shows."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from pytest_richtrace.frames.details import DetailRecorder, Subject
from pytest_richtrace.frames.natives import may_have_called_native, native_frame
from pytest_richtrace.frames.templates import is_template_node, template_frame
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Detail, Frame, Gap, Step, level_count
from pytest_richtrace.model.settings import RunningTest, Settings, Style
from pytest_richtrace.printable import bounded
from pytest_richtrace.source import Site, Source
from pytest_richtrace.stack import Aftermath, Entry, fold_recursion, keep_ends, without_gaps
from pytest_richtrace.values import Describer, Shown


class Stack(NamedTuple):
    entries: Sequence[Entry | Gap]  # those to report
    whole: Sequence[Entry | Gap]  # before any was dropped
    aftermath: Aftermath | None = None  # None for a stack that is still running
    error: BaseException | None = None
    message: str = ""
    focus: bool = True


class FrameRecorder:
    """Records the stacks of one report. `style` is None for frames without annotations."""

    def __init__(
        self,
        describer: Describer,
        settings: Settings,
        test: RunningTest,
        style: Style | None,
        natives: bool,
    ) -> None:
        self._describer, self._test, self._style, self._natives = describer, test, style, natives
        self.details = DetailRecorder(describer, test, settings.expanded)
        self._frames_left = limits.FRAMES_PER_REPORT
        self._annotations_left = limits.ANNOTATED_FRAMES
        self.explained: dict[int, Subject] = {}  # by the id of the frame

    def record(self, stack: Stack) -> tuple[Step, ...]:
        stack = stack._replace(entries=self._shortened(stack.entries))
        roles = self._roles(stack) if self._style and stack.focus else {}
        template = next(filter(is_template_node, without_gaps(stack.entries)), None)
        steps: list[Step] = []
        shown: dict[int, Shown] = {}
        for inner, entry in pairwise([None, *stack.entries]):
            if not isinstance(entry, Entry):
                steps += filter(None, [entry])
                continue
            frame = self._plain(
                entry, reraised=bool(stack.aftermath) and entry is not stack.whole[0]
            )
            role = roles.get(id(entry))
            if self._style and entry is template:
                steps += filter(None, [template_frame(entry, self._describer)])
            if self._style and (frame.origin == "project" or inner is None or role):
                if self._natives and may_have_called_native(entry, inner):
                    steps += filter(
                        None,
                        [
                            native_frame(
                                entry, stack.entries, stack.whole, stack.aftermath, stack.error
                            )
                        ],
                    )
                if role or self._style.every_frame:
                    subject = Subject(
                        entry, frame.kind, stack.aftermath, role, stack.message, id(stack.error)
                    )
                    frame = self._annotated(frame, subject, shown, steps)
            steps.append(frame)
        return tuple(steps)

    def location(self, entry: Entry, *, raised: bool, reraised: bool) -> Frame:
        """Return one frame with its variables, whether or not a report would show it."""
        frame = self._plain(entry, reraised=reraised)
        if frame.origin != "project":
            return frame._replace(
                detail=self.details.with_variables(Detail(), Subject(entry, frame.kind), {}, 0)
            )
        subject = Subject(entry, frame.kind, Aftermath([entry], stored=False) if raised else None)
        return frame._replace(detail=self.details.full(subject, {}, 0))

    def _plain(self, entry: Entry, *, reraised: bool) -> Frame:
        """Return an entry's record without annotations."""
        site, frame = entry.site, entry.site.record
        kind = self._test.kinds.get(site.code_id)
        event = (
            site.exact_event(reraised=reraised)
            if site.event == "raise" and self._style
            else site.event
        )
        if not (entry.marks or kind or event != site.event):
            return frame
        marks = tuple(bounded(mark, limits.VALUE_EXPANDED) for mark in entry.marks[-limits.NOTES :])
        origin = "project" if self._is_in_project(entry) else site.origin
        return frame._replace(kind=kind or frame.kind, event=event, origin=origin, marks=marks)

    def _is_in_project(self, entry: Entry) -> bool:
        """A test is, wherever it is installed."""
        site = entry.site
        return site.origin == "project" or self._test.kinds.get(site.code_id) == "test"

    def _shortened(self, entries: Sequence[Entry | Gap]) -> Sequence[Entry | Gap]:
        places = [entry if isinstance(entry, Gap) else entry.site for entry in entries]
        if len(set(places)) <= len(entries) - limits.RECURSION_REPEATS:
            entries = fold_recursion(entries, places)
        entries = keep_ends(
            entries, limits.FRAMES if self._frames_left > 0 else limits.FRAMES_PAST_BUDGET
        )
        self._frames_left -= len(entries)
        return entries

    def _roles(self, stack: Stack) -> dict[int, str]:
        """Return, by the id of an entry, why the ruby style shows its source.

        The "cause" is the innermost frame of the project, and a "caller" the test or a frame that
        the cause points to. A "statement" lacks what led to it; a "passage" gets only its line.
        """
        entries = without_gaps(stack.entries)
        own = [entry for entry in entries if self._is_in_project(entry)]
        if stack.aftermath is None:
            return {id(entry): "statement" for entry in own[:1]}
        roles = {
            id(entry): "statement"
            for entry in entries[:1]
            if entry is stack.whole[0] and _stumbled(entry.site, stack.error)
        }
        explained, quoted = own[:1], 0
        for inner, entry in pairwise(own):
            is_next = (
                inner is explained[-1] and len(explained) < 3 and entry.site.owner.kind != "block"
            )
            if entry.site.code_id in self._test.kinds or (
                is_next and self._points_to_caller(inner, entry, stack)
            ):
                explained.append(entry)
            elif (
                quoted < limits.QUOTED_FRAMES
                and entry.site is not inner.site
                and entry.site.owner.kind != "block"
            ):
                roles[id(entry)], quoted = "passage", quoted + 1
        for entry in explained:
            if id(entry.frame) in self.explained:  # by another exception of the chain
                roles[id(entry)] = "statement" if entry is own[0] else "passage"
            else:
                role = roles[id(entry)] = "cause" if entry is own[0] else "caller"
                kind = self._test.kinds.get(entry.site.code_id, "")
                self.explained[id(entry.frame)] = Subject(entry, kind, stack.aftermath, role)
        return roles

    def _points_to_caller(self, entry: Entry, caller: Entry, stack: Stack) -> bool:
        """Tell whether a frame is a test double or a lambda, or only raises what it is told to."""
        site = entry.site
        if site.owner.kind == "block" or (
            site.owner.is_test_code and not caller.site.owner.is_test_code
        ):
            return True
        if site.event not in ("raise", "re-raise") or site.is_explained_assert:
            return False
        return (
            entry is not stack.whole[0] or not site.slice(limits.SLICE_LINES, in_test=False).guarded
        )

    def _annotated(
        self, frame: Frame, subject: Subject, shown: dict[int, Shown], steps: list[Step]
    ) -> Frame:
        site = subject.entry.site
        if self._style and self._style.every_frame:
            self._annotations_left -= 1
            if self._annotations_left < 0 and not subject.role:
                return frame
            return frame._replace(detail=self.details.full(subject, shown, level_count(steps)))
        if subject.role != "passage":
            return frame._replace(detail=self.details.brief(subject))
        return site.quoted_record if frame is site.record else frame._replace(detail=site.quoted)


def _stumbled(site: Site, error: BaseException | None) -> bool:
    """Tell whether code outside the project failed by accident, so its message does not say why."""
    if site.origin == "library":
        return (
            (site.event == "operation" or (site.event == "call" and type(error) is TypeError))
            and isinstance(site.source, Source)
            and site.owner.file.is_python
        )
    return site.origin == "generated"
