"""Give pytest our reports in place of its own. It is loaded at the first failure."""

from pytest_richtrace.reporting.reporter import Reporter

__all__ = ["Reporter"]
