"""`--trace-calls`: the calls that have returned."""

import sys

import pytest
from harness import block

needs_monitoring = pytest.mark.skipif(sys.version_info < (3, 12), reason="needs sys.monitoring")

FARES = """
    import logging
    def rate(zone):
        return zone * 37
    def check(name): pass
    def price(zone, riders):
        for name in riders:
            check(name)
        riders.clear()
        return rate(zone) * 2
    def cost(row): return row["cost"]
    def quiet(row):
        try: return cost(row)
        except Exception: return 0
    def cached(table, key):
        try: return table[key]
        except KeyError: return None
    def busy(row):
        for key in range(50): cached({}, key)
        return quiet(row)
    def stops(count):
        yield from range(count)
    async def later(zone): return rate(zone)
    def login(password): return send(password)
    def send(data): return False
    class Loud:
        def __repr__(self): return "Loud" + str(rate(9))
        def __eq__(self, other): return False
    def undone(stock):
        try: return 1 / stock["n"]
        finally: stock["n"] = 5
    def deep(n): return n and deep(n - 1)
"""
TESTS = """
    import asyncio, concurrent.futures as futures, threading, unittest, pytest, fares
    def test_price():
        total = fares.price(3, ["ann", "bo"])
        assert total == 6
    def test_swallowed(): assert fares.busy({"price": 1}) == 1
    def test_future():
        with futures.ThreadPoolExecutor(thread_name_prefix="pool") as pool: pool.submit(fares.cost, {})
        assert False
    def test_generator(): assert list(fares.stops(9)) == []
    def test_coroutine(): assert asyncio.run(fares.later(1)) == 0
    @pytest.fixture
    def fare(): return fares.rate(2)
    @pytest.fixture
    def unused(): return fares.rate(4)
    def test_fixture(fare, unused): assert fare == 0
    def test_secret(): assert fares.login("-".join(["made", "up", "41"]))
    def test_explained(): assert fares.Loud() == 1
    def test_at_the_raise(): fares.undone({"n": 0})
    def test_many():
        for n in range(1_000_000): fares.rate(n)
        assert fares.rate(1) + fares.deep(500) == 0
    def test_loop():
        for zone in range(300): assert fares.rate(zone) < 3700
    class Old(unittest.TestCase):
        def setUp(self): self.fare = fares.rate(5)
        def test_it(self): self.assertEqual(self.fare, 0)
        def test_subtest(self):
            for zone in (0, 6):
                with self.subTest(): self.assertEqual(fares.rate(zone), 0)
"""


@pytest.fixture(scope="module", params=["", "-n 1", "--cov=fares"])
def calls(new_project, request):
    project = new_project()
    project.write("fares.py", FARES)
    files = "--junitxml=out.xml", "--trace-json=out.jsonl", "--trace-repeats=show"
    return project, project.run(
        "--trace-calls", *files, *request.param.split(), source=TESTS, plugins=["pytest_cov"]
    )


@needs_monitoring
def test_the_tree(calls):
    project, result = calls
    tree = block("""
        called from line 3:
        →fares.py:9:in 'price' (zone=3, riders=['ann', 'bo']) -> 222
        →    return rate(zone) * 2
        →  fares.py:4:in 'check' (name='bo') -> None, one of 2 calls
        →      def check(name): pass
        →  fares.py:3:in 'rate' (zone=3) -> 111
        →      return zone * 37
    """)
    assert result.report("test_price").endswith(f"\n\n{tree}")
    assert project.junit()["test_price"].text.endswith(tree)
    assert project.records()[0]["calls"][0]["calls"][0]["result"] == "222"


@needs_monitoring
@pytest.mark.parametrize(
    ("name", "shown", "not_shown"),
    [
        (
            "test_swallowed",
            "swallowed KeyError('cost') from fares.py:10:in 'cost'",
            "swallowed KeyError(4",
        ),
        ("test_swallowed", "one of 50 calls", None),
        (
            "test_future",
            "called in thread pool_0:\n\tfares.py:10:in 'cost' (row={}) raised KeyError('cost')",
            None,
        ),
        ("test_generator", "in 'stops' (count=9) yielded 0, 1, 2, ...", None),
        ("test_coroutine", "in 'later' (zone=1) -> 37", None),
        ("test_fixture", "called from fare:\n\tfares.py:3:in 'rate' (zone=2) -> 74", "zone=4"),
        ("test_secret", "in 'send' (data='<secret 1>') -> False", "made-up-41"),
        ("test_explained", "in 'Loud.__eq__' (other=1) -> False", "in 'rate'"),
        ("test_at_the_raise", "| stock['n'] = 0", "= 5"),
        ("test_many", "called from line 21:\n\tfares.py:3:in 'rate' (zone=1) -> 37", None),
        ("test_many", "more calls...", None),
        ("test_loop", "(zone=100) -> 3700, one of 101 calls", None),
        ("Old.test_it", "called from setUp:\n\tfares.py:3:in 'rate' (zone=5) -> 185", None),
    ],
)
def test_each_kind_of_call(calls, name, shown, not_shown):
    report = calls[1].report(name)
    assert shown in report
    assert (
        not_shown is None
        or not_shown not in report.split("called ")[-1 if name != "test_secret" else 0]
    )
    assert len(report.splitlines()) < 30


@needs_monitoring
def test_subtests_and_outcomes(calls):
    project, result = calls
    assert "(zone=6) -> 222" in result.reports
    assert "made-up-41" not in result.out + project.text("out.jsonl")
    assert result.counts == project.run(richtrace=False).counts


@needs_monitoring
def test_it_runs_nothing_and_keeps_nothing(project):
    project.write(
        "shop.py",
        """
        import weakref
        calls = []
        class Big:
            def __repr__(self): calls.append("repr"); return "big"
            def __len__(self): calls.append("len"); return 0
        def is_freed_at_once(held):
            reference = weakref.ref(held)
            del held
            return reference() is None
        def swallow(held):
            try: raise OSError(held)
            except OSError: return held
        def forever(): forever()
        """,
    )
    source = """
        import weakref, pytest, shop
        from unittest import mock
        def test_argument():
            freed = shop.is_freed_at_once(shop.Big())
            assert freed
        def test_exception():
            reference = weakref.ref(shop.swallow(shop.Big()))
            assert reference() is None and shop.calls == []
        def test_mocked():
            with mock.patch("builtins.min") as one, mock.patch("builtins.repr") as other:
                shop.swallow([1, "a"])
            assert one.mock_calls == other.mock_calls == []
        def test_recursion():
            with pytest.raises(RecursionError): shop.forever()
    """
    result = project.run("--trace-calls", source=source)
    assert result.counts == {"passed": 4}, result.out


@needs_monitoring
def test_beside_a_debugger(project):
    project.write("fares.py", FARES)
    source = "import fares\ndef test_it():\n    breakpoint()\n    total = fares.rate(3)\n    assert total == 6"
    out = project.run("-o", "trace_calls=true", source=source, stdin=b"n\nn\np total\nc\n").out
    assert "(Pdb) 111" in out
    assert "in 'rate' (zone=3) -> 111" in out


@needs_monitoring
def test_the_end_of_a_run_offers_it_once_where_it_would_help(project):
    project.write("fares.py", FARES)
    source = "import fares\ndef test_a(): assert fares.rate(1) == 0\ndef test_b(): assert fares.rate(2) == 0"
    offer = "pytest --trace-calls"
    assert project.run("-q", source=source).out.count(offer) == 1
    assert offer not in project.run("--trace-calls").out
    assert offer not in project.run(source="import fares\ndef test_it(): fares.cost({})").out


def test_without_the_option_nothing_is_loaded(project):
    source = """
        import sys
        def test_fails(): 1 / 0
        def test_loaded(): assert "pytest_richtrace.calls" not in sys.modules
    """
    assert project.run(source=source).counts == {"failed": 1, "passed": 1}


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="for Pythons without sys.monitoring")
def test_it_needs_python_3_12(project):
    result = project.run("--trace-calls")
    assert result.code == 4
    assert "needs Python 3.12" in result.err


@needs_monitoring
def test_with_blocks_do_not_move_a_return_or_take_the_blame(project):
    library = """
        from contextlib import contextmanager, nullcontext

        @contextmanager
        def scope():
            yield 1

        def find(key):
            with nullcontext(), nullcontext():
                if key:
                    return key + 1

        def fail():
            with scope():
                raise KeyError
        """
    project.write("library.py", library)
    source = """
        import library

        def test_it():
            assert [library.find(1), library.find(0), library.fail()]
        """
    report = project.run("--trace-calls", "-vv", source=source).report("test_it")
    assert "library.py:10:in 'find' (key=1) -> 2" in report
    assert "library.py:8:in 'find' (key=0) -> None" in report
    assert "in 'scope' () yielded 1" in report
