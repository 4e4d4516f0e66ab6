"""What has happened beside the running test, and waits for its next report."""

import _thread
import sys
from collections.abc import Callable
from typing import Any

from pytest_richtrace.model.settings import Comparison


class Pending:
    def __init__(self, secrets: Callable[[], Any]) -> None:
        self.secrets = secrets  # gives those of the running test
        self.monitor: Any = None  # with `--trace-calls`
        self.threads_before: dict[int, tuple[int, int]] = {}
        self.clear()

    def clear(self) -> None:
        self.thread_errors: list[tuple[object, BaseException]] = []  # each with its thread
        self.related: tuple[Any, ...] = ()  # those of a phase that passed, as records
        self.unittest_cleans_up = False  # between a failure and its report
        self.comparison: Comparison | None = None
        self.timeout: Any = None  # a recorder, and the threads and tasks that it saw

    def note_threads(self) -> None:
        """Note where the threads stand as a test begins."""
        tops = sys._current_frames().items() if _thread._count() else ()
        self.threads_before = {ident: (id(frame), frame.f_lasti) for ident, frame in tops}
