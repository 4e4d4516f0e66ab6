"""Decide from the look of a value whether it is a secret, and which part of it."""

import re
from collections.abc import Iterator

from pytest_richtrace.masking.names import LIKELY, SURE, TOKEN, words_of

Part = tuple[int, int]  # where a secret starts and ends in a text

# Words of messages, statuses and error codes.
_MESSAGE_WORDS = frozenset(
    "a accepted already an and approved are at bad be been blank cannot changed characters common "
    "contain declined denied disabled do does empty enabled enter error expired failed "
    "field forgot "
    "granted has have hidden in incorrect insufficient invalid is least length long masked "
    "match max "
    "min mismatch missing must needs no none not null numeric of ok optional or pending please "
    "redacted rejected required reset revoked short should similar strong success the this to too "
    "unknown updated valid was weak wrong your".split()
)
# Passwords that are everywhere in tests, so that finding one elsewhere means nothing.
_COMMON = _MESSAGE_WORDS | frozenset(
    "access admin api auth authorization bearer changeme credentials default example key localhost "
    "hide mask off on show yes passwd password postgres root secret secrets string test "
    "testing token user".split()
)
_WORDS_OF_ERRORS = frozenset(
    "assertion attribute concatenate differing exception identical implemented iteration nonetype "
    "omitting positional recursion subscriptable supported truncated unexpected unhashable "
    "unsupported characters arguments instances comparison contained "
    "directory sub-exception sub-exceptions".split()
)
_NEVER = (
    r"\d{4}-\d\d-\d\d([T ][\d:.]+(Z|[-+][\d:]+)?)?"  # dates
    r"|[\d.]{1,5}([/:.-]\d{1,4}){1,2}%?|[\d.]+%"  # scores
    r"|(/[a-z_<>{}:.-]+)+/?"  # routes
    r"|[A-Za-z]{4,9}\(\d{1,4}\)"  # column types
)
# Already hidden, or the place in a template where the secret will go.
_STAND_IN = r"\*+|<.*>|.*\{\w[\w.]*(\(.*\))?\}.*|\{\}|%s|\.\.\.|None|True|False|null|true|false"
_WRAPPING = r"""(?:\s|\\[nrt]|b?\\?['"])*+"""
_SCHEME = r"(?i)(?:bearer|basic|token|digest|apikey|key|bot) +(?=\S+$)"
_HASH_SETTINGS = (
    r"\$?(?:pbkdf2|argon2|bcrypt|scrypt|sha|md5|2[aby](?=\$))[\w:-]*\$(?:[\d,=mtpv]+\$)*"
)
_COOKIE_ATTRIBUTES = ("path", "domain", "expires", "max-age", "samesite", "priority")
_WORDLIKE = r".{0,7}|(?:[a-z]{1,19}|[A-Z]{1,19}|[a-z]{0,12}(?:[A-Z][a-z]{2,12})+)\d?"
_TOKENS = r"""[^\s'"(),:;=\[\]{}<>]{6,}"""


def secret_parts(level: int, text: str, start: int = 0, end: int | None = None) -> list[Part]:
    """Return where the secrets are in a value, less its quotes, scheme, padding and the like."""
    value = text[start:end]
    start += _matched(_WRAPPING, value)
    value = re.sub(r"""(?:\s|\\[nrt]|\\?['"]){1,20}$""", "", text[start:end])
    if (
        not value
        or re.fullmatch(_NEVER, value[:300])
        or is_stand_in(value)
        or value.startswith("-----BEGIN")
    ):
        return []
    if prefix := _matched(_SCHEME, value) or _matched(_HASH_SETTINGS, value):
        return secret_parts(SURE, text, start + prefix, start + len(value))
    if re.match(r"[\w.-]+=[^=;\s]", value) and (level < SURE or "; " in value):
        return cookie_parts(text, start, start + len(value))
    value = value.rstrip("=")
    return [(start, start + len(value))] if value and _is_secret(level, value) else []


def is_stand_in(value: str) -> bool:
    return len(value) < 300 and bool(re.fullmatch(_STAND_IN, value))


def _matched(pattern: str, text: str) -> int:
    found = re.match(pattern, text)
    return found.end() if found else 0


def cookie_parts(text: str, start: int, end: int) -> list[Part]:
    pairs = re.compile(r"""([\w.-]{1,100})="?\.?([^;\s'"\\&]+)""").finditer(text, start, end)
    return [
        (pair.start(2), pair.start(2) + len(value))
        for pair in pairs
        if pair[1].lower() not in _COOKIE_ATTRIBUTES
        and not is_stand_in(pair[2])
        and _is_secret(
            LIKELY if re.search("(?i)sess|sid|token|auth|jwt|pass", pair[1]) else TOKEN,
            value := pair[2].rstrip("="),
        )
    ]


def _is_secret(level: int, value: str) -> bool:
    if level == SURE:
        return not _is_message(value) and not re.match(r"\w+://\S*@", value)
    if (
        " " in value
        or "://" in value
        or ("..." in value and not looks_random(value.replace("...", "")))
    ):
        return False
    if level == LIKELY:
        return is_distinctive(value) and not re.fullmatch(
            r"[A-Z]?[a-z]+([_.][a-z]+)*|[A-Z_]+", value
        )
    return level == TOKEN and looks_random(value)


def _is_message(value: str) -> bool:
    if not re.fullmatch(r"[\w\s'’,.:;!?()-]+", value[:300]):
        return False
    words = words_of(value[:300])
    if " " in value:
        return not _MESSAGE_WORDS.isdisjoint(words) or bool(
            re.fullmatch(r"[^\W\d_a-z][^\W\d_]*( \w+,?){2,20}[.!]?", value)
        )
    is_code = not re.search(r"[\d!?]", value) and not _MESSAGE_WORDS.isdisjoint(words)
    return is_code and _MESSAGE_WORDS.issuperset(word for word in words if word != "password")


def looks_random(value: str) -> bool:
    start = value[:200]
    if re.fullmatch(r"[\d._]+([eE][-+]?\d+)?|0[xX][\dA-Fa-f_]{1,16}", start):
        return False
    if not re.fullmatch(r"[\w.+/=~:;%|!@#$*-]+", start, re.ASCII):
        return False
    parts = re.split(r"[\W_]+", start)
    made_up = len(parts) > 2 and "-" in start and any(re.search(r"\d{4}", part) for part in parts)
    return made_up or not all(re.fullmatch(_WORDLIKE, part) for part in parts)


def is_distinctive(secret: str) -> bool:
    """Tell whether finding this text somewhere else means that the secret is there."""
    if is_common(secret) or len(set(secret)) < 3:
        return False
    return (len(secret) >= 16 and " " in secret) or any(credential_like(secret[:1000]))


def is_common(secret: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_ -]*", secret)) and _COMMON.issuperset(words_of(secret))


def credential_like(text: str) -> Iterator[str]:
    """Yield the words of a text that could be a credential, or hold one."""
    for word in re.findall(_TOKENS, text):
        letters = word.rstrip(".")
        is_plain = letters.isalpha() and len(letters) < 9 and letters[1:].islower()
        if not (is_plain or letters.lower() in _WORDS_OF_ERRORS):
            yield word
