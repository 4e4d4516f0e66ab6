"""Walk a traceback or a stack."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from types import FrameType, TracebackType
from typing import Any

from pytest_richtrace.capture import marks
from pytest_richtrace.capture.sites import Site, runner_codes, site_of, site_of_link
from pytest_richtrace.model import limits
from pytest_richtrace.model.outline import fold_recursion
from pytest_richtrace.model.records import Gap

# A frame as it was at one moment, with its marks. Lists of them run innermost first.
Entry = tuple[Site, FrameType, tuple[str, ...]]
Opened = tuple[Site, FrameType, dict[str, Any]]  # with its variables

_place = attrgetter("tb_lasti", "tb_frame.f_code")


def walk(link: TracebackType | None, *, from_runner: bool = True) -> list[TracebackType]:
    """Return a traceback's links, outermost first; pytest's own at its start only if asked for."""
    if not from_runner:
        while link and id(link.tb_frame.f_code) in runner_codes and (inner := link.tb_next):
            link = inner
    links = []
    while link is not None:
        links.append(link)
        link = link.tb_next
    return links


def from_traceback(error: BaseException, links: Sequence[TracebackType]) -> list[Entry]:
    if marks.may_be_on(error):
        return [
            (site_of_link(each), each.tb_frame, marks.on_entry(error, each)) for each in links[::-1]
        ]
    return [(site_of_link(each), each.tb_frame, ()) for each in links[::-1]]


def folded_traceback(error: BaseException, links: Sequence[TracebackType]) -> Sequence[Entry | Gap]:
    """Return the entries of a traceback. A very deep one is folded first, which is much quicker."""
    if len(links) <= limits.FRAMES:
        return from_traceback(error, links)
    links = links[::-1]
    return [
        each if type(each) is Gap else from_traceback(error, [each])[0]
        for each in fold_recursion(links, list(map(_place, links)))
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
