"""Work out who holds and who waits for which lock, claiming only what the stacks prove."""

import _thread
import ast
import dis
import re
import threading
from collections import Counter
from collections.abc import Container, Iterable
from itertools import chain
from types import CodeType
from typing import Any, NamedTuple

from pytest_richtrace.safe import objects
from pytest_richtrace.source import Bindings, Read, Scope, Source, as_read
from pytest_richtrace.stack.entries import Entry

_LOCKS = objects.ids(_thread.LockType, type(threading.RLock()))


class Locks(NamedTuple):
    """One thread's locks, each by its id and under the name that the thread's source gives it."""

    holds: dict[int, str]
    waits_for: tuple[int, str] | None


def locks_of(ident: int, entries: list[Entry], replaced: Container[str]) -> Locks:
    """`replaced` holds the names that may no longer stand for the lock that was taken."""
    holds: dict[int, str] = {}
    released = set()
    for entry in entries:
        statement, frame = entry.site.statement, entry.frame
        if frame.f_code.co_qualname == "Condition.wait":
            released.add(id(objects.attribute(objects.locals_of(frame).get("self"), "_lock")))
        for block in reversed(statement.blocks) if statement else ():
            read, node = block.read, block.node
            assert statement
            if read and Bindings(statement).bound_in(node.body).isdisjoint(
                [read.text, *read.names()]
            ):
                lock = _lock(Scope(frame).look_up(read))
                # A plain lock has no owner, so only its name tells that this is the one.
                if type(lock) is _thread.LockType and _stored_under(read, frame.f_code) in replaced:
                    continue
                if lock and not _may_release(node, read, frame.f_code) and _is_held(lock, ident):
                    holds[id(lock)] = read.text
    holds = {key: name for key, name in reversed(holds.items()) if key not in released}
    waiting = (
        entries[1:] if entries[0].frame.f_code.co_qualname == "Condition.__enter__" else entries
    )
    return Locks(holds, _awaited(ident, waiting[0]))


def _stored_under(read: Read, code: CodeType) -> str:
    if read.kind == "item" and read.base:
        return f"{read.base.operand}[]"
    return "" if read.kind == "local" and read.operand in code.co_varnames else str(read.operand)


def replaced_names(entries: Iterable[Entry]) -> set[str]:
    """Return the attributes, globals and shared variables that these frames' files assign again."""
    sources = {entry.site.owner.source for entry in entries if entry.site.origin == "project"}
    counts: Counter[str] = Counter()
    for source in (each for each in sources if isinstance(each, Source)):
        for code in chain.from_iterable(source.code_objects().values()):
            sets_up = code.co_name in ("<module>", "__init__", "__post_init__", "setUp")
            names = [*code.co_names, *code.co_varnames, *code.co_cellvars, *code.co_freevars]
            if "setattr" in names or "patch" in names:
                counts.update(
                    {each.rpartition(".")[2]: 2 for each in code.co_consts if type(each) is str}
                )
            for step in dis.get_instructions(code):
                if step.opname == "STORE_DEREF":
                    counts[step.argval] += 1 + (step.argval in code.co_freevars)
                elif step.opname in ("STORE_ATTR", "STORE_GLOBAL") and not sets_up:
                    counts[step.argval] += 2
                elif step.opname == "STORE_SUBSCR" and not sets_up:
                    counts.update({f"{name}[]": 2 for name in names})
    return {name for name, times in counts.items() if times > 1}


def without_disputes(threads: list[Locks]) -> list[Locks]:
    """Drop every claim to a lock that two threads seem to hold."""
    claims = Counter(key for locks in threads for key in locks.holds)
    return [
        locks._replace(holds={key: name for key, name in locks.holds.items() if claims[key] == 1})
        for locks in threads
    ]


def _lock(value: object) -> Any:
    """Return the lock that a `with` on this value takes, or None."""
    if type(value) is threading.Condition:
        value = objects.stored(value).get("_lock")
    return value if id(type(value)) in _LOCKS else None


def _may_release(block: ast.AST, read: Read, code: CodeType) -> bool:
    """Tell whether the block releases a lock by hand, or gives this one to a function."""
    return any(
        getattr(call.func, "attr", "") == "release"
        or any((given := as_read(each, code)) and given.text == read.text for each in call.args)
        for call in ast.walk(block)
        if type(call) is ast.Call
    )


def _awaited(ident: int, entry: Entry) -> tuple[int, str] | None:
    site, frame = entry.site, entry.frame
    read = site.statement.acquiring if site.statement else None
    lock = read and _lock(Scope(frame).look_up(read))
    if not (read and lock) or site.owner.module.name == "threading":  # whose names mean nothing
        return None
    blocked = lock.locked() if type(lock) is _thread.LockType else _owner(lock) not in (0, ident)
    return (id(lock), read.text) if blocked else None


def _is_held(lock: Any, ident: int) -> bool:
    return lock.locked() if type(lock) is _thread.LockType else _owner(lock) == ident


def _owner(reentrant_lock: object) -> int:
    found = re.search(r"owner=(\d+)", repr(reentrant_lock))
    return int(found[1]) if found else 0


def deadlocks(threads: list[tuple[str, Locks]]) -> list[str]:
    """Return a sentence for each cycle of threads that wait for one another."""
    holder = {key: index for index, (_, locks) in enumerate(threads) for key in locks.holds}
    blocker = {
        index: holder[locks.waits_for[0]]
        for index, (_, locks) in enumerate(threads)
        if locks.waits_for and locks.waits_for[0] in holder
    }
    sentences = []
    for start in list(blocker):
        cycle = [start]
        while (following := blocker.get(cycle[-1])) is not None and following not in cycle:
            cycle.append(following)
        if following == start:
            sentences.append(_sentence([threads[index] for index in cycle]))
            for index in cycle:
                del blocker[index]
    return sentences


def _sentence(cycle: list[tuple[str, Locks]]) -> str:
    uses = [use for _, locks in cycle for use in (*locks.holds.items(), locks.waits_for) if use]
    keys = list(dict(uses))
    # Two threads in one function call different locks by one name, so then they get numbers.
    clear = len(set(uses)) == len(keys) == len({name for _, name in uses})

    def named(use: tuple[int, str] | None) -> str:
        assert use
        return use[1] if clear else f"{use[1]} (lock {keys.index(use[0]) + 1})"

    return "; ".join(
        f"{thread} holds {' and '.join(map(named, locks.holds.items()))}, "
        f"waits for {named(locks.waits_for)}"
        for thread, locks in cycle
    )
