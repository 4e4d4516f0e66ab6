"""Put our report in place of pytest's own, except where pytest's is wanted."""

import sys
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager
from itertools import takewhile
from typing import Any

import pytest

from pytest_richtrace import internals
from pytest_richtrace.capture import ErrorRecorder, Recorder, record_threads, search_for_secrets
from pytest_richtrace.current import current
from pytest_richtrace.format import format_trace
from pytest_richtrace.internals import ConftestImportFailure
from pytest_richtrace.masking import Secrets
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Trace, own_frames
from pytest_richtrace.model.settings import Options, RunningTest, Settings
from pytest_richtrace.pending import Pending
from pytest_richtrace.printable import bounded
from pytest_richtrace.related import (
    Surroundings,
    crash_of,
    signature,
    with_related,
    without_tracebacks,
)
from pytest_richtrace.render import Theme, highlighter, json_format, view_of
from pytest_richtrace.reporting import items, summary, transport
from pytest_richtrace.reporting.crash_line import crash_line
from pytest_richtrace.reporting.failures import FailureRecorder
from pytest_richtrace.reporting.last_screen import last_screen
from pytest_richtrace.reporting.longrepr import (
    Failure,
    ImportFailure,
    MessageAlone,
    Output,
    attach,
    failure_of,
    safely_formatted,
    trace_of,
)
from pytest_richtrace.safe import objects
from pytest_richtrace.stack import traceback_entries, without_gaps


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
        self._shown: tuple[str, Failure] | None = None  # the latest test that failed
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
        if latest and report.failed and self._form not in ("line", "no"):
            self._shown = report.nodeid, latest
            report.sections = [
                (title, self.without_shown(report.nodeid, text)) for title, text in report.sections
            ]

    def without_shown(self, nodeid: str, text: str) -> str:
        """Return a test's output without the tracebacks that its report has as frames."""
        trace = (
            self._shown[1].trace()
            if self._shown and self._shown[0] == nodeid and "Traceback" in text
            else None
        )
        if not (trace and trace.exception):
            return text
        shown = {
            signature(error)
            for error in (trace.exception, *(each.exception for each in trace.related))
        }
        return without_tracebacks(
            text, lambda error: signature(error) in shown, "(its traceback is in the report)"
        )

    def interrupted_text(self, item: pytest.Item, error: BaseException) -> str:
        view = self.output.view_for(
            internals.writer_of(self._config.pluginmanager.get_plugin("terminalreporter"))
        )
        return safely_formatted(self.failures.interrupted(item, error), view)

    def last_screen(self, terminal: Any, shown_id: Callable[[str], str]) -> list[str]:
        return last_screen(
            terminal, self._options, self.output.view_for(internals.writer_of(terminal)), shown_id
        )

    def pack(self, report: Any) -> Generator[None, Any, Any]:
        return transport.pack(report, to_controller=hasattr(self._config, "workerinput"))

    def unpack(self, data: dict[str, Any]) -> Generator[None, Any, Any]:
        report = yield from transport.unpack(data, self.output)
        if report.when == "collect":
            # pytest-xdist prints a collection error once if all its workers' are one object.
            report.longrepr = self._collection_errors.setdefault(report.nodeid, report.longrepr)
        return report

    def learn_secrets(self, error: BaseException, secrets: Secrets) -> None:
        """Search the frames of an exception whose text someone else wrote."""
        stack = without_gaps(traceback_entries(error))
        search_for_secrets([stack], [("", error)], secrets)

    def json_line(self, report: Any, test: str) -> str:
        trace, text = trace_of(report.longrepr), None
        # Others' text stands in for an exception, or surrounds ours as pytest-check's does.
        if trace is None or not (self._options.pytest_form or failure_of(report.longrepr)):
            text = bounded(report.longreprtext, limits.MESSAGE)
        phase = report.when if report.when in ("collect", "setup", "call", "teardown") else "crash"
        return json_format.to_json(
            trace or Trace(self.settings.root), test=test, phase=phase, text=text
        )

    def threads_text(self, test_thread: int, encoding: str) -> str:
        """Return where every thread and task stands now."""
        recorder = Recorder(self.settings, current.test(), self.settings.style, natives=True)
        trace = recorder.finish(record_threads(recorder, test_thread, self._pending.threads_before))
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


def text_outside_tests(error: BaseException, settings: Settings) -> str | None:
    """Return the report of an error in a conftest or a hook; None if it is pytest's."""
    entries = without_gaps(traceback_entries(error))
    inner = list(takewhile(lambda entry: entry.site.origin != "project", entries))
    passed_through = (
        len(inner) == len(entries)
        or entries[len(inner)].site.event == "yield"
        or any(entry.site.owner.file.package == "pluggy" for entry in inner)
    )
    if passed_through and not issubclass(type(error), SyntaxError):
        return None
    recorder = Recorder(settings, RunningTest(), settings.style, natives=True)
    errors = ErrorRecorder(recorder)
    trace = with_related(Trace(settings.root, errors.record(error)), error, errors, Surroundings())
    return format_trace(recorder.finish(trace), view_of(settings))


@objects.per_class
def _is_left_to_pytest(cls: type) -> bool:
    """A missing fixture has its own text, and a skipped module is not a failure."""
    left: list[type] = [pytest.FixtureLookupError, pytest.skip.Exception]
    if type(skip_test := getattr(sys.modules.get("unittest"), "SkipTest", None)) is type:
        left.append(skip_test)
    return issubclass(cls, tuple(left))
