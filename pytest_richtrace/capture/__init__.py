"""Turn exceptions and frames into records."""

from pytest_richtrace.capture.crashes import crash_of
from pytest_richtrace.capture.errors import ErrorRecorder
from pytest_richtrace.capture.last_resort import plain_trace
from pytest_richtrace.capture.recorder import Recorder
from pytest_richtrace.capture.snapshot import record_threads

__all__ = ["ErrorRecorder", "Recorder", "crash_of", "plain_trace", "record_threads"]
