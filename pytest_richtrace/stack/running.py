"""Find where threads and asyncio tasks stand, while they run on."""

import gc
import sys
import threading
from collections.abc import Iterable
from types import AsyncGeneratorType, CoroutineType, FrameType, GeneratorType
from typing import Any

from pytest_richtrace.model import limits
from pytest_richtrace.safe import objects
from pytest_richtrace.stack.entries import Point, stack_points

Points = list[Point]

# The attributes that hold the frame, and what it awaits.
_AWAITERS = {
    id(CoroutineType): ("cr_frame", "cr_await"),
    id(GeneratorType): ("gi_frame", "gi_yieldfrom"),
    id(AsyncGeneratorType): ("ag_frame", "ag_await"),
}
# These forward to a coroutine or generator that they do not expose.
_FORWARDERS = (
    "async_generator_asend",
    "async_generator_athrow",
    "coroutine_wrapper",
    "anext_awaitable",
)


def thread_points(thread: threading.Thread) -> Points | None:
    frame = sys._current_frames().get(thread.ident or 0)
    # A finished thread's id may have passed to a new one.
    return stack_points(frame) if frame and thread.is_alive() else None


def awaited_points(task: Any) -> Points | None:
    """Return the task's whole `await` chain, on into any task that it awaits."""
    points, seen = task_points(task), {id(task)}
    while points and hasattr(task := getattr(task, "_fut_waiter", None), "get_coro"):
        if id(task) in seen:
            break
        seen.add(id(task))
        points[:0] = task_points(task) or ()
    return points


def task_points(task: Any) -> Points | None:
    """Return the task's own `await` chain, innermost first."""
    points: Points = []
    link = None if task.done() else task.get_coro()
    while link is not None and len(points) < limits.CACHE_ENTRIES:
        if attributes := _AWAITERS.get(id(type(link))):
            frame, link = (getattr(link, name) for name in attributes)
            if frame is not None:
                points.append((frame, frame.f_lasti))
        elif objects.name_of(type(link)) in _FORWARDERS:
            link = next(iter(gc.get_referents(link)), None)
        else:
            break
    if not points:
        return None
    # A task that is running awaits nothing: its inner frames are on its thread's stack.
    if points[0][0].f_back is not None:
        for top in sys._current_frames().values():
            stack = stack_points(top)
            for depth, (frame, _) in enumerate(stack):
                if frame is points[0][0]:
                    return stack[: depth + 1]
    return points[::-1]


def pending_tasks(frames: Iterable[FrameType]) -> list[Any]:
    """Return the unfinished tasks of the event loops that these frames hold."""
    return [task for loop in loops_in(frames) for task in sys.modules["asyncio"].all_tasks(loop)]


def loops_in(frames: Iterable[FrameType]) -> list[Any]:
    asyncio = sys.modules.get("asyncio")  # importing it would cost 25 ms
    if asyncio is None:
        return []
    loops = {id(loop): loop for loop in _running_loops(asyncio)} if objects.has_no_gil() else {}
    for frame in frames:
        for value in list(objects.locals_of(frame).values()):
            # A runner, such as uvloop's, may be all that shows of its loop.
            loop = objects.stored(value).get("_loop") if type(value) is asyncio.Runner else value
            if (
                issubclass(type(loop), asyncio.BaseEventLoop)
                or objects.package_of(type(loop)) == "uvloop"
            ):
                loops[id(loop)] = loop
    return list(loops.values())


def _running_loops(asyncio: Any) -> list[Any]:
    """Find them by their classes, where the variables of other threads cannot be read."""
    classes = [asyncio.BaseEventLoop]
    for cls in classes:
        classes += type.__subclasses__(cls)
    loops = [each for each in gc.get_referrers(*classes) if issubclass(type(each), classes[0])]
    return [loop for loop in loops if objects.stored(loop).get("_thread_id") is not None]
