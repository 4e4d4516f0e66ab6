"""Read the tracebacks that Python has printed, as in a child process's standard error."""

import re
from collections.abc import Callable
from typing import NamedTuple

from pytest_richtrace.masking import without_colour
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Detail, Error, Frame, Gap, Step, own_frames
from pytest_richtrace.printable import bounded
from pytest_richtrace.source import (
    Names,
    Source,
    classify,
    files,
    name_code,
    read_source,
    split_line,
)
from pytest_richtrace.stack import keep_ends

_HEADER = "Traceback (most recent call last):"
_FRAME = r'  File "(.{1,1000})", line (\d{1,9})(?:, in (.{1,300}))?'
_EXCEPTION = r"((?:(?:\w+|<locals>)\.){0,20}[^\W\d]\w{0,200})(?:: ?(.*))?"
_REPEATED = r"  \[Previous line repeated (\d{1,9}) more times?\]"
_RELATIONS = {
    "The above exception was the direct cause of the following exception:": "cause",
    "During handling of the above exception, another exception occurred:": "context",
}


class Printed(NamedTuple):
    """A traceback, with its chain, and the lines of the text that it takes."""

    start: int
    end: int
    exception: Error


def find_tracebacks(text: str) -> list[Printed]:
    if _HEADER not in text:
        return []
    lines = [without_colour(line).rstrip("\r") for line in text.split("\n")]
    found: list[Printed] = []
    for start, line in enumerate(lines):
        if line != _HEADER or not (printed := _traceback_at(lines, start)):
            continue
        relation = _RELATIONS.get(lines[start - 2]) if start > 2 else None
        if found and relation and found[-1].end == start - 3:
            earlier = found.pop()
            causes = (
                earlier.exception._replace(relation=relation, causes=()),
                *earlier.exception.causes,
            )
            if len(causes) > limits.CHAIN:
                causes = (*causes[:-2], causes[-1]._replace(skipped=causes[-1].skipped + 1))
            printed = Printed(earlier.start, printed.end, printed.exception._replace(causes=causes))
        found.append(printed)
    return found


def _traceback_at(lines: list[str], start: int) -> Printed | None:
    steps: list[Step] = []
    for index in range(start + 1, len(lines)):
        line = lines[index]
        if place := re.fullmatch(_FRAME, line):
            source = lines[index + 1] if index + 1 < len(lines) else ""
            shown = (
                (split_line(int(place[2]), source.strip()),) if source.startswith("    ") else ()
            )
            frame = Frame(
                place[1],
                int(place[2]),
                place[3] or "",
                place[3] or "",
                detail=Detail(source=shown, quoted=True),
            )
            steps.append(frame)
        elif repeated := re.fullmatch(_REPEATED, line):
            steps.insert(len(steps) - 1, Gap(int(repeated[1]), "recursion", 1))
        elif not line.startswith("    "):
            last = re.fullmatch(_EXCEPTION, line)
            if not (last and own_frames(tuple(steps))):
                return None
            return Printed(start, index + 1, Error(last[1], last[2] or "", tuple(steps[::-1])))
    return None


def as_record(error: Error) -> Error:
    """Return a printed exception within our limits, with what the files say of its frames."""
    steps: list[Step] = []
    for step in keep_ends(error.frames, limits.FRAMES_PAST_BUDGET * 4):
        if isinstance(step, Frame):
            frame = printed_frame(step.path, step.lineno, step.label)
            step = frame._replace(detail=step.detail) if frame.origin == "project" else frame
        if isinstance(step, Gap) or step.origin != "runner":
            steps.append(step)
    inside = [
        index
        for index, step in enumerate(steps)
        if isinstance(step, Frame) and step.origin == "project"
    ]
    return error._replace(
        message=bounded(error.message, limits.VALUE_EXPANDED),
        frames=tuple(steps[: inside[-1] + 1] if inside else steps),
        causes=tuple(map(as_record, error.causes)),
    )


def signature(error: Error) -> tuple[str, int | None, str, str]:
    """Return what a printed exception and our record of it have in common."""
    frames = [frame for frame in own_frames(error.frames) if frame.kind != "native"]
    lineno, path = (frames[0].lineno, frames[0].path) if frames else (None, "")
    said = (error.message + error.suggestion).partition("\n")[0][:200].strip()
    return error.type.rpartition(".")[2], lineno, re.split(r"[\\/]", path)[-1], said


def without_tracebacks(text: str, is_shown: Callable[[Error], bool], notice: str) -> str:
    found = [each for each in find_tracebacks(text) if is_shown(each.exception)]
    lines = text.split("\n") if found else [text]
    for printed in reversed(found):
        # What follows may be the rest of its message, which makes no sense without the start.
        goes_on = not notice and any(lines[printed.end : printed.end + 1])
        lines[printed.start : printed.end - goes_on] = [notice] if notice else []
    return "\n".join(lines)


def printed_frame(path: str, lineno: int | None, name: str) -> Frame:
    if not files.is_absolute(path):
        origin = "runner" if "importlib._bootstrap" in path else "generated"
        return Frame(path, lineno, name, name, origin=origin)
    file = classify(path)
    names = Names(name, name, "function")
    # The text has only the bare name; the file knows the class around it.
    if (
        file.origin == "project"
        and name != "<module>"
        and isinstance(source := read_source(path), Source)
    ):
        for codes in source.code_objects().values():
            for code in codes:
                if code.co_name == name and any(entry[2] == lineno for entry in code.co_lines()):
                    names = name_code(code, None)
    return Frame(
        path,
        lineno,
        names.label,
        names.base_label,
        file.absolute_path,
        kind=names.kind,
        origin=file.origin,
        package=file.package,
    )
