"""The frames of the ruby style."""

from collections.abc import Sequence
from functools import lru_cache

from pytest_richtrace.model.records import Frame, Gap, Line, Step
from pytest_richtrace.render import pieces
from pytest_richtrace.render.view import ACCENT, BOLD, FAINT, View

INDENT = "\t    "


def frame_lines(steps: Sequence[Step], root: str, view: View, raised: bool) -> list[str]:
    """With `raised`, the exception's own line has already named the first frame."""
    lines = []
    for index, step in enumerate(steps):
        if isinstance(step, Gap):
            lines.append(f"\t {view.paint(pieces.gap_text(step), FAINT)}")
            continue
        if index:
            text = f"from {pieces.place(step, root)}"
            lines.append("\t" + (text if step.origin == "project" else view.paint(text, FAINT)))
        elif not raised:
            lines.append(view.paint(pieces.place(step, root), BOLD))
        if step.detail or step.marks:
            lines += beneath(step, view)
    return lines


def beneath(frame: Frame, view: View) -> list[str]:
    """Return a frame's excerpt, values and marks, indented."""
    detail, lines = frame.detail, []
    if detail and detail.edited_text is not None:
        lines = list(detail.edited_text)
    elif detail and detail.focus:
        lines = list(_statement(detail.source, view))
        if detail.source_problem or detail.more_lines:
            lines.append(pieces.source_note(detail, view))
        if detail.values:
            lines += pieces.value_lines(detail, view, verbose=False)
    if frame.marks:
        lines += [view.paint(f"mark: {text}", ACCENT) for text in frame.marks]
    return [INDENT + line for line in lines]


@lru_cache(2048)
def _statement(source: tuple[Line, ...], view: View) -> tuple[str, ...]:
    rows = pieces.source_rows([line for line in source if line.failing], view)
    return tuple(text for row in rows for text in row if text)
