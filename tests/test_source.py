"""Source is the code that ran, or is said to be missing; the test's patches do not reach us."""

import runpy
import types
import zipfile
import zipimport

import pytest
from harness import WINDOWS, both_styles, caught

from pytest_richtrace import Backtrace

CLEAN = "def run():\n    zero = 0\n    return 'é', 1 / zero\n"
EXCERPT = ["zero = 0", "return 'é', 1 / zero", "            ^^^^^^^^", "zero = 0"]


def excerpt(function):
    report = Backtrace.from_exception(caught(function)).format().split("\n\tfrom")[0]
    return [line.split("| ", 1)[-1] for line in report.splitlines()[1:]]


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("    ", "\t").encode(),
        CLEAN.rstrip().encode(),
        f"# coding: latin-1\n{CLEAN}".encode("latin-1"),
        f"\f\n# a\x0bb\x1cc\u2028d\x85\n\f{CLEAN}".encode(),
    ],
    ids=["clean", "bom", "crlf", "cr", "tabs", "no final newline", "coding line", "form feeds"],
)
def test_files_as_people_save_them(module, data):
    assert excerpt(module(data).run) == EXCERPT


@pytest.mark.parametrize(
    "edited",
    [
        "",
        "# shorter\n",
        "\n" + CLEAN,
        CLEAN.replace("/", "*"),
        CLEAN.replace("1 /", "2 /"),
        "def (",
    ],
)
def test_an_edited_file_is_said_to_have_changed(module, tmp_path, edited):
    run = module(CLEAN).run
    (tmp_path / "subject.py").write_text(edited, encoding="utf-8")
    assert excerpt(run) == ["\t  (source file has changed since this code was loaded)"]


def test_an_edit_elsewhere_in_the_file_does_not_matter(module, tmp_path):
    run = module(CLEAN).run
    (tmp_path / "subject.py").write_text(CLEAN + "later = 1\n", encoding="utf-8")
    assert excerpt(run) == EXCERPT


def test_a_test_module_edited_during_the_run(project):
    source = """
        import pathlib
        def test_same():
            path = pathlib.Path(__file__)
            path.write_text(path.read_text().replace("3 " + "== 4", "3 == 5"))
            assert 1 == 2
        def test_changed():
            assert 3 == 4
    """
    result = project.run(source=source)
    assert result.report("test_same").endswith("| assert 1 == 2")
    assert result.report("test_changed").endswith("has changed since this code was loaded)")


def test_a_deleted_file(module, tmp_path):
    run = module(CLEAN).run
    (tmp_path / "subject.py").unlink()
    assert excerpt(run) == ["\t  (source file not found)"]


def test_a_zipped_module(tmp_path):
    with zipfile.ZipFile(tmp_path / "code.zip", "w") as archive:
        archive.writestr("zipped.py", CLEAN)
    spec = zipimport.zipimporter(str(tmp_path / "code.zip")).find_spec("zipped")
    subject = types.ModuleType("zipped")
    subject.__file__, subject.__loader__ = spec.origin, spec.loader
    spec.loader.exec_module(subject)
    assert excerpt(subject.run) == EXCERPT


def test_code_that_only_claims_a_file_is_not_given_its_lines():
    scope = {}
    exec(compile(CLEAN, __file__, "exec"), scope)
    assert excerpt(scope["run"]) == ["\t  (no source for this code)"]


def test_a_relative_name_is_not_resolved_to_another_file(tmp_path, monkeypatch):
    for folder, text in [("real", CLEAN), ("decoy", CLEAN.replace("1 /", "2 /"))]:
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "subject.py").write_text(text, encoding="utf-8")
    monkeypatch.chdir(tmp_path / "real")
    stayed, moved = (runpy.run_path("subject.py")["run"] for _ in range(2))
    assert excerpt(stayed) == EXCERPT
    monkeypatch.chdir(tmp_path / "decoy")
    assert excerpt(moved) == ["\t  (source file not found)"]


def test_a_frame_without_a_line(module):
    code = module(CLEAN).run.__code__
    run = types.FunctionType(code.replace(co_linetable=b"\xf8" * (len(code.co_code) // 2)), {})
    location = Backtrace.from_exception(caught(run))[0]
    assert (location.lineno, str(location)) == (None, f"{code.co_filename}:in 'run'")
    assert excerpt(run) == ["\t  (line unknown)"]


REFUSE = "mock.Mock(side_effect=RuntimeError('patched'))"
PATCHES = {
    "chdir": "monkeypatch.chdir(tmp_path)",
    "no working directory": "monkeypatch.chdir(tmp_path); tmp_path.rmdir()",
    "os.path": "for name in 'exists isfile abspath realpath join dirname isabs normpath'.split(): "
    f"monkeypatch.setattr(os.path, name, {REFUSE})",
    "os": "for name in 'getcwd stat lstat readlink listdir'.split(): "
    f"monkeypatch.setattr(os, name, {REFUSE})",
    "os.name": "monkeypatch.setattr(os, 'name', 'nt'); monkeypatch.setattr(os, 'sep', '\\\\')",
    "open": f"monkeypatch.setattr('builtins.open', {REFUSE}); monkeypatch.setattr('io.open', {REFUSE})",
    "pathlib": "monkeypatch.setattr('pathlib.Path.parents', mock.Mock())",
    "linecache": f"monkeypatch.setattr('linecache.getlines', {REFUSE})",
    "imports": "monkeypatch.setattr(sys, 'path', []); monkeypatch.setattr(sys, 'meta_path', [])",
    "version": "monkeypatch.setattr(sys, 'version_info', (3, 11, 0))",
    "builtins": "for name in ('range', 'vars', 'min', 'sum', 'abs'): "
    "monkeypatch.setattr(builtins, name, mock.MagicMock())",
    "re": "for name in ('sub', 'search', 'finditer', 'fullmatch'): "
    "monkeypatch.setattr(f're.{name}', mock.MagicMock())",
    "helpers": "for name in ('collections.namedtuple', 'functools.lru_cache', 'functools.cache', "
    "'json.JSONEncoder', 'itertools.chain'): monkeypatch.setattr(name, mock.MagicMock())",
    "modules": "for name in ('json', 'ast', 'tokenize', 'difflib'): monkeypatch.setitem(sys.modules, name, None)",
    "pyfakefs": "request.getfixturevalue('fs')",
    "freezegun": "clock = __import__('freezegun').freeze_time('2001-01-01'); clock.start(); "
    "request.addfinalizer(clock.stop)",
}


@both_styles
@pytest.mark.parametrize("patch", PATCHES)
def test_patches_at_the_first_failure(project, patch, style):
    if WINDOWS and patch == "no working directory":
        pytest.skip("not on Windows: it cannot remove the working directory")
    project.write("shop.py", "def price(row):\n    return 1 / row['cost']")
    source = f"""
        import builtins, os, sys, shop
        from unittest import mock
        def test_first(monkeypatch, tmp_path, request):
            {PATCHES[patch]}
            shop.price({{"costs": 0}})
        def test_second(): shop.price(None)
    """
    plugins = ["pyfakefs.pytest_plugin"] * (patch == "pyfakefs")
    result = project.run(
        f"--trace-style={style}", "--trace-json=out.jsonl", source=source, plugins=plugins
    )
    first = result.report("test_first")
    assert first.startswith("shop.py:2:in 'price': 'cost' (KeyError)\nDid you mean? 'costs'")
    assert "return 1 / row['cost']" in first
    assert "return 1 / row['cost']" in result.report("test_second")
    assert len(project.records()) == 2
