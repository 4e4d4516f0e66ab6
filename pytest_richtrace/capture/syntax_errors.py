"""Record the place that a SyntaxError points to."""

from pytest_richtrace.model.records import Detail, Frame
from pytest_richtrace.safe import objects
from pytest_richtrace.source import classify, files, split_line


def syntax_frame(error: BaseException) -> Frame | None:
    """Return the place as a frame without a label."""
    path, lineno, text, offset, end_lineno, end_offset = (
        objects.field(SyntaxError, name)(error)
        for name in ("filename", "lineno", "text", "offset", "end_lineno", "end_offset")
    )
    if type(path) is not str or type(lineno) is not int:
        return None
    detail = None
    if type(text) is str and text.strip():
        start = offset - 1 if type(offset) is int and offset > 0 else len(text)
        on_one_line = type(end_offset) is int and type(end_lineno) is int and end_lineno == lineno
        end = max(end_offset - 1 if on_one_line else 0, start + 1)
        text = text.partition("\n")[0].lstrip("\ufeff").rstrip()
        line = split_line(lineno, text, start, end)
        if start >= len(text) and type(offset) is int and offset > 0:
            line = line._replace(marked=" ")  # something is missing at the end of the line
        detail = Detail(focus=True, source=(line,))
    absolute = classify(path).absolute_path if files.is_absolute(path) else None
    return Frame(
        path[:1000],
        lineno,
        label="",
        base_label="",
        absolute_path=absolute,
        kind="module",
        event="compile",
        detail=detail,
    )
