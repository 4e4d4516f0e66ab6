"""Record a node's failure, with the threads beside it, in as much detail as anyone will see."""

import threading
from functools import partial
from types import FrameType, TracebackType
from typing import TYPE_CHECKING, Any

import pytest

from pytest_richtrace.capture.entries import past_runner, walk
from pytest_richtrace.capture.errors import ErrorRecorder
from pytest_richtrace.capture.objects import traceback_of
from pytest_richtrace.capture.recorder import Recorder
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Trace
from pytest_richtrace.model.settings import Beside
from pytest_richtrace.pristine import Later
from pytest_richtrace.session import items
from pytest_richtrace.session.options import Options

if TYPE_CHECKING:
    from pytest_richtrace.capture import last_resort, snapshot
else:
    last_resort = Later("pytest_richtrace.capture.last_resort")
    snapshot = Later("pytest_richtrace.capture.snapshot")


class Tracer:
    def __init__(self, config: pytest.Config, options: Options, beside: Beside) -> None:
        self._settings, self._beside = options.settings, beside
        self._logged = bool(options.json_path)
        self._printed = config.getoption("tbstyle", "auto") not in ("line", "no")
        self._shows_xfails = items.shows_xfail_tracebacks(config)
        self._of_fixtures: dict[tuple[int, int], Trace] = {}

    def trace(
        self, node: Any, error: BaseException, excinfo: Any = None, *, printed: bool = True
    ) -> Trace:
        """Return the failure's trace, or a plain one if our own code fails."""
        try:
            links = self._links(error, excinfo)
            # pytest raises a shared fixture's error again for each test that uses it.
            key = id(error), id(links[0] if links else None)
            if key in self._of_fixtures:
                return self._of_fixtures[key]
            expected = not self._shows_xfails and items.is_expected_failure(node, error)
            recorder, others = self._beside.timeout or (
                self._recorder(node, printed, expected),
                None,
            )
            recorder.test.cleaned_up = self._beside.unittest_cleans_up or items.is_torn_down(node)
            trace = self._record(recorder, others, error, excinfo, links)
            outermost = links and recorder.test.kinds.get(id(links[0].tb_frame.f_code))
            if outermost == "fixture" and not expected:
                forget = partial(self._of_fixtures.pop, key, None)
                if items.until_fixture_drops(node, error, forget):
                    self._of_fixtures[key] = trace
        except Exception as fault:
            return last_resort.plain_trace(error, self._settings, fault)
        return trace

    def timed_out(self, item: pytest.Item, frame: FrameType | None) -> None:
        """Keep the other threads and the tasks as they stand, for the report that is to come."""
        recorder = self._recorder(item, printed=True, expected=False)
        recorder.guard.may_run_code = False  # the other threads may hold what it needs
        self._beside.timeout = recorder, snapshot.snapshot(recorder, threading.get_ident(), frame)
        recorder.guard.may_run_code = True

    def _recorder(self, node: Any, printed: bool, expected: bool) -> Recorder:
        seen = not expected and (self._logged or (printed and self._printed))
        style = self._settings.style if seen else None
        return Recorder(self._settings, items.running_test(node), style, natives=True)

    def _links(self, error: BaseException, excinfo: Any) -> list[TracebackType]:
        # A conftest may have cut or filtered `excinfo.traceback`.
        if (edited := getattr(excinfo, "_traceback", None)) is not None:
            return [entry._rawentry for entry in edited]
        start = traceback_of(error) if excinfo is None else excinfo.tb
        return walk(start if self._settings.full_trace else past_runner(start))

    def _record(
        self,
        recorder: Recorder,
        others: Trace | None,
        error: BaseException,
        excinfo: Any,
        links: list[TracebackType],
    ) -> Trace:
        errors = ErrorRecorder(recorder, partial(_info_of, excinfo))
        record = errors.record(error, links)
        trace = others._replace(exception=record) if others else Trace(self._settings.root, record)
        if self._beside.errors:
            unseen = [each for each in self._beside.errors if not errors.has_seen(each[1])]
            raised = [errors.of_thread(*each) for each in unseen[: limits.THREADS]]
            more = trace.more_threads + len(unseen) - len(raised)
            trace = trace._replace(threads=(*raised, *trace.threads), more_threads=more)
        return recorder.finish(trace)


def _info_of(excinfo: Any, raised: BaseException) -> object:
    known = excinfo is not None and raised is excinfo.value
    return excinfo if known else pytest.ExceptionInfo.from_exception(raised)
