"""Everything that is the same each time a given instruction is on a stack, computed once."""

from collections import deque
from types import CodeType, FrameType, TracebackType
from typing import Any

from pytest_richtrace.capture import files
from pytest_richtrace.capture.excerpts import Excerpt, excerpt
from pytest_richtrace.capture.instructions import Instruction, first_handler, instruction_at
from pytest_richtrace.capture.labels import name_code
from pytest_richtrace.capture.source import Source
from pytest_richtrace.capture.statements import Statement
from pytest_richtrace.capture.syntax import find_place
from pytest_richtrace.model import limits
from pytest_richtrace.model.once import once
from pytest_richtrace.model.records import Frame, make
from pytest_richtrace.model.text import one_line

_TRIAL = 96


class Code:
    """A code object and its module. It holds no frame and no globals."""

    def __init__(self, code: CodeType, module: files.Module) -> None:
        self.code, self.module = code, module
        # Text given to `exec` borrows the globals, and so the name, of some other module.
        borrowed = code.co_filename.startswith("<") and not code.co_filename.startswith("<frozen")
        names = name_code(code, None if borrowed else module.name)
        self.label, self.base_label, self.kind, self.class_name = names
        self.sites: dict[int, Site] = {}

    @once
    def shared_names(self) -> tuple[str, ...]:
        """The variables that other functions can rebind."""
        return self.code.co_cellvars + self.code.co_freevars

    @once
    def file(self) -> files.File:
        return files.locate(self.code, self.module)

    @once
    def source(self) -> Source | str:
        return files.source_of(self.code, self.module, self.file)


class Site:
    def __init__(self, owner: Code, lasti: int, instruction: Instruction) -> None:
        code = owner.code
        self.owner, self.lasti = owner, lasti
        self.opname, self.event, self.lineno, self.span = instruction
        self.code_id, self.code_name = id(code), code.co_name
        self.has_handlers = bool(code.co_exceptiontable)
        # What `anatomy` and `search` have worked out, kept for as long as the site is.
        self.slots: Any = None
        self.leads: Any = None

    @once
    def origin(self) -> str:
        return self.owner.file.origin

    @once
    def text(self) -> str:
        lineno, owner = self.lineno, self.owner
        return f"{owner.code.co_filename}{f':{lineno}' if lineno else ''}:in '{owner.label}'"

    @once
    def record(self) -> Frame:
        owner, file = self.owner, self.owner.file
        texts: Any = (
            *(owner.code.co_filename, owner.label, owner.base_label),
            *(file.absolute_path, owner.module.name, file.package),
        )
        if not "".join(filter(None, texts)).isprintable():
            texts = [text and one_line(text) for text in texts]
        path, *names, package = texts
        about = self.span, owner.kind, self.event, file.origin, package
        return make(Frame, (path, self.lineno, *names, *about, (), None))

    @once
    def source(self) -> Source | str:
        source, span = self.owner.source, self.span
        if self.lineno is None:
            return "line unknown"
        if isinstance(source, Source) and (span.end_line if span else self.lineno) > len(
            source.lines
        ):
            return files.SOURCE_CHANGED
        return source

    @once
    def statement(self) -> Statement | None:
        span, code = self.span, self.owner.code
        if span is None or isinstance(self.source, str):
            return None
        place = find_place(self.source, code, span)
        return place and Statement(place, code, self.lasti, self.opname, self.event)

    @once
    def brief(self) -> Excerpt:
        # The span of an `assert` is the whole statement, so there is no need to parse.
        whole = self.is_explained_assert
        statement = None if whole else self.statement
        return excerpt(self.source, self.lineno or 1, self.span, statement, carets=not whole)

    @once
    def in_context(self) -> Excerpt:
        return excerpt(self.source, self.lineno or 1, self.span, self.statement, context=True)

    def exact_event(self, *, reraised: bool) -> str | None:
        if self.event != "raise":
            return self.event
        return "re-raise" if reraised else "assert" if self._is_assert else "raise"

    @once
    def _is_assert(self) -> bool:
        """Only the source tells an `assert` from a `raise`."""
        if self.is_explained_assert or self._starts_with("raise"):
            return self.is_explained_assert
        return bool(self.statement and self.statement.is_assert)

    @once
    def cleans_up(self) -> bool:
        """Tell whether a `with`, `except` or `finally` here runs as an exception leaves."""
        if not self.has_handlers:
            return False
        code = self.owner.code
        if self.origin != "project":
            # Of a library's frames, a decorator's wrapper is the one that undoes a test's settings.
            wraps = self.origin == "library" and "<locals>" in code.co_qualname
            patches = self.owner.module.name == "unittest.mock"
            return patches or (wraps and first_handler(code, self.lasti) == "with")
        handler = first_handler(code, self.lasti)  # mostly saves parsing
        if handler != "other":
            return handler == "with"
        return bool(self.statement and self.statement.cleans_up)

    @once
    def is_explained_assert(self) -> bool:
        """Tell whether this is a failed `assert` whose values pytest has put in the message."""
        rewritten = self.owner.module.rewriter is not None
        return rewritten and self.event == "raise" and self._starts_with("assert")

    @once
    def called_name(self) -> str | None:
        """The last word before the call's bracket: a cheap hint that saves parsing."""
        *owners, name = self._opening().partition("(")[0].split(".")
        return name if all(map(str.isidentifier, owners)) else None

    def _starts_with(self, keyword: str) -> bool:
        return self._opening().startswith((f"{keyword} ", f"{keyword}(", f"{keyword}\t"))

    def _opening(self) -> str:
        span = self.span
        if span is None or isinstance(self.source, str):
            return ""
        line = self.source.lines[span.line - 1]
        return line[span.column : span.column + 200] if line[: span.column].isascii() else ""


_codes: dict[int, Code] = {}
_seen_before: set[int] = set()
_on_trial: deque[int] = deque()


def site_of(frame: FrameType, lasti: int) -> Site:
    owner = _codes.get(id(frame.f_code))
    return (owner and owner.sites.get(lasti)) or _new_site(frame, lasti, None)


def site_of_link(link: TracebackType) -> Site:
    owner = _codes.get(id(link.tb_frame.f_code))
    known = owner and owner.sites.get(link.tb_lasti)
    return known or _new_site(link.tb_frame, link.tb_lasti, link.tb_lineno)


def _new_site(frame: FrameType, lasti: int, lineno: int | None) -> Site:
    code = frame.f_code
    owner = _codes.get(id(code))
    if owner is None:
        owner = Code(code, files.Module(frame.f_globals))
        _admit(owner)
    instruction = instruction_at(code, lasti)
    if lineno and lineno > 0 and lineno != instruction[2]:
        # A traceback made by hand or by an extension: only its line number is real.
        return Site(owner, lasti, ("", None, lineno, None))
    site = owner.sites[lasti] = Site(owner, lasti, instruction)
    return site


def _admit(owner: Code) -> None:
    """Cache code for good only at its second coming.

    Most test functions fail once, and their syntax trees would slow every garbage collection.
    """
    if len(_codes) + len(_seen_before) >= limits.CACHE_ENTRIES:
        _codes.clear()
        _seen_before.clear()
    key = id(owner.code)
    _codes[key] = owner
    if key not in _seen_before:
        _seen_before.add(key)
        _on_trial.append(key)
        if len(_on_trial) > _TRIAL and (oldest := _codes.pop(_on_trial.popleft(), None)):
            oldest.sites.clear()  # a cycle, which only a full collection would free
