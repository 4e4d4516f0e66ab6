"""Everything that is the same each time a given instruction is on a stack, computed once."""

from types import CodeType, FrameType, TracebackType

from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Detail, Frame
from pytest_richtrace.once import once
from pytest_richtrace.source import files
from pytest_richtrace.source.excerpts import excerpt
from pytest_richtrace.source.instructions import Instruction, first_handler, instruction_at
from pytest_richtrace.source.labels import name_code
from pytest_richtrace.source.statements import Statement
from pytest_richtrace.source.syntax import find_place
from pytest_richtrace.source.text import Source


class Owner:
    """A code object and its module. It holds no frame and no globals."""

    def __init__(self, code: CodeType, module: files.Module) -> None:
        self.code, self.module = code, module
        # Text given to `exec` borrows the globals, and so the name, of some other module.
        borrowed = code.co_filename.startswith("<") and not code.co_filename.startswith("<frozen")
        names = name_code(code, None if borrowed else module.name)
        self.label, self.base_label = names.label, names.base_label
        self.kind, self.class_name = names.kind, names.class_name
        self.sites: dict[int, Site] = {}

    def site(self, lasti: int) -> "Site":
        site = self.sites.get(lasti)
        if site is None:
            site = self.sites[lasti] = Site(self, lasti, instruction_at(self.code, lasti))
        return site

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
    """One instruction of a code object."""

    def __init__(self, owner: Owner, lasti: int, instruction: Instruction) -> None:
        code = owner.code
        self.owner, self.lasti = owner, lasti
        self.opname, self.event = instruction.name, instruction.event
        self.lineno, self.span = instruction.lineno, instruction.span
        self.code_id, self.code_name = id(code), code.co_name
        self.has_handlers = bool(code.co_exceptiontable)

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
        return Frame(
            path=owner.code.co_filename,
            lineno=self.lineno,
            label=owner.label,
            base_label=owner.base_label,
            absolute_path=file.absolute_path,
            module=owner.module.name,
            span=self.span,
            kind=owner.kind,
            event=self.event,
            origin=file.origin,
            package=file.package,
        )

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
    def brief(self) -> Detail:
        # The span of an `assert` is the whole statement, so there is no need to parse.
        whole = self.is_explained_assert
        statement = None if whole else self.statement
        return excerpt(self.source, self.lineno or 1, self.span, statement, carets=not whole)

    @once
    def in_context(self) -> Detail:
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


_owners: dict[int, Owner] = {}  # by the id of the code, which its owner keeps alive


def owner_of(frame: FrameType) -> Owner:
    """Return what is known of the frame's code. The code used least lately is forgotten first."""
    key = id(frame.f_code)
    owner = _owners.pop(key, None)
    if owner is None:
        owner = Owner(frame.f_code, files.Module(frame.f_globals))
        if len(_owners) >= limits.CACHED_CODE and (
            old := _owners.pop(next(iter(_owners.copy())), None)
        ):
            old.sites.clear()  # a cycle, which only a full collection would free
    _owners[key] = owner
    return owner


def site_of(frame: FrameType, lasti: int) -> Site:
    return owner_of(frame).site(lasti)


def site_of_link(link: TracebackType) -> Site:
    site, lineno = site_of(link.tb_frame, link.tb_lasti), link.tb_lineno
    if lineno and lineno > 0 and lineno != site.lineno:
        # A traceback made by hand or by an extension: only its line number is real.
        return Site(site.owner, site.lasti, Instruction(lineno=lineno))
    return site
