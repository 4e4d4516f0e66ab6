"""Download releases of real projects, and run their tests with this Python."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = Path.home() / ".cache" / "pytest-richtrace-benchmarks"
PYTEST = ("-p", "no:richtrace")
# The reports to compare, and the options that give each.
REPORTS = {
    "pytest": PYTEST,
    "ruby": (),
    "verbose": ("--trace-style=verbose",),
    "`--trace-calls`": ("--trace-calls",),
}


def download(project, version, kind):
    """Return the folder of a release's unpacked "sdist" or "wheel". It is fetched only once."""
    folder = CACHE / f"{project}-{version}-{kind}"
    if folder.exists():
        return folder
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        form = "--no-binary" if kind == "sdist" else "--only-binary"
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", scratch]
        subprocess.run([*pip, form, project, f"{project}=={version}"], check=True)
        [archive] = Path(scratch).iterdir()
        content = Path(scratch) / "content"
        if kind == "sdist":
            shutil.unpack_archive(archive, content, filter="data")
            [content] = content.iterdir()
        else:
            shutil.unpack_archive(archive, content, "zip")
        content.rename(folder)
    return folder


@contextmanager
def working_copy(project, version):
    """Give a temporary copy of a release's sources and tests."""
    with tempfile.TemporaryDirectory() as scratch:
        yield shutil.copytree(download(project, version, "sdist"), Path(scratch) / project)


def code_folder(copy):
    """Return the folder from which a working copy's package is imported."""
    return copy / "src" if (copy / "src").is_dir() else copy


def run_pytest(copy, *arguments, timeout=600):
    """Return what pytest prints in a working copy. The caller's environment has no say."""
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-o", "addopts="]
    # Old suites turn warnings into errors, and a new pytest warns of more.
    command += ["-W", "ignore::pytest.PytestWarning", *arguments]
    variables = {
        "COLUMNS": "100",
        "LANG": "C.UTF-8",
        "PATH": os.defpath,
        "PYTHONHASHSEED": "0",
        "PYTHONPATH": str(code_folder(copy)),
    }
    done = subprocess.run(
        command, cwd=copy, env=variables, input=b"", capture_output=True, timeout=timeout
    )
    output = (done.stdout + done.stderr).decode(errors="replace")
    if (
        done.returncode not in (0, 1)
        or "richtrace itself failed" in output
        or "<withheld" in output
    ):
        sys.exit(f"pytest {' '.join(arguments)} went wrong in {copy.name}:\n{output[-4000:]}")
    return output


def report_lines(output):
    """Return the lines of the ERRORS and FAILURES sections of pytest's output."""
    lines, inside = [], False
    for line in output.splitlines():
        if line.startswith("=") and line.endswith("=") and (title := line.strip("= ")):
            inside = title in ("ERRORS", "FAILURES")
        elif inside:
            lines.append(line)
    return lines


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_head(*titles):
    print_row(*titles)
    print_row(*["---"] * len(titles))
