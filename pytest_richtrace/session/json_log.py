"""Write one line of JSON for each failure, as it happens."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import pytest

from pytest_richtrace.fallback import describe_fault
from pytest_richtrace.pristine import real, unpatched
from pytest_richtrace.session.ids import ShownIds

if TYPE_CHECKING:
    from pytest_richtrace.reporting import Reporter


class JsonLog:
    def __init__(
        self, config: pytest.Config, path: str, reporter: Callable[[], "Reporter"], ids: ShownIds
    ) -> None:
        self._config, self._reporter, self._ids = config, reporter, ids
        self._path = config.invocation_params.dir / path
        self._size = 0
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
                    self._write(self._reporter().json_line(report, self._ids.shown(report.nodeid)))
            except Exception as fault:
                reason = fault if isinstance(fault, OSError) else describe_fault(fault)
                self._problem = f"richtrace: {self._path} is incomplete: {reason}"

    def _write(self, line: str) -> None:
        """Write the whole record or none of it."""
        data, start = f"{line}\n".encode(), self._size
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError:
            with suppress(OSError):
                self._file.truncate(start)
                self._file.seek(start)
            raise
        self._size += len(line) + 1

    pytest_collectreport = pytest_runtest_logreport

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._problem:
            terminalreporter.write_line(self._problem, red=True)
