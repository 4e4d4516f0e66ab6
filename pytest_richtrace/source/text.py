"""Read source files, and tell whether one still holds the code that ran."""

import ast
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

_NUMBER_THEN_KEYWORD = "[0-9](?:and|else|for|i[fns]|not|or)"
_UNCOMPILABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


class Source:
    """The text of one version of a file."""

    def __init__(self, data: bytes, *, recent: bool) -> None:
        # Only "\n" ends a line for the compiler; `splitlines` would also split at a form feed.
        with PlainImports():  # of `tokenize`, and of the file's codec
            self.lines = decode_source(data).split("\n")
        self.recent = recent
        self._compiled: dict[object, dict[tuple[str, int], list[CodeType]]] = {}

    def code_objects(self, rewriter: Any = None) -> dict[tuple[str, int], list[CodeType]]:
        """Return all that the text compiles to, by name and first line.

        `rewriter` is pytest's assertion rewriting module, for code that went through it.
        """
        if rewriter not in self._compiled:
            found: dict[tuple[str, int], list[CodeType]] = {}
            for code in _nested(_compile("\n".join(self.lines), rewriter)):
                found.setdefault((code.co_name, code.co_firstlineno), []).append(code)
            self._compiled[rewriter] = found
        return self._compiled[rewriter]

    def holds(self, code: CodeType, rewriter: Any) -> bool:
        return any(
            candidate == code and list(candidate.co_positions()) == list(code.co_positions())
            for candidate in self.code_objects(rewriter).get(
                (code.co_name, code.co_firstlineno), ()
            )
        )


def read_source(path: str, archive: Any = None) -> Source | None:
    """Return the file's present text; None if it has none. `archive` is a zip importer."""
    try:
        status = real.stat(path if archive is None else archive.archive)
        if not S_ISREG(status.st_mode) or (status.st_size > limits.SOURCE_BYTES and not archive):
            return None
        changed = max(status.st_mtime_ns, status.st_ctime_ns)
        return _read(path, archive, changed, status.st_size)
    except Exception:  # from the system, the file's codec or the archive's decompressor
        return None


@lru_cache(limits.CACHED_FILES)
def _read(path: str, archive: Any, changed_ns: int, size: int) -> Source:
    if archive is not None:
        return Source(archive.get_data(path), recent=True)
    with real.open(path, "rb", buffering=0) as file:
        # File times come from a coarser clock than `started_ns`.
        return Source(file.read(), recent=changed_ns > real.started_ns - 20_000_000)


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


def _nested(code: CodeType | None) -> Iterator[CodeType]:
    if code is not None:
        yield code
        for constant in code.co_consts:
            if type(constant) is CodeType:
                yield from _nested(constant)
