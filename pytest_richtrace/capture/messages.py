"""Get an exception's own words: its type, message, notes and links."""

import traceback
from typing import Any, NamedTuple

from pytest_richtrace.model import limits
from pytest_richtrace.printable import counted
from pytest_richtrace.pristine import real
from pytest_richtrace.safe import Guard, Refusal, objects
from pytest_richtrace.values import Describer

_GET_SUGGESTIONS = (AttributeError, NameError, ImportError, SyntaxError)
_PLAIN_STR = objects.ids(BaseException, KeyError, AttributeError, NameError)
_cause_of, _context_of, _hides_context = (
    objects.field(BaseException, name)
    for name in ("__cause__", "__context__", "__suppress_context__")
)


class ChainLink(NamedTuple):
    error: BaseException
    relation: str  # "cause" or "context"
    stored: bool  # whether it was caught earlier and kept, not being handled


def type_name(cls: type) -> str:
    module, name = objects.module_of(cls), objects.qualname_of(cls)
    return (name if module in ("", "builtins", "__main__") else f"{module}.{name}")[:300]


def message_of(error: BaseException, guard: Guard, describer: Describer) -> str:
    owner: Any = objects.definer(type(error), "__str__")
    arguments = objects.args_of(error)
    if owner is BaseException and len(arguments) == 1 and type(arguments[0]) is str:
        return arguments[0]
    if owner is SyntaxError and type(text := objects.field(SyntaxError, "msg")(error)) is str:
        return text
    if id(owner) in _PLAIN_STR and len(arguments) < 10 and _are_small(arguments):
        return str(error)
    text = guard.call(str, error, is_message=True)
    if type(text) is not Refusal:
        return str.__str__(text)
    stored = f" args: {describer.describe(arguments)}" if arguments else ""
    return f"<str() failed: it {text.reason}>{stored}"


def _are_small(arguments: tuple[object, ...]) -> bool:
    return all(
        type(part) is str or (type(part) is int and part.bit_length() < 1000) for part in arguments
    )


def notes_of(error: BaseException, describer: Describer) -> list[str]:
    notes: Any = objects.stored(error).get("__notes__")
    if notes is None:
        return []
    if type(notes) is not list and type(notes) is not tuple:
        notes = [notes]
    texts = [
        str.__str__(note) if issubclass(type(note), str) else describer.describe(note)
        for note in notes[: limits.NOTES]
    ]
    if len(notes) > limits.NOTES:
        texts.append(f"... {counted(len(notes) - limits.NOTES, 'more note')}")
    return texts


def remote_traceback(error: BaseException) -> str:
    """Return the text that a process pool has put in place of the exception's cause."""
    cause = _cause_of(error)
    if cause is None or not objects.name_of(type(cause)).endswith("RemoteTraceback"):
        return ""
    text = objects.as_text(objects.stored(cause).get("tb"))
    return text if "\nTraceback (most recent call last):" in text else ""


def next_in_chain(error: BaseException) -> ChainLink | None:
    cause, context = _cause_of(error), _context_of(error)
    if remote_traceback(error):
        return None  # it is shown as a related exception
    if cause is not None:
        return ChainLink(cause, "cause", cause is not context)
    return (
        None if context is None or _hides_context(error) else ChainLink(context, "context", False)
    )


def suggestion_of(error: BaseException, message: str, guard: Guard) -> str:
    """Return what Python itself adds to the message, such as `. Did you mean: 'x'?`."""
    if real.version < (3, 12) or not issubclass(type(error), _GET_SUGGESTIONS) or not message:
        return ""
    lines = guard.call(traceback.format_exception_only, error)
    for line in lines if type(lines) is list else ():
        _, found, rest = line.partition(f": {message}")
        if found and not line.startswith(" "):
            return str(rest[: limits.VALUE_EXPANDED]).rstrip()
    return ""
