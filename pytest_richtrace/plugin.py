"""The pytest entry point. Every run loads it, so it only hands over.

PYTEST_DONT_REWRITE
"""

from typing import Any

import pytest

import pytest_richtrace
from pytest_richtrace.pristine import PlainImports

with PlainImports():
    from pytest_richtrace.session import hooks, options


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add_options(parser)


def pytest_configure(config: pytest.Config) -> None:
    hooks.start(config)


@pytest.fixture(scope="session")
def caller_locations() -> Any:
    """The function `pytest_richtrace.caller_locations`: the running stack, innermost first."""
    return pytest_richtrace.caller_locations
