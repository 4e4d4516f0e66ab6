import itertools
import os

import pytest
from harness import Project, load

from pytest_richtrace import Backtrace


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture(scope="module")
def new_project(tmp_path_factory):
    """For a run that several tests of a module read."""
    return lambda: Project(tmp_path_factory.mktemp("shared") / "project")


@pytest.fixture
def module(tmp_path):
    numbers = itertools.count()
    return lambda source: load(tmp_path / f"subject{next(numbers) or ''}.py", source)


@pytest.fixture
def formatted(module, tmp_path):
    """Return the text of the failure of `run()` in some source."""

    def format_failure(source, style="ruby"):
        try:
            module(source).run()
        except Exception as error:
            error.__traceback__ = error.__traceback__.tb_next
            text = Backtrace.from_exception(error).format(style)
            return text.replace(f"{tmp_path}{os.sep}", "")
        raise AssertionError("it did not raise")

    return format_failure
