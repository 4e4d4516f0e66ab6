"""`--trace-hang`: print where everything stands when a phase of a test runs too long."""

import _thread
from collections.abc import Generator
from typing import NamedTuple

import pytest

from pytest_richtrace.pending import Pending
from pytest_richtrace.pristine import real
from pytest_richtrace.reporting import Reporter
from pytest_richtrace.session.dumps import Dumper
from pytest_richtrace.session.ids import shown_name


class _Phase(NamedTuple):
    deadline: float
    name: str
    test: str
    thread: int


class Watchdog:
    def __init__(
        self, config: pytest.Config, reporter: Reporter, pending: Pending, seconds: float
    ) -> None:
        # Loaded already: an import in our thread could wait for a lock that the hung test holds.
        self._reporter, self._seconds = reporter, seconds
        self._dumper, self._pending = Dumper(config), pending
        self._phase: _Phase | None = None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        stop, stopped = _thread.allocate_lock(), _thread.allocate_lock()
        stop.acquire()
        stopped.acquire()
        # Not a `threading.Thread`, so tests that count threads do not see it.
        _thread.start_new_thread(self._watch, (stop, stopped))
        try:
            return (yield)
        finally:
            stop.release()
            stopped.acquire()

    def _watch(self, stop: _thread.LockType, stopped: _thread.LockType) -> None:
        # Nothing wakes it for a new phase, whose deadline cannot come before the wait is over.
        wait, reported = self._seconds, None
        try:
            while not stop.acquire(timeout=wait):
                phase, wait = self._phase, self._seconds
                if phase is None or phase is reported:
                    continue
                wait = max(phase.deadline - real.monotonic(), 0)
                if not wait:
                    reported = phase
                    title = f"{phase.test} is still in {phase.name} after {self._seconds:g} s"
                    self._dumper.dump(title, self._reporter, phase.thread)
        finally:
            stopped.release()

    def _timed(self, name: str, item: pytest.Item) -> Generator[None, object, object]:
        deadline = real.monotonic() + self._seconds
        self._phase = _Phase(deadline, name, shown_name(item), _thread.get_ident())
        try:
            return (yield)
        finally:
            self._phase = None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, object, object]:
        self._pending.note_threads()
        return (yield from self._timed("setup", item))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, object, object]:
        return (yield from self._timed("call", item))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, object, object]:
        return (yield from self._timed("teardown", item))

    def pytest_enter_pdb(self) -> None:
        self._phase = None
