"""Annotate one frame: its source, the values that it read, its variables."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from pytest_richtrace.capture import objects
from pytest_richtrace.capture.describe import Describer, Shown
from pytest_richtrace.capture.objects import MISSING
from pytest_richtrace.capture.reads import Read, Scope
from pytest_richtrace.capture.sites import Site
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Detail, Value, make
from pytest_richtrace.model.text import one_line
from pytest_richtrace.pristine import Later

if TYPE_CHECKING:
    from pytest_richtrace.capture import anatomy
else:
    anatomy = Later("pytest_richtrace.capture.anatomy")


class Annotator:
    message: object = MISSING  # of the exception at hand, which need not be shown twice

    def __init__(self, describer: Describer) -> None:
        self._describer = describer
        # All that was written, for masking. What the ruby style shows comes first.
        self.texts: list[str] = []
        self.verbose_texts: list[str] = []
        self.sources: list[str] = []

    def brief(self, site: Site, scope: Scope | None, *, unwound: bool) -> Detail:
        """Return what the ruby style shows."""
        detail, text = site.brief
        self.sources.append(text)
        values, changeable = self._values(site, scope, True, False) if scope else ((), False)
        if not values:
            return detail
        return make(Detail, (*detail[:4], values, unwound and changeable, *detail[6:]))

    def full(
        self,
        site: Site,
        scope: Scope,
        *,
        focus: bool,
        unwound: bool,
        fixtures: Collection[str],
        shown: Shown,
        level: int,
    ) -> Detail:
        """Return what the verbose style shows."""
        bare, text = site.in_context
        self.sources.append(text)
        values, changeable = self._values(site, scope, focus, True)
        variables, more = anatomy.variables_of(
            site, scope, fixtures, self._describer, shown, level, self.verbose_texts
        )
        found = values, unwound and changeable, variables, more
        return make(Detail, (focus, *bare[1:4], *found, bare.blocks, unwound, None))

    def variables_only(self, site: Site, scope: Scope, fixtures: Collection[str]) -> Detail:
        variables, more = anatomy.variables_of(
            site, scope, fixtures, self._describer, {}, 0, self.verbose_texts
        )
        return Detail(variables=variables, more_variables=more)

    def _values(
        self, site: Site, scope: Scope, focus: bool, verbose: bool
    ) -> tuple[tuple[Value, ...], bool]:
        """Return what the failing expression read, and whether any of it can have changed."""
        statement = site.statement
        if statement is None or site.is_explained_assert:
            return (), False
        # Away from the focus, plain names are left to the list of variables.
        reads = statement.reads if focus else statement.deep_arguments
        if not reads:
            return (), False
        found: dict[str, tuple[Read, object]] = {}
        for read in reads:
            _gather(read, scope, found)
        values: list[Value] = []
        changeable = False
        describer = self._describer
        for read, value in found.values():
            if len(values) == limits.VALUES_READ or not (focus or read.base):
                continue
            if value is self.message and site.event == "raise":
                continue
            name = read.operand if read.kind != "item" else _name_of(read, scope)
            text, verbose_text = describer.describe(value, name), None
            if verbose and describer.skipped_a_repr:
                verbose_text = describer.describe(value, name, call_reprs=True)
                self.verbose_texts.append(verbose_text)
            (self.texts if focus else self.verbose_texts).append(text)
            values.append(make(Value, (one_line(read.text[: limits.VALUE]), text, verbose_text)))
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
