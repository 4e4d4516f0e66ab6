"""What is in `os.environ`: its names and its secrets."""

from functools import lru_cache
from itertools import islice
from typing import Any

from pytest_richtrace.masking.names import LIKELY, TOKEN, Levels
from pytest_richtrace.masking.secrets import Secrets
from pytest_richtrace.pristine import START_ENVIRONMENT, real

_CHANGES_WITH_EACH_TEST = ("PYTEST_CURRENT_TEST", b"PYTEST_CURRENT_TEST")


def environment_secrets(levels: Levels) -> tuple[str, ...]:
    """Return the present secrets, and those that code may have read before a test patched them."""
    present = real.variables.copy()
    for name in _CHANGES_WITH_EACH_TEST:
        present.pop(name, None)
    return _secrets_in(tuple(present.items()), levels)


@lru_cache(4)
def _secrets_in(present: tuple[tuple[Any, Any], ...], levels: Levels) -> tuple[str, ...]:
    found = Secrets(levels)
    variables = [
        (real.fsdecode(name), real.fsdecode(value))
        for name, value in dict.fromkeys([*present, *START_ENVIRONMENT.items()])
    ]
    for name, value in variables:
        if level := levels[name]:
            found.consider(LIKELY if level == TOKEN and name.endswith("TOKEN") else level, value)
    found.find_in("\n".join(value for name, value in variables if not levels[name]))
    return found.known()


def is_environment_copy(mapping: dict[Any, Any]) -> bool:
    """Tell whether most of the dict's first keys name environment variables."""
    names = [name for name in islice(dict.keys(mapping), 10) if type(name) is str]
    known = real.variables
    return sum(name in known or name.encode(errors="replace") in known for name in names) > 5
