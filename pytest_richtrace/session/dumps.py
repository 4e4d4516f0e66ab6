"""Print every thread and task at once, where the test's capture cannot hold it back."""

import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

import pytest

from pytest_richtrace.fallback import describe_fault
from pytest_richtrace.pristine import real

if TYPE_CHECKING:
    from pytest_richtrace.reporting import Reporter


def _standard_error() -> int:
    """On Windows, a pytest-xdist worker's descriptor 2 leads nowhere."""
    try:
        return sys.stderr.fileno()
    except (AttributeError, OSError, ValueError):
        return 2


class Dumper:
    """Create it while pytest is not capturing: it keeps the real standard error."""

    def __init__(self, config: pytest.Config) -> None:
        self._encoding = getattr(sys.__stderr__, "encoding", "ascii")
        self._stream = None
        with suppress(OSError):
            self._stream = real.open(os.dup(_standard_error()), "wb", buffering=0)
            config.add_cleanup(self._stream.close)

    def dump(self, title: str, reporter: "Reporter", test_thread: int) -> None:
        try:
            text = reporter.threads_text(test_thread, self._encoding)
        except Exception as fault:
            text = describe_fault(fault)
        self.write(title, text)

    def write(self, title: str, text: str) -> None:
        if self._stream:
            with suppress(OSError, ValueError):
                text = f"\nrichtrace: {title}\n{text}\n\n"
                self._stream.write(text.encode(self._encoding, "backslashreplace"))
