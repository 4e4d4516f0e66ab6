"""The run in progress, so that backtraces made through the API agree with its reports."""

from collections.abc import Callable

from pytest_richtrace.model.settings import RunningTest, Settings


class current:
    settings = Settings()
    test: Callable[[], RunningTest] = RunningTest
