"""Walk a traceback or a stack, and choose the frames that a report is about."""

from collections.abc import Callable, Container, Iterable, Sequence
from types import FrameType, TracebackType

from pytest_richtrace.capture import marks, objects
from pytest_richtrace.capture.guard import Guard
from pytest_richtrace.capture.objects import MISSING
from pytest_richtrace.capture.sites import HIDE, Site, site_of, site_of_entry

# A frame as it was at one moment, with its marks. Lists of them run innermost first.
Entry = tuple[Site, FrameType, tuple[str, ...]]

_SHALLOW = 100


def walk(entry: TracebackType | None) -> list[TracebackType]:
    links = []
    while entry is not None:
        links.append(entry)
        entry = entry.tb_next
    return links


def from_traceback(error: BaseException, links: Sequence[TracebackType]) -> list[Entry]:
    marked = marks.passed or marks.active
    return [
        (site_of_entry(link), link.tb_frame, marks.on_entry(error, link) if marked else ())
        for link in reversed(links)
    ]


def from_stack(points: Iterable[tuple[FrameType, int]]) -> list[Entry]:
    texts = marks.in_force()
    return [(site_of(frame, lasti), frame, texts.get(id(frame), ())) for frame, lasti in points]


def stack_points(frame: FrameType | None) -> list[tuple[FrameType, int]]:
    points = []
    while frame is not None:
        points.append((frame, frame.f_lasti))
        frame = frame.f_back
    return points


def visible(
    entries: list[Entry], starts: Container[int], guard: Guard, hide_argument: Callable[[], object]
) -> list[Entry]:
    """Drop pytest's frames, hidden ones, and all that led up to the test or the project.

    `starts` holds the ids of the code of the test and its fixtures.
    """
    users = [entry for entry in entries if entry[0].record.origin != "runner"]
    outermost = None
    for index in range(len(users) - 1, -1, -1):
        site = users[index][0]
        if id(site.owner.code) in starts:
            outermost = index
            break
        if outermost is None and site.record.origin == "project":
            outermost = index
    if outermost is not None:
        del users[outermost + 1 :]
    # A flag put straight into `locals()` leaves no trace in the code, and is slow to look for.
    thorough = len(users) <= _SHALLOW
    shown = [
        entry
        for entry in users
        if not _is_hidden(entry[1], thorough or entry[0].owner.may_hide, guard, hide_argument)
    ]
    return shown or users[-1:] or entries[:1]


def _is_hidden(
    frame: FrameType, in_locals: bool, guard: Guard, hide_argument: Callable[[], object]
) -> bool:
    flag = objects.locals_of(frame).get(HIDE, MISSING) if in_locals else MISSING
    if flag is MISSING:
        scope = frame.f_globals
        if dict.get(scope, "__unittest") is True:
            return True
        flag = dict.get(scope, HIDE, False)
    if id(type(flag)) in objects.SCALARS:
        return bool(flag)
    return (
        guard.call(lambda hide: bool(hide(hide_argument()) if callable(hide) else hide), flag)
        is True
    )
