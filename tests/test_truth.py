"""Nothing untrue, and no outcome changed."""

import random
import re

import pytest
from harness import on_posix, value_lines

from pytest_richtrace import Backtrace

HELPERS = """
import contextlib, threading
READS = []
def seen(text, value): READS.append((text, repr(value))); return value
class Box:
    def __init__(self): self.n, self.rows = 0, [1]
    def take(self): self.n += 1; self.rows.append(0); return 0
    def look(self): return self.n
    sly = property(take)
def drain(box):
    try: yield 1
    finally: box.take()
@contextlib.contextmanager
def tidy(box):
    try: yield
    finally: box.take()
def fail(box, value): box.take(); raise OSError
def refuse(value): raise OSError
LOCK = threading.Lock()
"""
READS = ["box.n", "box.rows", "box.rows[-1]", "n", "rows", "table['k']"]
OTHERS = [
    "0",
    "box.take()",
    "box.look()",
    "box.sly",
    "len(rows)",
    "rows.pop()",
    "(n := 5)",
    "sum(drain(box))",
    "table.setdefault('j', 0)",
]
CHANGES = [
    "box.take()",
    "n += 1",
    "rows.append(2)",
    "table['k'] = 9",
    "box.n = 7",
    "rows += [3]",
    "pass",
    "print(end='')",
]
AROUND = [
    "{body}",
    "with LOCK:\n {body}",
    "with tidy(box):\n {body}",
    "for _ in drain(box):\n {body}",
    "for _ in range(2):\n {body}",
    "try:\n {body}\nfinally:\n {change}",
    "try:\n {body}\nexcept Exception:\n {change}\n raise",
    "try:\n {body}\nexcept SystemExit:\n {change}",
    "try:\n {body}\nexcept Exception as error:\n {change}\n raise KeyError from error",
    "try:\n {body}\nexcept Exception as error:\n kept = error\n{change}\nraise kept",
]


def random_function(chance):
    """Return the source twice: plain, and with the read wrapped so that it is logged."""
    read, other = chance.choice(READS), chance.choice(OTHERS)
    failing = chance.choice(
        ["(READ, {}) + None", "fail(box, (READ, {}))", "refuse((READ, {}))"]
    ).format(other)
    body = f"{chance.choice(CHANGES)}\n{failing}"
    for form in chance.sample(AROUND, 2):
        body = form.format(
            body=body.replace("\n", "\n " if " {body}" in form else "\n"),
            change=chance.choice(CHANGES),
        )
    body = "def run():\n box, n, rows, table = Box(), 0, [1, 2], {'k': 1}\n " + body.replace(
        "\n", "\n "
    )
    return read, body.replace("READ", read), body.replace("READ", f"seen({read!r}, {read})")


@pytest.mark.parametrize("seed", range(4))
def test_a_value_without_a_flag_is_what_the_expression_read(module, seed):
    chance, plain, flagged = random.Random(seed), 0, 0
    for _ in range(120):
        read, source, logging = random_function(chance)
        twin = module((HELPERS + logging).encode())
        with pytest.raises(Exception):  # noqa: B017
            twin.run()
        try:
            module((HELPERS + source).encode()).run()
        except Exception as error:
            trace = (
                Backtrace.from_exception(error.with_traceback(error.__traceback__.tb_next))
                .freeze()
                ._trace
            )
        details = [
            frame.detail
            for error in (trace.exception, *trace.exception.causes)
            for frame in error.frames
            if frame.detail
            and any(read in "".join(line[1:4]) and line.failing for line in frame.detail.source)
        ]
        for value in (
            value for detail in details for value in detail.values if value.expression == read
        ):
            plain, flagged = plain + value.steady, flagged + (not value.steady)
            assert not value.steady or (read, value.text) == twin.READS[-1], source
    assert plain > 5
    assert flagged > 10


FLAGS = """
    import asyncio, threading, unittest, click, flask, pytest
    def share(stock): return 10 / stock["n"]
    def test_flask():
        app, stock = flask.Flask("x"), {"n": 0}
        app.testing = True
        app.teardown_request(lambda error: stock.update(n=5))
        app.add_url_rule("/", "view", lambda: share(stock))
        app.test_client().get("/")
    def test_click():
        stock = {"n": 0}
        @click.command()
        def command():
            click.get_current_context().call_on_close(lambda: stock.update(n=5))
            share(stock)
        command.main([], standalone_mode=False)
    def test_task():
        stock = {"n": 0}
        async def take(): share(stock)
        async def restock(): stock["n"] = 5
        async def main(): await asyncio.gather(take(), restock())
        asyncio.run(main())
    def test_harmless(tmp_path):
        lock = threading.Lock()
        with open(tmp_path / "a", "w"), lock, pytest.raises(OSError):
            share({"n": 0})
    class Old(unittest.TestCase):
        def tearDown(self): super().tearDown()
        def test_harmless(self): share({"n": 0})
"""


@pytest.mark.parametrize("arguments", [(), ("--full-trace",)], ids=str)
def test_flags_stand_where_something_ran_and_only_there(project, arguments):
    result = project.run("--trace-repeats=show", *arguments, source=FLAGS)
    for name in ("test_flask", "test_click", "test_task"):
        assert re.search(r"stock\['n'\] = 5.*\(may have changed since\)", result.report(name))
    for name in ("test_harmless", "Old.test_harmless"):
        assert "stock['n'] = 0" in result.report(name)
        assert "may have" not in result.report(name)


def test_small_untruths(project):
    source = """
        from django.utils.functional import lazy
        ERROR = OSError("shared")
        def test_native():
            casts = [int, float]
            casts[-1](casts.pop() and "x")
        def test_callback():
            class Odd(Exception): pass
            def key(_): __tracebackhide__ = True; raise Odd
            sorted([1], key=key)
        def test_date():
            rates = {"2024-01-01": 1, "row_a": 2}
            rates["2024-01-02"]
        def test_id():
            rates = {"2024-01-01": 1, "row_a": 2}
            rates["row_b"]
        def label(text: str): 1 / 0
        def test_lazy(): label(lazy(str, str)())
        def first_helper(): raise ERROR
        def test_first(): first_helper()
        def test_again(): raise ERROR
    """
    result = project.run("-l", "--trace-repeats=show", source=source)
    assert not re.findall(r"in '(?:int|sorted)'|Did you|declared", result.reports)
    assert "first" not in result.report("test_again")


LOCKS = """
    import threading, time, types, pytest
    def start(*works):
        for work in works:
            threading.Thread(target=work, name=work.__name__, daemon=True).start()
            time.sleep(0.05)
    one, two, both = threading.Lock(), threading.Lock(), threading.Barrier(2)
    def test_leaves_a_deadlock():
        def left():
            with one: both.wait(); two.acquire()
        def right():
            with two: both.wait(); one.acquire()
        start(left, right)
    @pytest.mark.timeout(1)
    def test_it():
        lock = threading.Lock()
        ready, pool = threading.Condition(lock), types.SimpleNamespace(lock=threading.Lock())
        def consumer():
            with lock: ready.wait()
        def old():
            with pool.lock:
                renew()
                time.sleep(0.2)
                pool.lock.acquire()
        def renew(): pool.lock = threading.Lock()
        def new():
            with pool.lock: time.sleep(9)
        start(consumer, old, new)
        time.sleep(9)
"""


def test_no_claim_about_a_lock_that_is_not_certain(project):
    result = project.run(source=LOCKS, plugins=["timeout"])
    text = result.out + result.err
    assert "thread left (holds one, waits for two)" in text
    assert not re.findall("deadlock:|waits for waiter|holds pool.lock", text)


@on_posix("a time-out ends the run there")
def test_a_dump_keeps_nothing_alive(project):
    source = """
        import gc, threading, time, weakref, pytest
        class Big: pass
        def test_released():
            big = Big()
            reference = weakref.ref(big)
            time.sleep(0.5)
            del big
            assert reference() is None
        go, done, references = threading.Event(), threading.Event(), []
        def work():
            big = Big()
            references.append(weakref.ref(big))
            go.wait()
            del big
            done.set()
            time.sleep(5)
        @pytest.mark.timeout(0.2)
        def test_times_out():
            threading.Thread(target=work, daemon=True).start()
            time.sleep(5)
        def test_later():
            go.set(), done.wait(), gc.collect()
            assert references[0]() is None
    """
    result = project.run("--trace-hang=0.1", source=source, plugins=["timeout"])
    assert result.counts == {"failed": 1, "passed": 2}


@on_posix("a time-out ends the run there")
def test_a_time_out_beside_a_busy_thread(project):
    source = """
        import threading, time, pytest
        def churn():
            while True:
                a = [1]; b = {1: a}; c = (a, b); a = b = c = None
        threading.Thread(target=churn, daemon=True).start()
        @pytest.mark.timeout(0.02, func_only=True)
        @pytest.mark.parametrize("number", range(20 if getattr(__import__("sys"), "_is_gil_enabled", lambda: 1)() else 200))
        def test_waits(number): time.sleep(5)
    """
    result = project.run("-l", source=source, plugins=["timeout"])
    assert result.code == 1
    assert "in 'churn'" in result.out


def test_a_slow_message_is_waited_for(project):
    source = """
        import threading, time
        lock = threading.Lock()
        class Slow(Exception):
            def __str__(self):
                lock.acquire(), time.sleep(1.2), lock.release()
                return "the real reason"
        def test_slow(): raise Slow
        def test_innocent(): assert lock.acquire(timeout=1)
    """
    result = project.run(source=source)
    assert "the real reason" in result.reports
    assert result.counts == {"failed": 1, "passed": 1}


def test_a_result_that_came_late_is_used(project):
    source = """
        import decimal
        from pytest_richtrace.model import limits
        limits.MESSAGE_SECONDS = 0.002
        def test_it(): raise OSError([decimal.Decimal(7)] * 100_000)
    """
    assert "Decimal('7')] (OSError)" in project.run(source=source).reports


def test_a_message_is_made_on_the_failing_thread(project):
    source = """
        import concurrent.futures, threading, pytest_richtrace
        request = threading.local()
        class Refused(Exception):
            def __str__(self): return f"in request {request.name}"
        def report():
            request.name = "checkout"
            return pytest_richtrace.Backtrace.from_exception(Refused()).format()
        def test_it():
            with concurrent.futures.ThreadPoolExecutor() as pool: print(pool.submit(report).result())
            request.name = "main"
            raise Refused
    """
    out = project.run(source=source).out
    assert "in request checkout" in out
    assert "in request main" in out


def test_deep_nesting_takes_no_longer_than_its_size(formatted):
    assert "1/0" in formatted("def run():\n    " + "(lambda: " * 60 + "1/0" + ")()" * 60)
    report = formatted("class A: pass\ndef run():\n    a = A(); a.b = a\n    a" + ".b" * 700 + ".c")
    assert "has no attribute 'c'" in report
    assert "a.b.b" in value_lines(report)


@on_posix("it has no limit on a file's size")
def test_a_short_write_spoils_no_record(project):
    source = """
        import resource, signal
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))
        def test_first(): 1 / 0
        def test_long(): raise OSError("x" * 6000)
        def test_last(): 1 / 0
    """
    result = project.run(
        "--trace-json=out.jsonl", source=source, env={"PYTHONDONTWRITEBYTECODE": "1"}
    )
    assert "out.jsonl is incomplete" in result.out
    assert [record["test"][12:] for record in project.records()] == ["test_first", "test_last"]
