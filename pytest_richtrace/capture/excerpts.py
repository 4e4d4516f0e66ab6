"""Cut the lines to show out of a source file."""

from pytest_richtrace.capture.statements import Statement
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Detail, Line, Span
from pytest_richtrace.model.text import escape

_CONTEXT_LINES = 2


def excerpt(
    lines: list[str], lineno: int, span: Span | None, statement: Statement | None, *, context: bool
) -> Detail:
    """Return the failing statement, and with `context` the `def` and the lines that lead to it."""
    first, last = lineno, span.end_line if span else lineno
    if statement:
        extent = statement.extent
        first, last = extent.line, extent.end_line
        span = None if statement.failed_whole else statement.narrowed_span or span
    start = max(first, min(lineno - 1, last - limits.STATEMENT_LINES + 1))
    end = min(last, start + limits.STATEMENT_LINES - 1)
    shown = [_marked(number, lines[number - 1], span) for number in range(start, end + 1)]

    if context and statement and statement.function and start == first:
        numbers = range(statement.start_from(first - _CONTEXT_LINES), first)
        head = statement.span_of(statement.function).line
        shown[:0] = [
            split_line(number, lines[number - 1])._replace(failing=False)
            for number in sorted({head, *numbers})
            if number < first and lines[number - 1].strip()
        ]
    return Detail(source=tuple(shown), more_lines=last - first - (end - start))


def _marked(number: int, text: str, span: Span | None) -> Line:
    if span is None or not span.line <= number <= span.end_line:
        return split_line(number, text)
    start = _index(text, span.column) if number == span.line else len(text) - len(text.lstrip())
    end = _index(text, span.end_column) if number == span.end_line else len(text.rstrip())
    return split_line(number, text, start, end)


def _index(text: str, column: int) -> int:
    return column if text.isascii() else len(text.encode()[:column].decode(errors="ignore"))


def split_line(number: int, text: str, start: int = 0, end: int = 0) -> Line:
    """Return a printable line, marked from `start` to `end`; a long one is cut around the mark."""
    text = text.rstrip()
    if start >= end or start >= len(text):
        start = end = len(text)
    before, marked, after = text[:start].lstrip("\f"), text[start:end], text[end:]
    if len(text) > limits.SOURCE_WIDTH:
        room = limits.SOURCE_WIDTH // 3
        before = _cut(before, 0, room) if marked else _cut(before, limits.SOURCE_WIDTH, 0)
        marked, after = _cut(marked, room // 2, room // 2), _cut(after, room, 0)
    return Line(number, escape(before), escape(marked), escape(after))


def _cut(text: str, head: int, tail: int) -> str:
    cut = len(text) - head - tail
    if cut < 30:
        return text
    return f"{text[:head]}...[{cut:,} characters cut]...{text[len(text) - tail :]}"


def source_text(lines: list[str], span: Span) -> str:
    """Return the first line of a span."""
    line = _marked(span.line, lines[span.line - 1], span)
    return line.marked if span.end_line == span.line else f"{line.marked} ..."
