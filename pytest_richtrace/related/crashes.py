"""Recover the frames of a dead process from its faulthandler dump."""

import re

from pytest_richtrace.capture import Recorder
from pytest_richtrace.model.records import Detail, Error
from pytest_richtrace.related.printed import printed_frame
from pytest_richtrace.source import Source, read_source, split_line
from pytest_richtrace.stack import fold_recursion

_FRAME = r'(?m)^  File "(.*)", line (\d+|\?\?\?) in (.*)$'


def crash_of(recorder: Recorder, dump: str, message: str) -> Error | None:
    """Return the crash as an error with the frames of the thread that died."""
    reason = re.search(r"(?:Fatal Python error|Windows fatal exception): (.*)", dump)
    stack = re.search(r"(?:Current thread .*|Stack .*):\n((?:  .*\n?)*)", dump)
    if reason is None or stack is None:
        return None
    frames = [
        printed_frame(_unescaped(path), int(line) if line.isdigit() else None, _unescaped(name))
        for path, line, name in re.findall(_FRAME, stack[1])
    ]
    if not recorder.settings.full_trace:
        frames = [frame for frame in frames if frame.origin != "runner"]
        # Past pytest's frames lies only the worker's start-up.
        while frames and frames[-1].origin != "project" and len(frames) > 1:
            frames.pop()
    for index, frame in enumerate(frames):
        source = frame.origin == "project" and read_source(frame.path)
        if (
            isinstance(source, Source)
            and not source.recent
            and frame.lineno
            and frame.lineno <= len(source.lines)
        ):
            line = split_line(frame.lineno, source.lines[frame.lineno - 1])
            frames[index] = frame._replace(detail=Detail(focus=True, source=(line,)))
        if frame.origin == "project":
            break
    steps = fold_recursion(frames, [(frame.path, frame.lineno, frame.label) for frame in frames])
    cut = "\n  ..." in stack[1]
    notes = ("faulthandler kept only the innermost frames; more lie beyond the last one",) * cut
    return Error(reason[1], message, tuple(steps), notes)


def _unescaped(text: str) -> str:
    pattern = r"\\(?:x([89a-f][\da-f])|u([\da-f]{4})|U(00[\da-f]{6}))"
    return re.sub(pattern, lambda found: chr(int(found[found.lastindex or 0], 16)), text)
