"""The choices that shape a report, and which of them are in force."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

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


class RunningTest:
    """What capture needs to know of the test in progress."""

    cleaned_up = False  # whether its teardown has run since the exception was raised

    def __init__(
        self,
        kinds: Mapping[int, str] | None = None,  # id of a code object: "test" or "fixture"
        fixtures: Collection[str] = (),
        arguments: dict[str, object] | None = None,
    ) -> None:
        self.kinds, self.fixtures, self.arguments = kinds or {}, fixtures, arguments or {}


class Beside:
    """What has happened beside the running test, and waits for its next report."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.errors: list[tuple[object, BaseException]] = []  # each with its thread
        self.unittest_cleans_up = False  # between a failure and its report
        self.timeout: Any = None  # a recorder, and the threads and tasks that it saw


class current:
    """Set by the plugin, so that backtraces made through the API agree with the run's reports."""

    settings = Settings()
    test: Callable[[], RunningTest] = RunningTest
