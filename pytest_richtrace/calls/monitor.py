"""Watch the project's functions through `sys.monitoring`, and fill the running test's tree.

The callbacks run inside the user's code. So they raise nothing, and keep no object or frame.
"""

import _thread
import sys
import threading
from collections import Counter
from collections.abc import Callable
from inspect import CO_GENERATOR, CO_OPTIMIZED
from types import CodeType, FrameType
from typing import Any

from pytest_richtrace.calls.choice import choose_calls
from pytest_richtrace.calls.raises import ValuesAtRaise
from pytest_richtrace.calls.tree import Budget, Described, Group, Node, Swallowed
from pytest_richtrace.capture import Recorder
from pytest_richtrace.masking import Secrets
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Trace
from pytest_richtrace.model.settings import RunningTest, Settings
from pytest_richtrace.safe import Guard, objects
from pytest_richtrace.source import Owner, classify, files, owner_of, parameter_names, site_of_link
from pytest_richtrace.stack import Entry, links_from
from pytest_richtrace.values import Describer

_monitoring: Any = getattr(sys, "monitoring", None)
_FREE_TOOLS = (3, 4, 5)  # debuggers, coverage and profilers own the others
# Calls from these are not the test's: pytest explaining an assert, our report, an import.
_BYSTANDERS = (
    "_pytest.assertion",
    "_pytest._io",
    "_pytest._code",
    "pytest_richtrace",
    "importlib._bootstrap",
    "unittest.util",
)
_ROUTINE = (StopIteration, StopAsyncIteration, GeneratorExit)
_SET_UPS = ("setUp", "asyncSetUp", "tearDown", "asyncTearDown")
_DEEP_CALLS = 2  # of a function too deep to be shown, after which it is left alone
_FULL_DEPTH = 4  # from here on, a container or an object gets only its size or its type
_FRESH_ROUNDS = 20  # of one line in a loop that get a whole budget


def _safely(callback: Callable[..., None]) -> Callable[..., None]:
    def call(code: CodeType, offset: int, value: object = None) -> None:
        try:
            callback(sys._getframe(1), offset, value)
        except Exception:  # RecursionError, for one: the test must not notice
            return

    return call


class Monitor:
    def __init__(self, settings: Settings, secrets: Callable[[], Secrets]) -> None:
        self._secrets = secrets
        tools = [tool for tool in _FREE_TOOLS if _monitoring.get_tool(tool) is None][:2]
        if len(tools) < 2:
            raise LookupError("other tools have taken the slots of sys.monitoring")
        # One tool sees each function once and then no more. The other is switched on for the
        # project's alone, and so can be switched off and on without disturbing anyone else.
        self._finder, self._tool = tools
        self._owners: dict[int, Owner] = {}
        self._muted: dict[int, CodeType] = {}
        self.at_raise = ValuesAtRaise(settings, secrets)
        self._is_on = False
        self._test: RunningTest | None
        self._reset()
        events = _monitoring.events
        self._calls = events.PY_START | events.PY_RETURN | events.PY_YIELD
        for tool in tools:
            _monitoring.use_tool_id(tool, "pytest-richtrace")
        _monitoring.register_callback(self._finder, events.PY_START, self._find)
        self._callbacks = {
            events.PY_START: _safely(self._start),
            events.PY_RETURN: _safely(self._return),
            events.PY_YIELD: _safely(self._yield),
            events.LINE: _safely(self._line),
            events.RAISE: _safely(self._raise),
            events.EXCEPTION_HANDLED: _safely(self._catch),
            events.PY_UNWIND: _safely(self._unwind),
        }
        for event, callback in self._callbacks.items():
            _monitoring.register_callback(self._tool, event, callback)

    def close(self) -> None:
        for owner in self._owners.values():
            _monitoring.set_local_events(self._tool, owner.code, 0)
        for tool in (self._finder, self._tool):
            _monitoring.set_events(tool, 0)
            for event in self._callbacks:
                _monitoring.register_callback(tool, event, None)
            _monitoring.free_tool_id(tool)

    def begin_test(self) -> None:
        events = _monitoring.events
        _monitoring.set_events(self._finder, events.PY_START)
        _monitoring.set_events(
            self._tool, events.RAISE | events.EXCEPTION_HANDLED | events.PY_UNWIND
        )
        self._thread, self._is_on = _thread.get_ident(), True

    def begin_call(self, test: RunningTest | None) -> None:
        """With None, its teardown begins."""
        self._test = test

    def end_test(self) -> None:
        self._is_on = False
        self._reset()

    def with_calls(self, trace: Trace, recorder: Recorder) -> Trace:
        self.at_raise.since_a_failure.clear()
        trees, more = choose_calls(self._roots.copy(), self._unrecorded, recorder)
        return trace._replace(calls=trees, more_calls=more)

    def _reset(self) -> None:
        self._test = None
        self._roots: dict[str, Node] = {}  # by "test", a fixture's name, or a thread's heading
        self._open: dict[int, Node] = {}  # by the id of the frame
        self._rounds: Counter[object] = Counter()
        self._unrecorded = self._raised_id = 0
        self._has_caught = False
        self._unwound: dict[int, Node] = {}  # the last call that each exception left, by its id
        self._describers: dict[int, Describer] = {}  # one for each thread
        self.at_raise.values = {}
        self._renew()

    def _renew(self) -> None:
        self._budget = Budget()
        self._skipped: dict[int, int] = {}  # events by code, since then
        while self._muted:
            _monitoring.set_local_events(self._tool, self._muted.popitem()[1], self._calls)

    def _find(self, code: CodeType, offset: int) -> object:
        try:
            frame, name = sys._getframe(1), code.co_filename
            is_function = code.co_flags & CO_OPTIMIZED and code.co_name != "<genexpr>"
            is_test = self._test is not None and id(code) in self._test.kinds
            if is_function and (
                is_test or (files.is_absolute(name) and classify(name).origin == "project")
            ):
                owner = owner_of(frame)
                if is_test or (
                    owner.file.origin == "project"
                    and owner.file.is_python
                    and not (owner.kind == "block" and owner.is_test_code)
                ):
                    self._owners[id(code)] = owner
                    _monitoring.set_local_events(self._tool, code, self._calls)
                    self._start(frame, offset, None)
        except Exception:
            return None
        return _monitoring.DISABLE

    def _start(self, frame: FrameType, offset: int, _: object) -> None:
        self._open.pop(id(frame), None)  # a generator that was dropped may have had this id
        code = frame.f_code
        if not self._is_on:
            return
        if self._test and self._test.kinds.get(id(code)) == "test":
            _monitoring.set_local_events(self._tool, code, self._calls | _monitoring.events.LINE)
            self._begin_root("test", frame)
            return
        caller, parent = self._caller_of(frame)
        if parent is None:
            if caller is not None:
                self._skip(code, limits.CALLS_COUNTED, None)
                return
            parent = self._root_without_a_caller(frame)
            if parent is None:
                return
        key = id(code), caller.f_lasti if caller else -1
        if caller is not frame.f_back and self._has_a_gap(frame, caller):
            self._unrecorded += 1
            self._skip(code, _DEEP_CALLS, None)
            return
        group, depth = parent.groups.get(key), parent.depth + 1
        if not self._budget.allows(depth, group):
            if group:
                group.total += 1
            else:
                self._unrecorded += 1
            self._skip(code, limits.CALLS_COUNTED if group and depth <= 3 else _DEEP_CALLS, group)
            return
        if group is None:
            group = parent.groups[key] = Group()
        group.total += 1
        group.recorded += 1
        node = Node(self._owners[id(code)], depth, group)
        group.unfinished[id(node)] = self._open[id(frame)] = node
        values = objects.locals_of(frame)
        node.arguments = [
            (name, self._kept(values.get(name), name, depth))
            for name in parameter_names(code)
            if name not in ("self", "cls")
        ]

    def _caller_of(self, frame: FrameType) -> tuple[FrameType | None, Node | None]:
        """Return the nearest recorded frame and its call; a bystander's frame alone; or nothing."""
        caller = frame.f_back
        while caller is not None:
            if (node := self._open.get(id(caller))) and node.owner.code is caller.f_code:
                return caller, node
            if id(caller.f_code) not in self._owners:
                module = objects.as_text(dict.get(caller.f_globals, "__name__"))
                if module.startswith(_BYSTANDERS):
                    return caller, None
                if module.startswith("pluggy"):
                    return (caller if caller is frame.f_back else None), None  # a conftest's hook
            caller = caller.f_back
        return None, None

    def _has_a_gap(self, frame: FrameType, caller: FrameType | None) -> bool:
        """Tell whether a call between these two was left out, so that one is not the other's."""
        between = frame.f_back
        while caller and between and between is not caller:
            if id(between.f_code) in self._owners:
                return True
            between = between.f_back
        return False

    def _root_without_a_caller(self, frame: FrameType) -> Node | None:
        """Return the root to which such a call belongs; None if it is a root itself."""
        ident = _thread.get_ident()
        if ident == self._thread and (self._test is None or frame.f_code.co_name in _SET_UPS):
            self._begin_root(frame.f_code.co_name, frame)
            return None
        states = [
            objects.stored(thread) for thread in threading.enumerate() if thread.ident == ident
        ]
        name = (
            "beside the test"
            if ident == self._thread
            else f"in thread {objects.thread_name(states[0] if states else {}, str(ident))}"
        )
        if name not in self._roots and len(self._roots) > limits.THREADS:
            name = "in other threads"
        return self._roots.setdefault(name, Node(self._owners[id(frame.f_code)], 0, None))

    def _begin_root(self, name: str, frame: FrameType) -> None:
        if self._rounds[name] < _FRESH_ROUNDS:
            self._renew()
        self._rounds[name] += 1
        self._roots[name] = self._open[id(frame)] = Node(self._owners[id(frame.f_code)], 0, None)

    def _skip(self, code: CodeType, limit: int, group: Group | None) -> None:
        """Count an event that is not recorded. A function with many is no longer watched."""
        times = self._skipped[id(code)] = self._skipped.get(id(code), 0) + 1
        if times % limit == 0 and not any(
            node.owner.code is code for node in list(self._open.values())
        ):
            _monitoring.set_local_events(self._tool, code, 0)
            self._muted[id(code)] = code
            if group:
                group.is_uncounted = True

    def _line(self, frame: FrameType, lineno: int, _: object) -> None:
        self._rounds[lineno] += 1
        if self._rounds[lineno] <= _FRESH_ROUNDS:
            self._renew()

    def _return(self, frame: FrameType, offset: int, value: object) -> None:
        node = self._open.pop(id(frame), None)
        if node and node.depth:
            if node.outcome == "yielded" and value is None:
                node.end("yielded", offset, node.result)
            else:
                node.end("returned", offset, self._kept(value, frame.f_code.co_name, node.depth))

    def _yield(self, frame: FrameType, offset: int, value: object) -> None:
        node = self._open.get(id(frame))
        if node and node.depth and frame.f_code.co_flags & CO_GENERATOR:
            yielded = node.result if type(node.result) is list else []
            if len(yielded) < 4:
                yielded.append(
                    self._kept(value, frame.f_code.co_name, node.depth)
                    if len(yielded) < 3
                    else Described("...")
                )
            node.outcome, node.result = "yielded", yielded
        if node:
            node.lasti = offset

    def _unwind(self, frame: FrameType, offset: int, error: Any) -> None:
        if id(frame.f_code) not in self._owners:
            return
        node = self._open.pop(id(frame), None)
        keeper = node or (self._caller_of(frame)[1] if self._has_caught else None)
        passed = id(error), id(objects.field(BaseException, "__context__")(error))
        for each in keeper.caught.values() if keeper else ():
            if each.error_id in passed:  # it was not swallowed after all
                each.error_id, each.total = 0, each.total - 1
        if node and node.depth:
            was_thrown_in = (
                node.outcome == "yielded" and node.owner.site(node.lasti).event == "yield"
            )
            if was_thrown_in or type(error) is GeneratorExit:
                node.end(node.outcome, node.lasti, node.result)
            else:
                node.end(
                    "raised", offset if node.lasti < 0 else node.lasti, self._error_text(error)
                )
                self._unwound[id(error)] = node

    def _catch(self, frame: FrameType, offset: int, error: Any) -> None:
        if (
            id(frame.f_code) not in self._owners
            or not self._is_on
            or issubclass(type(error), _ROUTINE)
        ):
            return
        key = id(frame.f_code), "caught"
        self._rounds[key] += 1
        node = (
            (self._open.get(id(frame)) or self._caller_of(frame)[1])
            if self._rounds[key] < limits.CALLS_COUNTED
            else None
        )
        if node is None or not node.depth:
            return
        links = links_from(objects.traceback_of(error))
        site = site_of_link(
            [link for link in links if id(link.tb_frame.f_code) in self._owners][-1]
        )
        if site not in node.caught:
            node.caught[site] = Swallowed(self._error_text(error), site)
        swallowed = node.caught[site]
        # One exception meets a handler for each `with` and `finally`, and passes through them.
        is_new = swallowed.error_id != id(error) or self._raised_id == id(error)
        swallowed.error_id, swallowed.total = id(error), swallowed.total + is_new
        self._raised_id, self._has_caught = 0, True

    def _raise(self, frame: FrameType, offset: int, error: Any) -> None:
        owner = self._owners.get(id(frame.f_code))
        if owner is None or not self._is_on or issubclass(type(error), _ROUTINE):
            return
        offset = frame.f_lasti  # the event's own may point past the instruction
        if node := self._open.get(id(frame)):
            node.lasti = offset
        if callee := self._unwound.pop(id(error), None):
            callee.reached_caller = True
        links = links_from(objects.traceback_of(error), limits.FRAMES_PAST_BUDGET * 4)
        if links[-1].tb_next or any(id(link.tb_frame.f_code) in self._owners for link in links[1:]):
            return
        self._raised_id = id(error)
        self.at_raise.read(Entry(owner.site(offset), frame), links[1:], error, self._test)

    def _kept(self, value: Any, name: str, depth: int) -> object:
        cls = type(value)
        if (
            value is None
            or cls is bool
            or cls is float
            or (cls is str and len(value) < 200)
            or (cls is int and abs(value) < 1 << 64)
        ):
            return value
        width = limits.CALL_VALUE if depth < _FULL_DEPTH else 0
        return Described(self._describer().describe_briefly(value, name, width))

    def _error_text(self, error: BaseException) -> Described:
        return Described(self._describer().as_call(error, limits.VALUE))

    def _describer(self) -> Describer:
        ident = _thread.get_ident()
        if ident not in self._describers:
            self._describers[ident] = Describer(
                self._secrets(), Guard(may_run_code=False), limits.CALL_VALUE
            )
        return self._describers[ident]
