"""What an instruction was doing, and where in the source."""

import dis
from functools import cache
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE
from itertools import islice
from opcode import opmap, opname
from types import CodeType
from typing import NamedTuple

from pytest_richtrace.model.records import Span

_CACHE = opmap["CACHE"]
# By the start of an instruction's name, which has outlasted its variants.
_EVENTS = {
    "CALL_INTRINSIC": "operation",
    "CALL": "call",
    "PRECALL": "call",
    "RAISE": "raise",
    "RERAISE": "re-raise",
    "SEND": "await",
    "GET_AWAITABLE": "await",
    "CLEANUP_THROW": "await",
    "JUMP_BACKWARD_NO_INTERRUPT": "await",
    "YIELD": "await",
    "RESUME": "await",
    "IMPORT": "import",
    "BEFORE": "with",
    "LOAD_SPECIAL": "with",
    "WITH": "with-exit",
    "FOR_ITER": "iterate",
    "GET_ITER": "iterate",
    "UNPACK": "unpack",
}


class Instruction(NamedTuple):
    name: str = ""
    event: str | None = None
    lineno: int | None = None
    span: Span | None = None


def instruction_at(code: CodeType, lasti: int) -> Instruction:
    bytecode = code.co_code
    if not 0 <= lasti < len(bytecode):
        return Instruction()
    lasti = _skip_caches(bytecode, lasti)
    earlier = _skip_caches(bytecode, max(lasti - 2, 0))
    if opname[bytecode[earlier]] == "PRECALL":  # on 3.11, either of the two may make the call
        earlier = _skip_caches(bytecode, earlier - 2)
    before, *rest = islice(code.co_positions(), earlier // 2, lasti // 2 + 1)
    position = rest[-1] if rest else before
    name, previous = opname[bytecode[lasti]], opname[bytecode[earlier]]

    event = _event(name)
    if name == "CALL" and previous == "LOAD_SPECIAL":
        event = "with"
    elif name in ("CALL", "PRECALL") and previous.startswith("LOAD_CO") and before == position:
        event = "with-exit"  # `__exit__(None, None, None)`, which no expression of the source calls
    elif name == "RESUME" and not previous.startswith("YIELD"):
        event = "operation"  # the function is only starting
    elif event == "await" and not code.co_flags & CO_COROUTINE:
        sends = "SEND" in (name, previous) or name == "CLEANUP_THROW"
        event = "await" if sends and code.co_flags & CO_ASYNC_GENERATOR else "yield"

    line, end_line, column, end_column = position
    if not line or end_line is None or column is None or end_column is None:
        return Instruction(name, event, line or None)
    return Instruction(name, event, line, Span(line, column, end_line, end_column))


@cache
def _event(name: str) -> str:
    return next((event for start, event in _EVENTS.items() if name.startswith(start)), "operation")


def _skip_caches(bytecode: bytes, offset: int) -> int:
    """A frame that is waiting in a call may point into the call's inline cache."""
    while offset and bytecode[offset] == _CACHE:
        offset -= 2
    return offset


def has_handler(code: CodeType, lasti: int) -> bool:
    """Tell whether a `try` or a `with` may surround this instruction."""
    if not code.co_exceptiontable:
        return False
    entries = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    return any(entry.start <= lasti < entry.end for entry in entries)


def operations(code: CodeType) -> set[str]:
    return {opname[operation] for operation in set(code.co_code[::2])}


def writes_anything(code: CodeType) -> bool:
    """Tell whether the code itself assigns or deletes more than its own variables."""
    return any(
        name.startswith(("STORE_", "DELETE_")) and "FAST" not in name for name in operations(code)
    )


def twins_before(code: CodeType, lasti: int) -> int:
    """Count the earlier instructions of the same kind and position."""
    units = list(zip(code.co_code[: lasti + 1 : 2], code.co_positions(), strict=False))
    return units.count(units[-1]) - 1
