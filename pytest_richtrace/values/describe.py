"""Describe a value in one bounded line, from what it has stored."""

import gc
import re
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, repeat
from types import MethodType, ModuleType
from typing import Any

from pytest_richtrace.masking import LIKELY, NO, SCANNED, SURE, Secrets, is_environment_copy
from pytest_richtrace.model import limits
from pytest_richtrace.printable import counted, one_line
from pytest_richtrace.safe import MISSING, Guard, Refusal, name_of, objects, package_of, plain_text
from pytest_richtrace.values.reprs import may_be_called, repr_facts
from pytest_richtrace.values.shapes import (
    Shape,
    is_enum,
    is_from_a_library,
    shape_beneath,
    shape_of,
)

_BRACKETS = {id(list): "[]", id(tuple): "()", id(set): "{}", id(dict): "{}"}
_DATA_MARKS = frozenset({"_state", "_sa_instance_state"})  # on Django's and SQLAlchemy's rows


class Describer:
    """Describes the values of one report, within one budget."""

    _left, _room = limits.VALUES_PER_REPORT, 0
    _call_reprs = False

    def __init__(self, secrets: Secrets, guard: Guard, width: int) -> None:
        self._secrets, self._guard, self._width = secrets, guard, width
        self.levels = secrets.levels
        self._open: list[int] = []
        self._reprs: dict[int, tuple[object, str]] = {}

    def describe(self, value: object, name: str = "", *, call_reprs: bool = False) -> str:
        """Return the value's text, with placeholders for the secrets in it."""
        self._room = self._width if self._left > 0 else limits.VALUE_PAST_BUDGET
        self._call_reprs = call_reprs
        try:
            text = self._any(value, self.levels[name])
        except (RuntimeError, AttributeError, TypeError, ValueError):
            # Another thread changed it meanwhile, or it only poses as something we know.
            self._open.clear()
            text = _type_only(value)
        self._left -= len(text)
        return text

    def describe_briefly(self, value: object, name: str, width: int) -> str:
        """Return the text of one of very many values, outside the report's budget."""
        if not width and self.shape(value).kind in ("fields", "hand-written"):
            return _type_only(value)
        self._width, self._left = width, 1
        return self.describe(value, name)

    def as_call(self, error: BaseException, width: int = limits.VALUE_EXPANDED) -> str:
        """Return an exception as `ValueError(1, 'x')`, whatever its own repr."""
        self._room, self._call_reprs = width, False
        return self._exception(error, Shape("exception"), NO)

    def is_immutable(self, value: Any) -> bool:
        if type(value) is tuple or type(value) is frozenset:
            return len(value) < limits.SEARCH_ITEMS and objects.all_scalars(value)
        return id(type(value)) in objects.SCALARS or self.shape(value).kind in ("standard", "enum")

    def is_machinery(self, value: object) -> bool:
        """Tell whether this is the likes of a session, a client or an application, not data."""
        cls = type(value)
        if self.shape(value).kind == "hand-written" and is_from_a_library(cls):
            return not (shape_beneath(cls) or may_be_called(value))
        return self._holds_settings(value)

    def _holds_settings(self, value: object) -> bool:
        shape, state = self.shape(value), objects.stored(value)
        if (
            shape.kind != "fields"
            or shape.fields is not None
            or not _DATA_MARKS.isdisjoint(map(objects.as_text, state))
        ):
            return False
        is_library = is_from_a_library(type(value)) and not _name(value).endswith("Namespace")
        return sum(objects.as_text(name)[:1] != "_" for name in state) > (5 if is_library else 20)

    @staticmethod
    def shape(value: object) -> Shape:
        return shape_of(type(value))

    def _any(self, value: Any, secrecy: int = NO) -> str:
        cls = type(value)
        if not secrecy and (
            (cls is str and len(value) < 12) or (cls is int and -1e15 < value < 1e15)
        ):
            text = repr(value)  # most values, and too short to hold a secret
            self._room -= len(text)
            return text
        shape = self.shape(value)
        if shape.kind in _LEAVES:
            text = _LEAVES[shape.kind](self, value, shape, secrecy)
            self._room -= len(text)
            return text
        if id(value) in self._open:
            self._room -= 7
            return "<cycle>"
        self._open.append(id(value))
        text = _HOLDERS[shape.kind](self, value, shape, secrecy)
        self._open.pop()
        return text

    def _listed(self, texts: Iterator[str], size: int, noun: str = "item") -> str:
        """Join as many texts as there is room for, and count the whole if some are left out."""
        parts: list[str] = []
        self._room -= 2
        if len(self._open) <= limits.VALUE_DEPTH and self._room > 0:
            for text in texts:
                parts.append(text)
                self._room -= 2
                if self._room <= 0:
                    break
        if len(parts) < size:
            parts.append(f"... {counted(size, noun)}{' in all' if parts else ''}")
            self._room -= len(parts[-1])
        return ", ".join(parts)

    def _fitted(self, text: str) -> str:
        room = max(self._room, limits.VALUE_PAST_BUDGET)
        if len(text) <= room + 25:  # a cut must save more than its own notice
            return one_line(text)
        self._secrets.find_in(text[: limits.MESSAGE])  # before the cut hides its surroundings
        return f"{one_line(text[:room])}... ({len(text):,} characters, cut)"

    def _number(self, value: int, shape: Shape, secrecy: int) -> str:
        bits = int.bit_length(value)
        if bits > 400:
            return f"<int of about {int(bits * 0.30102999566) + 1:,} digits>"
        text = int.__repr__(value)
        # A count named after a secret is small; a PIN is not.
        return self._secrets.add(text) if secrecy == SURE and len(text) > 3 else text

    def _text(self, value: Any, shape: Shape, secrecy: int) -> str:
        text = plain_text(value, limits.MESSAGE)
        if secrecy and (masked := self._secrets.quoted(secrecy, text)):
            return masked
        room = max(self._room, limits.VALUE_PAST_BUDGET)
        if len(text) <= room:
            return f"bytearray({text!r})" if type(value) is bytearray else repr(text)
        self._secrets.find_in(
            objects.decoded(text[:SCANNED])
        )  # before the cut hides its surroundings
        base: Any = next(base for base in (str, bytes, bytearray) if issubclass(type(value), base))
        shown = repr(text[:room])
        unit = "characters" if base is str else "bytes"
        return f"{shown[:-1]}...{shown[-1]} ({base.__len__(value):,} {unit})"

    def _standard(self, value: Any, shape: Shape, secrecy: int) -> str:
        cls = type(value)
        if id(cls) in objects.SCALARS:
            return repr(value)
        zone = objects.namespace(shape.base).get("tzinfo")
        if zone and not objects.is_native(type(zone.__get__(value))):  # its repr would be called
            if self._call_reprs and self._guard.may_run_code:
                return self._repr(value)
            naive = objects.namespace(shape.base)["replace"](value, tzinfo=None)
            return f"{shape.base.__repr__(naive)[:-1]}, tzinfo=<{_name(zone.__get__(value))}>)"
        text: str = objects.namespace(shape.base)["__repr__"](value)
        if secrecy == SURE and name_of(cls) == "UUID":
            return f"UUID({self._secrets.quoted(secrecy, text[6:-2])})"
        return self._fitted(text)

    def _hand_written(self, value: object, shape: Shape, secrecy: int) -> str:
        if secrecy == SURE:
            return _type_only(value)
        if is_enum(type(value)) and not self._call_reprs:
            return f"{_name(value)}.{objects.as_text(objects.stored(value).get('_name_'))}"
        facts, state = repr_facts(type(value)), objects.stored(value)
        fields = tuple(name for name in facts.attributes if name in state)
        # A repr that shows a secret gives it no name, which its fields do.
        names_secret = not facts.hides and any(self.levels[name] for name in fields)
        if self._guard.may_run_code and (
            self._call_reprs or (not names_secret and may_be_called(value))
        ):
            text = self._repr(value)
            self._room -= len(text)
            return text
        if facts.hides:
            return _type_only(value)
        beneath = shape_beneath(type(value))
        if beneath and beneath.kind in _LEAVES:
            return f"{_name(value)}({_LEAVES[beneath.kind](self, value, beneath, secrecy)})"
        if (
            beneath
            and not (fields and beneath.kind in ("exception", "fields"))
            and ("keys" not in facts.attributes)
        ):
            return _HOLDERS[beneath.kind](self, value, beneath, secrecy)
        if is_from_a_library(type(value)):  # whose helpers name much that its repr leaves out
            fields = tuple(name for name in fields if self.is_immutable(state[name])) or fields
        pairs = [(re.sub(r"^_[^\W_]+__", "__", name), state[name]) for name in fields]
        pairs.sort(
            key=lambda pair: self.shape(pair[1]).kind in ("fields", "hand-written", "opaque")
        )
        return self._pairs(value, pairs, secrecy)

    def _repr(self, value: object) -> str:
        if id(value) not in self._reprs:
            text = self._guard.call(repr, value)
            if type(text) is Refusal:
                text = f"<{name_of(type(value))}: repr() {text.reason}>"
            self._reprs[id(value)] = value, str.__str__(text)
        return self._fitted(self._reprs[id(value)][1])

    def _opaque(self, value: object, shape: Shape, secrecy: int) -> str:
        return _type_only(value)

    def _environ(self, value: object, shape: Shape, secrecy: int) -> str:
        return "<os.environ>"

    def _named(self, value: Any, shape: Shape, secrecy: int) -> str:
        if issubclass(type(value), type):
            return self._fitted(f"<class {objects.qualname_of(value)}>")
        if type(value) is MethodType:
            value = value.__func__
        if issubclass(type(value), ModuleType):
            kind, name = "module", objects.stored(value).get("__name__")
        else:
            known = id(type(value)) in objects.ROUTINES
            kind, name = "function", getattr(value, "__name__", None) if known else None
        return self._fitted(f"<{kind} {name}>" if type(name) is str else f"<{kind}>")

    def _mock(self, value: object, shape: Shape, secrecy: int) -> str:
        parts: list[str] = []
        link = value
        while link is not None and len(parts) < 10:
            state = objects.stored(link)
            link = state.get("_mock_new_parent")
            name = state.get("_mock_name" if link is None else "_mock_new_name")
            parts.append(name if type(name) is str and name else "mock")
        name = ".".join(reversed(parts)).replace(".()", "()")
        return self._fitted(f"<{name_of(type(value))} name={name!r}>")

    def _enum(self, value: object, shape: Shape, secrecy: int) -> str:
        state = objects.stored(value)
        name = state.get("_name_")
        member = f".{one_line(name)}" if type(name) is str else ""
        return f"<{_name(value)}{member}: {self._any(state.get('_value_'))}>"

    def _array(self, value: object, shape: Shape, secrecy: int) -> str:
        parts = []
        for field in shape.fields or ():
            found = self.array_field(value, field)
            if field == "shape" and type(found) is tuple:
                parts.append(f"shape={self._any(found)}")
            elif field == "dtype" and type(found) is str:
                parts.append(f"dtype={self._fitted(found)}")
            elif type(found) is tuple:
                size, labels = found
                texts = map(one_line if field == "dtypes" else self._any, labels)
                if self._room > 0:
                    parts.append(f"{field}=[{self._listed(texts, size)}]")
            elif field == "name" and type(found) is str:
                parts.append(f"name={self._any(found)}")
        return f"{_name(value)}({', '.join(parts)})" if parts else _type_only(value)

    def array_field(self, value: object, field: str) -> Any:
        """Read a property as the array's library defines it, whatever a subclass makes of it."""
        descriptor = objects.class_attribute(self.shape(value).base, field)

        def read(array: object) -> Any:
            found = descriptor.__get__(array)
            if field in ("columns", "dtypes"):
                labels = list(islice(found, limits.HINT_CANDIDATES if field == "columns" else 20))
                return len(found), labels if field == "columns" else list(map(str, labels))
            return tuple(found) if field == "shape" else str(found) if field == "dtype" else found

        overridden = objects.definer(type(value), "__getattribute__") or object
        if package_of(overridden) not in ("builtins", package_of(self.shape(value).base)):
            return None
        return self._guard.call(read, value)

    def _sequence(self, value: Any, shape: Shape, secrecy: int) -> str:
        base = shape.base
        size = base.__len__(value)
        levels: Iterable[int] = repeat(secrecy := min(secrecy, LIKELY))
        if size == 2 and base is tuple and type(name := tuple.__getitem__(value, 0)) is str:
            levels = secrecy, self._secrets.level(name) or secrecy  # a header and its value
        text = self._listed(map(self._any, base.__iter__(value), levels), size)
        if base is tuple and size == 1:
            text += ","
        return _bracketed(value, text, "{}" if base is frozenset else _BRACKETS.get(id(base), "[]"))

    def _mapping(self, value: Any, shape: Shape, secrecy: int) -> str:
        if self._secrets.enabled and dict.__len__(value) > 5 and is_environment_copy(value):
            return "<a copy of os.environ>"

        def entry(pair: tuple[Any, Any]) -> str:
            key, item = pair
            name = key if type(key) is str else objects.key_name(key)
            level = self._secrets.level(name, secrecy) if secrecy else self.levels[name]
            self._room -= 2
            return (
                f"{self._any(key)}: {'...' if name == '__builtins__' else self._any(item, level)}"
            )

        # An OrderedDict hashes its keys to follow its order.
        ordered = shape.base is OrderedDict and objects.has_plain_keys(value)
        entries = OrderedDict.items(value) if ordered else dict.items(value)
        return _bracketed(value, self._listed(map(entry, entries), dict.__len__(value)), "{}")

    def _wrapper(self, value: Any, shape: Shape, secrecy: int) -> str:
        state = objects.stored(value)
        inner = state.get("data", state.get("maps")) if state else gc.get_referents(value)[0]
        return f"{_name(value)}({self._any(inner, secrecy)})"

    def _exception(self, value: Any, shape: Shape, secrecy: int) -> str:
        arguments = objects.args_of(value)
        text = self._listed(map(self._any, arguments), len(arguments))
        return f"{_name(value)}({text})"

    def _fields(self, value: object, shape: Shape, secrecy: int) -> str:
        if shape.fields is None:
            pairs = list(islice(objects.stored(value).items(), limits.SEARCH_KEYS))
        elif issubclass(type(value), tuple):
            pairs = list(zip(shape.fields, tuple.__iter__(value), strict=False))  # type: ignore[arg-type]
        else:
            state = objects.stored(value)
            pairs = [(name, state.get(name, MISSING)) for name in shape.fields]
            pairs += islice(
                objects.as_dict(state.get("__pydantic_extra__")).items(), limits.SEARCH_KEYS
            )
        public = [
            (name, item)
            for name, item in pairs
            if type(name) is str and not name.startswith("_") and item is not MISSING
        ]
        if self._holds_settings(value) and is_from_a_library(type(value)):
            return _type_only(value)
        return self._pairs(value, public, secrecy)

    def _pairs(self, value: object, public: list[tuple[str, Any]], secrecy: int) -> str:
        if not public:
            return _type_only(value)

        def field(pair: tuple[str, object]) -> str:
            name, item = pair
            self._room -= len(name) + 1
            level = self._secrets.level(name, secrecy)
            return f"{one_line(name[:100])}={self._any(item, level)}"

        self._room -= len(_name(value))
        return f"{_name(value)}({self._listed(map(field, public), len(public), 'field')})"


_Method = Callable[[Describer, Any, Shape, int], str]
_LEAVES: dict[str, _Method] = {
    "number": Describer._number,
    "text": Describer._text,
    "standard": Describer._standard,
    "opaque": Describer._opaque,
    "environ": Describer._environ,
    "named": Describer._named,
    "mock": Describer._mock,
}
_HOLDERS: dict[str, _Method] = {
    "hand-written": Describer._hand_written,
    "enum": Describer._enum,
    "array": Describer._array,
    "sequence": Describer._sequence,
    "mapping": Describer._mapping,
    "wrapper": Describer._wrapper,
    "exception": Describer._exception,
    "fields": Describer._fields,
}


def _name(value: object) -> str:
    return objects.printable_name(type(value))


def _type_only(value: object) -> str:
    return f"<{_name(value)}>"


def _bracketed(value: object, text: str, brackets: str) -> str:
    cls = type(value)
    if id(cls) in _BRACKETS and (text or cls is not set):
        return f"{brackets[0]}{text}{brackets[1]}"
    return f"{_name(value)}({brackets[0]}{text}{brackets[1]})" if text else f"{_name(value)}()"
