"""Give a built-in a frame, as Ruby does, where it is certain which one was called."""

import sys
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from pytest_richtrace.frames.details import Subject
from pytest_richtrace.model.records import Frame, Gap
from pytest_richtrace.safe import objects
from pytest_richtrace.source import may_change_objects, name_native
from pytest_richtrace.stack import Entry


def native_frame(
    subject: Subject,
    stack: Sequence[Entry | Gap],
    whole: Sequence[Entry | Gap],
    error: BaseException | None,
) -> Frame | None:
    entry, aftermath = subject.entry, subject.aftermath
    site, innermost = entry.site, entry is whole[0]
    if site.event != "call":
        return None
    if not innermost:
        inner = list(takewhile(lambda each: each is not entry, stack))
        # It would seem to have raised, or would upset the count of a cycle.
        if not inner or Gap in map(type, stack):
            return None
        if isinstance(inner[-1], Entry) and inner[-1].site.code_name == site.called_name:
            return None
    statement = site.statement
    read = statement and statement.callee
    callee = read and subject.scope.look_up(read)
    names = name_native(callee)
    if not (statement and read and names):
        return None
    if names.base_label != read.operand or not innermost:
        # The name may have stood for something else, such as a patch that is undone by now.
        others = statement.effects._replace(calls=statement.effects.calls[1:])
        if aftermath and (
            aftermath.ran_code
            or (names.base_label != read.operand and may_change_objects(others, subject.scope))
        ):
            return None
    if innermost and error is not None and not _could_raise(callee, type(error)):
        return None
    event = "raise" if aftermath and innermost else "call"
    return site.record._replace(
        label=names.label, base_label=names.base_label, kind=names.kind, event=event
    )


def _could_raise(callee: Any, error: type) -> bool:
    """A class of the user's comes from their callback, whose frame someone has cut off."""
    owner = getattr(callee, "__module__", None) or objects.module_of(
        getattr(callee, "__objclass__", None) or type(getattr(callee, "__self__", None))
    )
    package = objects.package_of(error)
    return (
        objects.is_native(error)
        or package in sys.stdlib_module_names
        or package == str(owner).partition(".")[0]
    )
