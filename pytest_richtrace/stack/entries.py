"""Walk a traceback or a stack. Lists of entries run innermost first."""

import sys
from collections.abc import Iterable, Sequence
from itertools import pairwise
from types import FrameType, TracebackType
from typing import NamedTuple

from pytest_richtrace.fallback import is_runner
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Gap
from pytest_richtrace.safe import objects
from pytest_richtrace.source import Site, site_of, site_of_link
from pytest_richtrace.stack import marks
from pytest_richtrace.stack.folding import fold_recursion

Point = tuple[FrameType, int]  # a frame and its instruction offset: all that capturing it costs


class Entry(NamedTuple):
    """A frame as it was at one moment."""

    site: Site
    frame: FrameType
    marks: tuple[str, ...] = ()


def past_runner(link: TracebackType | None) -> TracebackType | None:
    """Skip the links of pytest's own with which a traceback starts, but not its last one."""
    while link and link.tb_next and is_runner(dict.get(link.tb_frame.f_globals, "__name__")):
        link = link.tb_next
    return link


def links_from(link: TracebackType | None, most: int = -1) -> list[TracebackType]:
    """Return a traceback's links, outermost first."""
    links: list[TracebackType] = []
    while link is not None and len(links) != most:
        links.append(link)
        link = link.tb_next
    return links


def entry_of(error: BaseException, link: TracebackType) -> Entry:
    return Entry(site_of_link(link), link.tb_frame, marks.on_entry(error, link))


def traceback_entries(
    error: BaseException, links: Sequence[TracebackType] | None = None
) -> list[Entry | Gap]:
    """Return the entries of a traceback. A very deep one is folded first, which is much quicker."""
    inner_first = _of_this_test(
        links_from(objects.traceback_of(error)) if links is None else links
    )[::-1]
    steps: Sequence[TracebackType | Gap] = inner_first
    if len(steps) > limits.FRAMES:
        steps = fold_recursion(
            inner_first, [(id(link.tb_frame.f_code), link.tb_lasti) for link in inner_first]
        )
    return [step if isinstance(step, Gap) else entry_of(error, step) for step in steps]


def _of_this_test(links: Sequence[TracebackType]) -> Sequence[TracebackType]:
    """An exception that is raised again keeps its old traceback, even one from an earlier test."""
    for index, (outer, inner) in enumerate(pairwise(links), 1):
        if inner.tb_frame.f_back is not outer.tb_frame and site_of_link(outer).origin != "runner":
            earlier = _test_run(inner.tb_frame)
            if earlier is not None and _test_run(sys._getframe()) not in (None, earlier):
                return links[:index]
    return links


def _test_run(frame: FrameType | None) -> FrameType | None:
    """Return the frame in which pytest ran the test that this frame belongs to."""
    while frame and frame.f_code.co_name != "runtestprotocol":
        frame = frame.f_back
    return frame


def stack_entries(points: Iterable[Point]) -> list[Entry]:
    texts = marks.in_force()
    return [
        Entry(site_of(frame, lasti), frame, texts.get(id(frame), ())) for frame, lasti in points
    ]


def stack_points(frame: FrameType | None) -> list[Point]:
    points = []
    while frame is not None:
        points.append((frame, frame.f_lasti))
        frame = frame.f_back
    return points


def without_gaps(entries: Iterable[Entry | Gap]) -> list[Entry]:
    return [entry for entry in entries if isinstance(entry, Entry)]
