"""The tree of calls that `--trace-calls` adds to a report."""

from itertools import accumulate, zip_longest

from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Call, Trace
from pytest_richtrace.model.settings import STYLES
from pytest_richtrace.printable import counted
from pytest_richtrace.render import pieces
from pytest_richtrace.render.view import ACCENT, BOLD, ERROR, FAINT, View

_ARGUMENTS_WIDTH = 70
_OUTCOMES = {
    "returned": "-> {}",
    "yielded": "yielded {}",
    "raised": "raised {}",
    "running": "has not returned",
}


def call_lines(trace: Trace, view: View) -> list[str]:
    lines = [""] if trace.calls else []
    for tree in trace.calls:
        lines.append(view.paint(f"called {tree.source}:", ACCENT))
        for call, following in zip_longest(tree.calls, tree.calls[1:]):
            passed_on = (
                following and following.depth > call.depth and following.result == call.result
            )
            if call.outcome == "raised" and passed_on:
                call = call._replace(result=call.result.partition("(")[0])
            lines += _lines(call, trace.root, view)
    if trace.more_calls:
        lines.append(
            view.paint(f"\t ... at least {counted(trace.more_calls, 'more call')}...", FAINT)
        )
    return lines


def _lines(call: Call, root: str, view: View) -> list[str]:
    indent = "\t" + "  " * min(max(call.depth - 1, 0), limits.CALL_DEPTH)
    outcome = _OUTCOMES.get(call.outcome, "{}").format(call.result)
    outcome = view.paint(outcome, ERROR if call.outcome == "raised" else BOLD)
    if call.total > 1:
        outcome += view.paint(f", one of {call.total:,}{'+' * call.more_uncounted} calls", FAINT)
    lines = [f"{indent}{pieces.place(call.frame, root, view)} ({_arguments(call, view)}) {outcome}"]
    for line in call.frame.detail.source if call.frame.detail else ():
        lines.append(f"{indent}    {view.highlight([view.fit(line.before.strip())])[0]}")
    for caught in call.caught:
        times = f", {caught.total:,} times" if caught.total > 1 else ""
        what = view.paint(f"swallowed {caught.text}", ERROR)
        lines.append(f"{indent}    {what} from {pieces.place(caught.frame, root, view)}{times}")
    return lines


def _arguments(call: Call, view: View) -> str:
    room = _ARGUMENTS_WIDTH * (10 if view.libraries or STYLES[view.style].every_frame else 1)
    texts = [f"{value.expression}={value.text}" for value in call.arguments]
    if sum(map(len, texts)) > room:  # the empty ones are mostly defaults
        texts = [text for text in texts if not text.endswith(("=None", "=()", "={}"))]
    fitting = max(sum(size <= room for size in accumulate(map(len, texts))), 1)
    more = len(call.arguments) - len(texts[:fitting])
    return ", ".join(texts[:fitting] + [f"... {more} more"] * (more > 0))
