"""The frames of the verbose style."""

from collections.abc import Iterable, Sequence

from pytest_richtrace.model.records import Detail, Frame, Gap, Step, Variable
from pytest_richtrace.printable import counted
from pytest_richtrace.render import pieces
from pytest_richtrace.render.view import ACCENT, BOLD, FAINT, View

_EVENTS: dict[str | None, str] = {"raise": "raised here", "re-raise": "re-raised here"}
INDENT = "   "


def frame_lines(steps: Sequence[Step], root: str, view: View, raised: bool) -> list[str]:
    lines: list[str] = []
    level, spaced = 0, raised
    for step in steps:
        body = beneath(step, view) if isinstance(step, Frame) else []
        if spaced or (body and lines):
            lines.append("")
        spaced = bool(body)
        if isinstance(step, Gap):
            lines.append(INDENT + view.paint(pieces.gap_text(step), FAINT))
            level += step.omitted
            continue
        event = "raise" if raised and not level and step.event != "assert" else step.event
        about = (
            step.kind
            if event in (None, "operation")
            else f"{step.kind}, {_EVENTS.get(event, event)}"
        )
        if step.detail and step.detail.variables_unwound and step.detail.variables:
            about += f"; objects {pieces.MAY_HAVE_CHANGED}"
        title = view.paint(
            f"#{level} {pieces.place(step, root)}", BOLD if step.origin == "project" else FAINT
        )
        lines.append(f"{title}  {view.paint(f'({about})', FAINT)}")
        lines += body
        level += 1
    return lines


def beneath(frame: Frame, view: View) -> list[str]:
    """Return a frame's source, values, variables, blocks and marks, indented."""
    detail = frame.detail
    if detail is None:
        lines = []
    elif detail.edited_text is not None:
        lines = [INDENT + line for line in detail.edited_text]
    else:
        lines = _annotations(detail, frame.lineno, view)
    return lines + _rows("mark", frame.marks, view)


def _annotations(detail: Detail, lineno: int | None, view: View) -> list[str]:
    source, gutter = pieces.numbered_lines(detail.source, lineno, view, INDENT)
    lines = list(source)
    # A long value is not worth printing both here and among the variables.
    listed = {variable.name for variable in detail.variables}
    pairs = [(value, value.verbose_text or value.text) for value in detail.values]
    pairs = [
        pair
        for pair in pairs
        if len(pair[1]) <= pieces.VALUES_WIDTH // 2 or pair[0].expression not in listed
    ]
    lines += [gutter + line for line in pieces.value_lines(pairs, detail.values_unwound, view)]
    if detail.source_problem or detail.more_lines:
        lines.append(INDENT + pieces.source_note(detail, view))
    for variable in detail.variables:
        lines += _rows(variable.role, [_variable(variable, view)], view)
    if detail.more_variables:
        lines.append(
            INDENT + view.paint(f"... {counted(detail.more_variables, 'more variable')}", FAINT)
        )
    return lines + _rows("with", detail.blocks, view)


def _variable(variable: Variable, view: View) -> str:
    text = view.paint(f"same as {variable.same_as}", FAINT) if variable.same_as else variable.text
    if variable.declared:
        text += "  " + view.paint(f"(declared {variable.declared})", ACCENT)
    return f"{view.paint(variable.name, BOLD)}: {variable.type} = {text}"


def _rows(role: str, texts: Iterable[str], view: View) -> list[str]:
    return [f"{INDENT}{view.paint(role.ljust(7), FAINT)} {text}" for text in texts]
