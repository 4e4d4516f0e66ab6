"""Shorten a long stack, leaving a counted gap."""

from collections.abc import Sequence
from typing import Any, TypeVar

from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Gap, level_count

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
    return [*items[:half], Gap(level_count(items[half:-half]), "limit"), *items[-half:]]
