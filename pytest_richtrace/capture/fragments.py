"""Find a known secret in text, also where pytest or a library has cut or diffed it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import quote, quote_plus, unquote

from pytest_richtrace.capture.patterns import Match
from pytest_richtrace.capture.secret_names import is_distinctive
from pytest_richtrace.model import limits
from pytest_richtrace.model.text import escape

_LONG_RUN = 16  # this much of a secret is masked anywhere
_BLOCK = _LONG_RUN // 2
_AT_CUT = 4  # this much of its start or end is masked beside a cut
_INSIDE = 8  # and this much of its middle
_CUTS = (
    r"(?=(\.\.\.))(?:(?<!\.)|(?!\.{4}))|…|^ *[-+] "  # of more dots, the first three and the last
)


def find_copies(text: str, secrets: tuple[str, ...]) -> list[Match]:
    """Return where each spelling of a secret stands in the text, whole or in part."""
    spellings = _all_spellings(secrets)
    if not spellings:
        return []
    whole = [
        (start, end, secret)
        for spelling, secret in spellings
        if spelling in text
        for start, end in _whole(text, spelling)
    ]
    cuts = []
    if "..." in text or "…" in text or "Skipping" in text:
        cuts = [cut.span(cut.lastindex or 0) for cut in re.finditer(_CUTS, text, re.MULTILINE)]
        if "identical trailing" in text:
            cuts += [(line.end(), len(text)) for line in re.finditer(r"(?m)^ *[-+] .*", text)]
    spellings = spellings[: limits.SECRETS_IN_PIECES]
    parts = [
        (start, end, secret)
        for spelling, secret in spellings
        if len(spelling) > _LONG_RUN and any(map(text.__contains__, _blocks(spelling)))
        for start, end in _long_runs(text, spelling)
    ]
    everything = "\0".join(spelling for spelling, _ in spellings) if cuts else ""
    for cut in cuts:
        for edge in (text[max(cut[0] - _AT_CUT, 0) : cut[0]], text[cut[1] : cut[1] + _AT_CUT]):
            if len(edge) == _AT_CUT and edge in everything:
                parts += [
                    (start, end, secret)
                    for spelling, secret in spellings
                    if edge in spelling
                    for start, end in _beside(text, spelling, *cut)
                ]
    return whole + parts


@lru_cache(16)
def _all_spellings(secrets: tuple[str, ...]) -> list[tuple[str, str]]:
    return [pair for secret in secrets for pair in _spellings(secret)]


def _spellings(secret: str) -> tuple[tuple[str, str], ...]:
    """Return the forms in which a secret may be printed, each with the secret."""
    if not is_distinctive(secret):
        # A short one is still recognisable as a whole string, unless it is a word or a number.
        odd = 3 < len(secret) < limits.SECRET_LENGTH and not (secret.isalpha() or secret.isdigit())
        return ((repr(secret), secret),) if odd else ()
    text = secret[: limits.MESSAGE]
    data = text.encode(errors="backslashreplace")
    forms = [escape(text), text.strip(), repr(text)[1:-1], repr(f'"{text}')[2:-1], repr(data)[2:-1]]
    forms += [ascii(text)[1:-1], repr(repr(text)[1:-1])[1:-1], text.replace('"', '\\"')]
    if not text.isalnum():
        forms += [quote(data, safe=""), quote_plus(data), unquote(text)]
    if "\n" in text:
        forms += [line.strip() for line in text.splitlines() if not line.startswith("-----")]
    return tuple(
        (form, secret) for form in dict.fromkeys(forms) if is_distinctive(form) and "\n" not in form
    )


def _whole(text: str, spelling: str) -> Iterator[tuple[int, int]]:
    # A secret that is a short word or number also occurs inside longer, innocent ones.
    wordlike = len(spelling) < 10 and (spelling.isalpha() or spelling.isdigit())
    same_kind = str.isdigit if spelling.isdigit() else str.isalpha
    start = text.find(spelling)
    while start >= 0:
        end = start + len(spelling)
        if not (
            wordlike and (same_kind(text[start - 1 : start]) or same_kind(text[end : end + 1]))
        ):
            yield start, end
        start = text.find(spelling, end)


@lru_cache(256)
def _blocks(spelling: str) -> list[str]:
    return [spelling[at : at + _BLOCK] for at in range(0, len(spelling) - _BLOCK + 1, _BLOCK)]


def _long_runs(text: str, spelling: str) -> Iterator[tuple[int, int]]:
    """A long common run holds one of the spelling's aligned blocks; grow each block found."""
    size = _BLOCK
    covered: set[int] = set()
    for index, block in enumerate(_blocks(spelling)):
        offset, at = index * size, text.find(block)
        while at >= 0:
            if at not in covered:
                start = at - _common(text[max(at - offset, 0) : at][::-1], spelling[:offset][::-1])
                end = at + _common(text[at : at + len(spelling)], spelling[offset:])
                if end - start >= _LONG_RUN:
                    covered.update(range(start, end))
                    yield start, end
            at = text.find(block, at + size)


def _common(first: str, second: str) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))


def _beside(text: str, spelling: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yield the pieces of a secret that end where a cut starts, or start where it ends."""
    size = 0
    while size < min(start, _LONG_RUN) and text[start - size - 1 : start] in spelling:
        size += 1
    if size >= _AT_CUT:
        sizes = range(size, _AT_CUT - 1, -1)
        opening = next((n for n in sizes if spelling.startswith(text[start - n : start])), 0)
        if size := opening or (size if size >= _INSIDE else 0):
            yield start - size, start

    size = 0
    while size < min(len(text) - end, _LONG_RUN) and text[end : end + size + 1] in spelling:
        size += 1
    if size >= _AT_CUT:
        sizes = range(size, _AT_CUT - 1, -1)
        closing = next((n for n in sizes if spelling.endswith(text[end : end + n])), 0)
        if size := closing or (size if size >= _INSIDE else 0):
            yield end, end + size
