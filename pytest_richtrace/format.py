"""Lay out a whole report: its exceptions and threads, with their frames in the chosen style."""

from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Error, Frame, Step, Thread, Trace
from pytest_richtrace.printable import counted
from pytest_richtrace.render import ACCENT, BOLD, ERROR, FAINT, LAYOUTS, View, outline, place

_CUT_NOTICE = 60  # bytes
_RELATIONS = {"cause": "caused by:", "context": "while handling:"}


def format_trace(trace: Trace, view: View) -> str:
    """Return the report as text without a final newline."""
    root = trace.root
    lines = []
    if trace.exception:
        lines = error_lines(trace.exception, root, view)
    elif trace.frames:
        lines = _stack_lines(trace.frames, root, view)
    if trace.threads or trace.deadlocks or trace.fault:
        lines += trailing_lines(trace, view)
    text = "\n".join(lines)
    if len(text) * 4 > limits.REPORT:
        text = "\n".join(_within_limit(lines))
    return view.fit(text.strip("\n"))


def trailing_lines(trace: Trace, view: View) -> list[str]:
    """Return what a report says after its own exception."""
    lines = [view.paint(f"deadlock: {cycle}", ERROR) for cycle in trace.deadlocks]
    if lines:
        lines.insert(0, "")
    for thread in trace.threads:
        lines += ["", view.paint(_thread_title(thread), ACCENT)]
        if thread.exception:
            lines += error_lines(thread.exception, trace.root, view)
        else:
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
    first, *rest = error.message.split("\n")
    head = f"{first} " if first else ""
    head = view.paint(f"{head}({error.type})", ERROR)
    steps = outline(error.frames, libraries=view.libraries, limit=view.limit)
    if steps and isinstance(steps[0], Frame):
        head = f"{view.paint(place(steps[0], root), BOLD)}: {head}"
    if view.colour and error.type == "AssertionError":
        rest = list(map(view.paint_diff, rest))
    lines = [head, *rest, *remark_lines(error, view)]
    lines += LAYOUTS[view.style].frame_lines(steps, root, view, True)
    lines += member_lines(error, root, view)

    for cause in error.causes:
        lines += LAYOUTS[view.style].spacing
        if cause.skipped:
            lines.append(
                view.paint(f"... {counted(cause.skipped, 'more link')} in the chain...", FAINT)
            )
        lines.append(view.paint(_RELATIONS.get(cause.relation or "", "caused by:"), ACCENT))
        lines += error_lines(cause, root, view)
    return lines


def remark_lines(error: Error, view: View) -> list[str]:
    """Return an exception's notes and hint."""
    lines = [line for note in error.notes for line in note.split("\n")]
    if error.hint:
        lines.append(view.paint(f"Did you mean? {error.hint}", ACCENT))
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
    if thread.exception:
        return f"raised in thread {names}:"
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
