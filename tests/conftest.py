import itertools

import pytest
from harness import Project, caught, load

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
        error = caught(module(source).run)
        error.__traceback__ = error.__traceback__.tb_next
        return Backtrace.from_exception(error).format(style).replace(f"{tmp_path}/", "")

    return format_failure
