"""The interpreter as it was before any test patched it.

A report is built while the failed test's patches are still on, so the rest of the package reaches
the file system, the clock and the import system only through this module.

PYTEST_DONT_REWRITE
"""

import builtins
import gc
import os
import sys
import time
from collections.abc import Callable, Iterable
from importlib.machinery import BuiltinImporter, FrozenImporter, PathFinder, SourceFileLoader
from operator import is_not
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
    listdir = staticmethod(os.listdir)
    getcwd = staticmethod(os.getcwd)
    fsdecode = staticmethod(os.fsdecode)
    monotonic = staticmethod(time.monotonic)
    realpath = staticmethod(_detached_realpath())
    current_folder = staticmethod(_current_folder)
    # The dict behind `os.environ` is far quicker to read. It may itself be a plain dict.
    variables: Any = getattr(os.environ, "_data", os.environ)
    sep = os.sep
    version = sys.version_info[:2]
    stdlib = os.path.dirname(os.__file__) + os.sep
    started_ns = time.time_ns()


START_FOLDER = _current_folder()
START_ENVIRONMENT = real.variables.copy()

_BUILT_INS = vars(builtins).copy()


class _OwnLoader(SourceFileLoader):
    def exec_module(self, module: Any) -> None:
        # `--trace-calls` runs inside the test, where a mocked `len` would record our calls.
        module.__builtins__ = _BUILT_INS
        super().exec_module(module)


class _Finder(PathFinder):
    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> Any:
        spec = super().find_spec(name, path, target)
        if spec and name.startswith("pytest_richtrace.") and type(spec.loader) is SourceFileLoader:
            spec.loader = _OwnLoader(name, spec.loader.path)
        return spec


_FINDERS: list[Any] = [BuiltinImporter, FrozenImporter, _Finder]
_PATH = [folder for folder in sys.path if (folder + os.sep).startswith(real.stdlib)]
_OURS = ("pytest_richtrace", "pygments")
_modules: dict[str, Any] = {}

_Saved = list[tuple[dict[str, Any], dict[str, Any]]]  # live dicts, each with its original entries


def _saved(module: str, names: Iterable[str] = ()) -> tuple[dict[str, Any], dict[str, Any]]:
    live = vars(sys.modules[module]) if module in sys.modules else {}
    return live, {name: live[name] for name in names or live if name in live}


# A test's threads may still be running, and must not reach the real ones of these.
_LEFT_PATCHED = ("open", "print", "input")
_FUNCTIONS = [name for name in vars(builtins) if name[0].islower() and name not in _LEFT_PATCHED]
_CALLED = [
    _saved("builtins", [*_FUNCTIONS, "__import__"]),
    _saved("re", "compile escape findall finditer fullmatch search split sub subn".split()),
    _saved("functools", ["cache", "lru_cache", "partial"]),
]
# A mock that one of our modules took from these would stay for good.
_IMPORTED_FROM = [_saved(module) for module in ("collections", "itertools", "json", "operator")]
_map = map


class _Restored:
    """Puts back the patched entries of dicts for the length of a block. It calls no built-in."""

    def __init__(self, saved: _Saved) -> None:
        self._saved = saved
        self._patches: _Saved = []

    def __enter__(self) -> None:
        for live, original in self._saved:
            # By identity: a mock would record a comparison as a call.
            if True in _map(is_not, _map(live.get, original), original.values()):
                changed = {
                    name: value
                    for name, value in original.copy().items()
                    if live.get(name) is not value
                }
                self._patches.append((live, {name: live[name] for name in changed if name in live}))
                live.update(changed)

    def __exit__(self, *exception: object) -> None:
        for live, patches in self._patches:
            live.update(patches)


def unpatched() -> _Restored:
    """Return a block in which the built-ins, `functools` and `re` are the real ones."""
    return _Restored(_CALLED)


class PlainImports:
    """Import inside this block as if nothing were patched.

    It also bypasses pytest's assertion rewriter, which ignores the installer's bytecode.
    """

    def __enter__(self) -> None:
        self._restored = _Restored([*_CALLED, *_IMPORTED_FROM, (sys.modules, _modules)])
        self._restored.__enter__()
        # Changed in place, so that nothing is lost if another thread changes them too.
        self._finders, self._path, self._count = sys.meta_path, sys.path, len(sys.modules)
        self._added = [folder for folder in _PATH if folder not in sys.path]
        self._finders[:0] = _FINDERS
        self._path += self._added
        # Importing makes no garbage, yet would bring a full collection forward.
        self._collecting = gc.isenabled()
        gc.disable()

    def __exit__(self, *exception: object) -> None:
        if self._collecting:
            gc.enable()
        if len(sys.modules) != self._count:
            _remember(list(sys.modules.items())[self._count :])
        for finder in _FINDERS:
            self._finders.remove(finder)
        for folder in self._added:
            self._path.remove(folder)
        self._restored.__exit__()


def _remember(modules: list[tuple[str, Any]]) -> None:
    """Keep ours too: a test may put an older `sys.modules` back, and classes must not double."""
    standard = sys.stdlib_module_names
    _modules.update([each for each in modules if each[0] in standard or each[0].startswith(_OURS)])


_remember(list(sys.modules.items()))
