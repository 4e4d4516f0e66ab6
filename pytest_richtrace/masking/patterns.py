"""Find the secrets that text gives away, by their form or by what stands beside them."""

import re
from collections.abc import Iterator
from functools import lru_cache
from string import ascii_letters, digits
from typing import NamedTuple

from pytest_richtrace.masking.formats import find_formats
from pytest_richtrace.masking.looks import (
    Part,
    cookie_parts,
    is_stand_in,
    looks_random,
    secret_parts,
)
from pytest_richtrace.masking.names import LIKELY, SURE, TOKEN, Levels

_URL_PASSWORD = r"://[^\s:/@'\"]{0,200}:(?!\d+/)([^\s/'\"]{1,500}|[^\s@'\"]{1,100})@"
_URL_TOKEN = r"://([^\s:/@'\"]{16,500})@"
_QUERY_KEY = r"[?&](?:key|sig|signature)=([\w%.~+/-]{16,500})"
# Ordinary words, but what many login endpoints call their tokens.
_JSON_KEY = r'"(?:key|access|refresh)": ?"([\w-]{16,500})"'
_NETRC = r"""\blogin \S{1,200}(?:\s|\\n){1,20}password ([^\s'"\\]{4,500})"""
_SCHEME = r"""(?i)\b(?:bearer|authorization\W{1,6}(?:basic|token)) +(?:b\\?['"])?([\w.~+/=-]{4,})"""
_COOKIES = r"""(?i)cookie(?:['"]\]?)? ?[:,=] ?b?['"]?([\w.-]+=(?:[^'\n\\]){1,4000})"""
_USER_OPTION = (
    r"""(?<![\w-])(?:-u|--user|--proxy-user)(?:['"], ['"]|[ =])?"""
    r"""['"]?[^\s:'"]{1,100}:([^\s'"]{4,500})"""
)
_PASSWORD_OPTION = r"""(?<![^\s'"])-p([^\s'"]{4,500})"""

# Each of these follows a secret's name.
_QUOTED = (
    r"""(?:\\?['"]\]?)? {0,20}(?:: \w+ =|==|[:=]|value=) ?b?(\\?['"])"""
    r"""((?:(?!\1)(?:\\.|[^\\\n])){4,5000}+)\1(?!\.\w)"""
)
# To the end of the word, or to the next pair of a query or a connection string.
_BARE = (
    r"""=(?![<(\[{=])((?:(?![&;,][\w.-]+=)[^\s'"\\]){4,500}?)"""
    r"""[,;.)\]}>]*(?=$|[\s'"\\]|[&;,][\w.-]+=)(?<!\()"""
)
# A line of YAML or of an ini file, unless its value is a plain word: "password: required".
_SETTING = (
    r"(?:: | = )(?![A-Za-z][a-z]*\.?(?:$|\s|\\[rn])|[<(\[{])"
    r"""([^\s'"\\]{4,500})(?<![,(])(?=$| +#| *[\r\n]|\\[rn]|'(?!\w))"""
)
_OPTION = r"""(?:['"], ['"]| )(?![A-Z_]+\b)([^\s'"\[\]-][^\s'"\[\]]{3,500})"""
_XML = r"""(?: [^<>]{0,200})?>\s*(?:<!\[CDATA\[)?([^<>]{1,5000}?)(?:\]\]>)?\s*</"""
_IN_NAMES = ascii_letters + digits + "_-"


class Match(NamedTuple):
    start: int
    end: int
    secret: str
    is_piece: bool = False  # then `secret` is empty if several may own it


def find_by_pattern(text: str, levels: Levels) -> list[Match]:
    return _find(text, levels, (_QUOTED, _BARE, _SETTING, _OPTION, _XML))


@lru_cache(512)
def find_in_source(text: str, levels: Levels) -> list[Match]:
    """The same for source code, where an unquoted value is a variable."""
    return _find(text, levels, (_QUOTED, _XML))


def _find(text: str, levels: Levels, after_name: tuple[str, ...]) -> list[Match]:
    if not levels.enabled:
        return []
    parts = [*find_formats(text), *_in_urls(text), *_in_commands(text), *_in_files(text)]
    lowered = text.replace("İ", "I").lower()  # the one letter that would become two
    if levels.has_stem(lowered):
        parts += _in_headers(text, lowered)
        for word in levels.stems.finditer(lowered):
            parts += _values_after(text, *word.span(), levels, after_name)
    return [
        Match(start, end, text[start:end])
        for start, end in parts
        if not re.search("\ufdd0|<secret |<part of ", text[start : end + 8])
    ]


def _in_urls(text: str) -> Iterator[Part]:
    if "://" not in text:
        return
    for url in re.finditer(_URL_PASSWORD, text):
        if not is_stand_in(url[1]):
            yield url.span(1)
    for pattern in (_URL_TOKEN, _QUERY_KEY):
        yield from (found.span(1) for found in re.finditer(pattern, text) if looks_random(found[1]))


def _in_commands(text: str) -> Iterator[Part]:
    for option in re.finditer(_USER_OPTION, text) if "-u" in text else ():
        yield from secret_parts(LIKELY, text, *option.span(1))
    for option in re.finditer(_PASSWORD_OPTION, text) if "-p" in text else ():
        # Many programs have a `-p`, and many options start with one.
        logs_in = re.search(
            r"""mysql|mariadb|sshpass|[\s'"]-u""",
            text[max(option.start() - 100, 0) : option.start()],
        )
        if logs_in or re.search(r"\d", option[1]):
            yield from secret_parts(LIKELY if logs_in else TOKEN, text, *option.span(1))


def _in_files(text: str) -> Iterator[Part]:
    for mark, pattern, level in (('":', _JSON_KEY, TOKEN), ("login ", _NETRC, LIKELY)):
        for found in re.finditer(pattern, text) if mark in text else ():
            yield from secret_parts(level, text, *found.span(1))


def _in_headers(text: str, lowered: str) -> Iterator[Part]:
    for header in (
        re.finditer(_SCHEME, text) if "bearer " in lowered or "authorization" in lowered else ()
    ):
        if not re.fullmatch(r"[A-Za-z][a-z]{0,13}\.?", header[1]):  # "Bearer token is missing"
            yield from secret_parts(SURE, text, *header.span(1))
    for header in re.finditer(_COOKIES, text) if "cookie" in lowered else ():
        yield from cookie_parts(text, *header.span(1))


def _values_after(
    text: str, stem: int, end: int, levels: Levels, patterns: tuple[str, ...]
) -> Iterator[Part]:
    """Yield the value that follows a word with a stem in it, if the word is a secret's name."""
    lead = text[max(stem - 100, 0) : stem]
    before = lead.rstrip(_IN_NAMES)
    name = text[stem - len(lead) + len(before) : end]
    level = levels[name[1:] if before.endswith("\\") else name]  # as after a `\n`
    for pattern in patterns if level else ():
        if (pattern is _OPTION and "--" not in name) or (
            pattern is _XML and not re.search(r"<(\w+:)?$", before)
        ):
            continue
        if pair := re.compile(pattern).match(text, end):
            start, stop = pair.span(pair.lastindex or 0)
            value = text[start:stop]
            if pattern is _OPTION and value.isalpha() and text[end] == " ":
                continue  # "--password requires a value"
            if (
                pattern is not _QUOTED
                and re.fullmatch(r"(\w+\.)*[a-z_]+|[A-Z_.a-z]*[A-Z]{4}", value)
                and levels[value]
            ):
                continue  # `password=self.password`, in a printed traceback
            if "..." in value and text[pair.end() : pair.end() + 1] == ":":
                stop = start + value.index("...") + 3  # pytest's cut, and then another key
            yield from secret_parts(level, text, start, stop)
