"""Gather the values within a failure's reach, from which the search for secrets starts."""

import re
from functools import partial
from itertools import islice
from typing import Any

from pytest_richtrace.masking import (
    LIKELY,
    NO,
    SCANNED,
    Levels,
    Parts,
    Secrets,
    assigned_secrets,
    fetched_names,
    find_in_source,
    is_common,
    is_distinctive,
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


def search_for_secrets(stacks: list[list[Entry]], values: Parts, secrets: Secrets) -> None:
    """Have these frames and values searched, as soon as some text may repeat what they hold."""
    secrets.search_later(partial(_learn, stacks, values))
    if _names_a_secret(stacks, secrets.levels):
        secrets.search_now()
        # Here even a plain word that equals a secret is that secret.
        plain = [each for each in secrets.known() if not (is_common(each) or is_distinctive(each))]
        secrets.hide_words(each for each in plain if len(each) > 3)


def _learn(stacks: list[list[Entry]], values: Parts, secrets: Secrets) -> None:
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
            _follow_source(entry, secrets)
    search(roots + from_libraries, secrets)


def _notable_globals(module: dict[str, Any], levels: Levels) -> Parts:
    holders = [
        (name, value)
        for name, value in list(islice(module.items(), limits.SEARCH_KEYS))
        if kind_of(type(value)) in ("dict", "object") and objects.as_text(name)[:2] != "__"
    ]
    return secret_entries(module, levels) + holders[:_NOTABLE]


def _names_a_secret(stacks: list[list[Entry]], levels: Levels) -> bool:
    """Tell whether a failing statement of the project has a secret's name in it."""
    lines = (
        line
        for stack in stacks
        for entry in stack
        if entry.site.origin == "project"
        for line in _failing_lines(entry.site)
    )
    text = "\n".join(lines)
    return levels.has_stem(text.lower()) and any(
        levels[name] >= LIKELY for name in re.findall(r"[\w-]+", text)
    )


def _failing_lines(site: Site) -> list[str]:
    source, lineno = site.source, site.lineno
    if isinstance(source, str) or lineno is None:
        return []
    return source.lines[lineno - 1 : site.span.end_line if site.span else lineno]


def _follow_source(entry: Entry, secrets: Secrets) -> None:
    """Learn the secrets that only the function's source gives away."""
    site, levels, source = entry.site, secrets.levels, entry.site.source
    if isinstance(source, str) or site.lineno is None:
        return
    first = max(site.owner.code.co_firstlineno, site.lineno - _LINES)
    text = "\n".join(
        [
            line[:SCANNED]
            for line in source.lines[first - 1 : site.lineno - 1] + _failing_lines(site)
        ]
    )
    if not levels.has_stem(text.lower()):
        return
    for literal in find_in_source(text, levels):  # `patch.dict(os.environ, {"API_KEY": "..."})`
        secrets.add(literal.secret)
    if site.statement is None:
        return
    scope = objects.locals_of(entry.frame)
    for name, level in assigned_secrets(site.statement.function, levels):  # `key = env["API_KEY"]`
        if type(value := scope.get(name)) is str:
            secrets.consider(min(level, LIKELY), value)
    level = max((levels[name] for name in fetched_names(site.statement.node)), default=NO)
    # `assert load()["password"] == ...` keeps its operands in temporaries.
    for name, value in scope.items() if level else ():
        if objects.as_text(name).startswith("@py_assert") and type(value) is str:
            is_literal = value in site.owner.code.co_consts
            secrets.consider(min(level, LIKELY) if is_literal else level, value)
