"""Walk from a frame's variables through what they hold, learning the secrets on the way."""

from collections import deque
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

from pytest_richtrace.masking.contents import Parts, kind_of, parts_of
from pytest_richtrace.masking.environment import environment_secrets
from pytest_richtrace.masking.names import NO, SURE, levels_for
from pytest_richtrace.masking.secrets import SCANNED, Secrets
from pytest_richtrace.model import limits
from pytest_richtrace.model.settings import Settings
from pytest_richtrace.safe import objects

_BULK = 20  # a list or tuple of more items is likelier to be data than settings


class _Holder(NamedTuple):
    value: Any
    kind: str
    secrecy: int
    depth: int


def search(roots: Parts, secrets: Secrets) -> None:
    """Go breadth first, so that the budget is spent on what is closest to the frames."""
    walk = _Walk(secrets)
    walk.visit(roots, NO, 0)
    for with_bulk in (False, True):  # long lists get a budget of their own
        budget = limits.SEARCH_VALUES
        while budget > 0 and (walk.near or (with_bulk and walk.bulk)):
            holder = (walk.near or walk.bulk).popleft()
            parts = parts_of(holder.value, holder.kind, secrets.levels)
            budget -= len(parts)
            walk.visit(parts, holder.secrecy, holder.depth + 1, texts_only=holder.kind == "object")
        walk.near.clear()
    secrets.find_in("\n".join(walk.texts))


class _Walk:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._seen: dict[tuple[int, int], object] = {}
        self.near: deque[_Holder] = deque()
        self.bulk: deque[_Holder] = deque()
        self.texts: dict[str, None] = {}

    def visit(self, parts: Parts, outer: int, depth: int, *, texts_only: bool = False) -> None:
        """With `texts_only`, other parts do not inherit secrecy: they are things of their own."""
        secrets = self._secrets
        for name, value in parts:
            kind = kind_of(type(value))
            if kind is None:
                continue
            name = name if type(name) is str else objects.key_name(name)
            inherits = outer and (kind == "text" or not texts_only)
            secrecy = secrets.level(name, outer) if inherits else secrets.levels[name]
            if kind == "text":
                if secrecy:
                    secrets.consider(
                        secrecy, objects.decoded(objects.plain_text(value, limits.MESSAGE))
                    )
                else:
                    self.texts[objects.decoded(objects.plain_text(value, SCANNED))] = None
            elif kind == "number":
                if secrecy == SURE and abs(value) > 99_999 and value.bit_length() < 1000:
                    secrets.add(str(value))
            elif depth < limits.SEARCH_DEPTH and (id(value), secrecy) not in self._seen:
                self._seen[id(value), secrecy] = value
                is_bulk = (type(value) is list or type(value) is tuple) and len(value) > _BULK
                (self.bulk if is_bulk else self.near).append(_Holder(value, kind, secrecy, depth))


def new_secrets(settings: Settings, values: Iterable[tuple[str, object]] = ()) -> Secrets:
    """Return a set of secrets that begins with those of the environment and of these values."""
    secrets = Secrets(levels_for(settings.mask, settings.secret_names))
    for secret in environment_secrets(secrets.levels) if settings.mask else ():
        secrets.add(secret)
    if values and settings.mask:
        secrets.search_later(partial(search, list(values)))
    return secrets
