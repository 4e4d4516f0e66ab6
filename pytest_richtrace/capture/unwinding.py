"""Tell which frames' values may have changed while an exception made its way out."""

from collections.abc import Sequence
from itertools import takewhile

from pytest_richtrace.model.records import Gap
from pytest_richtrace.model.settings import RunningTest
from pytest_richtrace.source import Scope
from pytest_richtrace.stack import Entry


class Unwinding:
    def __init__(self, test: RunningTest) -> None:
        self._test = test
        self._ran_on: set[int] = set()

    def note_catcher(self, entry: Entry | Gap) -> None:
        """Note that a frame went on running after an exception, if it can have caught it."""
        if isinstance(entry, Entry) and entry.site.origin == "project":
            statement = entry.site.statement
            if statement and statement.catchers:
                self._ran_on.add(id(entry.frame))

    def reach(self, entries: Sequence[Entry | Gap], whole: Sequence[Entry | Gap]) -> int:
        """Return the index of the outermost frame that ran code after the exception came."""
        if self._test.cleaned_up:
            return len(entries)
        last = -1
        for index, entry in enumerate(entries):
            if isinstance(entry, Entry):
                if index and entry.site.event == "raise":  # caught, kept, raised again
                    self.note_catcher(catcher := entries[index - 1])
                    elsewhere = isinstance(catcher, Gap) or catcher.frame is not entry.frame
                    if elsewhere or self._ran_since(catcher):
                        last = index - 1
                if self._ran_since(entry):
                    last = index
        outer = takewhile(lambda entry: entry is not entries[-1], reversed(whole))
        return len(entries) if any(map(self._ran_since, outer)) else last

    def scope(self, entry: Entry) -> Scope:
        statement = entry.site.statement
        if statement is None:
            return Scope(entry.frame)
        ran_on = id(entry.frame) in self._ran_on
        return Scope(entry.frame, statement.shadowed_once_caught if ran_on else statement.shadowed)

    def _ran_since(self, entry: Entry | Gap) -> bool:
        return isinstance(entry, Entry) and (
            id(entry.frame) in self._ran_on or entry.site.cleans_up
        )
