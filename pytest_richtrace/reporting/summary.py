"""Print failures that have one cause once, in pytest's FAILURES and ERRORS sections."""

import copy
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from pytest_richtrace import internals, repeats
from pytest_richtrace.fallback import describe_fault
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Trace
from pytest_richtrace.printable import counted
from pytest_richtrace.render import View
from pytest_richtrace.reporting.longrepr import MessageAlone, Output, failure_of, safely_formatted

_SECTIONS = {"summary_failures": "failed", "summary_errors": "error"}


@contextmanager
def summarising(reporter: Any, output: Output, *, fold: bool) -> Iterator[None]:
    """Have the terminal reporter's two sections, and nothing else, see the folded reports."""
    state = vars(reporter)
    before = {name: state[name] for name in _SECTIONS if name in state}
    for name, outcome in _SECTIONS.items():
        if hasattr(reporter, name):
            state[name] = partial(_print, reporter, getattr(reporter, name), outcome, output, fold)
    try:
        with internals.fixed_width(internals.writer_of(reporter)):
            yield
    finally:
        for name in _SECTIONS:
            state.pop(name, None)
        state.update(before)


def _print(
    reporter: Any, section: Callable[[], None], outcome: str, output: Output, fold: bool
) -> None:
    stats = reporter.stats
    if not stats.get(outcome):
        section()
        return
    saved = {key: stats[key] for key in (outcome, "") if key in stats}
    # pytest goes through all of these for each failure, looking for output from its teardown.
    teardowns = [
        report for report in stats.get("", ()) if report.when == "teardown" and report.sections
    ]
    # pytest-xdist delivers in order of completion.
    reports = sorted(stats[outcome], key=lambda report: getattr(report, "item_index", -1))
    if fold:
        shown, view = (
            reporter.config.option.showcapture,
            output.view_for(internals.writer_of(reporter)),
        )
        try:
            reports = _folded(reports, teardowns if outcome == "failed" else [], view, shown)
        except Exception as fault:
            reporter.write_line(describe_fault(fault))
    stats.update({key: reports if key else teardowns for key in saved})
    try:
        section()
    finally:
        stats.update(saved)


def _folded(reports: list[Any], teardowns: list[Any], view: View, shown_capture: str) -> list[Any]:
    groups: dict[Hashable, list[tuple[Any, Any]]] = {}
    for report in reports:
        failure = failure_of(report.longrepr)
        trace = failure.trace() if failure and not internals.was_shown_in_pdb(report) else None
        cause = trace and not isinstance(failure, MessageAlone) and repeats.fold_key(trace)
        groups.setdefault((report.when, cause) if cause else id(report), []).append((report, trace))
    late = {report.nodeid: report.sections for report in teardowns}
    return [
        _stand_in(group, late, view, shown_capture) if len(group) > 1 else group[0][0]
        for group in groups.values()
    ]


def _stand_in(
    group: list[tuple[Any, Trace]], late: dict[str, Any], view: View, shown_capture: str
) -> Any:
    """Return a copy of one report that also tells of the others in its group."""
    shown = repeats.typical([trace for _, trace in group])
    captured: dict[tuple[str, str], list[str]] = {}
    added: dict[tuple[str, str], list[str]] = {}
    tests = [(_name(report), trace) for report, trace in group]
    _, names = repeats.shortened([name for name, _ in tests])
    # The output of the test whose report is shown comes first.
    for index in sorted(range(len(group)), key=lambda index: index != shown):
        report, name = group[index][0], names[index]
        sections = list(report.sections)
        if index != shown:  # pytest adds these itself for the report that it prints
            sections += [each for each in late.get(report.nodeid, ()) if "teardown" in each[0]]
        for title, text in sections:
            if shown_capture == "all" or shown_capture in title:
                captured.setdefault((title, text), []).append(name)
        for title, text, _ in getattr(report.longrepr, "sections", ()):
            added.setdefault((title, text), []).append(name)

    stand_in = copy.copy(group[shown][0])
    stand_in.sections = _labelled(captured, len(group))
    others = view.fit("\n".join(repeats.repeat_lines(tests, shown, view)))
    text = f"{safely_formatted(group[shown][1], view)}\n{others}"
    stand_in.longrepr = _Printed(text, _labelled(added, len(group)))
    return stand_in


def _name(report: Any) -> str:
    return f"{report.nodeid} {internals.subtest_description(report)}".rstrip()


def _labelled(sections: dict[tuple[str, str], list[str]], total: int) -> list[tuple[str, str]]:
    """Return the first few texts under each title, each with its tests, and count the rest."""
    by_title: dict[str, list[tuple[str, list[str]]]] = {}
    for (title, text), names in sections.items():
        by_title.setdefault(title, []).append((text, names))
    found = []
    for title, texts in by_title.items():
        for text, names in texts[: limits.FOLDED_SECTIONS]:
            found.append(
                (title if len(names) == total else f"{title} of {repeats.first_names(names)}", text)
            )
        if rest := sum(len(names) for _, names in texts[limits.FOLDED_SECTIONS :]):
            found.append(
                (f"{title} of {counted(rest, 'more test')}", "(--trace-repeats=show prints it)")
            )
    return found


class _Printed:
    def __init__(self, text: str, sections: list[tuple[str, str]]) -> None:
        self._text, self._sections = text, sections

    def toterminal(self, tw: Any) -> None:
        tw.line(self._text)
        for title, text in self._sections:
            tw.sep("-", title)
            tw.line(text)
