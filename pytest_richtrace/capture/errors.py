"""Turn an exception, its chain and its members into records."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import TracebackType

from pytest_richtrace.capture.colours import (
    split_colours,
    with_aligned_markers,
    without_pytest_colour,
)
from pytest_richtrace.capture.comparisons import Operands, operands_of
from pytest_richtrace.capture.messages import (
    ChainLink,
    message_of,
    next_in_chain,
    notes_of,
    suggestion_of,
    type_name,
)
from pytest_richtrace.capture.recorder import Recorder
from pytest_richtrace.capture.syntax_errors import syntax_frame
from pytest_richtrace.frames import Stack
from pytest_richtrace.masking import own_parts
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Colour, Difference, Error, Gap, Step
from pytest_richtrace.printable import bounded
from pytest_richtrace.safe import objects
from pytest_richtrace.stack import Aftermath, Entry, traceback_entries, without_gaps
from pytest_richtrace.values import first_difference, key_hint, name_hint

_HINTED = (KeyError, AttributeError, NameError, ImportError)
_members_of: Callable[[BaseException], tuple[BaseException, ...]] = objects.field(
    BaseExceptionGroup, "exceptions"
)


class ErrorRecorder:
    """Records the exceptions of one report, each of them once.

    `hide_argument` makes what a callable `__tracebackhide__` is given for an exception.
    """

    def __init__(
        self, recorder: Recorder, hide_argument: Callable[[BaseException], object] = lambda _: None
    ) -> None:
        self.recorder, self._hide_argument = recorder, hide_argument
        self.entries: dict[int, list[Entry]] = {}  # of each exception so far, by its id
        self._seen: dict[int, BaseException] = {}
        self._errors_left = limits.EXCEPTIONS_PER_REPORT
        expanded = recorder.settings.expanded
        self._message = limits.MESSAGE_EXPANDED if expanded else limits.MESSAGE
        self._text_left = limits.MESSAGE_EXPANDED if expanded else limits.MESSAGES_PER_REPORT

    def has_seen(self, error: BaseException) -> bool:
        return id(error) in self._seen

    def record(
        self,
        error: BaseException,
        links: Sequence[TracebackType] | None = None,
        *,
        stored: bool = False,
        depth: int = 0,
    ) -> Error:
        """Return the error with its chain. `stored`: whoever caught it has run on since."""
        whole = traceback_entries(error, links)
        aftermath = Aftermath(whole, stored=stored)
        record = self._alone(error, whole, aftermath, depth)
        chain, visited, link = [], {id(error)}, next_in_chain(error)
        while link and id(link.error) not in visited:
            visited.add(id(link.error))
            chain.append(link)
            link = None if self.has_seen(link.error) else next_in_chain(link.error)
        return (
            record._replace(causes=tuple(self._causes(chain, aftermath, depth)))
            if chain
            else record
        )

    def _causes(self, chain: list[ChainLink], aftermath: Aftermath, depth: int) -> Iterator[Error]:
        room = limits.CHAIN if self._errors_left > 0 else 1
        nearest, skipped = room // 2, max(len(chain) - room, 0)
        for index, link in enumerate(chain[:nearest] + chain[nearest + skipped :]):
            gap = skipped if index == nearest else 0
            if not self.has_seen(link.error):
                whole = traceback_entries(link.error)
                aftermath = Aftermath(whole, stored=link.stored or bool(gap), successor=aftermath)
                cause = self._alone(link.error, whole, aftermath, depth)
                yield cause._replace(relation=link.relation, skipped=gap)
            elif link.relation == "cause" or gap:
                name = type_name(type(link.error))
                yield Error(name, relation=link.relation, skipped=gap, repeated=True)

    def _alone(
        self, error: BaseException, whole: Sequence[Entry | Gap], aftermath: Aftermath, depth: int
    ) -> Error:
        """Return the error without its chain."""
        recorder, cls = self.recorder, type(error)
        self._seen[id(error)] = error
        self.entries[id(error)] = without_gaps(whole)
        self._errors_left -= 1
        recorder.may_hold_secrets(*own_parts(error, recorder.secrets.levels))
        said = message_of(error, recorder.guard, recorder.describer)
        operands = None
        if cls is AssertionError:
            operands = operands_of(
                self.entries[id(error)],
                recorder.test.comparison if len(self._seen) == 1 else None,
                recorder.secrets.levels,
            )
        if operands:  # either may be the expected value, so only one that looks the part
            recorder.may_hold_secrets((operands.name, [operands.left, operands.right]))
        message, colours = self._coloured(said, cls is AssertionError, operands)

        entries = recorder.choose(whole, partial(self._hide_argument, error))
        frames: tuple[Step, ...] = ()
        if issubclass(cls, SyntaxError) and (place := syntax_frame(error)):
            frames = (place,)
            if not recorder.settings.full_trace:
                entries = _in_project(entries)
        frames += recorder.frames.record(Stack(entries, whole, aftermath, error, said))
        members, more = (
            self._members(error, depth) if issubclass(cls, BaseExceptionGroup) else ((), 0)
        )
        return Error(
            type=type_name(cls),
            message=message,
            frames=frames,
            notes=tuple(self._coloured(note)[0] for note in notes_of(error, recorder.describer)),
            hint=self._hint(error, message, whole, aftermath) if issubclass(cls, _HINTED) else None,
            members=members,
            more_members=more,
            suggestion=suggestion_of(error, said, recorder.guard),
            difference=self._difference(operands, message) if operands else None,
            colours=colours,
        )

    def _coloured(
        self, text: str, is_assertion: bool = False, operands: Operands | None = None
    ) -> tuple[str, tuple[Colour, ...]]:
        """Return a text within its bounds, and its colours."""
        colours: tuple[Colour, ...] = ()
        if len(text) < limits.COLOURED_MESSAGE:
            text = with_aligned_markers(without_pytest_colour(text)) if is_assertion else text
            if "\x1b" in text and not (operands and operands.hold_escapes):
                text, colours = split_colours(text)
        shown = bounded(text, max(min(self._message, self._text_left), limits.MESSAGE_PAST_BUDGET))
        self._text_left -= len(shown)
        return shown, colours if shown == text else ()

    def _difference(self, operands: Operands, message: str) -> Difference | None:
        if not operands.is_equality or type(operands.left) is int:
            return None
        found = first_difference(
            operands.left, operands.right, self.recorder.describer, operands.name
        )
        is_shallow = found and len(re.findall(r"\]\[|\]\.|\w[.\[]", found.path)) == 0
        if (
            found
            and is_shallow
            and (not found.path or (message.count("\n") and "truncated" not in message))
        ):
            # The message has said it. Only a mask would leave anything to add.
            return found._replace(path="") if found.how else None
        return found

    def _hint(
        self, error: BaseException, message: str, whole: Sequence[Entry | Gap], aftermath: Aftermath
    ) -> str | None:
        entries = without_gaps(whole)
        if not issubclass(type(error), KeyError):
            return name_hint(error, message, entries[0].frame if entries else None)
        recorder, arguments = self.recorder, objects.args_of(error)
        focus = next(iter(_in_project(entries)), None)
        if not (recorder.style and focus and len(arguments) == 1):
            return None
        read = focus.site.statement and focus.site.statement.container
        container = read and aftermath.scope(focus).look_up(read)
        return key_hint(arguments[0], container, recorder.describer)

    def _members(self, error: BaseException, depth: int) -> tuple[tuple[Error, ...], int]:
        everyone = _members_of(error)
        members: list[Error] = []
        for index in _sample(everyone):
            if members and self._errors_left <= 0:
                break
            member, skipped = everyone[index], 0
            while depth >= limits.GROUP_DEPTH and issubclass(type(member), BaseExceptionGroup):
                member, skipped = _members_of(member)[0], skipped + 1
            if self.has_seen(member):
                record = Error(type_name(type(member)), repeated=True)
            elif depth >= limits.GROUP_DEPTH * 2:  # groups that are each other's causes
                break
            else:
                record = self.record(member, stored=True, depth=depth + 1)
            call = None
            if len(everyone) == 1 and not issubclass(type(member), BaseExceptionGroup):
                call = self.recorder.describer.as_call(member)  # for pytest's summary line
            members.append(record._replace(number=index + 1, skipped=skipped, call=call))
        return tuple(members), len(everyone) - len(members)


def _in_project(entries: Sequence[Entry | Gap]) -> list[Entry]:
    return [each for each in without_gaps(entries) if each.site.origin == "project"]


def _sample(members: tuple[BaseException, ...]) -> Sequence[int]:
    """Return the indexes of the members to show: the first of each type, then the earliest."""
    if len(members) <= limits.GROUP_WIDTH:
        return range(len(members))
    firsts: dict[int, int] = {}
    for index, member in enumerate(members):
        firsts.setdefault(id(type(member)), index)
    earliest = range(limits.GROUP_WIDTH)
    return sorted(list(dict.fromkeys([*firsts.values(), *earliest]))[: limits.GROUP_WIDTH])
