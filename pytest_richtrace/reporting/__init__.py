"""Give pytest our reports in place of its own. It is loaded at the first failure."""

from pytest_richtrace.reporting.items import running_test
from pytest_richtrace.reporting.reporter import Reporter, text_outside_tests

__all__ = ["Reporter", "running_test", "text_outside_tests"]
