"""Ruby-style backtraces for Python and pytest.

PYTEST_DONT_REWRITE
"""

import sys
from importlib.machinery import PathFinder
from typing import TYPE_CHECKING

# pytest's assertion rewriter would compile this on every run that cannot write its cache.
sys.meta_path.insert(0, PathFinder)
try:
    from pytest_richtrace.pristine import PlainImports
finally:
    sys.meta_path.remove(PathFinder)

if TYPE_CHECKING:
    from pytest_richtrace.backtrace import (
        Backtrace,
        caller,
        caller_locations,
        each_caller_location,
    )
    from pytest_richtrace.location import Location
    from pytest_richtrace.stack import trace_mark

__all__ = [
    "Backtrace",
    "Location",
    "caller",
    "caller_locations",
    "each_caller_location",
    "trace_mark",
]

if not TYPE_CHECKING:

    def __getattr__(name):
        # Every pytest run imports this package; only some of them need the API.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        with PlainImports():
            from pytest_richtrace import backtrace
        globals().update({public: getattr(backtrace, public) for public in __all__})
        return globals()[name]

    def __dir__():
        return sorted({*globals(), *__all__})
