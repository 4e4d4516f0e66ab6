"""Mask secrets in test ids wherever they are displayed. The ids themselves do not change."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pytest_richtrace.masking import Secrets

_SHORTEST = 7  # a secret that is worth hunting, and the closing bracket


class ShownIds:
    def __init__(self, config: pytest.Config, new_secrets: Callable[[], "Secrets"]) -> None:
        self._config, self._new_secrets = config, new_secrets
        self._masked: dict[str, str] = {}  # by the part of an id that holds the parameters
        self._numbers: dict[str, int] = {}

    def shown(self, text: str) -> str:
        if "[" in text:
            for parameters in [each for each in self._masked if each in text]:
                text = text.replace(parameters, self._masked[parameters])
        return text

    def numbers_in(self, nodeid: str) -> dict[str, int]:
        """Return the numbers of the secrets in an id, which its test's report must keep."""
        masked = self._masked.get(_parameters(nodeid), "")
        return (
            {
                secret: number
                for secret, number in self._numbers.items()
                if f"secret {number}>" in masked
            }
            if masked
            else {}
        )

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        items = [item for item in session.items if len(_parameters(item.nodeid)) > _SHORTEST]
        if not items:
            return
        secrets = self._new_secrets()
        for item in items:
            for name, value in getattr(getattr(item, "callspec", None), "params", {}).items():
                if type(value) is str and secrets.levels[name]:
                    secrets.consider(secrets.levels[name], value)
        texts = list(dict.fromkeys(_parameters(item.nodeid) for item in items))
        masked = secrets.mask_output("\n".join(text[1:-1] for text in texts), "name").split("\n")
        for text, shown in zip(texts, masked, strict=False):
            self._add(text, f"[{shown}]")
        self._numbers = secrets.numbers
        for item in items if self._masked else ():
            # Headings come from the location, which also tells pytest-xdist's controller.
            path, line, name = item.location
            item.location = path, line, self.shown(name)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logstart(self, nodeid: str, location: tuple[str, Any, str]) -> None:
        if "secret" in location[2]:
            self._add(_parameters(nodeid), _parameters(location[2]))

    def _add(self, parameters: str, masked: str) -> None:
        if parameters and masked and parameters != masked:
            if not self._masked:
                filter_terminal(self._config, self.shown)
            self._masked[parameters] = masked

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        """JUnit takes its names from the node ids, so they are masked in the finished file."""
        path = self._config.getoption("xmlpath", None)
        if not (path and self._masked) or hasattr(self._config, "workerinput"):
            return
        file = self._config.invocation_params.dir / os.path.expanduser(os.path.expandvars(path))
        if file.is_file():
            text = file.read_bytes().decode()
            for parameters, masked in self._masked.items():
                for quote in ("&quot;", '"'):  # in an attribute, and in text
                    text = text.replace(_in_xml(parameters, quote), _in_xml(masked, quote))
            file.write_bytes(text.encode())


def shown_name(item: pytest.Item) -> str:
    """Return an item's id as it may be displayed."""
    masked = _parameters(item.location[2])
    return (
        item.nodeid.replace(_parameters(item.nodeid), masked) if "secret" in masked else item.nodeid
    )


def filter_terminal(config: pytest.Config, change: Callable[[str], str]) -> None:
    """Pass all that pytest prints through a function."""
    if config.pluginmanager.has_plugin("terminalreporter"):
        writer: Any = config.get_terminal_writer()
        write = writer.write
        writer.write = lambda text, **markup: write(change(text), **markup)


def _parameters(name: str) -> str:
    """Return `[1-a]` for `test_it.py::test_sum[1-a]`."""
    return name[name.index("[") :] if name.endswith("]") and "[" in name else ""


def _in_xml(text: str, quote: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace('"', quote)
