"""Every private name of pytest's that we use.

Without a required one the plugin steps aside. Without any other, one nicety is lost.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from operator import attrgetter
from types import GeneratorType, TracebackType
from typing import Any

import pytest

with suppress(ImportError):  # `missing` says which
    from _pytest._code.code import (
        ExceptionChainRepr,
        ExceptionRepr,
        ReprEntry,
        ReprFileLocation,
        ReprFuncArgs,
        ReprLocals,
        ReprTraceback,
    )
    from _pytest.config import ConftestImportFailure
    from _pytest.reports import CollectErrorRepr

__all__ = [
    "CollectErrorRepr", "ConftestImportFailure", "ExceptionChainRepr", "ExceptionRepr", "ReprEntry",
    "ReprFileLocation", "ReprFuncArgs", "ReprLocals", "ReprTraceback",
]  # fmt: skip

# Nearly every failure's text comes from this method of its node.
SEAM = "_repr_failure_py"


def missing() -> str | None:
    """Return the first required name that this pytest does not have."""
    if _get(sys.modules.get("_pytest.nodes"), f"Node.{SEAM}") is None:
        return f"Node.{SEAM}"
    return next((name for name in __all__ if name not in globals()), None)


def _get(owner: Any, path: str, default: Any = None) -> Any:
    try:
        found = _getter(path)(owner)
    except AttributeError:
        return default
    return default if found is None else found


_getter = cache(attrgetter)


def pytests_own_report(node: Any, *arguments: Any, **keywords: Any) -> Any:
    return getattr(type(node), SEAM)(node, *arguments, **keywords)


def edited_links(excinfo: Any) -> list[TracebackType] | None:
    """Return the links of `excinfo.traceback` if anyone has read it, and so may have cut it."""
    entries = _get(excinfo, "_traceback")
    links = [_get(entry, "_rawentry") for entry in entries or ()]
    return None if entries is None or None in links else links


def test_function(item: Any) -> Any:
    return vars(item).get("_obj")


def fixture_definitions(item: Any) -> list[Any]:
    """Return the definitions of the fixtures that the item declares or has asked for."""
    found = list(_get(item, "_request._fixture_defs", {}).values())
    for definitions in _get(item, "_fixtureinfo.name2fixturedefs", {}).values():
        found += definitions
    # pytest passes `parametrize` values through a fixture of its own.
    return [
        each for each in found if _get(each, "func.__name__") != "get_direct_param_fixture_func"
    ]


def fixture_variables(item: Any) -> list[tuple[str, object]]:
    """Return the variables of the item's fixtures that wait at their `yield`."""
    return [
        pair
        for definition in _get(item, "_request._fixture_defs", {}).values()
        for finalizer in _get(definition, "_finalizers", ())
        if type(finalizer) is partial
        for generator in finalizer.args
        if type(generator) is GeneratorType and generator.gi_frame
        for pair in generator.gi_frame.f_locals.items()
    ]


def until_fixture_drops(item: Any, error: BaseException, then: Callable[[], object]) -> bool:
    """If a shared fixture has cached this error, arrange to call `then` when it is torn down."""
    for definition in fixture_definitions(item):
        cached = _get(definition, "cached_result", (None,))[-1]
        if (
            definition.scope != "function"
            and (cached[0] if type(cached) is tuple else cached) is error
        ):
            definition.addfinalizer(then)
            return True
    return False


def is_torn_down(item: Any) -> bool:
    stack = _get(item, "session._setupstate.stack")
    return stack is not None and item not in stack and isinstance(item, pytest.Item)


def xfail_mark(item: Any) -> Any:
    key = _get(sys.modules.get("_pytest.skipping"), "xfailed_key")
    return key and item.stash.get(key, None)


def log_records(node: Any) -> list[object]:
    """Return what was logged in the test's setup, and in the phase that has just ended."""
    key = _get(sys.modules.get("_pytest.logging"), "caplog_records_key")
    if not key or key not in node.stash:
        return []
    plugin = node.config.pluginmanager.get_plugin("logging-plugin")
    # Unlike `caplog`'s, the report's records survive `caplog.clear()`.
    return [*node.stash[key].get("setup", ()), *_get(plugin, "report_handler.records", ())]


def captured_stderr(node: Any) -> list[str]:
    return [text for _, name, text in _get(node, "_report_sections", ()) if name == "stderr"]


def was_shown_in_pdb(report: Any) -> bool:
    return hasattr(report, "_pdbshown")


def subtest_description(report: Any) -> str:
    describe = _get(report, "_sub_test_description") or _get(report, "sub_test_description")
    return str(describe()) if describe else ""


def writer_of(terminal: Any) -> Any:
    return _get(terminal, "_tw")


def encoding_of(writer: Any) -> str | None:
    encoding: str | None = _get(writer, "_file.encoding")
    return encoding


def is_terminal(writer: Any) -> bool:
    return bool(_get(writer, "_file.isatty", bool)())


@contextmanager
def fixed_width(writer: Any) -> Iterator[None]:
    """pytest asks the system for the width again for every heading and summary line."""
    unset = getattr(writer, "_terminal_width", 0) is None
    if unset:
        writer._terminal_width = writer.fullwidth
    try:
        yield
    finally:
        if unset:
            writer._terminal_width = None
