"""Report an error in a root conftest or in one of the project's hooks. Exit codes stay."""

import sys
from collections.abc import Generator
from contextlib import suppress
from typing import Any

import pytest

from pytest_richtrace import internals
from pytest_richtrace.pristine import PlainImports
from pytest_richtrace.session import activation
from pytest_richtrace.session.options import read_options


def report_of(config: pytest.Config, error: BaseException) -> str | None:
    """Return our report, or None to keep pytest's text."""
    with suppress(Exception):
        options = read_options(config)
        if not (internals.missing() or activation.in_unwilling_pytester_run(config, options)):
            with PlainImports():
                from pytest_richtrace.reporting import text_outside_tests
            return text_outside_tests(error, options.settings)
    return None


def reporting_errors(config: pytest.Config) -> Generator[None, Any, Any]:
    """Wrap a hook out of which an error would end the run with pytest's or Python's own text."""
    try:
        return (yield)
    except pytest.UsageError:
        raise
    except Exception as error:
        known = config.known_args_namespace
        if type(error) is not getattr(internals, "ConftestImportFailure", None):
            _print_if_uncaught(error, report_of(config, error))
        elif not (known.help or known.version) and (
            text := report_of(config, error.__cause__ or error)
        ):
            # It has the exit code of a conftest that cannot be imported.
            raise pytest.UsageError(
                f"while loading {getattr(error, 'path', 'a conftest')}:\n{text}"
            ) from None
        raise


def _print_if_uncaught(error: BaseException, text: str | None) -> None:
    """A program that called `pytest.main` still gets the exception."""
    previous, key = sys.excepthook, id(error)

    def hook(kind: type[BaseException], raised: BaseException, start: Any) -> None:
        if id(raised) == key:
            print(text, file=sys.stderr)
        else:
            previous(kind, raised, start)

    if text:
        sys.excepthook = hook


class InternalErrors:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    @pytest.hookimpl(tryfirst=True)
    def pytest_internalerror(self, excrepr: Any, excinfo: Any) -> None:
        """The terminal, JUnit and pytest-xdist all print this one object."""
        if text := report_of(self._config, excinfo.value):
            excrepr.toterminal = lambda writer: writer.line(text)
