"""`--trace-calls`: the calls that have returned. It is loaded only with that option."""

from pytest_richtrace.calls.monitor import Monitor

__all__ = ["Monitor"]
