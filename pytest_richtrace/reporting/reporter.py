"""Put our report in place of pytest's own, except where pytest's is wanted."""

import sys
from collections.abc import Generator
from contextlib import AbstractContextManager
from typing import Any

import pytest

from pytest_richtrace import internals
from pytest_richtrace.capture import Recorder, crash_of, record_threads
from pytest_richtrace.current import current
from pytest_richtrace.format import format_trace
from pytest_richtrace.internals import ConftestImportFailure
from pytest_richtrace.masking import new_secrets
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Error, Trace, own_frames
from pytest_richtrace.model.settings import Options, RunningTest
from pytest_richtrace.pending import Pending
from pytest_richtrace.printable import bounded
from pytest_richtrace.render import Theme, highlighter, json_format, view_of
from pytest_richtrace.reporting import items, summary, transport
from pytest_richtrace.reporting.crash_line import crash_line
from pytest_richtrace.reporting.failures import FailureRecorder
from pytest_richtrace.reporting.longrepr import (
    Failure,
    ImportFailure,
    MessageAlone,
    Output,
    attach,
    failure_of,
    trace_of,
)
from pytest_richtrace.safe import objects


class Reporter:
    running_test = staticmethod(items.running_test)

    def __init__(
        self,
        config: pytest.Config,
        options: Options,
        theme: Theme,
        pending: Pending,
    ) -> None:
        self._config, self._options, self._theme = config, options, theme
        self._form = config.getoption("tbstyle", "auto")
        self.settings = options.settings
        self.failures = FailureRecorder(config, options, pending)
        self._pending = pending
        self.output = Output(view_of(self.settings, self._theme), self._form == "line")
        self._latest: Failure | None = None
        self._collection_errors: dict[str, object] = {}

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

    def represent(self, node: Any, excinfo: Any, arguments: Any, keywords: Any) -> Any:
        """Stand in for `node._repr_failure_py`."""
        error, trace = excinfo.value, self.failures.trace
        left_to_pytest = _is_left_to_pytest(type(error))
        if left_to_pytest or self._options.pytest_form:
            longrepr = internals.pytests_own_report(node, excinfo, *arguments, **keywords)
            if self._options.json_path and not left_to_pytest:
                attach(longrepr, trace(node, error, excinfo))
            return longrepr
        if type(error) is ConftestImportFailure and error.__cause__:
            return Failure(trace(node, error.__cause__), self.output)
        alone = issubclass(type(error), pytest.fail.Exception) and not error.pytrace
        if alone and not self.settings.full_trace:
            return MessageAlone(trace(node, error, excinfo, printed=False), self.output)
        self._latest = Failure(trace(node, error, excinfo), self.output)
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
        trace = self.failures.trace(collector, cause)
        if self._options.pytest_form:
            attach(report.longrepr, trace)
            return
        assert trace.exception
        if not any(frame.origin == "project" for frame in own_frames(trace.exception.frames)):
            trace = trace._replace(exception=trace.exception._replace(frames=()))  # the importer's
        report.longrepr = ImportFailure(trace, self.output)

    def logged(self, report: Any) -> None:
        latest, self._latest = self._latest, None
        if not hasattr(report, "context"):
            if report.failed:
                self._pending.clear()
        # A subtest's report is a copy that was made by serialising ours.
        elif latest and str(getattr(report.longrepr, "reprcrash", "")) == str(latest.reprcrash):
            report.longrepr = latest

    def pack(self, report: Any) -> Generator[None, Any, Any]:
        return transport.pack(report, to_controller=hasattr(self._config, "workerinput"))

    def unpack(self, data: dict[str, Any]) -> Generator[None, Any, Any]:
        report = yield from transport.unpack(data, self.output)
        if report.when == "collect":
            # pytest-xdist prints a collection error once if all its workers' are one object.
            report.longrepr = self._collection_errors.setdefault(report.nodeid, report.longrepr)
        return report

    def json_line(self, report: Any) -> str:
        trace, text = trace_of(report.longrepr), None
        # Others' text stands in for an exception, or surrounds ours as pytest-check's does.
        if trace is None or not (self._options.pytest_form or failure_of(report.longrepr)):
            text = (
                new_secrets(self.settings)
                .finished(Error("", bounded(report.longreprtext, limits.MESSAGE)))
                .message
            )
        phase = report.when if report.when in ("collect", "setup", "call", "teardown") else "crash"
        return json_format.to_json(
            trace or Trace(self.settings.root), test=report.nodeid, phase=phase, text=text
        )

    def threads_text(self, test_thread: int, encoding: str) -> str:
        """Return where every thread and task stands now."""
        recorder = Recorder(self.settings, current.test(), self.settings.style, natives=True)
        trace = recorder.finish(record_threads(recorder, test_thread))
        return format_trace(trace, self.output.view._replace(encoding=encoding))

    def explain_crash(self, report: Any, dump: str) -> None:
        """Give a dead worker's report the frames from its faulthandler dump."""
        recorder = Recorder(self.settings, RunningTest(), None)
        if crash := crash_of(recorder, dump, str(report.longrepr)):
            trace = recorder.finish(Trace(self.settings.root, crash))
            assert trace.exception
            line = crash_line(trace.exception)
            line.message = trace.exception.message  # the short summary stays pytest-xdist's
            report.longrepr = Failure(trace, self.output, line)

    def summarising(self, terminal: Any) -> AbstractContextManager[None]:
        fold = self._options.fold and self._form not in ("line", "no")
        return summary.summarising(terminal, self.output, fold=fold)


@objects.per_class
def _is_left_to_pytest(cls: type) -> bool:
    """A missing fixture has its own text, and a skipped module is not a failure."""
    left: list[type] = [pytest.FixtureLookupError, pytest.skip.Exception]
    if type(skip_test := getattr(sys.modules.get("unittest"), "SkipTest", None)) is type:
        left.append(skip_test)
    return issubclass(cls, tuple(left))
