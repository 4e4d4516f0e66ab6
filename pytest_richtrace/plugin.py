"""The pytest entry point. Every run loads it, so it only hands over.

PYTEST_DONT_REWRITE
"""

from collections.abc import Generator
from typing import Any

import pytest

import pytest_richtrace
from pytest_richtrace.pristine import PlainImports

with PlainImports():
    from pytest_richtrace.session import hooks, options, outside


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add_options(parser)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, Any, Any]:
    return (yield from outside.reporting_errors(early_config))


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, Any, Any]:
    config.pluginmanager.register(outside.InternalErrors(config))
    return (yield from outside.reporting_errors(config))


def pytest_configure(config: pytest.Config) -> None:
    hooks.start(config)


@pytest.fixture(scope="session")
def caller_locations() -> Any:
    """The function `pytest_richtrace.caller_locations`: the running stack, innermost first."""
    return pytest_richtrace.caller_locations
