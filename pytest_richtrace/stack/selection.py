"""Choose the frames that a report is about."""

from collections.abc import Callable, Container, Sequence
from types import FrameType

from pytest_richtrace.model.records import Gap
from pytest_richtrace.safe import Guard, objects
from pytest_richtrace.stack.entries import Entry, without_gaps

HIDE = "__tracebackhide__"
_UNITTEST_HIDE = "__unittest"


def select(
    whole: Sequence[Entry | Gap],
    starts: Container[int],
    guard: Guard,
    hide_argument: Callable[[], object],
) -> list[Entry | Gap]:
    """Drop pytest's frames, hidden ones, and all that led up to the test or the project.

    `starts` holds the ids of the code of the test and its fixtures.
    """
    shown: list[Entry | Gap] = []
    end = project_end = outermost = None
    for index, entry in enumerate(whole):
        if isinstance(entry, Gap):
            cycle = set(map(id, whole[index - entry.period : index]))
            if period := len(cycle.intersection(map(id, shown[-entry.period :]))):
                shown.append(Gap(entry.omitted // entry.period * period, entry.reason, period))
            continue
        origin = entry.site.origin
        if origin == "runner":
            continue
        if not _is_hidden(entry.frame, guard, hide_argument):
            shown.append(entry)
        if entry.site.code_id in starts:
            end, outermost = len(shown), entry
        elif end is None and (origin == "project" or project_end is None):
            outermost = entry
            if origin == "project":
                project_end = len(shown)
    return shown[: project_end if end is None else end] or _at_least(whole, outermost)


def _at_least(whole: Sequence[Entry | Gap], outermost: Entry | None) -> list[Entry | Gap]:
    if outermost:
        return [outermost]
    # pytest's own frame is worth showing only if pytest raised the exception.
    return [each for each in without_gaps(whole[:1]) if each.site.event == "raise"]


def _is_hidden(frame: FrameType, guard: Guard, hide_argument: Callable[[], object]) -> bool:
    module = objects.as_dict(frame.f_globals)
    flag = _UNITTEST_HIDE in module or objects.locals_of(frame).get(HIDE, module.get(HIDE))
    if id(type(flag)) in objects.SCALARS:
        return bool(flag)
    return guard.call(lambda it: bool(it(hide_argument()) if callable(it) else it), flag) is True
