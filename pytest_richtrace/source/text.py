"""Read source files, and tell whether one still holds the code that ran."""

import ast
import linecache
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from importlib.util import decode_source
from stat import S_ISREG
from types import CodeType
from typing import Any

from pytest_richtrace.model import limits
from pytest_richtrace.pristine import PlainImports, real
from pytest_richtrace.safe import objects

NOT_FOUND = "source file not found"
UNREADABLE = "source file cannot be read"

_NUMBER_THEN_KEYWORD = "[0-9](?:and|else|for|i[fns]|not|or)"
_UNCOMPILABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


class Source:
    """The text of one version of a file."""

    def __init__(self, text: str, *, recent: bool) -> None:
        # Only "\n" ends a line for the compiler; `splitlines` would also split at a form feed.
        self.lines = text.split("\n")
        self.recent = recent
        self._compiled: dict[object, dict[tuple[str, int], list[CodeType]]] = {}

    def code_objects(self, rewriter: Any = None) -> dict[tuple[str, int], list[CodeType]]:
        """Return all that the text compiles to, by name and first line.

        `rewriter` is pytest's assertion rewriting module, for code that went through it.
        """
        if rewriter not in self._compiled:
            found: dict[tuple[str, int], list[CodeType]] = {}
            for code in nested_code(_compile("\n".join(self.lines), rewriter)):
                found.setdefault((code.co_name, code.co_firstlineno), []).append(code)
            self._compiled[rewriter] = found
        return self._compiled[rewriter]

    def holds(self, code: CodeType, rewriter: Any) -> bool:
        candidates = self.code_objects(rewriter).get((code.co_name, code.co_firstlineno), ())
        return any(
            all(map(_are_alike, nested_code(candidate), nested_code(code)))
            for candidate in candidates
        )


def _are_alike(one: CodeType, other: CodeType) -> bool:
    """Compare without nested code, for which `==` takes twice as long at each level."""
    flat = [
        code.replace(
            co_consts=tuple(None if type(each) is CodeType else each for each in code.co_consts)
        )
        for code in (one, other)
    ]
    return flat[0] == flat[1] and list(one.co_positions()) == list(other.co_positions())


def read_source(path: str, archive: Any = None) -> Source | str:
    """Return the file's present text, or why there is none. `archive` is a zip importer."""
    try:
        status = real.stat(path if archive is None else archive.archive)
        if not S_ISREG(status.st_mode):
            return NOT_FOUND
        if status.st_size > limits.SOURCE_BYTES and not archive:
            return f"source file has more than {limits.SOURCE_BYTES:,} bytes"
        changed = max(status.st_mtime_ns, status.st_ctime_ns)
        return _read(path, archive, changed, status.st_size)
    except (FileNotFoundError, NotADirectoryError):
        return NOT_FOUND
    except Exception as error:  # from the system, the file's codec or the archive's decompressor
        return f"{UNREADABLE}: {getattr(error, 'strerror', None) or type(error).__name__}"


def is_file(path: str) -> bool:
    try:
        return S_ISREG(real.stat(path).st_mode)
    except (OSError, ValueError):
        return False


def registered_source(name: str) -> Source | None:
    """Return the text that a generator of code left in `linecache`, without calling any loader."""
    entry = objects.as_dict(linecache.cache).get(name)
    if type(entry) is not tuple or len(entry) != 4 or type(entry[2]) is not list:
        return None
    text = "\n".join(objects.as_text(line).removesuffix("\n") for line in entry[2])
    return Source(text, recent=True) if len(text) < limits.SOURCE_BYTES else None


@lru_cache(limits.CACHED_FILES)
def _read(path: str, archive: Any, changed_ns: int, size: int) -> Source:
    if archive is not None:
        data = archive.get_data(path)
    else:
        with real.open(path, "rb", buffering=0) as file:
            data = file.read()
    with PlainImports():  # of `tokenize`, and of the file's codec
        text = decode_source(data)
    # File times come from a coarser clock than `started_ns`.
    return Source(text, recent=archive is not None or changed_ns > real.started_ns - 20_000_000)


def parse(text: str) -> ast.Module | None:
    """Return the syntax tree of the text, or None, without repeating the compiler's warnings."""
    try:
        # `catch_warnings` disturbs other threads, so only where a warning is possible.
        if "\\" in text or re.search(_NUMBER_THEN_KEYWORD, text):
            with warnings.catch_warnings(action="ignore"):
                return _parse(text)
        return _parse(text)
    except _UNCOMPILABLE:
        return None


def _parse(text: str) -> ast.Module:
    tree: Any = compile(text, "<source>", "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    return tree  # type: ignore[no-any-return]


def _compile(text: str, rewriter: Any) -> CodeType | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            if rewriter is None:
                return compile(text, "<source>", "exec", dont_inherit=True)
            tree = _parse(text)
            rewriter.rewrite_asserts(tree, text.encode())
            return compile(tree, "<source>", "exec", dont_inherit=True)
    except _UNCOMPILABLE:
        return None


def nested_code(code: CodeType | None) -> Iterator[CodeType]:
    if code is not None:
        yield code
        for constant in code.co_consts:
            if type(constant) is CodeType:
                yield from nested_code(constant)
