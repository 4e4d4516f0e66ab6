"""Record a node's failure, with the threads beside it, in as much detail as anyone will see."""

import threading
from functools import partial
from types import FrameType, TracebackType
from typing import Any

import pytest

from pytest_richtrace import internals
from pytest_richtrace.capture import ErrorRecorder, Recorder, plain_trace, record_threads
from pytest_richtrace.masking import Secrets
from pytest_richtrace.model.records import Trace
from pytest_richtrace.model.settings import Options
from pytest_richtrace.pending import Pending
from pytest_richtrace.related import Surroundings, in_threads, record_related, with_related
from pytest_richtrace.reporting import items
from pytest_richtrace.safe import objects
from pytest_richtrace.stack import Point, links_from, past_runner, stack_points


class FailureRecorder:
    def __init__(self, config: pytest.Config, options: Options, pending: Pending) -> None:
        self._settings, self._pending = options.settings, pending
        self._logged = bool(options.json_path)
        self._printed = config.getoption("tbstyle", "auto") not in ("line", "no")
        self._shows_xfails = items.shows_xfail_tracebacks(config)
        self._of_fixtures: dict[tuple[int, int], tuple[Trace, Secrets]] = {}

    def trace(
        self, node: Any, error: BaseException, excinfo: Any = None, *, printed: bool = True
    ) -> Trace:
        """Return the failure's trace, or a plain one if our own code fails."""
        try:
            links = self._links(error, excinfo)
            # pytest raises a shared fixture's error again for each test that uses it.
            key = id(error), id(links[0] if links else None)
            if key in self._of_fixtures:
                trace, secrets = self._of_fixtures[key]
                if present := self._pending.secrets():
                    present.search_later(partial(_take_over, secrets))
                return trace
            expected = not self._shows_xfails and items.is_expected_failure(node, error)
            recorder, others = self._pending.timeout or (
                self._recorder(node, printed, expected),
                None,
            )
            trace = self._record(node, recorder, others, error, excinfo, links)
            outermost = links and recorder.test.kinds.get(id(links[0].tb_frame.f_code))
            if outermost == "fixture" and not expected:
                forget = partial(self._of_fixtures.pop, key, None)
                if internals.until_fixture_drops(node, error, forget):
                    self._of_fixtures[key] = trace, recorder.secrets
        except Exception as fault:
            return plain_trace(error, self._settings, fault)
        return trace

    def timed_out(self, item: pytest.Item, frame: FrameType | None) -> None:
        """Keep the other threads and the tasks as they stand, for the report that is to come."""
        recorder = self._recorder(item, printed=True, expected=False)
        self._pending.timeout = recorder, self._threads(recorder, stack_points(frame))

    def interrupted(self, item: pytest.Item, error: BaseException) -> Trace:
        """Return where Ctrl-C found the test, and the other threads and tasks."""
        recorder = self._recorder(item, printed=True, expected=False)
        links = links_from(past_runner(objects.traceback_of(error)))
        trace = self._threads(recorder, [(link.tb_frame, link.tb_lasti) for link in links[::-1]])
        with recorder.guard.running_nothing():
            return recorder.finish(
                trace._replace(exception=ErrorRecorder(recorder).record(error, links), deadlocks=())
            )

    def keep_thread_errors(self, item: pytest.Item) -> None:
        """Turn them into records when a phase has passed, so that nothing is kept alive."""
        raised, self._pending.thread_errors = self._pending.thread_errors, []
        recorder = self._recorder(item, printed=True, expected=False)
        related, _ = record_related(in_threads(raised), ErrorRecorder(recorder))
        self._pending.related += recorder.finish(Trace("", related=tuple(related))).related
        recorder.secrets.search_now()

    def _threads(self, recorder: Recorder, interrupted: list[Point]) -> Trace:
        return record_threads(
            recorder, threading.get_ident(), self._pending.threads_before, interrupted
        )

    def _recorder(self, node: Any, printed: bool, expected: bool) -> Recorder:
        seen = not expected and (self._logged or (printed and self._printed))
        style = self._settings.style if seen else None
        cleaned_up = self._pending.unittest_cleans_up or internals.is_torn_down(node)
        at_raise = self._pending.monitor.at_raise.values if self._pending.monitor else {}
        test = items.running_test(node)._replace(
            cleaned_up=cleaned_up, comparison=self._pending.comparison, values_at_raise=at_raise
        )
        return Recorder(self._settings, test, style, natives=True, secrets=self._pending.secrets())

    def _links(self, error: BaseException, excinfo: Any) -> list[TracebackType]:
        # A conftest may have cut or filtered `excinfo.traceback`.
        if (edited := internals.edited_links(excinfo)) is not None:
            return edited
        start = objects.traceback_of(error) if excinfo is None else excinfo.tb
        return links_from(start if self._settings.full_trace else past_runner(start))

    def _record(
        self,
        node: Any,
        recorder: Recorder,
        others: Trace | None,
        error: BaseException,
        excinfo: Any,
        links: list[TracebackType],
    ) -> Trace:
        errors, pending = ErrorRecorder(recorder, partial(_info_of, excinfo)), self._pending
        trace = (others or Trace(self._settings.root))._replace(
            exception=errors.record(error, links)
        )
        if recorder.style:
            if pending.monitor:
                trace = pending.monitor.with_calls(trace, recorder)
            around = Surroundings(
                pending.thread_errors,
                internals.log_records(node),
                internals.captured_stderr(node),
                pending.related,
            )
            trace = with_related(trace, error, errors, around)
        return recorder.finish(trace)


def _take_over(earlier: Secrets, present: Secrets) -> None:
    """A shared report keeps its numbers, so each test's output must use the same."""
    earlier.search_now()
    present.numbers = earlier.numbers | present.numbers
    for secret in earlier.known():
        present.add(secret)


def _info_of(excinfo: Any, raised: BaseException) -> object:
    known = excinfo is not None and raised is excinfo.value
    return excinfo if known else pytest.ExceptionInfo.from_exception(raised)
