"""Other plugins, each the real package, and conftests that edit reports."""

import html
import json

import pytest
from harness import both_styles

SOURCE = """
    import shop
    def test_it():
        password = "-".join(["made", "up", "41"])
        shop.login(password)
"""
HEAD = "shop.py:2:in 'login': <secret 1> refused (OSError)"


@pytest.fixture
def project(project):
    project.write("shop.py", "def login(word):\n    raise OSError(word + ' refused')")
    project.write("test_it.py", SOURCE)
    return project


@pytest.mark.parametrize("workers", [(), ("-n", "1")], ids=str)
def test_junit(project, workers):
    result = project.run("--junitxml=out.xml", *workers)
    failure = project.junit()["test_it"]
    assert failure.get("message") == "OSError: <secret 1> refused"
    assert failure.text == result.report("test_it")


def test_html(project):
    project.run("--html=out.html", plugins=["html", "html_fixtures", "metadata"])
    page = html.unescape(html.unescape(project.text("out.html")))
    assert HEAD in page
    assert "made-up-41" not in page


def test_json_report(project):
    project.run("--json-report", plugins=["pytest_jsonreport", "metadata"])
    call = json.loads(project.text(".report.json"))["tests"][0]["call"]
    assert call["crash"] == {
        "path": str(project.folder / "shop.py"),
        "lineno": 2,
        "message": "OSError: <secret 1> refused",
    }
    assert [(each["path"], each["lineno"]) for each in call["traceback"]] == [
        ("test_it.py", 4),
        ("shop.py", 2),
    ]
    assert call["longrepr"].startswith(HEAD)


@pytest.mark.parametrize("richtrace", [True, False])
def test_reportlog_is_readable_with_and_without_the_plugin(project, richtrace):
    original = project.run("--report-log=log.jsonl", plugins=["pytest_reportlog"])
    assert "made-up-41" not in project.text("log.jsonl")
    reader = """
        import json
        def test_read(pytestconfig):
            data = next(each for each in map(json.loads, open("log.jsonl")) if each.get("longrepr"))
            report = pytestconfig.hook.pytest_report_from_serializable(config=pytestconfig, data=data)
            open("read.txt", "w").write(report.longreprtext)
    """
    assert project.run(source=reader, richtrace=richtrace).counts == {"passed": 1}
    text = project.text("read.txt")
    if richtrace:
        assert text == original.report("test_it")
    else:
        assert text.startswith("test_it.py:4: in test_it\n")
        assert "shop.py:2: OSError\n    > 2 | raise OSError(" in text
        assert text.endswith("E   OSError: <secret 1> refused")


def test_rerunfailures(project):
    result = project.run("--reruns=2", "--trace-json=out.jsonl", plugins=["rerunfailures"])
    assert result.counts == {"failed": 1, "rerun": 2}
    assert result.report("test_it").startswith(HEAD)
    assert len(project.records()) == 1


@pytest.mark.parametrize(
    ("plugin", "flag"), [("sugar", "--force-sugar"), ("instafail", "--instafail")]
)
def test_reporters_that_print_at_once(project, plugin, flag):
    result = project.run(flag, plugins=[plugin])
    assert result.out.count(HEAD) == 1
    assert result.code == 1


@pytest.mark.parametrize("workers", [(), ("-n", "1")], ids=str)
def test_check(project, workers):
    source = "import shop\ndef test_it(check):\n    check.equal(1, 2)\n    shop.login('guest')"
    report = project.run(*workers, source=source, plugins=["check"]).report("test_it")
    assert "check 1 == 2" in report
    assert "guest refused" in report
    assert workers or "shop.py:2:in 'login': guest refused (OSError)" in report


@pytest.mark.parametrize("plugin", ["asyncio", "anyio"])
def test_async_tests(project, plugin):
    source = f"""
        import pytest, shop
        @pytest.fixture
        def anyio_backend(): return "asyncio"
        @pytest.mark.{plugin}
        async def test_it():
            shop.login("guest")
    """
    report = project.run("-l", source=source, plugins=[plugin]).report("test_it")
    assert "#1 test_it.py:6:in 'test_it'  (test, call)" in report
    assert "#2" not in report


def test_hypothesis(project):
    source = """
        from hypothesis import given, settings, strategies
        @settings(database=None, derandomize=True, max_examples=50)
        @given(strategies.lists(strategies.integers(0, 9)))
        def test_it(rows):
            mean = sum(rows) / len(rows)
            rows[1] - mean
    """
    report = project.run(source=source, plugins=["hypothesispytest"]).report("test_it")
    first, second = sorted(report.split("  1. ")[1].split("  2. "))
    assert all(part in first for part in ("ZeroDivisionError", "rows=[],", "rows = []"))
    assert all(part in second for part in ("IndexError", "rows=[0],", "rows = [0]"))


def test_cov(project):
    result = project.run("--cov=shop", "-l", plugins=["pytest_cov"])
    assert HEAD in result.out
    assert "100%" in result.out.split("shop.py   ")[1]


def test_django(project):
    project.write(
        "settings.py",
        """
        INSTALLED_APPS = ["django.contrib.contenttypes"]
        DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
        """,
    )
    source = """
        from django.contrib.contenttypes.models import ContentType
        def test_it(db):
            ContentType.objects.get(model="nothing")
    """
    report = project.run("--ds=settings", source=source, plugins=["django"]).report("test_it")
    assert "matching query does not exist" in report
    assert "from test_it.py:3:in 'test_it'" in report


@pytest.mark.parametrize("workers", [(), ("-n", "1")], ids=str)
def test_github_annotations(project, workers):
    plugins = ["pytest_github_actions_annotate_failures"]
    result = project.run(
        *workers, plugins=plugins, env={"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": ""}
    )
    assert "::error file=test_it.py,line=4::test_it%0A%0AOSError: <secret 1> refused" in result.err


def test_teamcity_diff(project):
    source = "def test_it():\n    assert 'left' == 'right'"
    out = project.run("--teamcity", source=source, plugins=["pytest-teamcity"]).out
    assert all(part in out for part in ("comparisonFailure", "actual='left'", "expected='right'"))
    assert "test_it.py:2:in |'test_it|'" in out


def test_what_editors_read(project):
    project.write(
        "conftest.py",
        """
        import copy, pickle
        from _pytest._code.code import ExceptionChainRepr, ReprEntry
        def pytest_runtest_logreport(report):
            if report.failed:
                longrepr = report.longrepr
                entries = longrepr.reprtraceback.reprentries
                assert isinstance(longrepr, ExceptionChainRepr) and longrepr and hash(longrepr)
                assert [type(entry) for entry in entries] == [ReprEntry, ReprEntry]
                assert entries[-1].lines[-1] == "E   " + longrepr.reprcrash.message
                assert report.longreprtext == str(longrepr) == longrepr.backtrace.format()
                assert str(copy.deepcopy(longrepr)) == str(pickle.loads(pickle.dumps(longrepr))) == str(longrepr)
                print("checked")
        """,
    )
    result = project.run()
    assert "checked" in result.out
    assert result.report("test_it").startswith(HEAD)


def test_a_copy_shares_the_fields_and_a_pickle_holds_one_report(project):
    project.write(
        "conftest.py",
        """
        import copy, pickle, pytest
        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_makereport(item):
            report = yield
            if report.failed:
                assert item.name == "test_one" or b"test_one" not in pickle.dumps(report.longrepr)
                copy.copy(report.longrepr).reprcrash.message = "OSError: edited"
                str(report.longrepr)
            return report
        """,
    )
    result = project.run(
        source="def test_one(): raise OSError(1)\ndef test_two(): raise OSError(2)"
    )
    assert "in 'test_two': edited (OSError)" in result.report("test_two")


EDITS = {
    "message": "crash.message = crash.message.replace(WORD, '***')",
    "lines": "for entry in entries: entry.lines = [line.replace(WORD, '***') for line in entry.lines]\n"
    "    crash.message = 'OSError: ***'",
    "in place": "for entry in entries: entry.lines[:] = [line.replace(WORD, '***') for line in entry.lines]\n"
    "    crash.message = crash.message.replace(WORD, '***')",
    "removed": "longrepr.reprtraceback.reprentries = []; crash.message = '***'",
}
EDITOR = """
import pytest
WORD = "customer" + "4471"
@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed: edit(report.longrepr, report.longrepr.reprcrash, report.longrepr.reprtraceback.reprentries)
    return report
def edit(longrepr, crash, entries):
    longrepr.addsection("server log", "it was down")
    """


@both_styles
@pytest.mark.parametrize("workers", [(), ("-n", "1")], ids=str)
@pytest.mark.parametrize("edit", EDITS)
def test_a_conftests_edits_are_obeyed(project, edit, workers, style):
    project.write("conftest.py", (EDITOR + EDITS[edit]).encode())
    source = """
        import pytest, shop
        @pytest.mark.parametrize("n", [1, 2])
        def test_it(n):
            name = "customer" + "4471"
            try: shop.login(name)
            except OSError as error: raise OSError(name) from error
    """
    files = "--junitxml=out.xml", "--trace-json=out.jsonl"
    result = project.run(f"--trace-style={style}", *files, *workers, source=source)
    for text in (result.out, project.text("out.xml"), project.text("out.jsonl")):
        assert "customer4471" not in text
        assert "***" in text
    assert "it was down" in result.reports
    assert "it was down" in project.text("out.xml")


def test_a_shortened_message_leaves_the_source_alone(project):
    project.write(
        "conftest.py", (EDITOR + "crash.message = crash.message.splitlines()[0]").encode()
    )
    line = 'assert {"name": "alice", "role": "admin"} == {"name": "alice", "role": "guest"}'
    assert line in project.run(source=f"def test_it():\n    {line}").reports


def test_a_conftests_cut_of_the_traceback_is_obeyed(project):
    project.write(
        "conftest.py",
        """
        import pytest
        @pytest.hookimpl(tryfirst=True)
        def pytest_runtest_makereport(call):
            if call.excinfo: call.excinfo.traceback = call.excinfo.traceback[:-1]
        """,
    )
    assert "shop.py" not in project.run().report("test_it")


NESTED = """
    import os, subprocess, sys, pytest
    INNER = "def test_inner(): 1 / 0"
    ON = ["-p", "richtrace", "-p", "no:cacheprovider"]
    def ours(text): return "in 'test_inner'" in str(text)
    @pytest.mark.parametrize("run", ["runpytest_inprocess", "runpytest_subprocess"])
    @pytest.mark.parametrize("extra", [[], ["-p", "xdist", "-n", "1"]])
    def test_pytester(pytester, run, extra):
        pytester.makepyfile(INNER)
        assert ours(getattr(pytester, run)(*ON, *extra).stdout) == OPTED_IN
        assert ours(getattr(pytester, run)(*ON, *extra, "--trace-style=ruby").stdout)
    def test_testdir(testdir):
        testdir.makepyfile(INNER)
        assert ours(testdir.runpytest(*ON).stdout) == OPTED_IN
    def test_own_subprocess(pytester):
        pytester.makepyfile(INNER)
        assert ours(subprocess.run([sys.executable, "-m", "pytest", *ON], capture_output=True, text=True).stdout)
"""


@pytest.mark.parametrize("opted_in", [False, True])
def test_it_stands_aside_in_pytester_runs(project, opted_in):
    source = NESTED.replace("OPTED_IN", str(opted_in))
    result = project.run("-o", f"trace_pytester={opted_in}", source=source, plugins=["pytester"])
    assert result.counts.get("passed") == 6, result.out


@pytest.mark.parametrize("field", ["reprlocals", "reprfuncargs"])
def test_a_conftest_can_drop_the_values(project, field):
    source = "def test_it():\n    size = 600 * 7\n    size + None"
    assert "size = 4200" in project.run(source=source).reports
    project.write("conftest.py", (EDITOR + f"for entry in entries: entry.{field} = None").encode())
    assert "4200" not in project.run().reports


@pytest.mark.parametrize(
    ("edit", "value"),
    [
        ("crash.message.replace(WORD, '***')", "{'name': '<hidden>', 'role': 'admin'}"),
        ("crash.message.splitlines()[0]", "{'name': 'customer4471', 'role': 'admin'}"),
        ("crash.message[:30] + '...'", "{'name': 'customer4471', 'role': 'admin'}"),
        ("'see the log'", "{'name': '<hidden>', 'role': 'admin'}"),
    ],
)
def test_only_replaced_text_is_hidden(project, edit, value):
    project.write("conftest.py", f"{EDITOR}crash.message = {edit}".encode())
    source = """
        def check(user): raise OSError(f"the check failed\\nfor {user}")
        def test_it(): check(dict(name="customer" + "4471", role="admin"))
    """
    assert f"user = {value}" in project.run(source=source).reports
