"""`--trace-calls`: tell the monitor where each test begins and ends."""

from collections.abc import Generator

import pytest

from pytest_richtrace.calls import Monitor
from pytest_richtrace.model.settings import Settings
from pytest_richtrace.pending import Pending
from pytest_richtrace.reporting import running_test


class CallHooks:
    def __init__(self, config: pytest.Config, settings: Settings, pending: Pending) -> None:
        try:
            self._monitor = pending.monitor = Monitor(settings, pending.secrets)
        except LookupError as error:
            raise pytest.UsageError(f"--trace-calls: {error}") from None
        config.add_cleanup(self._monitor.close)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self) -> Generator[None, object, object]:
        self._monitor.begin_test()
        try:
            return (yield)
        finally:
            self._monitor.end_test()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        self._monitor.begin_call(running_test(item))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self) -> None:
        self._monitor.begin_call(None)
