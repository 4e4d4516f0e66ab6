"""Users' objects cannot hurt the run."""

import subprocess

import pytest
from harness import FAULT, WINDOWS, both_styles, on_posix

BAD_TEXT = {
    "exception": ("raise RuntimeError", "raised RuntimeError"),
    "system_exit": ("raise SystemExit(0)", "raised SystemExit"),
    "interrupt": ("raise KeyboardInterrupt", "raised KeyboardInterrupt"),
    "skip": ("pytest.skip()", "raised Skipped"),
    "pytest_exit": ("pytest.exit('now')", "raised Exit"),
    "recursion": ("return repr(self)", "raised RecursionError"),
    "not_text": ("return 5", "raised TypeError"),
    "loop": ("while True: pass", "timed out"),
    "sleep": ("time.sleep(3600)", "timed out"),
    "lock": ("held.acquire()", "timed out"),
    "stubborn": (
        "while True:\n            try: time.sleep(9)\n            except BaseException: pass",
        "timed out",
    ),
    "huge": ("return 'x' * 50_000_000", "cut"),
}
BLOCKING = ("sleep", "lock", "stubborn")
needs_alarm = on_posix("only SIGALRM interrupts a call that blocks")


@pytest.fixture(scope="module")
def bad_text(new_project):
    source = "import threading, time, pytest\nheld = threading.Lock()\nheld.acquire()\n"
    for name, (body, _) in BAD_TEXT.items():
        if WINDOWS and name in BLOCKING:
            body = "return ''"
        source += f"class Bad_{name}(Exception):\n    def __repr__(self):\n        {body}\n"
        source += "    __str__ = __repr__\n"
        source += f"def test_repr_{name}():\n    value, good = Bad_{name}(), 42\n    raise OSError('boom')\n"
        source += f"def test_str_{name}():\n    raise Bad_{name}()\n"
    quick = "from pytest_richtrace.model import limits\nlimits.MESSAGE_SECONDS = limits.REPR_SECONDS = 0.3\n"
    return new_project().run("-l", source=quick + source + "def test_later(): pass")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[needs_alarm] * (name in BLOCKING)) for name in BAD_TEXT]
)
def test_a_bad_repr_or_str_spoils_only_its_own_line(bad_text, name):
    report = bad_text.report(f"test_repr_{name}")
    assert "boom (OSError)" in report
    assert "good: int = 42" in report
    assert BAD_TEXT[name][1] in report
    head = bad_text.report(f"test_str_{name}").splitlines()[0]
    assert head.endswith(f"(test_it.Bad_{name})")
    assert BAD_TEXT[name][1] in head
    assert (bad_text.code, bad_text.counts) == (1, {"failed": 2 * len(BAD_TEXT), "passed": 1})


SLOW = """
    import os, time
    class Slow:
        def __repr__(self):
            open("entered", "a").write(".")
            while os.name == "nt": time.sleep(0.01)
            time.sleep(3600)
"""


def test_slow_reprs_share_one_allowance(project):
    project.write("slow.py", SLOW)
    source = "from slow import Slow\ndef test_it():\n    a, b, c, d, e, f = (Slow() for _ in 'abcdef')\n    1 / 0"
    assert "out of time" in project.run("-l", source=source).report("test_it")
    assert len(project.text("entered")) <= 3


def test_off_the_main_thread_an_endless_repr_is_stopped(project):
    project.write("slow.py", "class Slow:\n    def __repr__(self):\n        while True: pass")
    source = """
        import concurrent.futures, slow, pytest_richtrace
        def describe(value): return pytest_richtrace.caller_locations(0)[0].variables[0].text
        def test_it():
            with concurrent.futures.ThreadPoolExecutor() as pool:
                assert "timed out" in pool.submit(describe, slow.Slow()).result()
    """
    assert project.run(source=source).counts == {"passed": 1}


def test_ctrl_c_gets_through(project):
    project.write(
        "test_it.py",
        """
        import signal, time
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        class Interrupted:
            def __repr__(self):
                signal.raise_signal(signal.SIGINT)
                time.sleep(5)
        def test_first(): value = Interrupted(); 1 / 0
        def test_second(): open("ran", "w").close()
        """,
    )
    process = subprocess.run(
        project.command("-l"),
        cwd=project.folder,
        env=project.environment(),
        capture_output=True,
        check=False,
    )
    assert process.returncode == pytest.ExitCode.INTERRUPTED
    assert not (project.folder / "ran").exists()


@on_posix("it has no interval timer")
def test_a_running_timer_is_put_back(project):
    project.write("slow.py", SLOW)
    source = """
        import signal, pytest, slow
        @pytest.fixture
        def timer():
            handler = lambda *_: None
            signal.signal(signal.SIGALRM, handler)
            signal.setitimer(signal.ITIMER_REAL, 500)
            yield
            assert signal.getsignal(signal.SIGALRM) is handler
            assert 400 < signal.setitimer(signal.ITIMER_REAL, 0)[0] <= 500
        def test_it(timer): value = slow.Slow(); 1 / 0
    """
    assert project.run("-l", source=source).counts == {"failed": 1}


TRAPS = """
    import collections, dataclasses, datetime, enum, os, sys, pytest
    def trap(name, result):
        def method(*arguments):
            if "pytest_richtrace" in sys._getframe(1).f_code.co_filename:
                open("sprung", "a").write(f"{name} from {sys._getframe(1)}\\n")
            return result(*arguments)
        return method
    def trapped(*bases, meta=type):
        base = bases[0]
        names = "__eq__ __hash__ __len__ __iter__ __getitem__ __contains__ __getattribute__ __dir__"
        scope = {name: trap(name, getattr(base, name)) for name in names.split() if getattr(base, name, None)}
        for name in ("keys", "items", "values", "get", "lower", "partition"):
            scope[name] = trap(name, lambda *_: None)
        scope["__bool__"] = trap("__bool__", lambda _: True)
        scope["__getattr__"] = trap("__getattr__", object.__getattribute__)
        if base is not type:
            scope["__class__"] = property(trap("__class__", type))
        return meta("Trapped", bases, scope)
    Meta = trapped(type)
    Plain, Text, Number, Rows, Table, Error, Missing, Group = (
        trapped(base, meta=Meta)
        for base in (object, str, int, list, dict, ValueError, KeyError, ExceptionGroup)
    )
    def fail(plain: int, text: int, number: str, rows: Plain, table, password, error):
        keyed = {plain: 1, text: 2, "a": Plain}
        ordered = collections.OrderedDict(keyed)
        try:
            keyed["a"].missing + keyed[text] + rows[0] + table["k"] + plain.size
        except AttributeError:
            try:
                keyed["b"]
            except KeyError:
                error.__notes__ = Rows([text, plain])
                raise Group("group", [error, Missing(text)])
    def test_it():
        fail(Plain(), Text("text"), Number(1), Rows([1]), Table(k=1), Text("made-up-7"), Error("boom"))
"""


@both_styles
def test_nothing_else_of_the_users_runs(project, style):
    result = project.run(f"--trace-style={style}", "--trace-json=out.jsonl", source=TRAPS)
    assert "1. boom (" in result.report("test_it")
    assert not (project.folder / "sprung").exists(), project.text("sprung")


def test_the_traps_can_spring(project):
    project.write("pytest_richtrace_probe.py", "def probe(value): return isinstance(value, int)")
    project.write("traps.py", TRAPS)
    project.run(
        source="import traps, pytest_richtrace_probe as p\ndef test_it(): p.probe(traps.Plain())"
    )
    assert "__getattribute__" in project.text("sprung")


@pytest.mark.parametrize(
    ("mark", "arguments", "described"),
    [("xfail", (), False), ("xfail", ("--runxfail",), True), ("x", ("--tb=no",), False)],
)
def test_a_report_that_nobody_sees_describes_no_values(project, mark, arguments, described):
    source = f"""
        import pytest
        class Loud:
            def __repr__(self): open("described", "w").close(); return "loud"
        @pytest.mark.{mark}
        def test_it(): value = Loud(); value + 1
    """
    project.run("-l", *arguments, source=source)
    assert (project.folder / "described").exists() == described


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("frames.stacks.FrameRecorder.record", "<secret 1> refused"),
        ("masking.secrets.Secrets.add", "<message withheld"),
        ("render.pieces.numbered_lines", "<secret 1> refused"),
    ],
)
def test_last_resort(project, target, message):
    source = f"""
        from unittest import mock
        mock.patch("pytest_richtrace.{target}", side_effect=IndexError).start()
        def login(password): raise OSError(password + " refused")
        def test_it(): login("-".join(["made", "up", "41"]))
        def test_later(): pass
    """
    result = project.run(source=source, may_fault=True)
    report = result.report("test_it")
    assert all(part in report for part in (message, "OSError", ":3:in 'login'", ":4:in 'test_it'"))
    assert report.count("richtrace itself failed (IndexError") == 1
    assert "made-up-41" not in result.out
    assert result.counts == {"failed": 1, "passed": 1}


@on_posix("it has no resource module to limit the open files with")
@pytest.mark.parametrize("arguments", [(), ("-n", "1"), ("-l", "--trace-json=out.jsonl")], ids=str)
@pytest.mark.parametrize("before", ["pass", "assert 0"])
def test_a_test_that_uses_up_the_file_handles(project, arguments, before):
    source = f"""
        import os, resource, pytest
        @pytest.fixture
        def files():
            resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200))
            yield (opened := [])
            for file in opened: file.close()
        def test_before(): {before}
        def test_leak(files):
            password = "-".join(["made", "up", "41"])
            try:
                while True: files.append(open(os.devnull))
            except OSError: raise KeyError(password) from None
        def test_later(): 1 / 0
    """
    result = project.run(*arguments, source=source, may_fault=True)
    assert result.counts["failed"] == 2 + (before != "pass")
    assert "KeyError" in result.report("test_leak")
    # Only a run's first failure has anything to import.
    assert (FAULT in result.out) == (before == "pass")
    assert "made-up-41" not in result.out
    assert "1 / 0" in result.report("test_later")


def test_the_tests_mocks_see_nothing_and_stay_in_force(project):
    source = """
        import pytest
        from unittest import mock
        @pytest.fixture
        def mocks():
            with mock.patch("builtins.print") as one, mock.patch("json.dumps") as two:
                yield
            assert one.mock_calls == two.mock_calls == []
        def test_unseen(mocks): 1 / 0
        class Writes(Exception):
            def __str__(self): return str(open("written", "w"))
        def test_in_force(monkeypatch):
            monkeypatch.setattr("builtins.open", mock.mock_open())
            raise Writes
    """
    assert project.run(source=source).counts == {"failed": 2}
    assert not (project.folder / "written").exists()


def test_an_import_is_not_cut_short(project):
    project.write("slow/__init__.py", "from . import part\nimport time\ntime.sleep(0.5)")
    project.write("slow/part.py", "VALUE = 1")
    source = """
        class Lazy(Exception):
            def __str__(self): return __import__("slow").__name__
        def test_first(): raise Lazy
        def test_later(): assert __import__("slow").part.VALUE
    """
    assert project.run(source=source).counts == {"failed": 1, "passed": 1}


@pytest.mark.parametrize("workers", [(), ("-n", "1")], ids=str)
def test_broken_formatting_costs_no_report(project, workers):
    project.write(
        "conftest.py",
        """
        import pytest_richtrace.format as module
        for name, value in list(vars(module).items()):
            if getattr(value, "__module__", None) == module.__name__:
                setattr(module, name, None)
        """,
    )
    source = (
        "import pytest\n@pytest.mark.parametrize('n', [1, 2])\ndef test_it(n): raise OSError(n)"
    )
    result = project.run(*workers, source=source, may_fault=True)
    assert result.counts == {"failed": 2}
    assert "OSError" in result.report("test_it[2]")
    assert "richtrace itself failed" in result.out
