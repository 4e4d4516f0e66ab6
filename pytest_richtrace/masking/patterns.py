"""Find the secrets that text gives away by what stands beside them."""

import re
from collections.abc import Iterator
from functools import lru_cache
from string import ascii_letters, digits
from typing import NamedTuple

from pytest_richtrace.masking.names import TOKEN, Levels, is_secret


class Match(NamedTuple):
    start: int
    end: int
    secret: str


_URL_PASSWORD = r"://[^\s:/@'\"]{0,200}:(?!\d+/)([^\s/'\"]{1,500}|[^\s@'\"]{1,100})@"
_URL_TOKEN = r"://([^\s:/@'\"]{16,500})@"
_SCHEME = r"(?i)\b(?:bearer|authorization\W{1,6}(?:basic|token)) +([\w.~+/=-]{4,})"
# Each of these four follows a secret's name.
_QUOTED = (
    r"""(?:\\?['"]\]?)? ?(?:: \w+ =|==|[:=]) ?b?(['"])"""
    r"""((?:\\.|(?!\1)[^\\\n]){4,5000}+)\1(?!\.\w)"""
)
_BARE = r"=([^\s'\"&;,()<>{}\[\]\\]{4,500})"
# A line of YAML or of an ini file, unless its value is a plain word: "password: required".
_SETTING = r"(?:: | = )(?![A-Za-z][a-z]*\.?(?:$|\s|\\n))([^\s'\"()<>{}\[\]\\]{4,500})(?=$|\n|\\n|')"
_OPTION = r"""(?:['"], ['"]| )(?![A-Z_]+\b)([^\s'"\[\]-][^\s'"\[\]]{3,500})"""
_IN_NAMES = ascii_letters + digits + "_-"
_QUERY_KEY = r"[?&](?:key|sig|signature)=([\w%.~+/-]{16,500})"
# Already hidden, or the place in a template where the secret will go.
_STAND_IN = r"\*+|<.*>|.*\{\w[\w.]*(\(.*\))?\}.*|\{\}|%s|\.\.\.|None|True|False|null|true|false"


def find_by_pattern(text: str, levels: Levels) -> list[Match]:
    """Return the passwords of URLs, bearer tokens, and the values in `secret_name=value` pairs."""
    return _find(text, levels, (_QUOTED, _BARE, _SETTING, _OPTION))


@lru_cache(512)
def find_in_source(text: str, levels: Levels) -> list[Match]:
    """The same for source code, where an unquoted value is a variable."""
    return _find(text, levels, (_QUOTED,))


def may_tell(text: str, levels: Levels) -> bool:
    """Tell quickly whether any of the patterns can match."""
    return "://" in text or levels.stems.search(text.lower()) is not None


def _find(text: str, levels: Levels, pairs: tuple[str, ...]) -> list[Match]:
    found: list[Match] = []
    if not (levels.enabled and may_tell(text, levels)):
        return found
    lowered = text.replace("İ", "I").lower()  # the one letter that would become two
    if "://" in text and "@" in text:
        found += [Match(*url.span(1), url[1]) for url in re.finditer(_URL_PASSWORD, text)]
        users = re.finditer(_URL_TOKEN, text)
        found += [Match(*user.span(1), user[1]) for user in users if is_secret(TOKEN, user[1])]
    if "://" in text and "=" in text:
        keys = re.finditer(_QUERY_KEY, text)
        found += [Match(*key.span(1), key[1]) for key in keys if is_secret(TOKEN, key[1])]
    if "bearer " in lowered or "authorization" in lowered:
        found += [
            Match(*header.span(1), header[1])
            for header in re.finditer(_SCHEME, text)
            if not re.fullmatch(r"[A-Za-z][a-z]{0,13}\.?", header[1])  # "Bearer token is missing"
        ]
    if "=" in text or ":" in text or "--" in text:
        for word in levels.stems.finditer(lowered):
            found += _values_after(text, *word.span(), levels, pairs)
    return [
        match
        for match in found
        if "\ufdd0" not in match.secret and not re.fullmatch(_STAND_IN, match.secret)
    ]


def _values_after(
    text: str, stem: int, end: int, levels: Levels, patterns: tuple[str, ...]
) -> Iterator[Match]:
    """Yield the value that follows a word with a stem in it, if the word is a secret's name."""
    lead = text[max(stem - 100, 0) : stem]
    before = lead.rstrip(_IN_NAMES)
    name = text[stem - len(lead) + len(before) : end]
    level = levels[name.removeprefix("n") if before.endswith("\\") else name]  # of a `\n`
    for pattern in patterns if level else ():
        if pattern is _OPTION and "--" not in name:
            continue
        if pair := re.compile(pattern).match(text, end):
            group = pair.lastindex or 0
            value = pair[group]
            if pattern is _OPTION and value.isalpha() and text[end] == " ":
                continue  # "--password requires a value"
            scheme = value.lower().startswith(("bearer ", "basic ", "token "))
            if not scheme and is_secret(level, value):
                yield Match(*pair.span(group), value)
