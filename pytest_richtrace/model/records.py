"""What a failure is once it holds only masked, bounded, printable text.

The field names are the JSON format's (docs/json.md): renaming one changes its version.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, final

# `make(Frame, fields)`, given every field, is twice as quick as calling the class.
make = tuple.__new__


class Span(NamedTuple):
    """A range of source. Columns count UTF-8 bytes from 0, as Python's own positions do."""

    line: int
    column: int
    end_line: int
    end_column: int


class Line(NamedTuple):
    """A source line, split around the part that failed."""

    number: int
    before: str
    marked: str = ""
    after: str = ""
    failing: bool = True


class Value(NamedTuple):
    """Something that the failing expression read."""

    expression: str
    text: str
    verbose_text: str | None = None


class Variable(NamedTuple):
    name: str
    role: str
    type: str
    text: str
    declared: str | None = None
    same_as: str | None = None


class Detail(NamedTuple):
    """What is shown beneath a frame's location."""

    focus: bool = False
    source: tuple[Line, ...] = ()
    more_lines: int = 0
    source_problem: str | None = None
    values: tuple[Value, ...] = ()
    values_unwound: bool = False
    variables: tuple[Variable, ...] = ()
    more_variables: int = 0
    blocks: tuple[str, ...] = ()
    variables_unwound: bool = False
    edited_text: tuple[str, ...] | None = None


class Frame(NamedTuple):
    path: str
    lineno: int | None
    label: str
    base_label: str
    absolute_path: str | None = None
    module: str | None = None
    span: Span | None = None
    kind: str = "function"
    event: str | None = None
    origin: str = "project"
    package: str | None = None
    marks: tuple[str, ...] = ()
    detail: Detail | None = None


@final
class Gap(NamedTuple):
    """Frames that were left out, for `recursion`, a `library` or a `limit`."""

    omitted: int
    reason: str
    period: int = 0
    packages: tuple[str, ...] = ()


Step = Frame | Gap


class Error(NamedTuple):
    """One exception. Its chain is flat: `causes` runs from the nearest link to the root."""

    type: str
    message: str = ""
    frames: tuple[Step, ...] = ()
    notes: tuple[str, ...] = ()
    hint: str | None = None
    members: tuple["Error", ...] = ()
    more_members: int = 0
    causes: tuple["Error", ...] = ()
    relation: str | None = None
    number: int | None = None
    skipped: int = 0
    repeated: bool = False
    call: str | None = None


class Thread(NamedTuple):
    """Threads or tasks that stand at the same place, or one thread that raised."""

    kind: str
    names: tuple[str, ...]
    total: int = 1
    frames: tuple[Step, ...] = ()
    exception: Error | None = None
    holds: tuple[str, ...] = ()
    waits_for: str | None = None


class Trace(NamedTuple):
    """A whole report: an exception or a bare stack, and the threads beside it."""

    root: str
    exception: Error | None = None
    frames: tuple[Step, ...] = ()
    threads: tuple[Thread, ...] = ()
    more_threads: int = 0
    deadlocks: tuple[str, ...] = ()
    fault: str | None = None
    locations: tuple[Frame, ...] | None = None


def own_frames(steps: tuple[Step, ...]) -> list[Frame]:
    return [step for step in steps if isinstance(step, Frame)]


def each_error(error: Error) -> Iterator[Error]:
    """Yield an exception and all that hang from it, in the order in which they are printed."""
    yield error
    for other in error.members + error.causes:
        yield from each_error(other)


def rewrite_text(
    trace: Trace, change: Callable[[str], str], change_source: Callable[[str], str] = str
) -> Trace:
    """Return the trace with all text from the user's data, and from their source, changed."""

    def each(texts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(change, texts))

    def detail(old: Detail) -> Detail:
        return old._replace(
            source=tuple(
                Line(
                    number, change_source(before), change_source(mark), change_source(after), fails
                )
                for number, before, mark, after, fails in old.source
            ),
            values=tuple(
                Value(change_source(expression), change(text), verbose and change(verbose))
                for expression, text, verbose in old.values
            ),
            variables=tuple(item._replace(text=change(item.text)) for item in old.variables),
            blocks=tuple(map(change_source, old.blocks)),
            edited_text=old.edited_text and each(old.edited_text),
        )

    def frames(steps: tuple[Step, ...]) -> tuple[Step, ...]:
        return tuple(
            step._replace(marks=each(step.marks), detail=step.detail and detail(step.detail))
            if isinstance(step, Frame) and (step.marks or step.detail)
            else step
            for step in steps
        )

    def error(old: Error) -> Error:
        return old._replace(
            message=change(old.message),
            notes=each(old.notes),
            hint=old.hint and change(old.hint),
            call=old.call and change(old.call),
            frames=frames(old.frames),
            members=tuple(map(error, old.members)),
            causes=tuple(map(error, old.causes)),
        )

    def thread(old: Thread) -> Thread:
        return old._replace(
            names=each(old.names),
            frames=frames(old.frames),
            exception=old.exception and error(old.exception),
            holds=each(old.holds),
            waits_for=old.waits_for and change(old.waits_for),
        )

    return trace._replace(
        exception=trace.exception and error(trace.exception),
        frames=frames(trace.frames),
        threads=tuple(map(thread, trace.threads)),
        deadlocks=each(trace.deadlocks),
        locations=trace.locations and tuple(own_frames(frames(trace.locations))),
    )
