"""The state that the parts of one report share: budgets, secrets and the time for user code."""

from collections.abc import Callable, Sequence

from pytest_richtrace.capture.describe import Describer
from pytest_richtrace.capture.details import Annotator
from pytest_richtrace.capture.entries import Entry
from pytest_richtrace.capture.frames import FrameRecorder
from pytest_richtrace.capture.guard import Guard
from pytest_richtrace.capture.reads import Scope
from pytest_richtrace.capture.search import Search
from pytest_richtrace.capture.secret_names import levels_for
from pytest_richtrace.capture.secrets import Secrets
from pytest_richtrace.capture.selection import select
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Frame, Gap, Step, Trace
from pytest_richtrace.model.settings import RunningTest, Settings


class Recorder:
    """Records one report in a `style`; with None, it describes no values."""

    def __init__(
        self,
        settings: Settings,
        test: RunningTest,
        style: str | None,
        *,
        natives: bool = False,
        may_run_code: bool = True,
    ) -> None:
        self.settings, self.test, self.style = settings, test, style
        self.guard = Guard(may_run_code)
        self.secrets = Secrets(levels_for(settings.mask, settings.secret_names))
        self.search = Search(self.secrets)
        width = limits.VALUE_EXPANDED if settings.expanded else limits.VALUE
        self.describer = Describer(self.secrets, self.guard, width)
        self.annotator = Annotator(self.describer)
        self.frames = FrameRecorder(self.annotator, test, style, natives)

    def choose(
        self, every: Sequence[Entry | Gap], hide_argument: Callable[[], object] = lambda: None
    ) -> Sequence[Entry | Gap]:
        """Return the entries to report, having searched all of them for secrets."""
        chosen, opened = select(every, self.test.kinds, self.guard, hide_argument)
        if self.secrets.enabled:
            self.search.add_frames(opened)
        return every if self.settings.full_trace else chosen

    def stack(self, every: list[Entry], *, focus: bool) -> tuple[Step, ...]:
        """Return the steps of a stack that is still running."""
        return self.frames.record(self.choose(every), every, raised=False, focus=focus)

    def location(self, entry: Entry, *, raised: bool, reraised: bool) -> Frame:
        """Return one frame with its variables, whether or not a report would show it."""
        site, record = entry[0], self.frames.plain(entry, reraised=reraised)
        fixtures = self.frames.fixtures_of(record)
        if record.origin == "project":
            scope = self.frames.scope(entry, raised=raised)
            detail = self.annotator.full(
                site, scope, focus=False, unwound=False, fixtures=fixtures, shown={}, level=0
            )
        else:
            detail = self.annotator.variables_only(site, Scope(entry[1]), fixtures)
        return record._replace(detail=detail)

    def finish(self, trace: Trace) -> Trace:
        """Return the trace with its secrets masked."""
        if not self.secrets.enabled:
            return trace
        self.search.add(self.test.arguments)
        self.search.run()
        written = self.annotator
        return self.secrets.mask_trace(
            trace, written.texts + written.verbose_texts, written.sources
        )
