"""What the syntax says about one failing place. Worked out once per call site."""

import ast
from collections.abc import Iterable
from types import CodeType
from typing import Any, NamedTuple

from pytest_richtrace.model.records import Span
from pytest_richtrace.once import once
from pytest_richtrace.pristine import real
from pytest_richtrace.source.effects import MUTATORS, Effects, effects_of
from pytest_richtrace.source.instructions import twins_before
from pytest_richtrace.source.reads import (
    COMPREHENSIONS,
    Read,
    as_read,
    reads_in,
)
from pytest_richtrace.source.syntax import (
    DEFINITIONS,
    FOR,
    FUNCTIONS,
    LOOPS,
    TRY,
    WITH,
    Place,
    children,
    head_end,
    head_of,
    nodes_in,
)

# From 3.12 these run in their parent's frame, which gets its old variables back on the way out.
_INLINED = COMPREHENSIONS[:3] if real.version >= (3, 12) else ()


class Block(NamedTuple):
    """One item of a `with` statement."""

    span: Span
    read: Read | None
    node: ast.With | ast.AsyncWith
    item: ast.expr


class Statement:
    def __init__(
        self, place: Place, code: CodeType, lasti: int, opname: str, event: str | None
    ) -> None:
        self.path, self.offset = place.path, place.offset
        self.code, self.opname, self.event = code, opname, event
        path = self.path
        found = path[-1]
        self.node: Any = next(
            node for node in reversed(path) if isinstance(node, (ast.stmt, ast.ExceptHandler))
        )
        # Before 3.12.8 these spans cover the whole block.
        if path[-1] is self.node and isinstance(self.node, FOR):
            path.append(self.node.iter)
        elif path[-1] is self.node and isinstance(self.node, WITH):
            items = self.node.items
            if event == "with" or len(items) == 1:
                path.append(items[twins_before(code, lasti) % len(items)].context_expr)
        self.narrowed_span = self.span_of(path[-1]) if path[-1] is not found else None
        own = isinstance(path[0], FUNCTIONS) and path[0].name == code.co_name
        self.function: ast.FunctionDef | None = path[0] if own else None

    def span_of(self, node: Any) -> Span:
        offset = self.offset
        return Span(
            node.lineno + offset, node.col_offset, node.end_lineno + offset, node.end_col_offset
        )

    @property
    def is_assert(self) -> bool:
        """Tell whether an `assert` itself failed, not something that it evaluated."""
        return type(self.node) is ast.Assert and self.event == "raise"

    @property
    def extent(self) -> Span:
        """The statement; of a compound one, its head or the decorator that failed."""
        node = self.node
        for decorator in getattr(node, "decorator_list", ()):
            if decorator in self.path:
                return self.span_of(decorator)
        whole = self.span_of(node)
        if not hasattr(node, "body") and type(node) is not ast.Match:
            return whole
        if type(node) is ast.Match and self.path[-1] is not node:
            return self.span_of(self.path[self.path.index(node) + 1])
        return Span(whole.line, whole.column, head_end(node) + self.offset, 0)

    @property
    def failed_whole(self) -> bool:
        """Tell whether carets would add nothing to the statement."""
        failing = self.path[-1]
        if self.is_assert or failing is self.node:
            return True
        if self.leaves_block:
            return len(self.node.items) == 1
        if type(self.node) is ast.Raise:
            return failing is self.node.exc
        return (
            isinstance(self.node, (ast.Expr, ast.Return, ast.Assign)) and failing is self.node.value
        )

    @property
    def leaves_block(self) -> bool:
        """Tell whether a `with` failed at its end, as `pytest.raises` does."""
        return self.event == "with-exit" and isinstance(self.node, WITH)

    @property
    def is_verdict(self) -> bool:
        """Tell whether the code failed on purpose, so that its conditions are the cause."""
        if type(self.node) is ast.Expr and self.callee:
            return self.callee.operand in ("fail", "abort", "exit", "error") or is_unittest_check(
                self.callee.text
            )
        return type(self.node) is ast.Raise or self.is_assert

    @property
    def raises_what_it_caught(self) -> bool:
        """Tell whether this is the `raise error` of an `except ... as error`."""
        name = getattr(getattr(self.node, "exc", None), "id", "")
        return any(type(node) is ast.ExceptHandler and node.name == name for node in self.enclosing)

    @once
    def effects(self) -> Effects:
        """What the failing expression may have done before it failed, besides its last step."""
        failing = self.path[-1]
        if self.leaves_block:
            return effects_of([self.node], self.code)
        if failing is self.node or self.event == "unpack" or self.is_assert:
            parts = head_of(self.node)
            stores = type(self.node) is ast.Assign and len(self.node.targets) == 1
            parts = [self.node.value, *children(parts[0])] if stores else parts
        else:
            parts = self.inlined[:1] or [failing]
        return effects_of(parts, self.code)

    def effects_since(self, first: int) -> Effects:
        """Return what the function may have done from a line of its tree up to the failure."""
        earlier: list[Any] = []
        for outer, inner in zip(self.enclosing, self.path[1:], strict=False):
            parts = children(outer) if not isinstance(outer, DEFINITIONS) else outer.body
            if not (isinstance(outer, LOOPS) and outer.lineno >= first):
                parts = parts[: parts.index(inner)] if inner in parts else []
                if type(outer) is ast.If and inner in outer.orelse:
                    parts = [part for part in parts if part not in outer.body]
            earlier += [part for part in parts if getattr(part, "end_lineno", first) >= first]
        own = [self.node] if self.leaves_block else head_of(self.node)
        return effects_of([*earlier, *own], self.code)

    @once
    def effects_so_far(self) -> Effects:
        return self.effects_since(0)

    def effects_on_leaving(self, *, caught: bool) -> Effects:
        """Return what runs here as an exception leaves, or as it is `caught`."""
        steps: list[Any] = [
            step for node in self.tries() for step in self.cleanup(node, caught=caught)
        ]
        # A generator that only the loop holds is closed, which runs its `finally`.
        steps += [node.iter for node in self.enclosing if isinstance(node, FOR)]
        effects = effects_of(steps, self.code, consumes=False)
        return effects._replace(managers=tuple(block.item for block in self.blocks))

    def start_from(self, line: int) -> int:
        """Return the first line from this one on where a statement, not a docstring, starts."""
        starts = [
            child.lineno + self.offset
            for node in self.enclosing
            for child in children(node)
            if isinstance(child, (ast.stmt, ast.ExceptHandler))
            and not (type(child) is ast.Expr and type(child.value) is ast.Constant)
        ]
        return min((start for start in starts if start >= line), default=self.extent.line)

    @once
    def reads(self) -> tuple[Read, ...]:
        """What the failing expression read, without the look-up that failed."""
        failing, code = self.path[-1], self.code
        found: list[Read | None] = []
        parts: Iterable[ast.AST] = [failing]
        if failing is self.node or self.event == "unpack" or self.is_assert:
            parts = head_of(self.node)
            if type(self.node) is ast.AugAssign:
                found, parts = [as_read(self.node.target, code)], [self.node.value]
            elif type(self.node) is ast.Raise:  # the report shows the exceptions themselves
                parts = [part for part in parts if type(part) is not ast.Name]
        elif self.opname.startswith(("LOAD_", "BINARY_")) and self.event != "with":
            parts = children(failing)
        # The variables of an inlined comprehension are gone, but not what it went through.
        parts = [*parts, *(node.generators[0].iter for node in self.inlined[:1])]
        found += [read for part in parts for read in reads_in(part, code)]
        if any(getattr(node, "id", "") == "super" for node in nodes_in(parts)) and code.co_argcount:
            found.append(Read(code.co_varnames[0], "local", code.co_varnames[0]))
        # In `stack[-1] / stack.pop()`, what was read is no longer there.
        changed = tuple(
            read.base.text
            for read in found
            if read
            and read.base
            and read.kind == "attribute"
            and read.operand in MUTATORS
            and not (self.callee and read.text == self.callee.text)
        )
        kept = {read.text: read for read in found if read and not _is_within(read, changed)}
        return tuple(
            read for text, read in kept.items() if not (read.is_literal or is_unittest_check(text))
        )

    @once
    def unexplained_reads(self) -> tuple[Read, ...]:
        """What an `assert` reads inside comprehensions, of which pytest explains nothing."""
        inner = [node for node in nodes_in([self.node.test]) if isinstance(node, COMPREHENSIONS)]
        return tuple(read for node in inner[:1] for read in reads_in(node, self.code))

    @once
    def body_reads(self) -> tuple[Read, ...]:
        """What the last statement in a `with` block reads."""
        return tuple(
            read for part in head_of(self.node.body[-1]) for read in reads_in(part, self.code)
        )

    @once
    def deep_arguments(self) -> tuple[Read, ...]:
        """The attributes and subscripts among them, the callee apart."""
        callee = self.callee and self.callee.text
        deep = (read.base if read.text == callee else read for read in self.reads)
        return tuple(read for read in deep if read and read.base)

    @property
    def inlined(self) -> list[Any]:
        return [node for node in self.path if isinstance(node, _INLINED)]

    @once
    def enclosing(self) -> list[Any]:
        """The statements of this frame's own code that contain the failing one."""
        if self.code.co_name.startswith("<") and self.code.co_name != "<module>":
            return []
        return self.path[: self.path.index(self.node)]

    @once
    def catchers(self) -> list[Any]:
        """The enclosing statements that can stop an exception."""
        return [
            node
            for node, inner in zip(self.enclosing, self.path[1:], strict=False)
            if isinstance(node, WITH) or (isinstance(node, TRY) and inner in node.body)
        ]

    def tries(self) -> list[ast.Try]:
        return [node for node in self.enclosing if isinstance(node, TRY)]  # type: ignore[misc]

    def cleanup(self, node: ast.Try, *, caught: bool) -> list[ast.stmt]:
        """Return what a `try` may run once the exception has left the failing statement."""
        inner = self.path[self.path.index(node) + 1]
        handlers = node.handlers if inner in node.body else []
        if not caught:  # then a handler that ran must have raised it again
            handlers = [each for each in handlers if any(map(_raises_again, nodes_in(each.body)))]
        final = [] if inner in node.finalbody else node.finalbody
        handling = [step for handler in handlers for step in handler.body]
        return handling + final

    @once
    def blocks(self) -> list[Block]:
        """The `with` items that have been entered and not left, outermost first."""
        inside = [
            self._block(node, item)
            for node in self.enclosing
            if isinstance(node, WITH)
            for item in node.items
        ]
        if isinstance(self.node, WITH):
            items = self.node.items
            at = next((n for n, item in enumerate(items) if item.context_expr in self.path), 0)
            inside += [self._block(self.node, item) for item in items[:at]]
        return inside

    def _block(self, node: ast.With | ast.AsyncWith, item: ast.withitem) -> Block:
        return Block(
            self.span_of(item.context_expr),
            as_read(item.context_expr, self.code),
            node,
            item.context_expr,
        )

    @once
    def callee(self) -> Read | None:
        """What was called, if the failure is certain to have come out of that call."""
        call = self.path[-1]
        if type(call) is not ast.Call or isinstance(self.node, DEFINITIONS):
            return None
        # Unpacking `*arguments` can fail in the same instruction, before the callee starts.
        if self.event != "call" or self.opname.endswith("_EX"):
            return None
        return None if self.narrowed_span else as_read(call.func, self.code)

    @property
    def acquiring(self) -> Read | None:
        """What the frame is entering with `with` or a plain `.acquire()`."""
        match self.path[-1]:
            case node if self.event == "with":
                return as_read(node, self.code)
            case ast.Call(func=ast.Attribute(attr="acquire"), args=[], keywords=[]) if self.callee:
                return self.callee.base
        return None

    @property
    def container(self) -> Read | None:
        """What was subscripted, or asked to `pop` a key."""
        failing = self.path[-1]
        if type(failing) is ast.Subscript:
            return as_read(failing.value, self.code)
        return self.callee.base if self.callee and self.callee.operand == "pop" else None


def _raises_again(node: ast.AST) -> bool:
    return type(node) is ast.Raise and (node.exc is None or type(node.exc) is ast.Name)


def is_unittest_check(text: str) -> bool:
    return text == "self.fail" or (text.startswith("self.assert") and not text[11:12].islower())


def _is_within(read: Read | None, texts: tuple[str, ...]) -> bool:
    return bool(texts and read and (read.text in texts or _is_within(read.base, texts)))
