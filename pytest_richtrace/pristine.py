"""The interpreter as it was before any test patched it.

A report is built while the failed test's patches are still on, so the rest of the package reaches
the file system, the clock and the import system only through this module.

PYTEST_DONT_REWRITE
"""

import builtins
import os
import sys
import time
from collections.abc import Callable
from importlib.machinery import BuiltinImporter, FrozenImporter, PathFinder
from types import FunctionType, SimpleNamespace
from typing import Any


def _detached_realpath() -> Callable[[str], str]:
    """Return a `realpath` whose helpers live in a private copy of `os.path` and `os`."""
    original = vars(os.path)
    scope = {**original, "os": SimpleNamespace(**vars(os))}
    for name, function in original.items():
        if type(function) is FunctionType and function.__globals__ is original:
            scope[name] = FunctionType(function.__code__, scope, name, function.__defaults__)
            scope[name].__kwdefaults__ = function.__kwdefaults__
    realpath: Callable[[str], str] = scope["realpath"]
    return realpath


def _current_folder() -> str:
    try:
        return real.getcwd()
    except OSError:
        return ""


class real:
    """Class attributes, because pyfakefs and freezegun replace what they find in module globals."""

    open: Callable[..., Any] = staticmethod(builtins.open)
    stat = staticmethod(os.stat)
    getcwd = staticmethod(os.getcwd)
    fsdecode = staticmethod(os.fsdecode)
    monotonic = staticmethod(time.monotonic)
    realpath = staticmethod(_detached_realpath())
    current_folder = staticmethod(_current_folder)
    environ = os.environ
    sep = os.sep
    stdlib = os.path.dirname(os.__file__) + os.sep
    started_ns = time.time_ns()


START_FOLDER = _current_folder()

_FINDERS: list[Any] = [BuiltinImporter, FrozenImporter, PathFinder]
_PATH = [folder for folder in sys.path if (folder + os.sep).startswith(real.stdlib)]
_BUILTINS = {"__import__": builtins.__import__}
_modules = dict(sys.modules)


class PlainImports:
    """Import inside this block as if nothing were patched.

    It also bypasses pytest's assertion rewriter, which ignores the installer's bytecode.
    """

    def __enter__(self) -> None:
        loaded = sys.modules
        needed = {
            name: module
            for name, module in _modules.items()
            if loaded.get(name) is not module
            and (name in sys.stdlib_module_names or name.startswith("pytest_richtrace"))
        }
        self._fakes = {name: loaded[name] for name in needed if name in loaded}
        self._state = sys.meta_path, sys.path, {"__import__": builtins.__import__}
        loaded.update(needed)
        sys.meta_path, sys.path = _FINDERS + sys.meta_path, sys.path + _PATH
        vars(builtins).update(_BUILTINS)
        self._count = len(loaded)

    def __exit__(self, *exception: object) -> None:
        if len(sys.modules) != self._count:
            # A test may put an older `sys.modules` back; our classes must not be defined twice.
            _modules.update(list(sys.modules.items())[self._count :])
        sys.meta_path, sys.path, patched = self._state
        vars(builtins).update(patched)
        sys.modules.update(self._fakes)


class Later:
    """Stands for a module that few runs need, and imports it on first use."""

    def __init__(self, name: str) -> None:
        self.__name = name

    def __getattr__(self, attribute: str) -> Any:
        with PlainImports():
            __import__(self.__name)
            module = sys.modules[self.__name]
        vars(self).update(vars(module))
        return getattr(module, attribute)
