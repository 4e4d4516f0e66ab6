"""Print the tables of docs/performance.md.

    python benchmarks/run.py [--rounds N] [SECTION ...]

Whole pytest runs take turns in two fresh environments, one with the plugin installed from a wheel
and one without it. Each figure is the best of its rounds.
"""

import argparse
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

import suites

HERE = Path(__file__).resolve().parent
SHOW = ("--trace-repeats=show",)
VERBOSE = ("--trace-style=verbose", *SHOW)
FLOOR = ("-p", "floor")


class Bench:
    def __init__(self, folder, rounds, with_pytest):
        self.folder, self.rounds, self.with_pytest = folder, rounds, with_pytest
        self.ours = self._environment("with", str(HERE.parent))
        self.theirs = self._environment("without")

    def _environment(self, name, *packages):
        folder = HERE.parent / ".venv-benchmark" / f"{name}-{platform.python_version()}"
        if not folder.exists():
            venv.create(folder, with_pip=True)
        python = str(folder / "bin" / "python")
        subprocess.run(
            [python, "-m", "pip", "install", "-q", "pytest-xdist", *packages], check=True
        )
        return python

    def project(self, files):
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        for name, text in {**files, "pytest.ini": "[pytest]\n"}.items():
            (folder / name).write_text(text)
        shutil.copy(HERE / "floor.py", folder)
        return folder

    def run(self, python, folder, arguments, variables=()):
        """Return the seconds and the peak megabytes of one run."""
        environment = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "CI"))}
        serial = () if "-n" in arguments else ("-p", "no:xdist", "-p", "no:xdist.looponfail")
        command = [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *serial, *arguments]
        with (folder / "output.txt").open("wb") as output:
            started = time.perf_counter()
            process = subprocess.Popen(
                command, cwd=folder, env=environment | dict(variables), stdout=output
            )
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if (
            process.returncode not in (0, 1)
            or b"richtrace itself" in (folder / "output.txt").read_bytes()
        ):
            sys.exit(f"{command} went wrong:\n{(folder / 'output.txt').read_text()[-2000:]}")
        return seconds, usage.ru_maxrss / 1024

    def best(self, folder, runs, rounds=None):
        """Return the best (seconds, megabytes) of each run, after one that writes bytecode."""
        self.run(self.theirs, folder, FLOOR)
        results = [
            [self.run(run[0], folder, *run[1:]) for run in runs]
            for _ in range(rounds or self.rounds)
        ]
        return [min(column) for column in zip(*results, strict=True)]

    def ratios(self, folder, extra=(), ours=(SHOW, VERBOSE)):
        runs = [(self.theirs, (*FLOOR, *extra)), *((self.ours, (*own, *extra)) for own in ours)]
        floor, *others = (seconds for seconds, _ in self.best(folder, runs))
        return floor, [seconds / floor for seconds in others]


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def times(ratios):
    return [f"{ratio:.2f}x" for ratio in ratios]


def failing(bench):
    stock = ("pytest", "`--tb=native`") if bench.with_pytest else ()
    header("Suite", "Floor", "ruby", "verbose", *stock)
    _failing(bench, distinct=False, with_pytest=bench.with_pytest)


def distinct(bench):
    header("Suite, a function for each test", "Floor", "ruby", "verbose")
    _failing(bench, distinct=True, with_pytest=False)


def _failing(bench, *, distinct, with_pytest):
    table = []
    for name, suite in suites.MAIN.items():
        folder = bench.project(suite(distinct=distinct))
        floor, ratios = bench.ratios(folder)
        if with_pytest:
            stock = bench.best(folder, [(bench.theirs, ()), (bench.theirs, ("--tb=native",))], 1)
            ratios += [seconds / floor for seconds, _ in stock]
        table.append(ratios)
        row(name, f"{floor:.2f} s", *times(ratios))
    row("**Geometric mean**", "", *times(map(statistics.geometric_mean, zip(*table, strict=True))))


def features(bench):
    header("Run", "Floor", "ruby", "verbose")
    folder = bench.project(suites.deep(300))
    for name, extra, own in [
        ("300 failures, 20 frames", (), SHOW),
        ("folded (the default)", (), ()),
        ("`--color=yes`", ("--color=yes",), SHOW),
        ("`--junitxml`", ("--junitxml=out.xml",), SHOW),
        ("`--trace-json`", (), (*SHOW, "--trace-json=out.jsonl")),
        ("`-n 2`", ("-n", "2"), SHOW),
    ]:
        floor, ratios = bench.ratios(folder, extra, (own, (*own, "--trace-style=verbose")))
        row(name, f"{floor:.2f} s", *times(ratios))
    floor, ratios = bench.ratios(bench.project(suites.all_different()))
    row("300 failures, all at different places", f"{floor:.2f} s", *times(ratios))


def passing(bench):
    header("Run", "Without the plugin", "With it")
    one = suites.passing(1)
    frozen = {"PYTHONDONTWRITEBYTECODE": "1"}
    empty = frozen | {"PYTHONPYCACHEPREFIX": str(bench.folder / "nowhere")}
    for name, files, variables, own in [
        ("1,000 passing tests", suites.passing(), {}, ()),
        ("the same with `--trace-hang=60`", suites.passing(), {}, ("--trace-hang=60",)),
        ("1,000 that each print and log 20 lines", suites.talkative(), {}, ()),
        ("One test", one, {}, ()),
        ("One test, only the installer's bytecode", one, frozen, ()),
        ("One test, no bytecode at all", one, empty, ()),
    ]:
        if variables is frozen:
            for cached in Path(bench.ours).parents[1].rglob("*-pytest-*.pyc"):
                cached.unlink()
        runs = [(bench.theirs, (), variables), (bench.ours, own, variables)]
        (without, _), (ours, _) = bench.best(bench.project(files), runs, bench.rounds * 3)
        row(name, f"{without:.3f} s", f"{ours / without:.3f}x")


def growth(bench):
    header("Run", "Floor", "ruby", "verbose", "Extra memory, ruby", "verbose")
    for name, files in [
        ("1,000 failures", suites.many(1_000)),
        ("10,000 failures", suites.many(10_000)),
        ("300 failures in a 5,000-line file", suites.one_big_file(5_000)),
        ("300 failures in a 50,000-line file", suites.one_big_file(50_000)),
    ]:
        # Without teardown reports to scan, the floor too is linear in failures.
        runs = [(bench.theirs, (*FLOOR, "--tb=no")), (bench.ours, SHOW), (bench.ours, VERBOSE)]
        (floor, memory), *ours = bench.best(bench.project(files), runs, min(bench.rounds, 3))
        extra = [f"{seconds - floor:+.2f} s" for seconds, _ in ours]
        row(name, f"{floor:.2f} s", *extra, *(f"{peak - memory:.0f} MB" for _, peak in ours))


def calls(bench):
    header("Call", "Ours", "Beside it", "We are faster by")
    subprocess.run([bench.ours, HERE / "calls.py", bench.project(suites.deep())], check=True)


SECTIONS = {
    section.__name__: section for section in (failing, distinct, features, passing, growth, calls)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--skip-pytest", action="store_true", help="leave out pytest's slow runs")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), arguments.rounds, not arguments.skip_pytest)
        print(f"CPython {platform.python_version()}, {os.cpu_count()} cores", flush=True)
        subprocess.run([bench.ours, "-m", "pytest", "--version"], check=True)
        for name in arguments.sections or SECTIONS:
            SECTIONS[name](bench)


if __name__ == "__main__":
    main()
