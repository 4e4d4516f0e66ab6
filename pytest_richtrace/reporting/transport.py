"""Carry a trace through pytest's report serialisation, as pytest-xdist and pytest-reportlog use it.

The trace rides in one extra field. A reader without the plugin ignores it and prints the entries.
"""

import re
from collections.abc import Generator
from typing import Any

from pytest_richtrace.internals import ExceptionChainRepr, ReprFileLocation, ReprTraceback
from pytest_richtrace.render import from_json, to_json
from pytest_richtrace.reporting.longrepr import (
    Failure,
    ImportFailure,
    MessageAlone,
    Output,
    attach,
    failure_of,
    trace_of,
)


def pack(report: Any, *, to_controller: bool) -> Generator[None, Any, Any]:
    """Wrap the hook that turns a report into data, and add the report's trace."""
    longrepr = report.longrepr
    trace = trace_of(longrepr)
    if to_controller and trace and type(longrepr) is Failure:
        # A worker's controller has the plugin, and entries are slow to build and to serialise.
        report.longrepr = ExceptionChainRepr(
            [(ReprTraceback([], None, "short"), longrepr.reprcrash, None)]
        )
        report.longrepr.sections = longrepr.sections
    try:
        data = yield
    finally:
        report.longrepr = longrepr
    if data is None:
        return None
    if trace:
        form = type(longrepr).__name__ if failure_of(longrepr) else "attached"
        data["richtrace"] = {"form": form, "trace": to_json(trace)}
    for name in ("longrepr", "sections") if to_controller else ():
        data[name] = _encodable(data.get(name))
    return data


def unpack(data: dict[str, Any], output: Output) -> Generator[None, Any, Any]:
    """Wrap the hook that turns `data` into a report, and give the report its trace back."""
    packed, arrived = data.pop("richtrace"), data["longrepr"]
    try:
        trace = from_json(packed["trace"])
    except ValueError:  # from a newer release; the entries are still good
        return (yield)
    if packed["form"] == "attached":
        report = yield
        if hasattr(report.longrepr, "toterminal"):
            attach(report.longrepr, trace)
        return report

    data["longrepr"] = None  # rebuilding pytest's entries would be wasted work
    report = yield
    if packed["form"] == ImportFailure.__name__:
        report.longrepr = ImportFailure(trace, output)
    else:
        crash = arrived["reprcrash"] and ReprFileLocation(**arrived["reprcrash"])
        form = MessageAlone if packed["form"] == MessageAlone.__name__ else Failure
        report.longrepr = form(trace, output, crash)
        report.longrepr.sections += map(tuple, arrived["sections"])
    return report


def _encodable(data: Any) -> Any:
    """Escape lone surrogates, one of which would end a pytest-xdist run."""
    if type(data) is str and not data.isascii():
        return re.sub("[\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], data)
    if type(data) is dict:
        return {key: _encodable(value) for key, value in data.items()}
    return type(data)(map(_encodable, data)) if type(data) in (list, tuple) else data
