"""What has happened beside the running test, and waits for its next report."""

from typing import Any

from pytest_richtrace.model.settings import Comparison


class Pending:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.thread_errors: list[tuple[object, BaseException]] = []  # each with its thread
        self.unittest_cleans_up = False  # between a failure and its report
        self.comparison: Comparison | None = None
        self.timeout: Any = None  # a recorder, and the threads and tasks that it saw
