"""Choose the calls that a reader needs, from all that a test made.

Each call has a cost, and the cheapest are shown. It grows with the distance of its line from the
failure and with its depth, but hardly along the path of an exception.
"""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from opcode import opname
from operator import itemgetter

from pytest_richtrace.calls.tree import Described, Group, Node, Swallowed
from pytest_richtrace.capture import Recorder
from pytest_richtrace.masking import Secrets
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Call, CallTree, Caught, Value
from pytest_richtrace.once import once
from pytest_richtrace.source import Site, Slice
from pytest_richtrace.values import Describer

_UNRELATED = 3.0  # the cost of a line of the test that did not lead to the failure
_PASSING_ON = 0.05  # of a level that only leads to the call that matters
_SEEN_BEFORE = 3.0  # of each time that a function is already shown
_TOO_FAR = 7.0
_SWALLOWED = 3


class _Candidate:
    """The calls of one group that ended in one way."""

    def __init__(
        self, node: Node, total: int, parent: "_Candidate | None", cost: float, source: str
    ) -> None:
        self.node, self.total, self.parent, self.source = node, total, parent, source
        # The test expected it to raise, so its exceptions are no news.
        self.is_expected: bool = (
            parent.is_expected
            if parent
            else node.outcome == "raised" and node.reached_caller and cost > 0
        )
        owner = node.owner
        is_wrapper = "<locals>" in owner.code.co_qualname or owner.is_test_code
        if self.is_expected:
            step = 2.0
        elif is_wrapper or _met_an_exception(node):
            step = _PASSING_ON
        else:  # a call that only stores its arguments has little to tell
            step = (
                2.5
                if parent
                and (owner.base_label == "__init__" or node.result is None)
                and not node.groups
                else 1
            )
        self.cost = cost + step + (owner.base_label in ("__init__", "__new__")) / 2
        self.children = [
            child
            for group in list(node.groups.values())
            for child in _candidates(group, self, self.cost, source)
        ]
        self.is_chosen = False

    def walk(self) -> Iterator["_Candidate"]:
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def swallowed(self) -> list[Swallowed]:
        return [each for each in self.node.caught.values() if each.total > 0]

    @once
    def site(self) -> Site:
        site = self.node.owner.site(max(self.node.lasti, 0))
        return _return_before(site) if self.node.outcome == "returned" else site


def _return_before(site: Site) -> Site:
    """A `return` inside `with` ends on the line of the `with`, once that has been left."""
    code = site.owner.code.co_code
    for offset in range(site.lasti, -1, -2):
        earlier = site.owner.site(offset)
        node = earlier.statement and earlier.statement.node
        if offset < site.lasti and opname[code[offset]].startswith("RETURN"):
            break
        if not isinstance(node, (ast.With, ast.AsyncWith)):
            return earlier if type(node) is ast.Return else site
    return site


def _met_an_exception(node: Node) -> bool:
    inner = (
        each for group in list(node.groups.values()) for each, _ in list(group.endings.values())
    )
    return node.outcome == "raised" or any(map(_met_an_exception, inner))


def _candidates(
    group: Group, parent: _Candidate | None, cost: float, source: str
) -> list[_Candidate]:
    found = [*group.endings.values(), *((node, 1) for node in list(group.unfinished.values())[-1:])]
    rest = group.total - sum(total for _, total in found)  # only counted, so they go with the last
    return [
        _Candidate(
            node,
            total + rest * (node is found[-1][0]),
            parent,
            cost + (node is not found[-1][0]) / 2,
            source,
        )
        for node, total in found
    ]


def choose_calls(
    roots: dict[str, Node], unrecorded: int, recorder: Recorder
) -> tuple[tuple[CallTree, ...], int]:
    """Return the trees to show, and how many calls at least are left out."""
    tops = [
        each
        for source, cost, group in _sources(roots, recorder)
        for each in _candidates(group, None, cost, source)
    ]
    everyone = [each for top in tops for each in top.walk()]
    _learn_secrets(everyone, recorder.secrets)
    expanded = recorder.settings.expanded or bool(recorder.style and recorder.style.every_frame)
    room = limits.CALL_LINES_EXPANDED if expanded else limits.CALL_LINES
    swallowers = sorted(
        (each for each in everyone if _hid_an_exception(each)),
        key=lambda each: (_is_routine(each), each.cost),
    )
    suspects = [each for each in swallowers if not _is_routine(each)][:_SWALLOWED] or [
        each for each in swallowers[:1] if _may_matter(each)
    ]
    chosen = _choose(tops, suspects, room - 2, _TOO_FAR * (3 if expanded else 1))

    # The line at which a call ended says most where nothing is shown beneath the call.
    failing = {
        (each.entry.site.code_id, each.entry.site.lineno)
        for each in recorder.frames.explained.values()
    }
    telling = [
        each
        for each in chosen
        if _ends_tellingly(each) and (each.site.code_id, each.site.lineno) not in failing
    ]
    telling.sort(key=lambda each: any(child.is_chosen for child in each.children))
    quoted = telling[: max(room - len(chosen) - len({each.source for each in chosen}), 1)]
    trees: dict[str, list[Call]] = {}
    for each in everyone:
        if each.is_chosen:
            trees.setdefault(each.source, []).append(
                _record(each, each in quoted, expanded or each in suspects, recorder)
            )
    more = unrecorded + sum(each.total for each in everyone if not each.is_chosen)
    return tuple(CallTree(source, tuple(calls)) for source, calls in trees.items()), more


def _sources(roots: dict[str, Node], recorder: Recorder) -> list[tuple[str, float, Group]]:
    """Return each group of outermost calls with its heading, and its distance from the failure."""
    subjects = {each.entry.site.code_id: each for each in recorder.frames.explained.values()}
    slices = {key: recorder.frames.details.slice(each) for key, each in subjects.items()}
    wanted = {read.text for each in slices.values() for read in each.reads}
    for name, root in reversed(roots.items()):  # a fixture is set up after those that it needs
        if name in wanted:
            wanted |= set(root.owner.code.co_varnames[: root.owner.code.co_argcount])
    found = []
    for name, root in roots.items():
        subject = subjects.get(id(root.owner.code))
        for (_, lasti), group in list(root.groups.items()):
            if lasti < 0:
                found.append((name, 1.0, group))
            elif subject or name == "test":
                line = root.owner.site(lasti).lineno or 0
                cost = (
                    _distance(line, subject.entry.site, slices[id(root.owner.code)])
                    if subject
                    else 1
                )
                found.append((f"from line {line}", cost, group))
            elif name in wanted or (
                name.endswith("etUp") and any(each.startswith("self.") for each in wanted)
            ):
                found.append((f"from {name}", 1.5, group))
    return sorted(found, key=itemgetter(1))


def _distance(line: int, site: Site, led_here: Slice) -> float:
    statement = site.statement
    if statement and statement.extent.line <= line <= statement.span_of(statement.node).end_line:
        return 0
    later = sum(number > line for number in led_here.lines)
    return min(0.4 + 0.1 * later, 1.2) if line in led_here.lines else _UNRELATED


def _learn_secrets(everyone: list[_Candidate], secrets: Secrets) -> None:
    """A secret that one call names, another may show unnamed."""
    for each in everyone:
        for name, value in (*each.node.arguments, (each.node.owner.base_label, each.node.result)):
            if type(value) is str:
                secrets.consider(secrets.levels[name], value)


def _hid_an_exception(each: _Candidate) -> bool:
    """Tell whether the call swallowed one, or raised one that a library kept from its caller."""
    was_lost = each.node.outcome == "raised" and not each.node.reached_caller
    return not each.is_expected and (bool(each.swallowed) or was_lost)


def _is_routine(each: _Candidate) -> bool:
    """It is if it comes often, or if the function has an `except` for that very class."""
    source, code = each.site.source, each.node.owner.code
    last = max(line or 0 for _, _, line in code.co_lines())
    body = "" if isinstance(source, str) else "\n".join(source.lines[code.co_firstlineno : last])
    return all(
        one.total * each.total > 3
        or re.search(rf"except\b.*\b{re.escape(one.text.partition('(')[0])}\b", body)
        for one in each.swallowed
    ) and (
        bool(each.swallowed) or each.total > 3 or str(each.node.result).startswith("CancelledError")
    )


def _may_matter(each: _Candidate) -> bool:
    """Even an `except` for one class can hide a bug, where little else went on."""
    is_rare = all(one.total * each.total <= 3 for one in each.swallowed)
    return is_rare and each.cost < _UNRELATED - 1


def _choose(
    tops: list[_Candidate], suspects: list[_Candidate], room: int, too_far: float
) -> list[_Candidate]:
    chosen: list[_Candidate] = []
    times: Counter[int] = Counter()
    waiting = list(tops)

    def take(each: _Candidate) -> None:
        if each.parent and not each.parent.is_chosen:
            take(each.parent)
        if not each.is_chosen:
            each.is_chosen = True
            chosen.append(each)
            times[id(each.node.owner)] += 1
            waiting.remove(each)
            waiting.extend(each.children)

    def price(each: _Candidate) -> float:
        is_cause = each.parent is None and each.cost < _UNRELATED
        return each.cost + times[id(each.node.owner)] * (0.5 if is_cause else _SEEN_BEFORE)

    for each in suspects:
        if not chosen or len(chosen) + each.node.depth <= room * 2 // 3:
            take(each)
    while waiting and len(chosen) + len({each.source for each in chosen}) <= room:
        cheapest = min(waiting, key=price)
        if price(cheapest) >= too_far:
            break
        take(cheapest)
    return chosen


def _ends_tellingly(each: _Candidate) -> bool:
    quoted = each.site.quoted
    if not quoted or each.node.outcome == "running" or each.node.owner.base_label == "__init__":
        return False
    return not re.fullmatch(r"return( \w+)?|pass|.*[(\[{]", quoted.source[0].before.strip())


def _record(each: _Candidate, is_quoted: bool, with_caught: bool, recorder: Recorder) -> Call:
    node, owner, site = each.node, each.node.owner, each.site
    describer = Describer(recorder.secrets, recorder.guard, limits.CALL_VALUE)

    def text(value: object, name: str) -> str:
        return str(value) if type(value) is Described else describer.describe(value, name)

    results = node.result if type(node.result) is list else [node.result]
    caught = each.swallowed[:_SWALLOWED] if with_caught else []
    return Call(
        frame=site.record._replace(
            lineno=site.lineno or owner.code.co_firstlineno,
            detail=site.quoted if is_quoted else None,
        ),
        depth=node.depth,
        arguments=tuple(
            Value(name, text(value, name), steady=True) for name, value in node.arguments
        ),
        outcome=node.outcome,
        result=""
        if node.outcome == "running"
        else ", ".join(text(one, owner.base_label) for one in results),
        total=each.total,
        more_uncounted=bool(node.group and node.group.is_uncounted),
        caught=tuple(Caught(str(one.text), one.site.record, one.total) for one in caught),
    )
