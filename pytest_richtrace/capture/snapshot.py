"""Record every thread and pending task as they stand."""

import sys
import threading
from types import FrameType, FunctionType, MethodType
from typing import Any, NamedTuple

from pytest_richtrace.capture.recorder import Recorder
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Thread, Trace
from pytest_richtrace.safe import objects
from pytest_richtrace.stack import (
    Entry,
    Locks,
    deadlocks,
    locks_of,
    running,
    stack_entries,
    stack_points,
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
    recorder: Recorder, test_thread: int, interrupted: FrameType | None = None
) -> Trace:
    """Return all threads and tasks, not yet masked.

    With `interrupted`, the test's thread stands at that frame and is about to get a report of its
    own, so only its locks are considered.
    """
    tops = sys._current_frames()
    if interrupted:
        tops[test_thread] = interrupted
    known = {thread.ident: objects.stored(thread) for thread in threading.enumerate()}
    points = {ident: stack_points(top) for ident, top in tops.items()}
    threads = {}
    for ident in sorted(points, key=lambda ident: (ident != test_thread, _name(known, ident))):
        entries = stack_entries(points[ident])
        if ident == test_thread or not _is_machinery(known.get(ident, {}), entries):
            threads[ident] = _Stack(
                "thread", _name(known, ident), entries, locks_of(ident, entries)
            )

    # What we read of a thread that has moved meanwhile may never have been true all at once.
    later = sys._current_frames()
    for ident, stack in threads.items():
        frame, lasti = points[ident][0]
        stopped = frame is interrupted or (later.get(ident) is frame and frame.f_lasti == lasti)
        if not stopped:
            threads[ident] = stack._replace(locks=_NO_LOCKS)
    cycles = tuple(deadlocks([(each.name, each.locks) for each in threads.values()]))

    if interrupted:
        with recorder.guard.running_nothing():
            recorder.choose(threads.pop(test_thread).entries)
    tasks = [
        _Stack("task", task.get_name()[:200], stack_entries(found))
        for task in running.pending_tasks(list(points.values()))
        if (found := running.task_points(task))
    ]
    groups: dict[object, list[_Stack]] = {}
    for stack in [*threads.values(), *sorted(tasks, key=lambda task: (len(task.name), task.name))]:
        places = tuple((entry.site, entry.marks) for entry in stack.entries)
        key = stack.kind, places, tuple(stack.locks.holds), stack.locks.waits_for
        groups.setdefault(key, []).append(stack)
    alike = list(groups.values())
    with recorder.guard.running_nothing():
        records = tuple(_record(recorder, group) for group in alike[: limits.THREADS])
    return Trace(
        recorder.settings.root,
        threads=records,
        more_threads=sum(map(len, alike[limits.THREADS :])),
        deadlocks=cycles,
    )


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
