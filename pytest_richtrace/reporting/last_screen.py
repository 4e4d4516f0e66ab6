"""What the end of a run says after pytest's short summary: the places, and what to run next."""

import re
import shlex
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import pytest

from pytest_richtrace import internals
from pytest_richtrace.masking import without_colour
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Error, Trace, is_failed_check, own_frames
from pytest_richtrace.model.settings import Options
from pytest_richtrace.printable import counted, one_line
from pytest_richtrace.pristine import real
from pytest_richtrace.render import BOLD, View, place
from pytest_richtrace.reporting.longrepr import trace_of


class _Failed(NamedTuple):
    nodeid: str
    trace: Trace | None
    where: str
    what: str


def last_screen(
    terminal: Any, options: Options, view: View, shown_id: Callable[[str], str]
) -> list[str]:
    reports = [
        report
        for outcome in ("error", "failed")
        for report in terminal.stats.get(outcome, ())
        if hasattr(report, "nodeid")
    ]
    reports.sort(key=lambda report: getattr(report, "item_index", -1))  # pytest-xdist shuffles them
    failures = [_failed(report, view) for report in reports]
    command = partial(_command, terminal.config, shown_id)
    places: dict[tuple[str, str], list[_Failed]] = {}
    for failure in failures:
        places.setdefault((failure.where, failure.what.rpartition(" (")[2]), []).append(failure)
    groups = sorted(places.values(), key=len, reverse=True)
    lines = []
    if len({failure.nodeid for failure in failures}) > 1:
        lines = _table(groups, view, internals.writer_of(terminal))
        lines.append(
            f"one of each: {command([group[0].nodeid for group in groups[: limits.PLACES]])}"
        )
    traces = [
        (failure.nodeid, failure.trace.exception)
        for failure in failures
        if failure.trace and failure.trace.exception and not failure.trace.related
    ]
    if not options.calls and real.version >= (3, 12):
        returned = [nodeid for nodeid, error in traces if _failed_in_the_test(error)]
        lines += [
            f"to see the calls that led there: {command([nodeid], '--trace-calls')}"
            for nodeid in returned[:1]
        ]
    if any(
        failure.trace and failure.trace.exception and _compares_a_mask(failure.trace.exception)
        for failure in failures
    ):
        lines.append("a failed comparison has masked values; --trace-secrets=show shows them")
    return list(map(view.fit, lines))


def _failed(report: Any, view: View) -> _Failed:
    trace = trace_of(report.longrepr)
    if not (trace and trace.exception):
        crash = getattr(report.longrepr, "reprcrash", None)
        text = (
            getattr(report.longrepr, "errorstring", None)
            or getattr(crash, "message", None)
            or str(report.longrepr)
        )
        first = one_line(without_colour(str(text)).strip().partition("\n")[0])
        return _Failed(report.nodeid, None, one_line(report.nodeid.partition("::")[0]), first)
    behind = _behind(trace, trace.exception)
    error = behind or trace.exception
    frames = [frame for frame in own_frames(error.frames) if frame.kind != "native"]
    frame = next((frame for frame in frames if frame.origin == "project"), next(iter(frames), None))
    where = place(frame, trace.root, view._replace(links=False)) if frame else ""
    return _Failed(
        report.nodeid,
        trace,
        where,
        f"{error.message.partition(chr(10))[0]} ({error.type})".lstrip()
        + ", then a failed check" * (bool(behind) and is_failed_check(trace.exception)),
    )


def _behind(trace: Trace, error: Error) -> Error | None:
    """An `assert` on a status says less of the place than the project's error before it."""
    for related in trace.related:
        in_project = any(each.origin == "project" for each in own_frames(related.exception.frames))
        is_likely = is_failed_check(error) and related.kind != "noted" and in_project
        if is_likely or related.kind == "process":
            return related.exception
    return None


def _table(groups: list[list[_Failed]], view: View, writer: Any) -> list[str]:
    total = sum(map(len, groups))
    lines = [view.paint(f"{counted(total, 'failure')} at {counted(len(groups), 'place')}", BOLD)]
    for group in groups[: limits.PLACES]:
        what, times = Counter(failure.what for failure in group).most_common(1)[0]
        start = (
            f" {len(group):{len(f'{total:,}')},}  {group[0].where}{': ' if group[0].where else ''}"
        )
        message, bracket, kind = (
            what.rpartition(" (") if group[0].trace and " (" in what else (what, "", "")
        )
        message += "" if times == len(group) else ", ..."
        room = max(getattr(writer, "fullwidth", 80) - len(start + bracket + kind), 50)
        lines.append(
            start
            + (message if len(message) <= room else f"{message[: room - 3]}...")
            + bracket
            + kind
        )
    if rest := groups[limits.PLACES :]:
        lines.append(f" ... and {sum(map(len, rest)):,} at {counted(len(rest), 'more place')}")
    return lines


def _command(
    config: pytest.Config, shown_id: Callable[[str], str], nodeids: list[str], *options: str
) -> str:
    words = []
    for nodeid in nodeids:
        file, mark, test = nodeid.partition("::")
        path, start = config.rootpath / file, config.invocation_params.dir
        file = (path.relative_to(start) if path.is_relative_to(start) else path).as_posix()
        function, _, parameters = test.partition("[")
        word, name = file + mark + test, file + mark + function
        # Then all of the test's cases are run, which is better than none.
        if (
            shown_id(word) != word
            or "::" in parameters
            or not _can_be_quoted(word)
            or len(parameters) > 200
        ):
            word = name
        if word and _can_be_quoted(word):
            word = f"./{word}" if word[0] in "-@" else word
            words.append(f'"{word}"' if real.sep == "\\" else shlex.quote(word))
    return " ".join(["pytest", *options, *dict.fromkeys(words)])


def _can_be_quoted(word: str) -> bool:
    """No quoting of these holds in both of Windows' shells."""
    return word.isprintable() and not (real.sep == "\\" and re.search('["%$`!]', word))


def _failed_in_the_test(error: Error) -> bool:
    frames = [frame for frame in own_frames(error.frames) if frame.origin == "project"]
    tests = {frame.path for frame in frames if frame.kind == "test"}
    in_tests = all(frame.path in tests or frame.event == "assert" for frame in frames)
    return is_failed_check(error) and bool(tests) and in_tests


def _compares_a_mask(error: Error) -> bool:
    return error.type == "AssertionError" and bool(
        re.search(r"<(part of (a )?)?secret", error.message)
    )
