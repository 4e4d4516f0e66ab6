"""Read from a pytest item what a report needs to know of it."""

from collections.abc import Callable
from functools import lru_cache
from types import FunctionType, MethodType
from typing import Any

import pytest
from _pytest import skipping

from pytest_richtrace.model.settings import RunningTest


def running_test(item: Any) -> RunningTest:
    state = vars(item) if item else {}
    kinds, fixtures = _fixtures(*_definitions(item))
    test = {_code_id(state.get("_obj")): "test"}
    return RunningTest(kinds | test, fixtures, state.get("funcargs"))


@lru_cache(1)  # neighbouring tests mostly have the same ones
def _fixtures(*definitions: Any) -> tuple[dict[int, str], set[str]]:
    kinds, names = {}, {"request"}
    for definition in definitions:
        # pytest passes `parametrize` values through a fixture of its own.
        if getattr(definition.func, "__name__", "") != "get_direct_param_fixture_func":
            names.add(definition.argname)
            kinds[_code_id(definition.func)] = "fixture"
    return kinds, names


def _definitions(item: Any) -> list[Any]:
    """Return the definitions of the fixtures that the item declares or has asked for."""
    found = list(getattr(getattr(item, "_request", None), "_fixture_defs", {}).values())
    if info := getattr(item, "_fixtureinfo", None):
        for definitions in info.name2fixturedefs.values():
            found += definitions
    return found


def is_torn_down(item: Any) -> bool:
    stack = getattr(getattr(item.session, "_setupstate", None), "stack", None)
    return stack is not None and item not in stack and isinstance(item, pytest.Item)


def until_fixture_drops(item: Any, error: BaseException, then: Callable[[], object]) -> bool:
    """If a shared fixture has cached this error, arrange to call `then` when it is torn down."""
    for definition in _definitions(item):
        cached = definition.cached_result and definition.cached_result[2]
        if (
            definition.scope != "function"
            and (cached[0] if type(cached) is tuple else cached) is error
        ):
            definition.addfinalizer(then)
            return True
    return False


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
    mark = item.stash.get(skipping.xfailed_key, None)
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
