"""The secrets of one test: what they are, and their masks."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache, partial
from itertools import count

from pytest_richtrace.masking import fragments
from pytest_richtrace.masking.looks import credential_like, secret_parts
from pytest_richtrace.masking.names import NO, Levels, inherited
from pytest_richtrace.masking.patterns import Match, find_by_pattern, find_in_source
from pytest_richtrace.model import limits
from pytest_richtrace.model.texts import R, rewrite, texts_in
from pytest_richtrace.printable import printable
from pytest_richtrace.safe import objects

SCANNED = 2_000  # characters of a value in which patterns are looked for
COLOUR_CODE = r"\x1b\[([0-9;:]*)m"
_ENVIRON = r"""environ\(\{.*?(?:['"]\}\)|$)"""
# Around a secret's index until it gets its number. Unicode keeps these two for such inner use.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"


class Secrets:
    """Collects secrets while a report is built, then masks them in any text."""

    def __init__(self, levels: Levels, wording: str = "secret {}") -> None:
        self.levels, self.enabled, self._wording = levels, levels.enabled, wording
        self._known: dict[str, int] = {}
        self._words: set[str] = set()
        self.numbers: dict[str, int] = {}
        self._searches: list[Callable[[Secrets], None]] = []

    def level(self, name: str, container_level: int = NO) -> int:
        return self.levels[name] or (container_level and inherited(container_level, name))

    def known(self) -> tuple[str, ...]:
        return tuple(self._known)

    def add(self, secret: str) -> str:
        """Learn a secret and return the placeholder that `mask` turns into its number."""
        return f"{_OPEN}{self._known.setdefault(secret, len(self._known))}{_CLOSE}"

    def consider(self, level: int, text: str) -> str:
        """Learn the secrets in a value with a name of this level. Return it with placeholders."""
        parts = secret_parts(level, text) if level else []
        matches = [Match(start, end, text[start:end]) for start, end in parts]
        return self._replaced(text, matches or find_by_pattern(text[:SCANNED], self.levels))

    def quoted(self, level: int, value: str | bytes) -> str | None:
        """Return a value's repr with placeholders, if its name makes any of it a secret."""
        text = objects.decoded(value)
        marked = self.consider(level, text)
        if marked == text or len(marked) > limits.VALUE:
            return None
        shown = repr(marked) if isinstance(value, str) else f"b{marked!a}"
        return shown.replace(ascii(_OPEN)[1:-1], _OPEN).replace(ascii(_CLOSE)[1:-1], _CLOSE)

    def find_in(self, text: str) -> None:
        """Learn the secrets that a text gives away by itself."""
        for match in find_by_pattern(text, self.levels):
            if "..." not in match.secret:
                self.add(match.secret)

    def hide_words(self, words: Iterable[str]) -> None:
        """Mask these wherever they stand alone in data, however ordinary they are."""
        for word in words:
            self._words.add(word)
            self.add(word)

    def search_later(self, search: Callable[["Secrets"], None]) -> None:
        """Put a search off until some text has something in it that could be a credential."""
        self._searches.append(search)

    def search_now(self) -> None:
        while self._searches:
            self._searches.pop(0)(self)

    def finished(self, record: R) -> R:
        """Return the record with every text in it escaped and masked."""
        texts = texts_in(record)
        if not _is_printable(texts):
            record = rewrite(record, printable)
            texts = texts_in(record)
        if not (self.enabled or self._known):
            return record
        data, code = "\n".join(texts["prose"] + texts["data"]), "".join(texts["code"])
        if self._searches and _is_worth_a_search(data, code):
            self.search_now()
        found = find_by_pattern(data, self.levels) + find_in_source(code, self.levels)
        for match in found:
            if "..." not in match.secret:
                self.add(match.secret)
        everything = "\n".join([data, code, *texts["name"]])
        if not (found or _OPEN in data or "environ({" in data or self._copies(everything, "data")):
            return record
        mask = cache(self.mask)
        for text in texts["prose"]:  # messages get the first numbers, in either style
            mask(text, "prose")
        return rewrite(record, mask)

    def mask_output(self, text: str, kind: str = "prose") -> str:
        """Mask what someone else wrote. With a secret it loses its colours, which may split one."""
        plain = without_colour(text)
        if self._searches and (self._words or _is_worth_a_search(plain, "")):
            self.search_now()
        if kind != "code":
            self.find_in(plain)
        masked = self.mask(plain, kind)
        return text if masked == plain else masked

    def mask(self, text: str, kind: str = "prose") -> str:
        """Return a text of one of a record's kinds, with every secret replaced by its mask."""
        if "environ({" in text:
            text = re.sub(_ENVIRON, "environ(<not listed>)", text, flags=re.MULTILINE)
        matches = self._copies(text, kind)
        if kind == "code":  # outside quotes, a word is a variable's name
            matches = [
                each
                for each in matches
                if _is_quoted(text, each) or not re.fullmatch(r"[^\W\d]+", each.secret)
            ]
        matches += (find_in_source if kind == "code" else find_by_pattern)(text, self.levels)
        if matches:
            text = self._replaced(text, matches, is_code=kind == "code")
            # A diff's `?` line points at characters that are no longer there.
            text = re.sub(rf"(?m)({_CLOSE}.*)\n(?:E)? *\? [ ^+-]*$", r"\1", text)
        if _OPEN not in text:
            return text
        unused = count(max(self.numbers.values(), default=0) + 1)
        numbered = partial(self._numbered, list(self._known), unused)
        return re.sub(rf"{_OPEN}(part )?(\d*){_CLOSE}", numbered, text)

    def _replaced(self, text: str, matches: list[Match], *, is_code: bool = False) -> str:
        parts, done = [], 0
        for match in self._joined(
            text, sorted(matches, key=lambda each: (each.start, -each.end, each.is_piece))
        ):
            if match.end <= done:
                continue
            mask = self.add(match.secret) if match.secret else _OPEN + _CLOSE
            if match.is_piece:
                mask = f"{_OPEN}part {mask[1:]}"
            if is_code and match.secret.isdigit() and not _is_quoted(text, match):
                mask = f"'{mask}'"
            parts += [text[done : match.start], mask]
            done = match.end
        return "".join(parts) + text[done:]

    def _joined(self, text: str, matches: list[Match]) -> Iterator[Match]:
        """Make one match of `head...tail`, where someone has shortened a secret."""
        tails = {match.start: match for match in reversed(matches) if match.is_piece}
        for match in matches:
            end = match.end
            if match.is_piece and text[end : end + 3] == "..." and end + 3 in tails:
                end = tails[end + 3].end
            head, cut, tail = text[match.start : end].partition("...")
            if not cut or (match.secret in self._known and not match.is_piece):
                yield match
                continue
            owners = [each for each in self._known if each.startswith(head) and each.endswith(tail)]
            is_whole = len(owners) == 1
            if is_whole or end == match.end:
                yield Match(match.start, end, owners[0] if is_whole else "", is_piece=not is_whole)
            else:
                yield match

    def _numbered(self, known: list[str], unused: Iterator[int], placeholder: re.Match[str]) -> str:
        index = int(placeholder[2] or len(known))
        if index >= len(known):
            return "<part of a secret>"
        secret = known[index]
        if secret not in self.numbers:
            self.numbers[secret] = next(unused)
        return (
            f"<{'part of ' if placeholder[1] else ''}{self._wording.format(self.numbers[secret])}>"
        )

    def _copies(self, text: str, kind: str) -> list[Match]:
        copies = fragments.find_copies(text, tuple(self._known)) if self._known else []
        for word in self._words if kind != "name" else ():
            if word in text:
                alone = re.finditer(
                    rf"(?:(?<![\w/.-])|(?<=\\[nt]))(?<!<){re.escape(word)}(?![\w/-])", text
                )
                copies += [Match(*found.span(), word) for found in alone]
        return copies


def without_colour(text: str) -> str:
    return re.sub(COLOUR_CODE, "", text) if "\x1b" in text else text


def _is_quoted(code: str, match: Match) -> bool:
    before = re.sub(
        r"""(['"])(?:\\.|(?!\1).)*\1""", "", code[: match.start].rpartition("\n")[2][-500:]
    )
    return bool(re.search("['\"#]", before))


def _is_worth_a_search(data: str, code: str) -> bool:
    """Any secret would show as a word that is not one of the code's names."""
    if "..." in data and re.search(
        r"\w\.\.\.|\.\.\.\w", data
    ):  # a cut may leave too little to tell
        return True
    literals, names = _split_source(code)
    return any(word not in names for word in credential_like(data + literals))


@lru_cache(512)
def _split_source(code: str) -> tuple[str, frozenset[str]]:
    quoted = r"""(['"])((?:\\.|(?!\1).)*)\1|#(.*)|\b(\d{6,})"""
    if re.search(r"(['\"])\1\1", code):  # the lines of a long string have no quotes
        return f"\n{code}", frozenset()
    literals = "".join(f"\n{found[found.lastindex or 0]}" for found in re.finditer(quoted, code))
    return literals, frozenset(re.findall(r"[^\W\d][\w.]*", re.sub(quoted, "", code)))


def _is_printable(texts: dict[str, list[str]]) -> bool:
    prose = "".join(texts["prose"]).replace("\n", "")
    return "".join([prose, *texts["data"], *texts["code"], *texts["name"]]).isprintable()
