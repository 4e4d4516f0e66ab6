"""Annotate one frame: its source, the values that explain it, its variables."""

from collections.abc import Collection, Iterator
from itertools import islice
from types import FunctionType
from typing import NamedTuple

from pytest_richtrace.frames.templates import template_names
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Detail, Value
from pytest_richtrace.model.settings import RUBY, VERBOSE, RunningTest, Style
from pytest_richtrace.safe import MISSING, objects
from pytest_richtrace.source import Read, Scope, Site, Slice, Source, may_change_objects
from pytest_richtrace.stack import Aftermath, Entry
from pytest_richtrace.values import (
    Describer,
    Shown,
    hides_something,
    is_enum,
    is_from_a_library,
    variables_of,
)


class Subject(NamedTuple):
    """A frame to annotate."""

    entry: Entry
    kind: str
    aftermath: Aftermath | None = None  # None for a frame that is still running
    role: str | None = None  # why the ruby style shows it: see `FrameRecorder._roles`
    message: str = ""  # of its exception, which need not be repeated
    error_id: int = 0

    @property
    def key(self) -> tuple[int, int, int]:
        return self.error_id, id(self.entry.frame), self.entry.site.lasti

    @property
    def scope(self) -> Scope:
        return self.aftermath.scope(self.entry) if self.aftermath else Scope(self.entry.frame)


class _Found(NamedTuple):
    read: Read
    value: object
    why: str  # "read" by the failing expression, a "condition", or an "input"
    is_owner: bool  # of a method or a property that was read


class DetailRecorder:
    def __init__(self, describer: Describer, test: RunningTest, expanded: bool) -> None:
        self._describer, self._test, self._expanded = describer, test, expanded

    def slice(self, subject: Subject) -> Slice:
        if subject.role not in ("cause", "caller") or subject.aftermath is None:
            return Slice()
        in_test = subject.kind == "test"
        room = limits.TEST_SLICE_LINES if in_test else limits.SLICE_LINES
        return subject.entry.site.slice(room * (4 if self._expanded else 1), in_test=in_test)

    def brief(self, subject: Subject, style: Style = RUBY) -> Detail:
        """Return the failing statement, what led to it, and their values."""
        site, led_here = subject.entry.site, self.slice(subject)
        detail = site.excerpt(led_here.lines, context=style.every_frame, message=subject.message)
        focus = subject.role not in (None, "passage")
        found = self._found(subject, led_here) if focus else _deep_arguments(subject)
        values = tuple(islice(self._values(subject, found, detail, style), limits.VALUES_READ))
        at_raise = self._test.values_at_raise.get(subject.key) if focus else None
        if at_raise is not None and (
            len(at_raise) > len(values) or not all(value.steady for value in values)
        ):
            values = at_raise
        return detail._replace(
            focus=focus,
            quoted=subject.role == "passage",
            values=values,
            values_unwound=not all(value.steady for value in values),
        )

    def full(self, subject: Subject, shown: dict[int, Shown], level: int) -> Detail:
        """Return the same in its context, with all the variables."""
        unwound = bool(subject.aftermath and (self._test.cleaned_up or subject.aftermath.ran_code))
        detail = self.brief(subject, VERBOSE)._replace(variables_unwound=unwound)
        return self.with_variables(detail, subject, shown, level)

    def with_variables(
        self, detail: Detail, subject: Subject, shown: dict[int, Shown], level: int
    ) -> Detail:
        fixtures = self._test.fixtures if subject.kind in ("test", "fixture") else ()
        variables, more = variables_of(
            subject.entry.site, subject.scope, fixtures, self._describer, shown, level
        )
        return detail._replace(variables=variables, more_variables=more)

    def _found(self, subject: Subject, led_here: Slice) -> Collection[_Found]:
        site, scope, statement = subject.entry.site, subject.scope, subject.entry.site.statement
        if statement is None:
            return _named_in_line(site, scope)
        if site.is_explained_assert:
            reads = statement.unexplained_reads
        else:
            reads = statement.body_reads if statement.leaves_block else statement.reads
        inputs = led_here.inputs
        if (
            subject.role == "cause"
            and subject.kind != "test"
            and subject.aftermath
            and site.bindings
        ):
            inputs = (*inputs, *site.bindings.arguments)
        found: dict[str, _Found] = {}
        for why, group in (("read", reads), ("condition", led_here.conditions), ("input", inputs)):
            for read in group:
                _gather(read, scope, why, found)
        if subject.kind == "test":
            found.pop("self", None)
        return found.values()

    def _values(
        self, subject: Subject, found: Collection[_Found], detail: Detail, style: Style
    ) -> Iterator[Value]:
        changed: dict[str, bool] = {}  # by why a value is shown
        written = {line.before.strip().replace('"', "'") for line in detail.source if line.led_here}
        owners = {name for each in found if each.read.base for name in each.read.names()}
        describer, scope = self._describer, subject.scope
        for each in found:
            read, value = each.read, each.value
            if self._is_beside_the_point(each, owners, subject.role):
                continue
            name = _name_of(read, scope)
            text = describer.describe(value, name)
            is_main = each.why == "read" and subject.role != "caller"
            if (not is_main and f"{read.text} = {text}" in written) or _is_in_message(
                subject, read, value, text
            ):
                continue
            # Its type matters only where the failing expression used the value itself.
            stateless = (
                text == f"<{objects.name_of(type(value))}>" or describer.shape(value).kind == "mock"
            )
            if stateless and (each.why != "read" or each.is_owner or subject.role == "caller"):
                continue
            longer = describer.describe(value, name, call_reprs=True) if style.calls_reprs else text
            fixed = _is_private_local(read, subject.entry.site) and describer.is_immutable(value)
            steady = fixed or (stateless and longer == text)
            if not steady and each.why not in changed:
                changed[each.why] = self._may_have_changed(subject, each.why)
            steady = steady or not changed[each.why]
            yield Value(read.text[: limits.VALUE], text, None if longer == text else longer, steady)

    def _is_beside_the_point(self, found: _Found, owners: set[str], role: str | None) -> bool:
        """`owners` are the names of which some attribute or item is shown."""
        read, value = found.read, found.value
        if read.kind == "attribute" and is_enum(type(value)):
            return bool(read.operand == objects.stored(value).get("_name_"))  # `Size.LARGE`
        is_aside = found.why == "input" or role == "caller"
        if not (is_aside or found.is_owner):
            return False
        if read.text in owners and (found.is_owner or is_from_a_library(type(value))):
            return True
        if id(type(value)) in objects.SCALARS:
            return is_aside and self._is_in_test_id(value)
        return self._describer.is_machinery(value)

    def _may_have_changed(self, subject: Subject, why: str) -> bool:
        aftermath, statement = subject.aftermath, subject.entry.site.statement
        if aftermath is None:
            return False
        if self._test.cleaned_up or aftermath.ran_code or aftermath.ran_code_beneath(subject.entry):
            return True
        if statement is None:
            return False
        if why == "condition":
            effects = self.slice(subject).condition_effects
        else:
            effects = statement.effects if why == "read" else statement.effects_so_far
        return may_change_objects(effects, subject.scope, failed=statement.callee)

    def _is_in_test_id(self, value: object) -> bool:
        if not any(value is each for each in self._test.arguments.values()):
            return False
        text = value if type(value) is str else self._describer.describe(value)
        return bool(text) and f"-{text}-" in f"-{self._test.name.partition('[')[2][:-1]}-"


def _is_in_message(subject: Subject, read: Read, value: object, text: str) -> bool:
    site = subject.entry.site
    if site.is_explained_assert and site.statement:
        return text in subject.message and any(
            read.text == each.text for each in site.statement.reads
        )
    return site.event == "raise" and value is subject.message and len(text) > 20


def _is_private_local(read: Read, site: Site) -> bool:
    """Tell whether only the frame's own statements can rebind this."""
    code = site.owner.code
    if read.kind != "local" or read.operand in code.co_freevars:
        return False
    return read.operand not in code.co_cellvars or not (
        site.bindings and site.bindings.rebinds_cells
    )


def _deep_arguments(subject: Subject) -> Collection[_Found]:
    """Away from the focus, plain names are left to the list of variables."""
    site, scope = subject.entry.site, subject.scope
    found: dict[str, _Found] = {}
    for read in (
        site.statement.deep_arguments if site.statement and not site.is_explained_assert else ()
    ):
        _gather(read, scope, "read", found)
    return [each for each in found.values() if each.read.base]


def _named_in_line(site: Site, scope: Scope) -> Collection[_Found]:
    """Return the variables that a line of a template or a document names."""
    found: dict[str, _Found] = {}
    if isinstance(site.source, Source) and site.lineno and not site.owner.file.is_python:
        for name in template_names(site.source.lines[site.lineno - 1]):
            _gather(Read(name, "local", name), scope, "condition", found)
    return found.values()


def _gather(
    read: Read, scope: Scope, why: str, found: dict[str, _Found], *, is_owner: bool = False
) -> None:
    """Add the read or, if it cannot be looked up or is obvious, what it was taken from."""
    if read.is_literal:
        return
    value = scope.look_up(read)
    if value is not MISSING and not objects.is_obvious(type(value)):
        found.setdefault(read.text, _Found(read, value, why, is_owner))
    elif read.base and (behind := _behind_property(read, scope)):
        for each in behind:
            _gather(each, scope, why, found)
    elif read.base and why != "input":
        _gather(read.base, scope, why, found, is_owner=True)
    if read.kind == "item":
        _gather(read.operand, scope, why, found)


def _behind_property(read: Read, scope: Scope) -> list[Read]:
    """Return the stored attributes that a property's code names."""
    assert read.base
    owner = scope.look_up(read.base)
    found = objects.class_attribute(type(owner), read.operand) if read.kind == "attribute" else None
    if (
        type(found) is not property
        or type(found.fget) is not FunctionType
        or hides_something(type(owner))
    ):
        return []
    names = [name for name in found.fget.__code__.co_names if name in objects.stored(owner)]
    return [Read(f"{read.base.text}.{name}", "attribute", name, read.base) for name in names[:3]]


def _name_of(read: Read, scope: Scope) -> str:
    """Return the name under which a value was stored, which may make it a secret."""
    own = scope.look_up(read.operand) if read.kind == "item" else read.operand
    if type(own) is str:
        return own
    return _name_of(read.base, scope) if read.base else ""
