"""Find the statements that led to a failing one, by going backwards through its function.

It is read from syntax, and does not claim that a line ran. Of branches that bind a name, all are
shown or none.
"""

import ast
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple

from pytest_richtrace.model import limits
from pytest_richtrace.source.bindings import Bindings
from pytest_richtrace.source.effects import MUTATORS, Effects
from pytest_richtrace.source.reads import Read, as_read, reads_in
from pytest_richtrace.source.statements import Statement
from pytest_richtrace.source.syntax import (
    DEFINITIONS,
    FOR,
    LOOPS,
    TRY,
    WITH,
    head_end,
    head_of,
    nodes_in,
    parameters_of,
)

_HEAD_LINES = 8
_EARLIER_CHECKS = 2
_RECEIVERS = ("self", "cls")
_EXITS = (ast.Return, ast.Raise, ast.Continue, ast.Break)


class Slice(NamedTuple):
    lines: tuple[int, ...] = ()
    guarded: bool = False  # whether a condition led here
    conditions: tuple[Read, ...] = ()  # what those conditions read
    condition_effects: Effects = Effects()
    inputs: tuple[Read, ...] = ()  # the parameters and loop variables that it depends on
    reads: tuple[Read, ...] = ()  # all that it depends on


def slice_of(statement: Statement, text: list[str], room: int, *, in_test: bool) -> Slice:
    """Return at most `room` lines, the nearest first if there are more."""
    return _Slicer(statement, text, room, in_test).run()


class _Slicer:
    def __init__(self, statement: Statement, text: list[str], room: int, in_test: bool) -> None:
        self._statement, self._text, self._room, self._in_test = statement, text, room, in_test
        self._lines: set[int] = set()
        self._wanted: set[str] = set()
        self._reads: dict[str, Read] = {}
        self._conditions: list[ast.expr] = []
        self._loop_variables: list[str] = []
        self._bystanders: list[Any] = []

    def run(self) -> Slice:
        statement = self._statement
        self._want(head_of(statement.node))
        if statement.leaves_block:
            for step in statement.node.body:
                if self._show(self._whole(step)):
                    self._want([step])
        levels = list(zip(statement.enclosing, statement.path[1:], strict=False))[::-1]
        for outer, inner in levels:
            self._enter(outer, inner)
        for outer, inner in levels:
            block = _block_of(outer, inner)
            before = block[: block.index(inner)] if block else []
            if type(statement.node) is ast.Raise and not self._conditions:
                self._early_exit(before)
            self._trace(before)
            if type(outer) in TRY and inner not in outer.body:
                self._trace(outer.body, certain=False)
            if isinstance(outer, LOOPS) and block is outer.body:  # its earlier rounds
                self._trace(block[block.index(inner) + 1 :], certain=False)
            if isinstance(outer, WITH) and self._touches(outer):
                self._take(outer)
        checks = [step for step in self._bystanders if _is_check(step)]
        for step in [step for step in self._bystanders if step not in checks] + checks[
            :_EARLIER_CHECKS
        ]:
            self._show(self._whole(step))
        return self._result()

    def _enter(self, outer: Any, inner: Any) -> None:
        """Show the head of a statement around the failing one, if it is why the code got there."""
        cls, verdict = type(outer), self._statement.is_verdict
        if isinstance(outer, FOR):
            if self._take(outer, self._branch(outer, inner)):
                self._loop_variables += [
                    each.id for each in nodes_in([outer.target]) if type(each) is ast.Name
                ]
        elif cls is ast.While or (verdict and cls in (ast.If, ast.Match)):
            if self._take(outer, self._branch(outer, inner)):
                self._conditions.append(outer.subject if cls is ast.Match else outer.test)
        elif cls in (ast.If, ast.ExceptHandler, ast.Match):
            self._show(self._head(outer) + self._branch(outer, inner))
        elif cls in TRY and verdict and inner not in outer.body:
            tried = [line for step in outer.body for line in self._whole(step)]
            if len(tried) <= _HEAD_LINES and self._take(outer, tried + self._branch(outer, inner)):
                self._want(outer.body)
            else:
                self._show([outer.lineno])
        elif isinstance(outer, WITH) and self._in_test:
            self._take(outer)

    def _early_exit(self, before: list[Any]) -> None:
        """Show the nearest ways out that the code did not take."""
        for step in [
            step for step in before if hasattr(step, "body") and not isinstance(step, DEFINITIONS)
        ][:-3:-1]:
            lines, heads = self._within(step, lambda node: isinstance(node, _EXITS), exits=True)
            if lines and self._show(lines):
                self._want(
                    [part for head in heads if hasattr(head, "body") for part in head_of(head)]
                )
                self._conditions += [head.test for head in heads if type(head) is ast.If]

    def _trace(self, steps: list[Any], *, certain: bool = True) -> None:
        """Show those of the statements that bound or changed what is wanted."""
        for step in reversed(steps):
            if self._room <= 0:
                return
            lines, parts = self._within(step, self._touches)
            if not lines:
                if self._in_test and self._may_matter(step):
                    self._bystanders.append(step)
                continue
            bound = {key for part in parts for key in _bound_by(part)}
            if not self._show(lines):
                plain = [part for part in parts if not hasattr(part, "body")]
                # Without their conditions, then. If not even so, an earlier value would mislead.
                if not (plain and self._show([step.lineno, *(part.lineno for part in plain)])):
                    self._wanted -= bound
                continue
            if certain and all(
                not hasattr(part, "body") or isinstance(part, WITH + DEFINITIONS) for part in parts
            ):
                self._wanted -= bound
            # What a loop's body reads of its own variable was not bound any earlier.
            own = {key for part in parts if isinstance(part, FOR) for key in _bound_by(part)}
            own -= self._wanted
            self._want(
                [
                    each
                    for part in parts
                    for each in ([part] if isinstance(part, DEFINITIONS) else head_of(part))
                ]
            )
            self._wanted -= own
            self._wanted |= {_key(part.target) for part in parts if type(part) is ast.AugAssign}

    def _within(
        self, step: Any, chosen: Callable[[Any], bool], *, exits: bool = False
    ) -> tuple[list[int], list[Any]]:
        """Return the lines and nodes of a step's chosen statements, and of the heads over them."""
        if isinstance(step, DEFINITIONS) or not (hasattr(step, "body") or type(step) is ast.Match):
            return (self._whole(step), [step]) if chosen(step) else ([], [])
        lines, parts = [], []
        for block in filter(None, (getattr(step, name, None) for name in _BLOCKS)):
            if exits or not isinstance(block[-1], (ast.Return, ast.Raise)):
                for inner in block:
                    inner_lines, inner_parts = self._within(inner, chosen, exits=exits)
                    lines += inner_lines and inner_lines + self._branch(step, inner)
                    parts += inner_parts
        if type(step) in TRY and all(line <= step.body[-1].end_lineno for line in lines):
            return lines, parts  # a `try` without its `except` would only puzzle
        if isinstance(step, WITH) and not lines and chosen(step):  # `with raises(...) as info`
            lines, parts = self._whole(step.body[-1]), step.body[-1:]
        return (lines + self._head(step), [*parts, step]) if lines or chosen(step) else ([], [])

    def _touches(self, step: Any) -> bool:
        if not self._wanted.isdisjoint(_bound_by(step)):
            return True
        changed = _changed_by(step)
        if "self" in changed and any(key.startswith("self.") for key in self._wanted):
            return True
        return any(
            key in self._wanted and (self._in_test or key not in _RECEIVERS) for key in changed
        )

    def _may_matter(self, step: Any) -> bool:
        """Tell whether a test's statement may have set the scene in some unseen way."""
        if _is_check(step):
            callees = [node.func for node in nodes_in([step]) if type(node) is ast.Call]
            return any(
                key in self._wanted
                and key in self._statement.code.co_varnames + self._statement.code.co_cellvars
                for key in map(_key, callees)
            )
        if isinstance(step, DEFINITIONS):
            return bool(step.decorator_list)  # which may register it
        if type(step) is ast.Assign:
            return type(step.targets[0]) in (ast.Attribute, ast.Subscript)
        return type(step) is ast.Expr and type(step.value) in (ast.Call, ast.Await)

    def _take(self, node: Any, more: Sequence[int] = ()) -> bool:
        if shown := self._show([*self._head(node), *more]):
            self._want(head_of(node))
        return shown

    def _show(self, lines: list[int]) -> bool:
        new = set(lines) - self._lines
        if len(new) > self._room:
            return False
        self._lines |= new
        self._room -= len(new)
        return True

    def _want(self, parts: Iterable[Any]) -> None:
        for part in parts:
            for node in nodes_in([part]):
                if type(node) is ast.Attribute and getattr(node.value, "id", None) in _RECEIVERS:
                    key = _key(node)
                elif type(node) is ast.Name and type(node.ctx) is ast.Load:
                    key = node.id
                else:
                    continue
                self._wanted.add(key)
                if key not in self._reads and (read := as_read(node, self._statement.code)):
                    self._reads[key] = read

    def _head(self, node: Any) -> list[int]:
        first = node.pattern.lineno if type(node) is ast.match_case else node.lineno
        last = head_end(node)
        if (
            not self._line(last).partition("#")[0].rstrip().endswith(":")
            and self._line(last + 1).strip() == "):"
        ):
            last += 1
        return list(range(first, last + 1))[:_HEAD_LINES]

    def _whole(self, step: Any) -> list[int]:
        first = min(each.lineno for each in [step, *getattr(step, "decorator_list", ())])
        lines = [
            n for n in range(first, min(step.end_lineno, first + 50) + 1) if self._line(n).strip()
        ]
        if isinstance(step, DEFINITIONS) and step.body[1:] and ast.get_docstring(step, clean=False):
            docstring: Any = step.body[0]
            lines = [n for n in lines if not docstring.lineno <= n <= docstring.end_lineno] or lines
        if len(lines) <= min(limits.STATEMENT_LINES, max(self._room, _HEAD_LINES)):
            return lines
        return [*lines[: _HEAD_LINES // 2], step.end_lineno]  # its last line shows up the cut

    def _branch(self, outer: Any, inner: Any) -> list[int]:
        """Return the line of the `else`, `finally` or `case` over a statement."""
        if type(outer) is ast.Match:
            return [line for case in outer.cases if inner in case.body for line in self._head(case)]
        block = _block_of(outer, inner)
        if not block or block is getattr(outer, "body", None):
            return []
        lines = range(block[0].lineno, outer.lineno, -1)
        heads = (n for n in lines if self._line(n).lstrip().startswith(("else", "elif", "finally")))
        return list(islice(heads, 1))

    def _line(self, number: int) -> str:
        index = number + self._statement.offset - 1
        return self._text[index] if index < len(self._text) else ""

    def _result(self) -> Slice:
        statement, function = self._statement, self._statement.function
        first = min((node.lineno for node in self._conditions), default=0)
        conditions = [read for node in self._conditions for read in reads_in(node, statement.code)]
        if conditions:
            last = min(node.end_lineno or 0 for node in self._conditions)
            rebound = Bindings(statement).rebound_since(last + 1)
            conditions = [
                read for read in conditions if rebound.isdisjoint([read.text, *read.names()])
            ]
        names = [*self._loop_variables, *(parameters_of(function) if function else ())]
        inputs = [
            read
            for key, read in self._reads.items()
            if key.partition(".")[0] in names and key not in _RECEIVERS
        ]
        if inputs:
            rebound = Bindings(statement).rebound_since(0)
            inputs = [read for read in inputs if read.text not in rebound]
        unread = [
            name for name in self._loop_variables if name not in self._reads and name[0] != "_"
        ]
        return Slice(
            lines=tuple(sorted(line + statement.offset for line in self._lines)),
            guarded=bool(self._conditions),
            conditions=tuple(conditions),
            condition_effects=statement.effects_since(first) if conditions else Effects(),
            inputs=(*inputs, *(Read(name, "local", name) for name in unread)),
            reads=tuple(self._reads.values()),
        )


_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")


def _block_of(outer: Any, inner: Any) -> Any:
    blocks = [getattr(outer, name, ()) for name in ("body", "orelse", "finalbody")]
    blocks += [case.body for case in getattr(outer, "cases", ())]
    return next((block for block in blocks if inner in block), None)


def _key(node: Any) -> str:
    """Return the variable, or the attribute of `self`, from which an expression starts."""
    attribute = ""
    while type(node) in (ast.Attribute, ast.Subscript, ast.Call, ast.Await, ast.Starred):
        attribute = getattr(node, "attr", attribute)
        node = node.func if type(node) is ast.Call else node.value
    name = getattr(node, "id", "")
    return f"{name}.{attribute}" if name in _RECEIVERS and attribute else name


def _bound_by(step: Any) -> list[str]:
    if isinstance(step, DEFINITIONS):
        return [step.name]
    return [
        _key(node)
        for node in nodes_in(head_of(step))
        if type(getattr(node, "ctx", None)) is ast.Store
        and (
            type(node) is ast.Name
            or (type(node) is ast.Attribute and getattr(node.value, "id", None) in _RECEIVERS)
        )
    ]


def _changed_by(step: Any) -> list[str]:
    """Return what a statement stores into, or hands to a call whose result it drops."""
    if isinstance(step, DEFINITIONS):
        return [
            _key(each)
            for each in step.decorator_list
            if type(getattr(each, "func", each)) is ast.Attribute
        ]
    if hasattr(step, "body") or _is_check(step):
        return []
    changed = []
    for node in nodes_in(head_of(step)):
        stores = type(node) in (ast.Attribute, ast.Subscript) and type(node.ctx) is not ast.Load
        if stores or getattr(node, "attr", None) in MUTATORS:
            changed.append(_key(node))
    call = step.value if type(step) is ast.Expr else None
    call = call.value if type(call) is ast.Await else call
    if type(call) is ast.Call:
        given = [*call.args, *(keyword.value for keyword in call.keywords)]
        changed += map(_key, [getattr(call.func, "value", call.func), *given])
    return changed


def _is_check(step: Any) -> bool:
    callee = getattr(getattr(step, "value", None), "func", None) if type(step) is ast.Expr else None
    return type(step) is ast.Assert or getattr(callee, "attr", "").startswith(("assert", "raises"))
