"""Find the two sides of the comparison that failed."""

import ast
from collections.abc import Mapping
from itertools import takewhile
from typing import Any, NamedTuple, cast

from pytest_richtrace.masking import Levels, fetched_names
from pytest_richtrace.model.settings import Comparison
from pytest_richtrace.safe import objects
from pytest_richtrace.source import Scope
from pytest_richtrace.stack import Entry

_EQUALITY_CHECKS = ("assertEqual", "assertDictEqual", "assertListEqual", "assertTupleEqual")


class Operands(NamedTuple):
    left: object
    right: object
    is_equality: bool
    name: str = ""  # under which either was fetched

    @property
    def hold_escapes(self) -> bool:
        return any(type(side) is str and "\x1b" in side for side in (self.left, self.right))


def operands_of(
    entries: list[Entry], comparison: Comparison | None, levels: Levels
) -> Operands | None:
    """`entries` are those of an AssertionError."""
    if entries and entries[0].site.owner.module.name == "unittest.mock":
        return _keywords_of_calls(objects.locals_of(entries[0].frame))
    checks = list(takewhile(lambda entry: entry.site.owner.module.name == "unittest.case", entries))
    statement = entries[len(checks)].site.statement if len(entries) > len(checks) else None
    name = (
        max(fetched_names(statement.node), key=levels.__getitem__, default="") if statement else ""
    )
    if checks:
        check = checks[-1]
        values = objects.locals_of(check.frame)
        left, right = (values.get(each) for each in (*check.frame.f_code.co_varnames, "", "")[1:3])
        return Operands(left, right, check.site.code_name in _EQUALITY_CHECKS, name)
    if not (comparison and statement and entries[0].site.is_explained_assert):
        return None
    test = statement.node.test
    if type(test) is not ast.Compare:  # else pytest explained it last, and the ids are still good
        return None
    # pytest keeps each operand that is not a name in a temporary.
    scope = Scope(entries[0].frame)
    named = [scope.look_up(read) for read in statement.reads if not read.base]
    held = {id(value): value for value in [*scope.locals.values(), *named]}
    if comparison.left_id not in held or comparison.right_id not in held:
        return None
    return Operands(
        held[comparison.left_id], held[comparison.right_id], comparison.operator == "==", name
    )


def _keywords_of_calls(values: Mapping[Any, Any]) -> Operands | None:
    """A mock keeps the two calls that it compared as tuples that end in their keywords."""
    calls = [values.get(name) for name in ("actual", "expected")]
    if not all(objects.name_of(type(call)) == "_Call" for call in calls):
        return None
    actual, expected = (tuple.__getitem__(cast(Any, call), -1) for call in calls)
    return Operands(actual, expected, is_equality=True)
