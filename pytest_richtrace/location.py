"""One frame of a backtrace."""

from collections.abc import Mapping
from types import CodeType, FrameType, MappingProxyType
from typing import Any, Self, final

from pytest_richtrace.capture import Recorder
from pytest_richtrace.current import current
from pytest_richtrace.model.records import Frame, Span, Trace, Variable
from pytest_richtrace.model.settings import VERBOSE
from pytest_richtrace.render import place
from pytest_richtrace.safe import objects
from pytest_richtrace.source import Scope, Site, site_of
from pytest_richtrace.stack import Entry
from pytest_richtrace.values import receiver_class


@final
class Location:
    """Where one frame stood when it was captured. Everything is worked out on first use.

    A live location holds its frame; a frozen one holds only text.
    """

    __slots__ = ("_frame", "_lasti", "_locals", "_marks", "_raised", "_record", "_site")

    def __init__(self, frame: FrameType | None, lasti: int, marks: tuple[str, ...] = ()) -> None:
        self._frame, self._lasti, self._marks = frame, lasti, marks
        self._site: Site | None = None
        self._record: Frame | None = None
        self._locals: Mapping[str, Any] | None = None
        self._raised: str | None = None  # in a traceback: "first" for its innermost entry

    @classmethod
    def _frozen(cls, record: Frame) -> Self:
        location = cls(None, 0, record.marks)
        location._record = record
        return location

    @classmethod
    def _in_traceback(cls, entry: Entry, *, first: bool) -> Self:
        location = cls(entry.frame, entry.site.lasti, entry.marks)
        location._site, location._raised = entry.site, "first" if first else "later"
        return location

    def _entry(self, wanted: str = "entry") -> Entry:
        if self._frame is None:
            raise AttributeError(
                f"a frozen location has no {wanted!r}: it holds no live objects; "
                "use 'variables' for its values as text"
            )
        if self._site is None:
            self._site = site_of(self._frame, self._lasti)
        return Entry(self._site, self._frame, self._marks)

    def _described(self, recorder: Recorder) -> Frame:
        raised = self._raised
        return recorder.frames.location(
            self._entry(), raised=bool(raised), reraised=raised == "later"
        )

    @property
    def lineno(self) -> int | None:
        return self._record.lineno if self._record else self._entry().site.lineno

    @property
    def path(self) -> str:
        """The file name as the code was loaded."""
        return self._record.path if self._record else self.code.co_filename

    @property
    def absolute_path(self) -> str | None:
        """The real path with links resolved; None for code that has no file."""
        if self._record:
            return self._record.absolute_path
        return self._entry().site.owner.file.absolute_path

    @property
    def label(self) -> str:
        return self._record.label if self._record else self._entry().site.owner.label

    @property
    def base_label(self) -> str:
        return self._record.base_label if self._record else self._entry().site.owner.base_label

    @property
    def module(self) -> str | None:
        return self._record.module if self._record else self._entry().site.owner.module.name

    @property
    def span(self) -> Span | None:
        return self._record.span if self._record else self._entry().site.span

    @property
    def kind(self) -> str:
        if self._record:
            return self._record.kind
        return current.test().kinds.get(id(self.code)) or self._entry().site.owner.kind

    @property
    def event(self) -> str | None:
        if self._record:
            return self._record.event
        return self._entry().site.exact_event(reraised=self._raised == "later")

    @property
    def marks(self) -> tuple[str, ...]:
        return self._marks

    @property
    def code(self) -> CodeType:
        return self._entry("code").frame.f_code

    @property
    def owner(self) -> type | None:
        """The class of a method's receiver; None in any other frame."""
        entry = self._entry("owner")
        return receiver_class(entry.site, Scope(entry.frame))

    @property
    def locals(self) -> Mapping[str, Any]:
        """The frame's real objects, as they are when this is first read."""
        if self._locals is None:
            scope = objects.locals_of(self._entry("locals").frame)
            self._locals = MappingProxyType(
                # pytest's rewritten asserts leave temporaries named `@py_assert0`.
                {name: value for name, value in list(scope.items()) if str(name)[:1] != "@"}
            )
        return self._locals

    @property
    def variables(self) -> tuple[Variable, ...]:
        """Each variable's name, role, type and bounded, masked text."""
        detail = self._freeze().detail
        return detail.variables if detail else ()

    def _freeze(self) -> Frame:
        if self._record:
            return self._record
        recorder = Recorder(current.settings, current.test(), VERBOSE)
        recorder.choose([self._entry()])
        trace = recorder.finish(Trace("", locations=(self._described(recorder),)))
        assert trace.locations
        return trace.locations[0]

    def __str__(self) -> str:
        if self._record:
            return place(self._record._replace(absolute_path=None), "")
        return self._entry().site.text

    def __repr__(self) -> str:
        return f"<Location {self}>"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Location):
            return NotImplemented
        return (str(self), self.span) == (str(other), other.span)

    def __hash__(self) -> int:
        return hash(str(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return Location._frozen, (self._freeze(),)
