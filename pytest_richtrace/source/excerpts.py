"""Cut the lines to show out of a source file."""

from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Detail, Line, Span
from pytest_richtrace.source.statements import Statement
from pytest_richtrace.source.text import Source

_CONTEXT_LINES = 2


def excerpt(
    source: Source | str,
    lineno: int,
    span: Span | None,
    statement: Statement | None,
    *,
    carets: bool = True,
    context: bool = False,
) -> Detail:
    """Return the failing statement; with `context`, also its `def`, lead-in and `with` blocks."""
    if isinstance(source, str):
        return Detail(focus=True, source_problem=source)
    lines = source.lines
    first, last = lineno, span.end_line if span else lineno
    if statement:
        first, column, last, _ = statement.extent
        shares_line = bool(lines[first - 1][:column].strip()) and not statement.is_assert
        span, carets = statement.narrowed_span or span, shares_line or not statement.failed_whole
    start = max(first, min(lineno - 1, last - limits.STATEMENT_LINES + 1))
    end = min(last, start + limits.STATEMENT_LINES - 1)
    shown = [_marked(n, lines[n - 1], span if carets else None) for n in range(start, end + 1)]

    blocks: tuple[str, ...] = ()
    if context and statement:
        blocks = tuple(_first_line(lines, block.span) for block in statement.blocks)
        if statement.function and start == first:
            numbers = range(statement.start_from(first - _CONTEXT_LINES), first)
            shown[:0] = [
                split_line(number, lines[number - 1], failing=False)
                for number in sorted({statement.span_of(statement.function).line, *numbers})
                if number < first and lines[number - 1].strip()
            ]
    more = last - first - (end - start)
    return Detail(focus=True, source=tuple(shown), more_lines=more, blocks=blocks)


def _marked(number: int, text: str, span: Span | None) -> Line:
    if span is None or not span.line <= number <= span.end_line:
        return split_line(number, text)
    start = _index(text, span.column) if number == span.line else len(text) - len(text.lstrip())
    end = _index(text, span.end_column) if number == span.end_line else len(text.rstrip())
    return split_line(number, text, start, end)


def _index(text: str, column: int) -> int:
    return column if text.isascii() else len(text.encode()[:column].decode(errors="ignore"))


def split_line(
    number: int, text: str, start: int = 0, end: int = 0, *, failing: bool = True
) -> Line:
    """Return a line, marked from `start` to `end`; a long one is cut around the mark."""
    text = text.rstrip()
    if start >= end or start >= len(text):
        start = end = len(text)
    before, marked, after = text[:start].lstrip("\f"), text[start:end], text[end:]
    if len(text) > limits.SOURCE_WIDTH:
        room = limits.SOURCE_WIDTH // 3
        before = _cut(before, 0, room) if marked else _cut(before, limits.SOURCE_WIDTH, 0)
        marked, after = _cut(marked, room // 2, room // 2), _cut(after, room, 0)
    return Line(number, before, marked, after, failing)


def _cut(text: str, head: int, tail: int) -> str:
    cut = len(text) - head - tail
    if cut < 30:
        return text
    return f"{text[:head]}...[{cut:,} characters cut]...{text[len(text) - tail :]}"


def _first_line(lines: list[str], span: Span) -> str:
    line = _marked(span.line, lines[span.line - 1], span)
    return line.marked if span.end_line == span.line else f"{line.marked} ..."
