"""Get an exception's own words: its type, message, notes and links."""

import re
from typing import Any

from pytest_richtrace.capture import objects
from pytest_richtrace.capture.describe import Describer
from pytest_richtrace.capture.guard import Guard, Refusal
from pytest_richtrace.capture.objects import args_of, field
from pytest_richtrace.model import limits
from pytest_richtrace.model.text import counted, one_line

_PYGMENTS_RESET = "\x1b[39;49;00m"
_PLAIN_STR = objects.ids(BaseException, KeyError, AttributeError, NameError)
_cause_of, _context_of, _hides_context = (
    field(BaseException, name) for name in ("__cause__", "__context__", "__suppress_context__")
)


class Described(str):
    """Text of our own making: already bounded and escaped."""


def type_name(cls: type) -> str:
    module, name = objects.module_of(cls), objects.qualname_of(cls)
    return one_line((name if module in ("", "builtins", "__main__") else f"{module}.{name}")[:300])


def message_of(error: BaseException, guard: Guard, describer: Describer) -> str:
    owner: Any = objects.definer(type(error), "__str__")
    arguments = args_of(error)
    if owner is BaseException and len(arguments) == 1 and type(arguments[0]) is str:
        return arguments[0]
    if owner is SyntaxError and type(text := field(SyntaxError, "msg")(error)) is str:
        return text
    if id(owner) in _PLAIN_STR and len(arguments) < 10 and _are_small(arguments):
        return str(error)
    text = guard.call(str, error)
    if type(text) is not Refusal:
        return str.__str__(text)
    stored = f" args: {describer.describe(arguments)}" if arguments else ""
    return Described(f"<str() failed: it {text.reason}>{stored}")


def _are_small(arguments: tuple[object, ...]) -> bool:
    return all(
        type(part) is str or (type(part) is int and part.bit_length() < 1000) for part in arguments
    )


def note_texts(notes: Any, describer: Describer) -> list[str]:
    """Return the texts of an exception's `__notes__`."""
    if type(notes) is not list and type(notes) is not tuple:
        notes = [notes]
    texts = [
        str.__str__(note) if issubclass(type(note), str) else Described(describer.describe(note))
        for note in notes[: limits.NOTES]
    ]
    if len(notes) > limits.NOTES:
        texts.append(f"... {counted(len(notes) - limits.NOTES, 'more note')}")
    return texts


def linked(error: BaseException) -> tuple[BaseException, str, bool] | None:
    """Return the next exception of the chain, how it is related, and whether it had been stored."""
    cause, context = _cause_of(error), _context_of(error)
    if cause is not None:
        return cause, "cause", cause is not context
    return None if context is None or _hides_context(error) else (context, "context", False)


def without_pytest_colour(explanation: str) -> str:
    """Remove the colours that pytest put in an assertion's explanation, and not the user's.

    Each of its tokens ends in one reset code. The renderer colours diffs again, where colour is on.
    """
    if _PYGMENTS_RESET not in explanation:
        return explanation
    *tokens, rest = explanation.split(_PYGMENTS_RESET)
    return "".join(map(_plain_token, tokens)) + rest


def _plain_token(token: str) -> str:
    before, newline, line = token.rpartition("\n")
    line = re.sub(r"^([^\x1b]*)\x1b\[0m", r"\1", line)
    line, found = re.subn(r"\x1b\[90m$", "", line)
    if not found:
        line = re.sub(r"(\x1b\[\d\dm){1,2}?(?!\x1b\[0\dm)", "", line, count=1)
    return before.replace("\x1b[0m", "", 1) + newline + line
