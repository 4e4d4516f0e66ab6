"""Turn the entries of one stack into frame records, annotating those that the style shows."""

from collections.abc import Collection, Sequence
from itertools import takewhile

from pytest_richtrace.capture.details import Annotator, Shown
from pytest_richtrace.capture.entries import Entry
from pytest_richtrace.capture.labels import name_native
from pytest_richtrace.capture.reads import Scope
from pytest_richtrace.capture.sites import Site
from pytest_richtrace.model import limits
from pytest_richtrace.model.outline import fold_recursion, keep_ends
from pytest_richtrace.model.records import Detail, Frame, Gap, Step
from pytest_richtrace.model.settings import RunningTest
from pytest_richtrace.model.text import bounded, one_line


class FrameRecorder:
    """Records the stacks of one report. `style` is None for frames without annotations."""

    _frames_left = limits.FRAMES_PER_REPORT
    _annotations_left = limits.ANNOTATED_FRAMES

    def __init__(
        self, annotator: Annotator, test: RunningTest, style: str | None, *, natives: bool
    ) -> None:
        self._annotator, self._test, self._style, self._natives = annotator, test, style, natives
        self._ran_on: set[int] = set()

    def note_catcher(self, entry: Entry | Gap) -> None:
        """Note that a frame went on running after an exception, if it can have caught it."""
        if self._style and not isinstance(entry, Gap) and entry[0].record.origin == "project":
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
        innermost = every[0] if every else None
        kept: Sequence[Entry | Gap] = entries
        if len(entries) > limits.RECURSION_REPEATS:
            keys = [entry if type(entry) is Gap else entry[0] for entry in entries]
            if len(set(keys)) <= len(keys) - limits.RECURSION_REPEATS:
                kept = fold_recursion(entries, keys)
            room = limits.FRAMES if self._frames_left > 0 else limits.FRAMES_PAST_BUDGET
            kept = keep_ends(list(kept), room)
        self._frames_left -= len(kept)
        style, kinds = self._style, self._test.kinds
        verbose, natives = style == "verbose", self._natives and style
        unwound_to = self._unwinding(kept) if raised and style else -1
        if raised and style and kept and kept[-1] is not every[-1]:  # a decorator, such as `@patch`
            outer = takewhile(lambda entry: entry is not kept[-1], reversed(every))
            if any(not isinstance(entry, Gap) and entry[0].cleans_up for entry in outer):
                unwound_to = len(kept)

        has_gaps = Gap in map(type, kept)  # a native frame would upset a cycle's count
        steps: list[Step] = []
        shown: Shown = {}
        level, callee = 0, None
        for index, entry in enumerate(kept):
            if isinstance(entry, Gap):
                steps.append(entry)
                level += entry.omitted
                continue
            site, frame, marks = entry
            record = site.record
            if marks or record.event == "raise" or id(frame.f_code) in kinds:
                record = self.plain(entry, reraised=raised and entry is not innermost)
            in_project = record.origin == "project"
            if style and (in_project or not index):
                unwound = index <= unwound_to
                if (
                    natives
                    and record.event == "call"
                    and (callee is None or callee != site.called_name)
                    # A patch that is undone by now may have been the callee.
                    and (entry is innermost or not (unwound or has_gaps))
                    and (native := self._native(entry, raised, entry is innermost, unwound))
                ):
                    steps.append(native)
                    level += 1
                is_focus = focus and in_project
                if is_focus or verbose or record.origin == "generated":
                    focus = focus and not in_project
                    detail = self._detail(entry, record, is_focus, raised, unwound, shown, level)
                    record = tuple.__new__(Frame, (*record[:-1], detail))  # `_replace`, but quick
            steps.append(record)
            level, callee = level + 1, frame.f_code.co_name
        return tuple(steps)

    def _unwinding(self, entries: Sequence[Entry | Gap]) -> int:
        """Return the index of the outermost frame that cleaned up as the exception left it."""
        last = -1
        for index, entry in enumerate(entries):
            if not isinstance(entry, Gap):
                if entry[0].cleans_up:
                    last = index
                if index and entry[0].instruction.event == "raise":  # caught, kept, raised again
                    self.note_catcher(entries[index - 1])
        return last

    def plain(self, entry: Entry, *, reraised: bool = False) -> Frame:
        """Return an entry's record without annotations."""
        site, frame, marks = entry
        record = site.record
        kind = self._test.kinds.get(id(frame.f_code))
        event = event_of(site, reraised=reraised) if self._style else record.event
        if marks:
            marks = tuple(
                one_line(bounded(mark, limits.VALUE_EXPANDED)) for mark in marks[-limits.NOTES :]
            )
            self._annotator.texts += marks
        # An installed package whose own tests are being run is the project.
        origin = "project" if kind == "test" and record.origin == "library" else record.origin
        return Frame(*record[:7], kind or record.kind, event, origin, record.package, marks)

    def scope(self, entry: Entry, *, raised: bool) -> Scope:
        statement, frame = entry[0].statement, entry[1]
        if statement is None or not raised:
            return Scope(frame)
        ran_on = id(frame) in self._ran_on
        return Scope(frame, statement.shadowed_once_caught if ran_on else statement.shadowed)

    def _native(self, entry: Entry, raised: bool, first: bool, unwound: bool) -> Frame | None:
        site = entry[0]
        callee = site.statement and site.statement.callee
        names = callee and name_native(self.scope(entry, raised=raised).look_up(callee))
        if not (callee and names) or (unwound and names.base_label != callee.operand):
            return None
        path, lineno, _, _, *place, _, _, origin, package, _, _ = site.record
        labels = one_line(names.label), one_line(names.base_label)
        event = "raise" if raised and first else "call"
        return Frame._make(
            (path, lineno, *labels, *place, "native", event, origin, package, (), None)
        )

    def _detail(
        self,
        entry: Entry,
        record: Frame,
        focus: bool,
        raised: bool,
        unwound: bool,
        shown: Shown,
        level: int,
    ) -> Detail | None:
        site = entry[0]
        if raised and not unwound and record.origin != "project":
            unwound = bool(site.statement and site.statement.cleans_up)
        unwound = unwound or id(entry[1]) in self._ran_on
        if self._style == "ruby":
            scope = None if site.is_explained_assert else self.scope(entry, raised=raised)
            return self._annotator.brief(site, scope, unwound=unwound)
        self._annotations_left -= 1
        if self._annotations_left < 0 and not (focus or record.kind == "test"):
            return None
        return self._annotator.full(
            site,
            self.scope(entry, raised=raised),
            focus=focus or record.origin == "generated",
            unwound=unwound,
            fixtures=self.fixtures_of(record),
            shown=shown,
            level=level,
        )

    def fixtures_of(self, record: Frame) -> Collection[str]:
        return self._test.fixtures if record.kind in ("test", "fixture") else ()


def event_of(site: Site, *, reraised: bool) -> str | None:
    """Return the site's event; only the source tells an `assert` from a `raise`."""
    if site.instruction.event != "raise":
        return site.instruction.event
    if reraised:
        return "re-raise"
    if site.is_explained_assert:
        return "assert"
    maybe = not site.starts_with("raise") and site.statement
    return "assert" if maybe and maybe.is_assert else "raise"
