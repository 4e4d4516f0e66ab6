"""Lay out a whole report: its exceptions and threads, with their frames in the chosen style."""

import re
from itertools import pairwise

from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Error, Frame, Step, Thread, Trace, own_frames
from pytest_richtrace.printable import counted
from pytest_richtrace.render import (
    ACCENT,
    BOLD,
    ERROR,
    FAINT,
    LAYOUTS,
    View,
    call_lines,
    outline,
    place,
)

_CUT_NOTICE = 60  # bytes
_HOW_WE_KNOW = {
    "thread": "raised in thread {}",
    "task": "raised in task {}, which nobody awaited",
    "logged": "logged by {}",
    "noted": "logged by {}, not as an error",
    "held": "held by {}",
    "process": "raised in another process",
    "printed": "printed on {}",
}
_RELATIONS = {"cause": "caused by:", "context": "while handling:"}


def format_trace(trace: Trace, view: View) -> str:
    """Return the report as text without a final newline."""
    root = trace.root
    lines = []
    if trace.exception:
        lines = error_lines(trace.exception, root, view)
    elif trace.frames:
        lines = _stack_lines(trace.frames, root, view)
    lines += trailing_lines(trace, view)
    text = "\n".join(lines)
    if len(text) * 4 > limits.REPORT:
        text = "\n".join(_within_limit(lines))
    return view.fit(text.strip("\n"))


def trailing_lines(trace: Trace, view: View) -> list[str]:
    """Return what a report says after its own exception."""
    lines = []
    for related in trace.related:
        times = f", {related.total:,} times" if related.total > 1 else ""
        heading = _HOW_WE_KNOW.get(related.kind, "{}").format(related.source)
        lines += [
            "",
            view.paint(f"{heading}{times}:", ACCENT),
            *error_lines(related.exception, trace.root, view),
        ]
    if trace.more_related:
        lines.append(view.paint(f"... {counted(trace.more_related, 'more exception')}...", FAINT))
    lines += call_lines(trace, view)
    if trace.deadlocks:
        lines += ["", *(view.paint(f"deadlock: {cycle}", ERROR) for cycle in trace.deadlocks)]
    for thread in trace.threads:
        lines += ["", view.paint(_thread_title(thread), ACCENT)]
        lines += _stack_lines(thread.frames, trace.root, view)
    if trace.more_threads:
        lines.append(view.paint(f"... {trace.more_threads:,} more threads and tasks...", FAINT))
    if trace.fault:
        lines.append(view.paint(trace.fault, ACCENT))
    return lines


def error_lines(error: Error, root: str, view: View) -> list[str]:
    """Return an exception with its members and its chain."""
    if error.repeated:
        return [f"the {error.type} shown above"]
    layout, steps = (
        LAYOUTS[view.style],
        outline(error.frames, libraries=view.libraries, limit=view.limit),
    )
    first, *rest = message_lines(error, view)
    head = f"{first} " if first else ""
    head = (
        head + view.paint(f"({error.type})", ERROR)
        if "\x1b" in head
        else view.paint(f"{head}({error.type})", ERROR)
    )
    top = steps[0] if steps and isinstance(steps[0], Frame) else None
    if top:
        head = f"{view.paint(place(top, root, view), BOLD)}: {head}"
    rest += remark_lines(error, view)
    frames = layout.frame_lines(steps, root, view, True)
    # An `assert` is read before its explanation.
    source = (
        len(layout.beneath(top, view))
        if top and rest and top.event == "assert" and not layout.spacing
        else 0
    )
    lines = [head, *frames[:source], *rest[bool(source) and rest[0].isspace() :], *frames[source:]]
    lines += member_lines(error, root, view)

    for effect, cause in pairwise([error, *error.causes]):
        lines += layout.spacing
        if cause.skipped:
            lines.append(
                view.paint(f"... {counted(cause.skipped, 'more link')} in the chain...", FAINT)
            )
        relation = view.paint(_RELATIONS.get(cause.relation or "", "caused by:"), ACCENT)
        if not (view.libraries or layout.spacing) and _only_repeats(cause, effect):
            lines.append(
                f"{relation} {place(own_frames(cause.frames)[0], root, view)} ({cause.type})"
            )
        else:
            lines += [relation, *error_lines(cause, root, view)]
    return lines


def _only_repeats(cause: Error, effect: Error) -> bool:
    frames = own_frames(cause.frames)
    in_library = bool(frames) and all(frame.origin == "library" for frame in frames)
    return in_library and cause.message in effect.message and not (cause.notes or cause.members)


def message_lines(error: Error, view: View) -> list[str]:
    lines = error.message.split("\n")
    if not view.colour:
        return lines
    painted = set()
    for number, column, code in reversed(error.colours):
        if 0 <= number < len(lines) and re.fullmatch("[0-9;:]*", code):
            lines[number] = f"{lines[number][:column]}\x1b[{code}m{lines[number][column:]}"
            painted.add(number)
    is_diff = error.type == "AssertionError"
    return [
        f"{line}\x1b[0m"
        if number in painted
        else view.paint_diff(line)
        if is_diff and number
        else line
        for number, line in enumerate(lines)
    ]


def remark_lines(error: Error, view: View) -> list[str]:
    """Return an exception's notes, and what we or Python have to add."""
    remarks = []
    if difference := error.difference:
        if difference.path:
            remarks.append(f"differs at {difference.path}: {difference.left} != {difference.right}")
        # Beside a value in clear, it would give the masked one away.
        masks = set(re.findall(r"secret \d+>", error.message))
        are_masked = "<secret" in difference.left and "<secret" in difference.right
        if (
            are_masked
            and difference.how
            and (difference.path or len(masks) > 1 or difference.how.startswith("only"))
        ):
            remarks.append(f"the masked values differ {difference.how}")
    if error.hint:
        remarks.append(f"Did you mean? {error.hint}")
    if error.suggestion and not (error.hint and f"'{error.hint.split()[-1]}'" in error.suggestion):
        remarks.append(error.suggestion.lstrip(". "))
    notes = [line for note in error.notes for line in note.split("\n")]
    lines = notes + [view.paint(remark, ACCENT) for remark in remarks]
    for said in error.said:
        first, *rest = said.text.split("\n")
        if rest and not first[:3].isdigit():
            first, rest = "", [first, *rest]
        lines += [
            f"{view.paint(f'{said.name}:', ACCENT)} {first}".rstrip(),
            *(f"  {line}" for line in rest),
        ]
    return lines


def member_lines(group: Error, root: str, view: View) -> list[str]:
    lines: list[str] = []
    for member in group.members:
        body = error_lines(member, root, view)
        if member.skipped:
            body.insert(0, view.paint(f"... {counted(member.skipped, 'nested group')}...", FAINT))
        number = f"  {member.number}. "
        lines += LAYOUTS[view.style].spacing
        lines.append(view.paint(number, ACCENT) + body[0])
        # Spaces before a tab would not move it.
        margin = " " * len(number)
        lines += [
            line and margin + line.replace("\t", "    ", line[0] == "\t") for line in body[1:]
        ]
    if group.more_members:
        lines.append(view.paint(f"  ... {counted(group.more_members, 'more member')}...", FAINT))
    return lines


def _stack_lines(frames: tuple[Step, ...], root: str, view: View) -> list[str]:
    steps = outline(frames, libraries=view.libraries, limit=view.limit)
    return LAYOUTS[view.style].frame_lines(steps, root, view, False)


def _thread_title(thread: Thread) -> str:
    names = ", ".join(thread.names)
    facts = [f"holds {' and '.join(thread.holds)}"] if thread.holds else []
    facts += [f"waits for {thread.waits_for}"] if thread.waits_for else []
    locks = f" ({', '.join(facts)})" if facts else ""
    if thread.total == 1:
        return f"{thread.kind} {names}{locks}:"
    more = ", ..." if thread.total > len(thread.names) else ""
    title = f"{counted(thread.total, thread.kind)} at one place ({names}{more})"
    return f"{title}{locks}, values of the first:"


def _within_limit(lines: list[str]) -> list[str]:
    """Cut the middle of a report that the other limits have not kept small, all taken together."""
    sizes = [len(line.encode()) + 1 for line in lines]
    if sum(sizes) <= limits.REPORT:
        return lines
    excess = sum(sizes) - limits.REPORT + _CUT_NOTICE
    start, size = 0, 0
    while size + sizes[start] < limits.REPORT * 3 // 4 or not start:
        size, start = size + sizes[start], start + 1
    end = start
    while excess > 0 and end < len(lines):
        excess, end = excess - sizes[end], end + 1
    return [
        *lines[:start],
        f"... {counted(end - start, 'line')} of this report cut...",
        *lines[end:],
    ]
