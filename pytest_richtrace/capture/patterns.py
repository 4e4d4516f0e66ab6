"""Find the secrets that text gives away by what stands beside them."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from pytest_richtrace.capture.secret_names import TOKEN, has_stem, is_secret, levels_for

Match = tuple[int, int, str]  # start, end, secret
Finder = Callable[[str, tuple[str, ...]], list[Match]]

_URL_PASSWORD = r"://[^\s:/@'\"]{0,200}:(?!\d+/)([^\s/'\"]{1,500}|[^\s@'\"]{1,100})@"
_URL_TOKEN = r"://([^\s:/@'\"]{16,500})@"
_SCHEME = r"(?i)\b(?:bearer|authorization\W{1,6}(?:basic|token)) +([\w.~+/=-]{4,})"
_NAME = r"(?:(?<![\w-])|(?<=\\n))([\w-]{1,80}+)"
_QUOTED = (
    _NAME
    + r"""(?:\\?['"]\]?)? ?(?:: \w+ =|==|[:=]) ?b?(['"])"""
    + r"""((?:\\.|(?!\2)[^\\\n]){4,5000}+)\2(?!\.\w)"""
)
_BARE = _NAME + r"=([^\s'\"&;,()<>{}\[\]\\]{4,500})"
# A line of YAML or of an ini file, unless its value is a plain word: "password: required".
_SETTING = (
    _NAME
    + r"(?:: | = )(?![A-Za-z][a-z]*\.?(?:$|\s|\\n))([^\s'\"()<>{}\[\]\\]{4,500})(?=$|\n|\\n|')"
)
_OPTION = r"""(--[\w-]{1,80})(?:['"], ['"]| )(?![A-Z_]+\b)([^\s'"\[\]-][^\s'"\[\]]{3,500})"""
_QUERY_KEY = r"[?&](?:key|sig|signature)=([\w%.~+/-]{16,500})"
# Already hidden, or the place in a template where the secret will go.
_STAND_IN = r"\*+|<.*>|.*\{\w[\w.]*(\(.*\))?\}.*|\{\}|%s|\.\.\.|None|True|False|null|true|false"


def find_by_pattern(text: str, extra_names: tuple[str, ...]) -> list[Match]:
    """Return the passwords of URLs, bearer tokens, and the values in `secret_name=value` pairs."""
    return _find(text, extra_names, (_QUOTED, _BARE, _SETTING, _OPTION))


@lru_cache(512)
def find_in_source(text: str, extra_names: tuple[str, ...]) -> list[Match]:
    """The same for source code, where an unquoted value is a variable."""
    return _find(text, extra_names, (_QUOTED,))


def may_tell(text: str, extra_names: tuple[str, ...]) -> bool:
    """Tell quickly whether any of the patterns can match."""
    return "://" in text or has_stem(text.lower(), extra_names)


def _find(text: str, extra_names: tuple[str, ...], pairs: tuple[str, ...]) -> list[Match]:
    found: list[Match] = []
    if not may_tell(text, extra_names):
        return found
    lowered = text.lower()
    if "://" in text and "@" in text:
        found += [(*url.span(1), url[1]) for url in re.finditer(_URL_PASSWORD, text)]
        users = re.finditer(_URL_TOKEN, text)
        found += [(*user.span(1), user[1]) for user in users if is_secret(TOKEN, user[1])]
    if "://" in text and "=" in text:
        keys = re.finditer(_QUERY_KEY, text)
        found += [(*key.span(1), key[1]) for key in keys if is_secret(TOKEN, key[1])]
    if "bearer " in lowered or "authorization" in lowered:
        found += [
            (*header.span(1), header[1])
            for header in re.finditer(_SCHEME, text)
            if not re.fullmatch(r"[A-Za-z][a-z]{0,13}\.?", header[1])  # "Bearer token is missing"
        ]
    if has_stem(lowered, extra_names) and ("=" in text or ":" in text or "--" in text):
        found += [match for pair in pairs for match in _named_values(text, extra_names, pair)]
    return [
        match for match in found if "\0" not in match[2] and not re.fullmatch(_STAND_IN, match[2])
    ]


def _named_values(text: str, extra_names: tuple[str, ...], pattern: str) -> Iterator[Match]:
    position, search = 0, re.compile(pattern).search
    while pair := search(text, position):
        group = pair.lastindex or 0
        # The value may hold more pairs, as a connection string does.
        value, position = pair[group], pair.start(group)
        scheme = value.lower().startswith(("bearer ", "basic ", "token "))
        if pattern is _OPTION and value.isalpha() and text[position - 1] == " ":
            continue  # "--password requires a value"
        if not scheme and is_secret(levels_for(extra_names)[pair[1]], value):
            yield *pair.span(group), value
