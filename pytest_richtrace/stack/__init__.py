"""Walk tracebacks, stacks, threads and tasks."""

from pytest_richtrace.stack import marks, running
from pytest_richtrace.stack.aftermath import Aftermath, AtTheRaise
from pytest_richtrace.stack.entries import (
    Entry,
    Point,
    entry_of,
    links_from,
    past_runner,
    stack_entries,
    stack_points,
    traceback_entries,
    without_gaps,
)
from pytest_richtrace.stack.folding import fold_recursion, keep_ends
from pytest_richtrace.stack.locks import (
    Locks,
    deadlocks,
    locks_of,
    replaced_names,
    without_disputes,
)
from pytest_richtrace.stack.marks import trace_mark
from pytest_richtrace.stack.running import loops_in, pending_tasks
from pytest_richtrace.stack.selection import HIDE, select

__all__ = [
    "HIDE",
    "Aftermath",
    "AtTheRaise",
    "Entry",
    "Locks",
    "Point",
    "deadlocks",
    "entry_of",
    "fold_recursion",
    "keep_ends",
    "links_from",
    "locks_of",
    "loops_in",
    "marks",
    "past_runner",
    "pending_tasks",
    "replaced_names",
    "running",
    "select",
    "stack_entries",
    "stack_points",
    "trace_mark",
    "traceback_entries",
    "without_disputes",
    "without_gaps",
]
