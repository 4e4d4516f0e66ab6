"""Give the report of a pytest-xdist worker that died the frames at which it died."""

import faulthandler
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pytest_richtrace.reporting import Reporter


def plugin_for(config: pytest.Config, reporter: Callable[[], "Reporter"] | None) -> object:
    return _Worker(config) if hasattr(config, "workerinput") else _Controller(config, reporter)


class _Worker:
    def __init__(self, config: Any) -> None:
        self._config = config

    def pytest_sessionstart(self) -> None:
        path = self._config.workerinput["richtrace"]
        if not (path and faulthandler.is_enabled()):
            return
        dump, errors = os.open(path, os.O_WRONLY | os.O_CREAT), os.dup(2)
        faulthandler.enable(dump)
        for descriptor in (dump, errors):
            self._config.add_cleanup(partial(os.close, descriptor))
        if hasattr(os, "register_at_fork"):  # a child's crash is not the worker's
            os.register_at_fork(after_in_child=partial(faulthandler.enable, errors))


class _Controller:
    def __init__(self, config: pytest.Config, reporter: Callable[[], "Reporter"] | None) -> None:
        self._config, self._reporter = config, reporter
        self._dumps: dict[str, str] = {}

    @cached_property
    def _folder(self) -> Path:
        folder = tempfile.mkdtemp(prefix="richtrace-")
        self._config.add_cleanup(partial(shutil.rmtree, folder, ignore_errors=True))
        return Path(folder)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        # The key itself tells the worker that its controller has the plugin switched on.
        wanted = self._reporter and node.gateway.spec.popen
        node.workerinput["richtrace"] = str(self._folder / node.gateway.id) if wanted else None

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        path = node.workerinput.get("richtrace")
        if error and path and Path(path).exists():
            dump = self._dumps[node.gateway.id] = Path(path).read_text("ascii", "replace")
            sys.stderr.write(dump)  # where it would have gone, with the other threads

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_handlecrashitem(self, report: Any) -> None:
        dump = self._dumps.get(report.node.gateway.id)
        if dump and self._reporter:
            self._reporter().explain_crash(report, dump)
