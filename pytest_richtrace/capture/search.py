"""Search frames and what they hold for secrets that the report may repeat.

Most reports have none within reach. So the walk only gathers names and texts, and they are gone
through one by one only if a telling word is among them.
"""

from collections.abc import Sequence
from itertools import chain
from operator import itemgetter
from types import FrameType
from typing import Any

from pytest_richtrace.capture import holders, objects
from pytest_richtrace.capture.entries import Opened, walk
from pytest_richtrace.capture.environment import environment_secrets
from pytest_richtrace.capture.holders import (
    DICT,
    NAMESPACE,
    NUMBER,
    OBJECT,
    SEQUENCE,
    TEXT,
    Pairs,
    kind_of,
)
from pytest_richtrace.capture.leads import Leads
from pytest_richtrace.capture.objects import key_name
from pytest_richtrace.capture.patterns import may_tell
from pytest_richtrace.capture.secret_names import ITEM, NO, SURE, levels_for
from pytest_richtrace.capture.secrets import SCANNED, Secrets
from pytest_richtrace.model import limits
from pytest_richtrace.model.settings import Settings

_SHORTEST_TELLING = 8  # as in "pw=1234x"
_WRITERS = 3  # the innermost frames, where an exception's message was written
_NUMBERS = objects.ids(int, float, bool, type(None))
_BULK = 20  # a list or tuple of more items is likelier to be data than settings


class Search:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._values: list[Any] = []  # yet to be looked into
        self._from_libraries: list[Any] = []  # the same, but last in line for the budget
        self._bulk: list[Any] = []  # long lists, which wait for a budget of their own
        self._seen: dict[int, object] = {}
        self._tables: list[dict[Any, Any]] = []  # their keys name their values
        self._pairs: Pairs = []  # more names and values
        self._rows: list[Any] = []  # one item may name the next
        self._texts: list[str] = []

    def add(self, table: dict[str, Any]) -> None:
        self._tables.append(table)
        self._values += table.values()

    def add_error(self, error: BaseException, state: dict[str, Any]) -> None:
        """Add an exception whose message and frames are taken care of."""
        self._seen[id(error)] = error
        arguments = objects.args_of(error)
        if state or not objects.all_scalars(arguments):
            self.add(state)
            self._values.append(arguments)
        levels = self._secrets.levels
        if 1 < len(arguments) < _BULK and any(levels[key_name(part)] for part in arguments):
            # As in `Invalid("password", value)`. A weak name, since it may be "too short".
            self._pairs += [("token", part) for part in arguments]

    def add_frames(self, frames: Sequence[Opened]) -> None:
        """Add the frames of one stack."""
        tables, values, levels = self._tables, self._values, self._secrets.levels
        for index, (site, frame, scope) in enumerate(frames):
            if site.origin == "library":
                tables.append(scope)
                # Libraries' objects are large; those of the frames that wrote the message will do.
                if index < _WRITERS:
                    self._from_libraries += scope.values()
                else:
                    self._from_libraries += holders.plain_data(scope, levels)
                continue
            leads, module = site.leads, frame.f_globals
            if type(module) is not dict:
                module = objects.as_dict(module)
            if not (
                leads
                and leads.size == len(module)
                and leads.latest is next(reversed(module), None)
                and leads.levels is levels
            ):
                leads = site.leads = Leads(site, module, levels)
            if scope is not module:
                values += scope.values()
                if leads.in_names:
                    tables.append(scope)
            if leads.globals:
                self.add({name: module.get(name) for name in leads.globals})
            if leads.in_source:
                self._follow(leads, frame, scope, frames)

    def _follow(
        self, leads: Leads, frame: FrameType, scope: dict[str, Any], stack: Sequence[Opened]
    ) -> None:
        secrets = self._secrets
        for literal in leads.literals:
            secrets.add(literal)
        for name, level in leads.variables:
            if type(value := scope.get(name)) is str:
                secrets.consider(min(level, ITEM), value)
        if leads.asserted:
            # The operands of a rewritten `assert` are still in its temporaries.
            operands = [value for name, value in scope.items() if str(name)[:1] == "@"]
            for site, _, inner in stack:
                if site.owner.module.name == "unittest.case":
                    operands += inner.get("first"), inner.get("second")
            for value in operands:
                if type(value) is str and value not in frame.f_code.co_consts:
                    secrets.consider(min(leads.asserted, ITEM), value)

    def run(self) -> None:
        """Learn the secrets in the environment and in all that was added."""
        secrets, levels = self._secrets, self._secrets.levels
        for secret in environment_secrets(levels):
            secrets.add(secret)
        self._walk(self._values + self._from_libraries, bulk=False)
        self._walk(self._bulk, bulk=True)

        names = [*chain.from_iterable(self._tables), *map(itemgetter(0), self._pairs)]
        if [name for name in names if levels[name if type(name) is str else key_name(name)]]:
            self._learn([*chain.from_iterable(map(dict.items, self._tables)), *self._pairs])
        if self._texts and may_tell("\n".join(self._texts), levels):
            pairs = [pair for row in self._rows for pair in holders.named_items(row)]
            for table in self._tables:
                if len(table) == 2:
                    pairs += holders.entries_of(table, levels)
            self._learn(pairs)
            for text in dict.fromkeys(self._texts):
                if len(text) >= _SHORTEST_TELLING and len(secrets) < limits.SECRETS_IN_VALUES:
                    secrets.find_in(text)

    def _walk(self, values: list[Any], *, bulk: bool) -> None:
        """Go breadth first, so that the budget is spent on what is closest to the frames."""
        budget, depth = limits.SEARCH_VALUES, 0
        while values:
            values = self._gather(values, budget if depth < limits.SEARCH_DEPTH else 0, bulk)
            budget, depth = budget - len(values), depth + 1

    def _gather(self, values: list[Any], budget: int, bulk: bool) -> list[Any]:
        """File the values as texts, tables and rows, and return what they hold in turn."""
        seen, texts = self._seen, self._texts
        inner: list[Any] = []
        for value in values:
            cls = type(value)
            if cls is str:
                texts.append(value[:SCANNED])
            elif cls is not int and value is not None and id(value) not in seen:
                if (cls is list or cls is tuple) and len(value) > _BULK and not bulk:
                    self._bulk.append(value)
                    continue
                seen[id(value)] = value
                if cls is dict and len(value) <= limits.SEARCH_ITEMS and len(inner) < budget:
                    self._tables.append(value)  # the commonest holder
                    inner += value.values()
                elif (kind := kind_of(cls)) == TEXT:
                    texts.append(objects.decoded(objects.plain_text(value, SCANNED)))
                elif kind and len(inner) < budget:
                    inner += self._open(value, kind)
        return inner

    def _open(self, holder: Any, kind: int) -> list[Any]:
        """File a holder as a table or a row, and return what it holds."""
        cls, levels = type(holder), self._secrets.levels
        if kind == SEQUENCE and (cls is tuple or not issubclass(cls, tuple)):
            items = holders.items_of(holder)
            if _NUMBERS.issuperset(map(id, map(type, items))):
                return []
            self._rows.append(holder)
            return items
        if kind <= SEQUENCE:
            pairs = (
                holders.entries_of(holder, levels) if kind == DICT else holders.named_items(holder)
            )
            self._pairs += pairs
            return [item for _, item in pairs]
        if kind == NAMESPACE:
            tables = [holders.secret_attributes(holder, levels)]
        else:
            tables = [holders.attributes_of(holder)]
            if id(cls) not in self._seen:
                self._seen[id(cls)] = cls
                tables.append(holders.secret_attributes(cls, levels))
        held = []
        if issubclass(cls, BaseException):
            held.append(objects.args_of(holder))
            links = walk(objects.traceback_of(holder))[-_WRITERS:]
            tables += [objects.locals_of(link.tb_frame) for link in links]
        for table in tables:
            held += table.values()
        self._tables += tables
        return held

    def _learn(self, pairs: Pairs) -> None:
        """Learn the values that have a secret's name, and what inherits their secrecy."""
        secrets, budget = self._secrets, limits.SEARCH_VALUES
        found = self._with_secrecy(pairs, NO)
        for _ in range(limits.SEARCH_DEPTH + 1):
            inner: dict[tuple[int, int], Any] = {}
            for (_, secrecy), value in found.items():
                kind = kind_of(type(value))
                if kind == TEXT:
                    secrets.consider(secrecy, objects.plain_text(value, limits.MESSAGE))
                elif kind == NUMBER:
                    if secrecy == SURE and abs(value) > 99_999 and value.bit_length() < 1000:
                        secrets.add(str(value))
                elif budget > 0:
                    pairs = self._heirs(value, kind)
                    budget -= len(pairs)
                    inner |= self._with_secrecy(pairs, secrecy)
            if not (found := inner):
                return

    def _with_secrecy(self, pairs: Pairs, outer: int) -> dict[tuple[int, int], Any]:
        level = self._secrets.level
        return {
            (id(value), secrecy): value
            for name, value in pairs
            if (secrecy := level(name if type(name) is str else key_name(name), outer))
        }

    def _heirs(self, holder: Any, kind: int) -> Pairs:
        if kind == DICT:
            return holders.entries_of(holder, self._secrets.levels)
        if kind == SEQUENCE:
            return holders.named_items(holder)
        # Only an object's own text: the objects that it refers to are something else.
        fields = list(holders.attributes_of(holder).items()) if kind == OBJECT else []
        return [pair for pair in fields if kind_of(type(pair[1])) == TEXT]


def masked_alone(text: str, settings: Settings) -> str:
    """Mask a text that has no frames behind it, by its own patterns and the environment."""
    if not settings.mask:
        return text
    secrets = Secrets(levels_for(settings.mask, settings.secret_names))
    Search(secrets).run()
    secrets.find_in(text)
    return secrets.mask(text)
