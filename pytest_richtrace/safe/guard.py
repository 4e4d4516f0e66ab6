"""Run the little user code that a report needs, against the clock."""

import _signal  # type: ignore[import-not-found]  # `signal` adds 20 us of enum conversions a call
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from opcode import opname
from types import FrameType
from typing import Any

from pytest_richtrace.model import limits
from pytest_richtrace.pristine import real
from pytest_richtrace.safe.objects import name_of

_RETRY_SECONDS = 0.02


class Refusal:
    """Why a call gave no result."""

    def __init__(self, reason: str) -> None:
        self.reason = reason


_TOO_SLOW = Refusal("timed out")


class _Overdue(BaseException):
    pass


class Guard:
    """One report's allowance of time for the user's code. Messages have one of their own."""

    def __init__(self, *, may_run_code: bool = True) -> None:
        self.may_run_code = may_run_code
        self._seconds_left = {True: 2.0 * limits.MESSAGE_SECONDS, False: 2.0 * limits.REPR_SECONDS}

    @contextmanager
    def running_nothing(self) -> Iterator[None]:
        """Refuse all calls in this block, since other threads may hold what they need."""
        before, self.may_run_code = self.may_run_code, False
        try:
            yield
        finally:
            self.may_run_code = before

    def call(
        self, function: Callable[[Any], Any], argument: object, *, is_message: bool = False
    ) -> Any:
        """Return `function(argument)`, or a Refusal. Only a real Ctrl-C gets through."""
        if not self.may_run_code:
            return Refusal("was skipped")
        seconds = min(
            self._seconds_left[is_message],
            limits.MESSAGE_SECONDS if is_message else limits.REPR_SECONDS,
        )
        if seconds < 0.001:
            return Refusal("was skipped: out of time")
        started = real.monotonic()
        try:
            return _call_with_alarm(function, argument, seconds)
        finally:
            self._seconds_left[is_message] -= real.monotonic() - started


def _attempt(function: Callable[[Any], Any], argument: object) -> Any:
    try:
        return function(argument)
    except _Overdue:
        return _TOO_SLOW
    except BaseException as error:
        if type(error) is KeyboardInterrupt and not _from_raise_statement(error):
            raise
        return Refusal(f"raised {name_of(type(error))}")


def _from_raise_statement(error: BaseException) -> bool:
    entry = error.__traceback__
    while entry and entry.tb_next:
        entry = entry.tb_next
    return bool(entry and opname[entry.tb_frame.f_code.co_code[entry.tb_lasti]] == "RAISE_VARARGS")


def _call_with_alarm(function: Callable[[Any], Any], argument: object, seconds: float) -> Any:
    """Borrow SIGALRM, the one thing that interrupts a sleep.

    A timer that is already running, such as pytest-timeout's, is paused and then resumed, so our
    delay never times a test out.
    """
    tracer = sys.gettrace()
    alarms = 0
    last_moment = real.monotonic() + limits.IMPORT_SECONDS

    def interrupt(_: FrameType, event: str, __: object) -> Any:
        if event == "line":
            raise _Overdue
        return interrupt

    def on_alarm(_: int, frame: FrameType | None) -> None:
        nonlocal alarms
        inside = []
        while frame and frame.f_code is not _attempt.__code__:
            inside.append(frame)
            frame = frame.f_back
        # With no frame inside, a call into C has only now returned: its result is still good.
        if (
            frame is None
            or not inside
            or (_is_importing(inside[0]) and real.monotonic() < last_moment)
        ):
            return
        alarms += 1
        if alarms > 1:
            # The first alarm was swallowed: raise again from inside the `except` that does it.
            for running in inside:
                running.f_trace = interrupt
            sys.settrace(lambda *_: None)
        raise _Overdue

    try:
        if _signal.getsignal(_signal.SIGALRM) is None:
            raise ValueError("a handler set from C cannot be put back")
        handler = _signal.signal(_signal.SIGALRM, on_alarm)
    except (AttributeError, ValueError):
        return _call_traced(function, argument, seconds)
    timer = _signal.setitimer(_signal.ITIMER_REAL, seconds, _RETRY_SECONDS)
    try:
        return _attempt(function, argument)
    except _Overdue:
        return _TOO_SLOW
    finally:
        _signal.setitimer(_signal.ITIMER_REAL, 0)
        _signal.signal(_signal.SIGALRM, handler)
        _signal.setitimer(_signal.ITIMER_REAL, *timer)
        if alarms > 1:
            sys.settrace(tracer)


def _call_traced(function: Callable[[Any], Any], argument: object, seconds: float) -> Any:
    """Off the main thread and on Windows there is no alarm, so look at the clock at each line.

    That stops a loop, but not a call that blocks. Another thread would lack this one's state.
    """
    deadline = real.monotonic() + seconds

    def check(frame: FrameType, event: str, _: object) -> Any:
        if frame.f_code is _attempt.__code__:
            return None
        frame.f_trace_opcodes = real.version < (3, 12)  # where `while True: pass` starts no line
        late = real.monotonic() - deadline
        if (
            late > 0
            and event in ("line", "opcode")
            and (late > limits.IMPORT_SECONDS or not _is_importing(frame))
        ):
            raise _Overdue
        return check

    tracer = sys.gettrace()
    sys.settrace(check)
    try:
        return _attempt(function, argument)
    finally:
        sys.settrace(tracer)


def _is_importing(frame: FrameType | None) -> bool:
    """An import that is cut short leaves modules half made, for every later test."""
    while frame and frame.f_code is not _attempt.__code__:
        if "importlib._bootstrap" in frame.f_code.co_filename:
            return True
        frame = frame.f_back
    return False
