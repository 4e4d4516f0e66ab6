"""Threads, tasks, hangs, time-outs and crashes."""

import asyncio
import subprocess
import threading

import pytest
from harness import WINDOWS, both_styles, on_posix

from pytest_richtrace import Backtrace


def labels(backtrace):
    return [location.base_label for location in backtrace]


def test_from_thread():
    arrived, leave = threading.Event(), threading.Event()

    def work():
        arrived.set()
        leave.wait()

    thread = threading.Thread(target=work)
    assert Backtrace.from_thread(thread) is None
    thread.start()
    arrived.wait()
    backtrace = Backtrace.from_thread(thread)
    before = list(map(str, backtrace))
    leave.set()
    thread.join()
    assert "work" in labels(backtrace)
    assert list(map(str, backtrace)) == before
    assert Backtrace.from_thread(thread) is None
    assert labels(Backtrace.from_thread(threading.current_thread()))[0] == "test_from_thread"


def test_from_thread_while_it_runs_on():
    stop = threading.Event()

    def churn(depth=0):
        table = {}
        while not stop.is_set():
            table.update(dict.fromkeys(range(50)))
            table.clear()
            if depth < 3 and not stop.is_set():
                return churn(depth + 1)
        return None

    thread = threading.Thread(target=churn)
    thread.start()
    try:
        texts = [Backtrace.from_thread(thread).format("verbose") for _ in range(30)]
    finally:
        stop.set()
        thread.join()
    assert "churn" in texts[-1]


def test_from_task_follows_the_whole_await_chain():
    class Awaitable:
        def __init__(self, event):
            self.event = event

        def __await__(self):
            return self.event.wait().__await__()

    async def rows(event):
        yield await Awaitable(event)

    async def outer(event):
        async for _ in rows(event):
            pass

    async def parent_of(task):
        await task

    async def running():
        return labels(Backtrace.from_task(asyncio.current_task()))

    async def main():
        event = asyncio.Event()
        task = asyncio.create_task(outer(event))
        await asyncio.sleep(0)
        backtrace = Backtrace.from_task(task)
        assert labels(backtrace) == ["wait", "rows", "outer"]
        assert backtrace[0].event == "await"
        parent = asyncio.create_task(parent_of(task))
        await asyncio.sleep(0)
        assert labels(Backtrace.from_task(parent)) == ["wait", "rows", "outer", "parent_of"]
        assert await running() == ["running", "main"]
        event.set()
        await task
        assert Backtrace.from_task(task) is None

    asyncio.run(main())


THREADS = """
    import threading
    def work(count, password): 1 / count
    def in_thread(*arguments):
        thread = threading.Thread(target=work, args=arguments, name="resizer")
        thread.start(), thread.join()
    def test_passes(): in_thread(0, "")
    def test_unrelated(): assert False
    def test_fails():
        in_thread(0, "-".join(["made", "up", "41"]))
        assert False
"""


@both_styles
@pytest.mark.parametrize("workers", [(), ("-n", "1")], ids=str)
def test_a_threads_exception_is_part_of_the_failure(project, style, workers):
    files = "--junitxml=out.xml", "--trace-json=out.jsonl"
    result = project.run(f"--trace-style={style}", *files, *workers, source=THREADS)
    expected = "raised in thread resizer:\ntest_it.py:2:in 'work': division by zero"
    assert expected in result.report("test_fails")
    assert expected in project.junit()["test_fails"].text
    assert project.records()[1]["related"][0]["exception"]["type"] == "ZeroDivisionError"
    assert "resizer" not in result.report("test_unrelated")
    assert "made-up-41" not in result.out
    assert result.counts == project.run(richtrace=False).counts


HANG = """
    import asyncio, concurrent.futures, os, threading, time, pytest
    class Loud:
        def __repr__(self): open("ran", "w").close(); return "loud"
    def hang():
        while not os.path.exists("gate") and time.monotonic() < GIVE_UP: time.sleep(0.1)
    async def stuck(event, loud, password): await event.wait()
    @pytest.fixture
    def pool():
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            barrier = threading.Barrier(4)
            list(pool.map(lambda _: barrier.wait(), range(4)))
            yield
    def test_hangs(pool):
        async def main():
            task = asyncio.create_task(stuck(asyncio.Event(), Loud(), "-".join("madeup41")), name="sync")
            await asyncio.sleep(0)
            hang()
        asyncio.run(main())
    GIVE_UP = time.monotonic() + 30
"""


@pytest.mark.parametrize("extra", [(), ("-l",), ("-n", "1")], ids=str)
def test_a_hang_is_printed_at_once_and_the_test_goes_on(project, extra):
    project.write("test_it.py", HANG)
    with subprocess.Popen(
        project.command("--trace-hang=1", *extra),
        cwd=project.folder,
        env=project.environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        dump = ""
        while "is still in call" not in dump:
            dump += (line := process.stderr.readline())
            assert line
        (project.folder / "gate").write_text("")
        out, dump = process.stdout.read(), dump + process.stderr.read()
    assert "1 passed" in out
    assert "richtrace: test_it.py::test_hangs is still in call after 1 s" in dump
    assert "test_it.py:5:in 'hang'" in dump
    assert "4 threads at one place (ThreadPoolExecutor-0_0, " in dump
    assert "test_it.py:6:in 'stuck'" in dump.split("task sync:")[1]
    assert not any(word in dump for word in ("execnet", "watchdog", "_pytest", "m-a-d-e", "itself"))
    assert not (project.folder / "ran").exists()


LOCKS = """
    import threading, pytest
    accounts, ledger = threading.{kind}(), threading.{kind}()
    both = threading.Barrier(2)
    def audit():
        {audit}
    @pytest.mark.timeout(1, method="{method}")
    def test_transfer():
        threading.Thread(target=audit, name="auditor", daemon=True).start()
        with accounts:
            both.wait()
            with ledger: pass
"""
CYCLE = "with ledger:\n            both.wait()\n            with accounts: pass"
DEADLOCK = "deadlock: MainThread holds accounts, waits for ledger; auditor holds ledger, waits for accounts"


def timed_out(project, source, name):
    """Return what is said of a time-out. On Windows it ends the run, so there is no report."""
    result = project.run(source=source, plugins=["timeout"])
    return result.err if WINDOWS else result.report(name)


@pytest.mark.parametrize(
    ("kind", "audit", "certain"),
    [
        ("Lock", CYCLE, True),
        ("RLock", CYCLE, True),
        ("Condition", CYCLE, True),
        ("Lock", "with ledger: both.wait(); id(ledger); accounts.acquire()", False),
        ("Lock", "with ledger, both.wait() * 0 * [0] or accounts: pass", False),
        ("Lock", "with ledger: both.wait(); accounts.acquire()", True),
        ("Lock", "with ledger: both.wait(); accounts.acquire(timeout=99)", False),
        ("Lock", "ledger.acquire(); both.wait(); accounts.acquire()", False),
        ("Lock", "with ledger: both.wait(); threading.Event().wait()", False),
    ],
)
def test_a_deadlock_is_named_only_when_certain(project, kind, audit, certain):
    source = LOCKS.format(kind=kind, audit=audit, method="thread" if WINDOWS else "signal")
    report = timed_out(project, source, "test_transfer")
    assert "\nthread auditor" in report
    assert (DEADLOCK in report) == ("deadlock:" in report) == certain


def test_the_thread_method_prints_before_it_exits(project):
    source = LOCKS.format(kind="Lock", audit=CYCLE, method="thread")
    assert DEADLOCK in project.run(source=source, plugins=["timeout"]).err


def test_locks_taken_in_one_with_statement(project):
    source = """
        import threading, pytest
        lock, other = threading.Lock(), threading.Lock()
        @pytest.mark.timeout(0.5)
        def test_it():
            with other, lock, lock: pass
    """
    report = timed_out(project, source, "test_it")
    assert "deadlock: MainThread holds other and lock, waits for lock" in report


@on_posix("a time-out ends the run there")
def test_a_time_out_shows_tasks_before_they_are_cancelled(project):
    source = """
        import asyncio, pytest
        async def fetch(sku):
            await asyncio.Event().wait()
        @pytest.mark.timeout(0.5)
        def test_it():
            async def main(): await asyncio.create_task(fetch("s1"), name="fetcher")
            asyncio.run(main())
    """
    project.run("--junitxml=out.xml", source=source, plugins=["timeout"])
    assert (
        "from test_it.py:3:in 'fetch'" in project.junit()["test_it"].text.split("task fetcher:")[1]
    )


CRASH = """
    import ctypes, faulthandler, os
    if os.name != "nt": import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    class Café:
        def crash(self):
            {crash}
    def test_crash(): Café().crash()
    def test_later(): pass
"""


# On Windows, ctypes turns a bad address into an OSError.
BAD_ADDRESS = (
    ("faulthandler._read_null()", "access violation")
    if WINDOWS
    else ("ctypes.string_at(0)", "Segmentation fault")
)


@pytest.mark.parametrize(("crash", "reason"), [BAD_ADDRESS, ("os.abort()", "Aborted")])
def test_a_dead_worker_gives_its_frames(project, crash, reason):
    temporary = project.folder / "temporary"
    temporary.mkdir()
    arguments = "-n", "1", "--junitxml=out.xml", "--trace-json=out.jsonl"
    result = project.run(
        *arguments, source=CRASH.format(crash=crash), env={"TMPDIR": str(temporary)}
    )
    assert result.counts == {"failed": 1, "passed": 1}
    for text in (result.reports, project.junit()["test_crash"].text):
        assert f"crashed while running 'test_it.py::test_crash' ({reason})" in text
        assert "test_it.py:5:in 'Café.crash'" in text
        assert f"\t> 5 | {crash}\n\tfrom test_it.py:6:in 'test_crash'" in text
    assert project.records()[0]["phase"] == "crash"
    # Wine may leave behind the files in which the dead process captured its output.
    assert not list(temporary.glob("richtrace*" if WINDOWS else "*"))


def test_without_xdist_the_crash_dump_is_pytests(project):
    result = project.run(source=CRASH.format(crash="os.abort()"))
    assert 'test_it.py", line 5 in crash' in result.err


def test_nothing_of_ours_outlives_the_run(project):
    project.write("test_it.py", "import uuid\ndef test_it(): value = uuid.uuid4(); value + 1")
    script = """
        import os, signal, sys, threading, time, pytest
        def is_open(descriptor):
            try: return bool(os.fstat(descriptor))
            except OSError: return False
        def state():
            descriptors = list(filter(is_open, range(1024)))
            handlers = os.name == "nt" or (signal.getsignal(signal.SIGALRM), signal.getitimer(signal.ITIMER_REAL))
            return len(descriptors), handlers, threading.excepthook, sys.meta_path[:], dict(os.environ)
        pytest.main(["-p", "timeout", "--timeout=60", "--co"])
        before = state()
        options = "-p richtrace -p timeout --timeout=60 --trace-hang=60 --trace-json=out.jsonl -l"
        assert pytest.main([*options.split(), "-o", "trace_pytester=true"]) == 1
        assert state() == before, (state(), before)
        while len(sys._current_frames()) > 1: time.sleep(0)
    """
    project.write("script.py", script)
    command = [project.command()[0], "script.py"]
    subprocess.run(command, cwd=project.folder, env=project.environment(), check=True, timeout=60)
