"""Exceptions that never reach the test, what things said, errors outside tests, the last screen."""

import random
import re
import shlex
import subprocess
import traceback

import pytest
from harness import both_styles, caught, on_posix

from pytest_richtrace.related.printed import as_record, find_tracebacks

SHOP = """
    import logging, click, flask
    def price(row):
        return row["price"]
    def logged(row):
        try: return price(row)
        except KeyError: logging.getLogger("shop").exception("bad row")
    def logged_and_raised(row):
        try: return price(row)
        except KeyError:
            logging.exception("bad row")
            raise
    async def fetch(row): return price(row)
    @click.command()
    @click.option("--name")
    def command(name): price({"name": name})
    app = flask.Flask("web")
    app.add_url_rule("/500", "broken", lambda: price({}))
    app.add_url_rule("/400", "refused", lambda: ({"error": "email is required"}, 400))
    class Declined(Exception):
        def __init__(self, code): super().__init__("declined"); self.code, self.note = code, "declined"
"""
HIDDEN = """
    import asyncio, concurrent.futures as futures, io, subprocess, sys, threading
    import click.testing, httpx, pytest, requests, shop
    CHILD = [sys.executable, "-c", "import shop; shop.price({})"]
    def test_logged(caplog):
        results = [shop.logged({"cost": n}) for n in range(3)]
        assert len(caplog.records) == 3 and all(each.exc_info for each in caplog.records)
        caplog.clear()
        assert results == [1, 2, 3]
    def test_flask():
        response = shop.app.test_client().get("/500")
        assert response.status_code == 200
    def test_click():
        result = click.testing.CliRunner().invoke(shop.command)
        assert result.exit_code == 0
    def test_future():
        with futures.ThreadPoolExecutor() as pool: job = pool.submit(shop.price, {})
        assert job.cancelled()
    def test_gather():
        async def main(): return await asyncio.gather(shop.fetch({}), return_exceptions=True)
        results = asyncio.run(main())
        assert results == [1]
    def test_info():
        with pytest.raises(KeyError) as info: shop.price({})
        assert "cost" in info.value.args
    def test_task():
        async def main():
            task = asyncio.create_task(shop.fetch({}), name="fetcher")
            await asyncio.sleep(0.01)
            assert False
        asyncio.run(main())
    def test_pool():
        with futures.ProcessPoolExecutor(1) as pool: pool.submit(shop.price, {}).result()
    def test_child(): subprocess.run(CHILD, check=True, capture_output=True)
    def test_inherited_stderr(): assert subprocess.call(CHILD) == 0
    @pytest.fixture
    def worker():
        thread = threading.Thread(target=shop.price, args=({},), name="early")
        thread.start(), thread.join()
    def test_thread_in_setup(worker): assert False
    def test_expected():
        with pytest.raises(KeyError) as info: shop.logged_and_raised({})
        assert 1 == 2
    def test_body(): assert shop.app.test_client().get("/400").status_code == 200
    def test_httpx():
        transport = httpx.MockTransport(lambda _: httpx.Response(422, text="quantity is missing"))
        httpx.Client(transport=transport).post("http://shop.invalid/orders").raise_for_status()
    def test_stream():
        class Loud(io.BytesIO):
            def read(self, *size): open("read", "w").close()
        response = requests.Response()
        response.status_code, response.url, response.raw = 503, "http://shop.invalid/a", Loud()
        assert response.ok
    def test_usage():
        result = click.testing.CliRunner().invoke(shop.command, ["--nmae"])
        assert result.exit_code == 0
    def test_stderr(): subprocess.run([sys.executable, "-c", "exit('no licence')"], check=True, capture_output=True)
    def test_fields(): raise shop.Declined(51)
"""
HEADINGS = {
    "logged": "logged by shop, 3 times:",
    "flask": "logged by web:",
    "click": "held by result:",
    "future": "held by job:",
    "gather": "held by results:",
    "info": "held by info:",
    "task": "raised in task fetcher, which nobody awaited:",
    "pool": "raised in another process:",
    "child": "printed on its stderr:",
    "inherited_stderr": "printed on stderr:",
    "thread_in_setup": "raised in thread early:",
}


@pytest.fixture(scope="module", params=["", "-l -n 1"])
def hidden(new_project, request):
    project = new_project()
    project.write("shop.py", SHOP)
    files = "--junitxml=out.xml", "--trace-json=out.jsonl", "--trace-repeats=show"
    return project, project.run(*request.param.split(), *files, source=HIDDEN)


@pytest.mark.parametrize("name", HEADINGS)
def test_a_hidden_exception_is_shown_once_with_its_frames(hidden, name):
    project, result = hidden
    report, expected = (
        result.report(f"test_{name}"),
        f"{HEADINGS[name]}\nshop.py:3:in 'price': 'price' (KeyError)",
    )
    assert expected in report
    assert 'return row["price"]' in report
    assert "\nTraceback (most" not in report
    assert expected in project.junit()[f"test_{name}"].text
    (record,) = (each for each in project.records() if each["test"].endswith(f"::test_{name}"))
    assert [each["exception"]["type"] for each in record["related"]] == ["KeyError"]
    assert "Logging error" not in result.out + result.err


def test_an_expected_exception_is_not_related(hidden):
    assert "'price' (KeyError)" not in hidden[1].report("test_expected")


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("body", 'response: 400 GET /400\n  {"error":"email is required"}'),
        ("httpx", "response: 422 POST /orders\n  quantity is missing"),
        ("stream", "response: 503 http://shop.invalid/a"),
        ("usage", "Error: No such option"),
        ("stderr", "stderr: no licence"),
        ("fields", "fields: code=51\n"),
    ],
)
def test_what_the_failing_thing_said(hidden, name, said):
    project, result = hidden
    assert said in result.report(f"test_{name}")
    assert not (project.folder / "read").exists()


def test_nothing_is_kept_alive_in_a_test_that_passes(project):
    source = """
        import gc, threading, weakref, pytest
        class Held: pass
        def fail(held): raise OSError
        @pytest.fixture
        def gone():
            references = [weakref.ref(held := Held())]
            thread = threading.Thread(target=fail, args=(held,))
            thread.start(), thread.join()
            return references[0]
        @pytest.mark.filterwarnings("ignore")
        def test_it(gone):
            gc.collect()
            assert gone() is None
    """
    assert project.run(source=source).counts == project.run(richtrace=False).counts


def test_text_that_only_looks_like_a_traceback_does_no_harm():
    def chained():
        raise OSError("a\nb") from caught(int, "x")

    real = "".join(traceback.format_exception(caught(chained)))
    (found,) = find_tracebacks(real)
    assert [found.exception.type, found.exception.causes[0].type] == ["OSError", "ValueError"]
    odd = [
        '  File "\0", line 0, in \x1b',
        '  File "/", line 999999999',
        "  [Previous line repeated 9 more times]",
        "",
        "E",
    ]
    chance, parsed = random.Random(3), 0
    for _ in range(500):
        lines = real.split("\n")
        for _ in range(chance.randrange(6)):
            at = chance.randrange(len(lines))
            lines[at : at + chance.randrange(2)] = [
                chance.choice([*odd, *lines])[: chance.choice([9, None, None])]
            ]
        for printed in find_tracebacks("\n".join(lines)):
            parsed += 1
            assert lines[printed.start].startswith("Traceback")
            assert lines[printed.end - 1].startswith(as_record(printed.exception).type)
    assert parsed > 200


FAILING = "token = '-'.join(['made', 'up', '4471']); api_key = token; raise OSError(token)"


@pytest.mark.parametrize(
    "conftest",
    [
        FAILING,
        f"def pytest_addoption(): {FAILING}",
        f"def pytest_configure(): {FAILING}",
        f"def pytest_collection_modifyitems(): {FAILING}",
        f"def pytest_runtest_logreport(): {FAILING}",
        f"def pytest_sessionfinish(): {FAILING}",
    ],
    ids=lambda text: text[:24],
)
def test_an_error_outside_tests(project, conftest):
    project.write("conftest.py", conftest)
    project.write("test_it.py", "def test_it(): pass")
    stock, ours = project.run(richtrace=False), project.run(plugins=["richtrace"], richtrace=False)
    assert "made-up-4471" in stock.out + stock.err
    text = ours.out + ours.err
    assert re.search(r"conftest.py:1:in '\S+': <secret 1> \(OSError\)", text)
    assert "made-up-4471" not in text
    assert "pluggy/" not in text
    assert ours.code == stock.code


def test_a_fault_in_pytest_keeps_pytests_text(project):
    conftest = """
        import pytest
        @pytest.hookimpl(wrapper=True)
        def pytest_collection_modifyitems(items):
            items.append(None)
            return (yield)
    """
    project.write("conftest.py", conftest)
    assert "INTERNALERROR> Traceback" in project.run(plugins=["richtrace"], richtrace=False).out


@pytest.mark.parametrize("workers", [(), ("-n", "1")], ids=str)
def test_ctrl_c_shows_where_the_test_stands(project, workers):
    source = """
        import signal, threading
        def next_job(): signal.default_int_handler(2, None)
        def idle(event): event.wait(9)
        def test_drain():
            threading.Thread(target=idle, args=(threading.Event(),), name="idler", daemon=True).start()
            next_job()
    """
    result = project.run(*workers, source=source)
    shown = (result.out + result.err).split("interrupted in test_it.py::test_drain")[1]
    assert "test_it.py:2:in 'next_job'" in shown
    assert "test_it.py:3:in 'idle'" in shown.split("thread idler:")[1]
    assert result.code == 2


MANY = """
    import logging, pytest
    def tax(net): return {}["no"]
    def ship(): return 1 / 0
    @pytest.mark.parametrize("word", ["it's $(touch ran) `a`", "b"])
    def test_ship(word): ship()
    @pytest.mark.parametrize("n", range(150))
    def test_tax(n):
        logging.warning("request %s", n * 7919)
        tax(n * 7919)
"""


@pytest.mark.parametrize("arguments", [(), ("-q", "--tb=no"), ("-n", "2")], ids=str)
def test_the_last_screen(project, arguments):
    result = project.run(*arguments, source=MANY)
    assert result.out.splitlines()[-5:-2] == [
        "152 failures at 2 places",
        " 150  test_it.py:2:in 'tax': 'no' (KeyError)",
        "   2  test_it.py:3:in 'ship': division by zero (ZeroDivisionError)",
    ]
    assert len(result.summary) == result.counts["failed"] == 152


@on_posix("it runs a POSIX shell")
def test_the_command_reruns_one_test_of_each(project):
    words = project.run(source=MANY).out.splitlines()[-2].removeprefix("one of each: pytest")
    command = shlex.join(project.command("-q")) + words
    run = subprocess.run(
        command,
        shell=True,
        cwd=project.folder,
        env=project.environment(),
        capture_output=True,
        text=True,
    )
    assert "2 failed in" in run.stdout
    assert not (project.folder / "ran").exists()


@both_styles
def test_all_that_folding_lists_is_capped(project, style):
    reports = project.run(f"--trace-style={style}", source=MANY).reports
    assert len(reports.splitlines()) < 75
    assert max(map(len, reports.splitlines())) <= 120
    assert "139 more differ too" in reports
    assert reports.count("test_it.py::test_tax") == 1


def test_a_helpers_assert_is_not_one_cause(project):
    project.write("shop.py", SHOP)
    source = """
        import shop
        def assert_ok(path): assert shop.app.test_client().get(path).status_code == 200
        def test_a(): assert_ok("/400")
        def test_b(): assert_ok("/404")
        def test_c(): assert_ok("/500")
    """
    result = project.run(source=source)
    assert "2 tests fail at this line" in result.report("test_a")
    assert "logged by web" in result.report("test_c")
    assert "cause" not in result.reports


def test_cleared_frames_are_no_difference(project):
    source = """
        import unittest
        def share(parts): 1 / parts
        class Old(unittest.TestCase):
            def test_a(self): share(0)
            def test_b(self):
                with self.assertRaises(OSError): share(0)
    """
    reports = project.run(source=source).reports
    assert "2 tests have this cause" in reports
    assert "without" not in reports


def test_standing_aside_for_the_ini_file_is_said_at_the_end(project):
    source, notice = "def test_it(): 1 / 0", "stood aside for the ini file's --tb=short"
    assert notice not in project.run("-q", "--tb=short", source=source).out
    project.write("pytest.ini", "[pytest]\naddopts = --tb=short")
    assert notice in project.run("-q").out.splitlines()[-2]


def test_different_messages_from_one_line_are_not_counted_as_one(project):
    source = """
        import logging

        def test_it():
            for key in ("name", "name", "zip", "town"):
                try:
                    {}[key]
                except KeyError:
                    logging.exception("bad row")
            assert False
        """
    report = project.run(source=source).report("test_it")
    assert "2 times:\ntest_it.py:6:in 'test_it': 'name' (KeyError)" in report
    assert "root:\ntest_it.py:6:in 'test_it': 'zip' (KeyError)" in report
    assert "1 more exception" in report
    assert re.findall("(?m)^KeyError: .*", report) == ["KeyError: 'town'"]


def test_the_last_screen_does_not_blame_a_logged_fallback(project):
    source = """
        import logging, pytest

        @pytest.fixture(autouse=True)
        def cache():
            try:
                raise ConnectionError("cache down")
            except ConnectionError:
                logging.warning("using the database", exc_info=True)

        def test_one():
            assert 1 == 2

        def test_other():
            assert 1 == 3
        """
    result = project.run(source=source)
    assert "logged by root, not as an error:" in result.report("test_one")
    assert "2 failures at 2 places\n 1  test_it.py:11:in 'test_one': assert 1 == 2" in result.out


def test_pytests_own_exceptions_list_no_fields(project):
    source = "import pytest\ndef test_it():\n    with pytest.raises(KeyError):\n        pass"
    report = project.run(source=source).report("test_it")
    assert "DID NOT RAISE" in report
    assert "fields:" not in report
