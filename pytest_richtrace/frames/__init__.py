"""Turn the entries of a stack into frame records, with their source and values."""

from pytest_richtrace.frames.details import DetailRecorder, Subject
from pytest_richtrace.frames.stacks import FrameRecorder, Stack

__all__ = ["DetailRecorder", "FrameRecorder", "Stack", "Subject"]
