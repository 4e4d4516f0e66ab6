"""Failures with one cause are printed once, and nothing that differs is lost."""

import pytest
from harness import block, both_styles

FIXTURE = """
    import pytest
    @pytest.fixture(scope="session")
    def database():
        print("connecting")
        raise OSError("no database")
    @pytest.mark.parametrize("n", range(200))
    def test_row(database, n): pass
"""
HELPER = """
    import pytest
    def share(total, count):
        raise ValueError(total / 1 and f"no share for {count}")
    @pytest.fixture
    def noisy():
        yield
        print("torn down")
    @pytest.mark.parametrize("n", range(6))
    def test_share(n):
        if n == 3: print("only three")
        share(1 + (n == 4), None if n == 0 else 0)
    def test_other(noisy):
        share(1, 0)
    def test_first(): assert 1 == 2
    def test_second(): assert 1 == 2
"""


@both_styles
def test_a_broken_fixture_is_printed_once(project, style):
    result = project.run(
        f"--trace-style={style}", "--junitxml=out.xml", "--trace-json=out.jsonl", source=FIXTURE
    )
    assert result.reports.count("no database (OSError)") == 1
    assert len(result.reports.splitlines()) < 20
    assert "200 tests have this cause: test_it.py::test_row[0], " in result.reports
    assert "connecting\n" in result.reports
    assert len(result.summary) == len(project.records()) == 200
    assert {element.text for element in project.junit().values()} == {
        project.junit()["test_row[7]"].text
    }
    assert "no database" in project.junit()["test_row[199]"].text


def test_show_turns_it_off(project):
    assert project.run("--trace-repeats=show", source=FIXTURE).reports.count("(OSError)") == 200


def test_differences_are_listed_under_their_tests(project):
    result = project.run(source=HELPER)
    report = result.report("test_share[1]")
    assert report.split("\n\n")[1].split("\n---")[0] == block("""
        7 tests fail at this line: test_it.py
          test_share[1], test_share[2], test_share[3] and 1 more: as above
          test_share[0]: no share for None, count = None
          test_share[4]: total = 2
          test_other: from test_it.py:13:in 'test_other': share(1, 0)
    """)
    assert "Captured stdout call of test_share[3] -" in report
    assert "only three" in report
    assert "torn down" in report
    assert "2 tests" not in result.report("test_first") + result.report("test_second")


def test_what_a_test_lacks_is_said(project):
    source = """
        import pytest
        @pytest.mark.parametrize("n", [1, 1, 0])
        def test_it(n):
            error = OSError(n)
            if n: error.add_note("a note")
            raise error
    """
    assert "  [0]: 0, without: a note" in project.run(source=source).reports


def test_show_capture_is_obeyed(project):
    assert "only three" not in project.run("--show-capture=log", source=HELPER).out


@both_styles
@pytest.mark.parametrize("colour", ["yes", "no"])
def test_the_same_text_under_xdist(project, style, colour):
    project.write("test_more.py", FIXTURE.replace('print("connecting")', "pass"))
    project.write(
        "test_chain.py",
        """
        def test_chain():
            try: {"colour": 1}["color"]
            except KeyError as error: raise ExceptionGroup("g", [OSError("é")]) from error
        def test_diff(): assert "a\\nb" == "a\\nc"
        """,
    )
    arguments = f"--trace-style={style}", f"--color={colour}"
    serial, spread = project.run(*arguments, source=HELPER), project.run(*arguments, "-n", "2")
    assert spread.reports == serial.reports
    assert ("\x1b[" in spread.reports) == (colour == "yes")


def test_a_folded_test_keeps_its_warning_about_unwinding(project):
    source = """
        def rate(counts): 1 / counts["n"]
        def test_plain(): rate({"n": 0})
        def test_cleaned():
            counts = {"n": 0}
            try: rate(counts)
            finally: counts.update(n=7)
    """
    assert "counts['n'] = 7 (may have changed since)" in project.run(source=source).reports
