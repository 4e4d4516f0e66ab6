import re
import shutil
from pathlib import Path

import _pytest
import pytest
from harness import both_styles

SOURCE = """
    import json
    def hidden(): __tracebackhide__ = True; json.loads("{")
    def third(): hidden()
    def second(): third()
    def test_it():
        password = "-".join(["made", "up", "41"])
        second()
"""
SECRET = (
    "def test_it():\n    password = '-'.join(['made', 'up', '41'])\n    raise OSError(password)"
)


@pytest.mark.parametrize(
    ("arguments", "header", "sign"),
    [
        ((), "ruby style", "\tfrom test_it.py:7"),
        (("-l",), "verbose style", "\n#0 "),
        (("-l", "--trace-style=ruby"), "ruby style", "\tfrom test_it.py:7"),
        (("-o", "trace_style=verbose"), "verbose style", "\n#0 "),
        (("-o", "trace_style=verbose", "--trace-style=ruby"), "ruby style", "\tfrom test_it.py:7"),
        (("--tb=short",), "standing aside for --tb=short", "test_it.py:7: in test_it"),
        (("--tb=long",), "standing aside for --tb=long", ">       second()"),
        (("--tb=native",), "standing aside for --tb=native", "Traceback (most recent call last)"),
        (("--tb=short", "--trace-style=ruby"), "ruby style", "\tfrom test_it.py:7"),
    ],
    ids=str,
)
def test_choice_of_style(project, arguments, header, sign):
    result = project.run(*arguments, source=SOURCE)
    assert f"\nrichtrace: {header}" in result.out
    assert sign in result.report("test_it")


def test_installed_it_switches_itself_on_and_can_be_switched_off(project):
    autoload = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": ""}
    on = project.run(source=SOURCE, env=autoload, richtrace=False)
    off = project.run("-p", "no:richtrace", env=autoload, richtrace=False)
    assert "\tfrom test_it.py:7" in on.out
    assert "\tfrom" not in off.out


@pytest.mark.parametrize(
    ("argument", "complaint"),
    [
        ("--trace-style=long", "--trace-style must be ruby or verbose, not 'long'"),
        ("--trace-limit=-1", "--trace-limit must be 0 or"),
        ("--trace-limit=many", "--trace-limit must be 0 or"),
        ("--trace-repeats=no", "--trace-repeats must be fold or show"),
        ("--trace-secrets=", "--trace-secrets must be mask or show"),
        ("--trace-hang=0", "--trace-hang must be a positive number"),
        ("--trace-hang=nan", "--trace-hang must be a positive number"),
        ("--override-ini=trace_style=long", "trace_style must be ruby or verbose"),
    ],
)
def test_a_bad_value_is_a_usage_error(project, argument, complaint):
    result = project.run(argument)
    assert result.code == 4
    assert complaint in result.err


@pytest.mark.parametrize("table", ["tool.pytest.ini_options", "tool.pytest"])
def test_numbers_in_toml(project, table):
    if table == "tool.pytest" and pytest.version_tuple < (9,):
        pytest.skip("native TOML came with pytest 9")
    (project.folder / "pytest.ini").unlink()
    project.write("pyproject.toml", f"[{table}]\ntrace_limit = 0\ntrace_hang = 60.5")
    assert "from" not in project.run(source=SOURCE).report("test_it")


def test_limit(project):
    lines = project.run("--trace-limit=1", source=SOURCE).report("test_it").splitlines()
    assert sum(line.startswith("\tfrom") for line in lines) == 1
    assert lines[-1] == "\t ... 2 levels..."


def test_vv_unfolds_libraries_and_full_trace_shows_everything(project):
    unfolded = project.run("-vv", source=SOURCE).report("test_it")
    assert "in 'loads'" in unfolded
    assert "'hidden'" not in unfolded
    full = project.run("--full-trace").report("test_it")
    assert all(name in full for name in ("in 'loads'", "in 'hidden'", "in 'pytest_pyfunc_call'"))


def test_vv_shows_longer_values(project):
    source = "def test_it():\n    text = 'ab' * 200 + 'E' 'ND'\n    text + 1"
    assert "END'" not in project.run(source=source).report("test_it")
    assert "abEND'" in project.run("-vv").report("test_it")


@pytest.mark.parametrize("form", ["line", "no"])
def test_brief_forms_are_pytests_but_masked(project, form):
    ours = project.run("-q", f"--tb={form}", source=SECRET)
    stock = project.run("-q", f"--tb={form}", richtrace=False)
    assert "made-up-41" in stock.out
    assert (
        ours.out.splitlines()[:-1]
        == stock.out.replace("made-up-41", "<secret 1>").splitlines()[:-1]
    )


def test_secrets_can_be_shown(project):
    assert "made-up-41 (OSError)" in project.run("--trace-secrets=show", source=SECRET).out


@both_styles
def test_colour_goes_to_the_terminal_and_not_to_files(project, style):
    source = "def test_it():\n    left = 'a\\nb\\x1b[31m'\n    assert left == 'a\\nc'"
    files = ("--junitxml=out.xml", "--trace-json=out.jsonl", f"--trace-style={style}")
    result = project.run(*files, source=source, env={"FORCE_COLOR": "1"})
    assert "\x1b[94massert" in result.out
    assert "\x1b[91m- c" in result.out
    assert "\x1b[92m+ b\\x1b[31m" in result.out
    for name in ("out.xml", "out.jsonl"):
        assert not re.search("\x1b|#x1B|u001b|39;49", project.text(name))
    plain = project.run(*files, env={"FORCE_COLOR": "1", "NO_COLOR": "1"})
    assert "\x1b" not in plain.out
    assert plain.report("test_it") in re.sub("\x1b\\[[\\d;]*m", "", result.out)


def test_highlighting_obeys_its_settings(project):
    project.write("test_it.py", "def test_it():\n    raise OSError")

    def keyword(*arguments, **env):
        out = project.run("--color=yes", *arguments, env=env).out
        return re.search(r"\|\S* (.*)raise", out)[1]

    assert keyword() == "\x1b[94m"
    assert keyword(PYTEST_THEME_MODE="light") == "\x1b[34m"
    assert keyword(PYTEST_THEME="monokai").startswith("\x1b[38;5;")
    assert keyword("--code-highlight=no") == ""
    result = project.run("--color=yes", env={"PYTEST_THEME": "nonesuch"})
    assert result.code == 4
    assert "PYTEST_THEME" in result.err


@pytest.mark.parametrize("verbosity", ["-v", "-q"])
def test_a_pytest_without_the_seam_reports_by_itself(project, verbosity):
    project.write(
        "future.py",
        """
        import _pytest.nodes, _pytest.python
        _pytest.python.Function._repr_failure_py = _pytest.nodes.Node._repr_failure_py
        del _pytest.nodes.Node._repr_failure_py
        """,
    )
    result = project.run(verbosity, source=SOURCE, plugins=["future"])
    assert result.out.count("richtrace: off, because pytest") == 1
    assert ">       second()" in result.report("test_it")


def test_a_passing_run_loads_no_reporting_code(project):
    source = """
        import sys
        def test_first(): pass
        def test_loaded():
            assert not [name for name in sys.modules if name.startswith("pytest_richtrace.capture")]
    """
    assert project.run(source=source).counts == {"passed": 2}


@pytest.mark.parametrize(
    "name", ["_terminal_width", "_rawentry", "_setupstate", "_fixtureinfo", "xfailed_key", "_tw"]
)
def test_a_pytest_that_has_renamed_a_private_name(project, tmp_path, name):
    original, copy = Path(_pytest.__file__).parent, tmp_path / "renamed" / "_pytest"
    shutil.copytree(original, copy, copy_function=shutil.copy)  # `copy2` crashes Wine 8
    for path in copy.rglob("*.py"):
        path.write_bytes(re.sub(rf"\b{name}\b".encode(), b"renamed", path.read_bytes()))
    result = project.run(source=SOURCE, env={"PYTHONPATH": str(copy.parent)})
    assert "\tfrom test_it.py:7" in result.report("test_it")
    assert result.counts == {"failed": 1}


def test_os_environ_may_be_a_plain_dict(project):
    project.write("plain.py", "import os\nos.environ = dict(os.environ)")
    source = "import os\ndef test_it(): raise OSError(os.environ.get('SHOP_' 'TOKEN'))"
    environment = {"SHOP_TOKEN": "Qz7k41f0c9", "PYTHONPATH": "."}
    result = project.run(
        source=source, plugins=["plain", "richtrace"], richtrace=False, env=environment
    )
    assert "<secret 1> (OSError)" in result.report("test_it")
