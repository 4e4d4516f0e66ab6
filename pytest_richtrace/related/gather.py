"""Add to a trace the exceptions related to it, and what the things that it read have said."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from pytest_richtrace.capture import ErrorRecorder, Recorder
from pytest_richtrace.fallback import is_runner, users_links
from pytest_richtrace.masking import without_colour
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Error, Related, Said, Trace, each_error
from pytest_richtrace.related.collectors import (
    Sighting,
    behind,
    held_by,
    in_forgotten_tasks,
    in_log,
    in_threads,
    printed_by,
)
from pytest_richtrace.related.printed import as_record, signature, without_tracebacks
from pytest_richtrace.safe import MISSING, objects
from pytest_richtrace.values import Speech, is_from_a_library, speech_of

_FIELDS = 5
_SPEAKERS = 2


class Surroundings(NamedTuple):
    """What pytest and our hooks have kept from the time of the test."""

    thread_errors: Sequence[tuple[object, BaseException]] = ()
    log_records: Sequence[object] = ()
    stderr: Sequence[str] = ()
    earlier: tuple[Related, ...] = ()  # from a phase that passed


def with_related(
    trace: Trace, error: BaseException, errors: ErrorRecorder, around: Surroundings
) -> Trace:
    """Call it when `errors` has recorded `error`, and nothing else yet."""
    assert trace.exception
    recorder = errors.recorder
    entries = errors.entries[id(error)]
    read = [*_values_read(recorder), ("", error), *_attached(error)]
    speeches = {id(value): (name, speech) for name, value in read if (speech := speech_of(value))}
    sightings = chain(
        in_threads(around.thread_errors),
        in_forgotten_tasks(entries),
        in_log(around.log_records, recorder.test),
        behind(error, entries),
        *(
            held_by(name or "a value of the assert", value)
            for name, value in read
            if value is not error
        ),
        *(
            printed_by("its stderr" if not name else f"{name}.stderr", speech.text)
            for name, speech in speeches.values()
            if speech.noun == "process"
        ),
        *(printed_by("stderr", text) for text in around.stderr),
    )
    related, more = record_related(sightings, errors, trace.exception)
    said = [
        each
        for name, speech in islice(speeches.values(), _SPEAKERS)
        if (each := _said(name, speech, recorder))
    ]
    exception = trace.exception._replace(
        said=(*said, *_own_fields(error, trace.exception.message, recorder))
    )
    return trace._replace(
        exception=exception, related=(*around.earlier, *related), more_related=more
    )


def record_related(
    sightings: Iterable[Sighting], errors: ErrorRecorder, main: Error | None = None
) -> tuple[list[Related], int]:
    """Return the first few, each with a count of its repeats, and how many are left out."""
    related: dict[tuple[object, object], Related] = {}  # by place and message
    seen: dict[int, object] = {}
    more = 0
    for kind, source, found in sightings:
        if id(found) in seen or (not isinstance(found, Error) and errors.has_seen(found)):
            continue
        seen[id(found)] = found
        if isinstance(found, Error):
            shown = [each.exception for each in related.values() if each.kind != kind]
            if signature(found) in map(signature, [*shown, *(each_error(main) if main else ())]):
                continue
        key = _place_and_message(kind, found)
        if key in related:
            related[key] = related[key]._replace(total=related[key].total + 1)
        elif (
            len(related) == limits.RELATED
            or sum(place == key[0] for place, _ in related) == limits.RELATED_AT_ONE_PLACE
        ):
            more += 1
        else:
            record = (
                as_record(found) if isinstance(found, Error) else errors.record(found, stored=True)
            )
            related[key] = Related(kind, source, record)
    return list(related.values()), more


def _place_and_message(kind: str, found: BaseException | Error) -> tuple[object, object]:
    if isinstance(found, Error):
        return signature(found)[:-1], found.message
    links = users_links(objects.traceback_of(found))
    steps = tuple((id(link.tb_frame.f_code), link.tb_lasti) for link in links)
    plain = tuple(each for each in objects.args_of(found) if type(each) is str or type(each) is int)
    return (kind, id(type(found)), steps), plain


def _values_read(recorder: Recorder) -> Iterator[tuple[str, object]]:
    """Yield what the failing statements depend on, then the unnamed parts of an `assert`."""
    for subject in list(recorder.frames.explained.values()):
        scope = subject.scope
        reads = recorder.frames.details.slice(subject).reads
        named = [(read.text, scope.look_up(read)) for read in reads if read.text != "self"]
        unnamed = [("", value) for value in scope.temporaries()]
        for name, value in named + unnamed[::-1]:
            if (
                value is not MISSING
                and id(type(value)) not in objects.SCALARS
                and not objects.is_obvious(type(value))
                and recorder.describer.shape(value).kind != "mock"
            ):
                yield name, value


def _attached(error: BaseException) -> list[tuple[str, object]]:
    response = objects.stored(error).get("response")
    return [] if response is None else [("", response)]


def _said(name: str, speech: Speech, recorder: Recorder) -> Said | None:
    text = speech.text
    recorder.secrets.find_in(text)  # before the cut hides a secret's surroundings
    room = limits.SAID * (10 if recorder.settings.expanded else 1)
    if speech.from_the_end:
        text = without_colour(text)
        if speech.noun == "process":
            text = without_tracebacks(text, lambda _: True, "")
        text = text.strip("\n")
        text = text if len(text) <= room else f"...{text[-room:]}"
    else:
        text = "(not text)" if "\0" in text else " ".join(text.split())
        text = text if len(text) <= room else f"{text[:room]}..."
    if not (text or speech.summary):
        return None
    what = {"process": "stderr", "command": "output"}.get(speech.noun)
    name = f"{name}.{what}" if name and what else name or what or speech.noun
    return Said(name, "\n".join(filter(None, [speech.summary, text])))


def _own_fields(error: BaseException, message: str, recorder: Recorder) -> list[Said]:
    """Return the exception's attributes that its message leaves out."""
    state, cls = objects.stored(error), type(error)
    if (
        not state
        # By its bases too: pytest's `Failed` calls itself a built-in.
        or any(is_runner(objects.module_of(base)) for base in objects.mro(cls))
        or speech_of(error)
        or state.get("hide_parameters") is True
    ):
        return []
    fields = []
    for name, value in islice(state.items(), limits.VARIABLES):
        is_default = value is None or (type(value) is bool and is_from_a_library(cls))
        if (
            objects.as_text(name)[:1] in "_"
            or is_default
            or issubclass(type(value), BaseException)
            or recorder.describer.is_machinery(value)
        ):
            continue
        text = recorder.describer.describe(value, name)
        is_told = (value if type(value) is str else text) in message or text in ("{}", "[]", "()")
        if not (is_told or text == f"<{objects.name_of(type(value))}>"):
            fields.append(f"{name}={text}")
    return [Said("fields", ", ".join(fields[:_FIELDS]))] if fields else []
