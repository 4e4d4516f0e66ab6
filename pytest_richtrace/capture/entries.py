"""Walk a traceback or a stack."""

from collections.abc import Iterable, Sequence
from types import CodeType, FrameType, TracebackType
from typing import Any

from pytest_richtrace.capture import files, marks
from pytest_richtrace.capture.sites import Site, site_of, site_of_link
from pytest_richtrace.model import limits
from pytest_richtrace.model.outline import fold_recursion
from pytest_richtrace.model.records import Gap

# A frame as it was at one moment, with its marks. Lists of them run innermost first.
Entry = tuple[Site, FrameType, tuple[str, ...]]
Opened = tuple[Site, FrameType, dict[str, Any]]  # with its variables

_runner_codes: dict[int, CodeType] = {}


def past_runner(link: TracebackType | None) -> TracebackType | None:
    """Skip the links of pytest's own with which a traceback starts, but not its last one."""
    while link and (inner := link.tb_next):
        if id(link.tb_frame.f_code) not in _runner_codes:
            if not files.is_runner(dict.get(link.tb_frame.f_globals, "__name__")):
                break
            _runner_codes[id(link.tb_frame.f_code)] = link.tb_frame.f_code
        link = inner
    return link


def walk(link: TracebackType | None) -> list[TracebackType]:
    """Return a traceback's links, outermost first."""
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
    # The instruction's address, near enough: a code object contains its bytecode.
    places = [id(link.tb_frame.f_code) + link.tb_lasti for link in links]
    return [
        each if type(each) is Gap else from_traceback(error, [each])[0]
        for each in fold_recursion(links, places)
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
