"""Keep a message's colour codes aside where they were meant, and visible where they are data."""

import re
from itertools import accumulate, chain, pairwise, repeat

from pytest_richtrace.masking import COLOUR_CODE
from pytest_richtrace.model import limits
from pytest_richtrace.model.records import Colour
from pytest_richtrace.printable import escape

_PYGMENTS_RESET = "\x1b[39;49;00m"


def split_colours(text: str) -> tuple[str, tuple[Colour, ...]]:
    """Return the text without its colour codes, and where in the escaped text they stood."""
    lines, colours = [], []
    for number, line in enumerate(text.split("\n")):
        pieces = re.split(COLOUR_CODE, line)
        texts = list(map(escape, pieces[::2]))
        colours += [
            Colour(number, at, code)
            for at, code in zip(accumulate(map(len, texts)), pieces[1::2], strict=False)
        ]
        lines.append("".join(texts))
    return "\n".join(lines), tuple(colours[: limits.COLOURS])


def with_aligned_markers(explanation: str) -> str:
    """Widen a diff's `?` lines wherever the line above will show a character as an escape."""
    lines = explanation.split("\n")
    for index, (above, line) in enumerate(pairwise(lines), 1):
        if not above.isprintable() and re.fullmatch(r" *\? [\s^+-]*", line):
            widths = [len(escape(character)) for character in above]
            lines[index] = "".join(
                mark * width if mark in "^+-?" else mark.replace("\r", " ") * width
                for mark, width in zip(line, chain(widths, repeat(1)), strict=False)
            )
    return "\n".join(lines)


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
