"""The calls of one test, as text and code alone. Its size does not grow with their number."""

from pytest_richtrace.model import limits
from pytest_richtrace.source import Owner, Site

_REPEATS = 6  # calls of one function from one place that are recorded, beneath the test's own
_REPEATS_IN_ALL = 16
_PER_DEPTH = 12


class Described(str):
    """A value's text. A plain number or a short string is kept as it is, and described if shown."""


class Swallowed:
    def __init__(self, text: str, site: Site) -> None:
        self.text, self.site = text, site
        self.error_id = self.total = 0


class Node:
    """One call. At depth 0 it stands for the test, a fixture or a thread."""

    __slots__ = (
        "arguments",
        "caught",
        "depth",
        "group",
        "groups",
        "lasti",
        "outcome",
        "owner",
        "reached_caller",
        "result",
    )

    def __init__(self, owner: Owner, depth: int, group: "Group | None") -> None:
        self.owner, self.depth, self.group = owner, depth, group
        self.arguments: list[tuple[str, object]] = []
        self.groups: dict[tuple[int, int], Group] = {}  # by the code called, and from where
        self.caught: dict[Site, Swallowed] = {}
        self.outcome, self.lasti = "running", -1
        self.result: object = None
        self.reached_caller = False  # for an exception: whether the project saw it next

    def end(self, outcome: str, lasti: int, result: object) -> None:
        """Keep this as the latest call of its group that ended in this way."""
        self.outcome, self.lasti, self.result = outcome, lasti, result
        if group := self.group:
            key = lasti, outcome, any(each.total for each in self.caught.values())
            group.endings[key] = self, group.endings.pop(key, (self, 0))[1] + 1
            group.unfinished.pop(id(self), None)


class Group:
    """The calls of one function from one place."""

    __slots__ = ("endings", "is_uncounted", "recorded", "total", "unfinished")

    def __init__(self) -> None:
        self.total = self.recorded = 0
        self.is_uncounted = False  # whether its function was then no longer watched
        self.endings: dict[tuple[int, str, bool], tuple[Node, int]] = {}
        self.unfinished: dict[int, Node] = {}


class Budget:
    """How many more calls are recorded for one line of the test. Each depth has its own share."""

    def __init__(self) -> None:
        self._left = [_PER_DEPTH] * (limits.CALL_DEPTH + 1)
        self._repeats = _REPEATS_IN_ALL

    def allows(self, depth: int, group: Group | None) -> bool:
        if depth == 1:
            return group is None or group.recorded < limits.CALLS_COUNTED
        if group is not None:
            self._repeats -= group.recorded < _REPEATS
            return group.recorded < _REPEATS and self._repeats >= 0
        if depth > limits.CALL_DEPTH:
            return False
        self._left[depth] -= 1
        return self._left[depth] >= 0
