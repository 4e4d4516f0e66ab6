"""Run real pytest processes on small projects, and read what they print."""

import json
import os
import re
import subprocess
import sys
import textwrap
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parent.parent
WINDOWS = os.name == "nt"
FAULT = "richtrace itself failed"
both_styles = pytest.mark.parametrize("style", ["ruby", "verbose"])


def on_posix(reason):
    return pytest.mark.skipif(WINDOWS, reason=f"not on Windows: {reason}")


_OUTER_SETTINGS = ("PYTEST_", "PY_COLORS", "NO_COLOR", "FORCE_COLOR", "CI", "BUILD_NUMBER", "COV_")


def _printed(data):
    """Return output as it would be on Linux: with its line ends, and its slashes in source paths."""
    text = data.decode(errors="surrogateescape").replace("\r\n", "\n")
    if WINDOWS:
        return re.sub(r"(?:\\[\w.~-]+)+\.py\b", lambda path: path[0].replace("\\", "/"), text)
    return text


class Result:
    def __init__(self, process):
        self.code = process.returncode
        self.out = _printed(process.stdout)
        self.err = _printed(process.stderr)

    def report(self, name):
        """Return what is printed under the heading of one test."""
        heading = rf"^_+ (?:ERROR (?:at \w+ of|collecting) )?{re.escape(name)} _+$"
        found = re.search(
            rf"{heading}\n(.*?)\n(?=_+ .* _+$|=====|-+ generated )", self.out, re.M | re.S
        )
        assert found, f"no report of {name} in:\n{self.out}{self.err}"
        return re.sub(r"\A\[gw\d+\].*\n", "", found[1])

    @property
    def reports(self):
        """All between the progress lines and the short summary."""
        found = re.search(
            r"^=+ (?:ERRORS|FAILURES) =+\n(.*?)^\S*=+ (?:short|warn)", self.out, re.M | re.S
        )
        assert found, self.out + self.err
        return re.sub(r"(?m)^\[gw\d+\].*\n", "", found[1])

    @property
    def summary(self):
        return re.findall(r"(?m)^(?:FAILED|ERROR|XFAIL|XPASS|SKIPPED|SUBFAILED)\b.*", self.out)

    @property
    def counts(self):
        last = self.out.strip().splitlines()[-1]
        return {word: int(number) for number, word in re.findall(r"(\d+) ([a-z]+)", last)}


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.write("pytest.ini", "[pytest]\npythonpath = .\n")

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else block(text).encode() + b"\n")
        return path

    def environment(self, **variables):
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(_OUTER_SETTINGS) and name != "PYTHONDONTWRITEBYTECODE"
        }
        fixed = {
            "COLUMNS": "120",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTHONIOENCODING": "utf-8",
        }
        return inherited | fixed | variables

    def command(self, *arguments, plugins=(), richtrace=True):
        loaded = [*(["richtrace"] if richtrace else []), *plugins]
        if "-n" in arguments:
            loaded.append("xdist")
        flags = [flag for name in loaded for flag in ("-p", name)]
        temporary = f"--basetemp={self.folder.with_name(self.folder.name + '-tmp')}"
        return [
            sys.executable,
            "-m",
            "pytest",
            "-p",
            "no:cacheprovider",
            temporary,
            *flags,
            *arguments,
        ]

    def run(self, *arguments, source=None, env=None, stdin=b"", may_fault=False, **options):
        """Run pytest, on `source` as test_it.py if given. Our last resort counts as a failure."""
        if source is not None:
            self.write("test_it.py", source)
        process = subprocess.run(
            self.command(*arguments, **options),
            cwd=self.folder,
            env=self.environment(**env or {}),
            input=stdin,
            capture_output=True,
            timeout=120,
            check=False,
        )
        result = Result(process)
        if options.get("richtrace", True):
            assert "INTERNALERROR" not in result.out + result.err, result.out + result.err
            assert may_fault or FAULT not in result.out + result.err, result.out + result.err
        return result

    def text(self, name):
        return (self.folder / name).read_text(encoding="utf-8")

    def records(self, name="out.jsonl"):
        return [json.loads(line) for line in self.text(name).splitlines()]

    def junit(self, name="out.xml"):
        """Return each test's failure or error element."""
        cases = ElementTree.parse(self.folder / name).iter("testcase")
        return {
            case.get("name"): part
            for case in cases
            for part in case
            if part.tag in ("failure", "error")
        }


def block(text):
    """Return an indented literal as it is meant, with `→` standing for a tab."""
    return textwrap.dedent(text).strip("\n").replace("→", "\t")


def caught(function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except BaseException as error:
        return error
    raise AssertionError(f"{function} did not raise")


def load(path, source):
    """Write a module and import it, without leaving it in `sys.modules`."""
    path.write_bytes(source if isinstance(source, bytes) else block(source).encode() + b"\n")
    module = type(sys)(path.stem)
    module.__file__ = str(path)
    exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    return module


def value_lines(report):
    """Return the lines of values in a ruby-style report, joined."""
    return ", ".join(re.findall(r"(?m)^\s+\| ([^\s^].*)", report))
