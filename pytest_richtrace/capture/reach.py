"""Gather the values within a failure's reach, from which the search for secrets starts."""

from itertools import islice
from typing import Any

from pytest_richtrace.masking import (
    ITEM,
    NO,
    Levels,
    Parts,
    Secrets,
    assigned_secrets,
    fetched_names,
    find_in_source,
    kind_of,
    search,
    secret_entries,
)
from pytest_richtrace.model import limits
from pytest_richtrace.safe import objects
from pytest_richtrace.source import Site
from pytest_richtrace.stack import Entry

_LINES = 200
_NOTABLE = 20


def learn_secrets(stacks: list[list[Entry]], values: Parts, secrets: Secrets) -> None:
    roots, levels = list(values), secrets.levels
    from_libraries: Parts = []  # last in line for the search's budget
    modules: set[int] = set()
    for stack in stacks:
        entries = [entry for entry in stack if entry.site.origin != "runner"]
        for depth, entry in enumerate(entries):
            scope, module = objects.locals_of(entry.frame), objects.as_dict(entry.frame.f_globals)
            if entry.site.origin == "library":
                # Libraries' objects are large; those of the frames that wrote the message will do.
                from_libraries += [
                    (name, value)
                    for name, value in list(scope.items())
                    if depth < limits.SEARCH_FRAMES
                    or kind_of(type(value)) != "object"
                    or levels[objects.as_text(name)]
                ]
                continue
            if scope is not module:
                roots += list(scope.items())
            roots += [
                (name, module[name]) for name in entry.frame.f_code.co_names if name in module
            ]
            if id(module) not in modules:
                modules.add(id(module))
                roots += _notable_globals(module, levels)
            _follow_source(entry, entries, secrets)
    search(roots + from_libraries, secrets)


def _notable_globals(module: dict[str, Any], levels: Levels) -> Parts:
    holders = [
        (name, value)
        for name, value in list(islice(module.items(), limits.SEARCH_KEYS))
        if kind_of(type(value)) in ("dict", "object") and objects.as_text(name)[:2] != "__"
    ]
    return secret_entries(module, levels) + holders[:_NOTABLE]


def _follow_source(entry: Entry, stack: list[Entry], secrets: Secrets) -> None:
    """Learn the secrets that only the function's source gives away."""
    site, levels = entry.site, secrets.levels
    text = _source_so_far(site)
    if not levels.stems.search(text.lower()):
        return
    for literal in find_in_source(text, levels):  # `patch.dict(os.environ, {"API_KEY": "..."})`
        secrets.add(literal.secret)
    if site.statement is None:
        return
    scope = objects.locals_of(entry.frame)
    for name, level in assigned_secrets(site.statement.function, levels):  # `key = env["API_KEY"]`
        if type(value := scope.get(name)) is str:
            secrets.consider(min(level, ITEM), value)
    if level := max((levels[name] for name in fetched_names(site.statement.node)), default=NO):
        # The operands of a rewritten `assert` are still in its temporaries.
        operands = [value for name, value in scope.items() if objects.as_text(name)[:1] == "@"]
        for inner in stack:
            if inner.site.owner.module.name == "unittest.case":
                operands += map(objects.locals_of(inner.frame).get, ("first", "second"))
        for value in operands:
            if type(value) is str and value not in entry.frame.f_code.co_consts:
                secrets.consider(min(level, ITEM), value)


def _source_so_far(site: Site) -> str:
    """Return the source from the top of the function to the failing statement."""
    source, lineno, span = site.source, site.lineno, site.span
    if isinstance(source, str) or lineno is None:
        return ""
    first = max(site.owner.code.co_firstlineno, lineno - _LINES)
    lines = source.lines[first - 1 : span.end_line if span else lineno]
    return "\n".join([line[:2000] for line in lines])
