"""The plugin's hooks, which cost next to nothing until a test fails."""

from pytest_richtrace.session import hooks, options, outside

__all__ = ["hooks", "options", "outside"]
