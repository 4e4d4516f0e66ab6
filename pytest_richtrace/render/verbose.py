"""The frames of the verbose style."""

from collections.abc import Sequence
from functools import lru_cache

from pytest_richtrace.model.records import Detail, Frame, Gap, Line, Step, Variable
from pytest_richtrace.model.text import counted
from pytest_richtrace.render import pieces
from pytest_richtrace.render.view import BOLD, CYAN, ERROR, FAINT, YELLOW, View

_EVENTS = {"raise": "raised here", "re-raise": "re-raised here", "operation": None}
_INDENT = "   "


def frame_lines(steps: Sequence[Step], root: str, view: View, *, raised: bool) -> list[str]:
    lines: list[str] = []
    level, spaced = 0, True
    for step in steps:
        body = beneath(step, view) if isinstance(step, Frame) else []
        if spaced or body:
            lines.append("")
        spaced = bool(body)
        if isinstance(step, Gap):
            lines.append(_INDENT + view.paint(pieces.gap_text(step), FAINT))
            level += step.omitted
            continue
        title = view.paint(
            f"#{level} {pieces.place(step, root)}", BOLD if step.origin == "project" else FAINT
        )
        lines.append(f"{title}  {view.paint(_about(step, raised and not level), FAINT)}")
        lines += [_INDENT + line for line in body]
        level += 1
    return lines


def _about(frame: Frame, is_raiser: bool) -> str:
    event = "raise" if is_raiser and frame.event != "assert" else frame.event or "operation"
    doing = _EVENTS.get(event, event)
    text = f"{frame.kind}, {doing}" if doing else frame.kind
    if frame.detail and frame.detail.variables_unwound and frame.detail.variables:
        text += f"; values {pieces.AFTER_UNWINDING}"
    return f"({text})"


def beneath(frame: Frame, view: View) -> list[str]:
    """Return a frame's source, values, variables, blocks and marks."""
    detail = frame.detail
    if detail is None:
        lines = []
    elif detail.edited_text is not None:
        lines = list(detail.edited_text)
    else:
        lines = _annotations(detail, frame.lineno, view)
    return lines + [_row("mark", text, view) for text in frame.marks]


def _annotations(detail: Detail, lineno: int | None, view: View) -> list[str]:
    source, gutter = _source_lines(detail.source, lineno, view)
    lines = list(source)
    lines += [gutter + line for line in pieces.value_lines(detail, view, verbose=True)]
    lines += pieces.source_notes(detail, view)
    lines += [_row(variable.role, _variable(variable, view), view) for variable in detail.variables]
    if detail.more_variables:
        lines.append(view.paint(f"... {counted(detail.more_variables, 'more variable')}", FAINT))
    return lines + [_row("with", block, view) for block in detail.blocks]


@lru_cache(2048)
def _source_lines(
    source: tuple[Line, ...], lineno: int | None, view: View
) -> tuple[tuple[str, ...], str]:
    """Return the numbered lines, and the gutter for lines that have no number."""
    digits = len(str(source[-1].number)) if source else 0
    gutter = " " * (digits + 3) + view.paint("|", FAINT) + " "
    lines = []
    for line, text, carets in pieces.source_rows(source, view):
        pointer = view.paint(">", ERROR) if line.number == lineno else " "
        lines.append(f"{pointer} {view.paint(f'{line.number:{digits}} |', FAINT)} {text}".rstrip())
        if carets:
            lines.append(gutter + carets)
    return tuple(lines), gutter


def _row(role: str, text: str, view: View) -> str:
    return f"{view.paint(role.ljust(7), FAINT)} {text}"


def _variable(variable: Variable, view: View) -> str:
    name, _, kind, text, declared, same_as = variable
    line = f"{view.paint(name, CYAN)}: {kind} = {f'same as {same_as}' if same_as else text}"
    return f"{line}  {view.paint(f'(declared {declared})', YELLOW)}" if declared else line
