"""Find the statement and the expression behind an instruction.

Only the enclosing function is parsed, so the cost does not grow with the file.
"""

import ast
from collections.abc import Iterable, Iterator
from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple

from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Span
from pytest_richtrace.source.text import Source, parse

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
WITH = (ast.With, ast.AsyncWith)
TRY = (ast.Try, ast.TryStar)
FOR = (ast.For, ast.AsyncFor)
LOOPS = (*FOR, ast.While)
_CONTINUATIONS = ("#", ")", "]", "}", "else", "elif ", "except", "finally")
_ATTEMPTS = 6
_PARTS = {
    *(*ast.expr.__subclasses__(), *ast.stmt.__subclasses__(), *ast.pattern.__subclasses__()),
    *(ast.keyword, ast.withitem, ast.comprehension, ast.ExceptHandler),
    *(ast.arguments, ast.arg, ast.match_case, ast.alias),
}


class Place(NamedTuple):
    path: list[Any]  # the nodes that contain a span, outermost first
    offset: int  # what to add to their line numbers


def find_place(source: Source, code: CodeType, span: Span) -> Place | None:
    for attempt, (first, last) in enumerate(_blocks(source.lines, code, span)):
        if attempt == _ATTEMPTS or last - first > limits.PARSED_LINES:
            break
        if block := _parse_block(source, first, last):
            tree, offset = block
            start, end = (
                (span.line - offset, span.column),
                (span.end_line - offset, span.end_column),
            )
            path = _descend(tree, start, end)
            if path:
                return Place(path, offset)
    return None


def _blocks(lines: list[str], code: CodeType, span: Span) -> Iterator[tuple[int, int]]:
    """Yield line ranges that may be whole statements around the span, likeliest first."""
    if not code.co_name.startswith("<"):
        first = code.co_firstlineno
        yield first, _block_end(lines, first, span.end_line)
        # A string that reaches the left margin ends the block too early.
        last = max(position[1] or 0 for position in code.co_positions())
        yield first, _block_end(lines, first, last)
        return
    margin = _indent(lines[span.line - 1])
    for first in range(span.line, max(span.line - limits.PARSED_LINES, 0), -1):
        text = lines[first - 1].lstrip()
        if not text or text.startswith(_CONTINUATIONS):
            continue
        indent = _indent(lines[first - 1])
        in_function = code.co_name != "<module>" and text.startswith(("def ", "async def "))
        if indent == 0 or (in_function and (indent < margin or first == span.line)):
            yield first, _block_end(lines, first, span.end_line)


def _indent(line: str) -> int:
    line = line.lstrip("\f")
    return len(line) - len(line.lstrip())


def _block_end(lines: list[str], first: int, last: int) -> int:
    margin = _indent(lines[first - 1])
    stop = min(len(lines), last + limits.PARSED_LINES)
    while last < stop:
        text = lines[last].lstrip()
        if text and _indent(lines[last]) <= margin:
            outside = _indent(lines[last]) < margin and text[0] not in "#)]}"
            if outside or not text.startswith(_CONTINUATIONS):
                break
        last += 1
    return last


@lru_cache(8)
def _parse_block(source: Source, first: int, last: int) -> tuple[list[ast.stmt], int] | None:
    text = "\n".join(source.lines[first - 1 : last])
    if not _indent(source.lines[first - 1]):
        tree = parse(text)
        return None if tree is None else (tree.body, first - 1)
    # Wrapping keeps the columns, which dedenting would not.
    wrapped: Any = parse(f"if 1:\n{text}")
    return None if wrapped is None else (wrapped.body[0].body, first - 2)


@lru_cache(1024)
def children(node: ast.AST) -> list[Any]:
    """Return a node's children without contexts and operators. Do not change the result."""
    found = []
    for name in node._fields:
        value = getattr(node, name, None)
        if type(value) in _PARTS:
            found.append(value)
        elif value and type(value) is list:
            found += [item for item in value if type(item) in _PARTS]
    return found


def _descend(nodes: Iterable[Any], start: tuple[int, int], end: tuple[int, int]) -> list[Any]:
    path = []
    while node := _containing(nodes, start, end):
        path.append(node)
        nodes = children(node)
    return path


def _containing(nodes: Iterable[Any], start: tuple[int, int], end: tuple[int, int]) -> Any:
    for node in nodes:
        if not hasattr(node, "end_lineno"):  # such as a `with` item or a comprehension's clause
            if inner := _containing(children(node), start, end):
                return inner
        elif end <= (node.end_lineno, node.end_col_offset):
            decorators = getattr(node, "decorator_list", None)
            if (
                (decorators[0].lineno, 0) if decorators else (node.lineno, node.col_offset)
            ) <= start:
                return node
    return None


def head_of(node: ast.AST) -> list[Any]:
    """Return the parts of a statement, without the statements inside it and its decorators."""
    decorators = getattr(node, "decorator_list", ())
    return [
        child
        for child in children(node)
        if not isinstance(child, (ast.stmt, ast.ExceptHandler, ast.match_case))
        and child not in decorators
    ]


def head_end(node: Any) -> int:
    """Return the last line of a simple statement, or of a compound one's head."""
    if not hasattr(node, "body") and type(node) is not ast.Match:
        return int(node.end_lineno)
    parts = [node.pattern] if type(node) is ast.match_case else [node]
    ends = [getattr(part, "end_lineno", 0) for part in nodes_in(head_of(node))]
    return int(max([parts[0].lineno, *ends]))


def nodes_in(roots: Iterable[Any]) -> list[Any]:
    """Return the nodes and all that they contain."""
    found = list(roots)
    for node in found:
        if type(node) is not ast.Name and type(node) is not ast.Constant:
            found += children(node)
    return found


def parameters_of(function: Any) -> list[str]:
    return [part.arg for part in children(function.args) if type(part) is ast.arg]
