"""Decide which frames of a stack are shown and which become a counted gap."""

import sys
from collections.abc import Sequence
from typing import Any, TypeVar

from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Frame, Gap, Step

T = TypeVar("T")


def fold_recursion(items: Sequence[T], keys: list[Any]) -> list[T | Gap]:
    """Return the items with each repeating cycle of keys kept once, followed by a gap."""
    folded: list[T | Gap] = []
    start = 0
    while start < len(items):
        period, end = _cycle_at(keys, start)
        folded += items[start : start + period]
        if end > start + period:
            folded.append(Gap(end - start - period, "recursion", period))
        start = end
    return folded


def _cycle_at(keys: list[Any], start: int) -> tuple[int, int]:
    """Return the length of the cycle that begins at `start` and where its repeats end."""
    window = keys[start : start + limits.RECURSION_PERIOD + 1]
    period = 0
    for _ in range(window.count(window[0]) - 1):
        period = window.index(window[0], period + 1)
        cycle, end = window[:period], start + period
        if keys[end : end + period] != cycle:
            continue
        for stride in (32, 1):
            while keys[end : end + period * stride] == cycle * stride:
                end += period * stride
        if end - start > period * limits.RECURSION_REPEATS:
            return period, end
    return 1, start + 1


def keep_ends(items: Sequence[T | Gap], limit: int) -> Sequence[T | Gap]:
    """Return at most `limit` items, the innermost and the outermost, with a gap between."""
    if len(items) <= limit:
        return items
    half = limit // 2
    return [*items[:half], Gap(levels(items[half:-half]), "limit"), *items[-half:]]


def levels(steps: Sequence[object]) -> int:
    return sum(step.omitted if isinstance(step, Gap) else 1 for step in steps)


def outline(steps: Sequence[Step], *, libraries: bool, limit: int | None) -> list[Step]:
    """Return the steps to print. The first frame always stays."""
    foreign = [step for step in steps[1:] if type(step) is Gap or step.origin != "project"]
    shown = _fold_libraries(steps) if foreign and not libraries else list(steps)
    if limit is not None:
        frames = [index for index, step in enumerate(shown) if isinstance(step, Frame)]
        if len(frames) > limit + 1:
            end = frames[limit] + 1
            shown[end:] = [Gap(levels(shown[end:]), "limit")]
    return shown


def _fold_libraries(steps: Sequence[Step]) -> list[Step]:
    shown: list[Step] = []
    run: list[Step] = []
    raised = False
    for step in steps:
        if isinstance(step, Gap):
            foldable = step.reason == "recursion" and step.period <= len(run)
        else:
            foldable = raised and step.origin != "project" and not step.marks
            raised = raised or step.kind != "native"
        if foldable:
            run.append(step)
        else:
            if run:
                shown += _folded(run)
                run = []
            shown.append(step)
    return shown + _folded(run)


def _folded(run: list[Step]) -> list[Step]:
    packages = {step.package: None for step in run if isinstance(step, Frame) and step.package}
    if not packages:
        return run
    # The standard library runs between a library's frames without being what the reader used.
    named = [
        name for name in packages if name not in sys.stdlib_module_names and name[:7] != "pytest_"
    ] or packages
    return [Gap(levels(run), "library", packages=tuple(named))]
