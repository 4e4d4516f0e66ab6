"""Annotate one frame: its source, the values that it read, its variables."""

from collections.abc import Collection
from typing import NamedTuple

from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Detail, Value
from pytest_richtrace.safe import MISSING, objects
from pytest_richtrace.source import Read, Scope, Site
from pytest_richtrace.values import Describer, Shown, variables_of


class Subject(NamedTuple):
    """A frame to annotate."""

    site: Site
    scope: Scope
    focus: bool = False
    unwound: bool = False
    fixtures: Collection[str] = ()
    message: object = MISSING  # of its exception, which need not be shown twice


def brief_detail(subject: Subject, describer: Describer) -> Detail:
    """Return the failing statement and its values."""
    values, changeable = _values(subject, describer, call_reprs=False)
    return subject.site.brief._replace(values=values, values_unwound=subject.unwound and changeable)


def full_detail(
    subject: Subject, describer: Describer, shown: dict[int, Shown], level: int
) -> Detail:
    """Return the statement in its context, its values and all the variables."""
    values, changeable = _values(subject, describer, call_reprs=True)
    variables, more = variables_of(
        subject.site, subject.scope, subject.fixtures, describer, shown, level
    )
    return subject.site.in_context._replace(
        focus=subject.focus,
        values=values,
        values_unwound=subject.unwound and changeable,
        variables=variables,
        more_variables=more,
        variables_unwound=subject.unwound,
    )


def _values(
    subject: Subject, describer: Describer, *, call_reprs: bool
) -> tuple[tuple[Value, ...], bool]:
    """Return what the failing expression read, and whether any of it can have changed."""
    site, scope = subject.site, subject.scope
    if site.is_explained_assert or site.statement is None:
        return (), False
    found: dict[str, tuple[Read, object]] = {}
    # Away from the focus, plain names are left to the list of variables.
    for read in site.statement.reads if subject.focus else site.statement.deep_arguments:
        _gather(read, scope, found)
    values: list[Value] = []
    changeable = False
    for read, value in found.values():
        if len(values) == limits.VALUES_READ or not (subject.focus or read.base):
            continue
        if value is subject.message and site.event == "raise":
            continue
        name = _name_of(read, scope)
        text = describer.describe(value, name)
        longer = describer.describe(value, name, call_reprs=True) if call_reprs else text
        values.append(Value(read.text[: limits.VALUE], text, None if longer == text else longer))
        if id(type(value)) in objects.SCALARS:
            changeable |= read.kind != "local" or read.operand in site.owner.shared_names
        else:
            changeable |= text != f"<{objects.name_of(type(value))}>"
    return tuple(values), changeable


def _gather(read: Read, scope: Scope, found: dict[str, tuple[Read, object]]) -> None:
    """Add the read or, if it cannot be looked up or is obvious, what it was taken from."""
    if read.is_literal:
        return
    value = scope.look_up(read)
    if value is not MISSING and not objects.is_obvious(type(value)):
        found.setdefault(read.text, (read, value))
    elif read.base:
        _gather(read.base, scope, found)
    if read.kind == "item":
        _gather(read.operand, scope, found)


def _name_of(read: Read, scope: Scope) -> str:
    """Return the name under which a value was stored, which may make it a secret."""
    own = scope.look_up(read.operand) if read.kind == "item" else read.operand
    if type(own) is str:
        return own
    return _name_of(read.base, scope) if read.base else ""
