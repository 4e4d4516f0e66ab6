"""The choices that shape a report, and which of them are in force."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, NamedTuple

from pytest_richtrace.pristine import START_FOLDER

if TYPE_CHECKING:  # a run that passes needs no records
    from pytest_richtrace.model.records import Value


class Style(NamedTuple):
    """What a style records of each frame. `render.layouts` says how it is printed."""

    name: str
    every_frame: bool  # source and variables for each frame of the project
    calls_reprs: bool


RUBY = Style("ruby", every_frame=False, calls_reprs=False)
VERBOSE = Style("verbose", every_frame=True, calls_reprs=True)
STYLES = {style.name: style for style in (RUBY, VERBOSE)}


class Project(NamedTuple):
    """What tells the project's code from a library's."""

    root: str = START_FOLDER
    rules: tuple[str, ...] = ()  # modules and folders; those that start with "-" are not its own


class Settings(NamedTuple):
    style: Style = RUBY
    limit: int | None = None
    mask: bool = True
    secret_names: tuple[str, ...] = ()
    expanded: bool = False
    full_trace: bool = False
    root: str = START_FOLDER
    project: Project = Project()


class Comparison(NamedTuple):
    """The latest comparison that pytest explained. Ids keep nothing alive."""

    operator: str
    left_id: int
    right_id: int


class Options(NamedTuple):
    """The settings, and the choices that only matter to a pytest run."""

    settings: Settings
    fold: bool
    json_path: str | None
    hang_seconds: float | None
    calls: bool
    in_pytester: bool
    named: bool  # whether any `--trace-*` option or twin was given
    pytest_form: bool  # whether the user asked for one of pytest's own traceback forms


class RunningTest(NamedTuple):
    """What capture needs to know of the test in progress."""

    kinds: Mapping[int, str] = {}  # by the id of a code object: "test" or "fixture"
    fixtures: Collection[str] = ()
    arguments: Mapping[str, object] = {}
    name: str = ""
    comparison: Comparison | None = None
    values_at_raise: Mapping[tuple[int, int, int], tuple["Value", ...]] = {}  # `--trace-calls`
    cleaned_up: bool = False  # whether its teardown has run since the exception was raised
