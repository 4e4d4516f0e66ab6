"""What a `Location` knows, and how little capture costs."""

import asyncio
import gc
import os
import pickle
import subprocess
import sys
import weakref

import pytest
from harness import caught, load

from pytest_richtrace import Backtrace, caller_locations

LABELS = """
    from pytest_richtrace import caller_locations
    seen = {}
    def note(name):
        seen[name] = caller_locations()[0]
    def total():
        note("function")
    class Cart:
        note("class")
        in_class = (lambda: note("block in class"))()
        def total(self):
            note("method")
            def inner():
                note("inner")
            inner()
            (lambda: note("lambda"))()
            list(note("genexpr") for _ in [0])
            (lambda: (lambda: note("two levels"))())()
            list(list(note("two genexprs") for _ in [0]) for _ in [0])
        @staticmethod
        def static(cart):
            note("static")
        @classmethod
        def make(cls):
            note("classmethod")
        @property
        def size(self):
            note("property")
        def rows(self):
            yield note("generator")
    class Big(Cart): pass
    total(); Big().total(); Cart.static(Cart()); Big.make(); Cart().size; list(Cart().rows())
    note("module")
    (lambda: note("block in module"))()
    exec("note('exec')")
"""


@pytest.mark.parametrize(
    ("name", "label", "base_label", "kind", "owner"),
    [
        ("function", "total", "total", "function", None),
        ("method", "Cart.total", "total", "method", "Big"),
        ("static", "Cart.static", "static", "method", None),
        ("classmethod", "Cart.make", "make", "method", "Big"),
        ("property", "Cart.size", "size", "method", "Cart"),
        ("generator", "Cart.rows", "rows", "generator", "Cart"),
        ("inner", "Cart.total.inner", "inner", "function", None),
        ("lambda", "block in Cart.total", "total", "block", None),
        ("genexpr", "block in Cart.total", "total", "block", None),
        ("two levels", "block (2 levels) in Cart.total", "total", "block", None),
        ("two genexprs", "block (2 levels) in Cart.total", "total", "block", None),
        ("class", "<class:Cart>", "<class:Cart>", "class", None),
        ("block in class", "block in <class:Cart>", "<class:Cart>", "block", None),
        ("module", "<module:subject>", "<module:subject>", "module", None),
        ("block in module", "block in <module:subject>", "<module:subject>", "block", None),
        ("exec", "<main>", "<main>", "module", None),
    ],
)
def test_label_table(module, name, label, base_label, kind, owner):
    location = module(LABELS).seen[name]
    assert (location.label, location.base_label, location.kind) == (label, base_label, kind)
    assert (location.owner and location.owner.__name__) == owner
    assert location.module == "subject"


def test_the_api_works_without_pytest(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys\nfrom pytest_richtrace import Backtrace, caller\n"
        "try:\n    {'a': 1}['A']\nexcept KeyError as error:\n"
        "    Backtrace.from_exception(error).format('verbose')\n"
        "print(caller(0), 'pytest' in sys.modules, '_pytest' in sys.modules)"
    )
    place = f"{script}:7:in '<main>'"
    printed = subprocess.check_output([sys.executable, script], text=True)
    assert printed == f"{[place]} False False\n"


def test_paths(tmp_path, monkeypatch):
    source = (
        "from pytest_richtrace import caller_locations\ndef here(): return caller_locations(0)[0]"
    )
    (tmp_path / "link.py").symlink_to(tmp_path / "target.py")
    if not (tmp_path / "link.py").is_symlink():
        pytest.skip("Wine makes no symbolic links, and reports no error")
    location = load(tmp_path / "link.py", source).here()
    monkeypatch.chdir("/")
    assert location.path == str(tmp_path / "link.py")
    assert location.absolute_path == os.path.realpath(tmp_path / "target.py")
    assert eval("caller_locations(0)")[0].absolute_path is None


def test_span_and_events():
    async def waits():
        await fails()

    async def fails():
        try:
            import no_such_module  # noqa: F401
        except ImportError as error:
            raise error

    events = [each.event for each in Backtrace.from_exception(caught(asyncio.run, waits()))]
    assert events[:3] == ["import", "re-raise", "await"]
    assert events[-1] == "call"

    def checks():
        assert not sys

    location = Backtrace.from_exception(caught(checks))[0]
    assert location.event == "assert"
    span = Backtrace.from_exception(caught(lambda: 1 / 0))[0].span
    assert (span.end_line - span.line, span.end_column - span.column) == (0, len("1 / 0"))


def test_locals_are_the_real_objects_read_on_first_use():
    value = []
    location = caller_locations(0)[0]
    value = later = ["changed"]
    assert location.locals["value"] is later
    value = None
    assert location.locals["value"] is later
    with pytest.raises(TypeError):
        location.locals["value"] = value


def test_capture_reads_no_locals_and_no_source(project):
    project.write(
        "probe.py",
        """
        import sys
        from pytest_richtrace import Backtrace, caller, caller_locations
        opened = []
        def capture():
            value = Token()
            before = sys.getrefcount(value)
            try:
                1 / 0
            except ZeroDivisionError as error:
                found = [caller_locations(0), Backtrace.from_exception(error)]
            [(each.lineno, each.label, str(each)) for one in found for each in one], caller(0)
            # Reading a frame's locals on 3.11 and 3.12 leaves a second reference in a snapshot.
            return found, sys.getrefcount(value) - before, value
        class Token: pass
        sys.addaudithook(lambda event, details: opened.append(details) if event == "open" else None)
        found, references, value = capture()
        assert references == 0 and not opened, (references, opened)
        assert all(each._locals is None for one in found for each in one)
        found[1].format()
        assert opened
        """,
    )
    subprocess.run([sys.executable, "probe.py"], cwd=project.folder, check=True)


class Token:
    pass


def fail(token, password):
    raise ValueError("boom")


def test_a_frozen_backtrace_holds_only_text():
    token = Token()
    reference = weakref.ref(token)
    live = Backtrace.from_exception(caught(fail, token, "-".join(["made", "up", "77"])))
    frozen = live.freeze()
    texts = [live.format(style) for style in ("ruby", "verbose")]
    assert frozen == live
    assert frozen[0].variables == live[0].variables
    del token, live
    gc.collect()
    assert reference() is None
    assert [frozen.format(style) for style in ("ruby", "verbose")] == texts
    assert [variable[:4] for variable in frozen[0].variables] == [
        ("token", "param", "Token", "<Token>"),
        ("password", "param", "str", "'<secret 1>'"),
    ]
    for name in ("locals", "code", "owner"):
        with pytest.raises(AttributeError, match="variables"):
            getattr(frozen[0], name)
    assert pickle.loads(pickle.dumps(frozen[0])) == frozen[0]
    assert [each.label for each in frozen[:1]] == ["fail"]


@pytest.mark.parametrize("style", ["ruby", "verbose"])
def test_a_finished_report_keeps_no_frame_or_test_object_alive(project, style):
    result = project.run(
        f"--trace-style={style}",
        source="""
        import gc, sys, types, weakref
        from pytest_richtrace import trace_mark
        references = []
        def test_fails():
            class Local(Exception):
                def __repr__(self): return "local"
            value = Local()
            references.extend([weakref.ref(value), weakref.ref(Local)])
            with trace_mark("marked"):
                try:
                    value.missing
                except AttributeError as error:
                    raise ExceptionGroup("group", [value]) from error
        def test_nothing_is_left():
            gc.collect(), gc.collect()
            assert [reference() for reference in references] == [None, None]
            frames = [each for each in gc.get_objects() if isinstance(each, types.FrameType)]
            assert test_fails.__code__ not in [frame.f_code for frame in frames]
        """,
    )
    assert result.counts == {"failed": 1, "passed": 1}, result.out
