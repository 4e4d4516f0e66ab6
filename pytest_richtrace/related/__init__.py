"""Find the exceptions that never reached the test: logged, stored, or raised elsewhere."""

from pytest_richtrace.related.collectors import in_threads
from pytest_richtrace.related.crashes import crash_of
from pytest_richtrace.related.gather import Surroundings, record_related, with_related
from pytest_richtrace.related.printed import signature, without_tracebacks

__all__ = [
    "Surroundings",
    "crash_of",
    "in_threads",
    "record_related",
    "signature",
    "with_related",
    "without_tracebacks",
]
