"""Read from a pytest item what a report needs to know of it."""

from types import FunctionType, MethodType
from typing import Any

import pytest
from _pytest import skipping

from pytest_richtrace.model.settings import RunningTest


def running_test(item: Any) -> RunningTest:
    state = vars(item) if item else {}
    request = state.get("_request")
    info = state.get("_fixtureinfo")
    definitions = list(getattr(request, "_fixture_defs", {}).values())
    if info:
        definitions += [each for found in info.name2fixturedefs.values() for each in found]
    kinds, fixtures = {}, {"request"}
    for definition in definitions:
        # pytest passes `parametrize` values through a fixture of its own.
        if getattr(definition.func, "__name__", "") != "get_direct_param_fixture_func":
            fixtures.add(definition.argname)
            kinds[_code_id(definition.func)] = "fixture"
    kinds[_code_id(state.get("_obj"))] = "test"
    return RunningTest(kinds, fixtures, state.get("funcargs") or {})


def _code_id(function: Any) -> int:
    """Return the id of the code that the user wrote, beneath any decorators."""
    for _ in range(20):
        if type(function) is MethodType:
            function = function.__func__
        if type(function) is not FunctionType:
            break
        state = vars(function)
        inner = state.get("__wrapped__") or getattr(state.get("hypothesis"), "inner_test", None)
        if inner is None:
            return id(function.__code__)
        function = inner
    return 0


def is_expected_failure(item: Any, error: BaseException) -> bool:
    """Tell whether pytest is going to call this failure an xfail."""
    if item.config.getoption("runxfail", False):
        return False
    if issubclass(type(error), pytest.xfail.Exception):
        return True
    mark = item.stash.get(skipping.xfailed_key, None)
    if not mark:
        return False
    raises = mark.raises
    return raises is None or (isinstance(raises, (type, tuple)) and issubclass(type(error), raises))


def shows_xfail_tracebacks(config: pytest.Config) -> bool:
    if hasattr(config.option, "xfail_tb"):
        return bool(config.option.xfail_tb)
    return not set("xaA").isdisjoint(config.getoption("reportchars", ""))  # before pytest 8.3
