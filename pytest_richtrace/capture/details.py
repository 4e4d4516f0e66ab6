"""Annotate one frame: its source, the values that it read, its variables."""

from collections.abc import Collection

from pytest_richtrace.capture import anatomy, objects
from pytest_richtrace.capture.annotations import contradicts, declarations
from pytest_richtrace.capture.describe import Describer
from pytest_richtrace.capture.excerpts import source_text
from pytest_richtrace.capture.objects import MISSING
from pytest_richtrace.capture.reads import Read, Scope
from pytest_richtrace.capture.sites import Site
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Detail, Value, Variable
from pytest_richtrace.model.text import one_line

_SHORT = 40

# By the id of an object: the object, its text, and where it was first shown.
Shown = dict[int, tuple[object, str, str]]


class Annotator:
    def __init__(self, describer: Describer) -> None:
        self._describer = describer
        # All that was written, for masking. What the ruby style shows comes first.
        self.texts: list[str] = []
        self.verbose_texts: list[str] = []
        self.sources: list[str] = []

    def brief(self, site: Site, scope: Scope, *, unwound: bool) -> Detail:
        """Return what the ruby style shows."""
        source, more_lines, problem = site.brief[1:4]
        self.sources += ["".join(line[1:4]) for line in source]
        values, changeable = self._values(site, scope, focus=True, verbose=False)
        return Detail(True, source, more_lines, problem, values, unwound and changeable)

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
        source, more_lines, problem = site.in_context[1:4]
        statement = site.statement
        blocks: tuple[str, ...] = ()
        if statement and statement.blocks and not isinstance(site.source, str):
            lines = site.source.lines
            blocks = tuple(source_text(lines, block.span) for block in statement.blocks)
        self.sources += ["".join(line[1:4]) for line in source]
        self.sources += blocks
        values, changeable = self._values(site, scope, focus=focus, verbose=True)
        variables, more = self.variables(site, scope, fixtures, shown, level)
        return Detail(
            *(focus, source, more_lines, problem, values, unwound and changeable),
            *(variables, more, blocks, unwound),
        )

    def _values(
        self, site: Site, scope: Scope, *, focus: bool, verbose: bool
    ) -> tuple[tuple[Value, ...], bool]:
        """Return what the failing expression read, and whether any of it can have changed."""
        statement = site.statement
        if statement is None or (statement.is_assert and scope.globals.get("@pytest_ar")):
            return (), False
        found: dict[str, tuple[Read, object]] = {}
        for read in statement.reads:
            if focus or read.base:
                _gather(read, scope, found)
        values: list[Value] = []
        changeable = False
        describer = self._describer
        for read, value in found.values():
            if len(values) == limits.VALUES_READ or not (focus or read.base):
                continue
            name = _name_of(read, scope)
            text, verbose_text = describer.describe(value, name), None
            if verbose and describer.skipped_a_repr:
                verbose_text = describer.describe(value, name, call_reprs=True)
                self.verbose_texts.append(verbose_text)
            (self.texts if focus else self.verbose_texts).append(text)
            values.append(Value(one_line(read.text[: limits.VALUE]), text, verbose_text))
            fixed = read.kind == "name" and scope.is_local(read.operand)
            told = text != f"<{objects.name_of(type(value))}>"
            changeable |= told and not (fixed and id(type(value)) in objects.SCALARS)
        return tuple(values), changeable

    def variables(
        self, site: Site, scope: Scope, fixtures: Collection[str], shown: Shown, level: int
    ) -> tuple[tuple[Variable, ...], int]:
        """Return a frame's variables, and how many more it has."""
        code, describer = site.owner, self._describer
        if code.declarations is None and site.record.origin == "project" and site.statement:
            code.declarations = declarations(site.statement, scope)
        owner = anatomy.receiver_class(site, scope)
        bound = list(anatomy.each_variable(site, scope, fixtures, owner is not None))
        call_reprs = site.record.origin != "runner"
        variables = []
        for name, role, value in bound[: limits.VARIABLES]:
            earlier = shown.get(id(value))
            if earlier and not describer.is_secret_name(name):
                _, text, same_as = earlier
            else:
                text, same_as = describer.describe(value, name, call_reprs=call_reprs), None
                self.verbose_texts.append(text)
                if len(text) > _SHORT or not (
                    id(type(value)) in objects.SCALARS or text == "()" or anatomy.is_obvious(value)
                ):
                    shown[id(value)] = value, text, f"{name} in #{level}"
            declared = code.declarations and code.declarations.get(name)
            wrong = (
                declared.text if declared and contradicts(value, declared, scope, owner) else None
            )
            kind = one_line(objects.name_of(type(value))[:100])
            variables.append(Variable(name, role, kind, text, wrong, same_as))
        return tuple(variables), len(bound) - len(variables)


def _gather(read: Read, scope: Scope, found: dict[str, tuple[Read, object]]) -> None:
    """Add the read or, if it cannot be looked up or is obvious, what it was taken from."""
    if read.kind == "constant":
        return
    value = scope.look_up(read)
    if value is MISSING or anatomy.is_obvious(value):
        if read.base:
            _gather(read.base, scope, found)
    elif any(read.names()):
        found.setdefault(read.text, (read, value))
    key = read.operand if read.kind == "item" else None
    if key:
        _gather(key, scope, found)


def _name_of(read: Read, scope: Scope) -> str:
    """Return the name under which a value was stored, which may make it a secret."""
    if read.kind != "item":
        own = read.operand if type(read.operand) is str else ""
    else:
        key = scope.look_up(read.operand)
        own = key if type(key) is str else ""
    return own or (_name_of(read.base, scope) if read.base else "")
