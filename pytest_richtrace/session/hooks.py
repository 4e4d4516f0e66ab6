"""The hooks of a run. They cost next to nothing, and import the rest when a test fails."""

import os
import threading
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import pytest

from pytest_richtrace import internals
from pytest_richtrace.current import current
from pytest_richtrace.fallback import describe_fault, fallback_report, place_of, users_links
from pytest_richtrace.model.settings import Comparison, Options, RunningTest
from pytest_richtrace.pending import Pending
from pytest_richtrace.pristine import PlainImports, unpatched
from pytest_richtrace.session import activation
from pytest_richtrace.session.dumps import Dumper
from pytest_richtrace.session.ids import shown_name
from pytest_richtrace.session.options import read_options, tb_is_from_the_ini_file
from pytest_richtrace.session.redaction import Redaction

if TYPE_CHECKING:
    from pytest_richtrace.reporting import Reporter

_IDLE_NAMES = {"super", "__class__", "tearDown", "asyncTearDown"}


def start(config: pytest.Config) -> None:
    options = read_options(config)
    register = config.pluginmanager.register
    if missing := internals.missing():
        register(Header(f"off, because pytest {pytest.__version__} has no {missing}", urgent=True))
        return
    if activation.in_unwilling_pytester_run(config, options):
        register(Header("off in a run that pytester started"))
        return
    if options.pytest_form:
        register(Header(f"standing aside for --tb={config.option.tbstyle}"))
    else:
        register(Header(f"{options.settings.style.name} style"))

    hooks = Hooks(config, options)
    register(hooks, "richtrace-hooks")
    if options.settings.mask:
        register(hooks.redaction)
        register(hooks.redaction.ids)
    if pytest.version_tuple < (8, 4):
        register(PerPhaseThreadHook(hooks))
    with PlainImports():
        if config.getoption("dist", "no") != "no" or hasattr(config, "workerinput"):
            from pytest_richtrace.session.workers import plugin_for

            register(plugin_for(config, None if options.pytest_form else hooks.reporter))
        if options.json_path and not hasattr(config, "workerinput"):
            from pytest_richtrace.session.json_log import JsonLog

            register(JsonLog(config, options.json_path, hooks.reporter, hooks.redaction.ids))
        if options.calls:
            from pytest_richtrace.session.call_hooks import CallHooks

            hooks.reporter()
            register(CallHooks(config, options.settings, hooks.pending))
        if options.hang_seconds:
            from pytest_richtrace.session.watchdog import Watchdog

            register(Watchdog(config, hooks.reporter(), hooks.pending, options.hang_seconds))
        if config.pluginmanager.has_plugin("timeout"):
            from pytest_richtrace.session.timeouts import Timeouts

            register(Timeouts(config, hooks.reporter, hooks.pending))


class Header:
    def __init__(self, text: str, *, urgent: bool = False) -> None:
        self._line, self._unsaid = f"richtrace: {text}", urgent

    def pytest_report_header(self) -> str:
        self._unsaid = False
        return self._line

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._unsaid:
            terminalreporter.write_line(self._line)


class Hooks:
    def __init__(self, config: pytest.Config, options: Options) -> None:
        self._config, self._options = config, options
        self._theme = os.environ.get("PYTEST_THEME"), os.environ.get("PYTEST_THEME_MODE", "dark")
        self._item: pytest.Item | None = None
        self.redaction = Redaction(config, options.settings, self.reporter)
        self.pending = Pending(self.redaction.secrets)
        self._interrupted: tuple[str, str] | None = None  # a title and a report
        self._dumper = Dumper(config) if hasattr(config, "workerinput") else None
        self._thread_hook: Callable[[Any], object] | None = None
        self._reporter: Reporter | None = None
        self._lock = threading.RLock()
        outer = current.settings, current.test
        current.settings, current.test = options.settings, self._running_test
        config.add_cleanup(partial(_restore, *outer))

    def reporter(self) -> "Reporter":
        """Load all that a report needs, at once: a later test may leave no way to import."""
        if self._reporter is None:
            with PlainImports():
                from pytest_richtrace.reporting import Reporter
            with self._lock:  # pytest-xdist receives each worker's reports in a thread of its own
                arguments = self._config, self._options, self._theme, self.pending
                self._reporter = self._reporter or Reporter(*arguments)
        return self._reporter

    def _running_test(self) -> RunningTest:
        return self.reporter().running_test(self._item)

    def _represent(self, node: Any, excinfo: Any, *arguments: Any, **keywords: Any) -> Any:
        try:
            with unpatched():
                return self.reporter().represent(node, excinfo, arguments, keywords)
        except KeyboardInterrupt as interrupt:
            # pytest would take the repr of every argument on the way, perhaps the one that hung.
            raise interrupt.with_traceback(None) from None
        except Exception as fault:  # as when the test has left no file handle to import with
            if self._options.pytest_form:
                return internals.pytests_own_report(node, excinfo, *arguments, **keywords)
            headline = f"<message withheld> ({excinfo.typename})"
            return fallback_report(headline, map(place_of, users_links(excinfo.tb)), fault)

    def _add_unittest_failure(self, item: Any, name: str, case: Any, raised: Any) -> None:
        """Note whether a `tearDown` or a clean-up function is still to run, before the report."""
        hooks = [
            vars(cls).get(name)
            for cls in type(case).__mro__
            for name in ("tearDown", "asyncTearDown")
        ]
        own = any(map(_does_something, hooks))
        self.pending.unittest_cleans_up |= own or bool(getattr(case, "_cleanups", None))
        getattr(type(item), name)(item, case, raised)

    def _note_interrupt(self, item: pytest.Item, interrupt: BaseException) -> None:
        if self._options.pytest_form or type(interrupt) is not KeyboardInterrupt:
            return
        title = f"interrupted in {shown_name(item)}"
        self._interrupted = title, self.reporter().interrupted_text(item, interrupt)
        if self._dumper:  # a worker has no summary of its own
            self._dumper.write(*self._interrupted)

    def watch_threads(self) -> None:
        previous = threading.excepthook
        if previous is self._thread_hook:
            return

        def hook(raised: threading.ExceptHookArgs) -> object:
            if self._item and raised.exc_value is not None and raised.exc_type is not SystemExit:
                self.pending.thread_errors.append((raised.thread, raised.exc_value))
            return previous(raised)

        self._thread_hook = threading.excepthook = hook

    def pytest_sessionstart(self) -> None:
        if self._theme != (None, "dark"):
            self.reporter().check_theme()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        previous = threading.excepthook
        self.watch_threads()
        try:
            return (yield)
        finally:
            threading.excepthook = previous

    # The seam is shadowed for the whole protocol because hypothesis and pytest-rerunfailures call
    # it at odd times.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._item = item
        self.redaction.start(item)
        shadows = {internals.SEAM: partial(self._represent, item)}
        if hasattr(item, "addFailure"):  # the item is also its `TestCase`'s result
            for name in ("addFailure", "addError"):
                shadows[name] = partial(self._add_unittest_failure, item, name)
        for name, shadow in shadows.items():
            setattr(item, name, shadow)  # `vars(item)` would slow every later look-up on it
        try:
            return (yield)
        except KeyboardInterrupt as interrupt:
            with suppress(Exception), unpatched():
                self._note_interrupt(item, interrupt)
            raise
        finally:
            for name in shadows:
                with suppress(AttributeError):
                    delattr(item, name)
            self._item = None
            self.redaction.start(None)
            self.pending.clear()

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        vars(collector)[internals.SEAM] = partial(self._represent, collector)
        try:
            report = yield
        finally:
            vars(collector).pop(internals.SEAM, None)
        if report.failed:
            with suppress(OSError):
                self.reporter().take_import_error(collector, report)
        return report

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> None:
        self.pending.comparison = Comparison(op, id(left), id(right))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._reporter and report.longrepr:
            self._reporter.logged(report)
        if hasattr(report, "context"):  # a subtest's
            return
        if self.pending.thread_errors and self._item and report.passed:
            with suppress(Exception), unpatched():
                self.reporter().failures.keep_thread_errors(self._item)
        elif report.when == "call":
            self.pending.thread_errors = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_warning_recorded(self, warning_message: Any, nodeid: str) -> None:
        if self._reporter and "Thread" in warning_message.category.__name__:
            warning_message.message = self._reporter.without_shown(
                nodeid, str(warning_message.message)
            )

    @pytest.hookimpl(wrapper=True)
    def pytest_report_to_serializable(self, report: Any) -> Generator[None, Any, Any]:
        packing = None
        if report.longrepr or any(not text.isascii() for _, text in report.sections):
            with suppress(OSError):
                packing = self.reporter().pack(report)
        return (yield from packing) if packing else (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_report_from_serializable(self, data: dict[str, Any]) -> Generator[None, Any, Any]:
        if "richtrace" not in data:
            return (yield)
        return (yield from self.reporter().unpack(data))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None, object, object]:
        failed = "failed" in terminalreporter.stats or "error" in terminalreporter.stats
        summarising: AbstractContextManager[None] = nullcontext()
        if self._reporter and failed and not self._options.pytest_form:
            with suppress(OSError):
                summarising = self._reporter.summarising(terminalreporter)
        with summarising:
            result = yield
        if self._interrupted:
            terminalreporter.write_sep("=", self._interrupted[0], red=True)
            terminalreporter.write_line(self._interrupted[1])
        if failed and not self._config.getoption("no_summary", False):
            for line in self._closing_lines(terminalreporter):
                terminalreporter.write_line(line)
        return result

    def _closing_lines(self, terminal: Any) -> list[str]:
        if self._options.pytest_form:
            form = f"the ini file's --tb={self._config.option.tbstyle}"
            notice = f"richtrace: stood aside for {form}; --trace-style=ruby overrules it"
            return [notice] if tb_is_from_the_ini_file(self._config) else []
        try:
            return self.reporter().last_screen(terminal, self.redaction.ids.shown)
        except Exception as fault:
            return [describe_fault(fault)]


class PerPhaseThreadHook:
    """Before 8.4, pytest puts its own `threading.excepthook` in place of ours for each phase."""

    def __init__(self, hooks: Hooks) -> None:
        self._watch = hooks.watch_threads

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        self._watch()

    pytest_runtest_call = pytest_runtest_teardown = pytest_runtest_setup


def _does_something(tear_down: Any) -> bool:
    code = getattr(tear_down, "__code__", None)
    return not _IDLE_NAMES.issuperset(code.co_names + code.co_freevars) if code else bool(tear_down)


def _restore(settings: Any, test: Callable[[], RunningTest]) -> None:
    current.settings, current.test = settings, test
