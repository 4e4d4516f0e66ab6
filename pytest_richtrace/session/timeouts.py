"""Look at the threads and tasks at the moment when pytest-timeout strikes."""

import signal
import threading
from collections.abc import Callable, Generator
from contextlib import suppress
from types import FrameType
from typing import TYPE_CHECKING, Any

import pytest

from pytest_richtrace.pending import Pending
from pytest_richtrace.session.dumps import Dumper
from pytest_richtrace.session.ids import shown_name

if TYPE_CHECKING:
    from pytest_richtrace.reporting import Reporter


class Timeouts:
    def __init__(
        self, config: pytest.Config, reporter: Callable[[], "Reporter"], pending: Pending
    ) -> None:
        self._reporter, self._pending = reporter, pending
        self._dumper = Dumper(config)

    @pytest.hookimpl(wrapper=True, optionalhook=True)
    def pytest_timeout_set_timer(
        self, item: pytest.Item, settings: Any
    ) -> Generator[None, Any, Any]:
        self._pending.note_threads()
        result = yield
        if settings.method == "signal" and threading.current_thread() is threading.main_thread():
            self._precede_handler(item)
        else:
            self._precede_timer(item)
        return result

    def _precede_handler(self, item: pytest.Item) -> None:
        """pytest-timeout removes its handler, and so ours, when it cancels its timer."""
        theirs = signal.getsignal(signal.SIGALRM)
        if not callable(theirs):
            return

        def handler(number: int, frame: FrameType | None) -> None:
            __tracebackhide__ = True
            with suppress(Exception):  # the time-out must happen whatever becomes of us
                self._reporter().failures.timed_out(item, frame)
            theirs(number, frame)

        signal.signal(signal.SIGALRM, handler)

    def _precede_timer(self, item: pytest.Item) -> None:
        """The thread method ends the process without a report, so print at once."""
        test_thread = threading.get_ident()
        for timer in threading.enumerate():
            if isinstance(timer, threading.Timer) and timer.name == f"pytest_timeout {item.nodeid}":

                def expire(*arguments: object, theirs: Any = timer.function) -> None:
                    with suppress(Exception):
                        self._dumper.dump(
                            f"{shown_name(item)} timed out", self._reporter(), test_thread
                        )
                    theirs(*arguments)

                timer.function = expire
