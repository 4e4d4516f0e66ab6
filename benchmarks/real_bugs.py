"""Measure how often a report points to the function in which a real project fixed a bug.

    python benchmarks/real_bugs.py                       the table
    python benchmarks/real_bugs.py BUG [PYTEST OPTIONS]  one bug's report, then its fix

Each row of real_bugs.tsv is a function to replace with its text from an earlier release, and a test
that then fails. Use Python 3.12 or later, with pip and the plugin installed and no other plugin.
"""

import ast
import csv
import difflib
import re
import statistics
import sys
from contextlib import contextmanager

import releases


def read_bugs():
    with (releases.HERE / "real_bugs.tsv").open(encoding="utf-8") as file:
        return {row["id"]: row for row in csv.DictReader(file, delimiter="\t")}


def find_function(lines, dotted_name):
    """Return the slice of a module's lines that defines a function, without its decorators."""
    node = ast.parse("".join(lines))
    for name in dotted_name.split("."):
        # The last of that name, since overloads come before the implementation.
        *_, node = (child for child in node.body if getattr(child, "name", None) == name)
    return slice(node.lineno - 1, node.end_lineno)


def read_lines(path):
    with path.open(encoding="utf-8") as file:
        return file.readlines()


@contextmanager
def planted(bug):
    """Give a working copy with the bug in it, the faulty function's line numbers, and the fix."""
    earlier = read_lines(releases.download(bug["project"], bug["earlier"], "wheel") / bug["file"])
    faulty = earlier[find_function(earlier, bug["function"])]
    with releases.working_copy(bug["project"], bug["later"]) as copy:
        path = releases.code_folder(copy) / bug["file"]
        lines = read_lines(path)
        place = find_function(lines, bug["function"])
        fix = "".join(difflib.unified_diff(faulty, lines[place], bug["earlier"], bug["later"]))
        lines[place] = faulty
        path.write_text("".join(lines), encoding="utf-8")
        yield copy, range(place.start + 1, place.start + 1 + len(faulty)), fix


def report_of(bug, copy, options):
    lines = releases.report_lines(releases.run_pytest(copy, bug["test"], *options))
    if not lines:
        sys.exit(f"{bug['id']}: {bug['test']} did not fail")
    return "\n".join(lines)


def locates(report, bug, line_numbers):
    """Tell whether the report has a `file:line` inside the faulty function."""
    mentioned = re.findall(rf"\b{re.escape(bug['file'])}:(\d+)", report)
    return any(int(number) in line_numbers for number in mentioned)


def names(report, bug):
    """Tell whether the function is called, defined or a frame's label in the report."""
    # A constructor is called by the name of its class.
    name = re.sub(r"\.__(init|new)__$", "", bug["function"]).split(".")[-1]
    return bool(re.search(rf"\b{name}\(|:in '([\w.]+\.)?{name}'", report))


def print_table(bugs):
    scores = {title: [] for title in releases.REPORTS}
    for bug in bugs:
        with planted(bug) as (copy, line_numbers, _):
            for title, options in releases.REPORTS.items():
                report = report_of(bug, copy, options)
                located = locates(report, bug, line_numbers)
                named = located or names(report, bug)
                scores[title].append((named, located, len(report.splitlines())))
    releases.print_head("Report", "Bugs", "Names the function", "Locates it", "Median lines")
    for title, rows in scores.items():
        named, located, lengths = zip(*rows, strict=True)
        median = f"{statistics.median(lengths):g}"
        releases.print_row(title, len(rows), sum(named), sum(located), median)


def print_report(bug, options):
    with planted(bug) as (copy, _, fix):
        print(report_of(bug, copy, options))
        print(f"\nThe fix, in {bug['function']} of {bug['file']}:\n{fix}")


def main(wanted=None, *options):
    bugs = read_bugs()
    if wanted is None:
        print_table(bugs.values())
    elif wanted in bugs:
        print_report(bugs[wanted], options)
    else:
        sys.exit(f"{__doc__}\nThe bugs: {', '.join(bugs)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
