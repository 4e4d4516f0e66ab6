"""Tell which failures can be printed as one, and say how they differ."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from pytest_richtrace.format import remark_lines, trailing_lines
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import (
    Detail,
    Error,
    Frame,
    Gap,
    Trace,
    each_error,
    is_failed_check,
    own_frames,
)
from pytest_richtrace.printable import counted
from pytest_richtrace.render import ACCENT, BOLD, FAINT, MAY_HAVE_CHANGED, View, gap_text, place

_FIRST_TESTS = 3
_LINE = 100
_VARIANT_LINES = 8
_VARIANT_WIDTH = 300


class _Fact(NamedTuple):
    """Something that a report shows beyond its place."""

    where: Hashable  # what it would replace in another report
    text: str
    is_value: bool = False  # a value may be unknown without being different


def fold_key(trace: Trace) -> Hashable | None:
    """Return what failures share that are printed as one; None if this one must stand alone."""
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
        for error in _errors(trace)
    )


def _errors(trace: Trace) -> list[Error]:
    tops = [trace.exception, *(related.exception for related in trace.related)]
    return [error for top in tops if top for error in each_error(top)]


def _split(error: Error) -> tuple[list[Frame], list[Frame]]:
    """Return the frames of the place, and those of the test that merely led to it."""
    frames = own_frames(error.frames)
    if frames and (frames[-1].kind == "test" or frames[-1].kind == "module"):
        inner = frames[:-1]
        if any(frame.origin == "project" and frame.kind != "native" for frame in inner):
            return inner, frames[-1:]
    return frames, []


def _facts(trace: Trace, name: str) -> Iterator[_Fact]:
    """Yield a report's facts, without the values that the test's name spells out."""
    parameters = f"-{name.partition('[')[2].rpartition(']')[0]}-"
    for number, error in enumerate(_errors(trace)):
        prefix = f"{error.type}: " if number else ""
        yield _Fact((number, "message"), f"{prefix}{error.message}" or "(no message)")
        if remarks := remark_lines(error, View()):
            yield _Fact((number, "remarks"), "\n".join(remarks))
        if error.more_members or error.skipped:
            yield _Fact((number, "more"), f"{error.more_members + error.skipped:,} more exceptions")
        yield from (
            _Fact((number, "gap"), gap_text(gap)) for gap in error.frames if isinstance(gap, Gap)
        )
        for frame in _split(error)[1]:
            lines = frame.detail.source if frame.detail else ()
            own = "".join(
                f": {(line.before + line.marked + line.after).strip()}"
                for line in lines
                if line.number == frame.lineno
            )
            yield _Fact((number, "caller"), f"from {place(frame, trace.root)}{own}")
        for level, frame in enumerate(own_frames(error.frames)):
            yield from (_Fact((number, level, "mark"), f"mark: {mark}") for mark in frame.marks)
            if detail := frame.detail:
                yield from (
                    _Fact((number, level), line.strip()) for line in detail.edited_text or ()
                )
                for expression, text in _values(detail):
                    if f"-{text.strip(chr(39))}-" not in parameters:
                        yield _Fact((number, level), f"{expression} = {text}", is_value=True)
    if trace.threads or trace.deadlocks:
        yield _Fact(
            "threads",
            "\n".join(
                trailing_lines(trace._replace(related=(), calls=(), more_calls=0), View())[1:]
            ),
        )


def _values(detail: Detail) -> Iterator[tuple[str, str]]:
    doubt = f" ({MAY_HAVE_CHANGED})"
    for value in detail.values:
        yield (
            value.expression,
            (value.verbose_text or value.text)
            + doubt * (detail.values_unwound and not value.steady),
        )
    named = {value.expression for value in detail.values}
    for variable in detail.variables:
        if not (variable.same_as or variable.name in named):
            yield variable.name, variable.text + doubt * detail.variables_unwound


def typical(traces: Sequence[Trace]) -> int:
    """Return the index of the first failure with the most common message."""
    messages = [trace.exception and trace.exception.message for trace in traces]
    return messages.index(Counter(messages).most_common(1)[0][0])


def repeat_lines(tests: Sequence[tuple[str, Trace]], shown: int, view: View) -> list[str]:
    """Return the lines that follow the one report that stands for all these tests."""
    model = tests[shown][1]
    base = dict.fromkeys(_facts(model, ""))
    common, names = shortened([name for name, _ in tests])
    variants: dict[tuple[_Fact, ...], list[str]] = {}
    for (whole_name, trace), name in zip(tests, names, strict=True):
        differences = (
            () if trace is model else _differences(dict.fromkeys(_facts(trace, whole_name)), base)
        )
        variants.setdefault(differences, []).append(name)
    alike = variants.pop(())

    # An `assert` is only where a cause shows, and different messages may have different causes.
    is_one = (
        model.exception
        and not is_failed_check(model.exception)
        and not any(map(_has_message, variants))
    )
    title = view.paint(
        f"{len(names):,} tests {'have this cause' if is_one else 'fail at this line'}:", ACCENT
    )
    if not variants:
        return ["", f"{title} {common}{first_names(names)}"]
    lines = [
        "",
        f"{title} {common.removesuffix('::')}".rstrip(),
        f"  {first_names(alike)}: as above",
    ]
    # A different message is the likeliest odd one out, and the rarer the odder.
    ordered = sorted(
        variants.items(), key=lambda variant: (not _has_message(variant[0]), len(variant[1]))
    )
    for differences, group in ordered[: limits.FOLDED_VARIANTS]:
        lines += _variant_lines(differences, first_names(group), view)
    if rest := sum(len(group) for _, group in ordered[limits.FOLDED_VARIANTS :]):
        lines.append(
            view.paint(f"  ... {rest:,} more differ too; --trace-repeats=show prints each", FAINT)
        )
    return lines


def _differences(facts: dict[_Fact, None], base: dict[_Fact, None]) -> tuple[_Fact, ...]:
    found = [fact for fact in facts if fact not in base]
    present = {fact.where for fact in found}
    lacking = [
        fact for fact in base if not (fact.is_value or fact in facts or fact.where in present)
    ]
    return (
        *found,
        *(_Fact(fact.where, f"without: {fact.text.partition(chr(10))[0]}") for fact in lacking),
    )


def _variant_lines(differences: tuple[_Fact, ...], names: str, view: View) -> list[str]:
    texts = list(dict.fromkeys(fact.text for fact in differences))
    who = view.paint(names, BOLD) if _has_message(differences) else names
    if sum(map(len, texts)) + len(names) < _LINE and not any("\n" in text for text in texts):
        return [f"  {who}: {', '.join(texts)}"]
    lines = []
    for text in texts[: limits.VALUES_READ]:
        own = [line for line in text.split("\n") if line.strip()]
        if len(own) > _VARIANT_LINES + 1:
            own[_VARIANT_LINES:] = [f"... {len(own) - _VARIANT_LINES:,} more lines"]
        lines += [
            line if len(line) <= _VARIANT_WIDTH else f"{line[:_VARIANT_WIDTH]}..." for line in own
        ]
    if len(texts) > limits.VALUES_READ:
        lines.append(f"... {counted(len(texts) - limits.VALUES_READ, 'more difference')}")
    return [f"  {who}:", *(f"      {line}" for line in lines)]


def _has_message(differences: tuple[_Fact, ...]) -> bool:
    return any(fact.where == (0, "message") for fact in differences)


def shortened(names: Sequence[str]) -> tuple[str, list[str]]:
    """Return the file, class and function that all these tests share, and what is left of each."""
    head = re.split(r"(?=\[| \()", names[0], maxsplit=1)[0]
    ends = [len(head), *reversed([found.end() for found in re.finditer("::", head)])]
    for end in ends:
        common = head[:end]
        if all(
            name.startswith(common) and (common.endswith("::") or name[end : end + 1] in ("[", " "))
            for name in names
        ):
            return common, [name[end:] for name in names]
    return "", list(names)


def first_names(names: Sequence[str]) -> str:
    more = len(names) - _FIRST_TESTS
    shown = [
        name.strip() if len(name) <= _LINE else f"{name[:_LINE]}..."
        for name in names[:_FIRST_TESTS]
    ]
    return ", ".join(shown) + (f" and {more:,} more" if more > 0 else "")
