"""Walk a traceback or a stack. Lists of entries run innermost first."""

from collections.abc import Iterable, Sequence
from types import FrameType, TracebackType
from typing import NamedTuple

from pytest_richtrace.fallback import is_runner
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Gap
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


def links_from(link: TracebackType | None) -> list[TracebackType]:
    """Return a traceback's links, outermost first."""
    links = []
    while link is not None:
        links.append(link)
        link = link.tb_next
    return links


def entry_of(error: BaseException, link: TracebackType) -> Entry:
    return Entry(site_of_link(link), link.tb_frame, marks.on_entry(error, link))


def traceback_entries(error: BaseException, links: Sequence[TracebackType]) -> list[Entry | Gap]:
    """Return the entries of a traceback. A very deep one is folded first, which is much quicker."""
    steps: Sequence[TracebackType | Gap] = links[::-1]
    if len(links) > limits.FRAMES:
        places = [(id(link.tb_frame.f_code), link.tb_lasti) for link in links[::-1]]
        steps = fold_recursion(links[::-1], places)
    return [step if isinstance(step, Gap) else entry_of(error, step) for step in steps]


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
