"""Turn an exception, its chain and its members into records."""

from collections.abc import Callable, Sequence
from functools import partial
from types import FrameType, TracebackType
from typing import TYPE_CHECKING, Any

from pytest_richtrace.capture import entries as stacks
from pytest_richtrace.capture import objects
from pytest_richtrace.capture.entries import Entry
from pytest_richtrace.capture.messages import (
    Described,
    linked,
    message_of,
    note_texts,
    type_name,
    without_pytest_colour,
)
from pytest_richtrace.capture.objects import args_of, field
from pytest_richtrace.capture.recorder import Recorder
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Error, Gap, Step, Thread, make
from pytest_richtrace.model.text import bounded, one_line
from pytest_richtrace.pristine import Later

if TYPE_CHECKING:
    from pytest_richtrace.capture import hints, syntax_errors
else:
    hints = Later("pytest_richtrace.capture.hints")
    syntax_errors = Later("pytest_richtrace.capture.syntax_errors")

_HINTED = (KeyError, AttributeError, NameError, ImportError)
_members_of: Callable[[BaseException], tuple[BaseException, ...]] = field(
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
    ) -> Error:
        """Return the error with its chain. `stored`: whoever caught it has run on since."""
        return make(Error, (*self._with_chain(error, links, 0, stored), None, None, 0, False, None))

    def _with_chain(
        self, error: BaseException, links: Sequence[TracebackType] | None, depth: int, stored: bool
    ) -> tuple[Any, ...]:
        """Return the fields of an `Error`, up to its causes."""
        fields = self._alone(error, links, depth, stored)
        link = linked(error)
        if link is None:
            return *fields, ()
        chain, visited = [], {id(error)}
        while link and id(link[0]) not in visited:
            visited.add(id(link[0]))
            chain.append(link)
            link = None if self.has_seen(link[0]) else linked(link[0])

        room = limits.CHAIN if self._errors_left > 0 else 1
        nearest, skipped = room // 2, max(len(chain) - room, 0)
        del chain[nearest : nearest + skipped]
        causes = []
        for index, (cause, relation, stored) in enumerate(chain):
            gap = skipped if index == nearest else 0
            if not self.has_seen(cause):
                own = self._alone(cause, None, depth, stored)
                causes.append(make(Error, (*own, (), relation, None, gap, False, None)))
            elif relation == "cause" or gap:
                name = type_name(type(cause))
                causes.append(Error(name, relation=relation, skipped=gap, repeated=True))
        return *fields, tuple(causes)

    def of_thread(self, thread: object, error: BaseException) -> Thread:
        name = objects.thread_name(objects.stored(thread), "<unknown>")
        self._recorder.annotator.texts.append(name)
        return Thread("thread", (name,), exception=self.record(error))

    def _alone(
        self, error: BaseException, links: Sequence[TracebackType] | None, depth: int, stored: bool
    ) -> tuple[Any, ...]:
        """Return the fields of an `Error` that do not depend on its chain or its group."""
        recorder, cls, state = self._recorder, type(error), objects.stored(error)
        self._seen[id(error)] = error
        self._errors_left -= 1
        message = message_of(error, recorder.guard, recorder.describer)
        recorder.annotator.message = message if len(message) > 20 else objects.MISSING
        message = self._bounded(
            without_pytest_colour(message) if cls is AssertionError else message
        )
        notes: tuple[str, ...] = ()
        if state.get("__notes__") is not None:
            notes = tuple(map(self._bounded, note_texts(state["__notes__"], recorder.describer)))

        if links is None:
            links = stacks.walk(objects.traceback_of(error))
        every = stacks.folded_traceback(error, links)
        if stored and every:
            recorder.frames.note_catcher(every[-1])
        entries = recorder.choose(every, partial(self._hide_argument, error))
        recorder.search.add_error(error, state)
        frames: tuple[Step, ...] = ()
        if issubclass(cls, SyntaxError) and (
            place := syntax_errors.syntax_frame(error, recorder.annotator.sources)
        ):
            frames = (place,)
            if not recorder.settings.full_trace:
                entries = _in_project(entries)
        frames += recorder.frames.record(entries, every, raised=True)

        hint = None
        if issubclass(cls, _HINTED):
            hint = self._hint(error, message, links[-1].tb_frame if links else None, entries)
        members, more = (
            self._members(error, depth) if issubclass(cls, BaseExceptionGroup) else ((), 0)
        )
        return type_name(cls), message, frames, notes, hint, members, more

    def _bounded(self, text: str) -> str:
        if type(text) is Described:
            text = str.__str__(text)
        elif len(text) * 4 > limits.MESSAGE_PAST_BUDGET or not text.isprintable():
            room = max(min(self._message, self._text_left), limits.MESSAGE_PAST_BUDGET)
            text = bounded(text, room)
        self._text_left -= len(text)
        self._recorder.annotator.texts.append(text)
        return text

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
            arguments = args_of(error)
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
            repeated = self.has_seen(member)
            if repeated:
                fields = Error(type_name(type(member)))[:8]
            elif depth >= limits.GROUP_DEPTH * 2:  # groups that are each other's causes
                break
            else:
                fields = self._with_chain(member, None, depth + 1, True)
            call = None
            if len(everyone) == 1 and not issubclass(type(member), BaseExceptionGroup):
                call = self._recorder.describer.as_call(member)  # for pytest's summary line
                self._recorder.annotator.texts.append(call)
            members.append(make(Error, (*fields, None, index + 1, skipped, repeated, call)))
        return tuple(members), len(everyone) - len(members)


def _in_project(entries: Sequence[Entry | Gap]) -> list[Entry]:
    return [each for each in entries if not isinstance(each, Gap) and each[0].origin == "project"]


def _sample(members: tuple[BaseException, ...]) -> Sequence[int]:
    """Return the indexes of the members to show: the first of each type, then the earliest."""
    if len(members) <= limits.GROUP_WIDTH:
        return range(len(members))
    firsts: dict[int, int] = {}
    for index, member in enumerate(members):
        firsts.setdefault(id(type(member)), index)
    earliest = range(limits.GROUP_WIDTH)
    return sorted(list(dict.fromkeys([*firsts.values(), *earliest]))[: limits.GROUP_WIDTH])
