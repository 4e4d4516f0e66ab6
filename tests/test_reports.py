"""What a run prints for each kind of failure, and what it leaves as pytest has it."""

import os
import re
import sys

import pytest
from harness import block, both_styles

CART = """
    import threading
    class Cart:
        def __init__(self):
            self.total, self.count, self.lock = 0, 0, threading.Lock()
        def average(self, digits: int = 2):
            '''Never printed.'''
            with self.lock:
                return round(self.total / self.count, digits)
"""
CART_TEST = """
    import pytest
    from shop.cart import Cart
    @pytest.fixture
    def cart():
        return Cart()
    def test_empty_cart(cart):
        next(each.average("2") for each in [cart])
"""


def test_ruby_style(project):
    project.write("shop/cart.py", CART)
    result = project.run(source=CART_TEST)
    assert "richtrace: ruby style" in result.out
    assert result.report("test_empty_cart") == block("""
        shop/cart.py:8:in 'Cart.average': division by zero (ZeroDivisionError)
        →> 8 | return round(self.total / self.count, digits)
        →    |              ^^^^^^^^^^^^^^^^^^^^^^^
        →    | self.total = 0, self.count = 0, digits = '2'
        →from test_it.py:7:in 'block in test_empty_cart'
        →from test_it.py:7:in 'next'
        →from test_it.py:7:in 'test_empty_cart'
        →> 7 | next(each.average("2") for each in [cart])
        →    | cart = Cart(total=0, count=0, lock=<lock>)  (may have changed since)
    """)


def test_verbose_style(project):
    project.write("shop/cart.py", CART)
    result = project.run("--trace-style=verbose", source=CART_TEST)
    assert result.report("test_empty_cart") == block("""
        shop/cart.py:8:in 'Cart.average': division by zero (ZeroDivisionError)

        #0 shop/cart.py:8:in 'Cart.average'  (method, raised here)
             5 | def average(self, digits: int = 2):
             7 |     with self.lock:
           > 8 |         return round(self.total / self.count, digits)
               |                      ^^^^^^^^^^^^^^^^^^^^^^^
               | self.total = 0, self.count = 0, digits = '2'
           self    self: Cart = Cart(total=0, count=0, lock=<lock>)
           param   digits: str = '2'  (declared int)
           with    self.lock

        #1 test_it.py:7:in 'block in test_empty_cart'  (block, call)
           > 7 | next(each.average("2") for each in [cart])
               |      ^^^^^^^^^^^^^^^^^
           local   each: Cart = same as self in #0

        #2 test_it.py:7:in 'next'  (native, call)

        #3 test_it.py:7:in 'test_empty_cart'  (test, call)
             6 | def test_empty_cart(cart):
           > 7 |     next(each.average("2") for each in [cart])
           fixture cart: Cart = same as self in #0
    """)


EVERY_KIND = """
    import json, unittest, pytest
    def hidden(): __tracebackhide__ = True; raise OSError("hidden")
    def maybe(hide): __tracebackhide__ = hide; raise OSError("maybe")
    def via_locals(): locals()["__tracebackhide__"] = True; raise OSError("locals")
    def ping(n): return pong(n)
    def pong(n): return ping(n)
    def caught(function, *arguments):
        try: function(*arguments)
        except Exception as error: return error
    @pytest.fixture
    def bad_setup(): raise OSError("setup")
    @pytest.fixture
    def bad_teardown():
        yield
        raise OSError("teardown")

    def test_setup(bad_setup): pass
    def test_teardown(bad_teardown): pass
    def test_assert(): assert [1, 2] == [1, 3]
    def test_assert_text(): assert "a" == "b", "because"
    def test_no_message(): raise ValueError
    def test_notes():
        error = ValueError("first\\nsecond")
        error.add_note("a note")
        raise error
    def test_chain():
        try:
            try: {}["k"]
            except KeyError: raise OSError("middle")
        except OSError as error: raise ValueError("top") from error
    def test_suppressed():
        try: {}["k"]
        except KeyError: raise ValueError("top") from None
    def test_group():
        raise ExceptionGroup("outer", [caught(hidden), ExceptionGroup("inner", [OSError("leaf")])])
    def test_single_member(): raise ExceptionGroup("one", [OSError(2, "leaf")])
    def test_hidden(): hidden()
    def test_hide_false(): maybe(False)
    def test_hide_callable(): maybe(lambda info: info.errisinstance(OSError))
    def test_hide_via_locals(): via_locals()
    def test_all_hidden(): __tracebackhide__ = True; hidden()
    def test_library(): json.dumps({"a": [object]}, indent=1, default=lambda value: 1 / 0)
    def test_recursion(): ping(0)
    def test_generated(): exec("def made(): raise OSError('made')\\nmade()", {})
    def test_did_not_raise():
        with pytest.raises(OSError): pass
    def test_fail(): pytest.fail("by hand")
    def test_message_alone(): pytest.fail("just this", pytrace=False)
    def test_missing_fixture(nothing): pass
    def test_output(): print("said"); 1 / 0
    def test_skip(): pytest.skip("not now")
    def test_exit(): raise SystemExit(3)
    @pytest.mark.xfail(reason="known")
    def test_xfail(): 1 / 0
    @pytest.mark.xfail(raises=OSError)
    def test_wrong_xfail(): zero = 0; 1 / zero
    @pytest.mark.xfail(strict=True)
    def test_xpass(): pass
    def doc():
        '''
        >>> 1 + 1
        3
        '''
    class Old(unittest.TestCase):
        def test_equal(self): self.assertEqual(1, 2)
        @unittest.expectedFailure
        def test_expected(self): 1 / 0
"""
ARGUMENTS = ("-ra", "--doctest-modules", "--trace-repeats=show")


@pytest.fixture(scope="module")
def every_project(new_project):
    project = new_project()
    project.write("test_it.py", EVERY_KIND)
    return project


@pytest.fixture(scope="module")
def ours(every_project):
    return every_project.run(*ARGUMENTS)


@pytest.fixture(scope="module")
def stock(every_project):
    return every_project.run(*ARGUMENTS[:2], richtrace=False)


def places(report):
    return re.findall(r":in '(.*?)'", report)


@both_styles
def test_outcomes_and_summary_are_pytests(every_project, stock, style):
    result = every_project.run(*ARGUMENTS, f"--trace-style={style}")
    assert (result.code, result.counts, result.summary) == (stock.code, stock.counts, stock.summary)


@pytest.mark.parametrize(
    "name", ["test_missing_fixture", "[doctest] test_it.doc", "test_xpass", "test_message_alone"]
)
def test_pytests_own_texts_stay(ours, stock, name):
    assert ours.report(name).replace(" caller_locations,", "") == stock.report(name)


@pytest.mark.parametrize(
    ("name", "head"),
    [
        ("test_setup", "11:in 'bad_setup': setup (OSError)"),
        ("test_teardown", "15:in 'bad_teardown': teardown (OSError)"),
        ("test_assert", "19:in 'test_assert': assert [1, 2] == [1, 3] (AssertionError)"),
        ("test_no_message", "21:in 'test_no_message': (ValueError)"),
        ("test_fail", "47:in 'test_fail': by hand (Failed)"),
        ("test_exit", "52:in 'test_exit': 3 (SystemExit)"),
        ("Old.test_equal", "65:in 'Old.test_equal': 1 != 2 (AssertionError)"),
    ],
)
def test_head_line(ours, name, head):
    assert ours.report(name).splitlines()[0] == f"test_it.py:{head}"
    assert len(places(ours.report(name))) == 1


def test_the_whole_explanation_notes_and_output_follow(ours):
    assert "At index 1 diff: 2 != 3" in ours.report("test_assert")
    assert ours.report("test_notes").splitlines()[1:3] == ["second", "a note"]
    assert ours.report("test_output").endswith("-\nsaid")
    assert "zero = 0" in ours.report("test_wrong_xfail")


def test_chains(ours):
    lines = [line for line in ours.report("test_chain").splitlines() if line[0] != "\t"]
    assert [line.split("': ")[-1] for line in lines] == [
        "top (ValueError)",
        "caused by:",
        "middle (OSError)",
        "while handling:",
        "'k' (KeyError)",
    ]
    assert "KeyError)" not in ours.report("test_suppressed")


def test_groups_are_numbered_and_indented(ours):
    lines = [line for line in ours.report("test_group").splitlines() if line.endswith("Error)")]
    assert lines == ["  1. test_it.py:8:in 'caught': hidden (OSError)", "       1. leaf (OSError)"]


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("test_hidden", []),
        ("test_hide_false", ["maybe"]),
        ("test_hide_callable", []),
        ("test_hide_via_locals", ["via_locals"] * (sys.version_info >= (3, 13))),  # no effect there
        ("test_all_hidden", []),
        ("test_did_not_raise", []),
        ("test_generated", ["made", "<main>", "exec"]),
    ],
)
def test_hidden_frames(ours, name, shown):
    assert places(ours.report(name)) == [*shown, name]


def test_a_module_can_hide_itself_and_a_frame_can_opt_out(project):
    project.write(
        "helpers.py",
        """
        __tracebackhide__ = True
        def outer(): inner()
        def inner(): __tracebackhide__ = False; failing()
        def failing(): __tracebackhide__ = lambda info: 1 / 0; raise OSError
        """,
    )
    result = project.run(source="import helpers\ndef test_it(): helpers.outer()")
    assert places(result.report("test_it")) == ["failing", "inner", "test_it"]


def test_library_frames_and_recursion_fold(ours):
    assert re.search(
        r"\n\t \.\.\. \d+ levels in json\.\.\.\n\tfrom test_it", ours.report("test_library")
    )
    recursion = ours.report("test_recursion")
    assert re.search(r"\d+ levels of recursion: the 2 levels above, \d+ more times", recursion)
    assert len(recursion.splitlines()) < 14
    assert places(recursion)[-1] == "test_recursion"


def test_generated_code_is_not_the_project(ours):
    lines = ours.report("test_generated").splitlines()
    assert lines[1] == "\t  (no source for this code)"
    assert "| def test_generated" in lines[-2]


def test_a_virtual_environment_in_the_project_is_a_library(project):
    library = ".venv/lib/python3/site-packages"
    project.write(
        f"{library}/vendor.py", "def a(): b()\ndef b(): c()\ndef c(): raise OSError('deep')"
    )
    project.write("../elsewhere/editable.py", "import vendor\ndef use(n):\n    vendor.a()")
    path = f"{project.folder / library}{os.pathsep}{project.folder.parent / 'elsewhere'}"
    result = project.run(
        source="import editable\ndef test_it(): editable.use(1)", env={"PYTHONPATH": path}
    )
    assert result.report("test_it") == block(f"""
        vendor.py:3:in 'c': deep (OSError)
        → ... 2 levels in vendor...
        →from {project.folder.parent.as_posix()}/elsewhere/editable.py:3:in 'use'
        →> 3 | vendor.a()
        →    | n = 1
        →from test_it.py:2:in 'test_it'
        →> 2 | def test_it(): editable.use(1)
        →    |                ^^^^^^^^^^^^^^^
    """)


@pytest.mark.parametrize("workers", [(), ("-n", "2")], ids=str)
def test_collection_errors(project, workers):
    project.write("helper.py", "import no_such_module")
    project.write("test_import.py", "import helper")
    project.write("test_syntax.py", "def test_it():\n    total = 1 +* 2")
    project.write("test_value.py", "size = None\nsize + 1")
    project.write("test_skipped.py", "import pytest\npytest.skip('later', allow_module_level=True)")
    project.write(
        "test_wrong.py", "import pytest\n@pytest.mark.parametrize('a', [1])\ndef test_it(): pass"
    )
    project.write("sub/conftest.py", "raise OSError('conftest')")
    project.write("sub/test_sub.py", "")
    result, stock = project.run("-ra", *workers), project.run("-ra", richtrace=False)
    assert result.report("test_import.py") == block("""
        helper.py:1:in '<module:helper>': No module named 'no_such_module' (ModuleNotFoundError)
        →> 1 | import no_such_module
        →from test_import.py:1:in '<module:test_import>'
        →> 1 | import helper
    """)
    assert result.report("test_syntax.py") == block("""
        test_syntax.py:2: invalid syntax (SyntaxError)
        →> 2 | total = 1 +* 2
        →    |            ^
    """)
    assert "size = None" in result.report("test_value.py")
    assert "sub/conftest.py:1:in '<module:conftest>': conftest (OSError)" in result.out
    assert result.out.count("ERROR collecting") == 5
    if not workers:
        assert (result.code, result.summary) == (stock.code, stock.summary)


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="subtests came with pytest 9")
@pytest.mark.parametrize("workers", [(), ("-n", "1")], ids=str)
def test_subtests(project, workers):
    result = project.run(
        *workers,
        source="""
        import unittest
        def test_new(subtests):
            for size in (0, 1):
                with subtests.test("sized"):
                    1 / size
        class Old(unittest.TestCase):
            def test_old(self):
                with self.subTest("named"):
                    self.assertEqual(1, 2)
        """,
    )
    assert result.report("test_new [sized]").endswith("1 / size\n\t    | size = 0")
    assert result.report("Old.test_old [named]").startswith(
        "test_it.py:9:in 'Old.test_old': 1 != 2"
    )


def test_a_group_made_by_except_star_shows_none_of_pytests_frames(project):
    source = """
        def test_it():
            try: raise ExceptionGroup("g", [OSError(), KeyError()])
            except* OSError: raise ValueError("x")
    """
    report = project.run(source=source).report("test_it")
    assert "_pytest" not in report
    assert "test_it.py:3:in 'test_it': x (ValueError)" in report


def test_a_custom_item_keeps_its_own_text(project):
    project.write(
        "conftest.py",
        """
        import pytest
        class Check(pytest.Item):
            def runtest(self): raise OSError("inherited")
        class Worded(Check):
            def repr_failure(self, excinfo): return "my own words"
        class File(pytest.File):
            def collect(self):
                return [Check.from_parent(self, name="a"), Worded.from_parent(self, name="b")]
        def pytest_collect_file(parent, file_path):
            if file_path.suffix == ".ini": return File.from_parent(parent, path=file_path)
        """,
    )
    out = project.run().out
    assert "conftest.py:3:in 'Check.runtest': inherited (OSError)" in out
    assert "\nmy own words\n" in out


def test_pdb_gets_the_live_frame(project):
    source = "def test_it():\n    answer = 6 * 7\n    raise OSError"
    result = project.run("--pdb", source=source, stdin=b"p answer\nc\n")
    assert "in 'test_it': (OSError)" in result.out
    assert "(Pdb) 42" in result.out


def test_the_report_carries_its_frozen_backtrace(project):
    project.write(
        "conftest.py",
        """
        def pytest_runtest_logreport(report):
            if report.failed:
                print([(each.label, each.base_label, each.kind) for each in report.longrepr.backtrace])
        """,
    )
    out = project.run(source="def test_it(): table = {}; table.pop(1)").out
    assert "[('dict.pop', 'pop', 'native'), ('test_it', 'test_it', 'test')]" in out
