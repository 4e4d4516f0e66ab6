"""What a failure is once it holds only masked, bounded, printable text.

The field names are the JSON format's (docs/json.md): renaming one changes its version.
"""

from collections.abc import Iterable, Iterator
from typing import Annotated, NamedTuple, final

# A plain `str` field is one line of the user's data. `model.texts` reaches all four kinds.
Prose = Annotated[str, "prose"]  # data that may take several lines
Code = Annotated[str, "code"]  # source, where a word outside quotes is a variable's name
Name = Annotated[str, "name"]  # a path, a label or a word of ours


class Span(NamedTuple):
    """A range of source. Columns count UTF-8 bytes from 0, as Python's own positions do."""

    line: int
    column: int
    end_line: int
    end_column: int


class Line(NamedTuple):
    """A source line, split around the part that failed."""

    number: int
    before: Code
    marked: Code = ""
    after: Code = ""
    failing: bool = True
    led_here: bool = False


class Value(NamedTuple):
    """Something that the failing statement, or what led to it, read."""

    expression: Code
    text: str
    verbose_text: str | None = None
    steady: bool = False


class Variable(NamedTuple):
    name: Name
    role: Name
    type: Name
    text: str
    declared: Name | None = None
    same_as: Name | None = None


class Detail(NamedTuple):
    """What is shown beneath a frame's location."""

    focus: bool = False
    source: tuple[Line, ...] = ()
    more_lines: int = 0
    source_problem: Name | None = None
    values: tuple[Value, ...] = ()
    values_unwound: bool = False
    variables: tuple[Variable, ...] = ()
    more_variables: int = 0
    blocks: tuple[Code, ...] = ()
    variables_unwound: bool = False
    edited_text: tuple[str, ...] | None = None
    quoted: bool = False


class Frame(NamedTuple):
    path: Name
    lineno: int | None
    label: Name
    base_label: Name
    absolute_path: Name | None = None
    module: Name | None = None
    span: Span | None = None
    kind: Name = "function"
    event: Name | None = None
    origin: Name = "project"
    package: Name | None = None
    marks: tuple[str, ...] = ()
    detail: Detail | None = None


@final
class Gap(NamedTuple):
    """Frames that were left out, for `recursion`, a `library` or a `limit`."""

    omitted: int
    reason: Name
    period: int = 0
    packages: tuple[Name, ...] = ()


Step = Frame | Gap


class Difference(NamedTuple):
    """Where the two sides of a failed `==` part."""

    path: str
    left: str
    right: str
    how: Name = ""


class Colour(NamedTuple):
    """A colour code that stood in a message."""

    line: int
    column: int
    code: Name


class Said(NamedTuple):
    """What a response, a command or an exception has stored beyond the message."""

    name: Code
    text: Prose


class Error(NamedTuple):
    """One exception. Its chain is flat: `causes` runs from the nearest link to the root."""

    type: Name
    message: Prose = ""
    frames: tuple[Step, ...] = ()
    notes: tuple[Prose, ...] = ()
    hint: str | None = None
    members: tuple["Error", ...] = ()
    more_members: int = 0
    causes: tuple["Error", ...] = ()
    relation: Name | None = None
    number: int | None = None
    skipped: int = 0
    repeated: bool = False
    call: str | None = None
    suggestion: str = ""
    difference: Difference | None = None
    colours: tuple[Colour, ...] = ()
    said: tuple[Said, ...] = ()


class Related(NamedTuple):
    """An exception that never reached the test, and how we know of it."""

    kind: Name
    source: str
    exception: Error
    total: int = 1


class Caught(NamedTuple):
    """An exception that a call caught and did not raise again."""

    text: str
    frame: Frame
    total: int = 1


class Call(NamedTuple):
    """A call into the project. Its frame stands at the line where it ended."""

    frame: Frame
    depth: int
    arguments: tuple[Value, ...] = ()
    outcome: Name = "running"
    result: str = ""
    total: int = 1
    more_uncounted: bool = False
    caught: tuple[Caught, ...] = ()


class CallTree(NamedTuple):
    """The calls from one line of the test, one fixture or one thread, each before those it made."""

    source: str
    calls: tuple[Call, ...]


class Thread(NamedTuple):
    """Threads or tasks that stand at the same place."""

    kind: Name
    names: tuple[str, ...]
    total: int = 1
    frames: tuple[Step, ...] = ()
    holds: tuple[str, ...] = ()
    waits_for: str | None = None


class Trace(NamedTuple):
    """A whole report: an exception or a bare stack, and the threads beside it."""

    root: Name
    exception: Error | None = None
    frames: tuple[Step, ...] = ()
    threads: tuple[Thread, ...] = ()
    more_threads: int = 0
    deadlocks: tuple[str, ...] = ()
    fault: Name | None = None
    locations: tuple[Frame, ...] | None = None
    related: tuple[Related, ...] = ()
    more_related: int = 0
    calls: tuple[CallTree, ...] = ()
    more_calls: int = 0


def own_frames(steps: tuple[Step, ...]) -> list[Frame]:
    return [step for step in steps if isinstance(step, Frame)]


def each_error(error: Error) -> Iterator[Error]:
    """Yield an exception and all that hang from it, in the order in which they are printed."""
    yield error
    for other in error.members + error.causes:
        yield from each_error(other)


def level_count(steps: Iterable[object]) -> int:
    return sum(step.omitted if isinstance(step, Gap) else 1 for step in steps)


def is_failed_check(error: Error) -> bool:
    """Tell whether a test found something wrong, as against code that broke."""
    return error.type in ("AssertionError", "Failed")
