"""Tell which failures have one cause, and say how they differ."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from pytest_richtrace.format import trailing_lines
from pytest_richtrace.model.records import Error, Frame, Gap, Trace, each_error, own_frames
from pytest_richtrace.render import ACCENT, BOLD, MAY_HAVE_CHANGED, View, gap_text, place

_FIRST_TESTS = 3
_LINE = 100


def cause_of(trace: Trace) -> Hashable | None:
    """Return what failures with the same cause share; None if this one must stand alone."""
    if trace.exception is None or trace.fault or not own_frames(trace.exception.frames):
        return None
    return tuple(
        (
            error.type,
            error.relation,
            tuple(
                (frame.path, frame.lineno, frame.label, frame.span) for frame in _split(error)[0]
            ),
        )
        for error in each_error(trace.exception)
    )


def _split(error: Error) -> tuple[list[Frame], list[Frame]]:
    """Return the frames of the cause, and those of the test that merely led to it."""
    frames = own_frames(error.frames)
    if frames and (frames[-1].kind == "test" or frames[-1].kind == "module"):
        inner = frames[:-1]
        if any(frame.origin == "project" and frame.kind != "native" for frame in inner):
            return inner, frames[-1:]
    return frames, []


def _facts(trace: Trace, view: View) -> Iterator[tuple[Hashable, str]]:
    """Yield all that the report shows beyond its cause, each with its place in the report."""
    assert trace.exception
    for number, error in enumerate(each_error(trace.exception)):
        prefix = f"{error.type}: " if number else ""
        yield (number, "message"), f"{prefix}{error.message}" or "(no message)"
        for note in error.notes:
            yield (number, "note"), note
        if error.hint:
            yield (number, "hint"), f"Did you mean? {error.hint}"
        if error.more_members or error.skipped:
            yield (number, "more"), f"{error.more_members + error.skipped:,} more exceptions"
        for gap in error.frames:
            if isinstance(gap, Gap):
                yield (number, "gap"), gap_text(gap)
        for frame in _split(error)[1]:
            yield (number, "caller"), f"from {place(frame, trace.root)}"
        for level, frame in enumerate(own_frames(error.frames)):
            for mark in frame.marks:
                yield (number, level, "mark"), f"mark: {mark}"
            if detail := frame.detail:
                for line in detail.edited_text or ():
                    yield (number, level), line.strip()
                for value in detail.values:
                    yield (
                        (number, level),
                        f"{value.expression} = {value.verbose_text or value.text}",
                    )
                for variable in detail.variables:
                    if not variable.same_as:
                        yield (number, level), f"{variable.name} = {variable.text}"
                if detail.values_unwound or (detail.variables_unwound and detail.variables):
                    yield (number, level, "unwound"), f"values {MAY_HAVE_CHANGED}"
    if beside := trailing_lines(trace, view._replace(colour=False)):
        yield "beside", "\n".join(beside[1:])


def typical(traces: Sequence[Trace]) -> int:
    """Return the index of the first failure with the most common message."""
    messages = [trace.exception and trace.exception.message for trace in traces]
    return messages.index(Counter(messages).most_common(1)[0][0])


def repeat_lines(tests: Sequence[tuple[str, Trace]], shown: int, view: View) -> list[str]:
    """Return the lines that follow the one report that stands for all these tests."""
    base = dict.fromkeys(_facts(tests[shown][1], view))
    variants: dict[tuple[tuple[Hashable, str], ...], list[str]] = {}
    for name, trace in tests:
        facts = base if trace is tests[shown][1] else dict.fromkeys(_facts(trace, view))
        differences = tuple(fact for fact in facts if fact not in base)
        replaced = {where for where, _ in differences}
        differences += tuple(
            (where, f"without: {text.splitlines()[0] if text else ''}")
            for where, text in (base if facts is not base else ())
            if where not in replaced and (where, text) not in facts
        )
        variants.setdefault(differences, []).append(name)
    alike = variants.pop(())

    names = [name for name, _ in tests]
    title = view.paint(f"{len(names):,} tests have this cause:", ACCENT)
    lines = ["", f"{title} {first_names(names)}"]
    file = names[0].partition("::")[0] + "::"
    if all(name.startswith(file) for name in names):
        for group in (alike, *variants.values()):
            group[:] = [name.removeprefix(file) for name in group]
    if variants:
        lines.append(f"  {first_names(alike)}: as above")
    # A different message is the likeliest odd one out, and the rarer the odder.
    for differences, names in sorted(variants.items(), key=_oddness):
        texts = list(dict.fromkeys(text for _, text in differences))
        who = ", ".join(names)
        who = view.paint(who, BOLD) if _has_message(differences) else who
        if sum(map(len, texts + names)) < _LINE and not any("\n" in text for text in texts):
            lines.append(f"  {who}: {', '.join(texts)}")
        else:
            lines.append(f"  {who}:")
            lines += [f"      {line}" for text in texts for line in text.split("\n")]
    return lines


def _has_message(differences: tuple[tuple[Hashable, str], ...]) -> bool:
    return any(where == (0, "message") for where, _ in differences)


def _oddness(variant: tuple[tuple[tuple[Hashable, str], ...], list[str]]) -> tuple[bool, int]:
    return not _has_message(variant[0]), len(variant[1])


def first_names(names: Sequence[str]) -> str:
    more = len(names) - _FIRST_TESTS
    return ", ".join(names[:_FIRST_TESTS]) + (f" and {more:,} more" if more > 0 else "")
