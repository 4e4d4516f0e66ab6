"""Mask what pytest and other plugins print or store about a test, beside our own report."""

import linecache
import re
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from functools import cache
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import pytest

from pytest_richtrace import internals
from pytest_richtrace.fallback import PLAIN
from pytest_richtrace.model.settings import Settings
from pytest_richtrace.once import once
from pytest_richtrace.pristine import PlainImports, unpatched
from pytest_richtrace.session.ids import ShownIds, filter_terminal

if TYPE_CHECKING:
    from pytest_richtrace.masking import Secrets
    from pytest_richtrace.reporting import Reporter

Named = Sequence[tuple[str, object]]

_BUILT_IN = ("_pytest.", "pytest_richtrace.")


class Redaction:
    def __init__(
        self, config: pytest.Config, settings: Settings, reporter: Callable[[], "Reporter"]
    ) -> None:
        self._config, self._settings, self._reporter = config, settings, reporter
        self._item: Any = None
        self._secrets: Secrets | None = None
        self._error: BaseException | None = None  # of the phase that is about to be logged
        self._failed = False
        self._texts: Named = []  # its fixtures' values, which pytest drops before it logs warnings
        self.ids = ShownIds(config, self._new_secrets)

    def _new_secrets(self, values: "Named" = ()) -> "Secrets":
        return _masking()(self._settings, values)

    def secrets(self) -> "Secrets":
        """Return the running test's secrets, so that each keeps one number in all its texts."""
        if self._secrets is None:
            given = getattr(getattr(self._item, "callspec", None), "params", {})
            given = given | (getattr(self._item, "funcargs", None) or {})
            self._secrets = self._new_secrets(
                [*given.items(), *self._texts, *internals.fixture_variables(self._item)]
            )
            self._secrets.numbers = self.ids.numbers_in(self._item.nodeid if self._item else "")
        return self._secrets

    def start(self, item: pytest.Item | None) -> None:
        self._item, self._secrets, self._error, self._failed = item, None, None, False
        self._texts = ()

    def pytest_sessionstart(self) -> None:
        if self._config.getoption("log_cli_level", None) or _ini(self._config, "log_cli"):
            filter_terminal(self._config, lambda text: self._masked(text) if self._item else text)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> None:
        self._error = call.excinfo and call.excinfo.value
        if call.when == "call" and (values := getattr(item, "funcargs", None)):
            self._texts = [pair for pair in values.items() if type(pair[1]) is str]

    @pytest.hookimpl(tryfirst=True)
    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        if type(stop := excinfo.value) is pytest.exit.Exception:
            with suppress(Exception):
                self._reporter().learn_secrets(stop, self.secrets())
            stop.msg = self._masked(str(stop.msg))
            stop.args = (stop.msg,)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> Generator[None, None, None]:
        error, self._error = self._error, None
        self._failed = self._failed or not report.passed
        wanted = (
            self._failed
            or hasattr(report, "context")
            or report.user_properties
            or (report.sections and self._shows_passes)
        )
        if wanted and not hasattr(report, "node"):  # one from a worker is masked already
            self._mask_safely(report, error)
        del error
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collectreport(self, report: Any) -> None:
        if not (report.passed or hasattr(report, "node")):
            self._mask_safely(report, None)
        self._secrets = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_warning_recorded(self, warning_message: Any) -> None:
        with suppress(Exception):  # its `__str__` is pytest's to fail on
            text = str(warning_message.message)
            if (masked := self._masked(text)) != text:
                warning_message.message = masked
            line = linecache.getline(warning_message.filename, warning_message.lineno)
            if (masked := self._masked(line, "code")) != line:
                warning_message.line = masked

    @once
    def _shows_passes(self) -> bool:
        """Tell whether anyone reads the output of tests that pass."""
        config = self._config
        hooks = config.hook.pytest_runtest_logreport.get_hookimpls()
        return (
            not set("PA").isdisjoint(config.getoption("reportchars", ""))
            or (bool(config.getoption("xmlpath", None)) and _ini(config, "junit_logging") != "no")
            or not all(hook.function.__module__.startswith(_BUILT_IN) for hook in hooks)
        )

    def _masked(self, text: str, kind: str = "prose") -> str:
        if len(text) < 6:
            return text
        try:
            with unpatched():
                return self.secrets().mask_output(text, kind)
        except Exception as fault:
            return _withheld(fault)

    def _mask_safely(self, report: Any, error: BaseException | None) -> None:
        try:
            self._mask_report(report, error)
        except Exception as fault:
            report.sections = [("Output", _withheld(fault))]
            if report.failed and not hasattr(type(report.longrepr), "backtrace"):
                report.longrepr = _withheld(fault)

    def _mask_report(self, report: Any, error: BaseException | None) -> None:
        longrepr = report.longrepr
        is_ours = hasattr(type(longrepr), "backtrace")
        if longrepr and not (is_ours or (type(longrepr) is str and longrepr.endswith(PLAIN))):
            if error is not None and (
                report.failed
                or re.search(
                    r"\S{9}|\d\S{4}|\S{5}\d",
                    str(longrepr[-1:] if type(longrepr) is tuple else longrepr),
                )
            ):
                with suppress(Exception):
                    self._reporter().learn_secrets(error, self.secrets())
            report.longrepr = self._foreign(longrepr)
        elif getattr(longrepr, "sections", None):
            longrepr.sections[:] = self._in_parts(longrepr.sections)
        report.sections = [(title, self._masked(text)) for title, text in report.sections]
        if getattr(report, "wasxfail", None):
            report.wasxfail = self._masked(report.wasxfail)
        if properties := getattr(report, "user_properties", None):
            report.user_properties = [self._named(*pair) for pair in properties]
        if context := getattr(report, "context", None):  # of a subtest
            named = dict(self._named(*pair) for pair in context.kwargs.items())
            object.__setattr__(context, "kwargs", named)  # it is frozen
            object.__setattr__(context, "msg", context.msg and self._masked(str(context.msg)))

    def _named(self, name: Any, value: Any) -> tuple[Any, Any]:
        if type(value) is not str:
            return name, value
        return name, self._masked(f"{name}={value}").removeprefix(f"{name}=")

    def _foreign(self, longrepr: Any) -> Any:
        """Mask a failure's texts in place, since plugins read its fields, or else as a whole."""
        longrepr = self._in_parts(longrepr)
        if type(longrepr) is tuple or type(longrepr).__module__.startswith("_pytest."):
            return longrepr
        text = str(longrepr)
        return longrepr if (masked := self._masked(text)) == text else masked

    def _in_parts(self, part: Any, depth: int = 0) -> Any:
        if type(part) is str:
            return self._masked(part)
        if type(part) is list or type(part) is tuple:
            return type(part)(self._in_parts(each, depth + 1) for each in part)
        if (
            hasattr(part, "toterminal")
            and hasattr(part, "__dict__")
            and not hasattr(part, "was_handled")
            and depth < 10
        ):
            for name, value in list(vars(part).items()):
                if name == "lines" and getattr(part, "style", None) in ("long", "short"):
                    vars(part)[name] = self._entry_lines(value)
                elif name == "args":
                    vars(part)[name] = [self._named(*pair) for pair in value]
                elif name not in ("richtrace", "path", "style"):
                    vars(part)[name] = self._in_parts(value, depth + 1)
        return part

    def _entry_lines(self, lines: Sequence[str]) -> list[str]:
        """pytest's entries have source first, then the message in lines that start with `E`."""
        source = list(takewhile(lambda line: not line.startswith("E "), lines))
        rest = (
            self._masked("\n".join(lines[len(source) :])).split("\n")
            if lines[len(source) :]
            else []
        )
        return self._masked("\n".join(source), "code").split("\n") * bool(source) + rest


@cache
def _masking() -> Callable[[Settings, Named], "Secrets"]:
    """Masking alone is loaded for a warning or a skip, which need no report."""
    with PlainImports():
        from pytest_richtrace.masking import new_secrets
    return new_secrets


def _withheld(fault: BaseException) -> str:
    return f"<withheld, since it could not be masked: {type(fault).__name__}>"


def _ini(config: pytest.Config, name: str) -> Any:
    try:
        return config.getini(name)
    except ValueError:  # its plugin is switched off
        return None
