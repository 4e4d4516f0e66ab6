"""pytest's one-line view of a failure, for the short summary and JUnit, from a masked record."""

import pytest

from pytest_richtrace.internals import ReprFileLocation
from pytest_richtrace.model.records import Error, Frame


def crash_line(error: Error) -> ReprFileLocation:
    for step in error.frames:
        if isinstance(step, Frame) and step.label:
            return ReprFileLocation(step.path, step.lineno or 0, _message(error))
    return ReprFileLocation("", 0, _message(error))


def _message(error: Error) -> str:
    """Return what `ExceptionInfo.exconly(tryshort=True)` would, without running the user's code."""
    leaf = error
    while len(leaf.members) == 1 and not leaf.more_members:
        leaf = leaf.members[0]
    if leaf is not error and leaf.call and pytest.version_tuple >= (8, 4):
        return f"{leaf.call} [single exception in {error.type.rpartition('.')[2]}]"

    text = headline(error) + error.suggestion
    first = error.frames[0] if error.frames else None
    if isinstance(first, Frame) and not first.label:
        text = f'  File "{first.path}", line {first.lineno}\n{text}'
    # pytest tests the start of the error's repr, so a message that flips its quotes keeps the type.
    flips = "'" in error.message and '"' not in error.message
    if text.startswith("AssertionError: assert ") and not flips:
        text = error.message
    return "\n".join((text, *error.notes)).rstrip()


def headline(error: Error) -> str:
    return f"{error.type}: {error.message}" if error.message else error.type
