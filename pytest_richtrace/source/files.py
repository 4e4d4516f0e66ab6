"""Find the file behind a code object, and the text that it was compiled from."""

from types import CodeType
from typing import Any

from pytest_richtrace.fallback import RUNNER
from pytest_richtrace.pristine import START_FOLDER, real
from pytest_richtrace.safe import name_of
from pytest_richtrace.source.project import File, classify
from pytest_richtrace.source.text import NOT_FOUND, Source, is_file, read_source, registered_source

NO_SOURCE = "no source for this code"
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


def is_absolute(path: str) -> bool:
    return path.startswith(real.sep) or (real.sep == "\\" and path[1:2] == ":")


def locate(code: CodeType, module: Module) -> File:
    name = code.co_filename
    package = (module.name or "").partition(".")[0]
    if name.startswith("<frozen "):
        return File(None, "runner" if "importlib._bootstrap" in name else "library", package)
    if name.startswith("<") and name.endswith(">"):
        return _generated(code, module, None)
    if is_absolute(name):
        file = classify(name)
        if package in RUNNER and name.endswith(".py"):
            return File(file.absolute_path, "runner", package)
        if file.origin != "project" or (name == module.file and name.endswith(".py")):
            return file
    elif module.file and is_absolute(module.file) and not module.file.endswith(".py"):
        file = classify(module.file)  # Cython names frames after the .pyx file that it built
        if file.origin != "project":
            return File(None, file.origin, file.package)
    return _prove(code, module)


def _prove(code: CodeType, module: Module) -> File:
    """Find a file that compiles to this code, since its name cannot be taken on trust."""
    name, paths = code.co_filename, _candidates(code.co_filename, module)
    for path in paths:
        source = read_source(path, module.archive)
        if isinstance(source, Source) and source.holds(code, module.rewriter):
            return classify(path)._replace(proven=source)
    existing = next(filter(is_file, paths), None)
    if existing and name.rpartition(".")[2] not in ("py", name):
        return classify(existing)._replace(is_python=False)  # a template, a document, Cython
    absolute = classify(name).absolute_path if existing and is_absolute(name) else None
    if name == module.file and name.endswith(".py"):
        return File(absolute, "project")
    return _generated(code, module, absolute)


def _candidates(name: str, module: Module) -> list[str]:
    if is_absolute(name):
        paths = [name]
    else:
        paths = [folder + real.sep + name for folder in (START_FOLDER, real.current_folder())]
    base_name = name.rpartition(real.sep)[2]
    if module.file and is_absolute(module.file):
        beside = module.file.rpartition(real.sep)[0] + real.sep + base_name
        if beside == module.file or name.endswith(".pyx"):
            paths.insert(0, beside)
    return paths


def _generated(code: CodeType, module: Module, absolute_path: str | None) -> File:
    source = registered_source(code.co_filename)
    proven = source if source and source.holds(code, module.rewriter) else None
    return File(absolute_path, "generated", proven=proven)


def source_of(code: CodeType, module: Module, file: File) -> Source | str:
    """Return the source that this code was compiled from, or why it cannot be shown."""
    if file.proven:
        return file.proven
    if file.origin == "generated" or (file.absolute_path is None and file.origin != "project"):
        return NO_SOURCE
    path = code.co_filename if module.archive else file.absolute_path
    source = read_source(path, module.archive) if path else NOT_FOUND
    if isinstance(source, str) or not file.is_python:
        return source
    if code.co_filename != module.file:
        return source if source.holds(code, module.rewriter) else NO_SOURCE
    if source.recent and not source.holds(code, module.rewriter):
        return SOURCE_CHANGED
    return source
