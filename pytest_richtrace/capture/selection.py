"""Choose the frames that a report is about."""

from collections.abc import Callable, Container, Sequence
from typing import Any

from pytest_richtrace.capture import objects
from pytest_richtrace.capture.entries import Entry
from pytest_richtrace.capture.guard import Guard
from pytest_richtrace.capture.objects import MISSING
from pytest_richtrace.capture.search import Search
from pytest_richtrace.model.records import Gap

HIDE = "__tracebackhide__"


def select(
    every: Sequence[Entry | Gap],
    starts: Container[int],
    guard: Guard,
    hide_argument: Callable[[], object],
    search: Search,
) -> list[Entry | Gap]:
    """Drop pytest's frames, hidden ones, and all that led up to the test or the project.

    `starts` holds the ids of the code of the test and its fixtures. Hidden frames are still
    searched for secrets.
    """
    shown: list[Entry | Gap] = []
    sizes = []  # of `shown`, before each entry
    end = project_end = outermost = None
    for entry in every:
        sizes.append(len(shown))
        if isinstance(entry, Gap):
            if period := len(shown) - sizes[-1 - entry.period]:
                shown.append(Gap(entry.omitted // entry.period * period, entry.reason, period))
            continue
        site, frame, _ = entry
        origin = site.record.origin
        if origin == "runner":
            continue
        scope, module = objects.locals_of(frame), frame.f_globals
        search.add_frame(site, scope, module, origin)
        flag = scope.get(HIDE, MISSING)
        if flag is MISSING:
            flag = dict.get(module, HIDE, False)
        if (flag is False or not _hides(flag, guard, hide_argument)) and not dict.__contains__(
            module, "__unittest"
        ):
            shown.append(entry)
        if id(frame.f_code) in starts:
            end, outermost = len(shown), entry
        elif end is None and (origin == "project" or project_end is None):
            outermost = entry
            if origin == "project":
                project_end = len(shown)
    shown = shown[: project_end if end is None else end]
    if shown:
        return shown
    if outermost:
        return [outermost]
    # pytest's own frame is worth showing only if pytest raised the exception.
    return [
        each for each in every[:1] if not isinstance(each, Gap) and each[0].record.event == "raise"
    ]


def _hides(flag: Any, guard: Guard, hide_argument: Callable[[], object]) -> bool:
    if id(type(flag)) in objects.SCALARS:
        return bool(flag)
    return guard.call(lambda it: bool(it(hide_argument()) if callable(it) else it), flag) is True
