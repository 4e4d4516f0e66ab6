"""Record every thread and pending task as they stand."""

import sys
import threading
from collections.abc import Mapping, Sequence
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from pytest_richtrace.capture.recorder import Recorder
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Thread, Trace
from pytest_richtrace.safe import objects
from pytest_richtrace.stack import (
    Entry,
    Locks,
    Point,
    deadlocks,
    locks_of,
    pending_tasks,
    replaced_names,
    running,
    stack_entries,
    stack_points,
    without_disputes,
)

_MACHINERY = ("_pytest", "pytest_", "execnet", "xdist")
_NAMES_KEPT = 3
_NO_LOCKS = Locks({}, None)


class _Stack(NamedTuple):
    kind: str
    name: str
    entries: list[Entry]
    locks: Locks = _NO_LOCKS


def record_threads(
    recorder: Recorder,
    test_thread: int,
    before: Mapping[int, tuple[int, int]],
    interrupted: Sequence[Point] = (),
) -> Trace:
    """Return all threads and tasks, not yet masked. `before` is where they stood as the test began.

    With `interrupted`, the test's thread stands at those points and gets a report of its own, so
    only its locks are considered.
    """
    points = {ident: stack_points(top) for ident, top in sys._current_frames().items()}
    if interrupted:
        points[test_thread] = list(interrupted)
    threads = _with_locks(
        _threads(points, test_thread), points, test_thread if interrupted else None
    )
    # A cycle none of whose threads has moved during this test is not this test's.
    stirred = {
        ident
        for ident in threads
        if before.get(ident) != (id(points[ident][0][0]), points[ident][0][1])
    }
    old = deadlocks(
        [(each.name, each.locks) for ident, each in threads.items() if ident not in stirred]
    )
    cycles = [
        each
        for each in deadlocks([(each.name, each.locks) for each in threads.values()])
        if each not in old
    ]

    tasks = [
        _Stack("task", task.get_name()[:200], stack_entries(found))
        for task in pending_tasks({frame for stack in points.values() for frame, _ in stack})
        if (found := running.task_points(task))
    ]
    with recorder.guard.running_nothing():
        if interrupted:
            recorder.choose(threads.pop(test_thread).entries)
        groups: dict[object, list[_Stack]] = {}
        for stack in [
            *threads.values(),
            *sorted(tasks, key=lambda task: (len(task.name), task.name)),
        ]:
            places = tuple((entry.site, entry.marks) for entry in stack.entries)
            groups.setdefault(
                (stack.kind, places, tuple(stack.locks.holds), stack.locks.waits_for), []
            ).append(stack)
        alike = list(groups.values())
        return Trace(
            recorder.settings.root,
            threads=tuple(_record(recorder, group) for group in alike[: limits.THREADS]),
            more_threads=sum(map(len, alike[limits.THREADS :])),
            deadlocks=tuple(cycles),
        )


def _threads(points: dict[int, list[Point]], test_thread: int) -> dict[int, _Stack]:
    known = {thread.ident: objects.stored(thread) for thread in threading.enumerate()}
    threads = {}
    for ident in sorted(points, key=lambda ident: (ident != test_thread, _name(known, ident))):
        entries = stack_entries(points[ident])
        if ident == test_thread or not _is_machinery(known.get(ident, {}), entries):
            threads[ident] = _Stack("thread", _name(known, ident), entries)
    return threads


def _with_locks(
    threads: dict[int, _Stack], points: dict[int, list[Point]], stopped: int | None
) -> dict[int, _Stack]:
    entries = [entry for stack in threads.values() for entry in stack.entries]
    in_blocks = any(
        entry.site.origin == "project" and entry.site.statement and entry.site.statement.blocks
        for entry in entries
    )
    replaced = replaced_names(entries) if in_blocks else set()
    found = {ident: locks_of(ident, stack.entries, replaced) for ident, stack in threads.items()}
    # What we read of a thread that has moved meanwhile may never have been true all at once.
    later = sys._current_frames()
    for ident in found:
        frame, lasti = points[ident][0]
        if ident != stopped and (later.get(ident) is not frame or frame.f_lasti != lasti):
            found[ident] = _NO_LOCKS
    settled = zip(threads.items(), without_disputes(list(found.values())), strict=True)
    return {ident: stack._replace(locks=locks) for (ident, stack), locks in settled}


def _record(recorder: Recorder, group: list[_Stack]) -> Thread:
    kind, _, entries, locks = group[0]
    names = tuple(stack.name for stack in group[:_NAMES_KEPT])
    return Thread(
        kind,
        names,
        len(group),
        recorder.stack(entries, focus=True),
        holds=tuple(locks.holds.values()),
        waits_for=locks.waits_for and locks.waits_for[1],
    )


def _name(known: dict[Any, dict[str, Any]], ident: int) -> str:
    return objects.thread_name(known.get(ident, {}), f"<{ident}>")


def _is_machinery(thread: dict[str, Any], entries: list[Entry]) -> bool:
    """Tell whether pytest, a plugin or we ourselves started this thread, for our own purposes."""
    if any(entry.site.origin == "project" for entry in entries):
        return False
    target = thread.get("_target") or thread.get("function")  # the latter is a Timer's
    if type(target) is FunctionType or type(target) is MethodType:
        module = getattr(target, "__module__", None)
    else:
        module = entries[-1].site.owner.module.name
    return type(module) is str and module.startswith(_MACHINERY)
