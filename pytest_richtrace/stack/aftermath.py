"""Tell whether anything has run since an exception was raised that could have changed an object.

Values are read when the report is made. They pass for those of the failure only if nothing has.
"""

import _thread
import sys
from collections.abc import Sequence
from itertools import pairwise, takewhile
from types import FrameType

from pytest_richtrace.model.records import Gap
from pytest_richtrace.once import once
from pytest_richtrace.source import Bindings, Scope, may_change_objects, site_of
from pytest_richtrace.stack.entries import Entry, stack_points, without_gaps

_RUNNERS = ("unittest.case",)  # its clean-ups are known to the plugin
# Past this many frames, reading each one's syntax would cost more than the flag does.
_INNER_FRAMES = 3


class Aftermath:
    """What followed one exception.

    `stored`: whoever caught it ran on. `successor`: it was being handled when that one was raised.
    """

    def __init__(
        self, whole: Sequence[Entry | Gap], *, stored: bool, successor: "Aftermath | None" = None
    ) -> None:
        self._entries, self._successor = without_gaps(whole), successor
        self._scopes: dict[int, Scope] = {}  # by the id of the entry
        # A frame that caught the exception and kept it has gone on to other statements.
        self._ran_on = {
            id(catcher)
            for catcher, entry in pairwise(self._entries)
            if entry.site.event == "raise" and not _raises_at_once(catcher, entry)
        }
        if self._entries and (
            stored or (successor and not successor._holds(self._entries[-1].frame))
        ):
            self._ran_on.add(id(self._entries[-1]))

    def _holds(self, frame: FrameType) -> bool:
        return any(entry.frame is frame for entry in self._entries)

    def scope(self, entry: Entry) -> Scope:
        """Return the frame's names, less those that may have been rebound since."""
        if id(entry) not in self._scopes:
            bindings = entry.site.bindings
            self._scopes[id(entry)] = Scope(
                entry.frame, self._unknown(entry, bindings) if bindings else frozenset()
            )
        return self._scopes[id(entry)]

    def _unknown(self, entry: Entry, bindings: Bindings) -> frozenset[str]:
        return bindings.shadowed_once_caught if id(entry) in self._ran_on else bindings.shadowed

    @once
    def ran_code(self) -> bool:
        if self._ran_on or _project_runs_in_another_thread():
            return True
        if self._successor and self._entries:
            catcher = self._entries[-1]
            if self._successor.ran_code or may_change_objects(
                catcher.site.on_catching, Scope(catcher.frame)
            ):
                return True
        return any(
            entry.site.origin != "runner"
            and entry.site.owner.module.name not in _RUNNERS
            and (effects := entry.site.on_leaving) is not None
            and may_change_objects(effects, Scope(entry.frame))
            for entry in self._entries
        )

    def ran_code_beneath(self, entry: Entry) -> bool:
        """Tell whether the frames that this one called may have changed something."""
        inner = [
            each
            for each in takewhile(lambda each: each is not entry, self._entries)
            if each.site.origin != "runner" and each.site.owner.module.name not in _RUNNERS
        ]
        return len(inner) > _INNER_FRAMES or any(
            each.site.origin == "library"
            or each.site.statement is None
            or may_change_objects(each.site.statement.effects_so_far, Scope(each.frame))
            for each in inner
        )


class AtTheRaise(Aftermath):
    """Nothing has followed yet: the exception has only now reached its outermost entry."""

    ran_code = False

    def _unknown(self, entry: Entry, bindings: Bindings) -> frozenset[str]:
        return bindings.rebound_by_itself


def _raises_at_once(catcher: Entry, raiser: Entry) -> bool:
    if raiser.site.origin == "runner":  # pytest passes on a fixture's error
        return True
    statement = raiser.site.statement if catcher.frame is raiser.frame else None
    return bool(statement and statement.raises_what_it_caught)


def _project_runs_in_another_thread() -> bool:
    if not _thread._count():
        return False
    tops = sys._current_frames()
    del tops[_thread.get_ident()]
    return any(
        site_of(frame, lasti).origin == "project"
        for top in tops.values()
        for frame, lasti in stack_points(top)
    )
