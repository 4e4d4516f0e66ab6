"""Cut the lines to show out of a source file."""

from collections.abc import Iterable, Sequence
from itertools import islice

from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Detail, Line, Span
from pytest_richtrace.source.statements import Statement

_CONTEXT_LINES = 2


def statement_excerpt(
    lines: list[str],
    lineno: int,
    span: Span | None,
    statement: Statement | None,
    clues: Sequence[str] = (),
) -> Detail:
    """Return the failing statement. A long one keeps its ends, and the lines with `clues`."""
    first, last = lineno, span.end_line if span else lineno
    if statement:
        first, column, last, _ = statement.extent
        if span and statement.code.co_name.startswith("<") and statement.code.co_name != "<module>":
            first, last = span.line, span.end_line  # the rest of it belongs to the caller's frame
        shares_line = (
            bool(lines[statement.extent.line - 1][:column].strip()) and not statement.is_assert
        )
        span = (
            statement.narrowed_span or span if shares_line or not statement.failed_whole else None
        )
    numbers: Sequence[int] = range(first, last + 1)
    if len(numbers) > limits.STATEMENT_LINES + 2:  # a cut must save more than its own notice
        part = limits.STATEMENT_LINES // 4
        named = (n for n in numbers if any(clue in lines[n - 1] for clue in clues))
        near = [n for n in range(lineno - 1, lineno + part - 1) if n in numbers]
        numbers = sorted({*numbers[:part], *near, *islice(named, part), *numbers[-part:]})
    shown = tuple(_marked(number, lines[number - 1], span) for number in numbers)
    return Detail(source=shown, more_lines=last - first + 1 - len(shown))


def with_lines(
    detail: Detail, lines: list[str], numbers: Iterable[int], *, led_here: bool
) -> Detail:
    """Return an excerpt with more of its function's lines."""
    known = {line.number: line for line in detail.source}
    for number in numbers:
        if number not in known and lines[number - 1].strip():
            known[number] = split_line(number, lines[number - 1])._replace(
                failing=False, led_here=led_here
            )
    return detail._replace(source=tuple(known[number] for number in sorted(known)))


def with_context(detail: Detail, lines: list[str], statement: Statement) -> Detail:
    """Return an excerpt with its `def`, the lines just before it and its `with` blocks."""
    if statement.function:
        first = statement.extent.line
        numbers = range(statement.start_from(first - _CONTEXT_LINES), first)
        detail = with_lines(
            detail, lines, [statement.span_of(statement.function).line, *numbers], led_here=False
        )
    return detail._replace(
        blocks=tuple(_first_line(lines, block.span) for block in statement.blocks)
    )


def _marked(number: int, text: str, span: Span | None) -> Line:
    if span is None or not span.line <= number <= span.end_line:
        return split_line(number, text)
    start = _index(text, span.column) if number == span.line else len(text) - len(text.lstrip())
    end = _index(text, span.end_column) if number == span.end_line else len(text.rstrip())
    return split_line(number, text, start, end)


def _index(text: str, column: int) -> int:
    return column if text.isascii() else len(text.encode()[:column].decode(errors="ignore"))


def split_line(number: int, text: str, start: int = 0, end: int = 0) -> Line:
    """Return a line, marked from `start` to `end`; a long one is cut around the mark."""
    text = text.rstrip()
    if start >= end or start >= len(text):
        start = end = len(text)
    before, marked, after = text[:start].lstrip("\f"), text[start:end], text[end:]
    if len(text) > limits.SOURCE_WIDTH:
        room = limits.SOURCE_WIDTH // 3
        before = _cut(before, 0, room) if marked else _cut(before, limits.SOURCE_WIDTH, 0)
        marked, after = _cut(marked, room // 2, room // 2), _cut(after, room, 0)
    return Line(number, before, marked, after)


def _cut(text: str, head: int, tail: int) -> str:
    cut = len(text) - head - tail
    if cut < 30:
        return text
    return f"{text[:head]}...[{cut:,} characters cut]...{text[len(text) - tail :]}"


def _first_line(lines: list[str], span: Span) -> str:
    line = _marked(span.line, lines[span.line - 1], span)
    return line.marked if span.end_line == span.line else f"{line.marked} ..."
