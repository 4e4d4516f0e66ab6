"""Build the report of a failure in place of pytest's own."""

import sys
import threading
from collections.abc import Generator
from contextlib import AbstractContextManager
from functools import partial
from types import FrameType, TracebackType
from typing import TYPE_CHECKING, Any

import pytest
from _pytest.config import ConftestImportFailure

from pytest_richtrace.capture import objects
from pytest_richtrace.capture.entries import walk
from pytest_richtrace.capture.errors import ErrorRecorder
from pytest_richtrace.capture.objects import field
from pytest_richtrace.capture.recorder import Recorder
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Trace, own_frames
from pytest_richtrace.model.settings import RunningTest
from pytest_richtrace.pristine import Later
from pytest_richtrace.render.view import Theme, highlighter, view_of
from pytest_richtrace.session import items
from pytest_richtrace.session.longrepr import Failure, ImportFailure, Output, attach, message_alone
from pytest_richtrace.session.options import Options

if TYPE_CHECKING:
    from pytest_richtrace.capture import last_resort, snapshot
    from pytest_richtrace.session import summary, transport
else:
    last_resort = Later("pytest_richtrace.capture.last_resort")
    snapshot = Later("pytest_richtrace.capture.snapshot")
    summary = Later("pytest_richtrace.session.summary")
    transport = Later("pytest_richtrace.session.transport")


class Reporter:
    def __init__(
        self,
        config: pytest.Config,
        options: Options,
        theme: tuple[str | None, str],
        thread_errors: list[tuple[Any, BaseException]],
    ) -> None:
        self._config, self._options, self._thread_errors = config, options, thread_errors
        self.settings = options.settings
        self._form = config.getoption("tbstyle", "auto")
        self._theme = Theme(*theme)
        self.output = Output(view_of(self.settings, self._theme), self._form == "line")
        self._shows_xfails = items.shows_xfail_tracebacks(config)
        self._fixture_traces: dict[tuple[int, int], Trace] = {}
        self._latest: Failure | None = None
        self._timeout: tuple[Recorder, Trace] | None = None

    running_test = staticmethod(items.running_test)

    def check_theme(self) -> None:
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        if terminal and terminal.hasmarkup and self._config.getoption("code_highlight") == "yes":
            name, mode = self._theme
            if mode not in ("dark", "light"):
                raise pytest.UsageError(f"PYTEST_THEME_MODE must be dark or light, not {mode!r}")
            try:
                highlighter(self._theme)
            except ValueError:
                raise pytest.UsageError(
                    f"PYTEST_THEME must be a style from `pygmentize -L styles`, not {name!r}"
                ) from None

    def represent(self, node: Any, excinfo: Any, *arguments: Any, **keywords: Any) -> Any:
        """Stand in for `node._repr_failure_py`."""

        def pytest_form() -> Any:
            return type(node)._repr_failure_py(node, excinfo, *arguments, **keywords)

        error = excinfo.value
        if _is_left_to_pytest(error):
            return pytest_form()
        if self._options.pytest_form:
            longrepr = pytest_form()
            if self._options.json_path:
                attach(longrepr, self._trace(node, error, excinfo))
            return longrepr
        if type(error) is ConftestImportFailure and error.__cause__:
            return Failure(self._trace(node, error.__cause__, None), self.output)
        alone = issubclass(type(error), pytest.fail.Exception) and not error.pytrace
        if alone and not self.settings.full_trace:
            trace = self._trace(node, error, excinfo, seen=False)
            attach(longrepr := message_alone(trace), trace)
            return longrepr
        self._latest = Failure(self._trace(node, error, excinfo), self.output)
        return self._latest

    def take_import_error(self, collector: pytest.Collector, report: Any) -> None:
        """pytest turns a test module's ImportError or SyntaxError into text, past the seam."""
        excinfo = getattr(getattr(report, "call", None), "excinfo", None)
        if excinfo is None or type(excinfo.value) is not collector.CollectError:
            return
        cause: Any = excinfo.value.__cause__
        is_import = issubclass(type(cause), (ImportError, SyntaxError))
        if not is_import or objects.package_of(type(cause)) == "_pytest":
            return
        if self._options.pytest_form and not self._options.json_path:
            return
        trace = self._trace(collector, cause, None)
        if self._options.pytest_form:
            attach(report.longrepr, trace)
            return
        assert trace.exception
        if not any(frame.origin == "project" for frame in own_frames(trace.exception.frames)):
            trace = trace._replace(exception=trace.exception._replace(frames=()))  # the importer's
        report.longrepr = ImportFailure(Failure(trace, self.output))

    def _recorder(self, test: RunningTest, *, seen: bool) -> Recorder:
        seen = seen and self._form not in ("line", "no")
        style = self.settings.style if seen or self._options.json_path else None
        return Recorder(self.settings, test, style, natives=True)

    def _trace(self, node: Any, error: BaseException, excinfo: Any, *, seen: bool = True) -> Trace:
        try:
            links = self._links(error, excinfo)
            if links and (known := self._fixture_traces.get((id(error), id(links[0])))):
                return known
            test = items.running_test(node)
            if not self._shows_xfails and items.is_expected_failure(node, error):
                return self._record(
                    Recorder(self.settings, test, None), None, error, excinfo, links
                )
            recorder, beside = self._timeout or (self._recorder(test, seen=seen), None)
            trace = self._record(recorder, beside, error, excinfo, links)
            if links and test.kinds.get(id(links[0].tb_frame.f_code)) == "fixture":
                # pytest raises a shared fixture's error again for each test that uses it.
                key = id(error), id(links[0])
                if items.until_fixture_drops(
                    node, error, partial(self._fixture_traces.pop, key, None)
                ):
                    self._fixture_traces[key] = trace
            return trace
        except Exception as fault:
            return last_resort.plain_trace(error, self.settings, fault)

    def _links(self, error: BaseException, excinfo: Any) -> list[TracebackType]:
        # A conftest may have cut or filtered `excinfo.traceback`.
        if (edited := getattr(excinfo, "_traceback", None)) is not None:
            return [entry._rawentry for entry in edited]
        start = field(error, "__traceback__") if excinfo is None else excinfo.tb
        return walk(start, from_runner=self.settings.full_trace)

    def _record(
        self,
        recorder: Recorder,
        beside: Trace | None,
        error: BaseException,
        excinfo: Any,
        links: list[TracebackType],
    ) -> Trace:
        def info_of(raised: BaseException) -> object:
            known = excinfo is not None and raised is excinfo.value
            return excinfo if known else pytest.ExceptionInfo.from_exception(raised)

        errors = ErrorRecorder(recorder, info_of)
        exception = errors.record(error, links)
        trace = (
            beside._replace(exception=exception) if beside else Trace(self.settings.root, exception)
        )
        if self._thread_errors:
            unseen = [each for each in self._thread_errors if not errors.has_seen(each[1])]
            raised = [errors.of_thread(*each) for each in unseen[: limits.THREADS]]
            more = trace.more_threads + len(unseen) - len(raised)
            trace = trace._replace(threads=(*raised, *trace.threads), more_threads=more)
        return recorder.finish(trace)

    def timed_out(self, item: pytest.Item, frame: FrameType | None) -> None:
        """Keep the other threads and the tasks as they stand, for the report that is to come."""
        recorder = self._recorder(items.running_test(item), seen=True)
        recorder.guard.may_run_code = False  # the other threads may hold what it needs
        self._timeout = recorder, snapshot.snapshot(recorder, threading.get_ident(), frame)
        recorder.guard.may_run_code = True

    def logged(self, report: Any) -> None:
        latest, longrepr = self._latest, report.longrepr
        # A subtest's report is a copy that was made by serialising ours.
        is_copy = latest and hasattr(report, "context") and type(longrepr) is not Failure
        if is_copy and latest and str(getattr(longrepr, "reprcrash", "")) == str(latest.reprcrash):
            report.longrepr = latest
        self._latest = None
        if report.failed and not hasattr(report, "context"):
            self._thread_errors.clear()
            self._timeout = None

    def forget(self) -> None:
        self._latest = self._timeout = None

    def pack(self, report: Any, data: dict[str, Any]) -> None:
        transport.pack(report, data)

    def unpack(self, data: dict[str, Any]) -> Generator[None, Any, Any]:
        return transport.unpack(data, self.output)

    def summarising(self, terminal: Any) -> AbstractContextManager[None]:
        fold = self._options.fold and self._form not in ("line", "no")
        return summary.summarising(terminal, self.output, fold=fold)


def _is_left_to_pytest(error: BaseException) -> bool:
    """A missing fixture has its own text, and a skipped module is not a failure."""
    skip_test = getattr(sys.modules.get("unittest"), "SkipTest", pytest.skip.Exception)
    return issubclass(type(error), (pytest.FixtureLookupError, pytest.skip.Exception, skip_test))
