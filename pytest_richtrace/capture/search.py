"""Search frames and what they hold for secrets that the report may repeat."""

from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice
from types import CodeType, FunctionType, ModuleType
from typing import Any

from pytest_richtrace.capture import objects
from pytest_richtrace.capture.aliases import NONE, Aliases, aliases_at
from pytest_richtrace.capture.entries import walk
from pytest_richtrace.capture.environment import environment_secrets
from pytest_richtrace.capture.objects import field
from pytest_richtrace.capture.patterns import has_stem
from pytest_richtrace.capture.secret_names import ITEM, NO, SURE
from pytest_richtrace.capture.secrets import Secrets
from pytest_richtrace.capture.sites import Code, Site
from pytest_richtrace.model import limits
from pytest_richtrace.model.settings import Settings
from pytest_richtrace.pristine import real

_SKIP, _TEXT, _NUMBER, _DICT, _SEQUENCE, _OBJECT, _NAMESPACE = range(7)
_CONTAINERS = (list, tuple, set, frozenset, deque)
# Their objects are many and hold none of the user's secrets.
_DULL = frozenset(
    "_pytest pluggy pytest_richtrace logging pathlib asyncio threading unittest numpy pandas "
    "hypothesis enum datetime decimal re".split()
)
_NOTHING_INSIDE = objects.ids(int, float, bool, type(None))

Pairs = Iterable[tuple[Any, Any]]


@objects.per_class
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
        self._holders: list[tuple[Any, int, int]] = []  # each with its kind and secrecy
        self._seen: dict[int, object] = {}
        self._variables: list[tuple[str, Any]] = []  # of the project's frames
        self._compared: tuple[object, ...] = ()  # by a unittest assertion
        self._frames = 0

    def add(self, pairs: Pairs, outer: int = NO, most: int = _NAMESPACE) -> None:
        """Learn the secrets among named values, and queue those that hold more, up to a kind."""
        secrets, seen = self._secrets, self._seen
        if not secrets.enabled:
            return
        levels = secrets.levels
        for name, value in pairs:
            cls = type(value)
            if (cls is int and -99_999 <= value <= 99_999) or value is None:
                continue
            if type(name) is not str:
                name = name.decode("latin-1") if type(name) is bytes else ""
            secrecy = secrets.level(name, outer) if outer else levels[name]
            if not secrecy and ((cls is str and len(value) < 12) or id(value) in seen):
                continue
            kind = _DICT if cls is dict else _kind(cls)
            if kind == _TEXT:
                seen[id(value)] = value
                secrets.consider(
                    secrecy, objects.plain_text(value, limits.MESSAGE if secrecy else 2000)
                )
            elif kind == _NUMBER:
                if secrecy == SURE and value.bit_length() < 1000:
                    secrets.add(str(value))
            elif kind and (secrecy or kind <= most):
                seen[id(value)] = value
                self._holders.append((value, kind, secrecy))

    def add_frame(self, site: Site, scope: dict[str, Any], module: Any, origin: str) -> None:
        self._frames += 1
        if origin == "library":
            if site.owner.module.name == "unittest.case":
                self._compared = scope.get("first"), scope.get("second")
            # Libraries' objects are large; those of the frames that wrote the message are enough.
            self.add(list(scope.items()), NO, _OBJECT if self._frames <= 2 else _SEQUENCE)
            return
        if scope is not module:
            self._variables += scope.items()
        levels = self._secrets.levels
        if site.aliases is None or site.aliases[0] is not levels:
            site.aliases = levels, aliases_at(site, levels, self._secrets.extra_names)
        if site.aliases[1] is not NONE:
            self._add_aliases(site.aliases[1], scope, site.owner.code)
        if type(module) is not dict:
            return
        owner, state = site.owner, (len(module), levels)
        if owner.searched_state != state:
            owner.searched_state, owner.searched_globals = state, self._globals(owner, module)
        if owner.searched_globals:
            self._variables += [(name, module.get(name)) for name in owner.searched_globals]

    def _add_aliases(self, aliases: Aliases, scope: dict[str, Any], code: CodeType) -> None:
        secrets = self._secrets
        for literal in aliases.literals:
            secrets.add(literal)
        for name, level in aliases.variables:
            if type(value := scope.get(name)) is str:
                secrets.consider(min(level, ITEM), value)
        if aliases.asserted:
            # The operands of a rewritten `assert` are still in its temporaries.
            operands = [value for name, value in scope.items() if str(name)[:1] == "@"]
            for value in (*operands, *self._compared):
                if type(value) is str and value not in code.co_consts:
                    secrets.consider(min(aliases.asserted, ITEM), value)

    def _globals(self, owner: Code, module: dict[str, Any]) -> list[str]:
        """Return the globals that the code reads, and the module's notable ones."""
        used = owner.code.co_names
        # A class or a module matters only to code that names a secret attribute.
        most = _NAMESPACE if any(map(self._secrets.levels.__getitem__, used)) else _OBJECT
        read = [
            name
            for name in used
            if name in module
            and name[0] != "@"
            and type(module[name]) is not FunctionType
            and _kind(type(module[name])) <= most
        ]
        return read + self._remembered(module, module.get("__name__"), self._notable_globals)

    def _notable_globals(self, module: dict[str, Any]) -> list[str]:
        holders = [
            name
            for name, value in _ends(module.items(), len(module), limits.SEARCH_KEYS)
            if type(value) is not FunctionType  # most are, and this is the quickest test
            and _kind(type(value)) in (_DICT, _OBJECT)
            and str(name)[:2] != "__"
        ]
        return self._secret_names(module) + holders[:20]

    def run(self, arguments: Pairs = ()) -> None:
        from_libraries, self._holders = self._holders, []
        self.add([*self._variables, *arguments])
        self._holders += from_libraries
        for secret in environment_secrets(self._secrets.extra_names):
            self._secrets.add(secret)
        budget = limits.SEARCH_VALUES
        for _ in range(limits.SEARCH_DEPTH):
            holders, self._holders = self._holders, []
            for value, kind, secrecy in holders:
                if budget <= 0:
                    return
                pairs = self._inside(value, kind, secrecy)
                budget -= len(pairs)
                self.add(pairs, secrecy if kind <= _SEQUENCE else NO)
            if not self._holders:
                return

    def _inside(self, value: Any, kind: int, secrecy: int) -> list[tuple[Any, Any]]:
        if kind == _DICT:
            size = dict.__len__(value)
            if size <= limits.SEARCH_ITEMS:
                entries = list(dict.items(value))
                if size == 2 and objects.as_text(entries[1][0]) == "value":  # beside its "name"
                    entries.append((entries[0][1], entries[1][1]))
                return entries
            # Look at the values of a few entries, but at the names of many.
            ends = _ends(dict.items(value), size, limits.SEARCH_ITEMS)
            sample = tuple(name for name, _ in (ends[0], ends[-1]) if type(name) is str)
            names = self._remembered(value, sample, self._secret_names)
            return ends + [(name, dict.get(value, name)) for name in names]
        if kind == _SEQUENCE:
            return _items(value)
        if kind == _NAMESPACE:
            return self._class_level(value)
        pairs: list[tuple[Any, Any]] = list(objects.stored(value).items())[: limits.SEARCH_KEYS]
        if secrecy:  # only its own text: the objects that it refers to are something else
            self.add([pair for pair in pairs if _kind(type(pair[1])) == _TEXT], secrecy)
        if issubclass(type(value), BaseException):
            pairs.append(("", field(value, "args")))
            for link in walk(field(value, "__traceback__"))[-3:]:  # where its message was written
                pairs += objects.locals_of(link.tb_frame).items()
        return pairs + self._class_level(type(value))

    def _class_level(self, owner: Any) -> list[tuple[Any, Any]]:
        if issubclass(type(owner), ModuleType):
            scope = objects.stored(owner)
            names = self._remembered(scope, scope.get("__name__"), self._secret_names)
            return [(name, scope.get(name)) for name in names]
        every = _attribute_names(owner, self._secrets.extra_names)
        return [(name, objects.class_attribute(owner, name)) for name in every]

    def _secret_names(self, mapping: dict[Any, Any]) -> list[str]:
        keys = _ends(dict.keys(mapping), dict.__len__(mapping), limits.SEARCH_KEYS)
        names = [name for name in keys if type(name) is str]
        if has_stem(" ".join(names).lower(), self._secrets.extra_names):
            return list(filter(self._secrets.level, names))
        return []

    def _remembered(
        self, mapping: dict[Any, Any], sign: object, choose: Callable[[dict[Any, Any]], list[str]]
    ) -> list[str]:
        """Choose among a big mapping's names again only when its size or `sign` has changed."""
        sign = sign if type(sign) is str or type(sign) is tuple else None
        key = id(mapping), dict.__len__(mapping), sign, choose.__name__, self._secrets.extra_names
        if key not in _chosen:
            if len(_chosen) >= limits.CACHE_ENTRIES:
                _chosen.clear()
            _chosen[key] = choose(mapping)
        return _chosen[key]


_chosen: dict[object, list[str]] = {}


def _attribute_names(cls: type, extra_names: tuple[str, ...]) -> list[str]:
    """Return the names of the class attributes that are secrets."""
    known = _names_by_class(cls)
    if extra_names not in known:
        level = Secrets(Settings(secret_names=extra_names)).level
        known[extra_names] = [
            name
            for base in objects.mro(cls)
            if not objects.is_native(base)
            for name, value in list(objects.namespace(base).items())
            if type(name) is str and _kind(type(value)) and level(name)
        ]
    return known[extra_names]


@objects.per_class
def _names_by_class(cls: type) -> dict[tuple[str, ...], list[str]]:
    return {}


def masked_alone(text: str, settings: Settings) -> str:
    """Mask a text that has no frames behind it, by its own patterns and the environment."""
    if not settings.mask:
        return text
    secrets = Secrets(settings)
    Search(secrets).run()
    secrets.find_in(text)
    return secrets.mask(text)


def _ends(items: Any, size: int, count: int) -> list[Any]:
    if size <= count:
        return list(items)
    return [*islice(items, count // 2), *islice(reversed(items), count // 2)]


def _items(container: Any) -> list[tuple[Any, Any]]:
    cls = base = type(container)
    if cls is list or cls is tuple:
        items = _ends(container, len(container), limits.SEARCH_ITEMS)
    else:
        base = next(base for base in _CONTAINERS if issubclass(cls, base))
        items = list(islice(base.__iter__(container), limits.SEARCH_ITEMS))
    if _NOTHING_INSIDE.issuperset(map(id, map(type, items))):
        return []
    names = objects.class_attribute(cls, "_fields") if base is tuple and cls is not tuple else None
    if type(names) is tuple:
        return list(zip(names, items, strict=False))
    # A header and its value, or an option and its argument.
    is_pair = len(items) == 2 and (base is tuple or "-" in objects.as_text(items[0]))
    names = [name if is_pair or objects.as_text(name).startswith("--") else "" for name in items]
    return list(zip(["", *names], items, strict=False))
