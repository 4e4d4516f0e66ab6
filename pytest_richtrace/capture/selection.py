"""Choose the frames that a report is about."""

from collections.abc import Callable, Container, Sequence
from typing import Any

from pytest_richtrace.capture import objects
from pytest_richtrace.capture.entries import Entry, Opened
from pytest_richtrace.capture.guard import Guard
from pytest_richtrace.model.records import Gap

HIDE = "__tracebackhide__"
_UNITTEST_HIDE = "__unittest"


def select(
    every: Sequence[Entry | Gap],
    starts: Container[int],
    guard: Guard,
    hide_argument: Callable[[], object],
) -> tuple[list[Entry | Gap], list[Opened]]:
    """Drop pytest's frames, hidden ones, and all that led up to the test or the project.

    `starts` holds the ids of the code of the test and its fixtures. Also returns every frame that
    had to be opened for this, which is all but pytest's.
    """
    shown: list[Entry | Gap] = []
    opened = []
    end = project_end = outermost = None
    for index, entry in enumerate(every):
        if type(entry) is Gap:
            cycle = set(map(id, every[index - entry.period : index]))
            if period := len(cycle.intersection(map(id, shown[-entry.period :]))):
                shown.append(Gap(entry.omitted // entry.period * period, entry.reason, period))
            continue
        site, frame, _ = entry
        origin = site.origin
        if origin == "runner":
            continue
        scope, module = objects.locals_of(frame), frame.f_globals
        opened.append((site, frame, scope))
        if type(module) is not dict:
            module = objects.as_dict(module)
        has_flag = HIDE in scope or HIDE in module
        if _UNITTEST_HIDE not in module and not (
            has_flag and _hides(scope.get(HIDE, module.get(HIDE)), guard, hide_argument)
        ):
            shown.append(entry)
        if site.code_id in starts:
            end, outermost = len(shown), entry
        elif end is None and (origin == "project" or project_end is None):
            outermost = entry
            if origin == "project":
                project_end = len(shown)
    return shown[: project_end if end is None else end] or _at_least(every, outermost), opened


def _at_least(every: Sequence[Entry | Gap], outermost: Entry | None) -> list[Entry | Gap]:
    if outermost:
        return [outermost]
    # pytest's own frame is worth showing only if pytest raised the exception.
    return [each for each in every[:1] if not isinstance(each, Gap) and each[0].event == "raise"]


def _hides(flag: Any, guard: Guard, hide_argument: Callable[[], object]) -> bool:
    if id(type(flag)) in objects.SCALARS:
        return bool(flag)
    return guard.call(lambda it: bool(it(hide_argument()) if callable(it) else it), flag) is True
