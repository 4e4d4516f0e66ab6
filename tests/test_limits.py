"""Everything is bounded, with a count of what was left out, and text stays text."""

import re

import pytest
from harness import both_styles

from pytest_richtrace.model import limits

FLOODS = {
    "message": (
        "raise ValueError('start ' + 'x' * 50_000_000 + ' end')",
        r"49,9\d\d,\d+ characters cut.* end",
    ),
    "lines": ("raise ValueError('line\\n' * 1_000_000)", "characters cut"),
    "escapes": ("raise ValueError('\\0\\U0001f600' * 1_000_000)", "characters cut"),
    "list_argument": ("raise ValueError([0] * 3_000_000)", "characters cut|3,000,000 items"),
    "notes": (
        "error = ValueError(); error.__notes__ = ['n' * 10_000] * 10_000; raise error",
        "9,980 more notes",
    ),
    "odd_notes": ("error = ValueError(); error.__notes__ = 42; raise error", "\n42\n"),
    "chain": ("raise chain(20_000)", r"19,989 more links[\s\S]*link 0 "),
    "cycle": (
        "a, b = OSError('a'), OSError('b'); a.__cause__, b.__context__ = b, a; raise a",
        r"caused by:\nb \(OSError\)\Z",
    ),
    "wide": (
        "raise ExceptionGroup('w', [OSError(n) for n in range(50_000)] + [KeyError('odd')])",
        r"50001\. 'odd'[\s\S]*49,986 more members",
    ),
    "deep": ("raise nest(500)", r"nested groups[\s\S]*leaf \(OSError\)"),
    "bushy": ("raise bush(5)", "more members"),
    "frames": ("distinct(600)", r"\.\.\. 40\d levels\.\.\."),
    "recursion": ("sys.setrecursionlimit(50_000); down(0)", r"49,\d+ levels of recursion"),
    "shared": ("v = [0]\n    for _ in range(40): v = [v] * 10\n    v + 1", "10 items"),
    "long_line": (
        "x = [" + "1, " * 20_000 + "1 / 0, " + "2, " * 20_000 + "]",
        r"cut\]\.\.\..*1 / 0.*\.\.\.\[",
    ),
    "long_statement": (
        "x = [\n" + "1,\n" * 500 + "1 / 0,\n" + "2,\n" * 500 + "]",
        r"1 / 0[\s\S]*991 more lines",
    ),
    "variables": (
        "; ".join(f"v{n} = 'x' * 500" for n in range(2000)) + "\n    1 / 0",
        "division by zero",
    ),
}
HELPERS = """
import sys
def chain(length):
    error = None
    for number in range(length):
        previous, error = error, ValueError(f"link {number}")
        error.__cause__ = previous
    return error
def nest(depth):
    error = OSError("leaf")
    for _ in range(depth):
        error = ExceptionGroup("level", [error])
    return error
def bush(depth):
    return ExceptionGroup("b" * 9000, [bush(depth - 1) for _ in range(6)]) if depth else chain(30)
def distinct(count):
    scope = {}
    exec("".join(f"def f{n}(): f{n + 1}()\\n" for n in range(count)), scope)
    scope["f0"]()
def down(depth): down(depth + 1)
"""


@pytest.fixture(scope="module", params=["ruby", "verbose"])
def flooded(new_project, request):
    project = new_project()
    tests = "".join(f"def test_{name}():\n    {body}\n" for name, (body, _) in FLOODS.items())
    project.write("test_it.py", (HELPERS + tests).encode())
    arguments = f"--trace-style={request.param}", "--junitxml=out.xml", "--trace-repeats=show"
    return project.run(*arguments), project.junit()


@pytest.mark.parametrize("name", FLOODS)
def test_floods_are_cut_and_counted(flooded, name):
    result, junit = flooded
    report, element = result.report(f"test_{name}"), junit[f"test_{name}"]
    assert re.search(FLOODS[name][1], report), report[:3000]
    assert len(report.encode()) < 70_000
    assert len((element.text + element.get("message")).encode()) < 100_000


def test_vv_raises_the_limit_on_messages(project):
    source = "def test_it(): raise ValueError('x' * 30_000)"
    assert "characters cut" in project.run(source=source).report("test_it")
    assert "x" * 30_000 in project.run("-vv").report("test_it")


CONTROLS = """
    from pytest_richtrace import trace_mark
    import logging
    TEXT = "a\\x1b[2J\\x1b]0;title\\x07\\0\\r\\x9b\\ud800\\u202e\\uffffz"
    class Raw:
        def __repr__(self): return TEXT
    def test_it():
        raw, error = Raw(), OSError(TEXT)
        error.add_note(TEXT)
        with trace_mark(TEXT):
            raise error
    def test_assert(): assert TEXT == "b", TEXT
    def test_alone():
        import pytest
        pytest.fail(TEXT, pytrace=False)
    def test_later(): pass
"""


@both_styles
@pytest.mark.parametrize("workers", [(), ("-n", "1")], ids=str)
def test_control_characters_are_shown_escaped(project, style, workers):
    files = "--junitxml=out.xml", "--trace-json=out.jsonl"
    result = project.run(f"--trace-style={style}", *files, *workers, source=CONTROLS)
    escaped = r"a\x1b[2J\x1b]0;title\x07\x00\r\x9b\ud800\u202e\uffffz"
    assert result.counts == {"failed": 3, "passed": 1}
    assert result.report("test_it").count(escaped) >= 3
    assert re.sub("[\n\t]", "", result.out).isprintable()
    assert escaped in project.junit()["test_it"].get("message")
    assert project.records()[0]["exception"]["message"] == escaped


def test_a_surrogate_in_a_captured_log_does_not_end_an_xdist_run(project):
    source = (
        "import logging\ndef test_it(): logging.error('\\udcff'); 1 / 0\ndef test_later(): pass"
    )
    assert project.run("-n", "1", source=source).counts == {"failed": 1, "passed": 1}


def test_an_ascii_terminal_keeps_the_layout(project):
    source = "def test_it():\n    é = None\n    x = ['日', é + 1]"
    result = project.run(source=source, env={"PYTHONIOENCODING": "ascii"})
    assert result.report("test_it").splitlines()[1:] == [
        "\t  2 | \\xe9 = None",
        "\t> 3 | x = ['\\u65e5', \\xe9 + 1]",
        "\t    |                ^^^^^^^^",
        "\t    | \\xe9 = None",
    ]


def test_omitted_variables_are_counted(formatted):
    body = "; ".join(f"v{n} = {n}" for n in range(limits.VARIABLES + 7))
    assert formatted(f"def run():\n    {body}\n    1 / 0", "verbose").endswith(
        "... 7 more variables"
    )
