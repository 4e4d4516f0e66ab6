"""Print every thread and task at once, where the test's capture cannot hold it back."""

import os
import sys
from contextlib import suppress

import pytest

from pytest_richtrace.model.faults import describe_fault
from pytest_richtrace.model.settings import Settings, current
from pytest_richtrace.pristine import PlainImports, real


class Dumper:
    """Create it while pytest is not capturing: it keeps the real standard error."""

    def __init__(self, config: pytest.Config) -> None:
        self._encoding = getattr(sys.__stderr__, "encoding", "ascii")
        self._stream = None
        with suppress(OSError):
            self._stream = real.open(os.dup(2), "wb", buffering=0)
            config.add_cleanup(self._stream.close)

    def dump(self, title: str, settings: Settings, test_thread: int) -> None:
        try:
            with PlainImports():
                from pytest_richtrace.capture.recorder import Recorder
                from pytest_richtrace.capture.snapshot import snapshot
                from pytest_richtrace.format import format_trace
                from pytest_richtrace.render.view import view_of
            recorder = Recorder(
                settings, current.test(), settings.style, natives=True, may_run_code=False
            )
            trace = recorder.finish(snapshot(recorder, test_thread))
            text = format_trace(trace, view_of(settings)._replace(encoding=self._encoding))
        except Exception as fault:
            text = describe_fault(fault)
        if self._stream:
            with suppress(OSError, ValueError):
                text = f"\nrichtrace: {title}\n{text}\n\n"
                self._stream.write(text.encode(self._encoding, "backslashreplace"))
