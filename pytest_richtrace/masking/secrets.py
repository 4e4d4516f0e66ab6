"""The secrets of one report: what they are, and their masks."""

import re
from functools import cache

from pytest_richtrace.masking import fragments
from pytest_richtrace.masking.names import NO, Levels, inherited, is_secret
from pytest_richtrace.masking.patterns import Match, find_by_pattern, find_in_source
from pytest_richtrace.model.texts import R, rewrite, texts_in
from pytest_richtrace.printable import printable
from pytest_richtrace.safe import decoded

SCANNED = 2_000  # characters of a value in which patterns are looked for
_ENVIRON = r"""environ\(\{.*?(?:['"]\}\)|$)"""
# Around a secret's index until it gets its number. Unicode keeps these two for such inner use.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"


class Secrets:
    """Collects secrets while a report is built, then masks them in all its text."""

    def __init__(self, levels: Levels, wording: str = "<secret {}>") -> None:
        self.levels, self.enabled, self._wording = levels, levels.enabled, wording
        self._words: set[str] = set()
        self._known: dict[str, int] = {}
        self._numbers: dict[int, int] = {}

    def level(self, name: str, container_level: int = NO) -> int:
        own = self.levels[name]
        return own or (container_level and inherited(container_level, name))

    def add(self, secret: str) -> str:
        """Learn a secret and return the placeholder that `mask` turns into its number."""
        head, cut, tail = secret.partition("...")
        if cut and secret not in self._known:  # someone has shortened a secret that we may know
            whole = (each for each in self._known if each.startswith(head) and each.endswith(tail))
            secret = next(whole, secret)
        return f"{_OPEN}{self._known.setdefault(secret, len(self._known))}{_CLOSE}"

    def known(self) -> tuple[str, ...]:
        return tuple(self._known)

    def consider(self, level: int, value: str | bytes) -> str | None:
        """Learn the secrets in a value. Return a placeholder if it is one as a whole."""
        text = decoded(value)
        if level:
            scheme, space, rest = text.partition(" ")
            if space and scheme.lower() in ("bearer", "basic", "token") and rest.strip():
                return f"{scheme} {self.add(rest)}"
            if is_secret(level, text):
                return self.add(text)
        self.find_in(text[:SCANNED])
        return None

    def find_in(self, text: str) -> None:
        """Learn the secrets that a text gives away by their surroundings."""
        for match in find_by_pattern(text, self.levels):
            self.add(match.secret)

    def hide_word(self, word: str) -> None:
        """Mask a word wherever it stands alone in data, however ordinary it is."""
        self._words.add(word)
        self.add(word)

    def finished(self, record: R) -> R:
        """Return the record with every text in it escaped and masked."""
        texts = texts_in(record)
        if not _is_printable(texts):
            record = rewrite(record, printable)
            texts = texts_in(record)
        if not (self.enabled or self._known):
            return record
        data, code = "\n".join(texts["prose"] + texts["data"]), "".join(texts["code"])
        everything = "\n".join([data, code, *texts["name"]])
        found = find_by_pattern(data, self.levels) + find_in_source(code, self.levels)
        for match in sorted(found, key=lambda match: "..." in match.secret):
            self.add(match.secret)
        if not (found or _OPEN in data or "environ({" in data or self._copies(everything, "data")):
            return record
        mask = cache(self.mask)
        for text in texts["prose"]:  # messages get the first numbers, in either style
            mask(text, "prose")
        return rewrite(record, mask)

    def mask(self, text: str, kind: str = "prose") -> str:
        """Return a text of one of a record's kinds, with every secret replaced by its mask."""
        if "environ({" in text:
            text = re.sub(_ENVIRON, "environ(<not listed>)", text, flags=re.MULTILINE)
        matches = self._copies(text, kind)
        if kind == "code":  # outside quotes, a word is a variable's name
            matches = [
                match
                for match in matches
                if not match.secret.isidentifier() or re.search("['\"#]", text[: match.start])
            ]
        matches += (find_in_source if kind == "code" else find_by_pattern)(text, self.levels)
        if matches:
            parts, done = [], 0
            for start, end, secret in sorted(matches, key=lambda match: (match.start, -match.end)):
                if end > done:
                    parts += [text[done:start], self.add(secret)]
                    done = end
            # A diff's `?` line points at characters that are no longer there.
            text = re.sub(
                rf"(?m)^(.*{_OPEN}.*)\n *\? [ ^+-]*$", r"\1", "".join(parts) + text[done:]
            )
        return re.sub(rf"{_OPEN}(\d+){_CLOSE}", self._numbered, text) if _OPEN in text else text

    def _numbered(self, placeholder: re.Match[str]) -> str:
        return self._wording.format(
            self._numbers.setdefault(int(placeholder[1]), len(self._numbers) + 1)
        )

    def _copies(self, text: str, kind: str) -> list[Match]:
        copies = fragments.find_copies(text, tuple(self._known)) if self._known else []
        for word in self._words if kind != "name" else ():
            alone = re.finditer(rf"(?<![\w/.-]){re.escape(word)}(?![\w/-])", text)
            copies += [Match(*found.span(), word) for found in alone]
        return copies


def _is_printable(texts: dict[str, list[str]]) -> bool:
    prose = "".join(texts["prose"]).replace("\n", "")
    return "".join([prose, *texts["data"], *texts["code"], *texts["name"]]).isprintable()
