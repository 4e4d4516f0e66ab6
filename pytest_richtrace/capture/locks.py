"""Work out who holds and who waits for which lock, claiming only what the stacks prove."""

import _thread
import ast
import re
import threading
from typing import Any, NamedTuple

from pytest_richtrace.capture import objects
from pytest_richtrace.capture.entries import Entry
from pytest_richtrace.capture.reads import Scope

_LOCKS = objects.ids(_thread.LockType, type(threading.RLock()))


class Locks(NamedTuple):
    """One thread's locks, each by its id and under the name that the thread's source gives it."""

    holds: dict[int, str]
    waits_for: tuple[int, str] | None


def locks_of(ident: int, entries: list[Entry]) -> Locks:
    holds: dict[int, str] = {}
    released = set()
    for site, frame, _ in entries:
        statement = site.statement
        if frame.f_code.co_qualname == "Condition.wait":
            released.add(id(objects.attribute(objects.locals_of(frame).get("self"), "_lock")))
        for _, read, node in reversed(statement.blocks) if statement else ():
            assert statement
            if read and statement.bound_in(node.body).isdisjoint(read.names()):
                lock = Scope(frame).look_up(read)
                by_hand = any(getattr(part, "attr", "") == "release" for part in ast.walk(node))
                if id(type(lock)) in _LOCKS and not by_hand and _is_held(lock, ident):
                    holds[id(lock)] = read.text
    holds = {key: name for key, name in reversed(holds.items()) if key not in released}
    return Locks(holds, _awaited(ident, entries[0]) if entries else None)


def _awaited(ident: int, entry: Entry) -> tuple[int, str] | None:
    site, frame, _ = entry
    read = site.statement.acquiring if site.statement else None
    lock = Scope(frame).look_up(read) if read else None
    if read is None or id(type(lock)) not in _LOCKS:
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
    holders: dict[int, list[int]] = {}
    for index, (_, locks) in enumerate(threads):
        for key in locks.holds:
            holders.setdefault(key, []).append(index)
    blocker = {
        index: holders[locks.waits_for[0]][0]
        for index, (_, locks) in enumerate(threads)
        if locks.waits_for and len(holders.get(locks.waits_for[0], ())) == 1
    }
    sentences = []
    for start in list(blocker):
        cycle = [start]
        while (following := blocker.get(cycle[-1])) is not None and following not in cycle:
            cycle.append(following)
        if following == start:
            sentences.append("; ".join(_part(*threads[index]) for index in cycle))
            for index in cycle:
                del blocker[index]
    return sentences


def _part(name: str, locks: Locks) -> str:
    assert locks.waits_for
    return f"{name} holds {' and '.join(locks.holds.values())}, waits for {locks.waits_for[1]}"
