"""Give a built-in a frame, as Ruby does, where it is certain which one was called."""

import sys
from collections.abc import Sequence
from typing import Any

from pytest_richtrace.model.records import Frame, Gap
from pytest_richtrace.safe import objects
from pytest_richtrace.source import Scope, may_change_objects, name_native
from pytest_richtrace.stack import Aftermath, Entry


def may_have_called_native(entry: Entry, inner: Entry | Gap | None) -> bool:
    """Tell from the source line alone, which saves parsing most frames."""
    site = entry.site
    return site.event == "call" and not (
        isinstance(inner, Entry) and inner.site.code_name == site.called_name
    )


def native_frame(
    entry: Entry,
    stack: Sequence[Entry | Gap],
    whole: Sequence[Entry | Gap],
    aftermath: Aftermath | None,
    error: BaseException | None,
) -> Frame | None:
    site, statement, innermost = entry.site, entry.site.statement, entry is whole[0]
    # Else it would seem to have raised, or would upset the count of a cycle.
    if not (innermost or (entry is not stack[0] and Gap not in map(type, stack))):
        return None
    if statement is None or statement.callee is None:
        return None
    scope = aftermath.scope(entry) if aftermath else Scope(entry.frame)
    callee = scope.look_up(statement.callee)
    names = name_native(callee)
    if names is None or (innermost and error is not None and not _could_raise(callee, type(error))):
        return None
    if aftermath:
        # The name may have stood for something else, such as a patch that is undone by now.
        is_alias = names.base_label != statement.callee.operand
        if (is_alias or not innermost) and aftermath.ran_code:
            return None
        in_arguments = statement.effects._replace(calls=statement.effects.calls[1:])
        if is_alias and may_change_objects(in_arguments, scope):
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
