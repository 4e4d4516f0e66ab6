"""Read from a pytest item what a report needs to know of it."""

from types import FunctionType, MethodType
from typing import Any

import pytest

from pytest_richtrace import internals
from pytest_richtrace.model.settings import RunningTest


def running_test(item: Any) -> RunningTest:
    if item is None:
        return RunningTest()
    definitions = internals.fixture_definitions(item)
    kinds = {code_id(definition.func): "fixture" for definition in definitions}
    kinds[code_id(internals.test_function(item))] = "test"
    fixtures = {"request", *(definition.argname for definition in definitions)}
    return RunningTest(kinds, fixtures, getattr(item, "funcargs", None) or {}, item.name)


def code_id(function: Any) -> int:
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
    mark = internals.xfail_mark(item)
    if issubclass(type(error), pytest.xfail.Exception):
        return True
    if not mark:
        return False
    raises = mark.raises
    return raises is None or (isinstance(raises, (type, tuple)) and issubclass(type(error), raises))


def shows_xfail_tracebacks(config: pytest.Config) -> bool:
    if config.getoption("runxfail", False):
        return True
    if hasattr(config.option, "xfail_tb"):
        return bool(config.option.xfail_tb)
    return not set("xaA").isdisjoint(config.getoption("reportchars", ""))  # before pytest 8.3
