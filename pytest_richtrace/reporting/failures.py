"""Record a node's failure, with the threads beside it, in as much detail as anyone will see."""

import threading
from functools import partial
from types import FrameType, TracebackType
from typing import Any

import pytest

from pytest_richtrace import internals
from pytest_richtrace.capture import ErrorRecorder, Recorder, plain_trace, record_threads
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Trace
from pytest_richtrace.model.settings import Options
from pytest_richtrace.pending import Pending
from pytest_richtrace.reporting import items
from pytest_richtrace.safe import objects
from pytest_richtrace.stack import links_from, past_runner


class FailureRecorder:
    def __init__(self, config: pytest.Config, options: Options, pending: Pending) -> None:
        self._settings, self._pending = options.settings, pending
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
            recorder, others = self._pending.timeout or (
                self._recorder(node, printed, expected),
                None,
            )
            trace = self._record(recorder, others, error, excinfo, links)
            outermost = links and recorder.test.kinds.get(id(links[0].tb_frame.f_code))
            if outermost == "fixture" and not expected:
                forget = partial(self._of_fixtures.pop, key, None)
                if internals.until_fixture_drops(node, error, forget):
                    self._of_fixtures[key] = trace
        except Exception as fault:
            return plain_trace(error, self._settings, fault)
        return trace

    def timed_out(self, item: pytest.Item, frame: FrameType | None) -> None:
        """Keep the other threads and the tasks as they stand, for the report that is to come."""
        recorder = self._recorder(item, printed=True, expected=False)
        self._pending.timeout = recorder, record_threads(recorder, threading.get_ident(), frame)

    def _recorder(self, node: Any, printed: bool, expected: bool) -> Recorder:
        seen = not expected and (self._logged or (printed and self._printed))
        style = self._settings.style if seen else None
        cleaned_up = self._pending.unittest_cleans_up or internals.is_torn_down(node)
        test = items.running_test(node)._replace(
            cleaned_up=cleaned_up, comparison=self._pending.comparison
        )
        return Recorder(self._settings, test, style, natives=True)

    def _links(self, error: BaseException, excinfo: Any) -> list[TracebackType]:
        # A conftest may have cut or filtered `excinfo.traceback`.
        if (edited := internals.edited_links(excinfo)) is not None:
            return edited
        start = objects.traceback_of(error) if excinfo is None else excinfo.tb
        return links_from(start if self._settings.full_trace else past_runner(start))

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
        if self._pending.thread_errors:
            unseen = [each for each in self._pending.thread_errors if not errors.has_seen(each[1])]
            raised = [errors.of_thread(*each) for each in unseen[: limits.THREADS]]
            more = trace.more_threads + len(unseen) - len(raised)
            trace = trace._replace(threads=(*raised, *trace.threads), more_threads=more)
        return recorder.finish(trace)


def _info_of(excinfo: Any, raised: BaseException) -> object:
    known = excinfo is not None and raised is excinfo.value
    return excinfo if known else pytest.ExceptionInfo.from_exception(raised)
