"""What is in `os.environ`: its names and its secrets."""

from itertools import islice
from typing import Any

from pytest_richtrace.capture.secret_names import SURE, TOKEN, Levels
from pytest_richtrace.capture.secrets import Secrets
from pytest_richtrace.pristine import START_ENVIRONMENT, real

_CHANGES_WITH_EACH_TEST = vars(real.environ)["encodekey"]("PYTEST_CURRENT_TEST")


class Environment:
    """The variables as they were at one moment."""

    def __init__(self, stored: dict[Any, Any]) -> None:
        self.stored = stored.copy()
        self._variables = {real.fsdecode(name): value for name, value in self.stored.items()}
        self._variables.pop("PYTEST_CURRENT_TEST", None)
        self._secrets: dict[Levels, tuple[str, ...]] = {}

    def secrets(self, levels: Levels) -> tuple[str, ...]:
        if levels not in self._secrets:
            found = Secrets(levels)
            for name, value in self._variables.items():
                level = found.level(name)
                found.consider(
                    SURE if level == TOKEN and name.endswith("TOKEN") else level,
                    real.fsdecode(value),
                )
            self._secrets[levels] = found.known()
        return self._secrets[levels]

    def is_copied_in(self, mapping: dict[Any, Any]) -> bool:
        """Tell whether most of the dict's first keys name environment variables."""
        names = [name for name in islice(dict.keys(mapping), 10) if type(name) is str]
        return len(self._variables.keys() & names) > 5


_first = _latest = Environment(START_ENVIRONMENT)


def environment_secrets(levels: Levels) -> tuple[str, ...]:
    """Return the present secrets, and those that code may have read before a test patched them."""
    present = environment()
    return present.secrets(levels) + (() if present is _first else _first.secrets(levels))


def environment() -> Environment:
    """Return the present environment, reading it again only if it has changed."""
    global _latest
    stored = vars(real.environ)["_data"]  # far quicker than its `items`
    if _CHANGES_WITH_EACH_TEST in stored:
        _latest.stored[_CHANGES_WITH_EACH_TEST] = stored.get(_CHANGES_WITH_EACH_TEST)
    else:
        _latest.stored.pop(_CHANGES_WITH_EACH_TEST, None)
    if stored != _latest.stored:
        _latest = Environment(stored)
    return _latest
