"""Time single calls of the API beside the standard library's. Prints Markdown rows."""

import json
import sys
import threading
import timeit
import traceback

from pytest_richtrace import Backtrace, caller, caller_locations, trace_mark
from pytest_richtrace.capture import Recorder, record_threads
from pytest_richtrace.format import format_trace
from pytest_richtrace.model.settings import RUBY, RunningTest, Settings
from pytest_richtrace.render import View


def microseconds(*calls):
    """Return the best time of each call, taking turns so that they share the machine's moods."""
    timers = [timeit.Timer(call) for call in calls]
    numbers = [max(timer.autorange()[0] // 20, 1) for timer in timers]
    rounds = [[t.timeit(n) / n for t, n in zip(timers, numbers, strict=True)] for _ in range(25)]
    return [min(times) * 1e6 for times in zip(*rounds, strict=True)]


def compare(what, ours, other_name, other):
    mine, theirs = microseconds(ours, other)
    print(f"| {what} | {mine:,.1f} us | {other_name}: {theirs:,.1f} us | {theirs / mine:.1f}x |")


def alone(what, ours):
    print(f"| {what} | {microseconds(ours)[0]:,.1f} us | | |")


def at_depth(depth, action):
    """Run the action so that the timed call has `depth` frames in all."""
    if len(traceback.extract_stack()) + 6 >= depth:
        return action()
    return at_depth(depth, action)


def twenty_frames():
    import layer0

    try:
        layer0.step({"price": 3, "sku": "a1"}, 0)
    except ZeroDivisionError as error:
        return error


def with_locals(error):
    return list(traceback.TracebackException.from_exception(error, capture_locals=True).format())


def marked():
    with trace_mark("row"):
        pass


def main():
    sys.path.insert(0, sys.argv[1])
    error = twenty_frames()
    compare(
        "20-frame exception, ruby style",
        lambda: Backtrace.from_exception(error).format("ruby"),
        "`format_exception`",
        lambda: traceback.format_exception(error),
    )
    compare(
        "20-frame exception, verbose style",
        lambda: Backtrace.from_exception(error).format("verbose"),
        "`traceback` with locals",
        lambda: with_locals(error),
    )
    for row in [
        (
            "`caller_locations()`, 50 frames",
            caller_locations,
            "`extract_stack`",
            traceback.extract_stack,
        ),
        ("`caller()`, 50 frames", caller, "`format_stack`", traceback.format_stack),
    ]:
        at_depth(50, lambda row=row: compare(*row))
    for depth in (20, 500):
        what = f"`caller_locations(1, 1)`, {depth} frames"
        at_depth(depth, lambda what=what: alone(what, lambda: caller_locations(1, 1)))

    text = Backtrace.from_exception(error).to_json()
    alone("`freeze()`, 20 frames", lambda: Backtrace.from_exception(error).freeze())
    alone("The same, then `to_json()`", lambda: Backtrace.from_exception(error).to_json())
    compare(
        "`from_json()` of that",
        lambda: Backtrace.from_json(text),
        "`json.loads`",
        lambda: json.loads(text),
    )
    alone("Entering and leaving `trace_mark`", marked)

    stop = threading.Event()
    threads = [threading.Thread(target=stop.wait) for _ in range(50)]
    for thread in threads:
        thread.start()
    alone("`from_thread(...).format()`", lambda: Backtrace.from_thread(threads[0]).format())
    alone("A `--trace-hang` dump of 50 threads", dump_of_all_threads)
    stop.set()


def dump_of_all_threads():
    recorder = Recorder(Settings(), RunningTest(), RUBY, natives=True)
    return format_trace(
        recorder.finish(record_threads(recorder, threading.get_ident(), {})), View()
    )


if __name__ == "__main__":
    main()
