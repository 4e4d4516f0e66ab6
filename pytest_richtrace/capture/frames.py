"""Turn the entries of one stack into frame records, annotating those that the style shows."""

from collections.abc import Collection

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

    def __init__(
        self, annotator: Annotator, test: RunningTest, style: str | None, *, natives: bool
    ) -> None:
        self._annotator, self._test, self._style, self._natives = annotator, test, style, natives
        self._frames_left = limits.FRAMES_PER_REPORT
        self._annotations_left = limits.ANNOTATED_FRAMES
        self._ran_on: set[int] = set()

    def note_catcher(self, entry: Entry) -> None:
        """Note that a frame went on running after an exception, if it can have caught it."""
        site, frame, _ = entry
        if (
            self._style
            and site.record.origin == "project"
            and site.statement
            and site.statement.catchers
        ):
            self._ran_on.add(id(frame))

    def record(
        self, entries: list[Entry], *, innermost: Entry | None, raised: bool, focus: bool = True
    ) -> tuple[Step, ...]:
        """Return the steps of a stack. `innermost` is its first entry before any was dropped."""
        kept = fold_recursion(entries, [entry[0] for entry in entries])
        recursive = len(kept) < len(entries)
        kept = keep_ends(
            kept, limits.FRAMES if self._frames_left > 0 else limits.FRAMES_PAST_BUDGET
        )
        self._frames_left -= len(kept)
        style = self._style
        unwound_below = _last_cleanup(kept) if raised and style else -1

        steps: list[Step] = []
        shown: Shown = {}
        level, inner = 0, None
        for index, entry in enumerate(kept):
            if isinstance(entry, Gap):
                steps.append(entry)
                level += entry.omitted
                continue
            site = entry[0]
            record = self.plain(entry, reraised=raised and entry is not innermost)
            in_project = record.origin == "project"
            if style and (in_project or index == 0):
                unwound = index <= unwound_below
                # A patch that is undone by now may have been the callee.
                certain = entry is innermost or not (unwound or (recursive and index))
                if self._natives and certain and (native := self._native(entry, inner, raised)):
                    steps.append(native)
                    level += 1
                is_focus = focus and in_project
                focus = focus and not in_project
                if is_focus or style == "verbose" or record.origin == "generated":
                    detail = self._detail(entry, record, is_focus, raised, unwound, shown, level)
                    record = Frame(*record[:-1], detail)
            steps.append(record)
            level, inner = level + 1, site
        return tuple(steps)

    def plain(self, entry: Entry, *, reraised: bool = False) -> Frame:
        """Return an entry's record without annotations."""
        site, frame, marks = entry
        record = site.record
        kind = self._test.kinds.get(id(frame.f_code))
        if not (kind or marks or record.event == "raise"):
            return record
        event = record.event
        if event == "raise" and self._style:
            event = event_of(site, reraised=reraised)
        marks = tuple(
            one_line(bounded(mark[:10_000], limits.VALUE_EXPANDED)) for mark in marks[-20:]
        )
        self._annotator.texts += marks
        # An installed package whose own tests are being run is the project.
        origin = "project" if kind and record.origin == "library" else record.origin
        return Frame(*record[:7], kind or record.kind, event, origin, record.package, marks)

    def scope(self, entry: Entry, *, raised: bool) -> Scope:
        statement, frame = entry[0].statement, entry[1]
        if statement is None:
            return Scope(frame)
        if id(frame) in self._ran_on:
            return Scope(frame, statement.shadowed_once_caught)
        return Scope(frame, statement.shadowed if raised else frozenset())

    def _native(self, entry: Entry, inner: Site | None, raised: bool) -> Frame | None:
        site = entry[0]
        if site.instruction.event != "call":
            return None
        if inner and inner.owner.code.co_name == site.called_name:
            return None
        callee = site.statement and site.statement.callee
        names = callee and name_native(self.scope(entry, raised=raised).look_up(callee))
        if not names:
            return None
        label, base_label = one_line(names.label), one_line(names.base_label)
        event = "raise" if raised and inner is None else "call"
        return site.record._replace(label=label, base_label=base_label, kind="native", event=event)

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
        scope = self.scope(entry, raised=raised)
        if raised and not unwound and record.origin != "project":
            unwound = bool(site.statement and site.statement.cleans_up)
        unwound = unwound or id(entry[1]) in self._ran_on
        if self._style == "ruby":
            return self._annotator.brief(site, scope, unwound=unwound)
        self._annotations_left -= 1
        if self._annotations_left < 0 and not (focus or record.kind == "test"):
            return None
        return self._annotator.full(
            site,
            scope,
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
    return "assert" if site.statement and site.statement.is_assert else "raise"


def _last_cleanup(entries: list[Entry | Gap]) -> int:
    """Return the index of the outermost frame that cleaned up as the exception left it."""
    for index in range(len(entries) - 1, -1, -1):
        entry = entries[index]
        if not isinstance(entry, Gap) and entry[0].cleans_up:
            return index
    return -1
