"""Turn exceptions and frames into records."""

from pytest_richtrace.capture.errors import ErrorRecorder
from pytest_richtrace.capture.last_resort import plain_trace
from pytest_richtrace.capture.messages import remote_traceback
from pytest_richtrace.capture.reach import search_for_secrets
from pytest_richtrace.capture.recorder import Recorder
from pytest_richtrace.capture.snapshot import record_threads

__all__ = [
    "ErrorRecorder",
    "Recorder",
    "plain_trace",
    "record_threads",
    "remote_traceback",
    "search_for_secrets",
]
