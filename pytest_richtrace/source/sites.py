"""Everything that is the same each time a given instruction is on a stack, computed once."""

import re
from types import CodeType, FrameType, TracebackType

from pytest_richtrace.current import current
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Detail, Frame
from pytest_richtrace.once import once
from pytest_richtrace.pristine import real
from pytest_richtrace.source import files
from pytest_richtrace.source.bindings import Bindings
from pytest_richtrace.source.effects import Effects
from pytest_richtrace.source.excerpts import split_line, statement_excerpt, with_context, with_lines
from pytest_richtrace.source.instructions import (
    Instruction,
    has_handler,
    instruction_at,
    operations,
)
from pytest_richtrace.source.labels import name_code
from pytest_richtrace.source.project import File
from pytest_richtrace.source.slices import Slice, slice_of
from pytest_richtrace.source.statements import Statement
from pytest_richtrace.source.syntax import find_place
from pytest_richtrace.source.text import UNREADABLE, Source


class Owner:
    """A code object and its module. It holds no frame and no globals."""

    def __init__(self, code: CodeType, module: files.Module) -> None:
        self.code, self.module = code, module
        # Text given to `exec` borrows the globals, and so the name, of some other module.
        borrowed = code.co_filename.startswith("<") and not code.co_filename.startswith("<frozen")
        names = name_code(code, None if borrowed else module.name)
        self.label, self.base_label = names.label, names.base_label
        self.kind, self.class_name = names.kind, names.class_name
        self.project = current.settings.project
        self._source: Source | str | None = None
        self.sites: dict[int, Site] = {}

    def site(self, lasti: int) -> "Site":
        site = self.sites.get(lasti)
        if site is None:
            site = self.sites[lasti] = Site(self, lasti, instruction_at(self.code, lasti))
        return site

    @once
    def file(self) -> File:
        return files.locate(self.code, self.module)

    @property
    def source(self) -> Source | str:
        source = self._source
        if source is None or (isinstance(source, str) and source.startswith(UNREADABLE)):
            source = self._source = files.source_of(self.code, self.module, self.file)
        return source

    @once
    def is_test_code(self) -> bool:
        """pytest rewrites test modules and conftests; their helpers sit in the same folders."""
        path = self.code.co_filename.removeprefix(self.project.root).replace(real.sep, "/")
        return self.module.rewriter is not None or bool(
            re.search(r"(^|/)(tests?|testing)/[^/]*$", path)
        )


class Site:
    """One instruction of a code object."""

    def __init__(self, owner: Owner, lasti: int, instruction: Instruction) -> None:
        code = owner.code
        self.owner, self.lasti = owner, lasti
        self.opname, self.event = instruction.name, instruction.event
        self.lineno, self.span = instruction.lineno, instruction.span
        self.code_id, self.code_name = id(code), code.co_name
        self._slices: dict[tuple[int, bool], Slice] = {}
        self._excerpts: dict[tuple[tuple[int, ...], bool], Detail] = {}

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

    @property
    def source(self) -> Source | str:
        source, last = self.owner.source, self.span.end_line if self.span else self.lineno
        if last is None:
            return "line unknown"
        return (
            files.SOURCE_CHANGED
            if isinstance(source, Source) and last > len(source.lines)
            else source
        )

    @once
    def statement(self) -> Statement | None:
        source, span, code = self.source, self.span, self.owner.code
        if span is None or isinstance(source, str) or not self.owner.file.is_python:
            return None
        place = find_place(source, code, span)
        return place and Statement(place, code, self.lasti, self.opname, self.event)

    @once
    def bindings(self) -> Bindings | None:
        return Bindings(self.statement) if self.statement else None

    def slice(self, room: int, *, in_test: bool) -> Slice:
        source, key = self.source, (room, in_test)
        if isinstance(source, str) or self.statement is None:
            return Slice()
        if key not in self._slices:
            self._slices[key] = slice_of(self.statement, source.lines, room, in_test=in_test)
        return self._slices[key]

    def excerpt(self, led_here: tuple[int, ...], *, context: bool, message: str) -> Detail:
        """Return the statement and the lines that led to it, perhaps in their `context`."""
        source, key = self.source, (led_here, context)
        if isinstance(source, str):
            return Detail(source_problem=source)
        if key in self._excerpts:
            return self._excerpts[key]
        clues = re.findall(r"'(\w+)'", message[:500])
        span = self.span if self.owner.file.is_python else None
        detail = statement_excerpt(source.lines, self.lineno or 1, span, self.statement, clues)
        detail = with_lines(detail, source.lines, led_here, led_here=True)
        if context and self.statement:
            detail = with_context(detail, source.lines, self.statement)
        if not detail.more_lines:  # else the message chose some of its lines
            self._excerpts[key] = detail
        return detail

    @once
    def quoted(self) -> Detail | None:
        """The frame's line alone, which takes no parsing."""
        if isinstance(self.source, str) or not self.lineno:
            return None
        line = split_line(self.lineno, self.source.lines[self.lineno - 1])
        return Detail(source=(line,), quoted=True)

    @once
    def quoted_record(self) -> Frame:
        return self.record._replace(detail=self.quoted)

    @once
    def failing_text(self) -> str:
        source, lineno = self.source, self.lineno
        if isinstance(source, str) or lineno is None:
            return ""
        lines = source.lines[lineno - 1 : self.span.end_line if self.span else lineno]
        return "\n".join(line[: limits.MESSAGE] for line in lines)

    @once
    def on_leaving(self) -> Effects | None:
        """What runs here as an exception passes through; None if nothing does."""
        code = self.owner.code
        may_loop = self.origin == "project" and "FOR_ITER" in operations(code)
        if not (may_loop or has_handler(code, self.lasti)):
            return None
        return (
            self.statement.effects_on_leaving(caught=False)
            if self.statement
            else Effects(writes=True)
        )

    @once
    def on_catching(self) -> Effects:
        return (
            self.statement.effects_on_leaving(caught=True)
            if self.statement
            else Effects(writes=True)
        )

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
    """Return what is known of the frame's code. The code seen first is forgotten first."""
    owner = _owners.get(id(frame.f_code))
    if owner is None or owner.project is not current.settings.project:
        if len(_owners) >= limits.CACHED_CODE:
            for key in list(_owners)[: limits.CACHED_CODE // 4]:
                if old := _owners.pop(key, None):
                    old.sites.clear()  # a cycle, which only a full collection would free
        owner = _owners[id(frame.f_code)] = Owner(frame.f_code, files.Module(frame.f_globals))
    return owner


def site_of(frame: FrameType, lasti: int) -> Site:
    owner = owner_of(frame)
    return owner.sites.get(lasti) or owner.site(lasti)


def site_of_link(link: TracebackType) -> Site:
    site, lineno = site_of(link.tb_frame, link.tb_lasti), link.tb_lineno
    if lineno and lineno > 0 and lineno != site.lineno:
        # A traceback made by hand or by an extension: only its line number is real.
        return Site(site.owner, site.lasti, Instruction(lineno=lineno))
    return site
