"""The choices that shape a report, and which of them are in force."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from pytest_richtrace.pristine import START_FOLDER

STYLES = ("ruby", "verbose")


class Settings(NamedTuple):
    style: str = "ruby"
    limit: int | None = None
    mask: bool = True
    secret_names: tuple[str, ...] = ()
    expanded: bool = False
    full_trace: bool = False
    root: str = START_FOLDER


class RunningTest(NamedTuple):
    """What capture needs to know of the test in progress."""

    kinds: Mapping[int, str] = {}  # id of a code object: "test" or "fixture"
    fixtures: Collection[str] = ()
    arguments: Mapping[str, object] = {}


class current:
    """Set by the plugin, so that backtraces made through the API agree with the run's reports."""

    settings = Settings()
    test: Callable[[], RunningTest] = RunningTest
