"""A trace in the shape that pytest and its plugins expect of `report.longrepr`."""

from typing import Any

from pytest_richtrace import internals
from pytest_richtrace.backtrace import Backtrace
from pytest_richtrace.fallback import describe_fault, fallback_report
from pytest_richtrace.format import format_trace, message_lines, trailing_lines
from pytest_richtrace.internals import (
    CollectErrorRepr,
    ExceptionChainRepr,
    ExceptionRepr,
    ReprEntry,
    ReprFileLocation,
    ReprTraceback,
)
from pytest_richtrace.model.records import Error, Trace, own_frames
from pytest_richtrace.once import once
from pytest_richtrace.render import View
from pytest_richtrace.reporting import edits
from pytest_richtrace.reporting.crash_line import crash_line, headline
from pytest_richtrace.reporting.replaced import hide_replaced

_BETWEEN = {
    "cause": "The above exception was the direct cause of the following exception:",
    "context": "During handling of the above exception, another exception occurred:",
}


class Output:
    """How this process prints reports. `message_only` is pytest's `--tb=line`."""

    def __init__(self, view: View, message_only: bool = False) -> None:
        self.view, self.message_only = view, message_only
        self._latest: tuple[Trace | None, View, str] = None, view, ""

    def __reduce__(self) -> tuple[Any, ...]:
        return Output, (self.view, self.message_only)  # without some other test's report

    def format(self, trace: Trace, view: View) -> str:
        latest = self._latest  # a shared fixture's failure is one trace for all its tests
        if latest[0] is not trace or latest[1] != view:
            latest = self._latest = trace, view, safely_formatted(trace, view)
        return latest[2]

    def view_for(self, writer: Any) -> View:
        encoding = internals.encoding_of(writer)
        encoding = None if encoding in ("utf-8", "UTF-8") else encoding
        if writer is None or not (writer.hasmarkup or encoding):
            return self.view
        theme = self.view.theme if writer.code_highlight else None
        return self.view._replace(
            colour=writer.hasmarkup,
            theme=theme,
            encoding=encoding,
            links=internals.is_terminal(writer),
        )


class ErrorTraceback(ReprTraceback):
    """One exception of a chain. Its entries are built only if someone asks for them."""

    def __init__(self, trace: Trace, output: Output) -> None:
        self._trace, self._output = trace, output
        self.extraline, self.style = None, "short"

    @once
    def _entries(self) -> edits.Entries:
        return edits.Entries(self._trace, self._output.view)

    @once
    def reprentries(self) -> list[ReprEntry]:  # type: ignore[override]
        try:
            return self._entries.entries
        except Exception:  # `safely_formatted` will say what failed
            lines = safely_formatted(self._trace, self._output.view).split("\n")
            return [ReprEntry(lines, None, None, None, "value")]

    @property
    def was_handled(self) -> bool:
        return "reprentries" in vars(self) or self.extraline is not None

    def read_back(self) -> tuple[Trace, list[tuple[str, str]]]:
        if not self.was_handled:
            return self._trace, []
        try:
            trace, changes = self._entries.read_back(self.reprentries)
        except Exception as fault:  # what was to be hidden is unknown, so withhold everything
            assert self._trace.exception
            bare = Error(self._trace.exception.type, "<withheld>")
            return Trace(self._trace.root, bare, fault=describe_fault(fault)), []
        if self.extraline and (error := trace.exception):
            trace = trace._replace(exception=error._replace(notes=(*error.notes, self.extraline)))
        return trace, changes

    def toterminal(self, tw: Any) -> None:
        # Reached when a plugin, such as pytest-check, has moved us into a chain of its own.
        tw.line(safely_formatted(hide_replaced(*self.read_back()), self._output.view_for(tw)))


class Failure(ExceptionChainRepr):
    """Prints its trace, obeying any edits to the fields that it has from pytest's class.

    Most runs read few of those fields, so each is built on first use.
    """

    def __init__(self, trace: Trace, output: Output, crash: ReprFileLocation | None = None) -> None:
        assert trace.exception
        self._trace, self._error, self._output = trace, trace.exception, output
        self._given_crash, self.sections = crash, []

    def __getstate__(self) -> dict[str, Any]:
        """Build the fields first, so that a shallow copy shares them."""
        fields = {name: getattr(self, name) for name in ("reprcrash", "reprtraceback", "chain")}
        return vars(self) | fields

    @once
    def _crash(self) -> tuple[ReprFileLocation, str]:
        crash = self._given_crash or crash_line(self._error)
        return crash, crash.message

    @once
    def _offered(self) -> dict[ErrorTraceback, tuple[ReprFileLocation, str]]:
        """The chain from the outermost exception, with each crash line and its first message."""
        trace, error = self._trace, self._error
        alone = trace._replace(exception=error._replace(causes=())) if error.causes else trace
        offered = {ErrorTraceback(alone, self._output): self._crash}
        for cause in error.causes:
            crash = crash_line(cause)
            offered[ErrorTraceback(Trace(trace.root, cause), self._output)] = crash, crash.message
        return offered

    @once
    def reprcrash(self) -> ReprFileLocation | None:  # type: ignore[override]
        return self._crash[0]

    @once
    def reprtraceback(self) -> ReprTraceback:  # type: ignore[override]
        return next(iter(self._offered))

    @once
    def chain(self) -> list[Any]:  # type: ignore[override]
        between = [None, *(_BETWEEN.get(cause.relation or "") for cause in self._error.causes)]
        links = zip(self._offered.items(), between, strict=True)
        return [(traceback, crash, text) for (traceback, (crash, _)), text in links][::-1]

    @property
    def backtrace(self) -> Backtrace:
        """The failure's frozen backtrace."""
        return Backtrace._from_trace(self.trace() or self._trace)

    def trace(self) -> Trace | None:
        """Return the trace with all edits applied; None if others' tracebacks were put in."""
        state = vars(self)
        crash = state.get("reprcrash")
        if not (
            "chain" in state
            or "reprtraceback" in state
            or (crash and crash.message != self._crash[1])
        ):
            return self._trace
        links = [(self.reprtraceback, self.reprcrash), *[link[:2] for link in self.chain[-2::-1]]]
        traces, changes = [], []
        for traceback, crash in links:
            if not isinstance(traceback, ErrorTraceback) or traceback not in self._offered:
                return None
            trace, edited = traceback.read_back()
            before, error = self._offered[traceback][1], trace.exception
            if crash and crash.message != before and error and traceback._trace.exception:
                edited.append((before, crash.message))
                if error.message == traceback._trace.exception.message:
                    trace = trace._replace(exception=edits.with_message(error, crash.message))
            traces.append(trace)
            changes += edited
        top, *causes = [trace.exception for trace in traces if trace.exception]
        return hide_replaced(
            traces[0]._replace(exception=top._replace(causes=tuple(causes))), changes
        )

    def text(self, trace: Trace, view: View) -> str:
        return self._output.format(trace, view)

    def toterminal(self, tw: Any) -> None:
        trace = self.trace()
        if trace is None:
            self.chain = [*self.chain[:-1], (self.reprtraceback, self.reprcrash, None)]
            super().toterminal(tw)
            return
        view = self._output.view_for(tw)
        if self._output.message_only and trace.exception:
            for line in view.fit(headline(trace.exception)).split("\n"):
                tw.line(f"E   {line}", bold=True, red=True)
        else:
            tw.line(self.text(trace, view))
        ExceptionRepr.toterminal(self, tw)

    def __str__(self) -> str:
        trace = self.trace()
        if trace is None:
            return super().__str__()
        sections = (
            f"{f' {name} '.center(80, sep[0])}\n{text}" for name, text, sep in self.sections
        )
        return "\n".join([self.text(trace, self._output.view), *sections])


class ImportFailure(CollectErrorRepr):
    """A test module that cannot be imported. Like pytest's, it adds no message to the summary."""

    def __init__(self, trace: Trace, output: Output) -> None:
        # Printed whole even under --tb=line, as pytest's is.
        self.failure = Failure(trace, Output(output.view))

    def __str__(self) -> str:
        return str(self.failure)

    longrepr = property(__str__)

    @property
    def backtrace(self) -> Backtrace:
        return self.failure.backtrace

    def toterminal(self, out: Any) -> None:
        self.failure.toterminal(out)


class MessageAlone(Failure):
    """What pytest makes of `pytest.fail(pytrace=False)`."""

    def text(self, trace: Trace, view: View) -> str:
        assert trace.exception
        lines = [*message_lines(trace.exception, view), *trace.exception.notes]
        return view.fit("\n".join(lines + trailing_lines(trace, view)))


def attach(longrepr: Any, trace: Trace) -> None:
    """Keep a trace beside one of pytest's own representations, for the JSON log."""
    longrepr.richtrace = trace, _all_text(longrepr)


def failure_of(longrepr: object) -> Failure | None:
    if isinstance(longrepr, ImportFailure):
        return longrepr.failure
    return longrepr if isinstance(longrepr, Failure) else None


def trace_of(longrepr: object) -> Trace | None:
    """Return the trace of a report's failure as others have left it, if it has one."""
    if failure := failure_of(longrepr):
        return failure.trace()
    chain = longrepr.chain if type(longrepr) is ExceptionChainRepr else ()
    if chain and isinstance(moved := chain[-1][0], ErrorTraceback):  # by pytest-check
        return hide_replaced(*moved.read_back())
    trace, text = getattr(longrepr, "richtrace", (None, ""))
    return trace and hide_replaced(trace, list(zip(text, _all_text(longrepr), strict=True)))


def _all_text(longrepr: Any) -> tuple[str, str]:
    return str(longrepr), getattr(getattr(longrepr, "reprcrash", None), "message", "")


def safely_formatted(trace: Trace, view: View) -> str:
    try:
        return format_trace(trace, view)
    except Exception as fault:
        assert trace.exception
        places = [
            (each.path, each.lineno, each.label) for each in own_frames(trace.exception.frames)
        ]
        return view.fit(fallback_report(headline(trace.exception), places, fault))
