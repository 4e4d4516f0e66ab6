"""The frames of the ruby style."""

from collections.abc import Sequence

from pytest_richtrace.model.records import Frame, Gap, Line, Step
from pytest_richtrace.render import pieces
from pytest_richtrace.render.view import ACCENT, BOLD, FAINT, View

INDENT = "\t"


def frame_lines(steps: Sequence[Step], root: str, view: View, raised: bool) -> list[str]:
    """With `raised`, the exception's own line has already named the first frame."""
    lines = []
    for index, step in enumerate(steps):
        if isinstance(step, Gap):
            lines.append(f"\t {view.paint(pieces.gap_text(step), FAINT)}")
            continue
        if index:
            text = f"from {pieces.place(step, root, view)}"
            lines.append("\t" + (text if step.origin == "project" else view.paint(text, FAINT)))
        elif not raised:
            lines.append(view.paint(pieces.place(step, root, view), BOLD))
        if step.detail or step.marks:
            lines += beneath(step, view)
    return lines


def beneath(frame: Frame, view: View) -> list[str]:
    """Return a frame's excerpt, values and marks, indented."""
    detail, lines = frame.detail, []
    if detail and detail.edited_text is not None:
        lines = [INDENT + line for line in detail.edited_text]
    elif detail and detail.focus:
        source = tuple([line for line in detail.source if line.failing or line.led_here])
        numbered, gutter = pieces.numbered_lines(source, frame.lineno, view, INDENT)
        lines = list(numbered)
        if detail.source_problem or detail.more_lines:
            lines.append((gutter if source else INDENT + "  ") + pieces.source_note(detail, view))
        pairs = [(value, value.text) for value in detail.values]
        lines += [gutter + line for line in pieces.value_lines(pairs, detail.values_unwound, view)]
    elif detail and detail.quoted:
        own = [line for line in detail.source if line.number == frame.lineno]
        source = tuple([Line(line.number, line.before + line.marked + line.after) for line in own])
        lines = list(pieces.numbered_lines(source, frame.lineno, view, INDENT)[0])
    return lines + [f"{INDENT}  {view.paint(f'mark: {text}', ACCENT)}" for text in frame.marks]
