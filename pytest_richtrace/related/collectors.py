"""Each of these finds exceptions in one way."""

import ast
import gc
import logging
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple, cast

from pytest_richtrace.capture import remote_traceback
from pytest_richtrace.fallback import is_runner
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Error
from pytest_richtrace.model.settings import RunningTest
from pytest_richtrace.pristine import real
from pytest_richtrace.related.printed import find_tracebacks
from pytest_richtrace.safe import objects
from pytest_richtrace.source import site_of_link
from pytest_richtrace.stack import Entry, loops_in

# Where results, futures and `ExceptionInfo` keep one.
_HOLDING = (
    "exception",
    "_exception",
    "_excinfo",
    "_result",
    "_value",
    "result",
    "error",
    "exc_info",
)
_ROUTINE = ("SystemExit", "StopIteration", "GeneratorExit", "CancelledError")
_HELD_VALUES = 300


class Sighting(NamedTuple):
    kind: str
    source: str
    found: BaseException | Error  # the latter was read from text


def in_threads(raised: Iterable[tuple[object, BaseException]]) -> Iterator[Sighting]:
    for thread, error in raised:
        yield Sighting("thread", objects.thread_name(objects.stored(thread), "<unknown>"), error)


def in_log(records: Iterable[object], test: RunningTest) -> Iterator[Sighting]:
    """pytest keeps the records anyway, so passing tests pay nothing for this."""
    for record in records:
        state = objects.stored(record)
        info, arguments = state.get("exc_info"), state.get("args")
        given: list[Any] = [
            *(info[1:2] if type(info) is tuple else ()),
            state.get("msg"),
            *(arguments if type(arguments) is tuple else ()),
        ]
        for error in filter(_was_raised, given):
            if not _was_expected(error, test):
                level = state.get("levelno")
                kind = "noted" if type(level) is int and level < logging.ERROR else "logged"
                yield Sighting(kind, objects.as_text(state.get("name")), error)


def _was_expected(error: BaseException, test: RunningTest) -> bool:
    """Tell whether it went on to a `raises` block of the test."""
    catcher = site_of_link(objects.traceback_of(error))
    if is_runner(catcher.owner.module.name):
        return True
    statement = catcher.statement if catcher.code_id in test.kinds else None
    return bool(
        statement and any("raises" in ast.dump(block.item).lower() for block in statement.blocks)
    )


def held_by(name: str, start: object) -> Iterator[Sighting]:
    pending = [(start, 0)]
    for value, depth in islice(pending, _HELD_VALUES):
        cls = type(value)
        if _was_raised(value):
            yield Sighting("held", name, cast(BaseException, value))
        elif depth < 3 and not (depth and cls is dict):  # rows of data hold none
            pending += [
                (inner, depth + 1)
                for inner in _inside(value)
                if id(type(inner)) not in objects.SCALARS
            ]


def _inside(value: Any) -> Iterable[object]:
    cls = type(value)
    if cls is list or cls is tuple or cls is set or cls is dict:
        return list(islice(value.values() if cls is dict else value, limits.SEARCH_ITEMS))
    if objects.package_of(cls) == "_asyncio":
        return [value._exception, value._result]
    return map(objects.stored(value).get, _HOLDING)


def _was_raised(value: Any) -> bool:
    cls = type(value)
    return (
        issubclass(cls, BaseException)
        and objects.name_of(cls) not in _ROUTINE
        and objects.traceback_of(value) is not None
    )


def in_forgotten_tasks(entries: list[Entry]) -> Iterator[Sighting]:
    """Yield what nobody asked of the tasks in the test's loops and variables."""
    asyncio: Any = sys.modules.get("asyncio")
    if asyncio is None:
        return
    own = [entry.frame for entry in entries if entry.site.origin == "project"]
    held = [value for frame in own[-3:] for value in objects.locals_of(frame).values()]
    candidates: list[Any] = [
        *held,
        *(
            inner
            for value in held
            if type(value) is list or type(value) is set
            for inner in _inside(value)
        ),
    ]
    loops = loops_in(
        entry.frame for entry in entries if entry.site.owner.module.name in _LOOP_MODULES
    )
    if loops:
        # All tasks are listed up to Python 3.13; from 3.14 only pending ones are.
        listed = vars(asyncio.tasks).get(
            "_all_tasks" if real.version < (3, 12) else "_scheduled_tasks"
        )
        tasks = list(listed) if real.version < (3, 14) else gc.get_referrers(*loops)
        candidates += [
            task for task in tasks if type(task) is asyncio.Task and task.get_loop() in loops
        ]
    for task in [
        each
        for each in candidates
        if objects.package_of(type(each)) == "_asyncio" and hasattr(each, "get_name")
    ]:
        # Asking stops asyncio from logging it during some later test.
        if task._log_traceback and _was_raised(error := task.exception()):
            yield Sighting("task", task.get_name(), error)


_LOOP_MODULES = ("asyncio.base_events", "asyncio.runners")


def behind(error: BaseException, entries: list[Entry]) -> Iterator[Sighting]:
    """Yield what an exception stands for: one in a pool's worker, or one that `raises` rejected."""
    if (text := remote_traceback(error)) and (found := find_tracebacks(text.strip('\n"'))):
        yield Sighting("process", "", found[-1].exception)
    context = objects.field(BaseException, "__context__")(error)
    if entries and entries[0].site.origin == "runner" and _was_raised(context):
        yield Sighting("held", "pytest.raises", context)


def printed_by(name: str, text: str) -> Iterator[Sighting]:
    for printed in find_tracebacks(text[-limits.PRINTED_TEXT :]):
        yield Sighting("printed", name, printed.exception)
