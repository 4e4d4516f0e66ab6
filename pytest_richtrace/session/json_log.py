"""Write one line of JSON for each failure, as it happens."""

from typing import TYPE_CHECKING, Any

import pytest

from pytest_richtrace.model import limits
from pytest_richtrace.model.faults import describe_fault
from pytest_richtrace.model.records import Trace
from pytest_richtrace.model.text import bounded
from pytest_richtrace.pristine import Later, real, unpatched
from pytest_richtrace.session.options import Options

if TYPE_CHECKING:
    from pytest_richtrace.capture import search
    from pytest_richtrace.render import json_format
    from pytest_richtrace.session import longrepr
else:
    search = Later("pytest_richtrace.capture.search")
    json_format = Later("pytest_richtrace.render.json_format")
    longrepr = Later("pytest_richtrace.session.longrepr")


class JsonLog:
    def __init__(self, config: pytest.Config, options: Options) -> None:
        self._config, self._settings = config, options.settings
        self._path = config.invocation_params.dir / str(options.json_path)
        self._pytest_form = options.pytest_form
        self._problem: str | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        try:
            self._file = real.open(self._path.expanduser(), "wb", buffering=0)
        except (OSError, ValueError) as error:
            raise pytest.UsageError(f"--trace-json: cannot write: {error}") from None
        self._config.add_cleanup(self._file.close)

    @pytest.hookimpl(trylast=True)  # after any conftest has had its say
    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            try:
                with unpatched():
                    self._file.write(f"{self._line(report)}\n".encode())
            except Exception as fault:
                reason = fault if isinstance(fault, OSError) else describe_fault(fault)
                self._problem = f"richtrace: {self._path} is incomplete: {reason}"

    pytest_collectreport = pytest_runtest_logreport

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._problem:
            terminalreporter.write_line(self._problem, red=True)

    def _line(self, report: Any) -> str:
        trace, text = longrepr.trace_of(report.longrepr), None
        # Others' text stands in for an exception, or surrounds ours as pytest-check's does.
        if trace is None or not (self._pytest_form or longrepr.failure_of(report.longrepr)):
            text = search.masked_alone(bounded(report.longreprtext, limits.MESSAGE), self._settings)
        phase = report.when if report.when in ("collect", "setup", "call", "teardown") else "crash"
        return json_format.to_json(
            trace or Trace(self._settings.root), test=report.nodeid, phase=phase, text=text
        )
