"""Find the file behind a code object, and whose it is: the project's, a library's or pytest's."""

from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple

from pytest_richtrace.fallback import RUNNER
from pytest_richtrace.model import limits
from pytest_richtrace.pristine import START_FOLDER, real
from pytest_richtrace.safe import name_of
from pytest_richtrace.source.text import Source, read_source

_INSTALLED = [f"{real.sep}{folder}{real.sep}" for folder in ("site-packages", "dist-packages")]

NO_SOURCE = "no source for this code"
SOURCE_GONE = "source file is gone or out of reach"
SOURCE_CHANGED = "source file has changed since this code was loaded"


class Module:
    """What a frame's globals say about their module, without keeping the globals alive."""

    def __init__(self, scope: dict[str, Any]) -> None:
        name, file = dict.get(scope, "__name__"), dict.get(scope, "__file__")
        loader = dict.get(scope, "__loader__")
        self.name = name if type(name) is str else None
        self.file = file if type(file) is str else None
        self.archive = loader if name_of(type(loader)) == "zipimporter" else None
        self.rewriter = dict.get(scope, "@pytest_ar")


class File(NamedTuple):
    absolute_path: str | None
    origin: str
    package: str | None = None
    proven: Source | None = None  # its text, if that had to be compiled to trust the name


def is_absolute(path: str) -> bool:
    return path.startswith(real.sep) or (real.sep == "\\" and path[1:2] == ":")


@lru_cache(limits.CACHE_ENTRIES)
def classify(path: str) -> File:
    """Return what an absolute path alone says about a file."""
    try:
        resolved = real.realpath(path)
    except (OSError, ValueError):
        resolved = path
    # An editable install made of links resolves to a place outside site-packages.
    inside = next((resolved.rpartition(mark)[2] for mark in _INSTALLED if mark in resolved), None)
    if inside is None and path.startswith(real.stdlib):
        inside = path.removeprefix(real.stdlib)
        if inside.startswith(("site-packages", "dist-packages")):
            inside = None
    if inside is None:
        return File(resolved, "project")
    package = inside.partition(real.sep)[0].partition(".")[0]
    return File(resolved, "runner" if package in RUNNER else "library", package)


def locate(code: CodeType, module: Module) -> File:
    name = code.co_filename
    package = (module.name or "").partition(".")[0]
    if name.startswith("<frozen "):
        return File(None, "runner" if "importlib._bootstrap" in name else "library", package)
    if name.startswith("<") and name.endswith(">"):
        return File(None, "generated")
    if is_absolute(name):
        file = classify(name)
        if package in RUNNER:
            return File(file.absolute_path, "runner", package)
        if file.origin != "project" or (name == module.file and name.endswith(".py")):
            return file
    elif module.file and is_absolute(module.file) and not module.file.endswith(".py"):
        # Cython names its frames after the .pyx file that the extension was built from.
        file = classify(module.file)
        return File(None, file.origin, file.package)
    return _prove(code, module)


def _prove(code: CodeType, module: Module) -> File:
    """Find a file that compiles to this code, since its name cannot be taken on trust."""
    name = code.co_filename
    if is_absolute(name):
        candidates = [name]
    else:
        candidates = [folder + real.sep + name for folder in (START_FOLDER, real.current_folder())]
    base_name = name.rpartition(real.sep)[2]
    if module.file and is_absolute(module.file) and module.file.endswith(base_name):
        candidates.insert(0, module.file)
    for path in candidates:
        source = read_source(path, module.archive)
        if source and source.holds(code, module.rewriter):
            file = classify(path)
            return File(file.absolute_path, file.origin, file.package, source)
    exists = is_absolute(name) and read_source(name) is not None
    origin = "project" if name == module.file and name.endswith(".py") else "generated"
    return File(classify(name).absolute_path if exists else None, origin)


def source_of(code: CodeType, module: Module, file: File) -> Source | str:
    """Return the source that this code was compiled from, or why it cannot be shown."""
    if file.proven:
        return file.proven
    if file.origin == "generated" or (file.absolute_path is None and file.origin != "project"):
        return NO_SOURCE
    path = code.co_filename if module.archive else file.absolute_path
    source = read_source(path, module.archive) if path else None
    if source is None:
        return SOURCE_GONE
    if code.co_filename != module.file:
        return source if source.holds(code, module.rewriter) else NO_SOURCE
    if source.recent and not source.holds(code, module.rewriter):
        return SOURCE_CHANGED
    return source
