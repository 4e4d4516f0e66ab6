"""Find a known secret in text, also where pytest or a library has cut or diffed it."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import accumulate, islice, takewhile
from urllib.parse import quote, quote_plus, unquote

from pytest_richtrace.masking.looks import is_distinctive
from pytest_richtrace.masking.patterns import Match
from pytest_richtrace.model import limits
from pytest_richtrace.printable import escape

_LONG_RUN = 16  # this much of a secret is masked anywhere
_BLOCK = _LONG_RUN // 2
_START = limits.SECRET_LENGTH
_FEW_BLOCKS = 200  # up to this many, asking the text for each is quicker than stepping through it
_AT_CUT = 3  # this much of its start or end is masked beside a cut
_INSIDE = 8  # and this much of its middle
_CUTS = (
    r"(?=(\.\.\.))(?:(?<!\.)|(?!\.{4}))|…|^ *[-+] "  # of more dots, the first three and the last
)


def find_copies(text: str, secrets: tuple[str, ...]) -> list[Match]:
    """Return where each spelling of a secret stands in the text, whole or in part."""
    hunt = _hunt_for(secrets)
    if not hunt.spellings:
        return []
    whole = list(hunt.whole(text))
    spans = {(match.start, match.end) for match in whole}
    pieces = [run for run in hunt.long_runs(text) if run not in spans]
    if "..." in text or "…" in text or "Skipping" in text:
        cuts = [cut.span(cut.lastindex or 0) for cut in re.finditer(_CUTS, text, re.MULTILINE)]
        if "identical trailing" in text:
            cuts += [(line.end(), len(text)) for line in re.finditer(r"(?m)^ *[-+] .*", text)]
        pieces += [piece for cut in cuts for piece in hunt.beside(text, *cut)]
    return whole + [
        Match(start, end, hunt.owner(text[start:end]), is_piece=True) for start, end in pieces
    ]


class _Hunt:
    """Looks for pieces of all the secrets at once, as there may be hundreds of similar ones."""

    def __init__(self, secrets: tuple[str, ...]) -> None:
        self.spellings = [pair for secret in secrets for pair in _spellings(secret)]
        self._secret_of = dict(reversed(self.spellings))
        self._lengths: dict[str, set[int]] = {}  # of the spellings, by how they start
        for spelling in self._secret_of:
            self._lengths.setdefault(spelling[:_START], set()).add(len(spelling))
        sizes = accumulate(len(spelling) for spelling, _ in self.spellings)
        self._hunted = self.spellings[: sum(size <= limits.SECRETS_IN_PIECES for size in sizes)]
        self._joined = "\n".join(["", *(spelling for spelling, _ in self._hunted), ""])
        # A long run holds one of a spelling's aligned blocks. Each is kept with its surroundings.
        around: dict[str, set[str]] = {}
        for spelling in (each for each, _ in self._hunted if len(each) > _LONG_RUN):
            for at in range(0, len(spelling) - _BLOCK + 1, _BLOCK):
                context = spelling[max(at - _BLOCK, 0) : at + _LONG_RUN]
                around.setdefault(spelling[at : at + _BLOCK], set()).add(context)
        self._around = {block: "\n".join(contexts) for block, contexts in around.items()}

    def whole(self, text: str) -> Iterator[Match]:
        for start, head in _places_of(self._lengths, _START, text):
            for length in self._lengths[head]:
                found = text[start : start + length]
                if found in self._secret_of and _stands_alone(text, start, found):
                    yield Match(start, start + len(found), self._secret_of[found])

    def owner(self, piece: str) -> str:
        """Return the secret that a piece is from; nothing if it is not from exactly one."""
        owners = set(islice((secret for spelling, secret in self._hunted if piece in spelling), 20))
        return owners.pop() if len(owners) == 1 else ""

    def long_runs(self, text: str) -> list[tuple[int, int]]:
        starts = set()
        for at, block in _places_of(self._around, _BLOCK, text):
            for start in range(max(at - _BLOCK, 0), min(at, len(text) - _LONG_RUN) + 1):
                window = text[start : start + _LONG_RUN]
                if start not in starts and _is_in(window, self._around[block]):
                    starts.add(start)
        firsts = sorted(start for start in starts if start - 1 not in starts)
        ends = sorted(start + _LONG_RUN for start in starts if start + 1 not in starts)
        return list(zip(firsts, ends, strict=True))

    def beside(self, text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
        """Yield the pieces of a secret that end where a cut starts, or start where it ends."""
        sizes = range(_AT_CUT, _LONG_RUN + 1)
        before = (text[start - size : start] for size in sizes if size <= start)
        if size := self._longest(before, "\n{}"):
            yield start - size, start
        after = (text[end : end + size] for size in sizes if end + size <= len(text))
        if size := self._longest(after, "{}\n"):
            yield end, end + size

    def _longest(self, growing: Iterator[str], at_edge: str) -> int:
        pieces = takewhile(lambda piece: _is_in(piece, self._joined), growing)
        for piece in reversed(list(pieces)):
            if len(piece) >= _INSIDE or at_edge.format(piece) in self._joined:
                return len(piece)
        return 0


_hunt_for = lru_cache(2)(_Hunt)


def _is_in(piece: str, lines: str) -> bool:
    return "\n" not in piece and piece in lines


@lru_cache(limits.CACHED_FILES)
def _spellings(secret: str) -> tuple[tuple[str, str], ...]:
    """Return the forms in which a secret may be printed, each with the value that it stands for."""
    if not is_distinctive(secret):
        return ()
    text = secret[: limits.MESSAGE]
    data = text.encode(errors="backslashreplace")
    forms = [text, escape(text), repr(text)[1:-1], repr(f'"{text}')[2:-1], repr(data)[2:-1]]
    forms += [ascii(text)[1:-1], repr(repr(text)[1:-1])[1:-1], text.replace('"', '\\"')]
    forms += [line.strip() for line in text.splitlines() if not line.startswith("-----")]
    spellings = dict.fromkeys(forms, secret)
    if not text.isalnum():  # these are other values, so each gets a number of its own
        in_tmp_path = re.sub(r"\W", "_", text)
        for form in (quote(data, safe=""), quote_plus(data), unquote(text), in_tmp_path):
            spellings.setdefault(form, form)
    return tuple(
        (form, value)
        for form, value in spellings.items()
        if is_distinctive(form) and "\n" not in form
    )


def _stands_alone(text: str, start: int, spelling: str) -> bool:
    """A secret that is a word or a number also occurs inside longer, innocent ones."""
    if len(spelling) >= 14 or not (spelling.isalpha() or spelling.isdigit()):
        return True
    same_kind = str.isdigit if spelling.isdigit() else str.isalpha
    end = start + len(spelling)
    before = "" if text[start - 2 : start - 1] == "\\" else text[start - 1 : start]
    return not (same_kind(before) or same_kind(text[end : end + 1]))


def _places_of(blocks: Collection[str], size: int, text: str) -> Iterator[tuple[int, str]]:
    if len(blocks) > _FEW_BLOCKS:
        for at in range(len(text) - size + 1):
            if (block := text[at : at + size]) in blocks:
                yield at, block
        return
    for block in blocks:
        at = -1
        while (at := text.find(block, at + 1)) >= 0:
            yield at, block
