"""Make users' text safe to print: escaped and bounded."""

import re

# Controls except tab and newline, line separators, bidi overrides, surrogates, non-characters.
_UNSAFE = "[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"


def escape(text: str) -> str:
    """Return the text with whatever a terminal, XML or UTF-8 would choke on shown as an escape."""
    if text.isprintable() or text.replace("\n", "").isprintable():
        return text
    return re.sub(_UNSAFE, lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    return text if text.isprintable() else escape(text).replace("\n", "\\n")


def bounded(text: str, limit: int) -> str:
    """Return the text escaped, its middle cut if it would take more than `limit` bytes."""
    if len(text) * 4 <= limit and text.isprintable():
        return text
    keep = min(len(text), limit)
    while True:
        if keep == len(text):
            head, tail = escape(text), ""
        else:
            head, tail = escape(text[: keep * 3 // 4]), escape(text[len(text) - keep // 4 :])
        size = len(head.encode()) + len(tail.encode())
        if size <= limit:
            break
        keep = keep * limit // size
    if keep == len(text):
        return head
    return f"{head}... [{len(text) - keep * 3 // 4 - keep // 4:,} characters cut] ...{tail}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(text: str, kind: str) -> str:
    """Return a record's text as it may be printed."""
    return escape(text) if kind == "prose" else one_line(text)
