"""Decide how strongly a name suggests that its value is a secret."""

import re
from functools import lru_cache

from pytest_richtrace.model import limits
from pytest_richtrace.once import once

# What it takes for a value to be masked under a name of each level.
NO = 0
TOKEN = 1  # it looks random: `token`, `cookie`, `stripe_key`
LIKELY = 2  # it could be a credential: `password_reset`, `credentials`, an item of `api_keys`
SURE = 3  # it is anything but a message: `password`, `api_key`

# A name with none of these in it is not a secret, which is quick to test on much text at once.
_STEMS = ("pass", "pw", "secret", "key", "token", "auth", "cred", "cookie", "jwt", "bearer", "sess")


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_PLAIN = _set("password passwords passwd passphrase passcode secret secrets apikey apikeys pwd pw")
_PLAIN_ENDINGS = ("password", "passwd", "secret", "apikey", "secretkey", "privatekey", "accesskey")
_TELLING = _set(
    "password passwords passwd passphrase secret secrets authorization credential "
    "credentials creds apikey"
)
_BEFORE_KEY = _set(
    "api access private signing encryption auth license master session hmac ssh secret"
)
_BEFORE_TOKEN = _set(
    "api access auth refresh bearer session csrf xsrf oauth jwt id security private bot github "
    "gitlab slack vault personal secret"
)
_ORDINARY_KEYS = _set(
    "cache primary foreign sort public pub idempotency partition object s3 row dict lookup "
    "group routing redis storage file"
)
_ORDINARY_TOKENS = _set("page next prev previous continuation cursor pagination sync resume")
_ORDINARY_PASSES = _set("first second last next single render compiler should will all")
# These say in which form a secret is held, or which one it is.
_FORMS = _set(
    "value str bytes header b64 hex plain text raw base confirm confirmation again repeat "
    "new old prod"
)
# A name that ends in one of these says something about a secret, or stands beside one.
_ABOUT = _set(
    "count length len min max size file filename path dir folder url uri endpoint name names "
    "field fields id ids type kind policy prompt error errors message label pattern regex "
    "required valid ok enabled expiry expires ttl timeout at index user username login email "
    "host port region scope scopes method scheme attempts arn version algorithm status state mode "
    "backend provider engine store manager prefix format strength level score hint help page "
    "view form link route widget date time title"
)


class Levels(dict[str, int]):
    """The secrecy of each name, worked out once. Unless `enabled`, nothing is secret."""

    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__  # type: ignore[assignment]

    def __init__(self, enabled: bool, own_names: tuple[str, ...]) -> None:
        self.enabled = enabled
        # The longest first, so that `-pin_count` overrules `pin`.
        self._own = sorted(own_names, key=len, reverse=True)
        added = [word for name in own_names if name[0] != "-" for word in words_of(name)[:1]]
        self._stems = (*_STEMS, *added)

    def has_stem(self, lowered: str) -> bool:
        return any(map(lowered.__contains__, self._stems))

    @once
    def stems(self) -> re.Pattern[str]:
        """Finds, in lower-case text, each word from its stem on."""
        return re.compile(rf"(?:{'|'.join(map(re.escape, self._stems))})[\w-]*")

    def __missing__(self, name: str) -> int:
        if not self.enabled or len(name) > 100 or "=" in name:
            return NO
        if len(self) >= limits.CACHE_ENTRIES:
            self.clear()
        lowered = name.lower()
        level = self[name] = self._level(name) if self.has_stem(lowered) or lowered == "sid" else NO
        return level

    def _level(self, name: str) -> int:
        words = words_of(name)
        for own in self._own:
            if f"_{'_'.join(words_of(own))}_" in f"_{'_'.join(words)}_":
                return NO if own[0] == "-" else SURE
        return NO if name in ("PWD", "OLDPWD") else _secrecy(words)


levels_for = lru_cache(8)(Levels)


def _secrecy(words: list[str]) -> int:
    if "".join(words).endswith(("sessionid", "sessid")) or words == ["sid"]:
        return TOKEN
    if not words or words[-1] in _ABOUT:
        return NO
    while words[-1] in _FORMS and len(words) > 1:
        words = words[:-1]
    last, previous = words[-1], words[-2] if len(words) > 1 else ""
    if last in _PLAIN or last.endswith(_PLAIN_ENDINGS):
        return SURE
    if last == "pass":
        return NO if previous in _ORDINARY_PASSES else SURE if previous else LIKELY
    if (last in ("key", "keys") and previous in _BEFORE_KEY) or (
        last in ("token", "tokens") and previous in _BEFORE_TOKEN
    ):
        return SURE
    if not _TELLING.isdisjoint(words):
        return LIKELY
    if last == "key":
        return TOKEN if previous and previous not in _ORDINARY_KEYS else NO
    if last.endswith("token"):
        return NO if previous in _ORDINARY_TOKENS else TOKEN
    return TOKEN if last in ("auth", "cookie", "cookies", "jwt", "bearer") else NO


def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|s3|[A-Z]?[^\W\dA-Z_]+", name)]


def inherited(level: int, name: str) -> int:
    """Return the secrecy that an entry or a field gets from the name of what holds it.

    That may be a schema, a column or a form's errors, all full of harmless text.
    """
    words = words_of(name[:100])
    if not words:
        return min(level, LIKELY)
    if words[-1] in _ABOUT:
        return NO
    return level if words[-1] in ("value", "data", "raw", "text") else min(level, TOKEN)
