"""Search frames, what they hold and the environment for secrets that the report may repeat."""

from collections import deque
from collections.abc import Iterable
from itertools import islice
from types import CodeType, ModuleType
from typing import Any

from pytest_richtrace.capture import objects
from pytest_richtrace.capture.secret_names import NO, STEMS, SURE, TOKEN, of_field
from pytest_richtrace.capture.secrets import Secrets
from pytest_richtrace.model import limits
from pytest_richtrace.model.settings import Settings
from pytest_richtrace.pristine import real

_SKIP, _TEXT, _NUMBER, _DICT, _SEQUENCE, _OBJECT, _NAMESPACE = range(7)
_CONTAINERS = (list, tuple, set, frozenset, deque)
# Their objects are many and hold none of the user's secrets.
_DULL = frozenset(
    "_pytest pluggy pytest_richtrace logging pathlib asyncio threading unittest numpy pandas "
    "hypothesis enum datetime decimal".split()
)
_NOTHING_INSIDE = objects.ids(int, float, bool, type(None))

Pairs = Iterable[tuple[Any, Any]]


@objects.PerClass
def _kind(cls: type) -> int:
    if issubclass(cls, (str, bytes, bytearray)):
        return _TEXT
    if issubclass(cls, dict):
        return _DICT
    if issubclass(cls, _CONTAINERS):
        return _SEQUENCE
    if issubclass(cls, (type, ModuleType)):
        return _NAMESPACE
    if cls is int:
        return _NUMBER
    dull = id(cls) in objects.SCALARS or id(cls) in objects.ROUTINES or cls is type(real.environ)
    return _SKIP if dull or objects.package_of(cls) in _DULL else _OBJECT


class Search:
    """A breadth-first walk, so that the budget goes first to what is closest to the frames."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._near: list[tuple[Pairs, int]] = []
        self._far: list[tuple[Pairs, int]] = []
        self._seen: dict[int, object] = {}

    def add(self, scope: dict[str, Any]) -> None:
        self._near.append((list(scope.items()), NO))

    def add_library(self, scope: dict[str, Any]) -> None:
        self._far.append((list(scope.items()), NO))

    def add_globals(self, scope: dict[str, Any], code: CodeType) -> None:
        self._near.append(([(name, scope[name]) for name in code.co_names if name in scope], NO))
        if id(scope) not in self._seen:
            self._seen[id(scope)] = scope
            self._far.append((self._notable(scope, scope.get("__name__"), holders=True), NO))

    def run(self) -> None:
        for secret in _environment(self._secrets.extra_names):
            self._secrets.add(secret)
        level, self._near, self._far = self._near + self._far, [], []
        budget = limits.SEARCH_VALUES
        for _ in range(limits.SEARCH_DEPTH):
            holders = [holder for pairs, outer in level for holder in self._visit(pairs, outer)]
            level = []
            for value, kind, secrecy in holders:
                if budget <= 0:
                    break
                if pairs := self._inside(value, kind, secrecy):
                    budget -= len(pairs)
                    level.append((pairs, secrecy if kind in (_DICT, _SEQUENCE) else NO))
            if not level:
                break

    def _visit(self, pairs: Pairs, outer: int) -> list[tuple[Any, int, int]]:
        """Learn the secrets among named values, and return those that hold more values."""
        secrets, seen, holders = self._secrets, self._seen, []
        for name, value in pairs:
            kind = _kind(type(value))
            if kind == _SKIP or (kind == _NUMBER and -99_999 <= value <= 99_999):
                continue
            if type(name) is bytes:
                name = name.decode("latin-1")
            secrecy = secrets.level(name, outer) if type(name) is str else outer
            if kind == _TEXT:
                secrets.consider(secrecy, plain_text(value, limits.MESSAGE))
            elif kind == _NUMBER:
                if secrecy == SURE and value.bit_length() < 1000:
                    secrets.add(str(value))
            elif secrecy or id(value) not in seen:
                seen[id(value)] = value
                holders.append((value, kind, secrecy))
        return holders

    def _inside(self, value: Any, kind: int, secrecy: int) -> list[tuple[Any, Any]]:
        if kind == _DICT:
            return self._entries(value, secrecy)
        if kind == _SEQUENCE:
            return _items(value)
        if kind == _NAMESPACE:
            return self._class_level(value)
        pairs: list[tuple[Any, Any]] = list(objects.stored(value).items())[: limits.SEARCH_KEYS]
        for name, field in pairs if secrecy else ():
            if type(name) is str and _kind(type(field)) == _TEXT:
                self._visit([(name, field)], of_field(secrecy, name))
        if issubclass(type(value), BaseException):
            pairs.append((None, vars(BaseException)["args"].__get__(value)))
        return pairs + self._class_level(type(value))

    def _entries(self, mapping: dict[Any, Any], secrecy: int) -> list[tuple[Any, Any]]:
        entries, size = dict.items(mapping), dict.__len__(mapping)
        if size <= limits.SEARCH_ITEMS:
            return list(entries)
        # Look at the values of a few entries, but at the names of many.
        many = _ends(entries, size, limits.SEARCH_KEYS)
        names = [name for name, _ in many if type(name) is str]
        if secrecy or self._suspect(names):
            level = self._secrets.level
            named = [pair for pair in many if type(pair[0]) is str and level(pair[0])]
        else:
            named = []
        return named + _ends(many, len(many), limits.SEARCH_ITEMS)

    def _suspect(self, names: list[str]) -> bool:
        joined = " ".join(names).lower()
        return bool(self._secrets.extra_names) or any(map(joined.__contains__, STEMS))

    def _class_level(self, owner: Any) -> list[tuple[Any, Any]]:
        if issubclass(type(owner), ModuleType):
            scope = objects.stored(owner)
            return self._notable(scope, scope.get("__name__"))
        return [
            pair
            for base in objects.mro(owner)
            if not objects.is_native(base)
            for pair in self._notable(objects.namespace(base), id(base))
        ]

    def _notable(
        self, scope: Any, owner: object, *, holders: bool = False
    ) -> list[tuple[Any, Any]]:
        """Return a big namespace's secret-named entries and, if asked, its dicts and objects."""
        key = (
            id(scope) if type(scope) is dict else 0,
            len(scope),
            holders,
            self._secrets.extra_names,
        )
        key = (*key, owner if type(owner) is str or type(owner) is int else None)  # type: ignore[assignment]
        names = _notable_names.get(key)
        if names is None:
            if len(_notable_names) >= limits.CACHE_ENTRIES:
                _notable_names.clear()
            every = [name for name in list(scope) if type(name) is str and name[:2] != "__"]
            names = list(filter(self._secrets.level, every)) if self._suspect(every) else []
            if holders:
                kinds = (
                    (name, _kind(type(scope.get(name)))) for name in every[: limits.SEARCH_KEYS]
                )
                names += [name for name, kind in kinds if kind in (_DICT, _OBJECT)][:20]
            _notable_names[key] = names
        return [(name, scope.get(name)) for name in names]


_notable_names: dict[object, list[str]] = {}


def masked_alone(text: str, settings: Settings) -> str:
    """Mask a text that has no frames behind it, by its own patterns and the environment."""
    if not settings.mask:
        return text
    secrets = Secrets(settings)
    Search(secrets).run()
    secrets.find_in(text)
    return secrets.mask(text)


def plain_text(value: Any, limit: int) -> str | bytes:
    """Return the start of a str, bytes or bytearray as an exact str or bytes."""
    cls = type(value)
    if cls is str:
        return value[:limit]  # type: ignore[no-any-return]
    if issubclass(cls, str):
        return str.__str__(str.__getitem__(value, slice(limit)))
    base: Any = bytes if issubclass(cls, bytes) else bytearray
    return bytes(base.__getitem__(value, slice(limit)))


def _ends(items: Any, size: int, count: int) -> list[Any]:
    if size <= count:
        return list(items)
    return [*islice(items, count // 2), *islice(reversed(items), count // 2)]


def _items(container: Any) -> list[tuple[Any, Any]]:
    cls = type(container)
    base: Any = next(base for base in _CONTAINERS if issubclass(cls, base))
    size = base.__len__(container)
    if size > limits.SEARCH_ITEMS and (cls is list or cls is tuple):
        items = _ends(container, size, limits.SEARCH_ITEMS)
    else:
        items = list(islice(base.__iter__(container), limits.SEARCH_ITEMS))
    if _NOTHING_INSIDE.issuperset(map(id, map(type, items))):
        return []
    names = objects.class_attribute(cls, "_fields") if base is tuple and cls is not tuple else None
    if type(names) is tuple:
        return list(zip(names, items, strict=False))
    if size == 2 and base is tuple:  # a header and its value
        return [(None, items[0]), (items[0], items[1])]
    return [(None, item) for item in items]


class _Environment:
    """The secrets in `os.environ`, looked for again only when it has changed."""

    def __init__(self) -> None:
        self._state: object = None
        self._secrets: list[str] = []

    def __call__(self, extra_names: tuple[str, ...]) -> list[str]:
        variables = vars(real.environ)["_data"].copy()  # 50 times quicker than its `items`
        for changing in (b"PYTEST_CURRENT_TEST", "PYTEST_CURRENT_TEST"):
            variables.pop(changing, None)
        if (variables, extra_names) != self._state:
            found = Secrets(Settings(secret_names=extra_names))
            for name, value in variables.items():
                name, value = real.fsdecode(name), real.fsdecode(value)
                level = found.level(name)
                found.consider(SURE if level == TOKEN and name.endswith("TOKEN") else level, value)
            self._state, self._secrets = (variables, extra_names), found.known()
        return self._secrets


_environment = _Environment()
