"""Decide whether the plugin takes part in this run."""

import os
import sys
from types import FrameType

import pytest

from pytest_richtrace.model.settings import Options

_UNWILLING = pytest.StashKey[bool]()
_OPTED_IN = "PYTEST_RICHTRACE_PYTESTER"
_STARTED_BY = "PYTEST_RICHTRACE_PARENT_PATH"


def in_unwilling_pytester_run(config: pytest.Config, options: Options) -> bool:
    """Tell whether someone's `pytester` test started this run, expecting pytest's own text."""
    if _UNWILLING not in config.stash:
        config.stash[_UNWILLING] = _is_unwilling(config, options)
    return config.stash[_UNWILLING]


def _is_unwilling(config: pytest.Config, options: Options) -> bool:
    environment = pytest.MonkeyPatch()
    config.add_cleanup(environment.undo)
    willing = options.named or _OPTED_IN in os.environ
    if options.in_pytester:
        environment.setenv(_OPTED_IN, "1")
    if hasattr(config, "workerinput"):
        return "richtrace" not in config.workerinput  # it follows its controller
    if _launched_by_pytester():
        # Processes that this run's tests start inherit the signs of pytester.
        environment.setenv(_STARTED_BY, os.environ["PYTHONPATH"])
        return not willing
    return not willing and _called_by_pytester()


def _launched_by_pytester() -> bool:
    """pytester gives a subprocess private folders and puts its folder first on the path."""
    environ = os.environ
    path = environ.get("PYTHONPATH")
    return bool(
        path
        and "PYTEST_DEBUG_TEMPROOT" in environ
        and "USERPROFILE" in environ
        and path != environ.get(_STARTED_BY)
        and path.partition(os.pathsep)[0] == os.getcwd()
    )


def _called_by_pytester() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame:
        module = frame.f_globals.get("__name__")
        if module in ("_pytest.pytester", "_pytest.runner"):  # the latter: a test's `pytest.main`
            return bool(module == "_pytest.pytester")
        frame = frame.f_back
    return False
