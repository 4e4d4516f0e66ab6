"""Everything that is the same each time a given instruction is on a stack, computed once."""

import re
from functools import cached_property
from types import CodeType, FrameType, TracebackType

from pytest_richtrace.capture import files
from pytest_richtrace.capture.annotations import Declaration
from pytest_richtrace.capture.excerpts import excerpt
from pytest_richtrace.capture.instructions import Instruction, instruction_at
from pytest_richtrace.capture.labels import name_code
from pytest_richtrace.capture.source import Source
from pytest_richtrace.capture.statements import Statement
from pytest_richtrace.capture.syntax import find_place
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Detail, Frame
from pytest_richtrace.model.text import one_line

HIDE = "__tracebackhide__"


class Code:
    """A code object and its module. It holds no frame and no globals."""

    def __init__(self, code: CodeType, module: files.Module) -> None:
        self.code, self.module = code, module
        # Text given to `exec` borrows the globals, and so the name, of some other module.
        borrowed = code.co_filename.startswith("<") and not code.co_filename.startswith("<frozen")
        self.names = name_code(code, None if borrowed else module.name)
        self.may_hide = HIDE in code.co_varnames + code.co_cellvars + code.co_names
        self.sites: dict[int, Site] = {}
        self.roles: dict[str, str] | None = None
        self.declarations: dict[str, Declaration] | None = None

    @cached_property
    def file(self) -> files.File:
        return files.locate(self.code, self.module)

    @cached_property
    def source(self) -> Source | str:
        return files.source_of(self.code, self.module, self.file)


class Site:
    def __init__(self, owner: Code, lasti: int, instruction: Instruction) -> None:
        self.owner, self.lasti, self.instruction = owner, lasti, instruction
        line = "" if instruction.lineno is None else f":{instruction.lineno}"
        self.text = f"{owner.code.co_filename}{line}:in '{owner.names.label}'"

    @cached_property
    def record(self) -> Frame:
        owner, (_, event, lineno, span) = self.owner, self.instruction
        file, names = owner.file, owner.names
        return Frame(
            one_line(owner.code.co_filename),
            lineno,
            one_line(names.label),
            one_line(names.base_label),
            file.absolute_path and one_line(file.absolute_path),
            owner.module.name and one_line(owner.module.name),
            span,
            names.kind,
            event,
            file.origin,
            file.package and one_line(file.package),
        )

    @cached_property
    def source(self) -> Source | str:
        source, (_, _, lineno, span) = self.owner.source, self.instruction
        if lineno is None:
            return "line unknown"
        if isinstance(source, Source) and (span.end_line if span else lineno) > len(source.lines):
            return files.SOURCE_CHANGED
        return source

    @cached_property
    def statement(self) -> Statement | None:
        span, code = self.instruction.span, self.owner.code
        if span is None or isinstance(self.source, str):
            return None
        place = find_place(self.source, code, span)
        return place and Statement(place, code, self.lasti, self.instruction)

    @cached_property
    def brief(self) -> Detail:
        return self._excerpt(context=False)

    @cached_property
    def in_context(self) -> Detail:
        return self._excerpt(context=True)

    def _excerpt(self, *, context: bool) -> Detail:
        if isinstance(self.source, str):
            return Detail(source_problem=self.source)
        _, _, lineno, span = self.instruction
        return excerpt(self.source.lines, lineno or 1, span, self.statement, context=context)

    @cached_property
    def cleans_up(self) -> bool:
        """Tell whether a `with`, `except` or `finally` here runs as an exception leaves."""
        if not self.owner.code.co_exceptiontable:
            return False
        if self.record.origin != "project":
            return self.owner.module.name == "unittest.mock"  # `@patch` undoes its work
        return bool(self.statement and self.statement.cleans_up)

    @cached_property
    def called_name(self) -> str | None:
        """The last word before the call's bracket: a cheap hint that saves parsing."""
        span = self.instruction.span
        if span is None or isinstance(self.source, str):
            return None
        found = re.match(r"[\w.]*?(\w+)\(", self.source.lines[span.line - 1][span.column :][:200])
        return found and found[1]


_codes: dict[int, Code] = {}


def site_of(frame: FrameType, lasti: int) -> Site:
    try:
        return _codes[id(frame.f_code)].sites[lasti]
    except KeyError:
        return _new_site(frame, lasti, None)


def site_of_entry(entry: TracebackType) -> Site:
    try:
        return _codes[id(entry.tb_frame.f_code)].sites[entry.tb_lasti]
    except KeyError:
        return _new_site(entry.tb_frame, entry.tb_lasti, entry.tb_lineno)


def _new_site(frame: FrameType, lasti: int, lineno: int | None) -> Site:
    code = frame.f_code
    owner = _codes.get(id(code))
    if owner is None:
        if len(_codes) >= limits.CACHE_ENTRIES:
            _codes.clear()
        owner = _codes[id(code)] = Code(code, files.module_from(frame.f_globals))
    instruction = instruction_at(code, lasti)
    if lineno and lineno > 0 and lineno != instruction.lineno:
        # A traceback made by hand or by an extension: only its line number is real.
        return Site(owner, lasti, Instruction("", None, lineno, None))
    site = owner.sites[lasti] = Site(owner, lasti, instruction)
    return site
