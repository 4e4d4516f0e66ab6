"""`caller_locations`, `caller` and `each_caller_location`."""

import _thread
import queue
import sys

import pytest

from pytest_richtrace import Backtrace, Location, caller, caller_locations, each_caller_location


def on_six_frames(function, *arguments):
    """Call the function on a stack of exactly six frames, `a` (innermost) to `f`."""
    results = queue.SimpleQueue()

    def a():
        try:
            results.put(function(*arguments))
        except Exception as error:
            results.put(error)

    def b():
        a()

    def c():
        b()

    def d():
        c()

    def e():
        d()

    def f():
        e()

    _thread.start_new_thread(f, ())
    return results.get(timeout=30)


TABLE = [
    ((), "bcdef"),
    ((1,), "bcdef"),
    ((1, None), "bcdef"),
    ((0,), "abcdef"),
    ((0, 99), "abcdef"),
    ((1, 2), "bc"),
    ((6,), ""),
    ((6, 1), ""),
    ((0, 0), ""),
    ((9, 0), ""),
    ((7,), None),
    ((7, 1), None),
    ((slice(1, 3),), "bc"),
    ((range(1, 3),), "bc"),
    ((slice(2, None),), "cdef"),
    ((slice(0, -1),), "abcde"),
    ((slice(-2, None),), "ef"),
    ((slice(6, None),), ""),
    ((slice(3, 2),), ""),
    ((slice(7, None),), None),
    ((slice(-9, None),), None),
]


@pytest.mark.parametrize(("arguments", "expected"), TABLE, ids=str)
def test_argument_table(arguments, expected):
    locations = on_six_frames(caller_locations, *arguments)
    strings = on_six_frames(caller, *arguments)
    if expected is None:
        assert locations is None
        assert strings is None
    else:
        assert isinstance(locations, Backtrace)
        assert "".join(location.base_label for location in locations) == expected
        assert strings == [str(location) for location in locations]


@pytest.mark.parametrize("function", [caller, caller_locations])
@pytest.mark.parametrize(
    ("keywords", "kind", "name"),
    [
        ({"start": -1}, ValueError, "start"),
        ({"start": 0, "length": -1}, ValueError, "length"),
        ({"start": "1"}, TypeError, "start"),
        ({"start": True}, TypeError, "start"),
        ({"length": 1.5}, TypeError, "length"),
        ({"start": slice(0, 4, 2)}, ValueError, "start"),
        ({"start": slice("a", None)}, TypeError, "start"),
        ({"start": slice(0, 2), "length": 1}, TypeError, "length"),
        ({"until": "text"}, TypeError, "until"),
    ],
)
def test_a_wrong_argument_is_named(function, keywords, kind, name):
    with pytest.raises(kind, match=name):
        function(**keywords)


@pytest.mark.parametrize(
    ("call", "kind", "name"),
    [
        (lambda: each_caller_location(-1), ValueError, "start"),
        (lambda: Backtrace.from_exception(ValueError), TypeError, "error"),
        (lambda: Backtrace.from_thread(1), TypeError, "thread"),
        (lambda: Backtrace.from_task(None), TypeError, "task"),
        (lambda: Backtrace.from_json(None), TypeError, "text"),
        (lambda: caller_locations().format("long"), ValueError, "style"),
        (lambda: caller_locations()["0"], TypeError, "index"),
    ],
)
def test_other_wrong_arguments_are_named(call, kind, name):
    with pytest.raises(kind, match=name):
        call()


def test_the_fixture_is_the_function(caller_locations):
    assert caller_locations is globals()["caller_locations"]
    here = caller_locations(0)[0]
    assert (here.label, here.kind) == ("test_the_fixture_is_the_function", "test")


def test_a_backtrace_is_an_immutable_sequence():
    backtrace = caller_locations(0)
    assert isinstance(backtrace[0], Location)
    assert isinstance(backtrace[1:3], Backtrace)
    assert list(backtrace[1:3]) == list(backtrace)[1:3]
    assert backtrace[-1] is list(backtrace)[-1]
    with pytest.raises(TypeError):
        backtrace[0] = None
    with pytest.raises(AttributeError):
        backtrace[0].lineno = 1


def test_the_line_is_the_one_at_capture():
    backtrace, line = caller_locations(0), sys._getframe().f_lineno
    assert backtrace[0].lineno == line
    assert str(backtrace[0]) == f"{__file__}:{line}:in 'test_the_line_is_the_one_at_capture'"


def test_each_location_matches_the_whole_stack_and_walks_lazily():
    assert list(each_caller_location()) == list(caller_locations())
    walker, line = each_caller_location(0), sys._getframe().f_lineno
    assert next(walker).lineno == line
    assert walker.gi_frame.f_locals["frame"] is sys._getframe()
