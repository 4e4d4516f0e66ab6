"""The examples in the README and the docs are real, and the package works once built."""

import doctest
import re
import shlex
import shutil
import subprocess
import sys
import zipfile

import pytest
from harness import REPOSITORY

from pytest_richtrace.model import limits

PAGES = {path.name: path for path in [REPOSITORY / "README.md", *REPOSITORY.glob("docs/*.md")]}


def blocks(name, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", PAGES[name].read_text(encoding="utf-8"))


def alike_on_all_pythons(text):
    return re.sub(r"(?m) +$|(?<= at 0x)\w+", "", text).replace("\\", "/")


@pytest.mark.parametrize(
    ("name", "session"),
    [(name, session) for name in sorted(PAGES) for session in blocks(name, "console")],
    ids=lambda text: text.splitlines()[0],
)
def test_sessions(project, name, session):
    shutil.copytree(
        REPOSITORY / "examples", project.folder, dirs_exist_ok=True, copy_function=shutil.copy
    )
    for source in blocks(name, "python"):
        project.write(source.splitlines()[0].removeprefix("# "), source)
    command, expected = session.split("\n", 1)
    if ("no:richtrace" in command or "^^" in expected) and pytest.version_tuple < (9,):
        pytest.skip("shows the form of pytest 9, or columns that older ones lose in an assert")
    if "--trace-calls" in command and sys.version_info < (3, 12):
        pytest.skip("needs sys.monitoring")
    if "timeout" in command and sys.platform == "win32":
        pytest.skip("not on Windows: a time-out ends the run there")
    arguments = shlex.split(command)[2:]
    stock = "no:richtrace" in command
    out = project.run(*arguments, richtrace=not stock, env={"COLUMNS": "60"} if stock else {}).out
    assert alike_on_all_pythons(expected) in alike_on_all_pythons(out)


@pytest.mark.parametrize("name", [name for name in sorted(PAGES) if blocks(name, "pycon")])
def test_interactive_examples(name):
    text = "\n".join(blocks(name, "pycon"))
    examples = doctest.DocTestParser().get_doctest(text, {}, name, name, 0)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert attempted and not failed


@pytest.mark.parametrize("name", sorted(PAGES))
def test_links(name):
    for target in re.findall(
        r'(?:\]\(|src(?:set)?=")([^)#"]+)', PAGES[name].read_text(encoding="utf-8")
    ):
        assert (PAGES[name].parent / target).exists(), target


def test_the_limits_in_the_manual_are_the_codes():
    names = """
        MESSAGE MESSAGE_EXPANDED VALUE VALUE_EXPANDED SAID SLICE_LINES TEST_SLICE_LINES QUOTED_FRAMES
        VALUES_READ VARIABLES FRAMES CHAIN GROUP_WIDTH RELATED THREADS CALL_LINES CALL_LINES_EXPANDED
        FOLDED_VARIANTS FOLDED_SECTIONS PLACES REPORT SOURCE_BYTES PARSED_LINES COMPARED_ITEMS
        SEARCH_DEPTH SEARCH_ITEMS SEARCH_KEYS SEARCH_VALUES
    """
    figures = re.findall(
        r"(?<=\| )([\d,]+)(?: seconds?)? \|", PAGES["limits.md"].read_text(encoding="utf-8")
    )
    expected = [
        getattr(limits, name) for name in ["MESSAGE_SECONDS", "REPR_SECONDS", *names.split()]
    ]
    assert [int(figure.replace(",", "")) for figure in figures] == expected


def test_the_wheel_works_outside_the_checkout(project, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=REPOSITORY, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert "pytest_richtrace/py.typed" in wheel.namelist()
        wheel.extractall(tmp_path / "site-packages")
    source = (
        "import pytest_richtrace\ndef test_it(): raise OSError(pytest_richtrace.__file__[-42:])"
    )
    result = project.run(source=source, env={"PYTHONPATH": str(tmp_path / "site-packages")})
    expected = "in 'test_it': site-packages/pytest_richtrace/__init__.py (OSError)"
    assert expected in result.out.replace("\\", "/")
