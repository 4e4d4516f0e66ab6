"""What the syntax says about one failing place. Worked out once per call site."""

import ast
from collections.abc import Iterable
from types import CodeType
from typing import Any, NamedTuple

from pytest_richtrace.model.records import Span
from pytest_richtrace.once import once
from pytest_richtrace.pristine import real
from pytest_richtrace.source.instructions import twins_before
from pytest_richtrace.source.reads import (
    COMPREHENSIONS,
    Read,
    as_read,
    comprehension_variables,
    mangled,
    reads_in,
)
from pytest_richtrace.source.syntax import DEFINITIONS, FUNCTIONS, Place, children

_WITH = (ast.With, ast.AsyncWith)
_TRY = (ast.Try, ast.TryStar)
_FOR = (ast.For, ast.AsyncFor)
_BODIES = (ast.stmt, ast.ExceptHandler, ast.match_case)
_MUTATORS = frozenset(
    "add append clear discard extend insert pop popitem popleft remove reverse setdefault sort "
    "update".split()
)
# From 3.12 these run in their parent's frame, which gets its old variables back on the way out.
_INLINED = COMPREHENSIONS[:3] if real.version >= (3, 12) else ()


class Block(NamedTuple):
    """One item of a `with` statement."""

    span: Span
    read: Read | None
    node: ast.With | ast.AsyncWith


class Statement:
    def __init__(
        self, place: Place, code: CodeType, lasti: int, opname: str, event: str | None
    ) -> None:
        self._path, self._offset = place.path, place.offset
        self._code, self._opname, self._event = code, opname, event
        path = self._path
        found = path[-1]
        self.node: Any = next(
            node for node in reversed(path) if isinstance(node, (ast.stmt, ast.ExceptHandler))
        )
        # Before 3.12.8 these spans cover the whole block.
        if path[-1] is self.node and isinstance(self.node, _FOR):
            path.append(self.node.iter)
        elif path[-1] is self.node and isinstance(self.node, _WITH):
            items = self.node.items
            if event == "with" or len(items) == 1:
                path.append(items[twins_before(code, lasti) % len(items)].context_expr)
        self.narrowed_span = self.span_of(path[-1]) if path[-1] is not found else None
        own = isinstance(path[0], FUNCTIONS) and path[0].name == code.co_name
        self.function: ast.FunctionDef | None = path[0] if own else None

    def span_of(self, node: Any) -> Span:
        offset = self._offset
        return Span(
            node.lineno + offset, node.col_offset, node.end_lineno + offset, node.end_col_offset
        )

    @property
    def is_assert(self) -> bool:
        """Tell whether an `assert` itself failed, not something that it evaluated."""
        return type(self.node) is ast.Assert and self._event == "raise"

    @property
    def extent(self) -> Span:
        """The statement; of a compound one, its head or the decorator that failed."""
        node = self.node
        for decorator in getattr(node, "decorator_list", ()):
            if decorator in self._path:
                return self.span_of(decorator)
        whole = self.span_of(node)
        if not hasattr(node, "body") and type(node) is not ast.Match:
            return whole
        if type(node) is ast.Match and self._path[-1] is not node:
            return self.span_of(self._path[self._path.index(node) + 1])
        ends = [
            part.end_lineno + self._offset
            for child in self._head()
            for part in ast.walk(child)
            if hasattr(part, "end_lineno")
        ]
        return Span(whole.line, whole.column, max([whole.line, *ends]), 0)

    @property
    def failed_whole(self) -> bool:
        """Tell whether carets would add nothing to the statement."""
        failing = self._path[-1]
        if self.is_assert or failing is self.node:
            return True
        return type(self.node) is ast.Expr and failing is self.node.value

    def start_from(self, line: int) -> int:
        """Return the first line from this one on where a statement, not a docstring, starts."""
        starts = [
            child.lineno + self._offset
            for node in self._enclosing
            for child in children(node)
            if isinstance(child, (ast.stmt, ast.ExceptHandler))
            and not (type(child) is ast.Expr and type(child.value) is ast.Constant)
        ]
        return min((start for start in starts if start >= line), default=self.extent.line)

    def _head(self) -> list[ast.AST]:
        decorators = getattr(self.node, "decorator_list", ())
        return [
            child
            for child in children(self.node)
            if not isinstance(child, _BODIES) and child not in decorators
        ]

    @once
    def reads(self) -> tuple[Read, ...]:
        """What the failing expression read, without the look-up that failed."""
        failing, code = self._path[-1], self._code
        found: list[Read | None] = []
        parts: Iterable[ast.AST] = [failing]
        if failing is self.node or self._event == "unpack" or self.is_assert:
            parts = self._head()
            if type(self.node) is ast.AugAssign:
                found, parts = [as_read(self.node.target, code)], [self.node.value]
            elif type(self.node) is ast.Raise:  # the report shows the exceptions themselves
                parts = [part for part in parts if type(part) is not ast.Name]
        elif self._opname.startswith(("LOAD_", "BINARY_")) and self._event != "with":
            parts = children(failing)
        # The variables of an inlined comprehension are gone, but not what it went through.
        parts = [*parts, *(node.generators[0].iter for node in self._inlined[:1])]
        found += [read for part in parts for read in reads_in(part, code)]
        # In `stack[-1] / stack.pop()`, what was read is no longer there.
        changed = tuple(
            read.base.text
            for read in found
            if read
            and read.base
            and read.kind == "attribute"
            and read.operand in _MUTATORS
            and not (self.callee and read.text == self.callee.text)
        )
        kept = {read.text: read for read in found if read and not _is_within(read, changed)}
        return tuple(
            read for text, read in kept.items() if not (read.is_literal or _is_unittest_check(text))
        )

    @once
    def deep_arguments(self) -> tuple[Read, ...]:
        """The attributes and subscripts among them, the callee apart."""
        callee = self.callee and self.callee.text
        deep = (read.base if read.text == callee else read for read in self.reads)
        return tuple(read for read in deep if read and read.base)

    @once
    def shadowed(self) -> frozenset[str]:
        """Names for which the frame no longer holds what the expression saw."""
        names = {name for node in self._inlined for name in comprehension_variables(node)}
        if names and not self.function and self._code.co_name[0] != "<":
            names.update(self._code.co_names)  # a comprehension cannot see its class's names
        failing = self._path[-1]
        parts = self._head() if failing is self.node else [failing]
        inner = (node for part in parts for node in ast.walk(part))
        names.update(node.target.id for node in inner if type(node) is ast.NamedExpr)
        later = [part for node in self._tries() for part in self._cleanup(node)]
        after_body = self._event in ("with-exit", "unpack") or self._opname == "FOR_ITER"
        if after_body and isinstance(self.node, _WITH + _FOR):
            later.append(self.node)
        return self._spelt(names) | self.bound_in(later) if names or later else frozenset()

    @property
    def _inlined(self) -> list[Any]:
        return [node for node in self._path if isinstance(node, _INLINED)]

    @once
    def shadowed_once_caught(self) -> frozenset[str]:
        """The same, for a frame that caught the exception and ran on."""
        enclosing, catchers = self._enclosing, self.catchers
        if not catchers:
            return self.shadowed
        around = enclosing[: enclosing.index(catchers[-1])]
        loops = [node for node in around if isinstance(node, (*_FOR, ast.While))]
        if self.function is None:  # the rest of the module or class was not parsed
            return frozenset(self._code.co_names + self._code.co_varnames)
        last = catchers[-1].body[-1].end_lineno
        later = [node for node in ast.walk(self.function) if getattr(node, "lineno", 0) > last]
        return self.shadowed | self.bound_in(loops) | self.bound_in(later, deep=False)

    def bound_in(self, roots: Iterable[ast.AST], *, deep: bool = True) -> frozenset[str]:
        """Return the names, attributes and subscripts that these nodes assign or delete."""
        names = set()
        for node in (inner for root in roots for inner in (ast.walk(root) if deep else [root])):
            if type(node) is ast.Name:
                if type(node.ctx) is not ast.Load:
                    names.add(node.id)
            elif isinstance(node, (ast.Attribute, ast.Subscript)):
                if type(node.ctx) is not ast.Load and (read := as_read(node, self._code)):
                    names.add(read.text)
            elif type(node) is ast.alias:
                names.add(node.asname or node.name.partition(".")[0])
            elif name := getattr(node, "name", None) or getattr(node, "rest", None):
                names.add(name)  # a definition, an `except ... as` or a pattern
        return self._spelt(name for name in names if type(name) is str)

    def _spelt(self, names: Iterable[str]) -> frozenset[str]:
        return frozenset(mangled(name, self._code) for name in names)

    @once
    def _enclosing(self) -> list[Any]:
        """The statements of this frame's own code that contain the failing one."""
        if self._code.co_name.startswith("<") and self._code.co_name != "<module>":
            return []
        return self._path[: self._path.index(self.node)]

    @once
    def catchers(self) -> list[Any]:
        """The enclosing statements that can stop an exception."""
        return [
            node
            for node, inner in zip(self._enclosing, self._path[1:], strict=False)
            if isinstance(node, _WITH) or (isinstance(node, _TRY) and inner in node.body)
        ]

    def _tries(self) -> list[ast.Try]:
        return [node for node in self._enclosing if isinstance(node, _TRY)]  # type: ignore[misc]

    def _cleanup(self, node: ast.Try) -> list[ast.stmt]:
        """Return what a `try` may run once the exception has left the failing statement."""
        inner = self._path[self._path.index(node) + 1]
        handlers = node.handlers if inner in node.body else []
        final = [] if inner in node.finalbody else node.finalbody
        handling = [step for handler in handlers for step in handler.body]
        return [step for step in handling + final if not isinstance(step, (ast.Raise, ast.Pass))]

    @once
    def cleans_up(self) -> bool:
        """Tell whether code that can change an object runs as an exception leaves."""
        return bool(self.blocks) or any(
            isinstance(node, (ast.Call, ast.AugAssign))
            or (
                type(getattr(node, "ctx", None)) in (ast.Store, ast.Del)
                and getattr(node, "id", None) not in self._code.co_varnames
            )
            for attempt in self._tries()
            for step in self._cleanup(attempt)
            for node in ast.walk(step)
        )

    @once
    def blocks(self) -> list[Block]:
        """The `with` items that have been entered and not left, outermost first."""
        inside = [
            self._block(node, item)
            for node in self._enclosing
            if isinstance(node, _WITH)
            for item in node.items
        ]
        if isinstance(self.node, _WITH):
            items = self.node.items
            at = next((n for n, item in enumerate(items) if item.context_expr in self._path), 0)
            inside += [self._block(self.node, item) for item in items[:at]]
        return inside

    def _block(self, node: ast.With | ast.AsyncWith, item: ast.withitem) -> Block:
        return Block(self.span_of(item.context_expr), as_read(item.context_expr, self._code), node)

    @once
    def callee(self) -> Read | None:
        """What was called, if the failure is certain to have come out of that call."""
        call = self._path[-1]
        if type(call) is not ast.Call or isinstance(self.node, DEFINITIONS):
            return None
        # Unpacking `*arguments` can fail in the same instruction, before the callee starts.
        if self._event != "call" or self._opname.endswith("_EX"):
            return None
        return None if self.narrowed_span else as_read(call.func, self._code)

    @property
    def acquiring(self) -> Read | None:
        """What the frame is entering with `with` or a plain `.acquire()`."""
        match self._path[-1]:
            case node if self._event == "with":
                return as_read(node, self._code)
            case ast.Call(func=ast.Attribute(attr="acquire"), args=[], keywords=[]) if self.callee:
                return self.callee.base
        return None

    @property
    def container(self) -> Read | None:
        """What was subscripted, or asked to `pop` a key."""
        failing = self._path[-1]
        if type(failing) is ast.Subscript:
            return as_read(failing.value, self._code)
        return self.callee.base if self.callee and self.callee.operand == "pop" else None


def _is_unittest_check(text: str) -> bool:
    return text == "self.fail" or (text.startswith("self.assert") and not text[11:12].islower())


def _is_within(read: Read | None, texts: tuple[str, ...]) -> bool:
    return bool(texts and read and (read.text in texts or _is_within(read.base, texts)))
