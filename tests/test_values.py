"""The values that a failing expression read, its carets, native frames and hints."""

import ast
import random
import re
import sys
import types

import executing
import pytest
from harness import block, caught, value_lines

from pytest_richtrace import Backtrace


@pytest.mark.parametrize(
    ("setup", "expression", "expected"),
    [
        ("a, b = 1, 0", "a / b", "a = 1, b = 0"),
        ("item = {'tax': None}", "item['tax']['rate']", "item['tax'] = None"),
        ("rows, n = [1, None], -1", "rows[n] + 1", "rows[n] = None, n = -1"),
        ("box = Box()", "box.size + None", "box.size = 3"),
        ("box = Box()", "box.shared + None", "box.shared = 7"),
        ("box = Box()", "box.computed + None", "box = Box(size=3)"),
        ("box = Box()", "box.method(1)", "box = Box(size=3)"),
        ("box = Dynamic()", "box.anything + None", ""),
        ("box = Slotted()", "box.size + None", "box.size = 4"),
        ("pair = Pair(1, None)", "pair.right + 1", "pair.right = None"),
        ("table = Table(a=1)", "table['a'] + None", "table = Table({'a': 1})"),
        ("pass", "math.sqrt(LIMIT)", "LIMIT = -1"),
        (
            "x, xs = 99, (1, 0)",
            "[1 / x for x in xs]",
            "x = 0, xs = (1, 0)" if sys.version_info < (3, 12) else "xs = (1, 0)",
        ),
        ("x, xs = 99, (1, 2)", "[x for x in xs] + None", "xs = (1, 2)"),
        ("x = 1", "x + (x := None)", ""),
        ("stack, n = [1, 0], 2", "n * stack[-1] / stack.pop()", "n = 2"),
        ("x = 1", "(lambda: x) + None", ""),
    ],
)
def test_values_are_looked_up_never_computed(formatted, setup, expression, expected):
    text = formatted(f"""
        import collections, math
        LIMIT = -1
        Pair = collections.namedtuple("Pair", "left right")
        class Box:
            shared = 7
            def __init__(self): self.size = 3
            computed = property(lambda self: 5)
            def method(self): pass
        class Dynamic:
            def __getattr__(self, name): return 5
        class Slotted:
            __slots__ = ("size",)
            def __init__(self): self.size = 4
        class Table(dict):
            def __getitem__(self, key): return 5
        def run():
            {setup}
            return {expression}
    """)
    assert value_lines(text) == expected


@pytest.mark.parametrize(
    ("body", "shown", "not_shown"),
    [
        ("count = None\ncount += 1", "count = None", None),
        ("pair = (1, 2, 3)\na, b = pair", "pair = (1, 2, 3)", None),
        ("rows = None\nfor row in rows:\n    print(row)", "rows = None", "print"),
        ("file = None\nwith file:\n    print(file)", "file = None", "print"),
        ("a, b = 1, 0\ntotal = (\n    a\n    / b\n)", "a = 1, b = 0", None),
        ("text = 'a b'\n(text\n    .split()\n    .upper())", "text = 'a b'", None),
        ("n = 0\ntry:\n    1 / n\nfinally:\n    n = 5", "1 / n", "n = "),
        (
            "n = {'a': 0}\ntry:\n    1 / n['a']\nfinally:\n    n['a'] = 5",
            "may have changed",
            "| n['a'] = ",
        ),
        (
            "n = [0]\ntry:\n    1 / n[0]\nfinally:\n    n.reverse()",
            "n[0] = 0  (may have changed since)",
            None,
        ),
        (
            "for n in (0, 5):\n    try:\n        1 / n\n    except Exception as e:\n        kept = e\n"
            "raise OSError from kept",
            "1 / n",
            "n = ",
        ),
        (
            "for n in (0, 5):\n    try:\n        1 / n\n    except Exception as e:\n"
            "        raise OSError from e",
            "n = 0",
            None,
        ),
        (
            "for n in (0, 5):\n    try:\n        1 / n\n    except Exception as e:\n        kept = e\n"
            "raise kept",
            "1 / n",
            "n = ",
        ),
        (
            "n = 0\ndef f(): 1 / n\ntry:\n    f()\nfinally:\n    n = 5",
            "n = 5  (may have changed since)",
            None,
        ),
        (
            "n = 0\ndef bump():\n    nonlocal n\n    n += 1\ntry:\n    1 / n\nfinally:\n    bump()",
            "n = 1  (may have changed since)",
            None,
        ),
        ("n = 0\ndef f(): 1 / n\nf()", "n = 0", "may have changed"),
        *(
            (
                "rows = []\ndef first(items): items[0]\ntry:\n    first(rows)\n"
                f"except Exception as e:\n    kept = e\nrows.append(1)\nraise {raised}",
                "items = [1]  (may have changed since)",
                None,
            )
            for raised in ("kept", "OSError from kept", "ExceptionGroup('g', [kept])")
        ),
        ("rows = ['a']\nfor rows, other in rows: pass", "in rows", "rows = "),
        (
            "import contextlib\nfile = 'first'\nwith contextlib.closing(file):\n    file = 'other'",
            "closing(file)",
            "file = ",
        ),
        (
            "import contextlib\nmode = [1]\n@contextlib.contextmanager\ndef off():\n    mode[0] = 0\n"
            "    try: yield\n    finally: mode[0] = 1\n@off()\ndef f(): 1 / mode[0]\nf()",
            "mode[0] = 1  (may have changed since)",
            None,
        ),
        (
            "import concurrent.futures as futures\nn = [0]\nwith futures.ThreadPoolExecutor() as pool:\n"
            "    future = pool.submit(lambda: 1 / n[0])\nn[0] = 2\nfuture.result()",
            "n[0] = 2  (may have changed since)",
            None,
        ),
        ("d = {'colour': 1}\nd.update(map({}.__getitem__, ['color']))", "KeyError", "Did you"),
        (
            "class Run:\n    failed = assertions = 0\n"
            "    def rate(self): 1 / (self.failed + self.assertions)\nRun().rate()",
            "self.failed = 0, self.assertions = 0",
            None,
        ),
        (
            "class Safe:\n    def open(self):\n        self.__code = None\n        self.__code + 1\n"
            "Safe().open()",
            "self.__code = None",
            None,
        ),
    ],
)
def test_statements(formatted, body, shown, not_shown):
    text = formatted("def run():\n" + "".join(f"    {line}\n" for line in body.splitlines()))
    assert shown in text
    assert not_shown is None or not_shown not in re.sub(r"(?m)^[\s>]+\d+ \|.* = .*", "", text)


CLEANED_UP = """
    import pytest, unittest
    from unittest import mock
    LIMIT = 5
    class Plain(unittest.TestCase):
        def setUp(self): self.rows = [1, 2]
        def test_it(self): self.assertEqual(len(self.rows), 3)
    class TornDown(Plain):
        def tearDown(self): self.rows.clear()
    class Patched(unittest.TestCase):
        def setUp(self): self.enterContext(mock.patch(f"{__name__}.LIMIT", 0))
        def test_it(self): 1 / LIMIT
    class Awaited(Plain, unittest.IsolatedAsyncioTestCase):
        async def asyncTearDown(self): self.rows.clear()
    @pytest.fixture
    def limited(monkeypatch):
        monkeypatch.setattr(f"{__name__}.LIMIT", 0)
        yield
        1 / LIMIT
    def test_teardown(limited): pass
    def test_after(): 1 / (LIMIT - 5)
"""


def test_values_are_flagged_once_a_teardown_has_run(project):
    result = project.run("--trace-repeats=show", source=CLEANED_UP)
    for name, ending in {
        "Plain.test_it": "self.rows = [1, 2]",
        "TornDown.test_it": "self.rows = []  (may have changed since)",
        "Awaited.test_it": "self.rows = []  (may have changed since)",
        "Patched.test_it": "LIMIT = 5  (may have changed since)",
        "test_teardown": "LIMIT = 5  (may have changed since)",
        "test_after": "LIMIT = 5",
    }.items():
        assert result.report(name).endswith(ending)


def test_a_class_goes_by_its_present_name(module):
    subject = module("class Missing(Exception): pass\ndef run(error): raise error from 1 / error")
    for name in ("Missing", "Conflict"):
        subject.Missing.__name__ = subject.Missing.__qualname__ = name
        assert (
            f"error = {name}()"
            in Backtrace.from_exception(caught(subject.run, subject.Missing())).format()
        )
        assert f"(subject.{name})" in Backtrace.from_exception(subject.Missing()).format()


def random_expression(chance, depth):
    if depth == 0:
        return chance.choice(
            "a zero none é box.size box.inner.size box.inner rows[0] rows[a] table['k'] table[key] "
            "table['n']['m'] 2 '日本'".split()
        )
    left, right = (random_expression(chance, chance.randrange(depth)) for _ in range(2))
    forms = [
        "({} + {})",
        "({} / {})",
        "max({}, {})",
        "[{},\n  {}][a]",
        "({}).real * {}",
        "(({})[{}])",
    ]
    forms += ["({} < {})", "({} if a else {})", "({}\n  ).conjugate({})"]
    return chance.choice(forms).format(left, right)


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@pytest.mark.parametrize("seed", range(4))
def test_spans_and_values_agree_with_executing_and_with_evaluation(module, seed):
    chance = random.Random(seed)
    scope = {"a": 1, "zero": 0, "none": None, "é": "x", "rows": [3, None], "key": "k"}
    scope["box"] = types.SimpleNamespace(size=2.5, inner=types.SimpleNamespace(size=None))
    scope["table"] = {"k": 0, "n": {"m": "s"}}
    subject = module(
        "".join(
            f"def f{n}({', '.join(scope)}):\n    return ('é', {random_expression(chance, 3)})\n"
            for n in range(100)
        )
    )
    nodes = checked = 0
    for n in range(100):
        try:
            getattr(subject, f"f{n}")(**scope)
        except Exception as error:
            location = Backtrace.from_exception(error).freeze()[0]
            detail = location._record.detail
            node = executing.Source.executing(error.__traceback__.tb_next).node
            focus = Backtrace.from_exception(error).freeze()._trace.exception.frames[0].detail
        else:
            continue
        if node is not None and node.lineno == node.end_lineno:
            nodes += 1
            assert location.span == (node.lineno, node.col_offset, node.lineno, node.end_col_offset)
            marked = "".join(line.marked for line in detail.source)
            assert ast.dump(ast.parse(marked, mode="eval").body) == ast.dump(node)
        for expression, text, *_ in focus.values:
            checked += 1
            assert text == repr(eval(expression, {}, scope)).replace("namespace", "SimpleNamespace")
    assert nodes > 20
    assert checked > 50


@pytest.mark.parametrize(
    ("before", "cells"), [("'ab'", 4), ("'日本😀'", 8), ("'e\u0301é'", 4), ("'a'\t", 8)], ids=ascii
)
def test_carets_count_screen_cells(formatted, before, cells):
    carets = formatted(f"def run():\n    x = [{before}, 1 / 0]").splitlines()[2]
    width = len("x = [") + cells if "\t" not in before else 12
    assert carets == "\t    | " + " " * (width + 2) + "^^^^^"


def test_without_columns_the_line_is_shown_bare(project):
    source = "def test_it():\n    zero = 0\n    x = 1 / zero"
    result = project.run(
        source=source, env={"PYTHONNODEBUGRANGES": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    )
    assert result.report("test_it").splitlines()[1:] == ["\t> 3 | x = 1 / zero"]


NATIVE = """
    import contextlib, functools, math
    from unittest import mock
    def key(value): raise OSError
    class Lazy:
        convert = property(lambda self: int)
    def test_int(): int("x")
    def test_method(): table = {}; table.pop("k")
    def test_module_function(): math.sqrt(-1)
    def test_between(): sorted([1], key=key)
    def test_alias(): convert = float; convert("x")
    def test_shadowed(): int = key; int("x")
    def test_argument_fails(): int(1 / 0)
    def test_unpacking_fails(): max(*1)
    def test_property(): Lazy().convert("x")
    def test_python_arguments(): key()
    def test_not_iterable():
        for _ in len("ab"): pass
    def test_not_a_manager():
        with len("ab"): pass
    def test_exit_fails():
        with next(iter([contextlib.closing(1)])): pass
    CONVERT = float
    def test_undone_native_patch():
        with mock.patch(f"{__name__}.CONVERT", int): CONVERT("x")
    @mock.patch(f"{__name__}.RATE", 0)
    def test_decorated(): 1 / RATE
    RATE = 5
    def test_undone_patch():
        with mock.patch("builtins.round", key): round(1)
"""


@pytest.fixture(scope="module")
def native(new_project):
    return new_project().run("--trace-repeats=show", source=NATIVE)


@pytest.mark.parametrize(
    ("name", "inner"),
    [
        ("test_int", ["int"]),
        ("test_method", ["dict.pop"]),
        ("test_module_function", ["sqrt"]),
        ("test_between", ["key", "sorted"]),
        ("test_alias", ["float"]),
        ("test_shadowed", ["key"]),
        ("test_argument_fails", []),
        ("test_unpacking_fails", []),
        ("test_property", []),
        ("test_python_arguments", []),
        ("test_not_iterable", []),
        ("test_not_a_manager", []),
        ("test_exit_fails", ["closing.__exit__"]),
        ("test_undone_patch", ["key"]),
        ("test_undone_native_patch", []),
    ],
)
def test_native_frames_only_when_certain(native, name, inner):
    assert re.findall(r":in '(.*?)'", native.report(name)) == [*inner, name]


def test_a_native_frame_borrows_its_callers_line(native):
    assert native.report("test_int").startswith(
        block("""
        test_it.py:6:in 'int': invalid literal for int() with base 10: 'x' (ValueError)
        →from test_it.py:6:in 'test_int'
        """)
    )


def test_a_value_that_a_decorator_has_put_back_is_flagged(native):
    assert "RATE = 5  (may have changed since)" in native.report("test_decorated")


def test_the_api_counts_python_frames():
    assert len(Backtrace.from_exception(caught(lambda: int("x")))) == 2


@pytest.mark.parametrize(
    ("body", "hint"),
    [
        ("balance = 1; balanse", "balance"),
        ("prnt", "print"),
        ("json.loads", "import json"),
        ("import textwrap; textwrap.dedant", "dedent"),
        ("[].apend", "append"),
        ("from textwrap import dedant", "dedent"),
        ("row = {'colour': 1}; row['color']", "'colour'"),
        ("row = {'Name': 1}; row.pop('name')", "'Name'"),
        ("row = {1: 1}; row['1']", "1"),
        ("import pandas; rows = pandas.DataFrame({' price': [1]}); rows['price']", "' price'"),
        ("row = {'alpha': 1}; row['omega']", None),
        ("row = dict.fromkeys(map(str, range(500_000))); row['nothing']", None),
        ("quite_unlike_anything", None),
        ("raise AttributeError('apend')", None),
    ],
)
def test_did_you_mean(formatted, body, hint):
    found = re.search(r"\nDid you mean\? (.*)", formatted(f"def run():\n    {body}"))
    assert (found and found[1]) == hint
