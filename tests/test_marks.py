import asyncio
import contextlib
import copy
import gc
import marshal
import pickle
import threading
import weakref

import pytest
from harness import caught

from pytest_richtrace import Backtrace, caller_locations, trace_mark


def marks_here():
    return [location.marks for location in caller_locations(1, 1)]


def test_marks_are_in_force_inside_their_block():
    with trace_mark("outer"):
        with trace_mark("inner"):
            both = caller_locations(0)
        assert marks_here() == [("outer",)]
    assert marks_here() == [()]
    assert both[0].marks == ("outer", "inner")
    assert both[1].marks == ()


def test_until_ends_at_the_marked_frame():
    def inner(marker):
        return caller_locations(0, until=marker)

    with trace_mark("here") as marker:
        labels = [location.base_label for location in inner(marker)]
    assert labels == ["inner", "test_until_ends_at_the_marked_frame"]
    with pytest.raises(ValueError, match="until"):
        inner(marker)


def test_marks_belong_to_their_thread():
    seen = []
    with trace_mark("main"):
        thread = threading.Thread(target=lambda: seen.extend(caller_locations(0)))
        thread.start()
        thread.join()
    assert seen
    assert not any(location.marks for location in seen)


def test_marks_belong_to_their_task():
    async def work(name, mine, other):
        with trace_mark(name):
            mine.set()
            await other.wait()
            return [mark for location in caller_locations(0) for mark in location.marks]

    async def main():
        first, second = asyncio.Event(), asyncio.Event()
        return await asyncio.gather(work("a", first, second), work("b", second, first))

    assert asyncio.run(main()) == [["a"], ["b"]]


def test_a_suspended_generator_keeps_its_mark_to_itself():
    def rows():
        with trace_mark("rows"):
            yield marks_here()
            yield marks_here()

    generator = rows()
    assert next(generator) == [("rows",)]
    assert marks_here() == [()]
    assert list(generator) == [[("rows",)]]


def test_wrappers_mark_the_frame_whose_with_it_is():
    @contextlib.contextmanager
    def importing(row):
        with trace_mark(f"row {row}"):
            yield

    def run():
        with contextlib.ExitStack() as stack, importing(3):
            stack.enter_context(trace_mark("file"))
            assert marks_here() == [("row 3", "file")]
            raise ValueError

    assert Backtrace.from_exception(caught(run))[0].marks == ("row 3", "file")


def test_each_failure_keeps_its_own_marks():
    errors = []
    for row in range(3):
        try:
            with trace_mark("import"), trace_mark(f"row {row}"):
                raise ValueError
        except ValueError as error:
            errors.append(error)
    found = [Backtrace.from_exception(error)[0].marks for error in errors]
    assert found == [("import", f"row {row}") for row in range(3)]
    assert "mark: row 1" in Backtrace.from_exception(errors[1]).format()


def test_a_mark_stays_with_its_own_exception():
    found = []
    for row in range(9):
        try:
            with trace_mark("first") if row == 0 else contextlib.nullcontext():
                raise ValueError
        except ValueError as error:
            error.args = ("changed",)
            found.append(Backtrace.from_exception(error)[0].marks)
    assert found == [("first",)] + [()] * 8


def test_an_exception_is_not_altered_or_kept():
    class Failure(Exception):
        pass

    def run():
        with trace_mark("text"):
            raise Failure("boom")

    error = caught(run)
    assert (vars(error), error.args, str(copy.copy(error))) == ({}, ("boom",), "boom")
    assert [location.base_label for location in Backtrace.from_exception(error)] == [
        "run",
        "caught",
    ]
    assert marshal.loads(marshal.dumps(vars(error))) == {}
    error.later = 1
    assert type(pickle.loads(pickle.dumps(vars(error)))) is dict
    assert vars(copy.deepcopy(error)) == {"later": 1}
    reference = weakref.ref(error)
    del error
    gc.collect()
    assert reference() is None


def test_an_exception_keeps_a_dict_that_it_shares():
    error, shared = ValueError(), {"code": 3}
    error.__dict__ = shared

    def run():
        with trace_mark("text"):
            raise error

    assert vars(caught(run)) is shared
    assert Backtrace.from_exception(error)[0].marks == ("text",)


def test_text_must_be_text():
    with pytest.raises(TypeError, match="text"):
        trace_mark(17)
