"""The state that the parts of one report share: budgets, secrets and the time for user code."""

from collections.abc import Callable, Sequence
from typing import Any

from pytest_richtrace.capture.reach import search_for_secrets
from pytest_richtrace.frames import FrameRecorder, Stack
from pytest_richtrace.masking import Parts, Secrets, new_secrets
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Gap, Step, Trace
from pytest_richtrace.model.settings import RunningTest, Settings, Style
from pytest_richtrace.safe import Guard
from pytest_richtrace.stack import Entry, select, without_gaps
from pytest_richtrace.values import Describer


class Recorder:
    """Records one report in a `style`; with None, it describes no values."""

    def __init__(
        self,
        settings: Settings,
        test: RunningTest,
        style: Style | None,
        *,
        natives: bool = False,
        secrets: Secrets | None = None,
    ) -> None:
        self.settings, self.test, self.style = settings, test, style
        self.guard = Guard()
        self.secrets = secrets or new_secrets(settings)
        width = limits.VALUE_EXPANDED if settings.expanded else limits.VALUE
        self.describer = Describer(self.secrets, self.guard, width)
        self.frames = FrameRecorder(self.describer, settings, test, style, natives)
        self._stacks: list[list[Entry]] = []
        self._values: Parts = list(test.arguments.items())

    def choose(
        self, whole: Sequence[Entry | Gap], hide_argument: Callable[[], object] = lambda: None
    ) -> Sequence[Entry | Gap]:
        """Return the entries to report. All of them will be searched for secrets."""
        self._stacks.append(without_gaps(whole))
        if self.settings.full_trace:
            return whole
        return select(whole, self.test.kinds, self.guard, hide_argument)

    def may_hold_secrets(self, *named: tuple[Any, object]) -> None:
        self._values += named

    def stack(self, whole: list[Entry], *, focus: bool) -> tuple[Step, ...]:
        """Return the steps of a stack that is still running."""
        return self.frames.record(Stack(self.choose(whole), whole, focus=focus))

    def finish(self, trace: Trace) -> Trace:
        """Return the trace escaped and masked. No trace leaves capture by another way."""
        if self.secrets.enabled:
            search_for_secrets(self._stacks, self._values, self.secrets)
        return self.secrets.finished(trace)
