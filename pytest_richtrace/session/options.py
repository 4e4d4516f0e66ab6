"""Declare the options and check their values."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import pytest

from pytest_richtrace.model.settings import RUBY, STYLES, VERBOSE, Options, Project, Settings
from pytest_richtrace.pristine import real


class _Option(NamedTuple):
    metavar: str
    help: str
    expected: str = ""
    convert: Callable[[str], Any] = str
    accepts: Callable[[Any], bool] = bool


def _choice(choices: tuple[str, ...], description: str) -> _Option:
    return _Option("|".join(choices), description, " or ".join(choices), str, choices.__contains__)


_OPTIONS = {
    "style": _choice(tuple(STYLES), "How to print backtraces. Default: ruby, or verbose with -l."),
    "limit": _Option(
        "N",
        "Print at most N 'from' lines per exception.",
        "0 or a larger whole number",
        int,
        (0).__le__,
    ),
    "repeats": _choice(("fold", "show"), "Print failures with one cause once. Default: fold."),
    "secrets": _choice(("mask", "show"), "Mask passwords and tokens. Default: mask."),
    "json": _Option("PATH", "Write one line of JSON per failure to PATH.", "a path"),
    "hang": _Option(
        "SECONDS",
        "Print every thread and task when a test runs this long.",
        "a positive number of seconds",
        float,
        lambda seconds: 0 < seconds < 1e9,
    ),
}


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("richtrace", "Ruby-style backtraces")
    for name, option in _OPTIONS.items():
        group.addoption(f"--trace-{name}", metavar=option.metavar, help=option.help)
        # pytest 9 refuses a TOML number for an option that is not declared as one.
        typed = option.convert is not str and pytest.version_tuple >= (9,)
        kind: Any = option.convert.__name__ if typed else None
        parser.addini(f"trace_{name}", option.help, type=kind, default=None)
    parser.addini(
        "trace_secret_names",
        "More names whose values are secrets; -NAME for those that are not.",
        type="args",
    )
    parser.addini(
        "trace_project",
        "Modules or folders that are yours; -NAME for those that are not.",
        type="args",
    )
    calls = "Add to a failure's report the calls into the project that the test made."
    group.addoption("--trace-calls", action="store_true", help=calls)
    parser.addini("trace_calls", calls, type="bool")
    parser.addini("trace_pytester", "Also report in runs that pytester starts.", type="bool")


def read_options(config: pytest.Config) -> Options:
    given = {name: _value(config, name, option) for name, option in _OPTIONS.items()}
    named = getattr(config, "args", ()) if _given(config, "pyargs", False) else ()
    packages = [
        package for argument in named if (package := re.split("[.:]", argument)[0]).isidentifier()
    ]
    settings = Settings(
        style=STYLES.get(given["style"], VERBOSE if _given(config, "showlocals", False) else RUBY),
        limit=given["limit"],
        mask=given["secrets"] != "show",
        secret_names=_names(config, "trace_secret_names"),
        expanded=_given(config, "verbose", 0) > 1,
        full_trace=_given(config, "fulltrace", False),
        root=str(config.invocation_params.dir),
        project=Project(str(config.rootpath), (*packages, *_names(config, "trace_project"))),
    )
    calls = bool(_given(config, "trace_calls") or _ini(config, "trace_calls", "true or false"))
    if calls and real.version < (3, 12):
        raise pytest.UsageError("--trace-calls needs Python 3.12 or later")
    return Options(
        settings,
        fold=given["repeats"] != "show",
        json_path=given["json"],
        hang_seconds=given["hang"],
        calls=calls,
        in_pytester=bool(_ini(config, "trace_pytester", "true or false")),
        named=calls or any(value is not None for value in given.values()),
        pytest_form=_given(config, "tbstyle", "auto") in ("long", "short", "native")
        and not given["style"],
    )


def _given(config: pytest.Config, name: str, default: Any = None) -> Any:
    """While the first conftests load, only `known_args_namespace` has the options."""
    parsed = config.option if getattr(config, "args", None) else config.known_args_namespace
    return getattr(parsed, name, default)


def tb_is_from_the_ini_file(config: pytest.Config) -> bool:
    in_ini = any(word.startswith("--tb") for word in config.getini("addopts"))
    return in_ini and not any(
        str(word).startswith("--tb") for word in config.invocation_params.args
    )


def _names(config: pytest.Config, ini: str) -> tuple[str, ...]:
    return tuple(" ".join(config.getini(ini)).replace(",", " ").split())


def _value(config: pytest.Config, name: str, option: _Option) -> Any:
    source, text = f"--trace-{name}", _given(config, f"trace_{name}")
    if text is None:
        source = f"trace_{name}"
        text = _ini(config, source, option.expected)
        if text is None or text == "":
            return None
    try:
        value = option.convert(text)
        if option.accepts(value):
            return value
    except ValueError:
        pass
    raise pytest.UsageError(f"{source} must be {option.expected}, not {text!r}")


def _ini(config: pytest.Config, name: str, expected: str) -> Any:
    try:
        return config.getini(name)
    except (TypeError, ValueError, pytest.UsageError) as error:
        raise pytest.UsageError(f"{name} must be {expected}: {error}") from None
