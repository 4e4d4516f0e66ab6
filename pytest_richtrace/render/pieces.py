"""The lines that both styles are made of."""

from collections.abc import Sequence
from functools import lru_cache

from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Detail, Frame, Gap, Line
from pytest_richtrace.printable import counted
from pytest_richtrace.pristine import real
from pytest_richtrace.render.view import BOLD, ERROR, FAINT, View, width

AFTER_UNWINDING = "after unwinding"
_VALUES_WIDTH = 68
_TAB = 4


def shown_path(path: str, absolute_path: str | None, root: str) -> str:
    """Return a path relative to the root if it is under it, else absolute."""
    prefix = root.rstrip(real.sep) + real.sep
    if root and path.startswith(prefix) and f"{real.sep}.." not in path:
        return path.removeprefix(prefix).removeprefix(f".{real.sep}")
    path = absolute_path or path
    return path.removeprefix(prefix) if root else path


def place(frame: Frame, root: str) -> str:
    return _place(frame.path, frame.absolute_path, frame.lineno, frame.label, root)


@lru_cache(limits.CACHE_ENTRIES)
def _place(path: str, absolute_path: str | None, lineno: int | None, label: str, root: str) -> str:
    path = shown_path(path, absolute_path, root)
    if lineno is None:
        return f"{path}:in '{label}'"
    return f"{path}:{lineno}:in '{label}'" if label else f"{path}:{lineno}"


def gap_text(gap: Gap) -> str:
    levels = counted(gap.omitted, "level")
    if gap.reason == "recursion":
        cycle = "the level above" if gap.period == 1 else f"the {gap.period} levels above"
        times = gap.omitted // max(gap.period, 1)
        return f"... {levels} of recursion: {cycle}, {times:,} more times..."
    if gap.reason == "library":
        return f"... {levels} in {', '.join(gap.packages[:4])}..."
    return f"... {levels}..."


def source_rows(source: Sequence[Line], view: View) -> list[tuple[str, str]]:
    """Return each line's text, dedented and coloured, with the carets to go beneath it."""
    texts = [view.fit(line.before + line.marked + line.after).expandtabs(_TAB) for line in source]
    margin = min([len(text) - len(text.lstrip(" ")) for text in texts if text], default=0)
    rows = []
    for line, text in zip(source, view.highlight([text[margin:] for text in texts]), strict=True):
        carets = ""
        if line.marked:
            start = width(view.fit(line.before).expandtabs(_TAB))
            end = width(view.fit(line.before + line.marked).expandtabs(_TAB))
            carets = " " * (start - margin) + view.paint("^" * (end - start), ERROR)
        rows.append((text, carets))
    return rows


def source_note(detail: Detail, view: View) -> str:
    more = f"... {counted(detail.more_lines, 'more line')} in this statement"
    return view.paint(f"({detail.source_problem})" if detail.source_problem else more, FAINT)


def value_lines(detail: Detail, view: View, *, verbose: bool) -> list[str]:
    """Return the values on one line if they fit, else one to a line."""
    pairs = [
        (each.expression, (verbose and each.verbose_text) or each.text) for each in detail.values
    ]
    if verbose:  # a long value is not worth printing both here and among the variables
        listed = {variable.name for variable in detail.variables}
        pairs = [
            pair for pair in pairs if len(pair[1]) <= _VALUES_WIDTH // 2 or pair[0] not in listed
        ]
        if not pairs:
            return []
    lines = [f"{view.paint(name, BOLD)} = {text}" for name, text in pairs]
    if sum(len(name) + len(text) + 5 for name, text in pairs) <= _VALUES_WIDTH:
        lines = [", ".join(lines)]
    if detail.values_unwound and not verbose:
        note = view.paint(f"({AFTER_UNWINDING})", FAINT)
        lines = [f"{lines[0]}  {note}"] if len(lines) == 1 else [*lines, note]
    return lines
