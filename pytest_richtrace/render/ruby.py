"""The frames of the ruby style."""

from collections.abc import Sequence

from pytest_richtrace.model.records import Frame, Gap, Step
from pytest_richtrace.render import pieces
from pytest_richtrace.render.view import FAINT, View

_BENEATH = "\t    "


def frame_lines(steps: Sequence[Step], root: str, view: View) -> list[str]:
    """Return all that follows the line which names the first frame."""
    lines = []
    for index, step in enumerate(steps):
        if isinstance(step, Gap):
            lines.append(f"\t {view.paint(pieces.gap_text(step), FAINT)}")
            continue
        if index:
            text = f"from {pieces.place(step, root)}"
            faint = view.colour and step.origin != "project"
            lines.append(f"\t{view.paint(text, FAINT) if faint else text}")
        if step.detail or step.marks:
            lines += [_BENEATH + line for line in beneath(step, view)]
    return lines


def beneath(frame: Frame, view: View) -> list[str]:
    """Return a frame's excerpt, values and marks."""
    detail, lines = frame.detail, []
    if detail and detail.edited_text is not None:
        lines = list(detail.edited_text)
    elif detail and detail.focus:
        for _, text, carets in pieces.source_rows(
            tuple(line for line in detail.source if line.failing), view
        ):
            lines += [text, carets] if carets else [text]
        lines += pieces.source_notes(detail, view)
        lines += pieces.value_lines(detail, view, verbose=False)
    return lines + pieces.mark_lines(frame, view)
