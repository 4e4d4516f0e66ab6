"""Find the secrets in `os.environ`."""

from itertools import islice
from typing import Any

from pytest_richtrace.capture.secret_names import SURE, TOKEN
from pytest_richtrace.capture.secrets import Secrets
from pytest_richtrace.model.settings import Settings
from pytest_richtrace.pristine import real

_CHANGES_WITH_EACH_TEST = vars(real.environ)["encodekey"]("PYTEST_CURRENT_TEST")


class _last:
    state: object = None
    secrets: tuple[str, ...] = ()


def environment_secrets(extra_names: tuple[str, ...]) -> tuple[str, ...]:
    """Return them, looking again only when the environment has changed."""
    variables = vars(real.environ)["_data"].copy()  # far quicker than its `items`
    variables.pop(_CHANGES_WITH_EACH_TEST, None)
    if (variables, extra_names) != _last.state:
        found = Secrets(Settings(secret_names=extra_names))
        for name, value in variables.items():
            name, value = real.fsdecode(name), real.fsdecode(value)
            level = found.level(name)
            found.consider(SURE if level == TOKEN and name.endswith("TOKEN") else level, value)
        _last.state, _last.secrets = (variables, extra_names), found.known()
    return _last.secrets


def is_copy_of_environ(mapping: dict[Any, Any]) -> bool:
    """Tell whether most of the dict's first keys name environment variables."""
    names = [
        name for name in islice(dict.keys(mapping), 10) if type(name) is str and name.isascii()
    ]
    return sum(name in real.environ for name in names) > 5
