"""Turn an exception, its chain and its members into records."""

from collections.abc import Callable, Sequence
from types import FrameType, TracebackType
from typing import TYPE_CHECKING

from pytest_richtrace.capture import entries as stacks
from pytest_richtrace.capture import objects
from pytest_richtrace.capture.entries import Entry
from pytest_richtrace.capture.messages import (
    Described,
    linked,
    message_of,
    notes_of,
    type_name,
    without_pytest_colour,
)
from pytest_richtrace.capture.objects import field
from pytest_richtrace.capture.recorder import Recorder
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Error, Gap, Step, Thread
from pytest_richtrace.model.text import bounded, one_line
from pytest_richtrace.pristine import Later

if TYPE_CHECKING:
    from pytest_richtrace.capture import hints, syntax_errors
else:
    hints = Later("pytest_richtrace.capture.hints")
    syntax_errors = Later("pytest_richtrace.capture.syntax_errors")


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
        self._message = limits.MESSAGE_EXPANDED if recorder.settings.expanded else limits.MESSAGE
        self._text_left = max(limits.MESSAGES_PER_REPORT, self._message)

    def has_seen(self, error: BaseException) -> bool:
        return id(error) in self._seen

    def record(
        self,
        error: BaseException,
        links: Sequence[TracebackType] | None = None,
        *,
        depth: int = 0,
        stored: bool = False,
    ) -> Error:
        """Return the error with its chain. `stored`: whoever caught it has run on since."""
        record = self._alone(error, links, depth, stored)
        link, relation = linked(error)
        if link is None:
            return record
        chain: list[tuple[BaseException, str, bool]] = []
        visited = {id(error)}
        while link is not None and id(link) not in visited:
            visited.add(id(link))
            chain.append((link, relation, link is not field(error, "__context__")))
            if self.has_seen(link):
                break
            error = link
            link, relation = linked(error)

        room = limits.CHAIN if self._errors_left > 0 else 1
        skipped = max(len(chain) - room, 0)
        nearest = room // 2
        del chain[nearest : nearest + skipped]
        causes = []
        for index, (link, relation, stored) in enumerate(chain):
            gap = skipped if index == nearest else 0
            if not self.has_seen(link):
                cause = self._alone(link, None, depth, stored)
                causes.append(cause._replace(relation=relation, skipped=gap))
            elif relation == "cause" or gap:
                causes.append(Error(type_name(link), relation=relation, skipped=gap, repeated=True))
        return record._replace(causes=tuple(causes))

    def of_thread(self, thread: object, error: BaseException) -> Thread:
        name = objects.thread_name(objects.stored(thread), "<unknown>")
        self._recorder.annotator.texts.append(name)
        return Thread("thread", (name,), exception=self.record(error))

    def _alone(
        self, error: BaseException, links: Sequence[TracebackType] | None, depth: int, stored: bool
    ) -> Error:
        recorder = self._recorder
        self._seen[id(error)] = error
        self._errors_left -= 1
        message = message_of(error, recorder.guard, recorder.describer)
        recorder.annotator.message = message if len(message) > 20 else objects.MISSING
        if type(error) is AssertionError:
            message = without_pytest_colour(message)
        message = self._bounded(message)
        notes = tuple(map(self._bounded, notes_of(error, recorder.describer)))

        if links is None:
            links = stacks.walk(field(error, "__traceback__"))
        every = stacks.folded_traceback(error, links)
        if stored and every:
            recorder.frames.note_catcher(every[-1])
        entries = recorder.choose(every, lambda: self._hide_argument(error))
        if (state := objects.stored(error)) or not objects.all_scalars(field(error, "args")):
            recorder.search.add([*state.items(), ("", field(error, "args"))])
        frames: tuple[Step, ...] = ()
        if issubclass(type(error), SyntaxError) and (
            place := syntax_errors.syntax_frame(error, recorder.annotator.sources)
        ):
            frames = (place,)
            if not recorder.settings.full_trace:
                entries = _in_project(entries)
        frames += recorder.frames.record(entries, every, raised=True)

        members: tuple[Error, ...] = ()
        hint, more = None, 0
        if issubclass(type(error), (KeyError, AttributeError, NameError, ImportError)):
            hint = self._hint(error, message, links[-1].tb_frame if links else None, entries)
        if issubclass(type(error), BaseExceptionGroup):
            members, more = self._members(error, depth)
        return Error(type_name(error), message, frames, notes, hint, members, more)

    def _bounded(self, text: str) -> str:
        if type(text) is not Described:
            text = bounded(
                text, max(min(self._message, self._text_left), limits.MESSAGE_PAST_BUDGET)
            )
        self._text_left -= len(text)
        self._recorder.annotator.texts.append(text)
        return str.__str__(text)

    def _hint(
        self,
        error: BaseException,
        message: str,
        frame: FrameType | None,
        entries: Sequence[Entry | Gap],
    ) -> str | None:
        recorder = self._recorder
        if not issubclass(type(error), KeyError):
            hint = hints.name_hint(error, message, frame)
        else:
            arguments = field(error, "args")
            focus = next(iter(_in_project(entries)), None)
            if not (recorder.style and focus and len(arguments) == 1):
                return None
            read = focus[0].statement and focus[0].statement.container
            container = read and recorder.frames.scope(focus, raised=True).look_up(read)
            hint = hints.key_hint(arguments[0], container, recorder.describer)
        if hint:
            recorder.annotator.texts.append(hint := one_line(hint))
        return hint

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
                record = Error(type_name(member), repeated=True)
            elif depth >= limits.GROUP_DEPTH * 2:  # groups that are each other's causes
                break
            else:
                record = self.record(member, depth=depth + 1, stored=True)
            call = None
            if len(everyone) == 1 and not issubclass(type(member), BaseExceptionGroup):
                call = self._recorder.describer.as_call(member)  # for pytest's summary line
                self._recorder.annotator.texts.append(call)
            members.append(record._replace(number=index + 1, skipped=skipped, call=call))
        return tuple(members), len(everyone) - len(members)


def _in_project(entries: Sequence[Entry | Gap]) -> list[Entry]:
    return [
        each for each in entries if not isinstance(each, Gap) and each[0].record.origin == "project"
    ]


def _members_of(group: BaseException) -> tuple[BaseException, ...]:
    members: tuple[BaseException, ...] = field(group, "exceptions", BaseExceptionGroup)
    return members


def _sample(members: tuple[BaseException, ...]) -> list[int]:
    """Return the indexes of the members to show: the first of each type, then the earliest."""
    firsts: dict[int, int] = {}
    for index, member in enumerate(members):
        firsts.setdefault(id(type(member)), index)
    earliest = range(min(len(members), limits.GROUP_WIDTH))
    return sorted(list(dict.fromkeys([*firsts.values(), *earliest]))[: limits.GROUP_WIDTH])
