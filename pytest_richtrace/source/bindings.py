"""Which names around a failing statement have been given another value, and since when."""

import ast
from collections.abc import Iterable

from pytest_richtrace.once import once
from pytest_richtrace.source.reads import Read, as_read, comprehension_variables, mangled
from pytest_richtrace.source.statements import Statement
from pytest_richtrace.source.syntax import FOR, LOOPS, WITH, head_of, nodes_in, parameters_of


class Bindings:
    def __init__(self, statement: Statement) -> None:
        self._statement = statement
        self._code, self._node, self._function = statement.code, statement.node, statement.function

    @once
    def arguments(self) -> tuple[Read, ...]:
        """The parameters that still hold what was passed."""
        names = parameters_of(self._function) if self._function else []
        rebound = self.rebound_since(0) if names else ()
        return tuple(
            Read(name, "local", name) for name in names if name not in ("self", "cls", *rebound)
        )

    @once
    def rebinds_cells(self) -> bool:
        return self._function is None or ast.Nonlocal in map(type, nodes_in([self._function]))

    @once
    def rebound_by_itself(self) -> frozenset[str]:
        """Names that the failing statement has bound since it read them."""
        failing = self._statement.path[-1]
        parts = nodes_in(head_of(self._node) if failing is self._node else [failing])
        names = self._spelt(node.target.id for node in parts if type(node) is ast.NamedExpr)
        after_body = (
            self._statement.event in ("with-exit", "unpack") or self._statement.opname == "FOR_ITER"
        )
        return names | self.bound_in(
            [self._node] if after_body and isinstance(self._node, WITH + FOR) else []
        )

    @once
    def shadowed(self) -> frozenset[str]:
        """Names for which the frame no longer holds what the expression saw."""
        names = {name for node in self._statement.inlined for name in comprehension_variables(node)}
        if names and not self._function and self._code.co_name[0] != "<":
            names.update(self._code.co_names)  # a comprehension cannot see its class's names
        later = [
            part
            for node in self._statement.tries()
            for part in self._statement.cleanup(node, caught=True)
        ]
        return self._spelt(names) | self.bound_in(later) | self.rebound_by_itself

    @once
    def shadowed_once_caught(self) -> frozenset[str]:
        """The same, for a frame that caught the exception and ran on."""
        enclosing, catchers = self._statement.enclosing, self._statement.catchers
        if not catchers:
            return self.shadowed
        around = enclosing[: enclosing.index(catchers[-1])]
        loops = [node for node in around if isinstance(node, LOOPS)]
        if self._function is None:  # the rest of the module or class was not parsed
            return frozenset(self._code.co_names + self._code.co_varnames)
        last = catchers[-1].body[-1].end_lineno
        later = [node for node in ast.walk(self._function) if getattr(node, "lineno", 0) > last]
        return self.shadowed | self.bound_in(loops) | self.bound_in(later, deep=False)

    def rebound_since(self, first: int) -> frozenset[str]:
        """Return what statements assign from a line of the tree up to the failing one."""
        last = self._node.end_lineno if self._statement.leaves_block else self._node.lineno - 1
        if first > last:
            return frozenset()
        around = [
            node.target
            for node in self._statement.enclosing
            if isinstance(node, FOR) and node.lineno >= first > 0
        ]
        skipped = {
            id(each)
            for node in self._statement.enclosing
            if isinstance(node, FOR)
            for each in nodes_in([node.target])
        }
        nodes = nodes_in(
            self._statement.path[0].body if self._function else self._statement.path[:1]
        )
        inside = [
            node
            for node in nodes
            if first <= getattr(node, "lineno", -1) <= last and id(node) not in skipped
        ]
        return self.bound_in(inside, deep=False) | self.bound_in(around)

    def bound_in(self, roots: Iterable[ast.AST], *, deep: bool = True) -> frozenset[str]:
        """Return the names, attributes and subscripts that these nodes assign or delete."""
        names = set()
        for node in nodes_in(roots) if deep else roots:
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
