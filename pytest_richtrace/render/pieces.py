"""The lines that both styles are made of."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby

from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Detail, Frame, Gap, Line, Value
from pytest_richtrace.model.settings import STYLES
from pytest_richtrace.printable import counted
from pytest_richtrace.render.view import BOLD, ERROR, FAINT, View, width

MAY_HAVE_CHANGED = "may have changed since"
VALUES_WIDTH = 66
_TAB = 4


def shown_path(path: str, absolute_path: str | None, root: str) -> str:
    """Return a path relative to the root if it is under it, else absolute."""
    sep = "/" if root.startswith("/") else "\\"  # a record may come from another system
    prefix = root.rstrip(sep) + sep
    if root and path.startswith(prefix) and f"{sep}.." not in path:
        return path.removeprefix(prefix).removeprefix(f".{sep}")
    path = absolute_path or path
    return path.removeprefix(prefix) if root else path


def place(frame: Frame, root: str, view: View | None = None) -> str:
    """Return `path:line:in 'label'`. In the ruby style an installed file starts at its package."""
    path = shown_path(frame.path, frame.absolute_path, root)
    if view and frame.package and not (view.libraries or STYLES[view.style].every_frame):
        short = _from_package(frame.absolute_path or frame.path, frame.package)
        path = (
            view.link(short, frame.absolute_path or frame.path)
            if short and len(short) < len(path)
            else path
        )
    if frame.lineno is None:
        return f"{path}:in '{frame.label}'"
    return f"{path}:{frame.lineno}:in '{frame.label}'" if frame.label else f"{path}:{frame.lineno}"


@lru_cache(limits.CACHED_FILES)
def _from_package(path: str, package: str) -> str | None:
    found = re.search(
        rf"(?:-packages|[\\/]lib[\\/]python[^\\/]*|[\\/]Lib)[\\/]({re.escape(package)}\b.*)", path
    )
    return found and found[1]


def gap_text(gap: Gap) -> str:
    levels = counted(gap.omitted, "level")
    if gap.reason == "recursion":
        cycle = "the level above" if gap.period == 1 else f"the {gap.period} levels above"
        times = gap.omitted // max(gap.period, 1)
        return f"... {levels} of recursion: {cycle}, {times:,} more times..."
    if gap.reason == "library":
        return f"... {levels} in {', '.join(gap.packages[:4])}..."
    return f"... {levels}..."


@lru_cache(2048)
def numbered_lines(
    source: tuple[Line, ...], lineno: int | None, view: View, indent: str
) -> tuple[tuple[str, ...], str]:
    """Return the lines with their numbers and carets, and the gutter for lines without a number."""
    digits = len(str(source[-1].number)) if source else 0
    gutter = f"{indent}{' ' * (digits + 3)}{view.paint('|', FAINT)} "
    texts = [view.fit(line.before + line.marked + line.after).expandtabs(_TAB) for line in source]
    margin = min([len(text) - len(text.lstrip(" ")) for text in texts if text.strip()], default=0)
    has_carets = sum(bool(line.marked) for line in source) == 1
    lines = []
    for line, text in zip(
        source, _highlighted(source, [text[margin:] for text in texts], view), strict=True
    ):
        pointer = view.paint(">", ERROR) if line.number == lineno else " "
        lines.append(
            f"{indent}{pointer} {view.paint(f'{line.number:{digits}} |', FAINT)} {text}".rstrip()
        )
        if line.marked and has_carets:
            start = width(view.fit(line.before).expandtabs(_TAB))
            end = width(view.fit(line.before + line.marked).expandtabs(_TAB))
            lines.append(gutter + " " * (start - margin) + view.paint("^" * (end - start), ERROR))
    return tuple(lines), gutter


def _highlighted(source: Sequence[Line], texts: list[str], view: View) -> Iterator[str]:
    """Colour each run of lines alone, since a gap may cut a string short."""
    runs = groupby(enumerate(source), lambda pair: pair[1].number - pair[0])
    for _, run in runs:
        yield from view.highlight([texts[index] for index, _ in run])


def source_note(detail: Detail, view: View) -> str:
    more = f"... {counted(detail.more_lines, 'more line')} in this statement"
    return view.paint(f"({detail.source_problem})" if detail.source_problem else more, FAINT)


def value_lines(pairs: Sequence[tuple[Value, str]], unwound: bool, view: View) -> list[str]:
    """Return values with their texts, as many to a line as fit; the doubtful ones last."""
    lines = _packed([pair for pair in pairs if pair[0].steady or not unwound], view, "")
    doubtful = [pair for pair in pairs if unwound and not pair[0].steady]
    return lines + _packed(doubtful, view, "  " + view.paint(f"({MAY_HAVE_CHANGED})", FAINT))


def _packed(pairs: Sequence[tuple[Value, str]], view: View, ending: str) -> list[str]:
    rows: list[list[str]] = []
    room = 0
    for value, text in pairs:
        size = len(value.expression) + len(text) + 5
        if size > room:
            rows.append([])
            room = VALUES_WIDTH - (len(MAY_HAVE_CHANGED) + 4 if ending else 0)
        rows[-1].append(f"{view.paint(value.expression, BOLD)} = {text}")
        room -= size
    return [", ".join(row) + ending for row in rows]
