"""Gather the values within a failure's reach, from which the search for secrets starts."""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import islice
from types import CodeType, FunctionType, MethodType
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
from pytest_richtrace.source import Read, Scope, as_read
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
            roots += _globals_read(entry.frame.f_code, module, levels)
            if id(module) not in modules:
                modules.add(id(module))
                roots += _notable_globals(module, levels)
            _follow_source(entry, secrets)
    search(roots + from_libraries, secrets)


def _globals_read(code: CodeType, module: dict[str, Any], levels: Levels) -> Parts:
    """A class or a module matters only to code that names a secret attribute."""
    names_a_secret = any(map(levels.__getitem__, code.co_names))
    read = [(name, module[name]) for name in code.co_names if name in module]
    return [pair for pair in read if names_a_secret or kind_of(type(pair[1])) != "namespace"]


def _notable_globals(module: dict[str, Any], levels: Levels) -> Parts:
    holders = [
        (name, value)
        for name, value in list(islice(module.items(), limits.SEARCH_KEYS))
        if type(value) is not FunctionType  # most are, and this is the quickest test
        and kind_of(type(value)) in ("dict", "object")
        and objects.as_text(name)[:2] != "__"
    ]
    return secret_entries(module, levels) + holders[:_NOTABLE]


def _names_a_secret(stacks: list[list[Entry]], levels: Levels) -> bool:
    """Tell whether a failing statement of the project has a secret's name in it."""
    texts = [
        entry.site.failing_text
        for stack in stacks
        for entry in stack
        if entry.site.origin == "project"
    ]
    return _has_a_secrets_name("\n".join(texts), levels)


@lru_cache(256)
def _has_a_secrets_name(code: str, levels: Levels) -> bool:
    return any(levels[name] >= LIKELY for name in re.findall(r"[\w-]+", code))


def _follow_source(entry: Entry, secrets: Secrets) -> None:
    """Learn the secrets that only the function's source gives away."""
    site, levels, source = entry.site, secrets.levels, entry.site.source
    if isinstance(source, str) or site.lineno is None:
        return
    first = max(site.owner.code.co_firstlineno, site.lineno - _LINES)
    earlier = [line[:SCANNED] for line in source.lines[first - 1 : site.lineno - 1]]
    text = "\n".join([*earlier, site.failing_text])
    for level, given in _passed_as_secrets(entry, levels):
        secrets.consider(level, given)
    if not levels.has_stem(text.lower()):
        return
    for literal in find_in_source(text, levels):  # `patch.dict(os.environ, {"API_KEY": "..."})`
        secrets.add(literal.secret)
    if site.statement is None:
        return
    scope = Scope(entry.frame)
    for name, level in assigned_secrets(site.statement.function, levels):  # `key = env["API_KEY"]`
        if type(value := scope.locals.get(name)) is str:
            secrets.consider(min(level, LIKELY), value)
    level = max((levels[name] for name in fetched_names(site.statement.node)), default=NO)
    # `assert load()["password"] == ...` keeps its operands in temporaries.
    for operand in _temporary_texts(scope) if level else ():
        if operand not in site.owner.code.co_consts:
            secrets.consider(level, operand)
        elif type(getattr(site.statement.node, "test", None)) is ast.Compare:  # not a mere prefix
            secrets.consider(min(level, LIKELY), operand)


def _passed_as_secrets(entry: Entry, levels: Levels) -> Iterator[tuple[int, str]]:
    """Yield what an `assert` passed by position for a secret's name, as in `login(user, it)`."""
    statement, scope = entry.site.statement, Scope(entry.frame)
    code = entry.frame.f_code
    for call in ast.walk(statement.node) if statement and statement.is_assert else ():
        if type(call) is not ast.Call or not (callee := as_read(call.func, code)):
            continue
        for name, argument in zip(_parameters(callee, scope), call.args, strict=False):
            if level := min(levels[name], LIKELY):
                read = as_read(argument, code)
                given = [scope.look_up(read)] if read else _temporary_texts(scope)
                texts = [each for each in given if type(each) is str]
                yield from ((level, text) for text in texts if text not in code.co_consts)


def _parameters(callee: Read, scope: Scope) -> tuple[str, ...]:
    function, bound = scope.look_up(callee), 0
    if type(function) is MethodType:
        function, bound = function.__func__, 1
    elif callee.base and callee.kind == "attribute":
        method = objects.class_attribute(type(scope.look_up(callee.base)), callee.operand)
        function, bound = (method, 1) if type(method) is FunctionType else (function, 0)
    if type(function) is not FunctionType:
        return ()
    return function.__code__.co_varnames[bound : function.__code__.co_argcount]


def _temporary_texts(scope: Scope) -> list[str]:
    return [value for value in scope.temporaries() if type(value) is str]
