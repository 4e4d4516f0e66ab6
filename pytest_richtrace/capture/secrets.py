"""The secrets of one report: what they are, and their masks."""

import re
from functools import cache, partial
from typing import TYPE_CHECKING

from pytest_richtrace.capture import secret_names
from pytest_richtrace.capture.objects import decoded
from pytest_richtrace.capture.patterns import (
    Finder,
    Match,
    find_by_pattern,
    find_in_source,
    may_tell,
)
from pytest_richtrace.capture.secret_names import NO, Levels, is_secret
from pytest_richtrace.model.records import Trace, rewrite_text
from pytest_richtrace.pristine import Later

if TYPE_CHECKING:
    from pytest_richtrace.capture import fragments
else:
    fragments = Later("pytest_richtrace.capture.fragments")

SCANNED = 2_000  # characters of a value in which patterns are looked for
_ENVIRON = r"""environ\(\{.*?(?:['"]\}\)|$)"""
_PLACEHOLDER = "\0(\\d+)\1"  # Escaped text holds no NUL, so nothing else looks like this.


class Secrets:
    """Collects secrets while a report is built, then masks them in all its text."""

    def __init__(self, levels: Levels) -> None:
        self.levels, self.enabled = levels, levels.enabled
        self._known: dict[str, int] = {}
        self._numbers: dict[int, int] = {}

    def level(self, name: str, container_level: int = NO) -> int:
        own = self.levels[name]
        return own or (container_level and secret_names.inherited(container_level, name))

    def add(self, secret: str) -> str:
        """Learn a secret and return the placeholder that `mask` turns into its number."""
        head, cut, tail = secret.partition("...")
        if cut and secret not in self._known:  # someone has shortened a secret that we may know
            whole = (each for each in self._known if each.startswith(head) and each.endswith(tail))
            secret = next(whole, secret)
        return f"\0{self._known.setdefault(secret, len(self._known))}\1"

    def __len__(self) -> int:
        return len(self._known)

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
        for _, _, secret in find_by_pattern(text, self.levels):
            self.add(secret)

    def mask_trace(self, trace: Trace, texts: list[str], sources: list[str]) -> Trace:
        """Return the trace with every secret masked. The lists hold all its text, to be quick."""
        everything = "\n".join(texts + sources)
        if not (self._known or "environ({" in everything or may_tell(everything, self.levels)):
            return trace
        text, source = "\n".join(texts), "\n".join(sources)
        found = find_by_pattern(text, self.levels) + find_in_source(source, self.levels)
        for _, _, secret in sorted(found, key=lambda match: "..." in match[2]):
            self.add(secret)
        if not (found or "\0" in text or "environ({" in text or self._copies(everything)):
            return trace
        mask = cache(self.mask)
        for part in texts:  # numbers follow this order, in whichever style the trace is shown
            mask(part)
        return rewrite_text(trace, mask, cache(partial(self.mask, find=find_in_source)))

    def mask(self, text: str, find: Finder = find_by_pattern) -> str:
        """Return the text with every secret replaced by its numbered mask."""
        if "environ({" in text:
            text = re.sub(_ENVIRON, "environ(<not listed>)", text, flags=re.MULTILINE)
        copies = self._copies(text)
        if find is find_in_source:  # outside quotes, a word is a variable's name
            copies = [
                each
                for each in copies
                if not each[2].isidentifier() or re.search("['\"#]", text[: each[0]])
            ]
        if matches := [*find(text, self.levels), *copies]:
            parts, done = [], 0
            for start, end, secret in sorted(matches, key=lambda match: (match[0], -match[1])):
                if end > done:
                    parts += [text[done:start], self.add(secret)]
                    done = end
            # A diff's `?` line points at characters that are no longer there.
            text = re.sub(r"(?m)^(.*\0.*)\n *\? [ ^+-]*$", r"\1", "".join(parts) + text[done:])
        return re.sub(_PLACEHOLDER, self._numbered, text) if "\0" in text else text

    def _numbered(self, placeholder: re.Match[str]) -> str:
        return f"<secret {self._numbers.setdefault(int(placeholder[1]), len(self._numbers) + 1)}>"

    def _copies(self, text: str) -> list[Match]:
        return fragments.find_copies(text, tuple(self._known)) if self._known else []
