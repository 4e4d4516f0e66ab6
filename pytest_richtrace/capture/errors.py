"""Turn an exception, its chain and its members into records."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import FrameType, TracebackType

from pytest_richtrace.capture.frames import Stack
from pytest_richtrace.capture.messages import (
    ChainLink,
    message_of,
    next_in_chain,
    notes_of,
    type_name,
    without_pytest_colour,
)
from pytest_richtrace.capture.recorder import Recorder
from pytest_richtrace.capture.syntax_errors import syntax_frame
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Error, Gap, Step, Thread
from pytest_richtrace.printable import bounded
from pytest_richtrace.safe import MISSING, objects
from pytest_richtrace.stack import Entry, links_from, traceback_entries, without_gaps
from pytest_richtrace.values import key_hint, name_hint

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
        self._recorder, self._hide_argument = recorder, hide_argument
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
        record = self._alone(error, links, depth, stored)
        chain, visited, link = [], {id(error)}, next_in_chain(error)
        while link and id(link.error) not in visited:
            visited.add(id(link.error))
            chain.append(link)
            link = None if self.has_seen(link.error) else next_in_chain(link.error)
        return record._replace(causes=tuple(self._causes(chain, depth))) if chain else record

    def _causes(self, chain: list[ChainLink], depth: int) -> Iterator[Error]:
        room = limits.CHAIN if self._errors_left > 0 else 1
        nearest, skipped = room // 2, max(len(chain) - room, 0)
        for index, link in enumerate(chain[:nearest] + chain[nearest + skipped :]):
            gap = skipped if index == nearest else 0
            if not self.has_seen(link.error):
                cause = self._alone(link.error, None, depth, link.stored)
                yield cause._replace(relation=link.relation, skipped=gap)
            elif link.relation == "cause" or gap:
                name = type_name(type(link.error))
                yield Error(name, relation=link.relation, skipped=gap, repeated=True)

    def of_thread(self, thread: object, error: BaseException) -> Thread:
        name = objects.thread_name(objects.stored(thread), "<unknown>")
        return Thread("thread", (name,), exception=self.record(error))

    def _alone(
        self, error: BaseException, links: Sequence[TracebackType] | None, depth: int, stored: bool
    ) -> Error:
        """Return the error without its chain."""
        recorder, cls = self._recorder, type(error)
        self._seen[id(error)] = error
        self._errors_left -= 1
        recorder.may_hold_secrets(error)
        said = message_of(error, recorder.guard, recorder.describer)
        message = self._bounded(without_pytest_colour(said) if cls is AssertionError else said)
        notes = tuple(map(self._bounded, notes_of(error, recorder.describer)))

        if links is None:
            links = links_from(objects.traceback_of(error))
        whole = traceback_entries(error, links)
        if stored and whole and recorder.style:
            recorder.frames.unwinding.note_catcher(whole[-1])
        entries = recorder.choose(whole, partial(self._hide_argument, error))
        frames: tuple[Step, ...] = ()
        if issubclass(cls, SyntaxError) and (place := syntax_frame(error)):
            frames = (place,)
            if not recorder.settings.full_trace:
                entries = _in_project(entries)
        stack = Stack(entries, whole, raised=True, message=said if len(said) > 20 else MISSING)
        frames += recorder.frames.record(stack)

        hint = None
        if issubclass(cls, _HINTED):
            hint = self._hint(error, message, links[-1].tb_frame if links else None, entries)
        members, more = (
            self._members(error, depth) if issubclass(cls, BaseExceptionGroup) else ((), 0)
        )
        return Error(
            type_name(cls), message, frames, notes, hint, members=members, more_members=more
        )

    def _bounded(self, text: str) -> str:
        text = bounded(text, max(min(self._message, self._text_left), limits.MESSAGE_PAST_BUDGET))
        self._text_left -= len(text)
        return text

    def _hint(
        self,
        error: BaseException,
        message: str,
        frame: FrameType | None,
        entries: Sequence[Entry | Gap],
    ) -> str | None:
        if not issubclass(type(error), KeyError):
            return name_hint(error, message, frame)
        recorder, arguments = self._recorder, objects.args_of(error)
        focus = next(iter(_in_project(entries)), None)
        if not (recorder.style and focus and len(arguments) == 1):
            return None
        read = focus.site.statement and focus.site.statement.container
        container = read and recorder.frames.scope(focus, True).look_up(read)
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
                call = self._recorder.describer.as_call(member)  # for pytest's summary line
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
