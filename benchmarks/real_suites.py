"""Time three real projects' test suites, as released and broken on purpose.

    python benchmarks/real_suites.py [--rounds N]

Use Python 3.12 or later, with the plugin installed and no other plugin. It also needs pip, and what
the suites import: markupsafe, simplejson, trio and tzdata. Each time is the best of its rounds.
"""

import argparse
import re
import shutil
import sys
import time
from typing import NamedTuple

import releases

# A release, a file of it, and an edit that fails between 100 and 250 tests.
BREAKAGES = [
    ("click", "8.2.1", "click/utils.py", r'out += "\n"', r'out += "\n\n"'),
    ("jinja2", "3.1.6", "jinja2/parser.py", "nodes.For(target, iter,", "nodes.For(iter, target,"),
    ("marshmallow", "4.0.0", "marshmallow/fields.py", "ValidationError(msg)", "ValueError(msg)"),
]
# These tests of click's race with a child process, so their outcomes differ from run to run.
UNSTEADY = "tests/test_utils.py::test_echo_via_pager"
# In each table, the first run is the one that the others are measured against.
BROKEN = {"floor": (*releases.PYTEST, "-p", "floor"), **releases.REPORTS}
PASSING = {title: options for title, options in releases.REPORTS.items() if title != "verbose"}


class Run(NamedTuple):
    seconds: float
    lines: int
    outcomes: str  # one character for each test, in order, as pytest prints them


def run_suite(copy, options):
    started = time.perf_counter()
    output = releases.run_pytest(copy, "-q", "tests", "--deselect", UNSTEADY, *options)
    seconds = time.perf_counter() - started
    outcomes = "".join(re.findall(r"^([.sxXFE]+) +\[ *\d+%\]$", output, re.MULTILINE))
    return Run(seconds, len(output.splitlines()), outcomes)


def best_runs(copy, variants, rounds):
    """Return each variant's fastest run, and stop if any test's outcome depends on the variant."""
    expected = run_suite(copy, releases.PYTEST).outcomes  # this run also writes the bytecode
    runs = {title: [] for title in variants}
    for _ in range(rounds):
        for title, options in variants.items():
            run = run_suite(copy, options)
            if run.outcomes != expected:
                sys.exit(f"{copy.name}: the outcomes of the {title} run are not pytest's")
            runs[title].append(run)
    return [min(each) for each in runs.values()]


def timing(run, baseline):
    return f"{run.seconds:.2f} s ({run.seconds / baseline.seconds:.2f}x)"


def print_broken(rounds):
    releases.print_head("Broken suite", "Failures", *BROKEN)
    for project, version, file, right, wrong in BREAKAGES:
        with releases.working_copy(project, version) as copy:
            path = releases.code_folder(copy) / file
            path.write_text(path.read_text("utf-8").replace(right, wrong), "utf-8")
            shutil.copy(releases.HERE / "floor.py", copy)
            runs = best_runs(copy, BROKEN, rounds)
        cells = (f"{timing(run, runs[0])}, {run.lines:,} lines" for run in runs)
        releases.print_row(f"{project} {version}", runs[0].outcomes.count("F"), *cells)


def print_passing(rounds):
    releases.print_head("Passing suite", "Tests", *PASSING)
    for project, version, *_ in BREAKAGES:
        with releases.working_copy(project, version) as copy:
            runs = best_runs(copy, PASSING, rounds)
        if {"F", "E"} & set(runs[0].outcomes):
            sys.exit(f"{project} {version} fails here even as released")
        cells = (timing(run, runs[0]) for run in runs)
        releases.print_row(f"{project} {version}", len(runs[0].outcomes), *cells)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    print_broken(rounds)
    print()
    print_passing(rounds)


if __name__ == "__main__":
    main()
