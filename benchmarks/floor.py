"""The floor: a pytest plugin whose failure text is a constant, so its reports cost nothing."""

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    item._repr_failure_py = lambda excinfo, style=None: "failed"
    return (yield)
