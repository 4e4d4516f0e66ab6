"""How values are described, and the anatomy of a frame."""

import collections
import dataclasses
import datetime
import decimal
import enum
import os
import pathlib
import re
import types
import uuid
from unittest import mock

import attrs
import numpy as np
import pandas as pd
import pytest

from pytest_richtrace import caller_locations


def described(value):
    return caller_locations(0, 1)[0].variables[0].text


@dataclasses.dataclass
class Data:
    shown: int = 1
    hidden: int = dataclasses.field(default=2, repr=False)
    _private: int = 3


@dataclasses.dataclass(repr=False)
class Silent:
    hidden: int = 1


@dataclasses.dataclass
class Worded:
    hidden: int = 1

    def __repr__(self):
        return "<in my words>"


@attrs.define
class Attributed:
    shown: int = 1
    hidden: int = attrs.field(default=2, repr=False)


class Plain:
    def __init__(self):
        self.shown, self._private = [1], 2


class Rows(list):
    def __iter__(self):
        raise AssertionError("iterated")


Colour = enum.Enum("Colour", "RED")
Pair = collections.namedtuple("Pair", "left right")
loop = [1]
loop.append(loop)
reordered = collections.OrderedDict(a=1, b=2)
reordered.move_to_end("a")


@pytest.mark.parametrize(
    "value",
    [
        *(None, True, 1.5, 2j, -(10**30), "it's", b"\xff", (), (1,), [], {}, set(), {1}, range(3)),
        {"a": [1, (2, None)]},
        bytearray(b"x"),
        frozenset({1}),
        decimal.Decimal("1.10"),
        datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC),
        datetime.timedelta(1),
        pathlib.PurePosixPath("/a"),
        uuid.UUID(int=1),
        Colour.RED,
        enum.Enum("Size", {"LARGE": "l"}, type=str).LARGE,
        Pair(1, 2),
        ValueError("boom", 2),
        ExceptionGroup("both", [ValueError(1), KeyError(2)]),
        np.float64(1.5),
    ],
    ids=repr,
)
def test_ordinary_values_look_as_usual(value):
    assert described(value) == repr(value)


CASES = {
    "Data(shown=1)": Data(),
    "<Silent>": Silent(),
    "<in my words>": Worded(),
    "Attributed(shown=1)": Attributed(),
    "Plain(shown=[1])": Plain(),
    "Rows([1])": Rows([1]),
    "[1, <cycle>]": loop,
    "OrderedDict({'b': 2, 'a': 1})": reordered,
    "defaultdict({'a': 1})": collections.defaultdict(int, a=1),
    "deque([1])": collections.deque([1]),
    "mappingproxy({'a': 1})": types.MappingProxyType({"a": 1}),
    "ndarray(shape=(2, 3), dtype=float64)": np.zeros((2, 3)),
    "DataFrame(shape=(1, 1), columns=[' a'], dtypes=[int64])": pd.DataFrame({" a": [1]}),
    "Series(shape=(1,), dtype=int64, name='a')": pd.Series([1], name="a"),
    "<Mock name='gateway.charge()'>": mock.Mock(name="gateway").charge(),
    "<list_iterator>": iter([1]),
    "<os.environ>": os.environ,
    "<function described>": described,
    "<int of about 5,001 digits>": 10**5000,
}


@pytest.mark.parametrize("text", CASES)
def test_objects_are_described_from_their_state(text):
    assert described(CASES[text]) == text


def test_pydantic_models():
    pydantic = pytest.importorskip("pydantic")

    class Model(pydantic.BaseModel):
        shown: int = 1
        hidden: int = pydantic.Field(default=2, repr=False)
        key: pydantic.SecretStr = pydantic.SecretStr("made-up")

    assert described(Model()) == "Model(shown=1, key=SecretStr('**********'))"
    extended = pydantic.create_model("Open", __config__={"extra": "allow"}, n=(int, 1))(other=2)
    assert described(extended) == repr(extended)


def test_polars_tables():
    pl = pytest.importorskip("polars")
    table, column = pl.DataFrame({" a": [1]}), pl.Series("a", [1])
    assert described(table) == "DataFrame(shape=(1, 1), columns=[' a'], dtypes=[Int64])"
    assert described(column) == "Series(shape=(1,), dtype=Int64, name='a')"


@pytest.mark.parametrize(
    ("make", "size"),
    [
        (lambda: list(range(10**6)), "1,000,000 items in all]"),
        (lambda: dict.fromkeys(range(10**5)), "100,000 items in all}"),
        (lambda: set(range(10**5)), "100,000 items in all}"),
        (lambda: "x" * 10**6, "...' (1,000,000 characters)"),
        (lambda: bytes(10**6), "...' (1,000,000 bytes)"),
    ],
)
def test_big_values_are_cut_and_give_their_length(make, size):
    text = described(make())
    assert text.endswith(size)
    assert len(text) < 600


def test_a_query_set_is_never_run(project):
    source = """
        import django
        from django.conf import settings
        settings.configure(INSTALLED_APPS=["django.contrib.contenttypes"])
        django.setup()
        from django.contrib.contenttypes.models import ContentType
        def test_it():
            rows = ContentType.objects.all()
            rows + 1
    """
    assert "rows: QuerySet = <QuerySet>\n" in project.run("-l", source=source).out


def test_a_hand_written_repr_is_called_once_and_only_when_verbose(module):
    subject = module("""
        calls = []
        class Lazy:
            secret_field = 1
            def __repr__(self):
                calls.append(1)
                return "<lazy>"
        def inner(value, again): return value + again[0]
        def run():
            value = Lazy()
            inner(value, [value])
    """)
    with pytest.raises(TypeError) as raised:
        subject.run()
    backtrace = type(caller_locations()).from_exception(raised.value)
    assert "value = <Lazy>" in backtrace.format("ruby")
    assert subject.calls == []
    assert "again: list = [<lazy>]" in backtrace.format("verbose")
    assert subject.calls == [1]


def test_roles(formatted):
    text = formatted(
        """
        RATE, UNREAD = None, 1
        def run():
            outer = 1
            def inner(plain, *rest, **named):
                shared = outer
                own = lambda: shared
                return own() + RATE
                unbound = 1
            inner(1)
        """,
        "verbose",
    )
    assert re.findall(r"\n   (\w+) +(\w+):", text.split("#1")[0]) == [
        ("param", "plain"),
        ("param", "rest"),
        ("param", "named"),
        ("local", "own"),
        ("cell", "shared"),
        ("free", "outer"),
        ("global", "RATE"),
    ]


@pytest.mark.parametrize(
    ("annotation", "argument", "flagged"),
    [
        ("int", "'2'", True),
        ("'int'", "'2'", True),
        ("int | None", "'2'", True),
        ("typing.Optional[str]", "2", True),
        ("list[int]", "None", True),
        ("Base", "{}", True),
        ("float", "decimal.Decimal(1)", True),
        ("float", "2", False),
        ("complex", "2.0", False),
        ("int", "True", False),
        ("bytes", "bytearray()", False),
        ("Base", "Derived()", False),
        ("Base", "Fake()", False),
        ("int", "mock.Mock()", False),
        ("int", "mock.ANY", False),
        ("int", "mock.MagicMock(spec=int)", False),
        ("int | str", "'2'", False),
        ("typing.Union[int, 'str']", "'2'", False),
        ("int = None", "None", False),
        ("int = MISSING", "MISSING", False),
        ("typing.Any", "2", False),
        ("object", "2", False),
        ("typing.Sequence", "()", False),
        ("typing.Literal['a']", "'a'", False),
        ("Shape", "{}", False),
        ("Alias", "2", False),
        ("Undefined", "2", False),
        ("sys.exit()", "2", False),
    ],
)
def test_contradicted_annotations(formatted, annotation, argument, flagged):
    text = formatted(
        f"""
        from __future__ import annotations
        import decimal, sys, typing
        from unittest import mock
        class Base: pass
        class Derived(Base): pass
        class Fake: pass
        class Shape(typing.TypedDict): pass
        Alias, MISSING = typing.NewType("Alias", int), object()
        def check(value: {annotation}): raise OSError
        def run(): check({argument})
        """,
        "verbose",
    )
    assert ("(declared " in text) == flagged


def test_a_reassigned_or_starred_parameter_is_not_flagged(formatted):
    source = """
        def check(value: str, *rest: int):
            value = int(value)
            raise OSError
        def run(): check("1", 2)
    """
    text = formatted(source, "verbose")
    assert "value: int = 1" in text
    assert "declared" not in text
