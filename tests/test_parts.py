"""The pure parts, tested directly."""

import ast

import pytest
from harness import block

from pytest_richtrace.masking.fragments import find_copies
from pytest_richtrace.model.records import Span
from pytest_richtrace.source.syntax import find_place
from pytest_richtrace.source.text import Source

SECRET = "Qz7k41f0c9d2e8b35a6f77Xy"


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (f"a {SECRET} b", [SECRET]),
        (f"a {SECRET[2:20]} b", [SECRET[2:20]]),
        (f"'{SECRET[:5]}...{SECRET[-4:]}'", [SECRET[:5], SECRET[-4:]]),
        (f"'{SECRET[:2]}...'", []),
        (f"a {SECRET[:12]} b", []),
        (f"Skipping 9 identical leading characters\n- {SECRET[-6:]}", [SECRET[-6:]]),
    ],
)
def test_fragments(text, found):
    copies = find_copies(text, (SECRET,))
    covered = {at for copy in copies for at in range(copy.start, copy.end)}
    assert "".join(text[at] for at in sorted(covered)) == "".join(found)


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("def f():\n    if a:\n        return 1 + b", "FunctionDef If Return BinOp Name"),
        ("class A:\n    @d\n    def f():\n        b", "FunctionDef Expr Name"),
        ("def f():\n    '''\nleft\n    '''\n    b", "FunctionDef Expr Name"),
        ("if a:\n    pass\nelse:\n    x = [\n        b]", "If Assign List Name"),
    ],
)
def test_the_nodes_around_a_span(text, path):
    node = next(each for each in ast.walk(ast.parse(text)) if getattr(each, "id", "") == "b")
    code = compile(text, "x", "exec")
    while inner := [each for each in code.co_consts if hasattr(each, "co_code")]:
        code = inner[0]
    span = Span(node.lineno, node.col_offset, node.end_lineno, node.end_col_offset)
    place = find_place(Source(block(text), recent=False), code, span)
    assert " ".join(type(each).__name__ for each in place.path) == path
    assert place.path[-1].lineno + place.offset == node.lineno
