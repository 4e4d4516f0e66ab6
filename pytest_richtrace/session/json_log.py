"""Write one line of JSON for each failure, as it happens."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pytest

from pytest_richtrace.fallback import describe_fault
from pytest_richtrace.pristine import real, unpatched

if TYPE_CHECKING:
    from pytest_richtrace.reporting import Reporter


class JsonLog:
    def __init__(
        self, config: pytest.Config, path: str, reporter: Callable[[], "Reporter"]
    ) -> None:
        self._config, self._reporter = config, reporter
        self._path = config.invocation_params.dir / path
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
                    self._file.write(f"{self._reporter().json_line(report)}\n".encode())
            except Exception as fault:
                reason = fault if isinstance(fault, OSError) else describe_fault(fault)
                self._problem = f"richtrace: {self._path} is incomplete: {reason}"

    pytest_collectreport = pytest_runtest_logreport

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._problem:
            terminalreporter.write_line(self._problem, red=True)
