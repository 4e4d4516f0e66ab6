"""Say that our own code has failed. Every run loads this, since the fault may be in importing."""

from collections.abc import Iterable
from traceback import walk_tb
from types import TracebackType
from typing import Any

RUNNER = frozenset({"_pytest", "pytest", "pluggy", "pytest_richtrace"})
PLAIN = "so this report is plain"
_FRAMES = 20


def describe_fault(fault: BaseException) -> str:
    """Return one line on our own failure. Its message is left out, as it is not masked."""
    *_, (frame, lineno) = walk_tb(fault.__traceback__)
    place = f"{frame.f_code.co_name}:{lineno}"
    reason = f": {fault.strerror}" if type(fault) is OSError and fault.errno else ""
    name = f"{type(fault).__name__}{reason}"
    return f"richtrace itself failed ({name} in {place}), {PLAIN}"


def fallback_report(
    headline: str, places: Iterable[tuple[str, Any, str]], fault: BaseException
) -> str:
    """Return a report as plain text, for when ours cannot be loaded or laid out."""
    frames = [f"from {path}:{lineno}:in '{label}'" for path, lineno, label in places]
    if len(frames) > _FRAMES:
        frames[_FRAMES:] = [f" ... {len(frames) - _FRAMES:,} levels..."]
    lines = [line if line.isprintable() else ascii(line) for line in (headline, *frames)]
    return "\n\t".join(lines) + f"\n{describe_fault(fault)}"


def users_links(start: TracebackType | None) -> list[TracebackType]:
    """Return a traceback's links, innermost first, without pytest's own."""
    links = []
    while start:
        if not is_runner(dict.get(start.tb_frame.f_globals, "__name__")):
            links.append(start)
        start = start.tb_next
    return links[::-1]


def place_of(link: TracebackType) -> tuple[str, int, str]:
    return link.tb_frame.f_code.co_filename, link.tb_lineno, link.tb_frame.f_code.co_qualname


def is_runner(module_name: object) -> bool:
    return type(module_name) is str and module_name.partition(".")[0] in RUNNER
