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
    for raw_name, value in (*present, *START_ENVIRONMENT.items()):
        name = real.fsdecode(raw_name)
        level = levels[name]
        found.consider(
            LIKELY if level == TOKEN and name.endswith("TOKEN") else level, real.fsdecode(value)
        )
    return found.known()


def is_environment_copy(mapping: dict[Any, Any]) -> bool:
    """Tell whether most of the dict's first keys name environment variables."""
    names = [name for name in islice(dict.keys(mapping), 10) if type(name) is str]
    known = real.variables
    return sum(name in known or name.encode(errors="replace") in known for name in names) > 5
